"""Figures that explain a talk's scores."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hem.plots.theme import GREY, HEM_COLOURS, HEM_NAMES, INK, axes_or_new, panels, short, themed

_LENGTHS = {
    "hem_tr": ("content_words", "Length, in content words"),
    "hem_ges": ("windows", "Length, in usable windows"),
}


@themed
def plot_places(talks: pd.DataFrame, peers: pd.DataFrame, among: str) -> Figure:
    """Draw each metric against length: the talks in colour, and their peers in grey."""
    metrics = [m for m in _LENGTHS if talks[m].count() and peers[m].count() > 1]
    metrics = metrics or [talks[list(_LENGTHS)].count().idxmax()]
    figure, axes = panels(len(metrics), columns=1, height=2.2)
    for ax, metric in zip(axes, metrics, strict=True):
        length, label = _LENGTHS[metric]
        own, others = (frame.dropna(subset=metric) for frame in (talks, peers))
        if metric == "hem_ges":
            others = others[others["action_units"].isin(own["action_units"])]
        if len(others := others[~others["talk"].isin(own["talk"])]):
            x, y, name = others[length].to_numpy(float), others[metric], f"others {among}"
            ax.plot(x, y, ".", markersize=3, alpha=0.5, color=GREY, label=name, rasterized=True)
        ax.errorbar(
            own[length].to_numpy(float),
            own[metric],
            1.96 * own["standard_error"] if metric == "hem_tr" else None,
            fmt="o",
            markersize=7 if len(own) < 30 else 2,
            color=HEM_COLOURS[metric],
            label="this talk" if len(talks) == 1 else "these talks",
            rasterized=len(own) > 200,
        )
        ax.set(xlabel=label, ylabel=HEM_NAMES[metric])
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return figure


@themed
def plot_overlap(overlap: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw how alike in meaning each two topics are."""
    ax, size = axes_or_new(ax, height=3.0), len(overlap)
    square = (0.5, size + 0.5, size + 0.5, 0.5)
    image = ax.imshow(overlap.mask(np.eye(size, dtype=bool)), "Purples", vmax=1, extent=square)
    ax.figure.colorbar(image, label="Alike in meaning (1 is the same)")
    ax.xaxis.set_major_locator(MaxNLocator(10, integer=True))
    if size <= 15:
        ax.set_yticks(range(1, size + 1), [short(name, 24) for name in overlap.index])
    ax.set_xlabel("Topic")
    ax.grid(visible=False)
    return ax


@themed
def plot_minutes(distances: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw how far apart the face's patterns lie in each two stretches of a recording."""
    ax = axes_or_new(ax, height=3.4)
    image = ax.imshow(distances, cmap="YlGn_r")
    ax.figure.colorbar(image, label="Distance (dark is alike)")
    every = slice(None, None, -(-len(distances) // 7))
    ticks = np.arange(len(distances))[every], [name.split()[0] for name in distances.index[every]]
    ax.set_xticks(*ticks)
    ax.set_yticks(*ticks)
    ax.set(xlabel="Start of the stretch", ylabel="Start of the stretch")
    ax.grid(visible=False)
    return ax


@themed
def plot_timeline(distances: pd.Series, ax: Axes | None = None) -> Axes:
    """Draw each window's distance from one of them, by its start in seconds, and mark the ends."""
    ax = axes_or_new(ax, height=2.4)
    line = distances.set_axis(distances.index / 60)
    ax.plot(line, color=HEM_COLOURS["hem_ges"], marker="." if len(line) < 200 else "")
    ax.plot(line[[line.idxmin(), line.idxmax()]], "o", color=INK, label="the two most different")
    if line.hasnans:
        ax.plot(line[line.isna()].fillna(0), "x", color=GREY, label="skipped")
    ax.set(xlabel="Start of the window, in minutes", ylabel=f"Distance from {distances.name}")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return ax


@themed
def plot_agreement(agreement: pd.DataFrame, metric: str, ax: Axes | None = None) -> Axes:
    """Draw rank correlations with the usual settings, as `rank_agreement` gives them."""
    ax = axes_or_new(ax, height=0.7 + 0.22 * len(agreement))
    rows = np.arange(len(agreement))
    ax.hlines(rows, agreement["low"], agreement["high"], HEM_COLOURS[metric])
    ax.plot(agreement["rho"], rows, "o", color=HEM_COLOURS[metric])
    ax.axvline(1, color=GREY, linewidth=1)
    ax.set_yticks(rows, agreement.index)
    left = np.nanmin([0, agreement["low"].min()]) - 0.03
    ax.set(xlim=(left, 1.03), ylim=(len(rows) - 0.5, -0.5))
    ax.set_xlabel("Rank correlation with the usual settings")
    return ax
