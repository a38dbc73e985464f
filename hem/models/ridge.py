"""Kernel ridge regression that also says what it would predict for each speaker, unseen."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import linalg
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils import gen_batches

from hem.models.base import spaced

PENALTIES = 2.0 ** np.arange(-5, 8)
LANDMARKS = 2000
"""Beyond this many rows the kernel is approximated, so that time grows in proportion to them."""

_JITTER = 1e-6


def _same_size_groups(groups: NDArray) -> list[NDArray[np.intp]]:
    """Return the rows of each group, stacked into one array for each size of group."""
    by_size: dict[int, list[NDArray]] = {}
    for rows in pd.Series(groups).groupby(groups).indices.values():
        by_size.setdefault(len(rows), []).append(rows)
    return [np.stack(found) for found in by_size.values()]


def _eigen(matrix: NDArray) -> tuple[NDArray, NDArray]:
    # Single precision halves the time, and its error is far below the smallest penalty.
    values, vectors = linalg.eigh(matrix.astype(np.float32), driver="evd", overwrite_a=True)
    return values.clip(min=_JITTER), np.ascontiguousarray(vectors)


def _tuned(
    values: NDArray, vectors: NDArray, centred: NDArray, groups: NDArray, roots: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Return each target's best penalty, its held-out residuals and its load on each component."""
    rotated = vectors.T @ centred.astype(np.float32)
    inverses = 1 / (values + PENALTIES[:, None]).astype(np.float32)
    kept = values * inverses
    residuals = centred - vectors @ (kept[:, :, None] * rotated)
    for rows in _same_size_groups(groups):
        parts = vectors[rows]
        free = np.eye(rows.shape[1]) - roots[rows] @ roots[rows].mT / len(roots)  # The intercept.
        for index, weights in enumerate(kept):
            remainder = free - (parts * weights) @ parts.mT
            residuals[index, rows] = np.linalg.solve(remainder, residuals[index, rows])
    best = (residuals**2).sum(axis=1).argmin(axis=0)
    return PENALTIES[best], residuals[best, :, np.arange(len(best))].T, inverses[best].T * rotated


class HeldOutRidge:
    """Ridge regression with a Gaussian kernel and an intercept, for several targets at once.

    If the fit's residuals are ``r = (I − H) t``, those of a group g under a fit that leaves it out
    are ``(I − H_gg)⁻¹ r_g``. One eigendecomposition gives H for every penalty, and so exact
    cross-validation for every target. Each target takes its best penalty.

    Parameters
    ----------
    features : array or sparse matrix of shape (talks, features)
    targets : array of shape (talks, targets)
    groups : array of shape (talks,)
        Talks that are left out together.
    gamma : float
        The kernel is ``exp(−gamma · ‖x − x′‖² / v)``, where v is the features' total variance.
    landmarks : int
        With more talks than this, the kernel is Nyström's approximation from this many.
    weights : array of shape (talks,), optional
        How much each talk counts. All are above 0.
    private : int
        The last so many targets are fitted on the leading quarter of the kernel's components.
        With all of them, each training talk's value could be solved for from the coefficients.

    Attributes
    ----------
    held_out : array of shape (talks, targets)
        Each training talk's prediction by the fit without its group.
    penalties : array of shape (targets,)
    """

    def __init__(
        self,
        features: Any,
        targets: NDArray,
        groups: NDArray,
        gamma: float,
        landmarks: int = LANDMARKS,
        *,
        weights: NDArray | None = None,
        private: int = 0,
    ) -> None:
        count = len(targets)
        shares = np.full(count, 1 / count) if weights is None else weights / weights.sum()
        roots = np.sqrt(shares * count)[:, None]
        chosen = spaced(count, landmarks)
        self.landmarks = features if count <= landmarks else features[chosen]
        kernel = self._distances(features)
        self.rate = gamma / (kernel.mean() / 2 or 1.0)
        kernel *= -self.rate
        np.exp(kernel, out=kernel)
        column_means = shares @ kernel
        decompose = self._exact if count <= landmarks else self._approximate
        values, vectors, to_dual = decompose(kernel, chosen, shares, roots)

        parts = np.hsplit(roots * (targets - shares @ targets), [targets.shape[1] - private])
        leading = np.s_[-max(count // 4, 1) :]
        fits = [_tuned(values, vectors, parts[0], groups, roots)]
        if private:
            penalties, residuals, loads = _tuned(
                values[leading], vectors[:, leading], parts[1], groups, roots
            )
            fits.append(
                (penalties, residuals, np.pad(loads, [(len(values) - len(loads), 0), (0, 0)]))
            )
        self.penalties, residuals, loads = (np.hstack(found) for found in zip(*fits, strict=True))
        self.held_out = targets - residuals / roots
        self.dual = to_dual(loads)
        self.intercept = shares @ targets - column_means @ self.dual

    def predict(self, features: Any) -> NDArray:
        """Return the predicted targets of new talks."""
        batches = (features[rows] for rows in gen_batches(features.shape[0], LANDMARKS))
        fitted = [np.exp(-self.rate * self._distances(batch)) @ self.dual for batch in batches]
        return np.vstack(fitted) + self.intercept

    def _distances(self, features: Any) -> NDArray:
        return euclidean_distances(features, self.landmarks, squared=True)

    @staticmethod
    def _exact(
        kernel: NDArray, chosen: NDArray, shares: NDArray, roots: NDArray
    ) -> tuple[NDArray, NDArray, Any]:
        """Return the centred kernel's eigenpairs, and the map from their weights to landmarks'."""
        kernel -= shares @ kernel
        kernel -= (kernel @ shares)[:, None]
        values, vectors = _eigen(roots * kernel * roots.T)

        def to_dual(weights: NDArray) -> NDArray:
            dual = roots * (vectors @ weights)
            return dual - np.outer(shares, dual.sum(axis=0))

        return values, vectors, to_dual

    @staticmethod
    def _approximate(
        kernel: NDArray, chosen: NDArray, shares: NDArray, roots: NDArray
    ) -> tuple[NDArray, NDArray, Any]:
        """Return what `_exact` does, for the kernel projected on the chosen rows."""
        root = linalg.cholesky(kernel[chosen] + _JITTER * np.eye(len(chosen)))
        kernel -= shares @ kernel
        kernel *= roots
        mapped = linalg.solve_triangular(root, kernel.T, trans="T", overwrite_b=True).T
        mapped = mapped.astype(np.float32)
        values, axes = _eigen(mapped.T @ mapped)

        def to_dual(weights: NDArray) -> NDArray:
            return linalg.solve_triangular(root, axes @ (np.sqrt(values)[:, None] * weights))

        return values, mapped @ (axes / np.sqrt(values)), to_dual
