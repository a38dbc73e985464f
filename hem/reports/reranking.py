"""The report of a re-ranking."""

from pathlib import Path

import pandas as pd

from hem.exposure.readable import points
from hem.exposure.reranking import Reranking
from hem.plots.reranking import plot_losses
from hem.reports.page import write_page

_MOVERS = 5


def write_reranking_report(path: str | Path, result: Reranking) -> None:
    """Write the target, who gained and lost, the cost and how evenly it falls, as one page."""
    groups = result.groups
    absent = groups[["absent_before", "absent_after"]].map("{:.0%}".format)
    items = result.items.assign(change=result.items["after"] - result.items["before"])
    risen = items.nlargest(_MOVERS, "change").query("change > 0")
    fallen = items.nsmallest(_MOVERS, "change").query("change < 0")
    write_page(
        path,
        "reranking.html",
        title=f"Re-ranking of {result.source}",
        result=result,
        shares=result.table().assign(change=(groups["after"] - groups["before"]).map(points)),
        movers=pd.concat([risen, fallen], ignore_index=True).astype({"item": "str"}),
        absent=groups[["attribute", "group"]].join(absent.set_axis(["before", "after"], axis=1)),
        losses=plot_losses(result.lists),
    )
