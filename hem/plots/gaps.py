"""Gaps between groups, and raters' severities."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from hem.plots.theme import GREY, INK, axes_or_new, palette, short, themed

MAX_ROWS = 80


def group_legend(colours: dict[str, str]) -> dict[str, list]:
    """Return `legend`'s arguments, so that a name with a leading underscore is not dropped."""
    handles = [Line2D([], [], color=colour, marker="o") for colour in colours.values()]
    return {"handles": handles, "labels": [short(group, 24) for group in colours]}


def draw_intervals(
    ax: Axes, places: np.ndarray, rows: pd.DataFrame, colours: list[str], filled: np.ndarray
) -> None:
    """Draw the first of three columns as a dot, on a line between the other two."""
    value, low, high = rows.to_numpy(dtype=float).T
    ax.hlines(places, low, high, colors=colours)
    faces = np.where(filled, colours, "white")
    ax.scatter(value, places, c=list(faces), edgecolors=colours, s=26, zorder=3)


def label_rows(ax: Axes, labels: list[str]) -> None:
    """Name the rows from the top down, and mark zero."""
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.axvline(0, color=INK, linewidth=0.8)


@themed
def plot_gaps(gaps: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw an audit's gaps and their intervals. A filled dot is a gap that the audit reports."""
    rows = gaps.dropna(subset="gap")
    title = f"The {MAX_ROWS} clearest of {len(rows)} gaps" if len(rows) > MAX_ROWS else ""
    rows = rows.nsmallest(MAX_ROWS, "p").sort_index()
    ax = axes_or_new(ax, height=0.9 + 0.22 * max(len(rows), 2))
    shades = {name: palette(groups.unique()) for name, groups in gaps.groupby("attribute")["group"]}
    colours = [shades[row.attribute][row.group] for row in rows.itertuples()]
    found = rows["verdict"].isin(["higher", "lower"]).to_numpy()
    draw_intervals(ax, np.arange(len(rows)), rows[["gap", "low", "high"]], colours, found)
    names = [f"{short(row.attribute, 14)}: {short(row.group, 22)}" for row in rows.itertuples()]
    if gaps["outcome"].nunique() > 1:
        names = [f"{short(y, 14)} · {name}" for y, name in zip(rows["outcome"], names, strict=True)]
    label_rows(ax, names)
    other = (
        short(gaps["against"].iloc[0], 20) if gaps["against"].nunique() == 1 else "the other side"
    )
    ax.set(xlabel=f"Group minus {other}", title=title)
    return ax


@themed
def plot_severity(raters: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw the raters' severities on one outcome, from mildest to strictest, with 95% intervals."""
    rows, ax = raters.sort_values("severity"), axes_or_new(ax, height=2.6)
    places, margin = np.arange(1, len(rows) + 1), 1.96 * rows["severity_error"]
    many = len(rows) > MAX_ROWS
    ends = rows["severity"] - margin, rows["severity"] + margin
    ax.vlines(places, *ends, colors=GREY, linewidth=0.8, rasterized=many)
    ax.scatter(places, rows["severity"], c=INK, s=2 if many else 14, zorder=3, rasterized=many)
    ax.axhline(0, color=INK, linewidth=0.8)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Raters, from mildest to strictest", ylabel="Marks below the usual rater")
    return ax
