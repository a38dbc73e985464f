"""How much each block of features should count, learnt from the training rows alone."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.stats import rankdata
from sklearn.metrics.pairwise import euclidean_distances

from hem.models.base import spaced

SAMPLE = 1000
"""The most rows that the weights are learnt from. A few numbers need no more."""

_PRIOR_SPREAD = 2.0
"""The standard deviation of each log parameter around its start, which steadies small datasets."""


def surprise(logs: NDArray, distances: NDArray, targets: NDArray) -> tuple[float, NDArray]:
    """Return minus the log marginal likelihood of the targets, less a constant, and its gradient.

    Each target is a Gaussian process with covariance ``σ² (exp(−Σ w_b d_b) + α I)``, and its own
    σ² at the most likely value. `logs` holds the logarithms of each w_b and then of α.
    """
    *weights, noise = np.exp(logs).astype(distances.dtype)
    rows, outputs = targets.shape
    kernel = np.exp(-np.tensordot(weights, distances, 1))
    potrf, potri = lapack.get_lapack_funcs(("potrf", "potri"), (kernel,))
    root = potrf(kernel + noise * np.eye(rows, dtype=kernel.dtype))[0]
    inverse = potri(root)[0]
    inverse = inverse + np.triu(inverse, 1).T
    dual = inverse @ targets
    variances = (dual * targets).mean(axis=0)
    value = rows / 2 * np.log(variances, dtype=float).sum()
    value += outputs * np.log(root.diagonal(), dtype=float).sum()
    slope = (outputs * inverse - (dual / variances) @ dual.T) / 2
    gradient = [*-np.tensordot(distances, slope * kernel, 2), slope.trace()]
    return value, np.array(gradient) * np.exp(logs)


def block_weights(blocks: Sequence[NDArray], outcomes: NDArray) -> NDArray:
    """Return the w for which the kernel ``exp(−Σ w_b ‖x_b − x′_b‖²)`` best explains the outcomes.

    Parameters
    ----------
    blocks : arrays of shape (talks, columns)
        Each with a total variance of about 1.
    outcomes : array of shape (talks, labels)
        Only their ranks count.

    Examples
    --------
    >>> useful, noise = np.random.default_rng(0).normal(size=(2, 200, 1))
    >>> weights = block_weights([useful, noise], np.sin(2 * useful))
    >>> bool(weights[0] > 20 * weights[1])
    True
    """
    rows = spaced(len(outcomes), SAMPLE)
    distances = np.stack(
        [euclidean_distances(b[rows], squared=True).astype(np.float32) for b in blocks]
    )
    ranks = rankdata(outcomes[rows], axis=0)
    targets = (ranks - ranks.mean(axis=0))[:, ranks.std(axis=0) > 0].astype(np.float32)
    start = np.log([*[0.25 / len(blocks)] * len(blocks), 0.25])

    def objective(logs: NDArray) -> tuple[float, NDArray]:
        value, gradient = surprise(logs, distances, targets)
        away = (logs - start) / _PRIOR_SPREAD
        return (value + away @ away / 2) / len(rows), (gradient + away / _PRIOR_SPREAD) / len(rows)

    bounds = [*[(-9, 2)] * len(blocks), (np.log(2**-5), 5)]
    options = {"maxfun": 20, "gtol": 1e-3, "ftol": 1e-6}
    return np.exp(minimize(objective, start, jac=True, bounds=bounds, options=options).x[:-1])
