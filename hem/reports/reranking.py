"""The report of a re-ranking."""

from pathlib import Path

from hem.exposure.reranking import Reranking
from hem.reports.page import write_page


def write_reranking_report(path: str | Path, result: Reranking) -> None:
    """Write what a re-ranking changed as one page."""
    write_page(path, "reranking.html", title=f"Re-ranking of {result.source}", result=result)
