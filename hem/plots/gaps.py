"""Gaps between groups, and raters' severities."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from hem.plots.theme import GREY, INK, axes_or_new, palette, panels, short, themed

MAX_ROWS = 60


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
    """Draw an audit's gaps and their intervals. A filled dot is a gap that the audit reports.

    Without `ax`, each outcome gets a panel, and the first is returned.
    """
    shades = {name: palette(groups.unique()) for name, groups in gaps.groupby("attribute")["group"]}
    rows = gaps.dropna(subset="gap")
    keys = ["outcome"] * (ax is not None and rows["outcome"].nunique() > 1) + ["attribute", "group"]
    clearest = rows.groupby(keys, sort=False)["p"].min()
    lines = clearest.index[clearest.rank(method="first") <= MAX_ROWS]
    rows = rows.assign(place=lines.get_indexer(pd.MultiIndex.from_frame(rows[keys])))
    rows, height = rows[rows["place"] >= 0], 0.55 + 0.2 * max(len(lines), 2)
    parts = (
        [rows] if ax or rows.empty else [part for _, part in rows.groupby("outcome", sort=False)]
    )
    labels = [
        ": ".join([*(short(n, 11) for n in names), short(group, 26)]) for *names, group in lines
    ]
    shared = {"sharex": bool(rows["binary"].all()), "sharey": True}
    axes = [ax] if ax else panels(len(parts), height=height, **shared)[1]
    for panel, part in zip(axes, parts, strict=True):
        colours = [shades[row.attribute][row.group] for row in part.itertuples()]
        found = part["verdict"].isin(["higher", "lower"]).to_numpy()
        draw_intervals(panel, part["place"], part[["gap", "low", "high"]], colours, found)
        label_rows(panel, labels)
        panel.set_title(short(part["outcome"].iloc[0], 22) if len(parts) > 1 else "")
        panel.locator_params(axis="x", nbins=4)
    cut = f" (the {MAX_ROWS} clearest)" if len(clearest) > MAX_ROWS else ""
    other = "the reference group" if "reference" in set(gaps["verdict"]) else "everyone else"
    (ax.set_xlabel if ax else axes[0].figure.supxlabel)(f"Group minus {other}{cut}")
    return axes[0]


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
