"""Figures that explain HEM_tr, and test it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hem.metric.verbal import TypicalFit, volume
from hem.plots.theme import GREY, HEM_COLOURS, INK, axes_or_new, panels, themed
from hem.studies.stability import spearman
from hem.wording import signed

_COLOUR = HEM_COLOURS["hem_tr"]


@themed
def plot_similarity(fit: TypicalFit, n_eigenvalues: int = 5) -> Figure:
    """Draw the topics' similarity matrix, and its eigenvalues with those that count in colour."""
    figure, (left, right) = panels(2, height=2.7)
    size = len(fit.words)
    square = (0.5, size + 0.5, size + 0.5, 0.5)
    lowest = min(fit.similarity.min(), 0)
    figure.colorbar(left.imshow(fit.similarity, cmap="Purples", vmin=lowest, extent=square))
    left.set(title="Similarity U of the topics", xlabel="Topic", ylabel="Topic")
    left.grid(visible=False)
    colours = [_COLOUR if place < n_eigenvalues else GREY for place in range(size)]
    bars = right.bar(np.arange(1, size + 1), fit.eigenvalues, color=colours)
    if size <= 12:
        right.bar_label(
            bars,
            [f"{v:.2f}" for v in fit.eigenvalues[:n_eigenvalues]] + [""] * (size - n_eigenvalues),
            fontsize=8,
        )
    title = f"Product of the top {n_eigenvalues}: {fit.volume:.3g}"
    right.set(title=title, xlabel="Rank", ylabel="Eigenvalue of U", xlim=square[:2])
    right.grid(axis="x", visible=False)
    for axis in (left.xaxis, left.yaxis, right.xaxis):
        axis.set_major_locator(MaxNLocator(10, integer=True))
    return figure


@themed
def plot_volume(degrees: tuple[float, ...] = (15, 45, 90)) -> Figure:
    """Draw the area that two topics of unit length span, as the angle between them opens."""
    figure, axes = panels(len(degrees), height=1.5)
    for ax, angle in zip(axes, degrees, strict=True):
        a, b = pair = np.array([[1, 0], [np.cos(np.radians(angle)), np.sin(np.radians(angle))]])
        ax.fill(*np.array([(0, 0), a, a + b, b]).T, color=_COLOUR, alpha=0.25, linewidth=0)
        for tip in pair:
            arrow = {"arrowstyle": "-|>", "color": INK, "shrinkA": 0, "shrinkB": 0}
            ax.annotate("", tip, (0, 0), arrowprops=arrow)
        ax.set(xlim=(-0.1, 2.05), ylim=(-0.1, 1.1), aspect="equal")
        ax.set_title(f"{angle:g}° apart\nproduct {volume(pair, 2):.2f}", loc="left")
        ax.set_axis_off()
    return figure


@themed
def plot_restarts(volumes: Mapping[str, np.ndarray], ax: Axes | None = None) -> Axes:
    """Draw the volume of each restart of some talks, and their means."""
    ax = axes_or_new(ax, height=2.6)
    for row, values in enumerate(volumes.values()):
        spread = np.linspace(-0.18, 0.18, len(values))
        ax.scatter(values, row + spread, s=14, color=GREY, label="" if row else "one fit")
        ax.vlines(values.mean(), row - 0.32, row + 0.32, _COLOUR, lw=3, label="" if row else "mean")
    ax.set_yticks(range(len(volumes)), list(volumes))
    ax.set(xlabel="HEM_tr")
    ax.grid(axis="y", visible=False)
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return ax


@themed
def plot_agreement(agreement: pd.DataFrame, metric: str, ax: Axes | None = None) -> Axes:
    """Draw rank correlations with the usual settings, as `rank_agreement` gives them."""
    ax = axes_or_new(ax, height=0.9 + 0.3 * len(agreement))
    rows = np.arange(len(agreement))
    ax.hlines(rows, agreement["low"], agreement["high"], HEM_COLOURS[metric])
    ax.plot(agreement["rho"], rows, "o", color=HEM_COLOURS[metric])
    ax.axvline(1, color=GREY, linewidth=1)
    ax.set_yticks(rows, agreement.index)
    left = np.nanmin([0, agreement["low"].min()]) - 0.03
    ax.set(xlim=(left, 1.03), ylim=(len(rows) - 0.5, -0.5))
    ax.set_xlabel("Rank correlation with the usual settings")
    return ax


@themed
def plot_against(values: pd.Series, others: pd.DataFrame, metric: str, name: str) -> Figure:
    """Draw a metric against each of some other columns, with their rank correlation."""
    figure, axes = panels(others.shape[1], height=2.6, sharey=True)
    for ax, (label, other) in zip(axes, others.items(), strict=True):
        x, y = pd.concat([other, values], axis=1).dropna().to_numpy(float).T
        ax.scatter(x, y, s=9, alpha=0.4, color=HEM_COLOURS[metric], linewidths=0)
        ax.set(xlabel=label, title=f"Rank correlation {signed(spearman(other, values), 2)}")
    axes[0].set_ylabel(name)
    return figure
