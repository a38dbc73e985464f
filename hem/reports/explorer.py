"""The interactive figure: pick a model and its setting, see accuracy and each group's rate."""

import pandas as pd

from hem.io.plain import plain
from hem.plots.theme import palette
from hem.reports.page import render


class Explorer(str):
    """HTML that holds its own data, style and script, and that a notebook displays."""

    def _repr_html_(self) -> str:
        return self[:]

    def __repr__(self) -> str:
        return "<An interactive figure of each group's rate>"


def explorer(summary: pd.DataFrame, rates: pd.DataFrame, *, start: tuple, truth: tuple) -> Explorer:
    """Return a figure in which a reader picks a model, a setting and a label. It needs no network.

    Parameters
    ----------
    summary
        `Evaluation.summary` for each (model, setting).
    rates
        Each label's rate of 1s for each (model, setting, attribute, group). NaN is withheld.
    start, truth
        The (model, setting) to show first, and the one that holds the true labels.
    """
    by_run = {key: part.droplevel([0, 1]) for key, part in rates.groupby(level=[0, 1])}
    groups = by_run[start].index
    attributes = groups.unique(0)
    colours = {a: palette(group for owner, group in groups if owner == a) for a in attributes}
    runs = [
        {
            "model": model,
            "setting": setting,
            "accuracy": row[["accuracy", "accuracy_low", "accuracy_high"]].tolist(),
            "spd": [row[f"spd_{attribute}"] for attribute in attributes],
            "rates": by_run[model, setting].reindex(groups).to_numpy().round(4),
        }
        for (model, setting), row in summary.iterrows()
    ]
    data = {
        "attributes": attributes,
        "groups": [{"attribute": a, "name": g, "colour": colours[a][g]} for a, g in groups],
        "labels": rates.columns,
        "runs": runs,
        "start": list(start),
    }
    return Explorer(render("explorer.html", data=plain(data), truth=truth[0]))
