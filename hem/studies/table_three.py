"""The paper's Table 3, rebuilt from the predictions that its authors published."""

import pandas as pd

from hem.datasets.published import table_3
from hem.datasets.ted import published_predictions
from hem.ratings.parity import spd

_KEYS = ["epsilon", "strength", "rating"]
# The two groups that each SPD compares. None stands for everyone else.
_DEFINITIONS: dict[str, dict[str, tuple[str, str | None]]] = {
    "stated": {"gender": ("male", None), "race": ("White", None)},
    "actual": {"gender": ("female", "male"), "race": ("African American", "White")},
}
_PRINTED_TO = 0.005 + 1e-9


def _measures(rows: pd.DataFrame) -> pd.Series:
    measures = {"accuracy": (rows["predicted"] == rows["true"]).mean()}
    for definition, attributes in _DEFINITIONS.items():
        for attribute, (group, other) in attributes.items():
            compared = rows[rows[attribute].isin([group, other])] if other else rows
            inside = compared[attribute] == group
            measures[f"{definition}_{attribute}"] = spd(compared["predicted"], in_group=inside)
    return pd.Series(measures)


def rebuilt_table_3() -> pd.DataFrame:
    """Return accuracy and three SPDs for each attribute, by setting and rating.

    They are the `printed` one, the one between the groups `stated` in the paper, and the `actual`
    one that the authors' code computes.
    """
    rebuilt = published_predictions().groupby(_KEYS, sort=False).apply(_measures)
    printed = table_3().set_index(_KEYS)[["spd_gender", "spd_race"]]
    return printed.rename(columns=lambda name: name.replace("spd", "printed")).join(rebuilt)


def matching_cells(rebuilt: pd.DataFrame) -> pd.DataFrame:
    """Return how many printed SPDs each definition gives, to the printed precision."""

    def matches(definition: str, attribute: str) -> int:
        errors = rebuilt[f"{definition}_{attribute}"] - rebuilt[f"printed_{attribute}"]
        return int((errors.abs() <= _PRINTED_TO).sum())

    counts = {d: {a: matches(d, a) for a in attributes} for d, attributes in _DEFINITIONS.items()}
    return pd.DataFrame(counts).rename_axis("attribute")
