"""The report of an exposure audit."""

from pathlib import Path

from hem.exposure import readable
from hem.exposure.result import ExposureAudit
from hem.reports.page import write_page


def write_exposure_report(path: str | Path, audit: ExposureAudit) -> None:
    """Write the audit's summary, plots and tables as one page."""
    title = f"Attention in {audit.source}"
    write_page(path, "exposure.html", title=title, audit=audit, readable=readable)
