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


def parity_shift(
    margins: NDArray,
    contrast: NDArray,
    tolerance: float | NDArray,
    *,
    weights: NDArray | None = None,
    offset: float | NDArray = 0.0,
    limit: float | NDArray = np.inf,
    smoothing: float = SMOOTHING,
) -> NDArray:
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
    tolerance : float, or one for each group
        The largest gap τ allowed between a group and the rest.
    weights : array of shape (talks,), optional
        How much each talk counts in the means.
    offset : float, or one for each group
        What is added to mean(g d) to give the gap.
    limit : float, or one for each group
        The largest μ, which is the most accuracy that is paid for each unit of gap.
    smoothing : float
        The width, in probability, over which a decision is softened.
    """
    shares = np.full(len(margins), 1 / len(margins)) if weights is None else weights / weights.sum()
    scaled, zeros = margins / smoothing, np.zeros(contrast.shape[1])
    # μ is split into its positive and negative parts, which makes the L1 norm linear.
    costs = np.concatenate([zeros + tolerance - offset, zeros + tolerance + offset])

    def dual(parts: NDArray) -> tuple[float, NDArray]:
        shifted = scaled - contrast @ (parts[: len(zeros)] - parts[len(zeros) :])
        gaps = (shares * expit(shifted)) @ contrast
        value = shares @ np.logaddexp(0, shifted) + costs @ parts
        return value, costs - np.concatenate([gaps, -gaps])

    bounds = [(0, most / smoothing) for most in np.tile(zeros + limit, 2)]
    options = {"gtol": 1e-5, "ftol": 1e-14, "maxiter": 500}
    found = minimize(dual, np.tile(zeros, 2), jac=True, bounds=bounds, options=options)
    return (found.x[: len(zeros)] - found.x[len(zeros) :]) * smoothing
