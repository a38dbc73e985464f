"""One attribute's comparisons: rates, gaps, impact ratios and their tests."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hem.groups import MIN_GROUP, MISSING, SMALL_GROUP, indicator, pair_codes, per_code
from hem.ratings.intervals import Rates, Sums, Table, compare, is_binary, permutation_tests
from hem.ratings.regression import Design, Effect, holm
from hem.ratings.table import RatingsTable, codes_of, varies_within
from hem.ratings.verdicts import EVERYONE, FOUR_FIFTHS, PLAIN
from hem.ratings.withholding import by_blanks
from hem.wording import listing

_RATIOS = ("impact_ratio", "ratio_low", "ratio_high")
_NET = "net of the raters' severity"


@dataclass
class Attribute:
    """An attribute to audit. Its arrays have a row for each group and a column for each outcome."""

    data: RatingsTable
    values: np.ndarray  # The outcomes, with NaN in the rows that are left out.
    once: bool  # Whether a person counts once, or once for each row.
    groups: pd.Series
    reference: int | None = None
    hidden: np.ndarray | bool = False  # What to withhold although it may be large.

    def __post_init__(self) -> None:
        self.codes, self.names = self.groups.array.codes, self.groups.array.categories.to_numpy()
        self.keys = {"outcome": self.data.outcomes.columns, "attribute": self.groups.name}
        self.keys["group"] = self.names[:, None]
        self.mirrored = len(self.names) == 2 and self.reference is None  # One gap, seen twice.
        known = (self.names != MISSING)[self.codes]
        self.varies = self.once and varies_within(self.data.person[known], self.codes[known])
        self.by_member = self.once and not self.varies
        # Someone who appears in two groups is a member of each.
        self.member = pair_codes(self.data.person, self.codes)
        self.group = per_code(self.member, self.codes)
        self.sums = Sums.of(self.values, self.member, once=self.once)
        self.binary = is_binary(self.values)
        means = np.where(self.sums.counts > 0, self.sums.totals, np.nan)
        self.compared = pd.DataFrame(means if self.by_member else self.values)
        rounding = 1e-8 * self.compared.abs().max()  # All that a constant outcome varies by.
        self.spread = (self.compared.std(ddof=0) + rounding).to_numpy()
        self.own = self._own(self.sums, self.binary)

    def _outside(self, codes: np.ndarray, code: int) -> np.ndarray:
        return (codes != code) & (self.reference is None or codes == self.reference)

    def _own(self, sums: Sums, binary: np.ndarray | bool) -> Rates:
        """Return each group's mean. A withheld one keeps its size, although it may be left out."""
        own = sums.rates((self.group == c for c in range(len(self.names))), binary, self.hidden)
        if (withheld := np.isnan(own.rate)).any():
            rows = indicator(self.member) @ self.data.outcomes.notna().to_numpy()
            own.n[withheld] = (indicator(self.group) @ rows)[withheld]
            own.people[withheld] = (indicator(self.group) @ (rows > 0))[withheld]
        return own

    def _design(self, rows: np.ndarray, within: float, adjusted: bool) -> Design:
        part, member = self.data.take(rows), self.member[rows]
        rater, categories, numbers = part.rater if within else None, [], np.empty((len(rows), 0))
        if adjusted:
            categories = codes_of(part.categories)
            quality = part.numbers[part.roles.quality]  # With its square: more need not be better.
            numbers = np.hstack([part.numbers, (quality - quality.mean()) ** 2]).astype(float)
        if adjusted and self.by_member:
            # People are compared at equal means of whatever changes between their rows.
            means = Sums.of(numbers, member, once=True).totals[member]
            numbers = np.hstack([numbers, means[:, ~np.isclose(means, numbers).all(axis=0)]])
        if self.by_member:
            return Design(member, rater, categories, numbers, between=1, within=within or 1)
        return Design(part.person, rater, categories, numbers, between=0 if self.once else None)

    def _regress(self, wanted: np.ndarray, within: np.ndarray, *, adjusted: bool) -> Effect:
        """Return the `wanted` gaps from regressions. Outcomes with one weight share a fit."""
        found = np.full((3, *wanted.shape), np.nan)
        known = ~np.isnan(self.values) & wanted.any(axis=0)
        if adjusted:
            known &= self.data.numbers.notna().all(axis=1).to_numpy()[:, None]
        for weight in np.unique(within):
            for rows, columns in by_blanks(known & (within == weight)):
                design, codes = self._design(rows, weight, adjusted), self.codes[rows]
                residuals = design.residuals(self.values[np.ix_(rows, columns)])
                for code in [0] if self.mirrored else np.flatnonzero(wanted.any(axis=1)).tolist():
                    sides = codes == code, self._outside(codes, code)
                    found[:, code, columns] = design.effect(residuals, *sides)
        if self.mirrored:
            found[:, 1] = found[:, 0] * [[-1], [1], [1]]
        return Effect(*np.where(wanted, found, np.nan))

    def _fitted(self, effect: Effect, own: Rates, other: Rates) -> Table:
        """Return a regression's gaps, and the ratios of rates with that gap at the same total."""
        *gaps, p = effect.with_interval()
        share = own.people / (own.people + other.people).clip(min=1)
        overall = np.where(self.binary, share * own.rate + (1 - share) * other.rate, np.nan)
        above, below = overall + (1 - share) * gaps, overall - share * gaps
        ratios = above.clip(0, 1) / np.where(below > 0, below.clip(max=1), np.nan)
        return dict(zip(("gap", "low", "high", *_RATIOS, "p"), (*gaps, *ratios, p), strict=True))

    def _against(self, own: Rates) -> np.ndarray:
        """Return whom each group is compared with. Of just two, "everyone else" has a name."""
        if self.reference is not None:
            return self.names[self.reference]
        shown, codes = ~np.isnan(own.rate), np.arange(len(self.names))
        two = (shown.sum(axis=0) == 2) & (own.n.sum(0, where=shown) == self.sums.rows.sum(0))
        second = self.names.take(codes @ shown - codes[:, None], mode="clip")
        return np.where(two & shown, second, EVERYONE)

    def gaps(self, within: np.ndarray, deals: int, seed: int) -> Table:
        """Return a row for each outcome and group, with p-values corrected within the attribute.

        `within` is `Design`'s for each outcome that is to be net of raters, and 0 for the others.
        """
        own = self.own
        outside = (self._outside(self.group, code) for code in range(len(self.names)))
        # Beside a withheld group, even the rate of everyone else would give it away.
        other = self.sums.rates(outside, self.binary, hide=np.isnan(own.rate))
        table = own._asdict() | {"other_people": other.people, "other_selected": other.selected}
        table |= {"other_rate": other.rate} | compare(own, other, self.binary)

        # The permutation tests and the regressions share the 5% by their numbers of outcomes.
        wanted, modelled = ~np.isnan(table["gap"]), (within > 0) | self.varies
        dealt, weight = wanted & ~modelled, 0.5 if self.mirrored else 1
        table |= dict.fromkeys(["noise_floor", "p", "p_corrected"], np.nan)
        if dealt.any():
            table |= permutation_tests(self.sums, self.group, dealt, self.reference, deals, seed)
            table["p_corrected"] /= 1 - modelled.mean()
        if modelled.any():
            effect = self._regress(wanted & modelled, within, adjusted=False)
            fitted = self._fitted(effect, own, other)
            fitted["noise_floor"] = np.sqrt(2 / np.pi) * effect.error
            fitted["p_corrected"] = holm(fitted["p"], weight) / modelled.mean()
            table |= {name: np.where(modelled, new, table[name]) for name, new in fitted.items()}
        if self.data.roles.held_equal:
            fitted = self._fitted(self._regress(wanted, within, adjusted=True), own, other)
            table |= {f"adjusted_{name}": column for name, column in fitted.items()}

        same = f"for the same {listing(self.data.roles.speaker or [])}"
        methods = (f"{same} and {_NET}", same) if self.varies else (_NET, PLAIN)
        table |= {"small": own.people < SMALL_GROUP, "against": self._against(own)}
        table |= {"method": np.where(within, *methods), "spread": self.spread}
        return self.keys | table | {"binary": self.binary, "weight": weight}

    def impact(self) -> Table:
        """Return each group's selection or scoring rate, and its ratio to the best one."""
        own = self.own
        if not self.binary.all():
            above = self.compared > self.compared.median() + 1e-8 * self.spread
            above = above.to_numpy()[self.member if self.by_member else slice(None)]
            chosen = np.where(self.binary | np.isnan(self.values), self.values, above)
            own = self._own(Sums.of(chosen, self.member, once=self.once), binary=True)
        rates = np.where([[MISSING in name] for name in self.names], np.nan, own.rate)
        # Under 2% of the people do not set the bar, as Local Law 144 allows.
        sizeable = own.people >= np.maximum(0.02 * own.people.sum(axis=0), MIN_GROUP)
        best = np.nan_to_num(np.where(sizeable, rates + 2, rates), nan=-1).argmax(axis=0)
        place = best, np.arange(len(best))
        ratios = compare(own._replace(rate=rates), Rates(*(part[place] for part in own)), True)
        ratios["ratio_low"][place] = ratios["ratio_high"][place] = np.nan
        table = {"people": own.people, "selected": own.selected, "rate": own.rate}
        table |= {name: ratios[name] for name in _RATIOS} | {"best": self.names[best]}
        table["under_four_fifths"] = ratios["impact_ratio"] < FOUR_FIFTHS - 1e-12
        table["measure"] = np.where(self.binary, "selection rate", "scoring rate")
        return self.keys | table
