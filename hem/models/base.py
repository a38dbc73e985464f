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


def deal_folds(speakers: NDArray, strata: NDArray, folds: int, seed: Any) -> NDArray:
    """Return each row's fold. Speakers are dealt out in turn, so each fold has every stratum."""
    _, firsts, speakers = np.unique(speakers, return_index=True, return_inverse=True)
    order = np.lexsort((np.random.default_rng(seed).random(len(firsts)), *strata[firsts].T[::-1]))
    return (np.argsort(order) % folds)[speakers]


class LabelsClassifier(ClassifierMixin, BaseEstimator):
    """A classifier of one binary label, or of several at once."""

    def decision_function(self, X: ArrayLike, *, sensitive_features: Any = None) -> NDArray:
        """Return a score for each talk and label. The prediction is 1 where it is above 0."""
        scores = self._scores(X, sensitive_features)
        return scores if self.multilabel_ else scores[:, 0]

    def predict(self, X: ArrayLike, *, sensitive_features: Any = None) -> NDArray:
        """Return the labels, shaped as `y` was. The same talk always gets the same answer."""
        positive = self.decision_function(X, sensitive_features=sensitive_features) > 0
        return self.classes_[positive.astype(int)]

    def predict_proba(self, X: ArrayLike, *, sensitive_features: Any = None) -> NDArray:
        """Return P(1) for each of several labels, or the two classes' probabilities for one."""
        chance = self._chances(X, sensitive_features)
        return chance if self.multilabel_ else np.hstack([1 - chance, chance])

    def score(
        self, X: ArrayLike, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> float:
        """Return the accuracy as a mean over labels, which is how the paper counts it."""
        predicted = self.predict(X, sensitive_features=sensitive_features)
        right = (predicted == np.reshape(y, predicted.shape)).reshape(len(predicted), -1)
        return float(np.average(right.mean(axis=1), weights=sample_weight))

    def _scores(self, X: ArrayLike, sensitive_features: Any) -> NDArray:
        raise NotImplementedError

    def _chances(self, X: ArrayLike, sensitive_features: Any) -> NDArray:
        return expit(self._scores(X, sensitive_features))

    def _encode_labels(self, y: NDArray) -> NDArray[np.float64]:
        """Return `y` as columns of 0 and 1, and remember its form."""
        self.multilabel_ = y.ndim == 2 and bool(np.isin(y, (0, 1)).all())
        if self.multilabel_:
            self.classes_ = np.arange(max(y.shape[1], 2))
            return y.astype(float)
        if y.ndim == 1 and y.dtype.kind in "biu" and (y.min(), y.max()) == (0, 1):
            self.classes_ = np.array([0, 1], y.dtype)  # The checks below would slow the thresholds.
            return y[:, None].astype(float)
        if (kind := type_of_target(y, input_name="y", raise_unknown=True)) != "binary":
            raise InputError(
                f"Only binary classification is supported, and y is {kind}. "
                "Pass one column with two values, or columns of 0 and 1."
            )
        y = column_or_1d(y, warn=True)
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise InputError("y has one class only, so there is nothing to predict.")
        return (y == self.classes_[1])[:, None].astype(float)

    def _encode_groups(self, sensitive_features: Any, rows: int, *, reset: bool) -> NDArray:
        """Return a column of 0 and 1 for each group that training saw. Any other is refused."""
        if sensitive_features is None:
            raise InputError("This model needs each row's groups. Pass sensitive_features.")
        table = pd.DataFrame(sensitive_features, copy=False)
        if len(table) != rows:
            raise InputError(f"X has {rows} rows but sensitive_features has {len(table)}.")
        read = {attribute: group_codes(column)[:2] for attribute, column in table.items()}
        if reset:
            self.group_names_ = {attribute: list(names) for attribute, (_, names) in read.items()}
        given, fitted = list(read), list(self.group_names_)
        if set(given) != set(fitted):
            # The columns of an array have no names, so they are matched by their order.
            if len(given) != len(fitted) or list(range(len(given))) not in (given, fitted):
                raise InputError(f"The model was fitted with the attributes {fitted}, not {given}.")
            read = dict(zip(fitted, read.values(), strict=True))
        blocks = []
        for attribute, names in self.group_names_.items():
            if len(names) > MAX_GROUPS:
                raise InputError(
                    f'The attribute "{attribute}" has {len(names)} different values, and the '
                    f"limit is {MAX_GROUPS}. Put a number such as age into bands first."
                )
            codes, found = read[attribute]
            same = np.array([[group_key(new) == group_key(old) for new in found] for old in names])
            if not (known := same.any(axis=0)).all():
                raise InputError(
                    f'The group "{found[known.argmin()]}" of "{attribute}" was not in the '
                    f"training data, which had: {', '.join(names)}."
                )
            blocks.append(same.take(codes, axis=1))
        return np.vstack(blocks).T.astype(float)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.multi_label = True
        tags.target_tags.multi_output = True
        return tags
