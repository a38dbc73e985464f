"""A result over a grid of parameters."""

from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes

from hem.plots.theme import GREY, axes_or_new, palette, themed

_MARKERS = "osD^vP"


@themed
def plot_study(points: pd.DataFrame, *, across: str, ax: Axes | None = None) -> Axes:
    """Draw `value` against `x`, for each `line`, with any band (`low`, `high`) and `verdict`."""
    ax = axes_or_new(ax, 2.6)
    colours = palette(points["line"])
    verdicts = points.get("verdict", pd.Series("", index=points.index)).fillna("")
    markers = dict(zip(sorted(set(verdicts)), cycle(_MARKERS), strict=False))
    is_numeric = points["x"].dtype.kind in "iuf"
    for line, rows in points.groupby("line", sort=False):
        rows, colour = rows.sort_values("x") if is_numeric else rows, colours[line]
        ax.plot(rows["x"], rows["value"], color=colour, label=line, ls="-" if is_numeric else "")
        if "low" in rows:
            band = ax.fill_between if is_numeric else ax.vlines
            band(rows["x"], rows["low"], rows["high"], color=colour, alpha=0.25)
        for verdict, alike in rows.groupby(verdicts):
            ax.plot(alike["x"], alike["value"], markers[verdict], color=colour)
    for verdict, marker in markers.items():
        ax.plot([], [], marker, color=GREY, label=verdict)
    if ax.get_legend_handles_labels()[1]:
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    ax.set_xlabel(across)
    return ax
