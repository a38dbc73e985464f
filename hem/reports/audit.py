"""The report of an audit of ratings."""

from pathlib import Path

from hem.plots.gaps import plot_gaps
from hem.ratings.audit import RatingAudit
from hem.ratings.verdicts import MARGIN, readable
from hem.reports.page import write_page


def write_audit_report(path: str | Path, audit: RatingAudit, *, source: str) -> None:
    """Write the audit's summary, plots and tables as one page."""
    # A plot an outcome, since a rate and a salary share no axis.
    compared = audit.gaps.dropna(subset="gap").groupby("outcome", sort=False)
    write_page(
        path,
        "audit.html",
        title=f"Audit of {source}",
        audit=audit,
        gaps=readable(audit.gaps),
        plots=((outcome, plot_gaps(rows)) for outcome, rows in compared),
        dispersion=audit.dispersion.rename(columns={"cv_prob": "as measured"}),
        margin=MARGIN,
    )
