"""Figures that explain a talk's scores."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hem.plots.theme import GREY, HEM_COLOURS, INK, axes_or_new, panels, themed

_LABELS = {
    "hem_tr": {"xlabel": "Length, in content words", "ylabel": "Variety in words"},
    "hem_ges": {"xlabel": "Length, in usable windows", "ylabel": "Variety in the face"},
}


@themed()
def plot_places(
    talks: dict[str, pd.DataFrame], peers: dict[str, pd.DataFrame], among: str
) -> Figure:
    """Draw each metric's values against length: the talks in colour, and their peers in grey."""
    talks = {metric: own for metric, own in talks.items() if len(peers[metric]) > 1} or talks
    figure, axes = panels(max(len(talks), 1), columns=1, height=2.2)
    for ax, (metric, own) in zip(axes, talks.items(), strict=False):
        others = peers[metric]
        others = others[others["scale"].isin(own["scale"]) & ~others["talk"].isin(own["talk"])]
        if len(others):
            dots = others["length"], others["value"]
            ax.plot(*dots, ".", markersize=4, alpha=0.5, color=GREY, label=among, rasterized=True)
        label = "this talk" if len(own) == 1 else "these talks"
        size = 7 if len(own) < 30 else 2
        colour, margins = HEM_COLOURS[metric], 1.96 * own["error"]
        ax.errorbar(own["length"], own["value"], margins, fmt="o", ms=size, c=colour, label=label)
        ax.set(**_LABELS[metric])
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return figure


@themed()
def plot_grid(distances: pd.DataFrame, label: str, colours: str) -> Axes:
    """Draw how alike each two topics, or each two stretches of a recording, are."""
    ax, size = axes_or_new(None, height=3.4), len(distances)
    image = ax.imshow(distances.mask(np.eye(size, dtype=bool)), colours)
    ax.figure.colorbar(image).set_ticks(image.get_clim(), labels=["most alike", "least alike"])
    places = range(0, size, -(-size // 10))
    names = [str(name).split()[0] for name in distances.index[places]]
    ax.set_xticks(places, names, rotation=90 if len(names[-1]) > 2 else 0)
    ax.set(yticks=places, yticklabels=names, xlabel=label, ylabel=label)
    ax.set_facecolor(GREY)  # The diagonal, which in white would read as least alike.
    ax.grid(visible=False)
    return ax


@themed()
def plot_timeline(distances: pd.Series, moment: str) -> Axes:
    """Draw each window's distance from the one at `moment`, by its start in seconds."""
    ax = axes_or_new(None, height=2.4)
    line = distances.set_axis(distances.index / 60)
    ax.plot(line, color=HEM_COLOURS["hem_ges"], marker="." if len(line) < 200 else "")
    ax.plot(line[[line.idxmin(), line.idxmax()]], "o", color=INK, label="the two most different")
    if line.hasnans:
        ax.plot(line[line.isna()].fillna(0), "x", color=GREY, label="skipped")
    ax.set(xlabel="Start of the window, in minutes", ylabel=f"How unlike the face at {moment}")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return ax
