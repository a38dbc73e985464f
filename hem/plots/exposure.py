"""Figures of attention in recommendations. They take an audit's tables."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from hem.plots.gaps import draw_intervals, label_rows
from hem.plots.theme import GREY, INDIGO, INK, OLIVE, WINE, axes_or_new, palette, short, themed

_MAX_ROWS = _MAX_BARS = 40
_MAX_LINES = _MAX_TICKS = 6
_FEW_SLICES = 4
_MAX_POINTS = 2000
_BAND = "#DDDDDD"
_GAP = "Share minus fair share (percentage points)"
_UNFAIR = ("too little", "too much")
_CURVES = [(INK, "-"), *((colour, dashes) for dashes in "-:" for colour in (INDIGO, OLIVE, WINE))]


@themed
def plot_gaps(groups: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw each group's gap with its interval, on the range that chance gives such a group."""
    rows = groups.nsmallest(_MAX_ROWS, "p").sort_index()
    ax, colours = group_rows(rows, ax)
    _draw_gaps(ax, rows, colours)
    if len(rows) < len(groups):
        ax.set_xlabel(f"{_GAP}\nThe {len(rows)} clearest of {len(groups):,} groups")
    return ax


@themed
def plot_slices(groups: pd.DataFrame, per: str, ax: Axes | None = None) -> Axes:
    """Draw the groups' gaps for each value of `per`: side by side if few, and else as lines."""
    slices = pd.Index(groups[per].unique())
    rows = groups.assign(colour=_colours(groups), place=slices.get_indexer(groups[per]))
    rows["name"] = pd.MultiIndex.from_frame(rows[["attribute", "group"]]).factorize()[0]
    few = len(slices) <= _FEW_SLICES
    widest = rows["gap"].abs().groupby(rows["name"]).max()
    shown = widest.nlargest(_MAX_ROWS // len(slices) if few else _MAX_LINES).index
    rows = rows[rows["name"].isin(shown)].sort_values(["name", "place"])
    rest = f"\nThe {len(shown)} widest gaps of {len(widest):,} groups" * (len(shown) < len(widest))
    if few:
        ax, _ = group_rows(rows, ax)
        labels = zip(_labels(rows), rows[per], strict=True)
        label_rows(ax, [f"{name} · {short(value, 14)}" for name, value in labels])
        _draw_gaps(ax, rows, rows["colour"].tolist())
        ax.set_xlabel(_GAP + rest)
        return ax

    ax = axes_or_new(ax, height=3.6)
    ax.axhline(0, color=INK, linewidth=0.8)
    key: dict[str, Line2D] = {}
    for label, line in rows.groupby(np.array(_labels(rows)), sort=False):
        colour = line["colour"].iloc[0] if rows["attribute"].nunique() == 1 else f"C{len(key)}"
        gap, low, high = _ends(line).to_numpy().T
        (key[label],) = ax.plot(line["place"], gap, color=colour)
        ax.fill_between(line["place"], low, high, color=colour, alpha=0.2, linewidth=0)
        found = line["verdict"].isin(_UNFAIR).to_numpy()
        ax.plot(line["place"][found], gap[found], "o", color=colour, markersize=4)
    key["too little or too much"] = Line2D([], [], color=INK, marker="o", linestyle="")
    ticks = np.arange(0, len(slices), -(-len(slices) // _MAX_TICKS))
    names = [short(name, 16) for name in slices.astype("str")[ticks]]
    ax.set_xticks(ticks, names, rotation=30, ha="right", rotation_mode="anchor")
    ax.set(xlabel=per + rest, ylabel=_GAP.replace(" (", "\n("))
    legend_above(ax, key)
    return ax


def _ends(rows: pd.DataFrame) -> pd.DataFrame:
    return 100 * rows[["share", "low", "high"]].sub(rows["fair_share"], axis=0)


def _draw_gaps(ax: Axes, rows: pd.DataFrame, colours: list[str]) -> None:
    places = np.arange(len(rows))
    low, high = 100 * rows["chance_low"], 100 * rows["chance_high"]
    ax.use_sticky_edges = False
    ax.barh(places, high - low, left=low, height=0.6, color=_BAND)
    draw_intervals(ax, places, _ends(rows), colours, rows["verdict"].isin(_UNFAIR).to_numpy())
    key = {
        "95% interval": Line2D([], [], color=INK, marker="o", markerfacecolor="white"),
        "too little or too much": Line2D([], [], color=INK, marker="o"),
        "range of chance": Patch(color=_BAND),
    }
    legend_above(ax, key)


@themed
def plot_lorenz(curves: Mapping[str, pd.DataFrame], ax: Axes | None = None) -> Axes:
    """Draw named Lorenz curves beside the line of equality."""
    ax = axes_or_new(ax, height=4)
    lines = ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    for curve, (colour, dashes) in zip(curves.values(), _CURVES, strict=False):
        points = curve.to_numpy()[_thinned(len(curve))].T
        lines += ax.plot(*points, color=colour, linestyle=dashes, marker="." * (colour != INK))
    ax.set(xlabel="Share of the items, least shown first", ylabel="Share of the attention")
    ax.set(xlim=(0, 1), ylim=(0, 1))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    names = ["equality", *(short(name, 27) for name in curves)]
    ax.legend(lines, names[: len(lines)], loc="upper left")
    return ax


@themed
def plot_scores(items: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw each item's score, from the highest down, against its fair score."""
    ax = axes_or_new(ax)
    kept = _thinned(len(items))
    items, places = items.sort_values("score", ascending=False, kind="stable").iloc[kept], kept + 1
    if len(items) <= _MAX_BARS:
        names = [short(name, 16) for name in items["item"]]
        ax.bar(places, items["score"], color=GREY, label="score")
        ax.set_xticks(places, names, rotation=0 if sum(map(len, names)) < 40 else 90)
        ax.grid(axis="x", visible=False)
    else:
        ax.fill_between(places, items["score"], color=GREY, linewidth=0, label="score")
    if items["fair_score"].round(9).nunique() == 1:
        ax.axhline(items["fair_score"].iloc[0], color=INK, linestyle="--", label="fair score")
    else:
        ax.plot(
            places, items["fair_score"], ".", color=INK, ms=3, label="fair score", rasterized=True
        )
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    ax.set(xlabel="Items, from the most attention to the least", ylabel="Score", ylim=(0, None))
    ax.legend(loc="upper right")
    return ax


def group_rows(rows: pd.DataFrame, ax: Axes | None) -> tuple[Axes, list[str]]:
    """Return axes with a named row for each group, and the groups' colours."""
    ax = axes_or_new(ax, height=1.3 + 0.24 * len(rows))
    label_rows(ax, _labels(rows))
    ax.set_xlabel(_GAP, loc="right")
    return ax, _colours(rows)


def legend_above(ax: Axes, key: dict) -> None:
    """Put a legend of these labels and marks above the axes."""
    ax.legend(key.values(), key, loc="lower right", bbox_to_anchor=(1, 1), ncols=2)


def _labels(rows: pd.DataFrame) -> list[str]:
    """An intersection's name already says what it crosses."""
    names = rows[["attribute", "group"]].itertuples(index=False)
    return [short(g) if " × " in a else f"{short(a, 12)}: {short(g, 18)}" for a, g in names]


def _colours(rows: pd.DataFrame) -> list[str]:
    colours = {a: palette(part) for a, part in rows["group"].groupby(rows["attribute"])}
    names = rows[["attribute", "group"]].itertuples(index=False)
    return [INK if " × " in a else colours[a][g] for a, g in names]


def _thinned(size: int) -> np.ndarray:
    return np.unique(np.linspace(0, size - 1, _MAX_POINTS).round().astype(int))
