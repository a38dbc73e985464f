"""Gaps between groups, and raters' severities."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from hem.plots.theme import GREY, INK, axes_or_new, palette, panels, short, themed

MAX_ROWS = 60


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


@themed()
def plot_gaps(gaps: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw an audit's gaps, in `ax` or a panel for each outcome. A filled dot is one it reports."""
    shades = {name: palette(groups.unique()) for name, groups in gaps.groupby("attribute")["group"]}
    rows, outcomes = gaps.dropna(subset="gap"), gaps["outcome"].unique()
    keys = ["outcome", "attribute", "group"] if ax and len(outcomes) > 1 else ["attribute", "group"]
    clearest = rows.groupby(keys, sort=False)["p"].min()
    lines = clearest.index[clearest.rank(method="first") <= MAX_ROWS]
    rows = rows.merge(lines.to_frame(index=False).reset_index(names="place"))
    labels = [": ".join([*(short(n, 11) for n in names), short(g, 26)]) for *names, g in lines]
    height, same_scale = 0.55 + 0.2 * max(len(lines), 2), bool(gaps["binary"].all())
    axes = [ax] if ax else panels(len(outcomes), height=height, sharex=same_scale, sharey=True)[1]
    for panel, outcome in zip(axes, outcomes, strict=False):
        part = rows if ax else rows[rows["outcome"] == outcome]
        colours = [shades[row.attribute][row.group] for row in part.itertuples()]
        found = part["verdict"].isin(["higher", "lower"]).to_numpy()
        draw_intervals(panel, part["place"], part[["gap", "low", "high"]], colours, found)
        label_rows(panel, labels)
        panel.set_title(short(outcome, 22) if len(axes) > 1 else "")
        panel.locator_params(axis="x", nbins=4)
    cut = f" (the {MAX_ROWS} clearest)" if len(clearest) > MAX_ROWS else ""
    other = "the reference group" if "reference" in set(gaps["verdict"]) else "everyone else"
    (ax.set_xlabel if ax else axes[0].figure.supxlabel)(f"Group minus {other}{cut}")
    return axes[0]


@themed()
def plot_severity(raters: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw the raters' severities on one outcome, from mildest to strictest, with 95% intervals."""
    rows, ax = raters.sort_values("severity"), axes_or_new(ax, height=2.6)
    style: dict = {"fmt": ".", "color": INK, "ecolor": GREY, "rasterized": len(rows) > MAX_ROWS}
    ax.errorbar(range(len(rows)), rows["severity"], 1.96 * rows["severity_error"], lw=0.8, **style)
    ax.axhline(0, color=INK, linewidth=0.8)
    ax.set(xlabel="Raters, from mildest to strictest", ylabel="Marks below the usual", xticks=[])
    return ax
