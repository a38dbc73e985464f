"""Figures that explain a talk's scores."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hem.plots.theme import GREY, HEM_COLOURS, INK, axes_or_new, panels, themed

_AXES = {
    "hem_tr": ("content_words", "Length, in content words", "Variety in words"),
    "hem_ges": ("windows", "Length, in usable windows", "Variety in the face"),
}


@themed
def plot_places(talks: pd.DataFrame, peers: pd.DataFrame, among: str) -> Figure:
    """Draw each metric against length: the talks in colour, and their peers in grey."""
    metrics = [m for m in _AXES if talks[m].count() and peers[m].count() > 1]
    metrics = metrics or [talks[list(_AXES)].count().idxmax()]
    figure, axes = panels(len(metrics), columns=1, height=2.2)
    for ax, metric in zip(axes, metrics, strict=True):
        length, label, name = _AXES[metric]
        own, others = (frame.dropna(subset=metric) for frame in (talks, peers))
        if metric == "hem_ges":
            others = others[others["action_units"].isin(own["action_units"])]
        if len(others := others[~others["talk"].isin(own["talk"])]):
            x, y = others[length].to_numpy(float), others[metric]
            ax.plot(x, y, ".", ms=4, alpha=0.5, color=GREY, label=among, rasterized=True)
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
        ax.set(xlabel=label, ylabel=name)
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return figure


@themed
def plot_grid(distances: pd.DataFrame, label: str, colours: str) -> Axes:
    """Draw how alike each two topics, or each two stretches of a recording, are."""
    ax, size = axes_or_new(None, height=3.4), len(distances)
    image = ax.imshow(distances.mask(np.eye(size, dtype=bool)), colours)
    ax.figure.colorbar(image).set_ticks(image.get_clim(), labels=["most alike", "least alike"])
    places = range(0, size, -(-size // 10))
    names = [str(name).split()[0] for name in distances.index[places]]
    ax.set_xticks(places, names, rotation=90 if len(names[-1]) > 2 else 0)
    ax.set_yticks(places, names)
    ax.set(xlabel=label, ylabel=label)
    ax.grid(visible=False)
    return ax


@themed
def plot_timeline(distances: pd.Series) -> Axes:
    """Draw each window's distance from one of them, by its start in seconds, and mark the ends."""
    ax = axes_or_new(None, height=2.4)
    line = distances.set_axis(distances.index / 60)
    ax.plot(line, color=HEM_COLOURS["hem_ges"], marker="." if len(line) < 200 else "")
    ax.plot(line[[line.idxmin(), line.idxmax()]], "o", color=INK, label="the two most different")
    if line.hasnans:
        ax.plot(line[line.isna()].fillna(0), "x", color=GREY, label="skipped")
    ax.set(
        xlabel="Start of the window, in minutes", ylabel=f"How unlike the face at {distances.name}"
    )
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
