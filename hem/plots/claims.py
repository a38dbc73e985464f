"""Figures for the tests of the paper's claims."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hem.plots.gaps import draw_intervals, group_legend, label_rows
from hem.plots.theme import GREY, HEM_COLOURS, HEM_NAMES, axes_or_new, panels, short, themed

_ENDS = ["value", "low", "high"]


@themed
def plot_shapes(shapes: pd.DataFrame) -> Figure:
    """Draw each rating's slope and bend against each metric: filled as measured, else hollow."""
    n_ratings = len(shapes.drop_duplicates(["rating", "overall"]))
    figure, axes = panels(2, columns=2, height=1.0 + 0.5 * n_ratings, sharey=True)
    titles = {"slope": "Slope (above 0: rises with HEM)", "bend": "Bend (below 0: concave)"}
    for ax, (term, title) in zip(axes, titles.items(), strict=True):
        series = shapes[shapes["term"] == term].groupby(["metric", "adjusted"], sort=False)
        for number, ((metric, adjusted), rows) in enumerate(series):
            places = np.arange(n_ratings) + 0.18 * (number - (series.ngroups - 1) / 2)
            colours, filled = [HEM_COLOURS[metric]] * n_ratings, np.full(n_ratings, not adjusted)
            draw_intervals(ax, places, rows[_ENDS], colours, filled)
        label_rows(ax, [short(rating, 22) for rating in rows["rating"]])
        ax.axhline(n_ratings - 1.5, color=GREY, linewidth=0.6)
        ax.set_title(title)
        ax.locator_params(axis="x", nbins=5)
    metrics = {HEM_NAMES[metric]: HEM_COLOURS[metric] for metric in shapes["metric"].unique()}
    figure.legend(**group_legend(metrics), loc="outside upper center", ncols=2)
    figure.supxlabel("Standard deviations of the rating", fontsize=10)
    return figure


@themed
def plot_equivalence(differences: pd.DataFrame, *, margin: float, ax: Axes | None = None) -> Axes:
    """Draw each difference in HEM between two sides, on the band that counts as alike."""
    ax = axes_or_new(ax, height=1.0 + 0.27 * len(differences))
    ax.axvspan(-margin, margin, color="#EDEDED", zorder=0)
    colours = differences["metric"].map(HEM_COLOURS).tolist()
    places = np.arange(len(differences))
    draw_intervals(ax, places, differences[_ENDS], colours, np.full(len(places), True))
    rows = differences.itertuples()
    label_rows(ax, [f"{short(r.attribute, 18)}: {r.aspect} of {HEM_NAMES[r.metric]}" for r in rows])
    ax.set_xlabel("Reference group minus everyone else, in standard deviations")
    return ax
