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
