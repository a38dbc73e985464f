"""Figures of the paper's network, and of the controls for its loss."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from hem.plots.theme import (
    GREY,
    HEM_COLOURS,
    HEM_NAMES,
    INDIGO,
    INK,
    OLIVE,
    PALETTE,
    SKY,
    WINE,
    panels,
    short,
    themed,
)
from hem.studies.prediction import CONTROLS, LOSSES

LOSS_COLOURS = {"paper": INDIGO, "authors": WINE}
_MODEL_COLOURS = (SKY, *LOSS_COLOURS.values())
_MARKERS = "os^Dv"


def measure_titles(attributes: Iterable[str]) -> dict[str, str]:
    """Return the headings of accuracy and of each attribute's SPD, by column."""
    return {"accuracy": "Accuracy"} | {f"spd_{a}": f"SPD, {short(a, 20)}" for a in attributes}


def legend_below(figure: Figure, columns: int) -> None:
    """Put one legend under the panels, with each label once."""
    entries = {
        label: handle
        for ax in figure.axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns, fontsize=9)


@themed
def plot_history(histories: Mapping[str, pd.DataFrame]) -> Figure:
    """Draw each loss's training curves: the whole loss above, and its HEM terms below."""
    figure, axes = panels(2 * len(histories), columns=len(histories), height=2.0, sharex=True)
    for top, bottom, (loss, history) in zip(
        axes, axes[len(histories) :], histories.items(), strict=False
    ):
        top.plot(history["total"], color=INK, label="total")
        top.plot(history["prediction"], color=GREY, linestyle="--", label="prediction (BCE)")
        top.set_title(LOSSES[loss])
        for term, values in history.drop(columns=["total", "prediction"]).items():
            name = f"λ × {HEM_NAMES.get(term, 'HEM')} term"
            bottom.plot(values, color=HEM_COLOURS.get(term, SKY), label=name)
        bottom.set(xlabel="Training step", ylim=(0, None))
    axes[0].set_ylabel("Loss")
    axes[len(histories)].set_ylabel("Penalty")
    legend_below(figure, 3)
    return figure


@themed
def plot_label_gaps(
    truth: pd.DataFrame, models: Mapping[str, pd.DataFrame], attributes: list[str]
) -> Figure:
    """Draw each label's SPD with its interval, for the true labels and up to three models."""
    figure, axes = panels(len(attributes), columns=2, height=0.9 + 0.55 * len(truth), sharey=True)
    tables, rows = {"True labels": truth, **models}, np.arange(len(truth))
    styles = list(zip(tables.items(), (INK, *_MODEL_COLOURS), _MARKERS, strict=False))
    for ax, attribute in zip(axes, attributes, strict=True):
        column = f"spd_{attribute}"
        floors = truth[f"floor_{attribute}"]
        ax.barh(rows, floors, height=0.9, color="#E2E2E2", label="noise floor")
        for place, ((name, table), colour, marker) in enumerate(styles):
            at = rows + 0.19 * (place - (len(tables) - 1) / 2)
            ax.hlines(at, table[f"{column}_low"], table[f"{column}_high"], colour, linewidth=1)
            ax.plot(table[column], at, marker, color=colour, markersize=4.5, label=name)
        ax.set_yticks(rows, [short(label, 18) for label in truth.index])
        ax.set(xlabel=measure_titles([attribute])[column], ylim=(len(rows) - 0.5, -0.5))
        ax.locator_params(axis="x", nbins=4)
        ax.grid(axis="y", visible=False)
    legend_below(figure, 3)
    return figure


@themed
def plot_variation(truth: pd.DataFrame, models: Mapping[str, pd.DataFrame]) -> Figure:
    """Draw each model's CV_prob against the true labels', a point for each label."""
    figure, axes = panels(len(models), height=2.6 + 0.07 * len(truth), sharex=True, sharey=True)
    largest = pd.concat([truth, *models.values()])["cv_prob"].max()
    limits = (0, 1.1 * largest if largest > 0 else 1)
    for ax, (name, table) in zip(axes, models.items(), strict=True):
        ax.axline((0, 0), slope=1, color=GREY, linestyle="--", linewidth=1)
        for index, label in enumerate(truth.index):
            point = truth.at[label, "cv_prob"], table.at[label, "cv_prob"]
            colour, marker = PALETTE[index % len(PALETTE)], _MARKERS[index % len(_MARKERS)]
            # Matplotlib leaves a label that starts with "_" out of the legend.
            ax.plot(*point, marker, color=colour, label=f" {short(label, 24)}")
        ax.set(title=name, xlim=limits, ylim=limits, xlabel="CV_prob, true")
    axes[0].set_ylabel("CV_prob, predicted")
    legend_below(figure, 3)
    return figure


@themed
def plot_grid(grid: pd.DataFrame, attributes: list[str]) -> Figure:
    """Draw accuracy and each SPD over ε and λ, with a column of maps for each loss."""
    titles = measure_titles(attributes)
    height = 1.1 + 0.25 * grid.index.get_level_values("epsilon").nunique()
    figure, axes = panels(len(titles) * len(LOSSES), columns=len(LOSSES), height=height)
    cells = ((measure, loss) for measure in titles for loss in LOSSES)
    for ax, (measure, loss) in zip(axes, cells, strict=True):
        values = (
            grid[measure]
            .xs(loss, level="loss")
            .unstack()
            .rename(index="{:g}".format, columns="{:g}".format)
        )
        sns.heatmap(
            values,
            ax=ax,
            annot=True,
            fmt=".3f",
            annot_kws={"fontsize": 9},
            cbar=False,
            cmap="Blues" if measure == "accuracy" else "Oranges",
            vmin=grid[measure].min() if measure == "accuracy" else 0,
            vmax=grid[measure].max(),
        )
        ax.set(title=f"{LOSSES[loss]}: {titles[measure]}", xlabel="λ", ylabel="ε")
        ax.tick_params(axis="y", rotation=0)
        ax.grid(visible=False)
    return figure


@themed
def plot_loss_trial(trial: pd.DataFrame, attributes: Iterable[str]) -> Figure:
    """Draw each loss beside its controls: a dot for each seed, and a bar at their mean."""
    titles = measure_titles(attributes)
    figure, axes = panels(len(titles), height=3.4, sharey=True)
    conditions = {"hem": "real HEM", **CONTROLS}
    rows = [(loss, condition) for loss in LOSSES for condition in conditions]
    places = [index + 0.6 * (index // len(conditions)) for index in range(len(rows))]
    runs = trial.groupby(["loss", "condition"])
    for ax, (measure, title) in zip(axes, titles.items(), strict=True):
        for place, (loss, condition) in zip(places, rows, strict=True):
            values = runs.get_group((loss, condition))[measure]
            colour = {"hem": LOSS_COLOURS[loss], "shuffled": OLIVE}.get(condition, GREY)
            ax.plot(values, [place] * len(values), "o", color=colour, alpha=0.5, markersize=4)
            ax.plot(values.mean(), place, "|", color=INK, markersize=15, markeredgewidth=1.8)
        ax.set(xlabel=title, ylim=(places[-1] + 0.6, -0.6))
        ax.locator_params(axis="x", nbins=3)
    names = [LOSSES[loss] if kind == "hem" else conditions[kind] for loss, kind in rows]
    axes[0].set_yticks(places, names)
    for label in axes[0].get_yticklabels()[:: len(conditions)]:
        label.set_fontweight("bold")
    return figure
