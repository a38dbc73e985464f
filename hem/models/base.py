"""What the two classifiers share: their labels, their groups and their score."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from hem.errors import InputError
from hem.groups import group_codes, group_key

MAX_GROUPS = 50
MAX_DEVIATIONS = 6
"""Standardised inputs are cut here. A column of mostly padding would give a new talk a huge one."""


def speaker_codes(speakers: ArrayLike) -> NDArray[np.intp]:
    """Number the speakers from 0. A talk with no speaker counts as a speaker of its own.

    Examples
    --------
    >>> speaker_codes(["Ann", None, "Ann", None]).tolist()
    [0, 1, 0, 2]
    """
    codes = pd.factorize(pd.Series(speakers))[0]
    unknown = codes < 0
    codes[unknown] = codes.max() + 1 + np.arange(unknown.sum())
    return codes


def spaced(rows: int, most: int) -> NDArray[np.intp]:
    """Return the places of at most so many rows, evenly spaced from the first to the last."""
    return np.linspace(0, rows - 1, min(rows, most)).round().astype(int)


class Attributes(dict[Any, tuple[NDArray, list[str]]]):
    """For each sensitive attribute, a code for each row and the tidy name of each code."""

    @classmethod
    def of(cls, sensitive_features: Any, rows: int) -> "Attributes":
        """Read the attributes, unless they have been read already."""
        if isinstance(sensitive_features, cls):
            return sensitive_features
        table = pd.DataFrame(sensitive_features, copy=False)
        if len(table) != rows:
            raise InputError(f"X has {rows} rows but sensitive_features has {len(table)}.")
        found = {name: group_codes(column) for name, column in table.items()}
        return cls({name: (codes, names.tolist()) for name, (codes, names, _) in found.items()})


class GroupEncoder:
    """Turn sensitive attributes into a column of 0 and 1 for each group seen in training.

    Attributes
    ----------
    groups : list of tuple
        The attribute and the group of each column.
    """

    def __init__(self, sensitive_features: Any, rows: int) -> None:
        table = Attributes.of(sensitive_features, rows)
        self.names = {attribute: found for attribute, (_, found) in table.items()}
        for attribute, names in self.names.items():
            if len(names) > MAX_GROUPS:
                raise InputError(
                    f'The attribute "{attribute}" has {len(names)} different values, and the '
                    f"limit is {MAX_GROUPS}. Put a number such as age into bands first."
                )
        self.groups = [
            (attribute, name) for attribute, names in self.names.items() for name in names
        ]

    def encode(self, sensitive_features: Any, rows: int) -> NDArray[np.float64]:
        """Return the membership of each row. A group that training never saw is refused."""
        if sensitive_features is None:
            raise InputError("This model uses the attributes to predict. Pass sensitive_features.")
        table = Attributes.of(sensitive_features, rows)
        unnamed = list(range(len(self.names)))
        if set(table) == set(self.names):
            table = Attributes({attribute: table[attribute] for attribute in self.names})
        elif len(table) != len(unnamed) or unnamed not in (list(table), list(self.names)):
            raise InputError(
                f"The model was fitted with the attributes {list(self.names)}, not {list(table)}."
            )
        blocks = []
        for (attribute, names), (codes, found) in zip(
            self.names.items(), table.values(), strict=True
        ):
            same = np.array([[group_key(new) == group_key(old) for new in found] for old in names])
            if not (known := same.any(axis=0)).all():
                raise InputError(
                    f'The group "{found[known.argmin()]}" of "{attribute}" was not in the '
                    f"training data, which had: {', '.join(names)}."
                )
            blocks.append(same.take(codes, axis=1))
        return np.vstack(blocks).T.astype(float)


class LabelsClassifier(ClassifierMixin, BaseEstimator):
    """A classifier of one binary label, or of several at once."""

    def decision_function(self, X: ArrayLike, *, sensitive_features: Any = None) -> NDArray:
        """Return a score for each talk and label. The prediction is 1 where it is above 0."""
        scores = self._scores(X, sensitive_features)
        return scores if self.multilabel_ else scores[:, 0]

    def predict(self, X: ArrayLike, *, sensitive_features: Any = None) -> NDArray:
        """Return the labels, shaped as `y` was. The same talk always gets the same answer."""
        positive = (self.decision_function(X, sensitive_features=sensitive_features) > 0) * 1
        return positive if self.multilabel_ else self.classes_[positive]

    def predict_proba(self, X: ArrayLike, *, sensitive_features: Any = None) -> NDArray:
        """Return P(1) for each of several labels, or the two classes' probabilities for one."""
        chance = self._probabilities(self._scores(X, sensitive_features))
        return chance if self.multilabel_ else np.hstack([1 - chance, chance])

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: Any = None,
    ) -> float:
        """Return the accuracy as a mean over labels, which is how the paper counts it."""
        predicted = self.predict(X, sensitive_features=sensitive_features)
        right = (predicted == np.reshape(y, predicted.shape)).reshape(len(predicted), -1)
        weights = None if sample_weight is None else np.asarray(sample_weight)
        return float(np.average(right.mean(axis=1), weights=weights))

    def _scores(self, X: ArrayLike, sensitive_features: Any) -> NDArray:
        raise NotImplementedError

    def _probabilities(self, scores: NDArray) -> NDArray:
        return expit(scores)

    def _encode_labels(self, y: NDArray) -> NDArray[np.float64]:
        """Return `y` as columns of 0 and 1, and remember its form."""
        self.multilabel_ = y.ndim == 2 and bool(np.isin(y, (0, 1)).all())
        if self.multilabel_:
            self.classes_ = np.arange(max(y.shape[1], 2))
            return y.astype(float)
        plain = y.ndim == 1 and y.dtype.kind in "biu" and y.max() <= 1 and y.min() >= 0
        kind = "binary" if plain else type_of_target(y, input_name="y", raise_unknown=True)
        if kind != "binary":
            raise InputError(
                f"Only binary classification is supported, and y is {kind}. "
                "Pass one column with two values, or columns of 0 and 1."
            )
        y = column_or_1d(y, warn=True)
        self.classes_ = np.sort(pd.unique(y))
        if len(self.classes_) < 2:
            raise InputError("y has one class only, so there is nothing to predict.")
        return (y == self.classes_[1])[:, None].astype(float)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.multi_label = True
        tags.target_tags.multi_output = True
        return tags
