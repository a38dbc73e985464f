"""Gaps and rates by group."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hem.plots.theme import GREY, INK, axes_or_new, palette, panels, short, themed
from hem.ratings.verdicts import is_found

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
    ax = axes_or_new(ax, height=1.1 + 0.24 * max(len(rows), 2))
    colours = rows["group"].map(palette(gaps["group"].unique())).tolist()
    places = np.arange(len(rows))
    draw_intervals(ax, places, rows[["gap", "low", "high"]], colours, is_found(rows["verdict"]))
    names = rows[["outcome", "attribute", "group"]].itertuples(index=False)
    label_rows(ax, [f"{short(y, 18)} · {short(a, 14)}: {short(g, 26)}" for y, a, g in names])
    ax.set(xlabel="Group minus everyone else", title=title)
    return ax


@themed
def plot_group_gaps(gaps: pd.DataFrame, *, coloured: bool = True) -> Figure:
    """Draw a panel for each label, with every group's gap. A filled dot is a reported gap."""
    by_outcome = gaps.groupby("outcome", sort=False)
    height = 0.6 + 0.22 * len(gaps) / by_outcome.ngroups
    figure, axes = panels(by_outcome.ngroups, height=height, sharex=True, sharey=True)
    for ax, (outcome, rows) in zip(axes, by_outcome, strict=True):
        names = [short(group, 30) for group in rows["group"]]
        colours = [INK] * len(rows)
        if coloured:
            colours = rows["group"].map(palette(rows["group"].unique())).tolist()
            names = [f"{short(r.attribute, 12)}: {short(r.group, 18)}" for r in rows.itertuples()]
        ends = rows[["gap", "low", "high"]]
        draw_intervals(ax, np.arange(len(rows)), ends, colours, is_found(rows["verdict"]))
        label_rows(ax, names)
        ax.set_title(short(outcome, 18))
    figure.supxlabel("Rate of the label: group minus everyone else", fontsize=10)
    return figure


@themed
def plot_reference_gaps(gaps: pd.DataFrame, *, unit: str) -> Figure:
    """Draw a panel for each attribute, with its reference group's gap in each outcome."""
    by_attribute = gaps.groupby("attribute", sort=False)
    height = 0.9 + 0.24 * gaps["outcome"].nunique()
    figure, axes = panels(by_attribute.ngroups, columns=2, height=height, sharex=True, sharey=True)
    for ax, (attribute, rows) in zip(axes, by_attribute, strict=True):
        group = rows["group"].iloc[0]
        colours = [palette([group])[group]] * len(rows)
        ends = rows[["gap", "low", "high"]]
        draw_intervals(ax, np.arange(len(rows)), ends, colours, is_found(rows["verdict"]))
        label_rows(ax, [short(outcome, 22) for outcome in rows["outcome"]])
        ax.set_title(f"{short(attribute, 16)}: {short(group, 16)} minus the rest")
    figure.supxlabel(unit, fontsize=10)
    return figure


@themed
def plot_rates(rates: pd.DataFrame) -> Figure:
    """Draw a panel for each attribute, with each group's rate of each label (Figure 4)."""
    by_attribute = rates.groupby("attribute", sort=False)
    outcomes = list(rates["outcome"].unique())
    height = 1.4 + 0.36 * len(outcomes)
    figure, axes = panels(by_attribute.ngroups, columns=2, height=height, sharex=True, sharey=True)
    for ax, (attribute, rows) in zip(axes, by_attribute, strict=True):
        colours = palette(rows["group"].unique())
        offsets = dict(zip(colours, np.linspace(-0.14, 0.14, len(colours)), strict=True))
        places = rows["outcome"].map(outcomes.index) + rows["group"].map(offsets)
        ends = rows[["rate", "rate_low", "rate_high"]]
        draw_intervals(ax, places, ends, rows["group"].map(colours).tolist(), ends["rate"].notna())
        ax.set_yticks(range(len(outcomes)), [short(outcome, 22) for outcome in outcomes])
        ax.set_ylim(len(outcomes) - 0.5, -0.5)
        ax.legend(
            **group_legend(colours),
            title=short(attribute),
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=2,
        )
    figure.supxlabel("Rate of the label, with its 95% interval", fontsize=10)
    return figure


@themed
def plot_adjusted_gaps(gaps: pd.DataFrame) -> Figure:
    """Draw how each reference gap changes as more is held equal: a row a step, a panel a label."""
    steps = list(gaps["held_equal"].unique())
    colours = palette(gaps["group"].unique())
    offsets = dict(zip(colours, np.linspace(-0.15, 0.15, len(colours) + 2)[1:-1] * 2, strict=True))
    by_outcome = gaps.groupby("outcome", sort=False)
    height = 0.7 + 0.36 * len(steps)
    figure, axes = panels(by_outcome.ngroups, height=height, sharex=True, sharey=True)
    for ax, (outcome, rows) in zip(axes, by_outcome, strict=True):
        places = rows["held_equal"].map(steps.index) + rows["group"].map(offsets)
        shades = [colours.get(group, GREY) for group in rows["group"]]
        draw_intervals(ax, places, rows[["gap", "low", "high"]], shades, is_found(rows["verdict"]))
        label_rows(ax, steps)
        ax.set_title(short(outcome, 22))
    figure.legend(**group_legend(colours), loc="outside upper center", ncols=4)
    figure.supxlabel("Rate of the label: reference group minus everyone else", fontsize=10)
    return figure
