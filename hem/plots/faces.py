"""Figures that explain HEM_ges, and test it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from hem.metric.gesture import farthest_pair
from hem.metric.windows import Windows
from hem.plots.theme import GREY, HEM_COLOURS, INDIGO, INK, axes_or_new, panels, themed

_COLOUR = HEM_COLOURS["hem_ges"]


def clock(seconds: float) -> str:
    """Return a time as a video player shows it.

    Examples
    --------
    >>> clock(75), clock(3725)
    ('1:15', '1:02:05')
    """
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes > 59 else f"{minutes}:{rest:02}"
    )


@themed
def plot_timeline(windows: Windows, ax: Axes | None = None) -> Axes:
    """Draw each window's distance from the first of the two farthest ones, and mark both."""
    ax = axes_or_new(ax, height=2.7)
    largest, a, b = farthest_pair(windows.patterns)
    distances = np.linalg.norm(windows.patterns - windows.patterns[a], axis=1)
    line = pd.Series(distances, windows.starts).reindex(np.union1d(windows.starts, windows.skipped))
    ax.plot(line, color=_COLOUR, marker="." if len(line) < 200 else "")
    ax.plot(windows.starts[[a, b]], [0, largest], "o", color=INK, label="the two most different")
    if len(windows.skipped):
        ax.plot(windows.skipped, 0 * windows.skipped, "x", color=GREY, label="skipped")
    ax.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 1.5, 3, 6, 10], integer=True))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: clock(seconds)))
    ax.set(xlabel="Start of the window", ylabel=f"Distance from {clock(windows.starts[a])}")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return ax


@themed
def plot_moments(windows: Windows) -> Figure:
    """Draw the correlations of the two most different windows."""
    figure, axes = panels(2, height=3.0, sharey=True)
    numbers = [unit.removeprefix("AU").removesuffix("_r").lstrip("0") for unit in windows.units]
    matrices = windows.correlations
    for ax, place in zip(axes, farthest_pair(windows.patterns)[1:], strict=True):
        image = ax.imshow(matrices[place], cmap="RdBu_r", vmin=-1, vmax=1)
        start = windows.starts[place]
        ax.set(title=f"{clock(start)} to {clock(start + windows.length)}", xlabel="Action unit")
        ax.set_xticks(range(len(numbers)), numbers, fontsize=7, rotation=90)
        ax.set_yticks(range(len(numbers)), numbers, fontsize=7)
        ax.grid(visible=False)
    axes[0].set_ylabel("Action unit")
    figure.colorbar(image, ax=axes, label="Correlation", shrink=0.8)
    return figure


@themed
def plot_embedding(
    places: pd.DataFrame, speakers: Mapping[str, Windows], ax: Axes | None = None
) -> Axes:
    """Draw the windows of two speakers where t-SNE puts them."""
    ax = axes_or_new(ax)
    for (name, windows), colour, marker in zip(
        speakers.items(), (INDIGO, _COLOUR), "o^", strict=True
    ):
        label = f"{name}: HEM_ges = {farthest_pair(windows.patterns)[0]:.2f}"
        x, y = places.loc[name].to_numpy().T
        ax.scatter(x, y, s=18, color=colour, marker=marker, label=label)
    ax.set(xlabel="t-SNE 1", ylabel="t-SNE 2", xticks=[], yticks=[])
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return ax


@themed
def plot_trial(trial: pd.DataFrame, xlabel: str, ax: Axes | None = None) -> Axes:
    """Draw the median and quartiles of `change` along the first column, by the second."""
    ax = axes_or_new(ax, height=2.9)
    along, by = trial.columns[:2]
    for (name, rows), colour in zip(trial.groupby(by, sort=False), (_COLOUR, INDIGO), strict=True):
        quartiles = rows.groupby(along)["change"].quantile([0.25, 0.5, 0.75]).unstack()
        ax.fill_between(quartiles.index, quartiles[0.25], quartiles[0.75], color=colour, alpha=0.2)
        ax.plot(quartiles[0.5], "o-", color=colour, label=name)
    ax.axhline(0, color=GREY, linewidth=1)
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.set(xlabel=xlabel, ylabel="Change in the value", xticks=quartiles.index)
    if quartiles.index.max() < 1:
        ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return ax
