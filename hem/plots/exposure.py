"""Figures of attention in recommendations. They take an audit's tables."""

from collections.abc import Mapping
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from hem.plots.gaps import draw_intervals, label_rows
from hem.plots.theme import GREY, INDIGO, INK, OLIVE, WINE, axes_or_new, palette, short, themed

_MAX_ROWS, _MAX_LINES, _MAX_TICKS, _FEW_SLICES = 40, 6, 6, 4
_GAP = "Share minus fair share (percentage points)"
_ABOVE: dict = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": 2}


@themed()
def plot_gaps(groups: pd.DataFrame, per: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw each group's gap with its interval, on the range that chance gives such a group.

    A few values of `per` stand side by side. With more, each group becomes a line.
    """
    rows, slices = _named(groups), pd.Index(groups[per].unique() if per else [""])
    few = len(slices) <= _FEW_SLICES
    widest = rows["gap"].abs().groupby(rows["key"]).max()
    shown = widest.nlargest(_MAX_ROWS // len(slices) if few else _MAX_LINES).index
    rows = rows[rows["key"].isin(shown)].sort_values("key", kind="stable")
    rest = f"\nThe {len(shown)} widest gaps of {len(widest):,} groups" * (len(shown) < len(widest))
    ends = 100 * rows[["share", "low", "high"]].sub(rows["fair_share"], axis=0)
    found = rows["verdict"].isin(["too little", "too much"])
    if few:
        names = rows["name"] + (" · " + rows[per].map(short, width=14) if per else "")
        ax, places = _rows(ax, names, rest), np.arange(len(rows))
        low, high = 100 * rows["chance_low"], 100 * rows["chance_high"]
        ax.use_sticky_edges = False
        ax.barh(places, high - low, left=low, height=0.6, color="#DDDDDD", label="range of chance")
        draw_intervals(ax, places, ends, rows["colour"].tolist(), found.to_numpy())
        ax.plot([], [], "o-", color=INK, markerfacecolor="white", label="95% interval")
    else:
        ax = axes_or_new(ax, height=3.6)
        ax.axhline(0, color=INK, linewidth=0.8)
        for number, (_, line) in enumerate(rows.groupby("key")):
            colour = line["colour"].iloc[0] if rows["attribute"].nunique() == 1 else f"C{number}"
            places, (gap, low, high) = slices.get_indexer(line[per]), ends.loc[line.index].T.values
            marks = {"marker": "o", "markersize": 4, "markevery": found[line.index].tolist()}
            ax.plot(places, gap, color=colour, **marks)
            ax.fill_between(places, low, high, color=colour, alpha=0.2, linewidth=0)
            ax.plot([], [], color=colour, label=f" {line['name'].iloc[0]}")  # A "_" would hide it.
        ticks = np.arange(0, len(slices), -(-len(slices) // _MAX_TICKS))
        labels = [short(name, 16) for name in slices.astype("str")[ticks]]
        ax.set_xticks(ticks, labels, rotation=30, ha="right", rotation_mode="anchor")
        ax.set(xlabel=f"{per}{rest}", ylabel=_GAP.replace(" (", "\n("))
    ax.plot([], [], "o", color=INK, label="too little or too much")
    ax.legend(**_ABOVE)
    return ax


@themed()
def plot_reranking(groups: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw each group's gap before and after re-ranking."""
    ax, places = _rows(ax, _named(groups)["name"]), np.arange(len(groups))
    before, after = (100 * (groups[when] - groups["fair_share"]) for when in ("before", "after"))
    ax.hlines(places, before, after, colors=GREY)
    ax.scatter(before, places, c="white", edgecolors=INK, zorder=3, label="before")
    ax.scatter(after, places, c=INK, marker="D", zorder=4, label="after")
    ax.legend(**_ABOVE)
    return ax


@themed()
def plot_lorenz(curves: Mapping[str, pd.DataFrame], ax: Axes | None = None) -> Axes:
    """Draw named Lorenz curves beside the line of equality."""
    ax = axes_or_new(ax, height=4)
    ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1, label="equality")
    styles = product(["-", ":"], [INK, INDIGO, OLIVE, WINE])  # Colours that no group has.
    for (name, curve), (dashes, colour) in zip(curves.items(), styles, strict=False):
        ax.plot(curve["population"], curve["share"], dashes, color=colour, label=short(name, 27))
    ax.set(xlabel="Share of the items, least shown first", ylabel="Share of the attention")
    ax.set(xlim=(0, 1), ylim=(0, 1))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    ax.legend(loc="upper left")
    return ax


def _rows(ax: Axes | None, names: pd.Series, remark: str = "") -> Axes:
    ax = axes_or_new(ax, height=1.3 + 0.24 * len(names))
    label_rows(ax, names.tolist())
    ax.set_xlabel(_GAP + remark, loc="right")
    return ax


def _named(groups: pd.DataFrame) -> pd.DataFrame:
    """Add each group's number, name and colour. An intersection's name says what it crosses."""
    pairs = pd.MultiIndex.from_frame(groups[["attribute", "group"]])
    colours = {name: palette(part) for name, part in groups.groupby("attribute")["group"]}
    return groups.assign(
        key=pairs.factorize()[0],
        name=[short(g) if " × " in a else f"{short(a, 12)}: {short(g, 18)}" for a, g in pairs],
        colour=[INK if " × " in a else colours[a][g] for a, g in pairs],
    )
