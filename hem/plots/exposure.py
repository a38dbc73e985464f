"""Figures of attention in recommendations."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from hem.exposure.inequality import lorenz
from hem.exposure.reranking import Reranking
from hem.exposure.result import UNFAIR, ExposureAudit
from hem.plots.gaps import draw_intervals, label_rows
from hem.plots.theme import GREY, INDIGO, INK, OLIVE, WINE, axes_or_new, palette, short, themed

_MAX_GROUPS = 40
_MAX_BARS = 40
_BAND = "#DDDDDD"
_GAP = "Share minus fair share, in percentage points"
_ATTRIBUTES = [(INDIGO, "-"), (OLIVE, "-"), (WINE, "-"), (INDIGO, ":"), (OLIVE, ":"), (WINE, ":")]


@themed
def plot_gaps(audit: ExposureAudit, ax: Axes | None = None) -> Axes:
    """Draw each group's gap with its interval, on the range that chance gives such a group."""
    rows = audit.judged.nsmallest(_MAX_GROUPS, "p").sort_index()
    ax, colours = _group_rows(rows, ax)
    _draw_gaps(ax, rows, colours)
    if len(rows) < len(audit.judged):
        ax.set_xlabel(f"{_GAP}\n(the {len(rows)} clearest of {len(audit.judged):,} groups)")
    return ax


@themed
def plot_gap_series(rows: pd.DataFrame, labels: list[str], ax: Axes | None = None) -> Axes:
    """Draw rows from several audits as `plot_gaps` does, under labels of their own."""
    ax = axes_or_new(ax, height=1.3 + 0.3 * len(rows))
    label_rows(ax, labels)
    ax.set_xlabel(_GAP)
    _draw_gaps(ax, rows, rows["group"].map(palette(rows["group"])).tolist())
    return ax


def _draw_gaps(ax: Axes, rows: pd.DataFrame, colours: list[str]) -> None:
    places = np.arange(len(rows))
    low, high = 100 * rows["chance_low"], 100 * rows["chance_high"]
    ax.use_sticky_edges = False
    ax.barh(places, high - low, left=low, height=0.6, color=_BAND)
    ends = 100 * rows[["share", "low", "high"]].sub(rows["fair_share"], axis=0)
    draw_intervals(ax, places, ends, colours, rows["verdict"].isin(UNFAIR).to_numpy())
    key = {
        "95% interval": Line2D([], [], color=INK, marker="o", markerfacecolor="white"),
        "too little or too much": Line2D([], [], color=INK, marker="o"),
        "range of chance": Patch(color=_BAND),
    }
    _legend_above(ax, key)


@themed
def plot_reranking(result: Reranking, ax: Axes | None = None) -> Axes:
    """Draw each group's gap before and after re-ranking."""
    rows = result.groups
    ax, colours = _group_rows(rows, ax)
    places = np.arange(len(rows))
    before, after = (100 * (rows[when] - rows["fair_share"]) for when in ("before", "after"))
    ax.hlines(places, before, after, colors=colours)
    ax.scatter(before, places, c="white", edgecolors=colours, zorder=3)
    ax.scatter(after, places, c=colours, marker="D", zorder=4)
    key = {
        "before": Line2D([], [], color=INK, marker="o", markerfacecolor="white", linestyle=""),
        "after": Line2D([], [], color=INK, marker="D", linestyle=""),
    }
    _legend_above(ax, key)
    return ax


@themed
def plot_lorenz(audit: ExposureAudit, ax: Axes | None = None) -> Axes:
    """Draw the Lorenz curve of the items, and of each attribute's groups weighted by their size."""
    ax = _lorenz_axes(ax, "Share of the items, least shown first")
    curve = lorenz(audit.known["score"])
    curve = curve.iloc[np.unique(np.linspace(0, len(curve) - 1, 2000).astype(int))]
    lines = ax.plot(curve["population"], curve["share"], color=INK)
    _group_curves(ax, audit, {"single items": lines[0]}, by_size=True)
    return ax


@themed
def plot_lorenz_of_totals(audit: ExposureAudit, ax: Axes | None = None) -> Axes:
    """Draw the Lorenz curve of each attribute's group totals, which ignores the groups' sizes."""
    ax = _lorenz_axes(ax, "Share of the groups, lowest total first")
    _group_curves(ax, audit, {}, by_size=False)
    return ax


@themed
def plot_scores(audit: ExposureAudit, ax: Axes | None = None) -> Axes:
    """Draw each item's score, from the highest down, against its fair score."""
    ax = axes_or_new(ax, height=3.2)
    items = audit.known.sort_values("score", ascending=False, kind="stable")
    places = np.arange(1, len(items) + 1)
    if len(items) <= _MAX_BARS:
        names = [short(name, 16) for name in items["item"]]
        ax.bar(places, items["score"], color=GREY, label="score")
        ax.set_xticks(places, names, rotation=0 if sum(map(len, names)) < 50 else 90)
        ax.grid(axis="x", visible=False)
    else:
        kept = np.unique(np.linspace(0, len(items) - 1, 2000).astype(int))
        items, places = items.iloc[kept], places[kept]
        ax.fill_between(places, items["score"], color=GREY, linewidth=0, label="score")
    if items["fair_score"].round(9).nunique() == 1:
        ax.axhline(items["fair_score"].iloc[0], color=INK, linestyle="--", label="fair score")
    else:
        ax.plot(places, items["fair_score"], ".", color=INK, markersize=3, label="fair score")
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    ax.set(xlabel="Items, from the most attention to the least", ylabel="Score", ylim=(0, None))
    ax.legend(loc="upper right")
    return ax


def _group_rows(rows: pd.DataFrame, ax: Axes | None) -> tuple[Axes, list[str]]:
    """Return axes with a named row for each group, and the groups' colours."""
    ax = axes_or_new(ax, height=1.3 + 0.3 * len(rows))
    names = rows[["attribute", "group"]].itertuples(index=False)
    # An intersection's name already says what it crosses, and has no colour of its own.
    label_rows(
        ax, [short(g) if " × " in a else f"{short(a, 14)}: {short(g, 22)}" for a, g in names]
    )
    ax.set_xlabel(_GAP)
    single = rows["group"][~rows["attribute"].str.contains(" × ")]
    return ax, single.map(palette(single)).reindex(rows.index).fillna(INK).tolist()


def _legend_above(ax: Axes, key: dict) -> None:
    ax.legend(key.values(), key, loc="lower right", bbox_to_anchor=(1, 1), ncols=len(key))


def _lorenz_axes(ax: Axes | None, xlabel: str) -> Axes:
    ax = axes_or_new(ax, height=4.2)
    ax.set(xlabel=xlabel, ylabel="Share of the attention", xlim=(0, 1), ylim=(0, 1))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return ax


def _group_curves(ax: Axes, audit: ExposureAudit, key: dict, *, by_size: bool) -> None:
    (equality,) = ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    single = audit.judged[~audit.judged["attribute"].str.contains(" × ")]
    attributes = single.groupby("attribute", sort=False)
    for (attribute, rows), (colour, dashes) in zip(attributes, _ATTRIBUTES, strict=False):
        curve = lorenz(rows["score"], sizes=rows["items"] if by_size else None)
        (line,) = ax.plot(*curve.to_numpy().T, color=colour, linestyle=dashes, marker=".")
        key[f"by {short(attribute, 24)}"] = line
    ax.legend([equality, *key.values()], ["equality", *key], loc="upper left")
