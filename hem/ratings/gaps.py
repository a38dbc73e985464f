"""One attribute's comparisons: rates, gaps, impact ratios and their tests."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hem.groups import MIN_GROUP, MISSING, SMALL_GROUP, indicator, pair_codes, per_code
from hem.ratings.intervals import (
    Estimate,
    Sums,
    gap_interval,
    is_binary,
    mean_interval,
    ratio_interval,
)
from hem.ratings.permutation import permutation_tests
from hem.ratings.raters import by_blanks
from hem.ratings.regression import Design, holm
from hem.ratings.table import RatingsTable, varies_within
from hem.ratings.verdicts import EVERYONE, FOUR_FIFTHS, METHODS

_ENDS = ("gap", "low", "high")
_RATIOS = ("impact_ratio", "ratio_low", "ratio_high")
_LEAST_SHARE = 0.02
"""A smaller share of the people cannot be the best-placed group, as Local Law 144 allows."""

Table = dict[str, np.ndarray]
"""Columns, each with a row for each group and a column for each outcome."""


@dataclass
class Attribute:
    """An attribute to audit.

    Attributes
    ----------
    values
        The outcomes, with NaN in the rows that are left out.
    hidden
        For each group and outcome, whether to withhold it although it may be large.
    once
        Whether a person counts once, or once for each row.
    within_weights
        For each outcome that is to be net of raters, `Design`'s `within`; NaN for the others.
    """

    data: RatingsTable
    groups: pd.Series
    values: np.ndarray
    hidden: np.ndarray
    reference: int | None
    once: bool
    within_weights: np.ndarray

    def __post_init__(self) -> None:
        self.codes, self.names = self.groups.array.codes.astype(np.intp), self.groups.cat.categories
        known = np.asarray(self.names != MISSING)[self.codes]
        self.varies = self.once and varies_within(self.data.person[known], self.codes[known])
        # Someone who appears in two groups counts once in each.
        self.member = pair_codes(self.data.person, self.codes)
        self.group = per_code(self.member, self.codes)
        self.sums = Sums.of(self.values, self.member, once=self.once)
        self.binary = is_binary(self.data.outcomes.to_numpy())
        self.by_member = self.once and not self.varies
        # What is compared: people's means, or rows.
        means = np.where(self.sums.counts > 0, self.sums.totals, np.nan)
        self.compared = pd.DataFrame(means if self.by_member else self.values)
        rounding = 1e-8 * self.data.outcomes.abs().max()  # All that a constant outcome varies by.
        self.spread = self.compared.std(ddof=0).to_numpy() + rounding.to_numpy()
        self.net = ~np.isnan(self.within_weights)
        self.mirror_weight = 0.5 if len(self.names) == 2 and self.reference is None else 1

    def _outside(self, codes: np.ndarray, code: int) -> np.ndarray:
        return (codes != code) & (self.reference is None or codes == self.reference)

    def _side(
        self, sums: Sums, binary: np.ndarray, hidden: np.ndarray
    ) -> tuple[Estimate, np.ndarray]:
        """Return a side's mean, and how many it selected, where that is a whole count."""
        *ends, people = mean_interval(sums, binary)
        value, low, high = np.where(hidden, np.nan, ends)
        found = Estimate(value, low, high, people)
        whole = binary & is_binary(sums.totals) & (sums.counts <= 1).all(axis=0)
        return found, np.where(whole & ~np.isnan(found.value), sums.totals.sum(axis=0), np.nan)

    def _compare(self, code: int) -> Table:
        inside = self.sums.take(self.group == code)
        own, selected = self._side(inside, self.binary, self.hidden[code])
        # Beside a withheld group, even the rate of everyone else would give it away.
        unseen = np.isnan(own.value) | (self.reference is not None and self.hidden[self.reference])
        outside = self.sums.take(self._outside(self.group, code))
        other, other_selected = self._side(outside, self.binary, unseen)
        ratios = ratio_interval(own, other)
        return {
            "n": inside.rows.sum(axis=0).astype(int),
            "people": own.people,
            "selected": selected,
            **dict(zip(("rate", "rate_low", "rate_high"), own[:3], strict=True)),
            "other_people": other.people,
            "other_selected": other_selected,
            "other_rate": other.value,
            **gap_interval(own, other, self.binary),
            **{name: np.where(self.binary, ratio, np.nan) for name, ratio in ratios.items()},
        }

    def _controls(self, part: RatingsTable, member: np.ndarray) -> np.ndarray:
        """Return the numbers to hold equal. Quality has its square, as more need not be better."""
        quality = part.numbers[part.roles.quality]
        numbers = np.hstack([part.numbers, (quality - quality.mean()) ** 2]).astype(float)
        if not self.by_member:
            return numbers
        # People are compared at equal means of whatever changes between their rows.
        one_row = per_code(member, np.arange(len(member)))[member]
        changing = numbers[:, (numbers != numbers[one_row]).any(axis=0)]
        return np.hstack([numbers, Sums.of(changing, member, once=True).totals[member]])

    def _regress(self, plain: Table, wanted: np.ndarray, *, adjusted: bool) -> Table:
        """Return the gaps of the `wanted` outcomes from a regression, and NaN for the others."""
        found = {name: np.full(self.hidden.shape, np.nan) for name in (*_ENDS, "p", "error")}
        found["mixed_up"] = np.zeros(self.hidden.shape, dtype=bool)
        known = ~np.isnan(self.values)
        if adjusted:
            known &= self.data.numbers.notna().all(axis=1).to_numpy()[:, None]
        # Outcomes with one weight share a fit. A weight of 0 marks those that raters do not touch.
        weights = np.where(self.net, self.within_weights if self.by_member else 1, 0)
        for weight in np.unique(weights[wanted]):
            for rows, columns in by_blanks(known & wanted & (weights == weight)):
                part, member, codes = self.data.take(rows), self.member[rows], self.codes[rows]
                design = Design(
                    member if self.by_member else part.person,
                    part.rater if weight else None,
                    list(part.categories.to_numpy().T) if adjusted else [],
                    self._controls(part, member) if adjusted else np.empty((len(rows), 0)),
                    between=1 if self.by_member else 0 if self.once else None,
                    within=weight or 1,
                )
                residuals = design.residuals(self.values[np.ix_(rows, columns)])
                tested = ~np.isnan(plain["gap"][:, columns]).all(axis=1)
                for code in np.flatnonzero(tested)[: 1 if self.mirror_weight < 1 else None]:
                    sides = codes == code, self._outside(codes, code)
                    effect = design.effect(residuals, *sides)
                    for name, row in (effect.columns() | {"error": effect.error}).items():
                        found[name][code, columns] = row
                    found["mixed_up"][code, columns] = bool(weight) & np.isnan(effect.value)
        if self.mirror_weight < 1:
            for name, source in (("gap", "gap"), ("low", "high"), ("high", "low")):
                found[name][1] = -found[source][0]
            for name in ("p", "error", "mixed_up"):
                found[name][1] = found[name][0]
        return found | self._ratios(plain, found)

    @np.errstate(invalid="ignore")
    def _ratios(self, plain: Table, found: Table) -> Table:
        """Return the ratios of the rates that would give these gaps, at the same overall rate."""
        share = plain["people"] / (plain["people"] + plain["other_people"])
        overall = np.where(self.binary, plain["other_rate"] + share * plain["gap"], np.nan)
        ratios = {}
        for ratio, end in zip(_RATIOS, _ENDS, strict=True):
            own, other = overall + (1 - share) * found[end], overall - share * found[end]
            ratios[ratio] = own.clip(0, 1) / np.where(other > 0, other.clip(max=1), np.nan)
        return ratios

    def _flat(self, table: Table) -> Table:
        """Return columns with a row for each outcome and group. A withheld one shows its size."""
        if (withheld := np.isnan(table["rate"])).any():
            rows = Sums.of(self.data.outcomes.to_numpy(), self.member).rows
            for name, sizes in (("n", rows), ("people", rows > 0)):
                if name in table:
                    sizes = (indicator(self.group) @ sizes).astype(int)
                    table[name] = np.where(withheld, sizes, table[name])
        keys = {
            "outcome": self.data.outcomes.columns.to_numpy(),
            "attribute": np.array(self.groups.name),
            "group": self.names.to_numpy()[:, None],
        }
        shape = self.hidden.shape
        return {name: np.broadcast_to(v, shape).T.ravel() for name, v in (keys | table).items()}

    def gaps(self, n_resamples: int, random_state: int) -> Table:
        """Return a row for each outcome and group, with p-values corrected within the attribute."""
        rows = [self._compare(code) for code in range(len(self.names))]
        plain = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        modelled = self.net | self.varies
        tested, rng = ~np.isnan(plain["gap"]) & ~modelled, np.random.default_rng(random_state)
        table = plain | dict.fromkeys(("noise_floor", "p", "p_corrected"), np.array(np.nan))
        if tested.any():
            tests = permutation_tests(
                self.sums, self.group, tested, self.reference, n_resamples, rng
            )
            table |= {"noise_floor": tests.noise_floor, "p": tests.p}
            table["p_corrected"] = tests.p_family / (1 - modelled.mean())
        table["mixed_up"] = np.array(False)
        if modelled.any():
            fitted = self._regress(plain, modelled, adjusted=False)
            fitted["noise_floor"] = np.sqrt(2 / np.pi) * fitted.pop("error")
            fitted["p_corrected"] = holm(fitted["p"], self.mirror_weight) / modelled.mean()
            table |= {name: np.where(modelled, new, table[name]) for name, new in fitted.items()}
        if self.data.roles.held_equal:
            fitted = self._regress(plain, np.ones(len(modelled), dtype=bool), adjusted=True)
            table |= {f"adjusted_{name}": fitted[name] for name in (*_ENDS, *_RATIOS, "p")}
        against = EVERYONE if self.reference is None else self.names[self.reference]
        table |= {"small": table["people"] < SMALL_GROUP, "against": np.array(against)}
        table["method"] = np.array([METHODS[self.varies, net] for net in self.net])
        table |= {"spread": self.spread, "binary": self.binary}
        return self._flat(table | {"weight": np.array(self.mirror_weight)})

    def impact(self) -> Table:
        """Return each group's selection or scoring rate, and its ratio to the best one."""
        values = self.compared.to_numpy()
        above = values > self.compared.median().to_numpy() + 1e-8 * self.spread
        chosen = np.where(self.binary | np.isnan(values), values, above)
        member = np.arange(len(values)) if self.by_member else self.member
        sums = Sums.of(chosen, member, once=self.once)
        sums = sums._replace(rows=np.where(self.binary, self.sums.rows, sums.rows))
        rate = np.ones(len(self.binary), dtype=bool)
        sides = [
            self._side(sums.take(self.group == code), rate, hidden)
            for code, hidden in enumerate(self.hidden)
        ]
        own = Estimate(*np.swapaxes([estimate for estimate, _ in sides], 0, 1))
        unknown = np.asarray(self.names.str.contains(MISSING, regex=False))[:, None]
        rates = np.where(unknown, np.nan, own.value)
        sizeable = own.people >= np.maximum(_LEAST_SHARE * own.people.sum(axis=0), MIN_GROUP)
        best = np.nan_to_num(rates + 2 * sizeable, nan=-1).argmax(axis=0)[None]
        top = Estimate(*(np.take_along_axis(part, best, axis=0) for part in own))
        ratios = ratio_interval(own._replace(value=rates), top)
        is_best = np.arange(len(rates))[:, None] == best
        ratios |= {end: np.where(is_best, np.nan, ratios[end]) for end in _RATIOS[1:]}
        table = {"people": own.people.astype(int), "selected": np.array([s for _, s in sides])}
        table |= {"rate": own.value, **ratios, "best": np.asarray(self.names)[best]}
        table["under_four_fifths"] = ratios["impact_ratio"] < FOUR_FIFTHS - 1e-12
        table["measure"] = np.where(self.binary, "selection rate", "scoring rate")
        return self._flat(table)
