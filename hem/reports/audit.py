"""The report of an audit of ratings, which is safe to pass on."""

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
    """Audit again, without the rows whose ratings a reader could get by subtraction."""
    data = prepare(
        table, options["outcomes"], options["groups"], None, None, options["speaker"], False
    )
    people = pd.Series(data.person)
    groups, notes = publishable(data.groups, people)
    if groups.empty:  # Then one attribute alone shows no gap, and so gives nothing away.
        groups, notes = data.groups.iloc[:, :1], []
    sizes = people[groups.index].groupby(intersect(groups, list(groups))).nunique()
    if options["intersections"] and sizes.min() < MIN_GROUP:
        options = options | {"intersections": False}
        notes.append(f"Left out: the intersections, as one has under {MIN_GROUP} people.")
    options = options | {"groups": list(groups)}
    audit = audit_ratings(table.iloc[groups.index], **options)
    audit.notes.extend(notes)
    return audit


def write_audit_report(
    path: str | Path, audit: RatingAudit, table: pd.DataFrame, options: dict[str, Any]
) -> None:
    """Write `audit`, the result of `audit_ratings(table, **options)`, as one page."""
    if audit.gaps["people"].min() < MIN_GROUP:
        audit = _without_tiny_groups(table, options)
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
    )
