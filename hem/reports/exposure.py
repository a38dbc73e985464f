"""The reports of an exposure audit and of a re-ranking."""

from pathlib import Path

from hem.exposure import readable
from hem.exposure.reranking import Reranking
from hem.exposure.result import ExposureAudit
from hem.plots import exposure as plots
from hem.reports.page import write_page


def write_exposure_report(path: str | Path, audit: ExposureAudit) -> None:
    """Write the audit's summary, plots and tables as one page."""
    title = f"Attention in {audit.source}"
    write_page(path, "exposure.html", title=title, audit=audit, plots=plots, readable=readable)


def write_reranking_report(path: str | Path, result: Reranking) -> None:
    """Write what a re-ranking changed as one page."""
    title = f"Re-ranking of {result.source}"
    write_page(path, "reranking.html", title=title, result=result, readable=readable)
