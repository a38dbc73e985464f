"""Do ratings differ between groups, by how much, and could it be chance?"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from hem.errors import InputError, no_such, setting
from hem.groups import MIN_GROUP, indicator, intersect, per_code
from hem.plots.tables import Shown
from hem.ratings import verdicts
from hem.ratings.gaps import Attribute
from hem.ratings.intervals import Sums, content_order, is_binary, long_table
from hem.ratings.parity import cv_of_rates
from hem.ratings.raters import rater_tables
from hem.ratings.table import (
    MAX_GROUPS,
    Columns,
    RatingsTable,
    Roles,
    codes_of,
    reference_codes,
    require_declared,
    tidy_ratings,
)
from hem.ratings.withholding import Cells, by_blanks, revealing
from hem.wording import Sentences, count, listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class RatingAudit(Shown):
    """The result of `audit_ratings`. The manual's "Auditing ratings" lists each table's columns.

    `gaps` and `impact` have a row for each outcome and group, and `dispersion` has each yes-or-no
    outcome's CV_prob. `notes` says what was merged or left out. The other tables need raters.
    """

    gaps: pd.DataFrame
    impact: pd.DataFrame
    dispersion: pd.DataFrame
    held_equal: list[str]
    scope: str
    notes: list[str]
    raters: pd.DataFrame = field(default_factory=pd.DataFrame)
    leans: pd.DataFrame = field(default_factory=pd.DataFrame)
    agreement: pd.DataFrame = field(default_factory=pd.DataFrame)
    own_group: pd.DataFrame = field(default_factory=pd.DataFrame)
    corrected: pd.DataFrame = field(default_factory=pd.DataFrame)
    corrected_errors: pd.DataFrame = field(default_factory=pd.DataFrame)

    def summary(self) -> Sentences:
        """Return what was compared, and then the findings in plain words, largest first."""
        found, more = verdicts.findings(self.gaps, self.held_equal), verdicts.cautions(self.gaps)
        return Sentences([self.scope, *found, *self.rater_summary(), *more])

    def rater_summary(self) -> Sentences:
        """Return the sentences of the summary that are about the raters."""
        return Sentences(verdicts.about_raters(self))

    def readable(self) -> pd.DataFrame:
        """Return the main columns of `gaps` under plain headers."""
        return verdicts.readable(self.gaps)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each gap with its 95% interval: in `ax`, or else in a panel for each outcome."""
        from hem.plots.gaps import plot_gaps

        return plot_gaps(self.gaps, ax=ax)

    def plot_raters(self, outcome: str | None = None, ax: Axes | None = None) -> Axes:
        """Draw each rater's severity on an outcome, by default the first. It names nobody."""
        from hem.plots.gaps import plot_severity

        if self.raters.empty:
            raise InputError(f"The audit has no raters' marks. Name them with {setting('rater')}.")
        outcome = outcome or self.agreement.index[0]
        if outcome not in self.agreement.index:
            raise InputError(no_such("rated outcome", outcome, self.agreement.index))
        return plot_severity(self.raters[self.raters["outcome"] == outcome], ax=ax)


def audit_ratings(
    table: pd.DataFrame,
    *,
    outcomes: Columns,
    groups: Columns,
    quality: Columns = None,
    covariates: Columns = None,
    category: Columns = None,
    speaker: Columns = None,
    rater: Columns = None,
    rater_group: str | None = None,
    count: str | None = None,
    positive: Any = None,
    levels: Any = None,
    missing: Any = None,
    reference: Any = None,
    intersections: bool = False,
    unit: Literal["person", "row"] = "person",
    n_resamples: int = 9999,
    random_state: int = 0,
) -> RatingAudit:
    """Compare each group's outcomes with everyone else's, or with those of the `reference` group.

    A gap is the group's rate or mean minus the rest's, with each person counting once. It is
    reported when a test finds it at the 5% level, after allowing for every other gap that the
    audit looks at. The ratings of under five people are withheld, and follow from nothing shown.

    Parameters
    ----------
    outcomes, groups
        Columns of numbers, of yes and no, or of worded answers; and of sensitive attributes.
    quality, covariates, category
        Columns to hold equal: numbers with their square, other numbers or text, and codes or ids.
    speaker, rater, rater_group, count
        Who was rated, by whom, the rater's own group, and how many people a row stands for.
        "" says that no column does. If one is left out and seems to matter, the audit asks.
    positive, levels, missing
        The answer that means yes, worded answers from lowest to highest, and codes for no answer.
    intersections, unit
        Also test the combinations of the attributes; with "row", give rates over rows.

    Examples
    --------
    >>> table = pd.DataFrame({"hired": [1] * 30 + [0] * 50, "age": ["young"] * 40 + ["old"] * 40})
    >>> audit_ratings(table, outcomes="hired", groups="age").gaps["gap"].tolist()
    [-0.75, 0.75]
    """
    if not 99 <= n_resamples <= 100_000:
        raise InputError(f"n_resamples lies between 99 and 100,000, not {n_resamples}.")
    if unit not in ("person", "row"):
        raise InputError(no_such("unit", str(unit), ["person", "row"]))
    who = speaker, rater, rater_group, count
    roles = Roles(outcomes, groups, quality, covariates, category, *who, positive, levels, missing)
    data = tidy_ratings(table, roles)
    references = reference_codes(data.groups, reference)
    require_declared(table, data)
    # Rows go in the order of their content, so that not even rounding depends on the file's order.
    codes = [*codes_of(data.categories), *codes_of(data.groups)]
    codes += [data.person.clip(max=len(data.people)), data.rater.clip(max=len(data.raters))]
    data = data.take(content_order(np.column_stack([data.outcomes, data.numbers, *codes])))

    about_raters, within = rater_tables(data)
    cells, once = Cells(np.transpose(codes_of(data.groups)), data.person), unit == "person"
    values = _safe_values(data, cells)
    named = [Attribute(data, values, once, c, references.get(n)) for n, c in data.groups.items()]
    crossed = _intersection(data, cells, values, once, intersections) if len(named) > 1 else []
    tested = named + crossed if intersections else named
    gaps = long_table([attribute.gaps(within, n_resamples, random_state) for attribute in tested])
    return RatingAudit(
        pd.DataFrame(verdicts.with_verdicts(gaps, len(tested))),
        pd.DataFrame(long_table([attribute.impact() for attribute in named + crossed])),
        _dispersion(data, cells, values, once),
        data.roles.held_equal,
        verdicts.scope(data, once),
        data.notes,
        **about_raters,
    )


def _safe_values(data: RatingsTable, cells: Cells) -> np.ndarray:
    """Return the outcomes, blank in the rows whose ratings would follow by subtraction."""
    unsafe = revealing(data.outcomes.notna().to_numpy(), cells.groups, data.person)
    for rows, columns in by_blanks(unsafe):
        data.notes.append(
            f"Left out: {count(len(set(data.person[rows])), 'person', 'people')} in groups so "
            f"small that the totals would reveal their {listing(data.outcomes.columns[columns])}."
        )
    return np.where(unsafe, np.nan, data.outcomes)


def _intersection(
    data: RatingsTable, cells: Cells, values: np.ndarray, once: bool, required: bool
) -> list[Attribute]:
    """Return the combinations of the attributes as one more, unless there are too many."""
    examples = per_code(cells.of_row, np.arange(len(cells.of_row)))
    names = intersect(data.groups.iloc[examples], data.roles.groups)
    if len(names) <= MAX_GROUPS and names.is_unique:
        column = pd.Series(pd.Categorical.from_codes(cells.of_row, names), name=names.name)
        return [Attribute(data, values, once, column, hidden=cells.to_withhold(values))]
    fault = f'"{names.name}" has {len(names):,} groups. The limit is {MAX_GROUPS},'
    fault += " and no two of them may have the same name."
    if required:
        raise InputError(fault)
    data.notes.append(f"Left out of the impact table: {fault}")
    return []


def _dispersion(data: RatingsTable, cells: Cells, values: np.ndarray, once: bool) -> pd.DataFrame:
    binary, by_cell = is_binary(values), indicator(cells.of_member)
    sums = Sums.of(values[:, binary], cells.member, once=once)
    sizes = np.where(by_cell @ (sums.rows > 0) >= MIN_GROUP, by_cell @ sums.counts, np.nan)
    rates = by_cell @ sums.totals / sizes
    found = {"cv_prob": cv_of_rates(rates), "corrected": cv_of_rates(rates, sizes)}
    return pd.DataFrame({"outcome": data.outcomes.columns[binary]} | found)
