"""Do ratings differ between groups, by how much, and could it be chance?"""

from __future__ import annotations

from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hem.errors import InputError
from hem.groups import MIN_GROUP, SMALL_GROUP, intersect
from hem.ratings.inputs import AuditInput, Columns, prepare
from hem.ratings.intervals import Sums, gap_interval, is_binary, mean_interval
from hem.ratings.parity import cv_prob
from hem.ratings.permutation import permutation_tests
from hem.ratings.verdicts import MARGIN, gap_verdicts, readable, summarise

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class RatingAudit:
    """The result of `audit_ratings`.

    Attributes
    ----------
    gaps
        A row for each outcome and group: `n` rows by so many `people`; their `rate` or mean
        (`rate_low`, `rate_high`); its `gap` to everyone else (`low`, `high`); the `noise_floor`,
        which is the size of gap that chance gives; `p`; `p_corrected`, which allows for all the
        audit's tests; whether the group is `small`; and the `verdict`. With quality or covariates,
        also `adjusted_gap`, `adjusted_low`, `adjusted_high`, `adjusted_p` (corrected) and
        `adjusted_verdict`.
    dispersion
        For each binary outcome, CV_prob over the combinations of all attributes that have five
        or more people, as measured and `corrected` for sampling noise.
    notes
        What was merged or left out.
    """

    gaps: pd.DataFrame
    dispersion: pd.DataFrame
    notes: list[str]
    held_equal: list[str]

    def summary(self) -> list[str]:
        """Return the findings in plain sentences."""
        return summarise(self.gaps, self.held_equal)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each gap with its 95% interval."""
        from hem.plots.gaps import plot_gaps

        return plot_gaps(self.gaps, ax=ax)

    def __repr__(self) -> str:
        return "\n".join([*self.summary(), *self.notes])

    def _repr_html_(self) -> str:
        from hem.plots.tables import html_table

        sentences = "".join(f"<p>{escape(text)}</p>" for text in [*self.summary(), *self.notes])
        return f'<div class="tex2jax_ignore">{sentences}</div>{html_table(readable(self.gaps))}'


def audit_ratings(
    table: pd.DataFrame,
    *,
    outcomes: Columns,
    groups: Columns,
    quality: Columns = None,
    covariates: Columns = None,
    speaker: str | None = None,
    intersections: bool = False,
    n_resamples: int = 9999,
    random_state: int = 0,
) -> RatingAudit:
    """Compare each group's outcomes with everyone else's.

    A gap is the group's rate or mean minus the rest's. It is reported when a permutation test
    finds it at the 5% level, after allowing for every other gap that the audit looks at.
    Ratings of a group of under five people are withheld.

    Parameters
    ----------
    outcomes
        Columns of numbers, or of yes and no.
    groups
        Columns of sensitive attributes. Spellings that differ only in case or spaces are merged,
        and blanks form the group "(missing)".
    quality, covariates
        Columns to hold equal in the adjusted gaps. Quality enters with its square.
    speaker
        The column that names the person, where one person has several rows. Without it, rows
        count as independent, and intervals are too narrow if they are not.
    intersections
        Also audit the combinations of all the attributes.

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
    data = prepare(table, outcomes, groups, quality, covariates, speaker, intersections)
    rng = np.random.default_rng(random_state)
    gaps = pd.concat(
        [_attribute_gaps(data, name, n_resamples, rng) for name in data.groups], ignore_index=True
    )
    # Each attribute's tests are corrected together, and the attributes share the 5% equally.
    gaps["p_corrected"] = (gaps["p_corrected"] * data.groups.shape[1]).clip(upper=1)
    rounding = 1e-9 * data.outcomes.abs().max()  # All that a constant outcome varies by.
    margin = gaps["outcome"].map(MARGIN * data.outcomes.std(ddof=0) + rounding)
    gaps["verdict"] = gap_verdicts(gaps["low"], gaps["high"], gaps["p_corrected"], margin)
    held_equal = [*data.quality, *data.covariates]
    if held_equal:
        gaps = gaps.join(_adjusted_gaps(data, gaps, margin))
    return RatingAudit(gaps, _dispersion(data), data.notes, held_equal)


def _attribute_gaps(
    data: AuditInput, attribute: str, n_resamples: int, rng: np.random.Generator
) -> pd.DataFrame:
    values = data.outcomes.to_numpy()
    codes, names = pd.factorize(data.groups[attribute], sort=True)
    # Someone who appears in two groups counts once in each.
    person, pairs = pd.factorize(data.person * len(names) + codes)
    group = pairs % len(names)
    sums, binary = Sums.of(values, person), is_binary(values)
    found = []
    for code in range(len(names)):
        inside = sums.take(group == code)
        own = mean_interval(inside, binary)
        rest = mean_interval(Sums.of(values[codes != code], data.person[codes != code]), binary)
        found.append([inside.counts.sum(axis=0), inside.people, *own, *gap_interval(own, rest)])
    fields = ["n", "people", "rate", "rate_low", "rate_high", "gap", "low", "high"]
    columns = dict(zip(fields, np.swapaxes(found, 0, 1), strict=True))
    tests = permutation_tests(sums, group, ~np.isnan(columns["gap"]), n_resamples, rng)
    columns |= {name: columns[name].astype(int) for name in ("n", "people")}
    columns |= {"noise_floor": tests.noise_floor, "p": tests.p, "p_corrected": tests.p_family}
    columns["small"] = columns["people"] < SMALL_GROUP
    keys = {
        "outcome": np.repeat(data.outcomes.columns, len(names)),
        "attribute": attribute,
        "group": np.tile(names, values.shape[1]),
    }
    return pd.DataFrame(keys | {name: column.T.ravel() for name, column in columns.items()})


def _adjusted_gaps(data: AuditInput, gaps: pd.DataFrame, margin: pd.Series) -> pd.DataFrame:
    # statsmodels is slow to load, and only adjusted gaps need it.
    from hem.ratings.regression import controls, effect, holm

    held = controls(data.quality, data.covariates).to_numpy()
    effects = [
        effect(data.outcomes[y].to_numpy(), (data.groups[a] == g).to_numpy(), held, data.person)
        for y, a, g in gaps[["outcome", "attribute", "group"]].itertuples(index=False)
    ]
    found = pd.DataFrame(
        [(e.value, *e.interval(), e.p) for e in effects], columns=["gap", "low", "high", "p"]
    )
    # With two groups, the second gap mirrors the first and is no further test.
    family = gaps.groupby(["outcome", "attribute"], sort=False)["group"]
    mirror = (family.transform("size") == 2) & (family.cumcount() == 1)
    corrected = pd.Series(holm(found["p"].mask(mirror).to_numpy()))
    found["p"] = corrected.mask(mirror, corrected.shift())
    found["verdict"] = gap_verdicts(found["low"], found["high"], found["p"], margin)
    return found.add_prefix("adjusted_")


def _dispersion(data: AuditInput) -> pd.DataFrame:
    cells = pd.factorize(intersect(data.groups, list(data.groups)))[0]
    rows = []
    for name, column in data.outcomes.items():
        values = column.to_numpy()
        if is_binary(values):
            known = ~np.isnan(values)
            people = pd.unique(data.person[known] * len(cells) + cells[known]) % len(cells)
            kept = known & (np.bincount(people, minlength=len(cells))[cells] >= MIN_GROUP)
            measured = [
                cv_prob(values[kept], groups=cells[kept], corrected=c) for c in (False, True)
            ]
            rows.append((name, *measured))
    return pd.DataFrame(rows, columns=["outcome", "cv_prob", "corrected"])
