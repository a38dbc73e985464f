"""Figures that describe a dataset."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hem.plots.theme import GREY, HEM_NAMES, INK, axes_or_new, panels, short, themed


@themed
def plot_cohort_path(path: pd.Series, ax: Axes | None = None) -> Axes:
    """Draw the number of talks that each step of the outlier rule leaves."""
    ax = axes_or_new(ax, height=4.4)
    trims = [f"top 1% of {HEM_NAMES.get(step, step)} cut" for step in path.index[2:]]
    bars = ax.barh([*path.index[:2], *trims], path, color=[INK, *[GREY] * (len(path) - 2), INK])
    ax.bar_label(bars, fmt="{:,.0f}", padding=3, fontsize=9)
    ax.set(xlabel="Talks left", xlim=(0, 1.1 * path.max()), ylim=(len(path) - 0.4, -0.6))
    ax.grid(axis="y", visible=False)
    return ax


@themed
def plot_rating_distributions(shares: pd.DataFrame, *, unit: str, plural: str) -> Figure:
    """Draw a histogram of each rating, with the median that splits it into labels."""
    figure, axes = panels(shares.shape[1], height=2.0)
    for ax, (rating, values) in zip(axes, shares.items(), strict=True):
        ax.hist(values, bins=min(30, max(5, len(values) // 8)), color=GREY)
        ax.axvline(values.median(), color=INK, linestyle="--")
        ax.set_title(short(rating, 26))
    figure.supxlabel(unit, fontsize=10)
    figure.supylabel(f"Number of {plural}", fontsize=10)
    return figure
