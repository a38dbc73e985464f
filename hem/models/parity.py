"""A classifier whose groups get positive predictions at nearly the same rate."""

import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import expit
from scipy.stats import chi2, rankdata
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, check_array
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted, validate_data

from hem.errors import InputError
from hem.groups import MIN_GROUP
from hem.models.base import GroupEncoder, LabelsClassifier, speaker_codes
from hem.models.ridge import HeldOutRidge
from hem.models.thresholds import contrasts, parity_shift

MAX_ROWS = 50_000
"""A fit needs about 50 kB of memory a row."""


def _standardised(columns: NDArray) -> NDArray:
    spread = columns.std(axis=0)
    return (columns - columns.mean(axis=0)) / np.where(spread > 0, spread, 1)


def _logistic(scores: NDArray, outcomes: NDArray) -> NDArray:
    """Return a column of coefficients for each outcome, with the intercept in the last row."""
    weights = np.zeros((scores.shape[1] + 1, outcomes.shape[1]))
    for column, outcome in enumerate(outcomes.T):
        if outcome.min() == outcome.max():
            weights[-1, column] = np.inf if outcome[0] else -np.inf
        else:
            fitted = LogisticRegression(solver="newton-cholesky", tol=1e-8).fit(scores, outcome)
            weights[:, column] = [*fitted.coef_[0], *fitted.intercept_]
    return weights


def _chance(scores: NDArray, weights: NDArray) -> NDArray:
    return expit(scores @ weights[:-1] + weights[-1])


def _reliability(estimates: NDArray, membership: NDArray, freedom: int) -> NDArray:
    """Return, for each group, the share of its estimate's deviance that luck cannot explain.

    Where the features say nothing about a group, its gap in the training rows is luck. Closing
    that gap would cost accuracy and do nothing for new rows.
    """
    shares = membership.mean(axis=0)
    ratios = np.where(membership, estimates / shares, (1 - estimates) / (1 - shares))
    deviance = 2 * np.log(ratios).sum(axis=0)
    luck = chi2.ppf(0.99, freedom)
    return 1 - luck / deviance.clip(min=luck)


class ParityClassifier(LabelsClassifier):
    r"""Predict binary labels so that no group's rate is far from everyone else's.

    A kernel ridge regression estimates each label's probability p and each group's probability.
    The prediction is 1 where

    .. math:: p(x) - \tfrac12 - \sum_k \mu_k \frac{a_k - \pi_k}{\pi_k (1 - \pi_k)} > 0

    with :math:`\pi_k` the share of group k, and :math:`a_k` its estimated probability or, with
    `use_attributes`, the true membership. The penalty, the calibration and μ are all set on
    exact held-out predictions of the training talks, so no data is set aside and nothing is random.

    Parameters
    ----------
    tolerance : float
        The gap allowed between each group's rate of 1s and the rest's, for every label. 1 switches
        the constraint off. New talks add sampling error to the gap.
    use_attributes : bool
        Whether `predict` takes the attributes too. That is more accurate and closes gaps more
        surely, but treats two like talks differently by group, which the law may forbid.
    gamma : float
        How local the kernel is, relative to the features' total variance.
    scale : bool
        Whether to standardise the columns. Pass False for TF-IDF, embeddings or your own weights.

    Attributes
    ----------
    held_out_margins_ : array of shape (talks, labels)
        Each training talk's p − 1/2, from the regression that leaves its speaker out.
    gaps_ : DataFrame
        Each group's rate minus the rest's when the rule is applied to those, for each label.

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
        "use_attributes": ["boolean"],
        "gamma": [Interval(Real, 0, None, closed="neither")],
        "scale": ["boolean"],
    }

    def __init__(
        self,
        tolerance: float = 0.01,
        *,
        use_attributes: bool = False,
        gamma: float = 0.5,
        scale: bool = True,
    ) -> None:
        self.tolerance = tolerance
        self.use_attributes = use_attributes
        self.gamma = gamma
        self.scale = scale

    def fit(
        self,
        X: ArrayLike,
        y: Any,
        *,
        sensitive_features: Any = None,
        shares: ArrayLike | None = None,
        speakers: ArrayLike | None = None,
    ) -> Self:
        """Fit the scores and the thresholds.

        Parameters
        ----------
        X : array or sparse matrix of shape (talks, features)
            At most 50,000 rows. Beyond 2,000 the kernel is approximated.
        y : array of shape (talks,) or (talks, labels)
        sensitive_features : array of shape (talks,) or (talks, attributes)
            Parity is sought for each attribute by itself. For intersections, pass a column that
            combines them. A group of under five talks is left unconstrained, with a warning.
        shares : array shaped as `y`, optional
            The numbers that the labels were cut from. Their ranks say more than the labels do.
        speakers : array of shape (talks,), optional
            A speaker's talks are held out together, so that the thresholds suit new speakers.
        """
        self._validate_params()
        if sensitive_features is None:
            raise InputError("Parity needs each talk's groups. Pass sensitive_features=... to fit.")
        names = getattr(y, "columns", None)
        features, y = validate_data(
            self, X, y, accept_sparse="csr", multi_output=True, dtype=float, ensure_min_samples=2
        )
        if len(y) > MAX_ROWS:
            raise InputError(f"X has {len(y):,} rows, and the limit is {MAX_ROWS:,}. Fit a sample.")
        labels = self._encode_labels(y)
        self.label_names_ = list(range(labels.shape[1]) if names is None else names)
        membership = self._fit_groups(sensitive_features, len(y))
        targets = np.hstack([self._targets(labels, shares), membership])

        dense = not sparse.issparse(features)
        self.scaler_ = StandardScaler(with_mean=dense, with_std=self.scale).fit(features)
        self.ridge_ = HeldOutRidge(
            self._scaled(features), _standardised(targets), _speakers(speakers, len(y)), self.gamma
        )
        held_out = self.ridge_.held_out
        self.label_weights_ = _logistic(held_out[:, : labels.shape[1]], labels)
        # With the labels' scores among its inputs, the estimate leaves no linear gap unexplained.
        self.group_weights_ = _logistic(held_out, membership)
        freedom = max(np.linalg.matrix_rank(held_out - held_out.mean(axis=0), rtol=1e-4), 1)
        self.reliability_ = _reliability(
            _chance(held_out, self.group_weights_), membership, freedom
        )
        self.membership_ = membership
        self.shifts_ = self._shifts(self.tolerance, self.use_attributes)

        self.held_out_margins_, contrast = self._terms(held_out, membership, self.use_attributes)
        decisions = self.held_out_margins_ > contrast @ self.shifts_
        self.gaps_ = pd.DataFrame(
            contrasts(membership, membership.mean(axis=0)).T @ decisions / len(y),
            index=self.encoder_.groups[self.constrained_],
            columns=self.label_names_,
        )
        return self

    def scores_at(
        self,
        X: ArrayLike,
        settings: Sequence[tuple[float, bool]],
        *,
        sensitive_features: Any = None,
    ) -> list[NDArray]:
        """Return the scores, a column a label, of a fit at each (tolerance, use_attributes).

        The regression does not depend on either, so a whole frontier costs about one fit.
        """
        for tolerance, aware in settings:
            ParityClassifier(tolerance, use_attributes=aware)._validate_params()
        needed = any(aware for _, aware in settings)
        estimates, membership = self._estimates(X, sensitive_features, needed)
        scores = []
        for tolerance, aware in settings:
            margins, contrast = self._terms(estimates, membership, aware)
            scores.append(margins - contrast @ self._shifts(tolerance, aware))
        return scores

    def _fit_groups(self, sensitive_features: Any, rows: int) -> NDArray:
        """Choose the groups to constrain, and return their membership."""
        self.encoder_ = GroupEncoder(sensitive_features, rows)
        membership = self.encoder_.encode(sensitive_features, rows)
        sizes = membership.sum(axis=0)
        self.constrained_ = np.minimum(sizes, rows - sizes) >= MIN_GROUP
        if not self.constrained_.all():
            left = [f"{a}: {group}" for a, group in self.encoder_.groups[~self.constrained_]]
            warnings.warn(
                f"Parity is not sought for {'; '.join(left)}. "
                f"It needs {MIN_GROUP} talks inside a group and {MIN_GROUP} outside it.",
                stacklevel=3,
            )
        return membership[:, self.constrained_]

    @staticmethod
    def _targets(labels: NDArray, shares: ArrayLike | None) -> NDArray:
        if shares is None:
            return labels
        values = check_array(shares, ensure_2d=False, input_name="shares")
        values = values.reshape(len(values), -1)
        if values.shape != labels.shape:
            raise InputError(f"shares has the shape {values.shape}, but y has {labels.shape}.")
        return rankdata(values, axis=0)

    def _shifts(self, tolerance: float, aware: bool) -> NDArray:
        """Return μ for each group and label."""
        margins, contrast = self._terms(self.ridge_.held_out, self.membership_, aware)
        if tolerance == 1 or not contrast.size:
            return np.zeros((contrast.shape[1], margins.shape[1]))
        return np.column_stack([parity_shift(margin, contrast, tolerance) for margin in margins.T])

    def _terms(self, estimates: NDArray, membership: Any, aware: bool) -> tuple[NDArray, NDArray]:
        """Return each label's margin, and the contrasts that the thresholds multiply."""
        margins = _chance(estimates[:, : len(self.label_names_)], self.label_weights_) - 0.5
        shares = self.membership_.mean(axis=0)
        if aware:
            return margins, contrasts(membership, shares)
        guessed = _chance(estimates, self.group_weights_)
        return margins, self.reliability_ * contrasts(guessed, shares)

    def _scaled(self, features: Any) -> Any:
        if sparse.issparse(features) and self.scaler_.with_mean:
            features = features.toarray()
        scaled = self.scaler_.transform(features)
        return scaled if sparse.issparse(scaled) else np.asarray(scaled)

    def _estimates(self, X: ArrayLike, sensitive_features: Any, aware: bool) -> tuple[NDArray, Any]:
        """Return the regression's estimates and, if they are to be used, the true groups."""
        check_is_fitted(self, "shifts_")
        features = validate_data(self, X, accept_sparse="csr", reset=False, dtype=float)
        membership = None
        if aware:
            membership = self.encoder_.encode(sensitive_features, features.shape[0])
            membership = membership[:, self.constrained_]
        return self.ridge_.predict(self._scaled(features)), membership

    def _scores(self, X: ArrayLike, sensitive_features: Any) -> NDArray:
        estimates, membership = self._estimates(X, sensitive_features, self.use_attributes)
        margins, contrast = self._terms(estimates, membership, self.use_attributes)
        return margins - contrast @ self.shifts_

    def _probabilities(self, scores: NDArray) -> NDArray:
        # Shifted like the decisions, so that 1/2 stays the threshold. They are not calibrated.
        return (scores + 0.5).clip(0, 1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _speakers(speakers: ArrayLike | None, rows: int) -> NDArray:
    if speakers is None:
        return np.arange(rows)
    codes = speaker_codes(speakers)
    if len(codes) != rows:
        raise InputError(f"X has {rows} rows but speakers has {len(codes)}.")
    if codes.max() == 0:
        raise InputError("All talks have the same speaker, so none can be held out. Omit speakers.")
    return codes
