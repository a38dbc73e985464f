"""HEM against ratings and groups."""

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hem.metric.binning import N_BINS
from hem.plots.gaps import group_legend
from hem.plots.theme import HEM_COLOURS, HEM_NAMES, palette, panels, short, themed


def _draw_curves(ax: Axes, rows: pd.DataFrame, by: str, colours: dict[str, str]) -> None:
    for place, (name, colour) in enumerate(colours.items()):
        curve = rows[rows[by] == name].set_index("bin").reindex(range(N_BINS))
        errors = [curve["mean"] - curve["low"], curve["high"] - curve["mean"]]
        bins = curve.index + 0.14 * (place - (len(colours) - 1) / 2)
        ax.errorbar(bins, curve["mean"], errors, color=colour, marker="o", markersize=4)
    ax.set(xticks=range(N_BINS), xlim=(-0.5, N_BINS - 0.5))


@themed
def plot_ratings_by_bin(means: pd.DataFrame, *, unit: str) -> Figure:
    """Draw each rating's mean in each bin of each metric (Figure 3)."""
    colours = {metric: HEM_COLOURS[metric] for metric in means["metric"].unique()}
    by_rating = means.groupby("outcome", sort=False)
    figure, axes = panels(by_rating.ngroups)
    for ax, (rating, rows) in zip(axes, by_rating, strict=True):
        _draw_curves(ax, rows, "metric", colours)
        ax.set_title(short(rating, 24))
    names = {HEM_NAMES[metric]: colour for metric, colour in colours.items()}
    figure.legend(**group_legend(names), loc="outside upper center", ncols=2)
    figure.supxlabel("HEM bin, from least to most varied", fontsize=10)
    figure.supylabel(unit, fontsize=10)
    return figure


@themed
def plot_rates_by_bin(rates: pd.DataFrame, *, metric: str) -> Figure:
    """Draw each group's rate of each label in each bin of one metric (a part of Figure 5)."""
    colours = palette(rates["group"].unique())
    by_label = rates.groupby("outcome", sort=False)
    figure, axes = panels(by_label.ngroups, height=1.75, sharey=True)
    for ax, (label, rows) in zip(axes, by_label, strict=True):
        _draw_curves(ax, rows, "group", colours)
        ax.set(title=short(label, 24), ylim=(-0.03, 1.03))
    figure.legend(**group_legend(colours), loc="outside upper center", ncols=2)
    figure.supxlabel(f"{HEM_NAMES[metric]} bin", fontsize=10)
    figure.supylabel("Rate of the label", fontsize=10)
    return figure


@themed
def plot_hem_by_group(scaled: pd.DataFrame, sides: pd.DataFrame) -> Figure:
    """Draw the distribution of each metric on both sides of each attribute (Figure 7)."""
    pairs = [(attribute, metric) for attribute in sides for metric in scaled]
    figure, axes = panels(len(pairs), columns=2)
    for ax, (attribute, metric) in zip(axes, pairs, strict=True):
        colours = palette(sorted(sides[attribute].dropna().unique()))
        for group, colour in colours.items():
            values = scaled.loc[sides[attribute] == group, metric].dropna().to_numpy()
            bins = min(20, max(5, len(scaled) // 15))
            style = {"stat": "density", "element": "step", "alpha": 0.2}
            sns.histplot(values, bins=bins, binrange=(0, 1), color=colour, ax=ax, **style)
        ax.set(xlabel=f"{HEM_NAMES[metric]}, scaled", title=short(attribute))
        ax.margins(y=0.3)
        ax.legend(**group_legend(colours), fontsize=8, loc="upper center", ncols=2)
    return figure


@themed
def plot_bin_counts(counts: pd.DataFrame, *, plural: str) -> Figure:
    """Draw how many talks fall in each bin of each metric (Figure 8)."""
    figure, axes = panels(counts.shape[1], columns=2, sharey=True)
    for ax, (metric, sizes) in zip(axes, counts.items(), strict=True):
        ax.bar_label(ax.bar(sizes.index, sizes, color=HEM_COLOURS[metric]), fmt="{:,.0f}")
        ax.set(xlabel=f"{HEM_NAMES[metric]} bin", ylim=(0, 1.15 * counts.max().max()))
    axes[0].set_ylabel(f"Number of {plural}")
    return figure
