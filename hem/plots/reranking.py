"""What a re-ranking changed."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from hem.plots.theme import GREY, INK, axes_or_new, short, themed


@themed
def plot_reranking(groups: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw each group's gap before and after re-ranking."""
    ax = axes_or_new(ax, height=1.3 + 0.3 * len(groups))
    places = np.arange(len(groups))
    before, after = (100 * (groups[when] - groups["fair_share"]) for when in ("before", "after"))
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.hlines(places, before, after, colors=GREY)
    ax.scatter(before, places, c="white", edgecolors=INK, zorder=3, label="before")
    ax.scatter(after, places, c=INK, marker="D", zorder=4, label="after")
    names = groups[["attribute", "group"]].itertuples(index=False)
    ax.set_yticks(places, [f"{short(a, 14)}: {short(g, 22)}" for a, g in names])
    ax.set(ylim=(len(groups) - 0.5, -0.5), xlabel="Share minus fair share (percentage points)")
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2)
    return ax


@themed
def plot_losses(lists: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw the NDCG that each list loses, from the least affected list to the most."""
    ax = axes_or_new(ax, height=2.6)
    parts = np.linspace(0, 1, 501)
    lost = (lists["ndcg_before"] - lists["ndcg_after"]).fillna(0).quantile(parts)
    ax.fill_between(100 * parts, 100 * lost, color=GREY, linewidth=0)
    ax.set(xlabel="Lists, from the least affected (%)", ylabel="NDCG lost (% of the best)")
    ax.set_xlim(0, 100)
    return ax
