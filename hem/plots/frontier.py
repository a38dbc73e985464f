"""Figures of accuracy against parity."""

import pandas as pd
from matplotlib.figure import Figure

from hem.plots.prediction import LOSS_COLOURS, legend_below
from hem.plots.theme import BLUE, GREEN, GREY, INK, ORANGE, SKY, VERMILION, panels, short, themed
from hem.studies.frontier import AWARE, BLIND, FREE, LOGISTIC, NETWORK, REDUCTION, THRESHOLDS
from hem.studies.prediction import LOSSES

_STYLES = {
    AWARE: (BLUE, "o-"),
    BLIND: (GREEN, "s-"),
    THRESHOLDS: (VERMILION, "^"),
    REDUCTION: (ORANGE, "v"),
    LOGISTIC: (GREY, "D"),
    NETWORK: (SKY, "P"),
    **{f"{NETWORK}, {name}": (LOSS_COLOURS[loss], "x") for loss, name in LOSSES.items()},
}


@themed
def plot_frontier(summary: pd.DataFrame, attributes: list[str]) -> Figure:
    """Draw accuracy against SPD, pooled and per fold, with a row of panels for each attribute."""
    figure, axes = panels(2 * len(attributes), columns=2, height=3.2, sharex=True, sharey=True)
    views = [(a, kind) for a in attributes for kind in [("", "pooled"), ("fold_", "per fold")]]
    for ax, (attribute, (prefix, view)) in zip(axes, views, strict=True):
        floor = summary.at[(AWARE, FREE), f"{prefix}floor_{attribute}"]
        ax.axvspan(0, floor, color="#E2E2E2", label="noise floor")
        for model, (colour, style) in _STYLES.items():
            if model in summary.index:
                rows = summary.xs(model, level="model")
                gaps = rows[f"{prefix}spd_{attribute}"]
                ax.plot(gaps, rows["accuracy"], style, color=colour, markersize=5, label=model)
        ax.set_xlabel(f"SPD, {short(attribute, 20)}, {view}")
        ax.tick_params(labelbottom=True)
        ax.locator_params(axis="x", nbins=4)
    axes[0].set_xlim(left=0)
    for ax in axes[::2]:
        ax.set_ylabel("Accuracy")
    legend_below(figure, 3)
    return figure


@themed
def plot_costs(summary: pd.DataFrame, attributes: list[str], model: str = AWARE) -> Figure:
    """Draw three measures of fairness against one model's tolerance, a panel an attribute."""
    figure, axes = panels(len(attributes), columns=2, height=2.8, sharey=True)
    rows = summary.xs(model, level="model")
    ticks = ["off" if name == FREE else name.removeprefix("tolerance ") for name in rows.index]
    measures = {
        "spd": ("SPD", INK, "o-"),
        "odds": ("equalised odds gap", VERMILION, "s--"),
        "precision": ("precision gap", BLUE, "^:"),
    }
    for ax, attribute in zip(axes, attributes, strict=True):
        for measure, (name, colour, style) in measures.items():
            ax.plot(ticks, rows[f"{measure}_{attribute}"], style, color=colour, label=name)
        ax.set(title=short(attribute), xlabel="Tolerance")
    axes[0].set(ylabel="Gap", ylim=(0, None))
    legend_below(figure, 3)
    return figure
