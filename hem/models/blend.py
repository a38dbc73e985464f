"""Which models score the rows, and how their scores become one probability for each label."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from hem.errors import InputError
from hem.models.calibration import chance, logistic
from hem.models.learners import CrossFitted, Fitted, Kernel, Training, coarse, deal_folds

KERNEL_ROWS = 10_000
"""Beyond this many rows, the kernel costs more than it adds."""
MAX_CATEGORIES = 50

_LONG_ROWS, _ROWS_A_COLUMN, _BOOSTING_COLUMNS = 500, 5, 1000
_KERNEL, _OF_GROUPS = "kernel ridge regression", "copies for the groups"


class Categories:
    """Turn a frame's text and categories into a 0/1 column for each of their commonest values."""

    def __init__(self, X: pd.DataFrame) -> None:
        worded = X.infer_objects().select_dtypes(["object", "string", "category"])
        self.values = {
            name: column.astype("str").value_counts().index[:MAX_CATEGORIES]
            for name, column in worded.items()
        }

    def encode(self, X: pd.DataFrame) -> NDArray:
        """Return the numbers, and then those columns. A blank, rare or new value has 0 in all."""
        parts = [X.drop(columns=list(self.values)).to_numpy(dtype=float, na_value=np.nan)]
        for name, values in self.values.items():
            parts.append(
                values.get_indexer(X[name].astype("str"))[:, None] == np.arange(len(values))
            )
        return np.hstack(parts) if self.values else parts[0]


class Blend:
    """The learners that a `ParityClassifier` with these parameters needs, and their calibration.

    Attributes
    ----------
    learners : dict
        By name. Each scores the labels first, and then the groups if it estimates them.
    """

    def __init__(self, rows: Training, parameters: Mapping[str, Any]) -> None:
        X, labels, outcomes, membership, speakers, weights = rows
        estimator, seed = parameters["estimator"], parameters["random_state"]
        self.labels, self.dense = labels.shape[1], estimator is None and not sparse.issparse(X)
        groups = membership[:, : 0 if parameters["use_attributes"] else None]
        self.learners: dict[str, Any] = {}

        def add(name: str, models: list[Any], *targets: NDArray) -> None:
            folds = deal_folds(speakers, np.hstack([labels, membership]), parameters["cv"], seed)
            with config_context(enable_metadata_routing=False if estimator is None else None):
                self.learners[name] = CrossFitted(models, X, np.hstack(targets), folds, weights)

        if isinstance(estimator, FrozenEstimator):
            self.learners["the given model"] = Fitted(estimator.estimator, X, self.labels)
            if groups.size:
                add(_OF_GROUPS, [estimator.estimator] * groups.shape[1], groups.astype(int))
        elif estimator is not None:
            models = [estimator] * (self.labels + groups.shape[1])
            add(type(estimator).__name__, models, labels.astype(int), groups.astype(int))
        else:
            (count, columns), blocks = X.shape, parameters["blocks"]
            if blocks is not None and len(blocks) != columns:
                raise InputError(f"X has {columns} columns as numbers, and blocks {len(blocks)}.")
            long = count >= max(_LONG_ROWS, _ROWS_A_COLUMN * columns)
            if count <= KERNEL_ROWS:
                self.learners[_KERNEL] = Kernel(
                    rows, parameters["gamma"], parameters["scale"], blocks
                )
            if long or count > KERNEL_ROWS:
                add("a linear model", [_linear_model(X, parameters["scale"])], outcomes, membership)
            if long and self.dense and columns <= _BOOSTING_COLUMNS:
                ranks = not np.array_equal(outcomes, labels)
                kinds = [ranks] * self.labels + [False] * groups.shape[1]
                add("boosting", [_boosting_model(count, seed, k) for k in kinds], outcomes, groups)
        self.block_weights = getattr(self.learners.get(_KERNEL), "weights", pd.Series(dtype=float))

    def calibrate(self, labels: NDArray, weights: NDArray) -> tuple[NDArray, NDArray]:
        """Weigh the learners by held-out log loss, and return `predict` for the training rows."""
        scores = [learner.held_out for learner in self.learners.values()]
        known = self._of_labels(scores)
        self.coarse = coarse(known)
        self.coefficients = np.column_stack([logistic(known, label, weights) for label in labels.T])
        for learner in self.learners.values():
            del learner.held_out  # It holds an estimate of each row's groups.
        return chance(known, self.coefficients), np.hstack(scores)

    def predict(self, X: Any) -> tuple[NDArray, NDArray]:
        """Return each label's probability, and all the learners' scores."""
        X = X.toarray() if self.dense and sparse.issparse(X) else X
        scores = [learner.predict(X) for learner in self.learners.values()]
        return chance(self._of_labels(scores), self.coefficients), np.hstack(scores)

    def _of_labels(self, scores: list[NDArray]) -> NDArray:
        found = zip(self.learners, scores, strict=True)
        return np.hstack([s[:, : self.labels] for name, s in found if name != _OF_GROUPS])


def _linear_model(X: Any, standardise: bool) -> Pipeline:
    """Return a ridge regression whose penalty expects as much signal as noise."""
    variance = X.shape[1] if standardise else np.nansum(StandardScaler(with_mean=False).fit(X).var_)
    scaler = StandardScaler(with_mean=False, with_std=standardise, copy=False)
    return make_pipeline(
        SimpleImputer(keep_empty_features=True), scaler, Ridge(variance, copy_X=False)
    )


def _boosting_model(rows: int, seed: int | None, ranks: bool) -> Any:
    """Return gradient boosting, with trees of a size that so many rows can fill."""
    kind = HistGradientBoostingRegressor if ranks else HistGradientBoostingClassifier
    model = kind(min_samples_leaf=5, l2_regularization=1, early_stopping=False, random_state=seed)
    if rows > KERNEL_ROWS:
        model.set_params(learning_rate=0.2, max_iter=200, early_stopping=True, n_iter_no_change=20)
    model.set_params(max_leaf_nodes=int(np.clip(np.sqrt(rows) / 20, 4, 31)))
    # Boosting takes blanks, but fails on a column of nothing else. Trees can split off this value.
    blanks = SimpleImputer(strategy="constant", fill_value=-1e30, keep_empty_features=True)
    return make_pipeline(blanks, model)
