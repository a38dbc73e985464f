"""The models that score rows, and how their held-out scores become probabilities."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils import _safe_indexing

from hem.errors import InputError
from hem.groups import MIN_GROUP
from hem.models.base import deal_folds
from hem.models.ridge import BlockScaler, HeldOutRidge
from hem.wording import count

KERNEL_ROWS = 50_000  # The kernel takes about 40 kB for each.
_MANY_ROWS = 10_000  # From here boosting can stop early, and a kernel adds little to it.
_ROWS_A_SPEAKER = 200  # The kernel's time for a speaker grows with the square of their rows.
_LONG_ROWS, _ROWS_A_COLUMN, _BOOSTING_COLUMNS = 500, 5, 1000
_SAMPLE = 5000  # A handful of coefficients need no more rows of each outcome.
_OF_GROUPS = "copies for the groups"
_OWN_CONFIG = {"enable_metadata_routing": False, "transform_output": "default"}


class Training(NamedTuple):
    """The training rows. `outcomes` are the labels, or the ranks of the numbers behind them."""

    X: Any
    labels: NDArray
    outcomes: NDArray
    membership: NDArray
    speakers: NDArray
    weights: NDArray


class Scored(NamedTuple):
    """Rows' chances of each label, all the learners' scores, and lots if thresholds need them."""

    chances: NDArray
    scores: NDArray
    lots: NDArray | None


class Blend:
    """The learners that the classifier `settings` asks for, weighed by their held-out log loss.

    Each learner has a name, and scores the labels and then any groups that it estimates.
    """

    def fit_predict(self, rows: Training, settings: Any) -> Scored:
        """Fit the learners, and return what `predict` would if the rows were new."""
        self.scorers: dict[str, Callable[[Any], NDArray]] = {}
        self.labels, self.block_weights = rows.labels.shape[1], pd.Series(dtype=float)
        estimated = rows.membership[:, :0] if settings.use_attributes else rows.membership
        # The user's configuration of scikit-learn is meant for their own model.
        self.config = _OWN_CONFIG if settings.estimator is None else {}
        fit = self._fit_default if settings.estimator is None else self._fit_given
        with config_context(**self.config):
            scores = fit(rows, estimated.astype(int), settings)
        known = self._of_labels(scores)
        self.by_lot = settings.constraint == "equalized_odds" or _coarse(known)
        self.coefficients = logistic(known, rows.labels, rows.weights / rows.weights.mean())
        return self._scored(rows.X, scores)

    def predict(self, X: Any) -> Scored:
        """Score new rows."""
        with config_context(**self.config):
            return self._scored(X, [scorer(X) for scorer in self.scorers.values()])

    def _scored(self, X: Any, scores: list[NDArray]) -> Scored:
        chances = chance(self._of_labels(scores), self.coefficients)
        return Scored(chances, np.hstack(scores), _lots_of(X) if self.by_lot else None)

    def _of_labels(self, scores: list[NDArray]) -> NDArray:
        named = zip(self.scorers, scores, strict=True)
        return np.hstack([found[:, : self.labels] for name, found in named if name != _OF_GROUPS])

    def _fit_given(self, rows: Training, groups: NDArray, settings: Any) -> list[NDArray]:
        model = settings.estimator
        if not isinstance(model, FrozenEstimator):
            targets = np.hstack([rows.labels, groups]).astype(int)
            copies = [model] * targets.shape[1]
            return [self._fit_folds(type(model).__name__, copies, targets, rows, settings)]
        self.scorers["the given model"] = partial(_scores_of, model.estimator, labels=self.labels)
        scores = _scores_of(model.estimator, rows.X, self.labels)
        if scores.shape[1] != self.labels:
            wanted = count(self.labels, "label")
            raise InputError(f"y has {wanted}, but the fitted model scores {scores.shape[1]}.")
        if not groups.size:
            return [scores]
        copies = [model.estimator] * groups.shape[1]
        return [scores, self._fit_folds(_OF_GROUPS, copies, groups, rows, settings)]

    def _fit_default(self, rows: Training, groups: NDArray, settings: Any) -> list[NDArray]:
        X, (size, columns) = rows.X, rows.X.shape
        if settings.blocks is not None and (given := len(settings.blocks)) != columns:
            raise InputError(f"X has {columns} columns as numbers, and blocks {given}.")
        long = size >= max(_LONG_ROWS, _ROWS_A_COLUMN * columns)
        boosted = long and not sparse.issparse(X) and columns <= _BOOSTING_COLUMNS
        asked = settings.gamma or settings.blocks is not None
        pays = not boosted and np.bincount(rows.speakers).max() <= _ROWS_A_SPEAKER
        targets, scores = np.hstack([rows.outcomes, rows.membership]), []
        if size <= (KERNEL_ROWS if asked or pays else _MANY_ROWS):
            scaler = BlockScaler().fit(X, rows.outcomes, settings.blocks, settings.scale)
            ridge = HeldOutRidge(settings.gamma or scaler.gamma, private=rows.membership.shape[1])
            self.block_weights, values = scaler.weights, scaler.transform(X)
            self.scorers["kernel ridge regression"] = partial(_kernel_scores, scaler, ridge)
            scores.append(ridge.fit_predict(values, scale(targets), rows.speakers, rows.weights))
        if long or size > _MANY_ROWS:
            linear = _linear_model(X, settings.scale)
            scores.append(self._fit_folds("a linear model", [linear], targets, rows, settings))
        if boosted:
            targets = np.hstack([rows.outcomes, groups])
            models = [_boosting_model(target, settings.random_state) for target in targets.T]
            scores.append(self._fit_folds("boosting", models, targets, rows, settings))
        return scores

    def _fit_folds(
        self, name: str, models: list, targets: NDArray, rows: Training, settings: Any
    ) -> NDArray:
        """Fit copies of a model for each target, or of one for all, each without one fold."""
        strata = np.hstack([rows.labels, rows.membership])
        folds = deal_folds(rows.speakers, strata, settings.cv, settings.random_state)
        held_out, copies, weighted = np.empty(targets.shape), [], (rows.weights != 1).any()
        for fold in np.unique(folds):
            train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            known, new, fitted = _safe_indexing(rows.X, train), _safe_indexing(rows.X, test), []
            parts = targets[train].T if len(models) == targets.shape[1] else [targets[train]]
            for model, target in zip(models, parts, strict=True):
                model = clone(model) if np.ptp(target) else DummyRegressor()
                options = {_weight_keyword(model): rows.weights[train]} if weighted else {}
                fitted.append(model.fit(known, target, **options))
            held_out[test] = np.hstack([_scores_of(model, new) for model in fitted])
            copies.append(fitted)
        self.scorers[name] = partial(_scores_of_copies, copies, _coarse(held_out))
        return held_out


def _scores_of_copies(copies: list[list[Any]], coarse: bool, X: Any) -> NDArray:
    scores = np.array([np.hstack([_scores_of(model, X) for model in fold]) for fold in copies])
    if not coarse:
        return scores.mean(axis=0)
    # A mean of coarse scores falls between the values that the thresholds were set on.
    drawn = (_lots_of(X) * 2**16).astype(int) % len(scores)
    return scores[drawn, np.arange(len(drawn))]


def _scores_of(model: Any, X: Any, labels: int = 1) -> NDArray:
    """Return a fitted model's log odds, or else its own scores, with a column for each label."""
    if not hasattr(model, "predict_proba"):
        found = np.asarray(getattr(model, "decision_function", model.predict)(X))
        if found.dtype.kind in "OU":
            found = found == model.classes_[-1]
        return found.reshape(len(found), -1).astype(float)
    found = model.predict_proba(X)
    if isinstance(found, list):
        found = np.column_stack([label[:, -1] for label in found])
    elif labels == 1 and np.shape(found)[1] == 2:
        found = np.asarray(found)[:, 1:]
    found = np.asarray(found, float).clip(1e-4, 1 - 1e-4)
    return np.log(found / (1 - found))


def _coarse(scores: NDArray) -> bool:
    """Return whether most rows lie in large ties, as under one tree, which no threshold splits."""
    ties = np.unique(scores[:: len(scores) // 2000 + 1, 0], return_counts=True)[1]
    return bool(ties[ties >= max(ties.sum() / 100, MIN_GROUP)].sum() > 0.75 * ties.sum())


def _lots_of(X: Any) -> NDArray:
    """Return a number between 0 and 1 for each row, which looks random and depends on it alone."""
    if sparse.issparse(X):
        X = X @ np.sqrt(np.arange(2, X.shape[1] + 2))
    table = pd.DataFrame(X)
    table = table.astype(dict.fromkeys(table.select_dtypes(["number", "bool"]), np.float32))
    return (pd.util.hash_pandas_object(table, index=False).to_numpy() % 2**32 + 0.5) / 2**32


def _weight_keyword(model: Any) -> str:
    if isinstance(model, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = model.steps[-1]
        return f"{name}__{_weight_keyword(last)}"
    return "sample_weight"


def _kernel_scores(scaler: BlockScaler, ridge: HeldOutRidge, X: Any) -> NDArray:
    return ridge.predict(scaler.transform(X))


def _linear_model(X: Any, standardise: bool) -> Pipeline:
    """Return a ridge regression whose penalty expects as much signal as noise."""
    variance = X.shape[1] if standardise else np.nansum(StandardScaler(with_mean=False).fit(X).var_)
    scaler = StandardScaler(with_mean=False, with_std=standardise, copy=False)
    ridge = Ridge(variance, copy_X=False)
    return make_pipeline(SimpleImputer(keep_empty_features=True), scaler, ridge)


def _boosting_model(target: NDArray, seed: int | None) -> Pipeline:
    """Return gradient boosting, with trees of a size that so many rows can fill."""
    binary = np.isin(target, (0, 1)).all()
    kind = HistGradientBoostingClassifier if binary else HistGradientBoostingRegressor
    model = kind(min_samples_leaf=5, l2_regularization=1, early_stopping=False, random_state=seed)
    if len(target) > _MANY_ROWS:
        model.set_params(learning_rate=0.2, max_iter=200, early_stopping=True, n_iter_no_change=20)
    model.set_params(max_leaf_nodes=int(np.clip(np.sqrt(len(target)) / 20, 4, 31)))
    # Boosting takes blanks, but fails on a column of nothing else. Trees can split off this value.
    blanks = SimpleImputer(strategy="constant", fill_value=-1e30, keep_empty_features=True)
    return make_pipeline(blanks, model)


def logistic(scores: NDArray, outcomes: NDArray, weights: NDArray) -> NDArray:
    """Return the coefficients of a logistic regression for each outcome, with the intercept last.

    This is scikit-learn's `LogisticRegression`, whose checks cost more than a fit of thresholds.
    """
    penalty = np.diag([*np.ones(scores.shape[1]), 1e-9])
    coefficients = np.zeros((outcomes.shape[1], len(penalty)))
    for found, outcome in zip(coefficients, outcomes.T, strict=True):
        sides = [np.flatnonzero((outcome == value) & (weights > 0)) for value in (0, 1)]
        strides = np.array([len(side) // _SAMPLE + 1 for side in sides])
        rows = np.r_[sides[0][:: strides[0]], sides[1][:: strides[1]]]
        design, ones = np.vstack([scores[rows].T, np.ones(len(rows))]), outcome[rows].astype(int)
        counts = weights[rows] * strides[ones]
        for _ in range(50):
            chances = 0.5 + np.tanh(found @ design / 2) / 2  # SciPy's expit is slower.
            slope = design @ (counts * (ones - chances)) - penalty @ found
            curvature = (design * (counts * chances * (1 - chances))) @ design.T + penalty
            step = np.linalg.solve(curvature, slope)
            found += step
            if np.abs(step).max() < 1e-2:  # Newton's next step would be about its square.
                break
    return coefficients.T


def chance(scores: NDArray, coefficients: NDArray) -> NDArray:
    """Return the probabilities that the coefficients from `logistic` give."""
    return 0.5 + np.tanh((scores.dot(coefficients[:-1]) + coefficients[-1]) / 2) / 2
