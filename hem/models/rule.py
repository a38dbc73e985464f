"""One label's decision rule: what it equalises, and the thresholds that do so."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit
from scipy.stats import chi2

from hem.errors import setting
from hem.groups import MIN_GROUP
from hem.models.base import spaced
from hem.models.calibration import RisingChance, chance, logistic
from hem.models.thresholds import SMOOTHING, contrasts, parity_shift

CONSTRAINTS: dict[str, tuple[int | None, ...]] = {
    "demographic_parity": (None,),
    "equal_opportunity": (1,),
    "equalized_odds": (1, 0),
}
"""The rows among which groups are compared: all of them, or those with a given label."""
RATES = {None: "rate of 1s", 1: "true positive rate", 0: "false positive rate"}

_WIDE_MARGIN = 0.1
_POOLS = 128
_ESTIMATES = 20_000
_ROUNDS = 12
_HIGHEST_PRICE = 50.0
_PRICE_OF_DOUBT = 0.25
"""The accuracy paid for a unit of gap where the evidence of any link to the group is borderline."""


@dataclass(frozen=True)
class Rows:
    """The training rows. A rule reads them, and keeps none.

    Attributes
    ----------
    membership : array of shape (rows, groups)
    scores : array of shape (rows, scores)
        Every held-out score, from which groups can be estimated.
    weights : array of shape (rows,)
    lots : array of shape (rows,), or None
        A number between 0 and 1 for each row, if those at the threshold are decided by lot.
    speakers : array of shape (rows,), or None
    """

    membership: NDArray
    scores: NDArray
    weights: NDArray
    lots: NDArray | None
    speakers: NDArray | None


def _among(values: NDArray, label: int | None) -> Any:
    """Return whether each row is among those compared or, given chances, how likely that is."""
    return 1.0 if label is None else values if label else 1 - values


def _pooled(chances: NDArray, rows: Rows) -> tuple[NDArray, NDArray, NDArray]:
    """Return chances, memberships and weights that are distributed as the rows' are, but anonymous.

    Each run of five or more like rows becomes three points with the run's mean and spread.
    """
    keys = np.random.default_rng(0).integers(2**40, size=rows.membership.shape[1])
    cells = pd.factorize(rows.membership.dot(keys))[0]
    order, sizes = np.argsort(2 * cells + chances), np.bincount(cells)
    pools = (sizes // MIN_GROUP).clip(1, _POOLS)
    firsts = zip(sizes.cumsum() - sizes, sizes, pools, strict=True)
    starts = np.concatenate([first + np.arange(n) * size // n for first, size, n in firsts])
    values, weights = chances[order], rows.weights[order]
    total, first, second = (np.add.reduceat(weights * v, starts) for v in (1, values, values**2))
    means = first / total
    reach = np.sqrt(1.5 * (second / total - means**2).clip(min=0))
    means = np.where(np.repeat(sizes, pools) < MIN_GROUP, means.round(1), means)
    points = np.concatenate([means - reach, means, means + reach]).clip(0, 1)
    return points, rows.membership[np.tile(order[starts], 3)], np.tile(total, 3)


class Rule:
    """Predict 1 where ``p − 1/2 − g·μ > 0``, with g from the true groups or from estimates.

    `aim` is the constraint, the tolerance and the rate, as `ParityClassifier` takes them.

    Attributes
    ----------
    shift : array
        μ, for each compared set of rows and each group, and then for the overall rate if fixed.
    gaps, errors, steps : array of shape (comparisons · groups,)
        The held-out gaps, their standard errors, and how far one row moves them.
    capped : array of bool
        Where closing a gap further would cost more than the evidence for it is worth.
    observed, rate, accuracy : float
        The share of 1s among the labels and the held-out decisions, and the share that agree.
    """

    shift: NDArray
    gaps: NDArray

    def __init__(self, chances: NDArray, labels: NDArray, rows: Rows, aware: bool, aim: tuple):
        constraint, tolerance, rate = aim
        self.aware, self.compared, self.tolerance = aware, CONSTRAINTS[constraint], tolerance
        total = rows.weights.sum()
        self.observed = float(rows.weights @ labels / total)
        self.fixed_rate = self.observed if rate == "observed" else rate
        counted = [rows.weights * _among(labels, label) for label in self.compared]
        self.sizes = np.array([max(counts.sum(), 1e-9) for counts in counted]) / total
        self.shares = np.array([counts @ rows.membership for counts in counted]) / total
        self.shares = (self.shares / self.sizes[:, None]).clip(1e-9, 1 - 1e-9)
        numbers = np.array([[c.sum() ** 2 / max(c @ c, 1e-9)] for c in counted])  # Kish's.
        self.steps = 1 / (numbers * self.shares * (1 - self.shares)).clip(min=1e-9).ravel()
        self.limit = np.full(len(self.steps), _HIGHEST_PRICE)

        if aware:
            self.chances, evidence, self.weights = _pooled(chances, rows)
        else:
            self._estimate_groups(rows, counted)
            kept = np.argsort(chances)[spaced(len(chances), _ESTIMATES)]
            self.chances, evidence, self.weights = (
                chances[kept],
                rows.scores[kept],
                rows.weights[kept],
            )
        self.limit[self.steps > 1] = 0  # None of the compared rows is in the group, or all are.
        self.contrast = self._contrast(self.chances, evidence)
        fine = np.clip(1.5 * self.chances.std() / np.sqrt(len(chances)), 1e-4, SMOOTHING)
        self.by_lot = rows.lots is not None
        self.smoothing = SMOOTHING if self.by_lot else fine
        self.offset = np.zeros(len(self.steps))

        scores = self._settle(chances, labels, rows, tolerance)
        self.rising = RisingChance(scores, chances, labels, rows.weights)
        decisions = scores > 0
        self.rate = float(rows.weights @ decisions / total)
        self.accuracy = float(rows.weights @ (decisions == labels) / total)
        self.errors = np.sqrt(self.steps * self.rate * (1 - self.rate)).clip(max=0.5)
        if rows.speakers is not None:  # A person's rows err together.
            for place, counts in enumerate(counted):
                share = counts / max(counts.sum(), 1e-9)
                parts = contrasts(rows.membership, self.shares[place])
                parts = pd.DataFrame(parts * (share * (decisions - share @ decisions))[:, None])
                own = self.errors.reshape(self.shares.shape)[place]
                own[:] = np.maximum(own, np.linalg.norm(parts.groupby(rows.speakers).sum(), axis=0))
        self.gaps = np.where(self.steps > 1, np.nan, self.gaps)
        self.capped = np.abs(self.shift[: len(self.limit)]) >= 0.99 * self.limit

    def shift_at(self, tolerance: float) -> NDArray:
        """Return μ at any tolerance."""
        return self.shift if tolerance == self.tolerance else self._solve(tolerance)

    def _solve(self, tolerance: float) -> NDArray:
        limit = self.limit * (tolerance < 1)
        wanted: list[Any] = [np.full(len(limit), tolerance), self.offset, limit]
        if self.fixed_rate is not None:
            extras = 0, -self.fixed_rate, _HIGHEST_PRICE
            wanted = [np.append(*pair) for pair in zip(wanted, extras, strict=True)]
        if not wanted[2].any():
            return wanted[2]
        tolerances, offset, limit = wanted
        # Where a group's chances crowd at its threshold, soft decisions are no guide to hard ones.
        for smoothing in self.smoothing / 4.0 ** np.arange(1 if self.by_lot else 4):
            options = {"offset": offset, "limit": limit, "smoothing": smoothing}
            shift = parity_shift(
                self.chances - 0.5, self.contrast, tolerances, weights=self.weights, **options
            )
            apart = np.abs(self._seen(shift, smoothing) - self._seen(shift, 0))
            if (apart <= np.resize([*np.maximum(2 * self.steps, 0.004), 0.004], len(apart))).all():
                break
        return shift

    def _seen(self, shift: NDArray, smoothing: float) -> NDArray:
        """Return the gaps as the solver sees them."""
        scores = self.chances - 0.5 - self.contrast @ shift
        decisions = expit(scores / smoothing) if smoothing else scores > 0
        return (self.weights * decisions) @ self.contrast / self.weights.sum()

    def scores(self, chances: NDArray, evidence: NDArray, lots: Any, shift: NDArray) -> NDArray:
        """Return the scores of rows, given their memberships if aware, or else their scores."""
        thresholds = 0.5 + self._contrast(chances, evidence).dot(shift)
        if lots is not None and shift.any():
            thresholds -= self.smoothing * logit(lots)
        # Sure rows score ±1/2 whatever their threshold, so that groups' scores are comparable.
        room = np.where(chances < thresholds, thresholds, 1 - thresholds).clip(min=1e-12)
        return (chances - thresholds) / (2 * room)

    def probabilities(self, scores: NDArray) -> NDArray:
        """Return the chance of a 1 among rows with these scores."""
        return self.rising(scores) if self.shift.any() else scores + 0.5

    def _estimate_groups(self, rows: Rows, counted: list[NDArray]) -> None:
        """Fit each group's probability, and limit μ by how much the scores say about the group.

        Where they say nothing, a gap in the training rows is luck. Closing it at any price would
        cost accuracy and do nothing for new rows.
        """
        self.coefficients, deviances = [], []
        for counts, shares in zip(counted, self.shares, strict=True):
            # With the labels' scores among its inputs, the estimate leaves no linear gap open.
            fits = [logistic(rows.scores, members, counts) for members in rows.membership.T]
            self.coefficients.append(np.reshape(fits, (-1, rows.scores.shape[1] + 1)).T)
            guess = chance(rows.scores, self.coefficients[-1])
            ratios = np.where(rows.membership, guess / shares, (1 - guess) / (1 - shares))
            deviances.append(2 * counts @ np.log(ratios.clip(min=1e-9)))
        strength = np.concatenate(deviances).clip(min=0) / chi2.ppf(0.99, rows.scores.shape[1])
        self.limit = np.minimum(_PRICE_OF_DOUBT * strength, _HIGHEST_PRICE)

    def _contrast(self, chances: NDArray, evidence: NDArray) -> NDArray:
        parts = []
        for place, label in enumerate(self.compared):
            inside = evidence if self.aware else chance(evidence, self.coefficients[place])
            part = contrasts(inside, self.shares[place])
            parts.append(
                part
                if label is None
                else part * _among(chances, label)[:, None] / self.sizes[place]
            )
        if self.fixed_rate is not None:
            parts.append(np.ones((len(chances), 1)))
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def _settle(self, chances: NDArray, labels: NDArray, rows: Rows, tolerance: float) -> NDArray:
        """Set μ and the gaps, and return the held-out scores.

        The solver sees estimates of the groups and labels. What they miss of the true gaps is
        measured on the rows, and handed back to it as an offset.
        """
        evidence = rows.membership if self.aware else rows.scores
        exact = self.aware and self.compared == (None,) and not self.by_lot
        tried = []
        for attempt in range(1 if exact else _ROUNDS):
            shift = self._solve(tolerance)
            scores = self.scores(chances, evidence, rows.lots, shift)
            gaps = self._gaps(scores > 0, labels, rows)
            # A gap that is being pushed belongs at the tolerance, and any other within it.
            pushed = np.sign(shift[: len(gaps)])
            miss = gaps - np.where(pushed, pushed * tolerance, gaps.clip(-tolerance, tolerance))
            worst = (np.abs(miss) / np.maximum(self.steps, 0.001)).max(initial=0)
            tried.append((worst, self.offset, shift, gaps, scores))
            if worst <= 1:
                break
            seen = self._seen(shift, self.smoothing * self.by_lot)[: len(gaps)]
            self.offset = self.offset + (gaps - seen - self.offset) / (1 + attempt // 3)
        _, self.offset, self.shift, self.gaps, scores = min(tried, key=lambda found: found[0])
        return scores

    def _gaps(self, decisions: NDArray, labels: NDArray, rows: Rows) -> NDArray:
        gaps = []
        for label, size, shares in zip(self.compared, self.sizes, self.shares, strict=True):
            ones = decisions * rows.weights * _among(labels, label)
            means = (ones @ rows.membership - ones.sum() * shares) / (size * rows.weights.sum())
            gaps.append(means / (shares * (1 - shares)))
        return np.concatenate(gaps)


def shortfalls(rules: list[Rule], labels: list[Any], groups: list[tuple[Any, str]]) -> list[str]:
    """Return a sentence on the worst open gap, on the least sure one, and on a useless rule."""
    useless, notes, open_gaps, margins = [], [], [], []
    for rule, label in zip(rules, labels, strict=True):
        where = f' of "{label}"' if len(labels) > 1 else ""
        if rule.tolerance == 1:
            break
        rarer = min(rule.rate, 1 - rule.rate) < min(rule.observed, 1 - rule.observed) / 5
        if rarer and rule.fixed_rate is None:
            useless.append(
                f"{rule.observed:.1%} of the labels{where} are 1, but {rule.rate:.1%} of the "
                "predictions. A model that treats nearly all rows alike has no gap, and no use. "
                f"Fix the share of 1s with {setting('rate', 'observed')} or a number."
            )
        for place, (among, (attribute, group)) in enumerate(product(rule.compared, groups)):
            owner = f"{attribute} " if isinstance(attribute, str) else ""
            name = f'the {RATES[among]}{where} for the {owner}group "{group}"'
            gap, margin = abs(rule.gaps[place]), 1.96 * rule.errors[place]
            if np.isnan(gap):
                notes.append(f"Parity is not sought in {name}: one side has no such rows.")
            elif gap > rule.tolerance + max(3 * rule.steps[place], 0.005):
                open_gaps.append((gap, name, _cause(rule, place)))
            if margin > max(_WIDE_MARGIN, rule.tolerance) and not np.isnan(gap):
                margins.append((margin, name))
    if open_gaps:
        gap, name, cause = max(open_gaps)
        notes.append(f"The gap in {name} could not be closed, and is {gap:.3f}. {cause}")
    if margins:
        margin, name = max(margins)
        notes.append(
            f"There are too few rows to be sure of parity: on new rows, the gap in {name} may be "
            f"off by {margin:.2f}."
        )
    return useless[:1] + notes


def _cause(rule: Rule, place: int) -> str:
    if rule.aware:
        return "Too many rows are alike for a threshold to part them. Add features or rows."
    reason = (
        "say too little about the group" if rule.capped[place] else "place the group too roughly"
    )
    return f"The features {reason}. Add rows, or pass {setting('use_attributes', True)}."
