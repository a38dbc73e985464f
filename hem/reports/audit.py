"""The report of an audit of ratings, for a manager. It names no person and no rater."""

from pathlib import Path

from hem.plots.gaps import plot_gaps
from hem.ratings.audit import RatingAudit
from hem.ratings.sentences import cautions, findings, readable_impact
from hem.ratings.verdicts import MARGIN
from hem.reports.page import write_page


def write_audit_report(path: str | Path, audit: RatingAudit, source: str) -> None:
    """Write an audit of the table called `source` as one page."""
    shown = audit.readable().assign(group=lambda rows: rows["attribute"] + ": " + rows["group"])
    shown = shown.filter(regex="group|people|mean|gap|verdict")
    impact = audit.impact.groupby(["outcome", "attribute"], sort=False)
    # A section an outcome, since a rate and a salary share no axis.
    sections = (
        {
            "outcome": outcome,
            "plot": plot_gaps(rows) if rows["gap"].notna().any() else None,
            "gaps": shown.loc[rows.index].reset_index(drop=True),
            "impact": [readable_impact(part) for key, part in impact if key[0] == outcome],
            "raters": audit.plot_raters(outcome) if outcome in audit.agreement.index else None,
        }
        for outcome, rows in audit.gaps.groupby("outcome", sort=False)
    )
    write_page(
        path,
        "audit.html",
        title=f"Audit of {source}",
        audit=audit,
        findings=findings(audit.gaps, audit.held_equal),
        cautions=list(cautions(audit.gaps)),
        sections=sections,
        dispersion=audit.dispersion.dropna().rename(columns={"cv_prob": "as measured"}),
        margin=MARGIN,
    )
