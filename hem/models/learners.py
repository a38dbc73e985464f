"""Models that score new rows, and their own training rows as if those were new too.

Each has `held_out`, with a column for each target, and `predict`, which gives the same columns.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils import _safe_indexing

from hem.errors import InputError
from hem.groups import MIN_GROUP
from hem.models.blocks import block_weights
from hem.models.ridge import HeldOutRidge
from hem.wording import count

_OWN_WEIGHT = 8
"""How many of the most telling numeric columns get a weight each, where no blocks are named."""


class Training(NamedTuple):
    """The training rows. `outcomes` are the labels, or the ranks of the numbers behind them."""

    X: Any
    labels: NDArray
    outcomes: NDArray
    membership: NDArray
    speakers: NDArray
    weights: NDArray | None


def scores_of(model: Any, X: Any, labels: int = 1) -> NDArray:
    """Return a fitted model's log odds, or else its own scores, with a column for each label."""
    if not hasattr(model, "predict_proba"):
        found = np.asarray(getattr(model, "decision_function", model.predict)(X))
        if found.dtype.kind not in "fiub":
            found = found == model.classes_[-1]
        return found.reshape(len(found), -1).astype(float)
    found = model.predict_proba(X)
    if isinstance(found, list):
        found = np.column_stack([label[:, -1] for label in found])
    elif labels == 1 and np.shape(found)[1] == 2:
        found = np.asarray(found)[:, 1:]
    found = np.asarray(found, float).clip(1e-4, 1 - 1e-4)
    return np.log(found / (1 - found))


def coarse(scores: NDArray) -> bool:
    """Return whether most rows lie in large ties, as under one tree, which no threshold splits."""
    ties = np.unique(scores[:: len(scores) // 2000 + 1, 0], return_counts=True)[1]
    return bool(ties[ties >= max(ties.sum() / 100, MIN_GROUP)].sum() > 0.75 * ties.sum())


def lots_of(X: Any) -> NDArray:
    """Return a number between 0 and 1 for each row, which looks random and depends on it alone."""
    if sparse.issparse(X):
        X = X @ np.sqrt(np.arange(2, X.shape[1] + 2))
    table = pd.DataFrame(X)
    table = table.astype(dict.fromkeys(table.select_dtypes(["number", "bool"]), np.float32))
    return (pd.util.hash_pandas_object(table, index=False).to_numpy() % 2**32 + 0.5) / 2**32


def deal_folds(speakers: NDArray, strata: NDArray, folds: int, seed: int | None) -> NDArray:
    """Return each row's fold. Speakers are dealt out in turn, so each fold has every stratum."""
    _, firsts, speakers = np.unique(speakers, return_index=True, return_inverse=True)
    order = np.lexsort((np.random.default_rng(seed).random(len(firsts)), *strata[firsts].T[::-1]))
    return (np.argsort(order) % folds)[speakers]


def _weighted(model: Any, weights: NDArray) -> dict[str, NDArray]:
    """Return the keyword that takes weights to a model, or to a pipeline's last step."""
    path = ""
    while isinstance(model, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, model = model.steps[-1]
        path += f"{name}__"
    return {f"{path}sample_weight": weights}


class Fitted:
    """A model that was fitted elsewhere, so that all rows are new to it."""

    def __init__(self, model: Any, X: Any, labels: int) -> None:
        self.model, self.labels = model, labels
        self.held_out = self.predict(X)
        if (found := self.held_out.shape[1]) != labels:
            raise InputError(
                f"y has {count(labels, 'label')}, but the fitted model scores {found}."
            )

    def predict(self, X: Any) -> NDArray:
        """Return the model's scores."""
        return scores_of(self.model, X, self.labels)


class CrossFitted:
    """Copies of a model for each target, or of one for all, each fitted without one fold."""

    def __init__(
        self, models: list[Any], X: Any, targets: NDArray, folds: NDArray, weights: NDArray | None
    ) -> None:
        self.held_out = np.empty(targets.shape)
        self.models: list[list[Any]] = []
        for fold in np.unique(folds):
            train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            known, fitted = _safe_indexing(X, train), []
            parts = targets[train].T if len(models) == targets.shape[1] else [targets[train]]
            for model, target in zip(models, parts, strict=True):
                model = clone(model) if np.ptp(target) else DummyRegressor()
                options = {} if weights is None else _weighted(model, weights[train])
                fitted.append(model.fit(known, target, **options))
            self.models.append(fitted)
            self.held_out[test] = self._scores(fitted, _safe_indexing(X, test))
        self.coarse = coarse(self.held_out)

    def predict(self, X: Any) -> NDArray:
        """Return the mean of the copies' scores."""
        scores = np.array([self._scores(fitted, X) for fitted in self.models])
        if not self.coarse:
            return scores.mean(axis=0)
        # A mean of coarse scores falls between the values that the thresholds were set on.
        copies = (lots_of(X) * 2**16).astype(int) % len(scores)
        return scores[copies, np.arange(len(copies))]

    @staticmethod
    def _scores(fitted: list[Any], X: Any) -> NDArray:
        return np.hstack([scores_of(model, X) for model in fitted])


class Kernel:
    """Kernel ridge regression, with a weight for each block of columns that the data choose.

    Attributes
    ----------
    weights : Series
        Each block's share of the distance between two rows.
    """

    def __init__(self, rows: Training, gamma: float | None, standardise: bool, blocks: Any) -> None:
        X, _, outcomes, membership, speakers, weights = rows
        dense = not sparse.issparse(X)
        self.imputer = SimpleImputer(add_indicator=True, keep_empty_features=True).fit(X)
        values = self.imputer.transform(X)
        # Standardising a rare 0/1 column would make its few rows unlike all others.
        binary = np.isin(values, (0, 1)).all(axis=0) if dense else np.ones(values.shape[1], bool)
        self.numeric = np.flatnonzero(~binary & standardise)
        self.centres = np.median(values[:, self.numeric], axis=0) if dense else np.empty(0)
        self.spreads = np.abs(values[:, self.numeric] - self.centres).mean(axis=0) if dense else 1
        values = self._tamed(X)
        variances = StandardScaler(with_mean=False).fit(values).var_
        self.factors = np.ones(len(variances))
        if standardise:
            stretched = self.numeric if dense else np.s_[:]
            self.factors[stretched] = 1 / np.sqrt(variances[stretched].clip(min=1e-12))

        if blocks is None:
            names = np.where(binary & standardise, "0/1 columns", "other columns").astype(object)
            if len(self.numeric):
                telling = np.square(scale(values[:, self.numeric]).T @ scale(outcomes)).sum(axis=1)
                own = self.numeric[np.argsort(-telling)[:_OWN_WEIGHT]]
                names[own] = [f"column {place}" for place in own]
        else:
            names = np.asarray(blocks)[np.r_[: X.shape[1], self.imputer.indicator_.features_]]
        codes, found = pd.factorize(names)
        self.factors /= np.sqrt(np.bincount(codes, variances * self.factors**2).clip(min=1e-12))[
            codes
        ]
        self.factors[variances < 1e-20] = 0
        scaled = self._scaled(values)
        learnt = block_weights([scaled[:, codes == code] for code in range(len(found))], outcomes)
        self.weights = pd.Series(learnt / learnt.sum(), found)
        self.factors *= np.sqrt(self.weights.to_numpy())[codes]
        self.ridge = HeldOutRidge(
            self._scaled(values),
            scale(np.hstack([outcomes, membership])),
            speakers,
            gamma or learnt.sum(),
            weights=weights,
            private=membership.shape[1],
        )
        self.held_out = vars(self.ridge).pop("held_out")

    def predict(self, X: Any) -> NDArray:
        """Return the regression's estimates."""
        return self.ridge.predict(self._scaled(self._tamed(X)))

    def _tamed(self, X: Any) -> Any:
        """Fill what is missing, and draw in long tails, such as those of incomes or views."""
        values = self.imputer.transform(X).astype(float)
        if len(self.numeric):
            reach = np.where(self.spreads > 0, self.spreads, np.inf)
            values[:, self.numeric] = np.arcsinh((values[:, self.numeric] - self.centres) / reach)
        return values

    def _scaled(self, values: Any) -> Any:
        return (
            values.multiply(self.factors).tocsr()
            if sparse.issparse(values)
            else values * self.factors
        )
