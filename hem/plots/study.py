"""Results over a grid of parameters."""

from textwrap import fill

import pandas as pd
from matplotlib.figure import Figure

from hem.plots.gaps import group_legend
from hem.plots.theme import palette, panels, themed

MAX_PANELS = 8


@themed
def plot_study(table: pd.DataFrame, *, parameters: list[str], results: list[str]) -> Figure:
    """Draw each result against the first parameter, with a line for each setting of the others."""
    across, *others = parameters
    lines = [", ".join(f"{name} {row[name]}" for name in others) for _, row in table.iterrows()]
    colours = palette(dict.fromkeys(lines))
    figure, axes = panels(len(results), columns=2)
    for ax, result in zip(axes, results, strict=True):
        for line, rows in table.sort_values(across).groupby(pd.Series(lines)):
            ax.plot(rows[across], rows[result], marker="o", color=colours[line])
        ax.set(xlabel=across, title=fill(result, 40))
    if others:
        figure.legend(**group_legend(colours), loc="outside upper center", ncols=3)
    return figure
