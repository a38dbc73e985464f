"""Fairlearn's two methods for demographic parity, each given one label at a time."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

INVERSE_PENALTIES = (1.0, 4.0, 16.0, 64.0)
"""The values of C that are tried, for features with a total variance of 1."""


class _GivenScores(BaseEstimator):
    """Hands ready-made scores to fairlearn, which expects an estimator."""

    def fit(self, X: NDArray, y: NDArray) -> Self:
        return self

    def predict(self, X: NDArray) -> NDArray:
        return X[:, 0].astype(float)  # Fairlearn fails on single precision.

    def __sklearn_is_fitted__(self) -> bool:
        return True


def narrowed(X: NDArray, new: NDArray) -> tuple[NDArray, NDArray]:
    """Return both matrices with no more columns than X has rows, and the same inner products.

    A linear model with an L2 penalty predicts the same from these, and fits sooner.
    """
    if X.shape[1] <= len(X):
        return X, new
    wide = X.astype(float)
    root = linalg.cholesky(wide @ wide.T + 1e-8 * np.eye(len(X)), lower=True)
    rotated = linalg.solve_triangular(root, wide @ new.T, lower=True).T
    return np.ascontiguousarray(root, X.dtype), np.ascontiguousarray(rotated, X.dtype)


def tuned_logistic(X: NDArray, y: NDArray, inner: list[Any]) -> tuple[LogisticRegression, NDArray]:
    """Return the logistic regression that the inner folds favour, and its scores on them."""
    held_out = np.empty((len(INVERSE_PENALTIES), len(y)))
    for train, test in inner:
        model, part = LogisticRegression(warm_start=True, max_iter=1000), X[train]
        for index, inverse in enumerate(INVERSE_PENALTIES):
            model.set_params(C=inverse).fit(part, y[train])
            held_out[index, test] = model.predict_proba(X[test])[:, 1]
    best = int(np.argmin([log_loss(y, chances) for chances in held_out]))
    return LogisticRegression(C=INVERSE_PENALTIES[best], max_iter=1000).fit(X, y), held_out[best]


def mixed_in_every_cell(labels: NDArray, sides: NDArray) -> bool:
    """Return whether each combination of groups has both values of every label.

    `ThresholdOptimizer` refuses anything else.
    """
    cells = np.unique(sides, axis=0, return_inverse=True)[1]
    return all(np.ptp(labels[cells == cell], axis=0).all() for cell in range(cells.max() + 1))


def threshold_optimizer(
    held_out: NDArray, y: NDArray, sides: NDArray, scores: NDArray, new_sides: NDArray, seed: int
) -> NDArray:
    """Return `ThresholdOptimizer`'s decisions on new scores, with thresholds from held-out ones."""
    from fairlearn.postprocessing import ThresholdOptimizer

    model = ThresholdOptimizer(estimator=_GivenScores(), prefit=True, predict_method="predict")
    model.fit(held_out[:, None], y, sensitive_features=sides)
    return model.predict(scores[:, None], sensitive_features=new_sides, random_state=seed) > 0


def exponentiated_gradient(
    base: LogisticRegression, X: NDArray, y: NDArray, sides: NDArray, bound: float
) -> Any:
    """Return a fitted `ExponentiatedGradient`, which needs no attributes to predict."""
    from fairlearn.reductions import DemographicParity, ExponentiatedGradient

    model = ExponentiatedGradient(base, DemographicParity(difference_bound=bound))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="fairlearn")  # About its own use of pandas.
        return model.fit(X, y, sensitive_features=sides)


def reduction(
    X: NDArray, y: NDArray, sides: NDArray, inner: list[Any], bound: float
) -> tuple[LogisticRegression, NDArray, Any]:
    """Return what `tuned_logistic` does, and an `ExponentiatedGradient` that builds on it."""
    base, held_out = tuned_logistic(X, y, inner)
    return base, held_out, exponentiated_gradient(base, X, y, sides, bound)
