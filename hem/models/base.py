"""What the two classifiers share: their labels, their groups and their score."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from hem.errors import InputError
from hem.groups import group_key, tidy_groups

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


def _attribute_table(sensitive_features: ArrayLike, rows: int) -> pd.DataFrame:
    table = pd.DataFrame(sensitive_features)
    if len(table) != rows:
        raise InputError(f"X has {rows} rows but sensitive_features has {len(table)}.")
    return table.reset_index(drop=True).apply(lambda column: tidy_groups(column)[0])


class GroupEncoder:
    """Turn sensitive attributes into a column of 0 and 1 for each group seen in training.

    Attributes
    ----------
    groups : MultiIndex
        The attribute and the group of each column.
    """

    def __init__(self, sensitive_features: ArrayLike, rows: int) -> None:
        table = _attribute_table(sensitive_features, rows)
        self.names = {attribute: sorted(set(column)) for attribute, column in table.items()}
        for attribute, names in self.names.items():
            if len(names) > MAX_GROUPS:
                raise InputError(
                    f'The attribute "{attribute}" has {len(names)} different values, and the '
                    f"limit is {MAX_GROUPS}. Put a number such as age into bands first."
                )
        self.groups = pd.MultiIndex.from_tuples(
            [(attribute, name) for attribute, names in self.names.items() for name in names],
            names=["attribute", "group"],
        )

    def encode(self, sensitive_features: ArrayLike | None, rows: int) -> NDArray[np.float64]:
        """Return the membership of each row. A group that training never saw is refused."""
        if sensitive_features is None:
            raise InputError("This model uses the attributes to predict. Pass sensitive_features.")
        table = _attribute_table(sensitive_features, rows)
        unnamed = list(range(len(self.names)))
        if set(table) == set(self.names):
            table = table[list(self.names)]
        elif table.shape[1] != len(unnamed) or unnamed not in (list(table), list(self.names)):
            raise InputError(
                f"The model was fitted with the attributes {list(self.names)}, not {list(table)}."
            )
        blocks = []
        for (attribute, names), (_, column) in zip(self.names.items(), table.items(), strict=True):
            codes, found = pd.factorize(column)
            places = pd.Index(map(group_key, names)).get_indexer(found.map(group_key))
            if (places < 0).any():
                raise InputError(
                    f'The group "{found[places.argmin()]}" of "{attribute}" was not in the '
                    f"training data, which had: {', '.join(names)}."
                )
            blocks.append(np.eye(len(names))[places[codes]])
        return np.hstack(blocks)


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
        raise NotImplementedError

    def _encode_labels(self, y: NDArray) -> NDArray[np.float64]:
        """Return `y` as columns of 0 and 1, and remember its form."""
        self.multilabel_ = y.ndim == 2 and bool(np.isin(y, (0, 1)).all())
        if self.multilabel_:
            self.classes_ = np.arange(max(y.shape[1], 2))
            return y.astype(float)
        kind = type_of_target(y, input_name="y", raise_unknown=True)
        if kind != "binary":
            raise InputError(
                f"Only binary classification is supported, and y is {kind}. "
                "Pass one column with two values, or columns of 0 and 1."
            )
        self.classes_, codes = np.unique(column_or_1d(y, warn=True), return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has one class only, so there is nothing to predict.")
        return codes[:, None].astype(float)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.multi_label = True
        tags.target_tags.multi_output = True
        return tags
