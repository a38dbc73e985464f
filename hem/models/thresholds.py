"""The cheapest shift of the decision threshold that keeps groups' rates together."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

SMOOTHING = 0.01
"""The width, in probability, over which a decision is softened while the shift is sought."""


def contrasts(membership: NDArray, shares: NDArray) -> NDArray:
    """Return weights g for which mean(g · decision) is a group's rate minus the rest's.

    Examples
    --------
    >>> contrasts(np.array([1, 0, 0, 0, 0]), np.array(0.2)).round(2).tolist()
    [5.0, -1.25, -1.25, -1.25, -1.25]
    """
    return (membership - shares) / (shares * (1 - shares))


def parity_shift(margins: NDArray, contrast: NDArray, tolerance: float) -> NDArray:
    r"""Return the μ for which ``margin − g·μ > 0`` is the most accurate rule within tolerance.

    Maximising expected accuracy subject to :math:`|\mathrm{mean}(g_k d)| \le \tau` for each
    group k is a linear programme in the decisions d. Its dual is the convex problem

    .. math:: \min_\mu \; \mathrm{mean}\,\max(m - g \cdot \mu, 0) + \tau \lVert \mu \rVert_1

    with one unknown for each group. The maximum is smoothed, which also keeps the threshold from
    settling on a single talk.

    Parameters
    ----------
    margins : array of shape (talks,)
        P(label = 1) − 1/2.
    contrast : array of shape (talks, groups)
        From `contrasts`, of the true membership or of its probability.
    tolerance : float
        The largest gap τ allowed between a group and the rest.
    """
    # μ is split into its positive and negative parts, which makes the L1 norm linear.
    signed = np.hstack([contrast, -contrast])

    def dual(parts: NDArray) -> tuple[float, NDArray]:
        shifted = margins / SMOOTHING - signed @ parts
        value = np.logaddexp(0, shifted).mean() + tolerance * parts.sum()
        return value, tolerance - expit(shifted) @ signed / len(margins)

    start = np.zeros(signed.shape[1])
    options = {"gtol": 1e-6, "ftol": 1e-14}
    found = minimize(dual, start, jac=True, bounds=[(0, None)] * len(start), options=options)
    up, down = np.split(found.x, 2)
    return (up - down) * SMOOTHING
