"""A classifier that makes any model's decisions fair to groups."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.stats import norm, rankdata
from sklearn.preprocessing import scale
from sklearn.utils import Tags, _safe_indexing, check_array, get_tags, indexable
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from hem.errors import InputError, setting
from hem.groups import MIN_GROUP, person_codes
from hem.models.base import LabelsClassifier
from hem.models.learners import KERNEL_ROWS, Blend, Training
from hem.models.thresholds import CONSTRAINTS, Rule
from hem.wording import Sentences, listing

MAX_CATEGORIES = 50
_WIDE_MARGIN = 0.1
_NUMBERS = {"accept_sparse": "csr", "dtype": [float, np.float32], "ensure_all_finite": "allow-nan"}
_thread_pools = cache(ThreadpoolController)


class ParityWarning(UserWarning):
    """A fit falls short of what was asked."""


@dataclass(repr=False, eq=False)
class ParityClassifier(LabelsClassifier):
    """Predict binary labels so that no group's rate is far from everyone else's.

    A model estimates each label's probability, and `parity_shift` sets the thresholds on held-out
    predictions. A fit that cannot close a gap says why, in a `ParityWarning`.

    Parameters
    ----------
    tolerance : float
        The gap allowed between each group's rate and the rest's. 1 is no constraint.
    estimator : classifier, optional
        Any scikit-learn classifier or pipeline, or a fitted one in `FrozenEstimator`. By default,
        kernel ridge regression, boosting and a linear model are blended.
    constraint : {"demographic_parity", "equal_opportunity", "equalized_odds"}
        Equalise the rate of 1s, the true positive rate, or that and the false positive rate.
    use_attributes : bool
        Whether `predict` takes the attributes too. That is more accurate, but treats two like
        rows differently by group, which the law may forbid.
    rate : float or "observed", optional
        The overall share of 1s to predict. "observed" is each label's share in `y`.
    gamma, scale, blocks
        For the default model: how local its kernel is, whether it standardises numeric columns,
        and each column's block. The learnt `block_weights_` are shares of the kernel's distance.
    cv, random_state : int
        The number of folds that give `held_out_margins_`, each row's p − 1/2, and their seed.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> group = rng.random(1200) < 0.4
    >>> X = rng.normal(size=(1200, 2)) + np.outer(group, [1, 2])
    >>> ones = ParityClassifier().fit(X, X[:, 0] > 0.4, sensitive_features=group).predict(X)
    >>> bool(abs(ones[group].mean() - ones[~group].mean()) < 0.05)
    True
    """

    tolerance: float = 0.01
    _: KW_ONLY
    estimator: Any = None
    constraint: str = "demographic_parity"
    use_attributes: bool = False
    rate: float | str | None = None
    gamma: float | None = None
    scale: bool = True
    blocks: ArrayLike | None = None
    cv: int = 3
    random_state: int | None = 0

    __metadata_request__fit: ClassVar[dict] = {"sensitive_features": True}
    __metadata_request__predict: ClassVar[dict] = {"sensitive_features": True}
    __metadata_request__predict_proba: ClassVar[dict] = {"sensitive_features": True}
    __metadata_request__decision_function: ClassVar[dict] = {"sensitive_features": True}
    __metadata_request__score: ClassVar[dict] = {"sensitive_features": True}

    _parameter_constraints: ClassVar[dict] = {
        "tolerance": [Interval(Real, 0, 1, closed="both")],
        "constraint": [StrOptions(set(CONSTRAINTS))],
        "rate": [None, Interval(Real, 0, 1, closed="neither"), StrOptions({"observed"})],
        "gamma": [None, Interval(Real, 0, None, closed="neither")],
        "cv": [Interval(Integral, 2, None, closed="left")],
    }

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sensitive_features: Any = None,
        shares: ArrayLike | None = None,
        speakers: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit the scores and the thresholds, for each column of `sensitive_features` by itself.

        `shares` are the numbers that the labels were cut from, whose ranks the default model then
        learns. The rows of each of the `speakers` are held out together, so that the thresholds
        suit new people. `sample_weight` counts in the estimator and in the gaps.
        """
        self._validate_params()
        if y is None:
            raise InputError("ParityClassifier requires y to be passed, but the target y is None.")
        labels = self._encode_labels(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
        self.label_names_ = list(getattr(y, "columns", range(labels.shape[1])))
        people = np.arange(len(labels))
        if speakers is not None:
            people = person_codes(pd.Series(speakers))[0]
        if len(people) != len(labels):
            raise InputError(f"y has {len(labels)} rows but speakers has {len(people)}.")
        X, labels = indexable(self._table(X, reset=True), labels)
        weights = _check_sample_weight(sample_weight, labels, ensure_non_negative=True)
        membership = self._fit_groups(sensitive_features, len(labels))
        rows = Training(X, labels, self._outcomes(labels, shares), membership, people, weights)
        if not weights.all():
            rows = Training._make(_safe_indexing(part, np.flatnonzero(weights)) for part in rows)
        if np.ptp(rows.speakers) == 0:
            raise InputError("With one sample, or the same speaker in all, none can be held out.")

        self.blend_ = Blend()
        held = self.blend_.fit_predict(rows, self)
        self.held_out_margins_, self.block_weights_ = held.chances - 0.5, self.blend_.block_weights
        if self.block_weights_.empty and (self.gamma or self.blocks is not None):
            self.notes_.append(
                "gamma and blocks had no effect. They shape the default model's kernel, which "
                f"takes up to {KERNEL_ROWS:,} rows."
            )
        # Deciding without the attributes takes estimates of the groups. The default has them free.
        only_aware = self.use_attributes and self.estimator is not None
        # On sums this small, waking the threads of BLAS costs more than they save.
        with _thread_pools().limit(limits=1, user_api="blas"):
            self.rules_ = {
                aware: [Rule(self, aware, rows, held, label) for label in range(labels.shape[1])]
                for aware in ([True] if only_aware else [True, False])
            }
        if self.tolerance < 1:
            self.notes_ += self._shortfalls()
        if self.notes_:
            warnings.warn(" ".join(self.notes_), ParityWarning, stacklevel=2)
        return self

    @property
    def gaps_(self) -> pd.DataFrame:
        """Each group's held-out rate minus the rest's, by label. Of two such gaps, the larger."""
        return self._by_group([rule.gaps for rule in self.rules_[self.use_attributes]])

    @property
    def expected_gaps_(self) -> pd.DataFrame:
        """The gap on many new rows, as the mean size of `gaps_` plus their own normal error."""
        rules = self.rules_[self.use_attributes]
        errors = np.array([rule.errors for rule in rules]).clip(min=1e-9)
        z = np.array([rule.gaps for rule in rules]) / errors
        return self._by_group(errors * (2 * norm.pdf(z) + z * (2 * norm.cdf(z) - 1))).abs()

    def summary(self) -> Sentences:
        """Say what was fitted, how it does on held-out predictions, and where it falls short."""
        accuracy = np.mean([rule.accuracy for rule in self.rules_[self.use_attributes]])
        gap = self.gaps_.fillna(0).abs().to_numpy().max(initial=0)
        expected = self.expected_gaps_.fillna(0).to_numpy().max(initial=0)
        fitted = (
            f"Fitted {listing(self.blend_.scorers)} to {len(self.held_out_margins_):,} rows, to "
            f"decide {'with' if self.use_attributes else 'without'} the attributes."
        )
        found = (
            f"On held-out predictions it is right {accuracy:.1%} of the time. The largest gap in "
            f"the {listing(CONSTRAINTS[self.constraint])} is {gap:.3f} there, and is expected to "
            f"be {expected:.3f} on new rows."
        )
        return Sentences([fitted, found, *self.notes_])

    def predict(self, X: Any, *, sensitive_features: Any = None) -> NDArray:
        """Return the labels, shaped as `y` was. The same row always gets the same answer."""
        if self.use_attributes and sensitive_features is None:
            raise InputError("This model uses the attributes to predict. Pass sensitive_features.")
        return super().predict(X, sensitive_features=sensitive_features)

    def scores_at(
        self, X: Any, settings: Sequence[tuple[float, bool]], *, sensitive_features: Any = None
    ) -> list[NDArray]:
        """Return the scores at each (tolerance, use_attributes), with no new model fitted."""
        check_is_fitted(self, "rules_")
        rows = self.blend_.predict(self._table(X, reset=False))
        membership, found = None, []
        if any(aware for _, aware in settings):
            membership = self._encode_groups(sensitive_features, len(rows.scores), reset=False)
            membership = membership[:, self.sought_]
        for tolerance, aware in settings:
            ParityClassifier(tolerance)._validate_params()
            if aware not in self.rules_:
                raise InputError(f"Fit with {setting('use_attributes', False)} to get both kinds.")
            columns = [rule.scores_at(tolerance, rows, membership) for rule in self.rules_[aware]]
            found.append(np.column_stack(columns))
        return found

    def _scores(self, X: Any, sensitive_features: Any) -> NDArray:
        check_is_fitted(self, "rules_")
        if self.use_attributes and sensitive_features is None:  # "roc_auc" cannot pass them on.
            message = "With no sensitive_features, these are the scores before any threshold."
            warnings.warn(message, ParityWarning, stacklevel=3)
            return self.blend_.predict(self._table(X, reset=False)).chances - 0.5
        settings = [(self.tolerance, self.use_attributes)]
        return self.scores_at(X, settings, sensitive_features=sensitive_features)[0]

    def _chances(self, X: Any, sensitive_features: Any) -> NDArray:
        scores = self._scores(X, sensitive_features)
        if self.use_attributes and sensitive_features is None:
            return scores + 0.5
        columns = zip(self.rules_[self.use_attributes], scores.T, strict=True)
        return np.column_stack([rule.probabilities(column) for rule, column in columns])

    def _table(self, X: Any, *, reset: bool) -> Any:
        """Return X as it is for an estimator, and as numbers for the default."""
        if self.estimator is not None:
            X = indexable(X)[0]
            return validate_data(self, X, skip_check_array=True) if reset else X
        if reset:
            self.categories_ = {}
        if not isinstance(X, pd.DataFrame):
            return validate_data(self, X, reset=reset, **_NUMBERS)
        validate_data(self, X, reset=reset, skip_check_array=True)
        if reset:
            for name in X.infer_objects().select_dtypes(["object", "string", "category"]):
                self.categories_[name] = X[name].astype("str").value_counts().index[:MAX_CATEGORIES]
        parts = [X.drop(columns=list(self.categories_)).to_numpy(dtype=float, na_value=np.nan)]
        for name, values in self.categories_.items():  # A blank, rare or new value has 0 in all.
            parts.append(values.get_indexer(X[name].astype("str"))[:, None] == range(len(values)))
        return check_array(np.hstack(parts), **_NUMBERS)

    def _outcomes(self, labels: NDArray, shares: ArrayLike | None) -> NDArray:
        if shares is None:
            return labels
        if self.estimator is not None:
            raise InputError("A classifier learns from the labels. Omit shares, or the estimator.")
        values = check_array(pd.DataFrame(shares), input_name="shares")
        if values.shape != labels.shape:
            raise InputError(f"shares has the shape {values.shape}, but y has {labels.shape}.")
        return scale(rankdata(values, axis=0))

    def _fit_groups(self, sensitive_features: Any, rows: int) -> NDArray:
        """Choose the groups to seek parity for, and return their membership."""
        membership = self._encode_groups(sensitive_features, rows, reset=True)
        names = self.group_names_
        groups = [(attribute, name) for attribute in names for name in names[attribute]]
        self.sought_, small = [], []
        for place, (attribute, name) in enumerate(groups):
            if not MIN_GROUP <= membership[:, place].sum() <= rows - MIN_GROUP:
                small.append(f"{attribute}: {name}")
            elif len(names[attribute]) > 2 or name == names[attribute][0]:
                self.sought_.append(place)  # Of two groups, the second mirrors the first.
        self.groups_ = [groups[place] for place in self.sought_]
        needs = f"It needs {MIN_GROUP} rows inside a group and {MIN_GROUP} outside it."
        self.notes_ = [f"Parity is not sought for {'; '.join(small)}. {needs}"] if small else []
        return membership[:, self.sought_]

    def _by_group(self, terms: ArrayLike) -> pd.DataFrame:
        """Return each group's term that is furthest from 0, given one by label, rate and group."""
        low, high = np.min(terms, axis=1), np.max(terms, axis=1)
        furthest, found = np.where(high > -low, high, low), {}
        for (attribute, group), by_label in zip(self.groups_, furthest.T, strict=True):
            found[attribute, group] = by_label
            if len(names := self.group_names_[attribute]) == 2:
                found[attribute, names[1]] = -by_label
        index = pd.MultiIndex.from_tuples(found, names=["attribute", "group"])
        return pd.DataFrame(list(found.values()), index, self.label_names_, dtype=float)

    def _shortfalls(self) -> list[str]:
        """Return a sentence on a useless rule, on the worst open gap, and on the least sure one."""
        useless, notes, open_gaps, margins = [], [], [], []
        for rule, label in zip(self.rules_[self.use_attributes], self.label_names_, strict=True):
            where = f' of "{label}"' if len(self.label_names_) > 1 else ""
            rarer = min(rule.rate, 1 - rule.rate) < min(rule.observed, 1 - rule.observed) / 5
            if rarer and self.rate is None:
                useless.append(
                    f"{rule.observed:.1%} of the labels{where} are 1, but {rule.rate:.1%} of the "
                    "predictions. A model that treats nearly all rows alike has no gap, and no "
                    f"use. Fix the share of 1s with {setting('rate', 'observed')} or a number."
                )
            for (rate, place), gap in np.ndenumerate(np.abs(rule.gaps)):
                attribute, group = self.groups_[place]
                owner = f"{attribute} " if isinstance(attribute, str) else ""
                name = f'the {rule.compared[rate]}{where} for the {owner}group "{group}"'
                if np.isnan(gap):
                    notes.append(f"Parity is not sought in {name}: one side has no such rows.")
                    continue
                if gap > self.tolerance + max(3 * rule.least_gaps[rate, place], 0.005):
                    open_gaps.append((gap, name))
                margins.append((1.96 * rule.errors[rate, place], name))
        if open_gaps:
            gap, name = max(open_gaps)
            cause = (
                "Too many rows are alike for a threshold to part them. Add features or rows."
                if self.use_attributes
                else "The features say too little about the group. Add rows, or pass "
                f"{setting('use_attributes', True)}."
            )
            notes.append(f"The gap in {name} could not be closed, and is {gap:.3f}. {cause}")
        margin, name = max(margins, default=(0, ""))
        if margin > max(_WIDE_MARGIN, self.tolerance):
            notes.append(
                f"There are too few rows to be sure of parity: on new rows, the gap in {name} may "
                f"be off by {margin:.2f}."
            )
        return useless[:1] + notes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        if self.estimator is not None:
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags
