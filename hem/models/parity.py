"""A classifier that makes any model's decisions fair to groups."""

import warnings
from collections.abc import Sequence
from functools import cache
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.stats import foldnorm, rankdata
from sklearn.preprocessing import scale
from sklearn.utils import (
    Tags,
    _safe_indexing,
    check_array,
    check_consistent_length,
    get_tags,
    indexable,
)
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from hem.errors import InputError, setting
from hem.groups import MIN_GROUP
from hem.models.base import Attributes, GroupEncoder, LabelsClassifier, speaker_codes
from hem.models.blend import Blend, Categories
from hem.models.learners import Training, lots_of
from hem.models.rule import CONSTRAINTS, RATES, Rows, Rule, shortfalls
from hem.wording import Sentences, listing

_thread_pools = cache(ThreadpoolController)

_NUMBERS: dict[str, Any] = {
    "accept_sparse": "csr",
    "dtype": [np.float64, np.float32],
    "ensure_all_finite": "allow-nan",
}


class ParityWarning(UserWarning):
    """A fit is less fair, or less sure to be, than was asked."""


class ParityClassifier(LabelsClassifier):
    r"""Predict binary labels so that no group's rate is far from everyone else's.

    A model estimates each label's probability p. For demographic parity the prediction is 1 where

    .. math:: p(x) - \tfrac12 - \sum_k \mu_k \frac{a_k - \pi_k}{\pi_k (1 - \pi_k)} > 0

    with :math:`\pi_k` the share of group k, and :math:`a_k` its estimated probability or, with
    `use_attributes`, the true membership. The calibration and μ are set on held-out predictions of
    the training rows. A fit that cannot close a gap says why, in a `ParityWarning`.

    Parameters
    ----------
    tolerance : float
        The gap allowed between each group's rate and the rest's, for every label. 1 switches the
        constraint off. New rows add sampling error to the gap.
    estimator : classifier, optional
        Any scikit-learn classifier or pipeline, which gets X as it is. Wrap one that is already
        fitted in `FrozenEstimator`, and pass rows that it has not seen. By default, kernel ridge
        regression, boosting and a linear model are blended by their held-out loss.
    constraint : {"demographic_parity", "equal_opportunity", "equalized_odds"}
        Equalise the rate of 1s, the true positive rate, or that and the false positive rate.
    use_attributes : bool
        Whether `predict` takes the attributes too. That is more accurate and closes gaps more
        surely, but treats two like rows differently by group, which the law may forbid.
    rate : float or "observed", optional
        The overall share of 1s to predict. "observed" is each label's share in `y`.
    gamma : float, optional
        How local the default's kernel is, relative to the total variance. By default it is learnt.
    scale : bool
        Whether the default standardises numeric columns. Pass False for TF-IDF or embeddings.
    blocks : array of shape (features,), optional
        Each column's block, such as "text" or "views". The kernel learns a weight for each.
    cv : int
        The number of folds that give held-out predictions. The kernel needs none.
    random_state : int
        Seeds the folds and the default's boosting.

    Attributes
    ----------
    held_out_margins_ : array of shape (rows, labels)
        Each training row's p − 1/2, from models that did not see its speaker.
    block_weights_ : Series
        Each block's share of the kernel's distance. It is empty if there is no kernel.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> group = rng.random(1200) < 0.4
    >>> X = rng.normal(size=(1200, 2)) + np.outer(group, [1, 2])
    >>> y = X[:, 0] > 0.4
    >>> model = ParityClassifier().fit(X[:600], y[:600], sensitive_features=group[:600])
    >>> gap = lambda labels: abs(labels[group[600:]].mean() - labels[~group[600:]].mean())
    >>> bool(gap(y[600:]) > 0.3), bool(gap(model.predict(X[600:])) < 0.1)
    (True, True)
    """

    __metadata_request__fit: ClassVar[dict] = {"sensitive_features": True}
    __metadata_request__predict: ClassVar[dict] = {"sensitive_features": True}
    __metadata_request__predict_proba: ClassVar[dict] = {"sensitive_features": True}
    __metadata_request__decision_function: ClassVar[dict] = {"sensitive_features": True}
    __metadata_request__score: ClassVar[dict] = {"sensitive_features": True}

    _parameter_constraints: ClassVar[dict] = {
        "tolerance": [Interval(Real, 0, 1, closed="both")],
        "estimator": [None, HasMethods("fit")],
        "constraint": [StrOptions(set(CONSTRAINTS))],
        "use_attributes": ["boolean"],
        "rate": [None, Interval(Real, 0, 1, closed="neither"), StrOptions({"observed"})],
        "gamma": [None, Interval(Real, 0, None, closed="neither")],
        "scale": ["boolean"],
        "blocks": [None, "array-like"],
        "cv": [Interval(Integral, 2, None, closed="left")],
        "random_state": [None, Integral],
    }

    def __init__(
        self,
        tolerance: float = 0.01,
        *,
        estimator: Any = None,
        constraint: str = "demographic_parity",
        use_attributes: bool = False,
        rate: float | str | None = None,
        gamma: float | None = None,
        scale: bool = True,
        blocks: ArrayLike | None = None,
        cv: int = 3,
        random_state: int | None = 0,
    ) -> None:
        self.tolerance = tolerance
        self.estimator = estimator
        self.constraint = constraint
        self.use_attributes = use_attributes
        self.rate = rate
        self.gamma = gamma
        self.scale = scale
        self.blocks = blocks
        self.cv = cv
        self.random_state = random_state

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
        """Fit the scores and the thresholds.

        Parameters
        ----------
        X : whatever `estimator` accepts
            By default an array, a sparse matrix or a frame, with NaNs and categories if need be.
        y : array of shape (rows,) or (rows, labels)
        sensitive_features : array of shape (rows,) or (rows, attributes)
            Parity is sought for each attribute by itself. For intersections, pass a column that
            combines them. A group of under five rows is left unconstrained, with a warning.
        shares : array shaped as `y`, optional
            The numbers that the labels were cut from. The default learns their ranks, which say
            more than the labels do.
        speakers : array of shape (rows,), optional
            A speaker's rows are held out together, so that the thresholds suit new speakers.
        sample_weight : array of shape (rows,), optional
            How much each row counts, in the estimator and in the gaps.
        """
        self._validate_params()
        if sensitive_features is None:
            raise InputError("Parity needs each row's groups. Pass sensitive_features=... to fit.")
        names = getattr(y, "columns", None)
        if y is None:
            raise InputError("ParityClassifier requires y to be passed, but the target y is None.")
        labels = self._encode_labels(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
        self.label_names_ = list(range(labels.shape[1]) if names is None else names)
        X = self._table(X, reset=True)
        check_consistent_length(X, labels)
        self.notes_: list[str] = []
        membership = self._fit_groups(sensitive_features, len(labels))
        given = [X, labels, self._outcomes(labels, shares), membership]
        given.append(_speakers(speakers, len(labels)))
        weights = None
        if sample_weight is not None:
            weights = _check_sample_weight(sample_weight, labels, ensure_non_negative=True)
            given = [_safe_indexing(part, np.flatnonzero(weights)) for part in given]
            weights = weights[weights > 0]
        training = Training._make([*given, weights])
        _, labels, _, _, people, _ = training
        if len(labels) < 2:
            raise InputError("One sample is too few, since none could be held out.")

        self.blend_ = Blend(training, self.get_params(deep=False))
        counts = np.ones(len(labels)) if weights is None else weights / weights.mean()
        # On sums this small, waking the threads of BLAS costs more than they save.
        with _thread_pools().limit(limits=1, user_api="blas"):
            self._fit_rules(training, counts, None if speakers is None else people)
        self.notes_ += shortfalls(
            self.rules_[self.use_attributes], self.label_names_, self._groups()
        )
        if self.notes_:
            warnings.warn(" ".join(self.notes_), ParityWarning, stacklevel=2)
        return self

    def _fit_rules(self, training: Training, counts: NDArray, people: NDArray | None) -> None:
        X, labels, _, membership, *_ = training
        chances, scores = self.blend_.calibrate(labels, counts)
        self.held_out_margins_, self.block_weights_ = chances - 0.5, self.blend_.block_weights
        self.by_lot_ = self.constraint == "equalized_odds" or self.blend_.coarse
        rows = Rows(membership, scores, counts, lots_of(X) if self.by_lot_ else None, people)
        aim = self.constraint, self.tolerance, self.rate
        # The default's estimates of the groups cost little, so it can always decide either way.
        self.rules_ = {
            aware: [Rule(p, y, rows, aware, aim) for p, y in zip(chances.T, labels.T, strict=True)]
            for aware in {True, self.use_attributes and self.estimator is not None}
        }

    @property
    def gaps_(self) -> pd.DataFrame:
        """Each group's rate minus the rest's on held-out predictions, with a column for each label.

        For equalised odds it is the larger of the two gaps.
        """
        return self._by_group([rule.gaps for rule in self.rules_[self.use_attributes]], mirror=-1)

    @property
    def expected_gaps_(self) -> pd.DataFrame:
        """The size of gap to expect among very many new rows, shaped as `gaps_`.

        Thresholds fit the luck of the training rows too, so this is the mean size of the held-out
        gap plus a normal error of its own standard error.
        """
        rules = self.rules_[self.use_attributes]
        errors = [rule.errors.clip(min=1e-9) for rule in rules]
        sizes = [e * foldnorm.mean(abs(r.gaps) / e) for r, e in zip(rules, errors, strict=True)]
        return self._by_group(sizes, mirror=1)

    def summary(self) -> Sentences:
        """Say what was fitted, how it does on held-out predictions, and where it falls short."""
        rules = self.rules_[self.use_attributes]
        rates = listing(RATES[label] for label in rules[0].compared)
        gap, fresh = (
            abs(g.fillna(0).to_numpy()).max(initial=0) for g in (self.gaps_, self.expected_gaps_)
        )
        fitted = (
            f"Fitted {listing(self.blend_.learners)} to {len(self.held_out_margins_):,} rows, to "
            f"decide {'with' if self.use_attributes else 'without'} the attributes."
        )
        found = (
            f"On held-out predictions it is right {np.mean([r.accuracy for r in rules]):.1%} of "
            f"the time. The largest gap in the {rates} is {gap:.3f} there, and is expected to be "
            f"{fresh:.3f} on new rows."
        )
        return Sentences([fitted, found, *self.notes_])

    def predict(self, X: Any, *, sensitive_features: Any = None) -> NDArray:
        """Return the labels, shaped as `y` was. The same row always gets the same answer."""
        if self.use_attributes and sensitive_features is None:
            raise InputError("This model uses the attributes to predict. Pass sensitive_features.")
        return super().predict(X, sensitive_features=sensitive_features)

    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> NDArray:
        """Return calibrated probabilities, which rise with the scores. ½ need not decide."""
        scores = self._scores(X, sensitive_features)
        rules = self.rules_.get(self.use_attributes and sensitive_features is not None)
        found = scores + 0.5
        for place, rule in enumerate(rules or []):
            found[:, place] = rule.probabilities(scores[:, place])
        return found if self.multilabel_ else np.hstack([1 - found, found])

    def scores_at(
        self, X: Any, settings: Sequence[tuple[float, bool]], *, sensitive_features: Any = None
    ) -> list[NDArray]:
        """Return the scores, a column a label, at each (tolerance, use_attributes).

        Only the thresholds are set again, so a whole frontier costs about one fit.
        """
        check_is_fitted(self, "rules_")
        for tolerance, aware in settings:
            ParityClassifier(tolerance, use_attributes=aware)._validate_params()
            if aware not in self.rules_:
                raise InputError(f"Fit with {setting('use_attributes', False)} to get both kinds.")
        X = self._table(X, reset=False)
        chances, scores = self.blend_.predict(X)
        evidence, lots = {False: scores}, lots_of(X) if self.by_lot_ else None
        if any(aware for _, aware in settings):
            evidence[True] = self.encoder_.encode(sensitive_features, len(scores))[
                :, self.constrained_
            ]
        return [
            np.column_stack(
                [
                    rule.scores(found, evidence[aware], lots, rule.shift_at(tolerance))
                    for rule, found in zip(self.rules_[aware], chances.T, strict=True)
                ]
            )
            for tolerance, aware in settings
        ]

    def _scores(self, X: Any, sensitive_features: Any) -> NDArray:
        check_is_fitted(self, "rules_")
        aware = self.use_attributes and sensitive_features is not None
        if aware != self.use_attributes:  # Scorers such as "roc_auc" cannot pass the attributes.
            which = "for deciding without them" if aware in self.rules_ else "before any threshold"
            message = f"With no sensitive_features, these are the scores {which}."
            warnings.warn(message, ParityWarning, stacklevel=3)
        if aware not in self.rules_:
            return self.blend_.predict(self._table(X, reset=False))[0] - 0.5
        settings = [(self.tolerance, aware)]
        return self.scores_at(X, settings, sensitive_features=sensitive_features)[0]

    def _table(self, X: Any, *, reset: bool) -> Any:
        """Return X as it is for an estimator, and as numbers for the default."""
        if self.estimator is not None:
            X = indexable(X)[0]
            return validate_data(self, X, skip_check_array=True) if reset else X
        if not isinstance(X, pd.DataFrame):
            return validate_data(self, X, reset=reset, **_NUMBERS)
        validate_data(self, X, reset=reset, skip_check_array=True)
        if reset or not hasattr(self, "categories_"):
            self.categories_ = Categories(X if reset else X.iloc[:0, :0])
        return check_array(self.categories_.encode(X), **_NUMBERS)

    def _fit_groups(self, sensitive_features: Any, rows: int) -> NDArray:
        """Choose the groups to constrain, and return their membership."""
        attributes = Attributes.of(sensitive_features, rows)
        self.encoder_ = GroupEncoder(attributes, rows)
        membership, groups = self.encoder_.encode(attributes, rows), self.encoder_.groups
        sizes = membership.sum(axis=0)
        small = np.minimum(sizes, rows - sizes) < MIN_GROUP
        if left := [f"{a}: {name}" for (a, name), out in zip(groups, small, strict=True) if out]:
            self.notes_.append(
                f"Parity is not sought for {'; '.join(left)}. "
                f"It needs {MIN_GROUP} rows inside a group and {MIN_GROUP} outside it."
            )
        # Of two groups, the second's gap mirrors the first's.
        mirrors = np.array([self.encoder_.names[a][1:] == [name] for a, name in groups])
        self.constrained_ = np.flatnonzero(~small & ~mirrors)
        return membership[:, self.constrained_]

    def _by_group(self, columns: list[NDArray], mirror: int) -> pd.DataFrame:
        """Return the values by group. The second of two groups gets `mirror` times the first's."""
        values = np.column_stack(columns).reshape(
            len(CONSTRAINTS[self.constraint]), -1, len(columns)
        )
        larger = np.take_along_axis(values, np.abs(values).argmax(axis=0)[None], axis=0)[0]
        found = {}
        for (attribute, group), row in zip(self._groups(), larger, strict=True):
            found[attribute, group] = row
            if len(names := self.encoder_.names[attribute]) == 2:
                found[attribute, names[1]] = mirror * row
        index = pd.MultiIndex.from_tuples(found, names=["attribute", "group"])
        return pd.DataFrame(list(found.values()), index, self.label_names_, dtype=float)

    def _groups(self) -> list[tuple[Any, str]]:
        return [self.encoder_.groups[place] for place in self.constrained_]

    def _outcomes(self, labels: NDArray, shares: ArrayLike | None) -> NDArray:
        if shares is None:
            return labels
        if self.estimator is not None:
            raise InputError("A classifier learns from the labels. Omit shares, or the estimator.")
        values = check_array(shares, ensure_2d=False, input_name="shares")
        values = values.reshape(len(values), -1)
        if values.shape != labels.shape:
            raise InputError(f"shares has the shape {values.shape}, but y has {labels.shape}.")
        return scale(rankdata(values, axis=0))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        if self.estimator is not None:
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def _speakers(speakers: ArrayLike | None, rows: int) -> NDArray:
    if speakers is None:
        return np.arange(rows)
    codes = speaker_codes(speakers)
    if len(codes) != rows:
        raise InputError(f"X has {rows} rows but speakers has {len(codes)}.")
    if codes.max() == 0:
        raise InputError("All rows have the same speaker, so none can be held out. Omit speakers.")
    return codes
