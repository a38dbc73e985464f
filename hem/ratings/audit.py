"""Do ratings differ between groups, by how much, and could it be chance?"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from hem.errors import InputError, did_you_mean, setting
from hem.groups import MIN_GROUP, group_key, intersect, per_code
from hem.io.tables import find_column
from hem.ratings import sentences
from hem.ratings.gaps import Attribute, Table
from hem.ratings.intervals import Sums, is_binary
from hem.ratings.parity import cv_prob
from hem.ratings.permutation import content_order
from hem.ratings.raters import by_blanks, own_group_effects, rater_tables
from hem.ratings.regression import holm
from hem.ratings.table import (
    MAX_GROUPS,
    Columns,
    RatingsTable,
    Roles,
    as_list,
    is_mark,
    require_declared,
    tidy_ratings,
)
from hem.ratings.verdicts import gap_verdicts, people_needed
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
    roles
        What each column was taken to mean.
    notes
        What was merged or left out.
    """

    gaps: pd.DataFrame
    impact: pd.DataFrame
    dispersion: pd.DataFrame
    roles: Roles
    scope: str
    notes: list[str]
    raters: pd.DataFrame = field(default_factory=pd.DataFrame)
    leans: pd.DataFrame = field(default_factory=pd.DataFrame)
    agreement: pd.DataFrame = field(default_factory=pd.DataFrame)
    own_group: pd.DataFrame = field(default_factory=pd.DataFrame)
    corrected: pd.DataFrame = field(default_factory=pd.DataFrame)
    corrected_errors: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def held_equal(self) -> list[str]:
        return self.roles.held_equal

    def summary(self) -> Sentences:
        """Return what was compared, and then the findings in plain words, largest first."""
        found = sentences.findings(self.gaps, self.held_equal)
        return Sentences(
            [self.scope, *found, *self.rater_summary(), *sentences.cautions(self.gaps)]
        )

    def rater_summary(self) -> Sentences:
        """Return the sentences of the summary that are about the raters."""
        return Sentences(sentences.about_raters(self))

    def readable(self) -> pd.DataFrame:
        """Return the main columns of `gaps` under plain headers."""
        return sentences.readable(self.gaps)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each gap with its 95% interval."""
        from hem.plots.gaps import plot_gaps

        return plot_gaps(self.gaps, ax=ax)

    def plot_raters(self, outcome: str | None = None, ax: Axes | None = None) -> Axes:
        """Draw each rater's severity on an outcome, by default the first. It names nobody."""
        from hem.plots.gaps import plot_severity

        if self.agreement.empty:
            raise InputError(
                f"The audit has no raters' marks. Name the raters with {setting('rater')}."
            )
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
    data = _in_content_order(data)

    marks = is_mark(data) if data.roles.rater or data.roles.rater_group else np.array(False)
    about_raters = rater_tables(data, marks) | own_group_effects(data, marks)
    weights = _within_weights(data, about_raters.get("agreement"))
    values, once = _safe_values(data), unit == "person"
    attributes = [
        Attribute(data, column, values, hidden, references.get(column.name), once, weights)
        for column, hidden in _attributes(data, values, intersections)
    ]
    tested = attributes if intersections else attributes[: data.groups.shape[1]]
    gaps = _with_verdicts([attribute.gaps(n_resamples, random_state) for attribute in tested])
    impact = pd.DataFrame(_joined([attribute.impact() for attribute in attributes]))
    dispersion = _dispersion(data, values, once)
    return RatingAudit(
        gaps, impact, dispersion, data.roles, _scope(data, once), data.notes, **about_raters
    )


def _references(groups: pd.DataFrame, reference: Any) -> dict[str, int]:
    """Return the code of the reference group of each attribute that has one."""
    if isinstance(reference, Mapping):
        wanted = [([find_column(groups, str(name))], group) for name, group in reference.items()]
    else:
        wanted = [(list(groups), group) for group in as_list(reference)]
    found: dict[str, int] = {}
    for attributes, group in wanted:
        names = [
            (a, code, n) for a in attributes for code, n in enumerate(groups[a].cat.categories)
        ]
        if not (matches := {a: code for a, code, n in names if group_key(n) == group_key(group)}):
            known = [name for *_, name in names]
            raise InputError(
                f'The reference "{group}" is no group of {listing(attributes)}. '
                f"The groups are: {', '.join(known[:20])}.{did_you_mean(str(group), known)}"
            )
        found |= matches
    return found


def _in_content_order(data: RatingsTable) -> RatingsTable:
    """Order the rows by what is in them, so that not even rounding depends on the file's order."""
    named = np.minimum(data.person, len(data.people))
    codes = [column for column in (named, data.rater, data.rater_group) if column is not None]
    parts = [data.outcomes, data.groups, data.numbers, data.categories]
    columns = [cells.array for part in parts for _, cells in part.items()] + codes
    return data.take(content_order(pd.DataFrame(dict(enumerate(columns)), copy=False)))


def _within_weights(data: RatingsTable, agreement: pd.DataFrame | None) -> np.ndarray:
    """Return how much surer a difference between one person's ratings is than their mean.

    It is rounded to a power of four, which costs no accuracy to speak of and lets outcomes share
    a fit. NaN for an outcome that is no rater's mark.
    """
    ratio = np.full(data.outcomes.shape[1], np.nan)
    if agreement is not None:
        ratios = agreement["person_variance"].fillna(0) / agreement["residual_variance"]
        ratio = ratios.reindex(data.outcomes.columns).to_numpy()
    if data.rater is not None and np.isnan(ratio).any():
        plain = listing(data.outcomes.columns[np.isnan(ratio)])
        data.notes.append(f"Not corrected for raters, as a person has only one value: {plain}.")
    return 4 ** np.round(np.log2(ratio + (1 / np.bincount(data.person)).mean()) / 2).clip(max=4)


def _codes(groups: pd.DataFrame) -> np.ndarray:
    return np.transpose([column.array.codes for _, column in groups.items()])


def _safe_values(data: RatingsTable) -> np.ndarray:
    """Return the outcomes without the rows whose ratings would follow by subtraction."""
    values, codes = data.outcomes.to_numpy(copy=True), _codes(data.groups)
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
        yield column, np.zeros((len(column.cat.categories), values.shape[1]), dtype=bool)
    if data.groups.shape[1] == 1:
        return
    codes = _codes(data.groups)
    cell = Cells(codes, data.person).of_row
    names = intersect(data.groups.iloc[per_code(cell, np.arange(len(cell)))], list(data.groups))
    if len(names) > MAX_GROUPS:
        fault = f'"{names.name}" has {len(names):,} groups, and the limit is {MAX_GROUPS}.'
        if intersections:
            raise InputError(fault)
        data.notes.append(f"Left out of the impact table: {fault}")
        return
    # Groups with a "×" in their own names can give two cells one name.
    names += names.groupby(names).cumcount().map(lambda repeat: "′" * repeat)
    hidden = np.zeros((len(names), values.shape[1]), dtype=bool)
    for rows, columns in by_blanks(~np.isnan(values)):
        cells = Cells(codes[rows], data.person[rows])
        hidden[np.ix_(per_code(cells.of_row, cell[rows])[cells.hidden()], columns)] = True
    yield pd.Series(pd.Categorical.from_codes(cell, names), name=names.name), hidden


def _joined(parts: list[Table]) -> Table:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _with_verdicts(parts: list[Table]) -> pd.DataFrame:
    gaps = _joined(parts)
    # Each attribute's tests are corrected together, and the attributes share the 5% equally.
    gaps["p_corrected"] = (gaps["p_corrected"] * len(parts)).clip(max=1)
    gaps["verdict"] = gap_verdicts(gaps, gaps["p_corrected"])
    gaps["people_needed"] = people_needed(gaps)
    if "adjusted_p" in gaps:
        gaps["adjusted_p"] = holm(gaps["adjusted_p"], gaps["weight"])
        gaps["adjusted_verdict"] = gap_verdicts(gaps, gaps["adjusted_p"], "adjusted_")
    del gaps["mixed_up"], gaps["weight"]
    return pd.DataFrame(gaps)


def _dispersion(data: RatingsTable, values: np.ndarray, once: bool) -> pd.DataFrame:
    found = pd.DataFrame(np.nan, data.outcomes.columns.rename("outcome"), ["cv_prob", "corrected"])
    binary = is_binary(data.outcomes.to_numpy())
    for rows, columns in by_blanks(~np.isnan(values) & binary):
        cells = Cells(_codes(data.groups)[rows], data.person[rows])
        labels, cell = values[np.ix_(rows, columns)], cells.of_row
        if once:
            labels = Sums.of(labels, cells.member, once=True).totals
            cell = per_code(cells.member, cell)
        if (kept := cells.sizes[cell] >= MIN_GROUP).any():
            measure = partial(cv_prob, labels[kept], groups=cell[kept])
            found.iloc[columns] = np.transpose([measure(), measure(corrected=True)])
    return found[binary].reset_index()


def _scope(data: RatingsTable, once: bool) -> str:
    """Return the sentence that says what was compared, on how many people and raters."""
    roles, rows = data.roles, len(data.person)
    people = int(data.person.max()) + 1
    sentence = f"Compared {listing(roles.outcomes)} by {listing(roles.groups)}"
    sentence += f", for {count(people, 'person', 'people')}"
    sentence += f" (by {listing(named)})" if (named := roles.count or roles.speaker) else ""
    sentence += f" in {rows:,} rows" if rows > people else ""
    if roles.rater:
        sentence += f", from {count(len(data.raters), 'rater')} (by {listing(roles.rater)})"
    weight = " Each person counts once." if once else " Rates and means are over rows."
    return f"{sentence}.{weight * (rows > people)}"
