"""The interactive figure: pick a model and its setting, see accuracy and each group's rate."""

from hem.io.plain import plain
from hem.plots.theme import palette
from hem.reports.page import render
from hem.studies.frontier import AWARE, DEFAULT, TRUTH, Frontier


def explorer_html(frontier: Frontier) -> str:
    """Return a figure that holds its own data, style and script, and so needs no network."""
    rates = frontier.rates
    groups = rates.xs((AWARE, DEFAULT), level=["model", "setting"]).index
    attributes = groups.unique("attribute")
    colours = {a: palette(group for owner, group in groups if owner == a) for a in attributes}
    runs = [
        {
            "model": model,
            "setting": setting,
            "accuracy": row[["accuracy", "accuracy_low", "accuracy_high"]].tolist(),
            "spd": [row[f"spd_{attribute}"] for attribute in attributes],
            "rates": rates.xs((model, setting), level=["model", "setting"]).to_numpy().round(6),
        }
        for (model, setting), row in frontier.summary.iterrows()
    ]
    data = {
        "attributes": attributes,
        "groups": [{"attribute": a, "name": g, "colour": colours[a][g]} for a, g in groups],
        "labels": rates.columns,
        "runs": runs,
        "start": [AWARE, DEFAULT],
    }
    return render("explorer.html", data=plain(data), truth=TRUTH)
