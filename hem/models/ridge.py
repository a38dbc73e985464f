"""Kernel ridge regression that also says what it would predict for each speaker, unseen."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import cholesky, eigh, lapack, solve_triangular
from scipy.optimize import minimize
from scipy.stats import rankdata
from sklearn.impute import SimpleImputer
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils import gen_batches

PENALTIES = 2.0 ** np.arange(-5, 8)
LANDMARKS = 2000
_JITTER = 1e-6
_SAMPLE = 1000  # The blocks' weights are a few numbers, and need no more rows.
_OWN_WEIGHT = 8  # So many of the most telling columns are a block each, where none are named.
_PRIOR_SPREAD = 2.0  # Of each log weight around its start. It steadies small datasets.


class HeldOutRidge:
    """Ridge regression with a Gaussian kernel and an intercept, for several targets at once.

    If the fit's residuals are ``r = (I − H) t``, those of a group g under a fit that leaves it out
    are ``(I − H_gg)⁻¹ r_g``. One eigendecomposition gives H for every penalty, and so exact
    cross-validation. Each target takes its best penalty. Beyond `LANDMARKS` rows the kernel is
    Nyström's approximation from that many, so that time grows in proportion to the rows.

    The kernel is ``exp(−gamma · ‖x − x′‖² / v)``, where v is the features' total variance. The last
    `private` targets are fitted on the leading quarter of its components. With all of them, each
    training row's value could be solved for from the coefficients.
    """

    def __init__(self, gamma: float, private: int = 0) -> None:
        self.gamma, self.private = gamma, private

    def fit_predict(self, X: Any, targets: NDArray, groups: NDArray, weights: NDArray) -> NDArray:
        """Fit, and return each row's targets as the fit without its group predicts them."""
        rows, shares = len(targets), weights / weights.sum()
        roots, chosen = np.sqrt(shares * rows)[:, None], _spaced(rows, LANDMARKS)
        self.landmarks = X[chosen]
        kernel = euclidean_distances(X, self.landmarks, squared=True)
        self.rate = self.gamma / (kernel.mean() / 2 or 1.0)
        kernel *= -self.rate
        np.exp(kernel, out=kernel)
        among, means = kernel[chosen], shares @ kernel
        kernel -= means
        kernel *= roots
        if rows == len(chosen):
            values, vectors = _eigenpairs((kernel - (kernel @ shares)[:, None]) * roots.T)
            to_dual = roots * vectors - np.outer(shares, roots.T @ vectors)
        else:
            root = cholesky(among + _JITTER * np.eye(len(chosen)))
            kernel = solve_triangular(root, kernel.T, "T", overwrite_b=True).T.astype(np.float32)
            values, axes = _eigenpairs(kernel.T @ kernel)
            vectors = kernel @ (axes / np.sqrt(values))
            to_dual = solve_triangular(root, axes * np.sqrt(values))

        centred, fits = roots * (targets - shares @ targets), []
        public, private = np.hsplit(centred, [targets.shape[1] - self.private])
        for part, kept in [(public, rows), (private, max(rows // 4, 1))]:
            best, residuals, loads = _tuned(values[-kept:], vectors[:, -kept:], part, groups, roots)
            fits.append((best, residuals, to_dual[:, -kept:] @ loads))
        self.penalties, residuals, self.dual = map(np.hstack, zip(*fits, strict=True))
        self.intercept = shares @ targets - means @ self.dual
        return targets - residuals / roots

    def predict(self, X: Any) -> NDArray:
        """Return the predicted targets of new rows."""
        batches = gen_batches(X.shape[0], LANDMARKS)
        fitted = [rbf_kernel(X[rows], self.landmarks, self.rate) @ self.dual for rows in batches]
        return np.vstack(fitted) + self.intercept


def _spaced(rows: int, most: int) -> NDArray:
    return np.linspace(0, rows - 1, min(rows, most)).round().astype(int)


def _eigenpairs(matrix: NDArray) -> tuple[NDArray, NDArray]:
    # Single precision halves the time, and its error is far below the smallest penalty.
    values, vectors = eigh(matrix.astype(np.float32), driver="evd")
    return values.clip(min=_JITTER), np.ascontiguousarray(vectors)


def _tuned(
    values: NDArray, vectors: NDArray, centred: NDArray, groups: NDArray, roots: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Return each target's best penalty, its held-out residuals and its load on each vector."""
    rotated = vectors.T @ centred.astype(np.float32)
    inverses = 1 / (values + PENALTIES[:, None]).astype(np.float32)
    shrinkages = values * inverses
    residuals = centred - vectors @ (shrinkages[:, :, None] * rotated)
    members = pd.Series(groups).groupby(groups).indices.values()
    for size in set(map(len, members)):  # Groups of one size are solved together.
        rows = np.stack([group for group in members if len(group) == size])
        parts = vectors[rows]
        free = np.eye(size) - roots[rows] @ roots[rows].mT / len(roots)  # Less the intercept's H.
        for place, shrinkage in enumerate(shrinkages):
            remainder = free - (parts * shrinkage) @ parts.mT
            residuals[place, rows] = np.linalg.solve(remainder, residuals[place, rows])
    best = (residuals**2).sum(axis=1).argmin(axis=0)
    return PENALTIES[best], residuals[best, :, np.arange(len(best))].T, inverses[best].T * rotated


class BlockScaler:
    """Stretch each block of columns by how much it says about the outcomes."""

    def fit(self, X: Any, outcomes: NDArray, blocks: Any, standardise: bool) -> Self:
        """Learn `weights`, each block's share of the distance, and the kernel's `gamma`."""
        self.imputer = SimpleImputer(add_indicator=True, keep_empty_features=True)
        values = self.imputer.fit_transform(X)
        # Standardising a rare 0/1 column would make its few rows unlike all others.
        binary = np.ravel((values != 0).sum(axis=0) == (values == 1).sum(axis=0))
        numeric = ~binary & standardise
        sizes = np.where(numeric, np.ravel(abs(values).mean(axis=0)), 1)
        self.units = sizes if standardise else None
        self.factors = np.ones(len(binary))
        values = self.transform(X)
        variances = StandardScaler(with_mean=False).fit(values).var_
        self.factors[numeric] = variances[numeric].clip(min=1e-12) ** -0.5

        if blocks is None:
            names = np.where(binary & standardise, "0/1 columns", "other columns").astype(object)
            telling = np.square(scale(outcomes).T @ values * self.factors).sum(axis=0)
            own = np.flatnonzero(numeric)[np.argsort(-telling[numeric])[:_OWN_WEIGHT]]
            names[own] = [f"column {place}" for place in own]
        else:
            names = np.asarray(blocks)[np.r_[: X.shape[1], self.imputer.indicator_.features_]]
        # Every block starts with the same total variance.
        codes, found = pd.factorize(names)
        totals = np.bincount(codes, variances * self.factors**2).clip(min=1e-12)
        self.factors /= np.sqrt(totals[codes])
        self.factors[variances < 1e-20] = 0

        rows = _spaced(len(outcomes), _SAMPLE)
        sample = self.transform(X[rows])
        learnt = _likeliest([sample[:, codes == code] for code in np.unique(codes)], outcomes[rows])
        self.gamma, self.weights = learnt.sum(), pd.Series(learnt / learnt.sum(), found)
        self.factors *= np.sqrt(self.weights.to_numpy())[codes]
        return self

    def transform(self, X: Any) -> Any:
        """Fill what is missing, draw in long tails such as those of incomes, and stretch."""
        values = self.imputer.transform(X)
        if self.units is not None:
            values = np.arcsinh(values @ sparse.diags_array(1 / self.units))
        return values @ sparse.diags_array(self.factors)


def _likeliest(blocks: list[Any], outcomes: NDArray) -> NDArray:
    """Return the w for which the kernel ``exp(−Σ w_b ‖x_b − x′_b‖²)`` best explains the ranks."""
    distances = np.array([euclidean_distances(b, squared=True) for b in blocks], np.float32)
    rows, ranks = len(outcomes), rankdata(outcomes, axis=0)
    targets = (ranks - ranks.mean(axis=0))[:, ranks.std(axis=0) > 0].astype(np.float32)
    start = np.log([*[0.25 / len(blocks)] * len(blocks), 0.25])

    def loss(logs: NDArray) -> tuple[float, NDArray]:
        value, gradient = surprise(logs, distances, targets)
        away = (logs - start) / _PRIOR_SPREAD
        return (value + away @ away / 2) / rows, (gradient + away / _PRIOR_SPREAD) / rows

    bounds = [*[(-9, 2)] * len(blocks), (np.log(2**-5), 5)]
    options = {"maxfun": 20, "gtol": 1e-3, "ftol": 1e-6}
    return np.exp(minimize(loss, start, jac=True, bounds=bounds, options=options).x[:-1])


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
