"""Figures of attention in recommendations. They take an audit's tables."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from hem.plots.gaps import draw_intervals, label_rows
from hem.plots.theme import GREY, INDIGO, INK, OLIVE, WINE, axes_or_new, palette, short, themed

_MAX_ROWS = 40
_MAX_LINES = _MAX_TICKS = 6
_FEW_SLICES = 4
_MAX_POINTS = 2000
_GAP = "Share minus fair share (percentage points)"
_ABOVE: dict = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": 2}
_CURVES = [(INK, "-"), *((colour, dashes) for dashes in "-:" for colour in (INDIGO, OLIVE, WINE))]


@themed
def plot_gaps(groups: pd.DataFrame, per: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw each group's gap with its interval, on the range that chance gives such a group.

    A few values of `per` stand side by side. With more, each group becomes a line.
    """
    groups, slices = _named(groups), pd.Index(groups[per].unique() if per else [""])
    few = len(slices) <= _FEW_SLICES
    widest = groups["gap"].abs().groupby(groups["key"]).max()
    shown = widest.nlargest(_MAX_ROWS // len(slices) if few else _MAX_LINES).index
    rows = groups[groups["key"].isin(shown)].sort_values("key", kind="stable")
    rest = f"\nThe {len(shown)} widest gaps of {len(widest):,} groups" * (len(shown) < len(widest))
    ends = 100 * rows[["share", "low", "high"]].sub(rows["fair_share"], axis=0)
    found = rows["verdict"].isin(["too little", "too much"])
    key: dict[str, Artist] = {}
    if few:
        names = rows["name"] + (" · " + rows[per].map(short, width=14) if per else "")
        ax, places = _rows(ax, names, rest), np.arange(len(rows))
        low, high = 100 * rows["chance_low"], 100 * rows["chance_high"]
        ax.use_sticky_edges = False
        key["range of chance"] = ax.barh(places, high - low, left=low, height=0.6, color="#DDDDDD")[
            0
        ]
        key["95% interval"] = Line2D([], [], color=INK, marker="o", markerfacecolor="white")
        draw_intervals(ax, places, ends, rows["colour"].tolist(), found.to_numpy())
    else:
        ax = axes_or_new(ax, height=3.6)
        ax.axhline(0, color=INK, linewidth=0.8)
        for _, line in rows.groupby("key"):
            colour = line["colour"].iloc[0] if rows["attribute"].nunique() == 1 else f"C{len(key)}"
            places, (gap, low, high) = slices.get_indexer(line[per]), ends.loc[line.index].T.values
            marks = {"marker": "o", "markersize": 4, "markevery": found[line.index].tolist()}
            ax.plot(places, gap, color=colour, **marks)
            ax.fill_between(places, low, high, color=colour, alpha=0.2, linewidth=0)
            key[line["name"].iloc[0]] = Line2D([], [], color=colour)
        ticks = np.arange(0, len(slices), -(-len(slices) // _MAX_TICKS))
        labels = [short(name, 16) for name in slices.astype("str")[ticks]]
        ax.set_xticks(ticks, labels, rotation=30, ha="right", rotation_mode="anchor")
        ax.set(xlabel=f"{per}{rest}", ylabel=_GAP.replace(" (", "\n("))
    key["too little or too much"] = Line2D([], [], color=INK, marker="o", linestyle="")
    ax.legend(key.values(), key, **_ABOVE)
    return ax


@themed
def plot_reranking(groups: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw each group's gap before and after re-ranking."""
    ax, places = _rows(ax, _named(groups)["name"]), np.arange(len(groups))
    before, after = (100 * (groups[when] - groups["fair_share"]) for when in ("before", "after"))
    ax.hlines(places, before, after, colors=GREY)
    ax.scatter(before, places, c="white", edgecolors=INK, zorder=3, label="before")
    ax.scatter(after, places, c=INK, marker="D", zorder=4, label="after")
    ax.legend(**_ABOVE)
    return ax


@themed
def plot_lorenz(curves: Mapping[str, pd.DataFrame], ax: Axes | None = None) -> Axes:
    """Draw named Lorenz curves beside the line of equality."""
    ax = axes_or_new(ax, height=4)
    lines = ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    for curve, (colour, dashes) in zip(curves.values(), _CURVES, strict=False):
        kept = np.unique(np.linspace(0, len(curve) - 1, _MAX_POINTS).round().astype(int))
        points = curve.to_numpy()[kept].T
        lines += ax.plot(*points, color=colour, linestyle=dashes, marker="." * (colour != INK))
    ax.set(xlabel="Share of the items, least shown first", ylabel="Share of the attention")
    ax.set(xlim=(0, 1), ylim=(0, 1))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    names = ["equality", *(short(name, 27) for name in curves)]
    ax.legend(lines, names[: len(lines)], loc="upper left")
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
