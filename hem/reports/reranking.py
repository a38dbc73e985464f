"""The report of a re-ranking."""

from pathlib import Path

from hem.exposure.readable import points
from hem.exposure.reranking import Reranking
from hem.reports.page import write_page


def write_reranking_report(path: str | Path, result: Reranking) -> None:
    """Write the target, who gained and lost, the cost and how evenly it falls, as one page."""
    groups = result.groups
    absent = groups[["absent_before", "absent_after"]].map("{:.0%}".format)
    write_page(
        path,
        "reranking.html",
        title=f"Re-ranking of {result.source}",
        result=result,
        shares=result.table().assign(change=(groups["after"] - groups["before"]).map(points)),
        absent=groups[["attribute", "group"]].join(absent.set_axis(["before", "after"], axis=1)),
    )
