"""Any table of estimates, as dots with their intervals."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hem.plots.gaps import draw_intervals, group_legend, label_rows
from hem.plots.theme import palette, panels, short, themed


@themed
def plot_estimates(
    table: pd.DataFrame,
    *,
    x: str,
    y: str,
    col: str,
    hue: str,
    xlabel: str,
    colours: Mapping[str, str] | None = None,
    sharex: bool = True,
) -> Figure:
    """Draw each row's `x` as a dot, on a line from its `low` to its `high`.

    As in seaborn, `y` names the rows, `col` the panels and `hue` the series, which
    get the `colours` given or the theme's.
    """
    names, series = list(table[y].unique()), list(table[hue].unique())
    colours = colours or palette(series)
    offsets = dict(zip(series, np.linspace(-0.5, 0.5, len(series) + 2)[1:-1], strict=True))
    by_panel = table.groupby(col, sort=False, observed=True)
    height = 0.6 + len(names) * (0.16 + 0.09 * len(series))
    figure, axes = panels(by_panel.ngroups, height=height, sharex=sharex, sharey=True)
    for ax, (title, rows) in zip(axes, by_panel, strict=True):
        places = np.array([names.index(name) for name in rows[y]]) + [offsets[s] for s in rows[hue]]
        shades = [colours[name] for name in rows[hue]]
        draw_intervals(ax, places, rows[[x, "low", "high"]], shades, np.full(len(rows), True))
        label_rows(ax, [short(name, 20) for name in names])
        ax.set_title(short(title, 22))
        ax.locator_params(axis="x", nbins=4)
    legend = group_legend({name: colours[name] for name in series})
    figure.legend(**legend, loc="outside upper center", ncols=2)
    figure.supxlabel(xlabel)
    return figure
