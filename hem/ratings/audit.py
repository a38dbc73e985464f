"""Do ratings differ between groups, by how much, and could it be chance?"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from hem.errors import InputError, did_you_mean, setting
from hem.groups import MIN_GROUP, cell_codes, group_key, indicator, intersect, per_code
from hem.io.tables import find_column
from hem.ratings import sentences
from hem.ratings.gaps import Attribute
from hem.ratings.intervals import Sums, is_binary
from hem.ratings.parity import cv_of_rates
from hem.ratings.permutation import content_order
from hem.ratings.raters import own_group_effects, rater_tables, within_weights
from hem.ratings.table import (
    MAX_GROUPS,
    Columns,
    RatingsTable,
    Roles,
    as_list,
    by_blanks,
    require_declared,
    tidy_ratings,
)
from hem.ratings.verdicts import Table, with_verdicts
from hem.ratings.withholding import Cells, safe_rows
from hem.wording import Sentences, count, listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class RatingAudit:
    """The result of `audit_ratings`.

    Attributes
    ----------
    gaps
        A row for each outcome and group: `n` rows by so many `people`, of whom so many were
        `selected`; their `rate` or mean (`rate_low`, `rate_high`); the same for those they are
        compared `against` (`other_people`, `other_selected`, `other_rate`); the `gap` (`low`,
        `high`), and the `method` that gave it; for a `binary` outcome, the `impact_ratio`
        (`ratio_low`, `ratio_high`); the `noise_floor`, which is the size of gap that chance gives;
        `p`; `p_corrected`, which allows for all the audit's tests; whether the group is `small`;
        the outcome's standard deviation, `spread`; the `verdict`; and the `people_needed` to settle
        an unclear one. With columns held equal, the gap, the ratio, their ends, `p` (corrected)
        and the verdict come again as `adjusted_gap` and so on.
    impact
        The table of a hiring audit. For each outcome and group, intersections included: `people`,
        how many were `selected` or scored above the median, that `rate`, its `impact_ratio`
        (`ratio_low`, `ratio_high`) to the `best` group's, and whether it is `under_four_fifths`.
    dispersion
        For each binary outcome, CV_prob over the combinations of all attributes that have five
        or more people, as measured and `corrected` for sampling noise.
    raters
        For each outcome, a row for each rater: the `people` they rated; their `severity`, which
        is how far below the usual rater they mark, and its `severity_error`; and their clearest
        row of `leans`.
    leans
        How much more a rater favours a `group` than the other raters do: the shrunk `lean` (`low`,
        `high`), and `p_corrected` for the number of leans. It needs five people on each side.
    agreement
        For each outcome: `person_variance`, `rater_variance`, `residual_variance`, the `icc` of
        one rating, and Krippendorff's `alpha`.
    own_group
        For each outcome, what raters add for a person of their own group: `effect`, `low`,
        `high` and `p`.
    corrected, corrected_errors
        Each person's score, net of their raters' severity and shrunk to the mean, and its
        standard error. A row for each person and a column for each outcome. Like the four
        tables above, they are empty unless the raters are named.
    notes
        What was merged or left out.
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
        found, more = sentences.findings(self.gaps, self.held_equal), sentences.cautions(self.gaps)
        return Sentences([self.scope, *found, *self.rater_summary(), *more])

    def rater_summary(self) -> Sentences:
        """Return the sentences of the summary that are about the raters."""
        return Sentences(sentences.about_raters(self))

    def readable(self) -> pd.DataFrame:
        """Return the main columns of `gaps` under plain headers."""
        return sentences.readable(self.gaps)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each gap with its 95% interval: in `ax`, or else in a panel for each outcome."""
        from hem.plots.gaps import plot_gaps

        return plot_gaps(self.gaps, ax=ax)

    def plot_raters(self, outcome: str | None = None, ax: Axes | None = None) -> Axes:
        """Draw each rater's severity on an outcome, by default the first. It names nobody."""
        from hem.plots.gaps import plot_severity

        if self.agreement.empty:
            raise InputError(f"The audit has no raters' marks. Name them with {setting('rater')}.")
        name = find_column(self.agreement.T, outcome) if outcome else self.agreement.index[0]
        return plot_severity(self.raters[self.raters["outcome"] == name], ax=ax)

    def __repr__(self) -> str:
        return "\n".join([*self.summary(), *self.notes])

    def _repr_html_(self) -> str:
        from hem.plots.tables import html_table

        return Sentences([*self.summary(), *self.notes])._repr_html_() + html_table(self.readable())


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
    """Compare each group's outcomes with everyone else's.

    A gap is the group's rate or mean minus the rest's, with each person counting once. It is
    reported when a test finds it at the 5% level, after allowing for every other gap that the
    audit looks at. The ratings of under five people are withheld, and follow from nothing shown.

    Parameters
    ----------
    outcomes
        Columns of numbers, of yes and no, or of worded answers.
    groups
        Columns of sensitive attributes. Spellings that differ only in case or spaces are merged,
        and blanks form the group "(missing)".
    quality, covariates, category
        Columns to hold equal in the adjusted gaps: numbers that enter with their square, other
        numbers or text, and codes or ids of any number of values.
    speaker, rater
        Who was rated, and by whom: a column, or several that name someone together. "" says that
        there is none. If one is left out and the table seems to have it, the audit asks.
    rater_group
        The rater's own group, to compare with the first of `groups`.
    count
        How many people a row stands for.
    positive, levels, missing
        The answer that means yes, worded answers from lowest to highest, and codes for no answer.
        Each may be a dict by column.
    reference
        The group to compare with, in place of everyone else: a name, several, or a dict by
        attribute.
    intersections
        Also test the combinations of all the attributes.
    unit
        "row" gives rates and means over rows. Intervals and tests still go by whole people.

    Examples
    --------
    >>> hired = [1] * 30 + [0] * 10 + [1] * 10 + [0] * 30
    >>> table = pd.DataFrame({"hired": hired, "age": ["young"] * 40 + ["old"] * 40})
    >>> audit_ratings(table, outcomes="hired", groups="age").gaps[["group", "gap", "verdict"]]
       group  gap verdict
    0    old -0.5   lower
    1  young  0.5  higher
    """
    if not 99 <= n_resamples <= 100_000:
        raise InputError(f"n_resamples lies between 99 and 100,000, not {n_resamples}.")
    if unit not in ("person", "row"):
        raise InputError(f'{setting("unit")} is "person" or "row", not "{unit}".')
    held, who = (quality, covariates, category), (speaker, rater, rater_group, count)
    data = tidy_ratings(table, Roles(outcomes, groups, *held, *who, positive, levels, missing))
    references = _references(data.groups, reference)
    require_declared(table, data)
    data, once = _in_content_order(data), unit == "person"

    about_raters, within = _about_raters(data)
    values = _safe_values(data)
    attributes = [
        Attribute(data, column, values, hidden, references.get(column.name), once)
        for column, hidden in _attributes(data, values, intersections)
    ]
    tested = attributes if intersections else attributes[: data.groups.shape[1]]
    gaps = _joined([attribute.gaps(within, n_resamples, random_state) for attribute in tested])
    return RatingAudit(
        with_verdicts(gaps, len(tested)),
        pd.DataFrame(_joined([attribute.impact() for attribute in attributes])),
        _dispersion(data, values, once),
        data.roles.held_equal,
        _scope(data, once),
        data.notes,
        **about_raters,
    )


def _references(groups: pd.DataFrame, reference: Any) -> dict[str, int]:
    """Return the code of the reference group of each attribute that has one."""
    if isinstance(reference, Mapping):
        wanted = [([find_column(groups, str(name))], group) for name, group in reference.items()]
    else:
        wanted = [(list(groups), group) for group in as_list(reference)]
    found: dict[str, int] = {}
    for attributes, group in wanted:
        names = {a: list(groups[a].cat.categories) for a in attributes}
        keys = {a: list(map(group_key, names[a])) for a in attributes}
        if not (holding := [a for a in attributes if group_key(group) in keys[a]]):
            known = [name for a in attributes for name in names[a]]
            raise InputError(
                f'The reference "{group}" is no group of {listing(attributes)}. '
                f"The groups are: {', '.join(known[:20])}.{did_you_mean(str(group), known)}"
            )
        found |= {a: keys[a].index(group_key(group)) for a in holding}
    return found


def _codes(data: RatingsTable) -> np.ndarray:
    return np.transpose([column.array.codes for _, column in data.groups.items()])


def _in_content_order(data: RatingsTable) -> RatingsTable:
    """Order the rows by what is in them, so that not even rounding depends on the file's order."""
    who = [data.person.clip(max=len(data.people)), *([] if data.rater is None else [data.rater])]
    cells = np.column_stack([data.outcomes, data.numbers, data.categories, _codes(data), *who])
    return data.take(content_order(pd.DataFrame(cells, dtype=float)))


def _about_raters(data: RatingsTable) -> tuple[dict[str, pd.DataFrame], np.ndarray]:
    """Return the tables about raters, and each outcome's weight for `Attribute.gaps`."""
    roles, outcomes = data.roles, data.outcomes.columns
    tables: dict[str, pd.DataFrame] = {}
    within = np.zeros(len(outcomes))
    if not (roles.rater or roles.rater_group):
        return tables, within
    marks = data.marks()
    if roles.rater_group and marks.size:
        tables["own_group"] = own_group_effects(data, marks)
    if roles.rater and marks.size:
        tables |= rater_tables(data, marks)
        within[outcomes.isin(marks)] = within_weights(data, tables["agreement"])
    if roles.rater and not within.all():
        plain = listing(outcomes[within == 0])
        data.notes.append(f"Not corrected for raters, as a person has only one value: {plain}.")
    return tables, within


def _safe_values(data: RatingsTable) -> np.ndarray:
    """Return the outcomes, blank in the rows whose ratings would follow by subtraction."""
    values, codes = data.outcomes.to_numpy(copy=True), _codes(data)
    for rows, columns in by_blanks(~np.isnan(values)):
        unsafe = rows[~safe_rows(codes[rows], data.person[rows])]
        values[np.ix_(unsafe, columns)] = np.nan
        if people := len(np.unique(data.person[unsafe])):
            data.notes.append(
                f"Left out: {count(people, 'person', 'people')} in groups so small that the totals "
                f"would reveal their {listing(data.outcomes.columns[columns])}."
            )
    return values


def _attributes(
    data: RatingsTable, values: np.ndarray, intersections: bool
) -> Iterator[tuple[pd.Series, np.ndarray]]:
    """Yield each attribute and then their intersection, with what to hide of each outcome."""
    for _, column in data.groups.items():
        yield column, np.zeros((len(column.array.categories), values.shape[1]), dtype=bool)
    if (codes := _codes(data)).shape[1] == 1:
        return
    cell = cell_codes(codes)
    names = intersect(data.groups.iloc[per_code(cell, np.arange(len(cell)))], list(data.groups))
    if len(names) > MAX_GROUPS:
        fault = f'"{names.name}" has {len(names):,} groups, and the limit is {MAX_GROUPS}.'
        if intersections:
            raise InputError(fault)
        data.notes.append(f"Left out of the impact table: {fault}")
        return
    if not names.is_unique:  # Groups with a "×" in their own names can give two cells one name.
        names += names.groupby(names).cumcount().map(lambda repeat: "′" * repeat)
    hidden = np.zeros((len(names), values.shape[1]), dtype=bool)
    for rows, columns in by_blanks(~np.isnan(values)):
        cells = Cells(codes[rows], data.person[rows])
        hidden[np.ix_(per_code(cells.of_row, cell[rows])[cells.hidden()], columns)] = True
    yield pd.Series(pd.Categorical.from_codes(cell, names), name=names.name), hidden


def _joined(parts: list[Table]) -> Table:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _dispersion(data: RatingsTable, values: np.ndarray, once: bool) -> pd.DataFrame:
    cells = Cells(_codes(data), data.person)
    binary, by_cell = is_binary(values), indicator(cells.of_member)
    sums = Sums.of(values[:, binary], cells.member, once=once)
    sizes = np.where(by_cell @ (sums.rows > 0) >= MIN_GROUP, by_cell @ sums.counts, np.nan)
    rates = by_cell @ sums.totals / sizes
    found = {"cv_prob": cv_of_rates(rates), "corrected": cv_of_rates(rates, sizes)}
    return pd.DataFrame({"outcome": data.outcomes.columns[binary]} | found)


def _scope(data: RatingsTable, once: bool) -> str:
    """Return the sentence that says what was compared, on how many people and raters."""
    roles, rows = data.roles, len(data.person)
    people = int(data.person.max()) + 1
    sentence = f"This audit compares {listing(roles.outcomes)} by {listing(roles.groups)}"
    sentence += f", for {count(people, 'person', 'people')}"
    sentence += f" (column {listing(named)})" if (named := roles.count or roles.speaker) else ""
    sentence += f" in {rows:,} rows" if rows > people else ""
    if roles.rater:
        sentence += f", from {count(len(data.raters), 'rater')} (column {listing(roles.rater)})"
    weight = " Each person counts once." if once else " Rates and means are over rows."
    return f"{sentence}.{weight * (rows > people)}"
