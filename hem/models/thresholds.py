"""The cheapest shift of the decision threshold that keeps groups' rates together."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression, minimize
from scipy.special import expit, logit
from scipy.stats import chi2

from hem.groups import MIN_GROUP, indicator
from hem.models.learners import Scored, Training, chance, logistic

CONSTRAINTS = {
    "demographic_parity": ["rate of 1s"],
    "equal_opportunity": ["true positive rate"],
    "equalized_odds": ["true positive rate", "false positive rate"],
}
SMOOTHING = 0.01
_POOLS = 128  # For each combination of groups.
_SAMPLE = 20_000  # The solver needs no more rows than this.
_ROUNDS = 12
_HIGHEST_PRICE = 50.0
_PRICE_OF_DOUBT = 0.25
"""The accuracy paid for a unit of gap where the evidence of any link to the group is borderline."""


def contrasts(membership: NDArray, shares: NDArray) -> NDArray:
    """Return weights g for which mean(g · decision) is a group's rate minus the rest's."""
    return (membership - shares) / (shares * (1 - shares))


def parity_shift(
    margins: NDArray,
    contrast: NDArray,
    tolerance: float | NDArray,
    *,
    weights: NDArray | None = None,
    offset: float | NDArray = 0.0,
    limit: float | NDArray = np.inf,
    smoothing: float = SMOOTHING,
) -> NDArray:
    r"""Return the μ for which ``margin − g·μ > 0`` is the most accurate rule within tolerance.

    Maximising expected accuracy subject to :math:`|\mathrm{mean}(g_k d)| \le \tau` for each
    group k is a linear programme in the decisions d. Its dual is the convex problem

    .. math:: \min_\mu \; \mathrm{mean}\,\max(m - g \cdot \mu, 0) + \tau \lVert \mu \rVert_1

    with one unknown for each group. The maximum is smoothed, which also keeps the threshold from
    settling on a single row.

    Parameters
    ----------
    margins, contrast, weights : arrays with a row for each decision
        P(label = 1) − 1/2; `contrasts` of the groups or their chances; how much each row counts.
    tolerance, offset, limit : float, or one for each group
        The largest gap τ; what is added to mean(g d) to give the gap; and the largest μ, which is
        the most accuracy that is paid for each unit of gap.
    smoothing : float
        The width, in probability, over which a decision is softened.
    """
    shares = np.full(len(margins), 1 / len(margins)) if weights is None else weights / weights.sum()
    scaled, zeros = margins / smoothing, np.zeros(contrast.shape[1])
    # μ is split into its positive and negative parts, which makes the L1 norm linear.
    costs = np.concatenate([zeros + tolerance - offset, zeros + tolerance + offset])

    def dual(parts: NDArray) -> tuple[float, NDArray]:
        shifted = scaled - contrast @ (parts[: len(zeros)] - parts[len(zeros) :])
        gaps = (shares * expit(shifted)) @ contrast
        value = shares @ np.logaddexp(0, shifted) + costs @ parts
        return value, costs - np.concatenate([gaps, -gaps])

    bounds = [(0, most / smoothing) for most in np.tile(zeros + limit, 2)]
    options = {"gtol": 1e-5, "ftol": 1e-14, "maxiter": 500}
    found = minimize(dual, np.tile(zeros, 2), jac=True, bounds=bounds, options=options)
    return (found.x[: len(zeros)] - found.x[len(zeros) :]) * smoothing


class Rule:
    """Predict 1 where ``p − 1/2 − g·μ > 0``, as the classifier `settings` asks. It keeps no row.

    `gaps` are the held-out gaps by compared rate and group, `errors` their standard errors, and
    `least_gaps` how far one row moves them. The solver has those terms in a row, and a last one for
    the overall rate: `shift` holds their prices μ, and `limit` the highest that each is worth.
    """

    def __init__(self, settings: Any, aware: bool, rows: Training, held: Scored, label: int):
        self.compared, self.tolerance = CONSTRAINTS[settings.constraint], settings.tolerance
        self.aware, self.label, self.by_lot = aware, label, held.lots is not None
        chances, labels = held.chances[:, label], rows.labels[:, label]
        weights, membership = rows.weights / rows.weights.mean(), rows.membership
        self.observed = weights @ labels / len(labels)
        counted = [weights * _among(labels, rate) for rate in self.compared]
        self.sizes = [max(counts.mean(), 1e-12) for counts in counted]
        shares = np.array([counts @ membership / max(counts.sum(), 1e-12) for counts in counted])
        possible = np.abs(shares - 0.5) < 0.5 - 1e-9  # Both sides have rows to compare.
        self.shares = np.where(possible, shares, 0.5)

        # The solver works on a summary of the rows, which stays for other tolerances.
        if aware:
            prices = np.full(shares.shape, _HIGHEST_PRICE)
            self.chances, evidence, self.weights = _pooled(chances, membership, weights)
        else:
            prices = self._estimate_groups(held.scores, membership, counted)
            kept = np.argsort(chances)[:: len(chances) // _SAMPLE + 1]
            self.chances, evidence, self.weights = chances[kept], held.scores[kept], weights[kept]
        self.weights /= self.weights.sum()
        self.contrast = self._contrast(self.chances, self._memberships(evidence))
        self.limit = np.append(
            np.where(possible, prices, 0), _HIGHEST_PRICE if settings.rate else 0
        )
        # Where a group's chances crowd at its threshold, only sharp soft decisions match hard ones.
        fine = np.clip(1.5 * self.chances.std() / np.sqrt(len(chances)), 1e-4, SMOOTHING)
        self.smoothings = [SMOOTHING] if self.by_lot else fine / 4.0 ** np.arange(4)

        # How far each row's decision moves each true gap.
        pulls = self._contrast(labels, [membership] * len(counted))
        pulls *= weights[:, None] / len(labels)
        self.steps = np.einsum("ij,ij->j", pulls, pulls)
        rate = self.observed if settings.rate == "observed" else settings.rate
        aims = np.append(np.zeros(shares.size), rate or 0)
        scores, gaps = self._settle(held, membership, pulls, aims)

        self.curve, decisions = _rising_curve(scores, chances, labels, weights), scores > 0
        self.rate = weights @ decisions / len(labels)
        self.accuracy = weights @ (decisions == labels) / len(labels)
        self.gaps = np.where(possible, gaps[:-1].reshape(shares.shape), np.nan)
        self.least_gaps = self.steps[:-1].reshape(shares.shape)
        self.errors = self._errors(decisions, pulls[:, :-1], counted, rows.speakers)

    def scores_at(self, tolerance: float, rows: Scored, membership: Any) -> NDArray:
        """Return the rows' scores at any tolerance. Only an aware rule reads the membership."""
        shift = self.shift if tolerance == self.tolerance else self._solve(tolerance)
        return self._scores(rows, membership, shift)

    def probabilities(self, scores: NDArray) -> NDArray:
        """Return the chance of a 1 among rows with these scores."""
        found = np.interp(scores, *self.curve) if self.shift.any() else scores + 0.5
        return found + 1e-6 * (scores + 0.5 - found)  # Where the curve is flat, the order stays.

    def _scores(self, rows: Scored, membership: Any, shift: NDArray) -> NDArray:
        chances = rows.chances[:, self.label]
        memberships = self._memberships(membership if self.aware else rows.scores)
        thresholds = 0.5 + self._contrast(chances, memberships).dot(shift)
        if rows.lots is not None and shift.any():
            thresholds -= SMOOTHING * logit(rows.lots)
        # Sure rows score ±1/2 whatever their threshold, so that groups' scores are comparable.
        room = np.where(chances < thresholds, thresholds, 1 - thresholds).clip(min=1e-12)
        return (chances - thresholds) / (2 * room)

    def _solve(self, tolerance: float) -> NDArray:
        allowed = self._allowed(tolerance)
        limit, margins = np.where(allowed < 1, self.limit, 0), self.chances - 0.5
        for smoothing in self.smoothings:
            terms: dict = {"weights": self.weights, "offset": self.offset, "smoothing": smoothing}
            shift = parity_shift(margins, self.contrast, allowed, limit=limit, **terms)
            apart = np.abs(self._seen(shift, smoothing) - self._seen(shift, 0))
            if (apart <= np.maximum(2 * self.steps, 0.004))[self.limit > 0].all():
                break
        return shift

    def _settle(self, held: Scored, membership: NDArray, pulls: NDArray, aims: NDArray) -> tuple:
        """Set μ, and return the held-out scores and gaps.

        The solver sees estimates of the groups and labels. What they miss of the true gaps is
        measured on the rows, and handed back to it as an offset.
        """
        allowed, self.offset, tried = self._allowed(self.tolerance), -aims, []
        sees_all = self.aware and self.compared == ["rate of 1s"] and not self.by_lot
        for attempt in range(_ROUNDS):
            shift = self._solve(self.tolerance)
            scores = self._scores(held, membership, shift)
            gaps = (scores > 0) @ pulls - aims
            # A gap that is being pushed belongs at the tolerance, and any other within it.
            miss = gaps - np.where(shift, np.sign(shift) * allowed, gaps.clip(-allowed, allowed))
            worst = (np.abs(miss) / np.maximum(self.steps, 0.001))[self.limit > 0].max(initial=0)
            tried.append((worst, self.offset, shift, gaps, scores))
            if worst <= 1 or sees_all:
                break
            unseen = gaps - self._seen(shift, SMOOTHING if self.by_lot else 0)
            self.offset = self.offset + (unseen - self.offset) / (1 + attempt // 3)
        _, self.offset, self.shift, gaps, scores = min(tried, key=lambda found: found[0])
        return scores, gaps

    def _errors(self, ones: NDArray, pulls: NDArray, counted: list, speakers: NDArray) -> NDArray:
        apart = np.sqrt(self.least_gaps * self.rate * (1 - self.rate))
        if np.bincount(speakers).max() == 1:
            return apart
        rates = [counts @ ones / max(counts.sum(), 1e-12) for counts in counted]
        usual = np.repeat(rates, self.shares.shape[1])
        by_person = indicator(speakers) @ (pulls * (ones[:, None] - usual))  # They err together.
        return np.maximum(apart, np.linalg.norm(by_person, axis=0).reshape(apart.shape))

    def _allowed(self, tolerance: float) -> NDArray:
        return np.append(np.full(self.shares.size, tolerance), 0)

    def _seen(self, shift: NDArray, smoothing: float) -> NDArray:
        """Return the gaps as the solver sees them."""
        scores = self.chances - 0.5 - self.contrast @ shift
        decisions = expit(scores / smoothing) if smoothing else scores > 0
        return (self.weights * decisions) @ self.contrast

    def _estimate_groups(self, scores: NDArray, membership: NDArray, counted: list) -> NDArray:
        """Fit each group's probability, and return prices that rise with the evidence of a link.

        Where the scores say nothing of a group, its gap in the training rows is luck. Closing that
        at any price would cost accuracy and do nothing for new rows.
        """
        self.coefficients, deviances = [], []
        for counts, shares in zip(counted, self.shares, strict=True):
            # With the labels' scores among its inputs, the estimate leaves no linear gap open.
            self.coefficients.append(logistic(scores, membership, counts))
            guess = chance(scores, self.coefficients[-1])
            ratios = np.where(membership, guess / shares, (1 - guess) / (1 - shares))
            deviances.append(2 * counts @ np.log(ratios.clip(min=1e-9)))
        strength = np.array(deviances) / chi2.ppf(0.99, scores.shape[1])
        return (_PRICE_OF_DOUBT * strength).clip(1e-9, _HIGHEST_PRICE)

    def _memberships(self, evidence: NDArray) -> list[NDArray]:
        if self.aware:
            return [evidence] * len(self.compared)
        return [chance(evidence, coefficients) for coefficients in self.coefficients]

    def _contrast(self, ones: NDArray, memberships: list[NDArray]) -> NDArray:
        """Return g for each row and term, from true labels and groups or from their chances."""
        terms = np.ones((self.shares.size + 1, len(ones)))
        for rate, inside in enumerate(memberships):
            counts = _among(ones, self.compared[rate]) / self.sizes[rate]
            for group, share in enumerate(self.shares[rate]):
                terms[rate * inside.shape[1] + group] = contrasts(inside[:, group], share) * counts
        return terms.T


def _among(ones: NDArray, rate: str) -> Any:
    """Return whether each row counts towards the rate or, given chances, how likely that is."""
    if rate == "rate of 1s":
        return 1.0
    return ones if rate == "true positive rate" else 1 - ones


def _pooled(chances: NDArray, membership: NDArray, weights: NDArray) -> tuple[NDArray, ...]:
    """Hide each run of five or more like rows as three points with the run's mean and spread."""
    keys = np.random.default_rng(0).integers(2**40, size=membership.shape[1])
    cells = pd.factorize(membership.dot(keys).astype(np.int64))[0]
    order, sizes = np.argsort(2 * cells + chances), np.bincount(cells)
    pools = (sizes // MIN_GROUP).clip(1, _POOLS)
    spans = zip(sizes.cumsum() - sizes, sizes, pools, strict=True)
    starts = np.concatenate([first + np.arange(n) * size // n for first, size, n in spans])
    ordered = chances[order]
    totals, means, squares = _run_means(starts, weights[order], ordered, ordered**2)
    reach = np.sqrt(1.5 * (squares - means**2).clip(min=0))
    means = np.where(np.repeat(sizes, pools) < MIN_GROUP, means.round(1), means)
    points = np.concatenate([means - reach, means, means + reach]).clip(0, 1)
    return points, membership[np.tile(order[starts], 3)], np.tile(totals, 3)


def _rising_curve(scores: NDArray, chances: NDArray, labels: NDArray, weights: NDArray) -> tuple:
    """Return corners at the share of 1s in runs of like scores. Short runs lean on the chances."""
    stride = 4 * len(scores) // _SAMPLE + 1
    rows, runs = stride * np.argsort(scores[::stride]), min(len(scores) // 20 + 1, 50)
    heights = np.average([labels[rows], chances[rows]], axis=0, weights=[len(rows) / runs, 50])
    starts = np.arange(runs) * len(rows) // runs
    totals, middles, levels = _run_means(starts, weights[rows], scores[rows], heights)
    return np.r_[-0.5, middles, 0.5], np.r_[0, isotonic_regression(levels, weights=totals).x, 1]


def _run_means(starts: NDArray, weights: NDArray, *values: NDArray) -> list[NDArray]:
    """Return each run's total weight, and then its mean of each of the values."""
    totals = np.add.reduceat(weights, starts)
    return [totals, *(np.add.reduceat(weights * column, starts) / totals for column in values)]
