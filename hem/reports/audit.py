"""The report of an audit of ratings, which is safe to pass on."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from hem.groups import MIN_GROUP, intersect, publishable
from hem.plots.gaps import plot_gaps
from hem.ratings.audit import RatingAudit, audit_ratings
from hem.ratings.inputs import prepare
from hem.ratings.verdicts import MARGIN, readable
from hem.reports.page import write_page


def _without_tiny_groups(table: pd.DataFrame, options: dict[str, Any]) -> RatingAudit:
    """Audit again, without the ratings that a reader could get by subtraction."""
    data = prepare(
        table, options["outcomes"], options["groups"], None, None, options["speaker"], False
    )
    people, table, smallest = pd.Series(data.person), table.copy(), len(table)
    notes: list[str] = []
    unsafe: list[tuple[str, str]] = []
    # Each outcome by itself, since blanks can leave a large group with a few ratings.
    for outcome, values in data.outcomes.items():
        rated = values.notna()
        groups, found = publishable(data.groups[rated], people[rated])
        if groups.empty:  # Then one attribute alone shows no gap, and so gives nothing away.
            groups, found = data.groups[rated].iloc[:, :1], []
        table[outcome] = values.where(values.index.isin(groups.index)).to_numpy()
        unsafe += [(outcome, name) for name in data.groups if name not in groups]
        notes += [f"{note.removesuffix('.')} (for {outcome})." for note in found]
        cells = intersect(data.groups.loc[groups.index], list(data.groups))
        smallest = min(smallest, people[groups.index].groupby(cells).nunique().min())
    if options["intersections"] and smallest < MIN_GROUP:
        options = options | {"intersections": False}
        notes.append(f"Left out: the intersections, as one has under {MIN_GROUP} people.")
    audit = audit_ratings(table, **options)
    hidden = audit.gaps.set_index(["outcome", "attribute"]).index.isin(unsafe)
    return replace(audit, gaps=audit.gaps[~hidden & (audit.gaps["n"] > 0)], notes=notes)


def write_audit_report(
    path: str | Path, audit: RatingAudit, table: pd.DataFrame, options: dict[str, Any]
) -> None:
    """Write `audit`, the result of `audit_ratings(table, **options)`, as one page."""
    if audit.gaps["people"].min() < MIN_GROUP:
        safe = _without_tiny_groups(table, options)
        audit = replace(safe, notes=audit.notes + safe.notes)
    # A plot an outcome, since a rate and a salary share no axis.
    compared = audit.gaps.dropna(subset="gap").groupby("outcome", sort=False)
    write_page(
        path,
        "audit.html",
        title=f"Audit of {table.attrs['source']}",
        audit=audit,
        gaps=readable(audit.gaps),
        plots=((outcome, plot_gaps(rows)) for outcome, rows in compared),
        dispersion=audit.dispersion.rename(columns={"cv_prob": "as measured"}),
        margin=MARGIN,
        speaker=options["speaker"],
    )
