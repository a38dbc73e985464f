"""The paper's Table 3, rebuilt from the predictions that its authors published."""

import pandas as pd

from hem.datasets.published import table_3
from hem.datasets.ted import published_predictions
from hem.ratings.parity import spd

SETTING = ["epsilon", "strength"]
DEFINITIONS: dict[str, dict[str, tuple[str, str | None]]] = {
    "stated": {"gender": ("male", None), "race": ("White", None)},
    "actual": {"gender": ("female", "male"), "race": ("African American", "White")},
}
"""The two groups that each SPD compares. None stands for everyone else."""

_PRINTED_TO = 0.005 + 1e-9


def _measures(rows: pd.DataFrame) -> pd.Series:
    measures = {"accuracy": (rows["predicted"] == rows["true"]).mean()}
    for definition, attributes in DEFINITIONS.items():
        for attribute, (group, other) in attributes.items():
            compared = rows[rows[attribute].isin([group, other])] if other else rows
            inside = compared[attribute] == group
            measures[f"{definition}_{attribute}"] = spd(compared["predicted"], in_group=inside)
    return pd.Series(measures)


def rebuilt_table_3() -> pd.DataFrame:
    """Return accuracy, and the `printed`, `stated` and `actual` SPDs, by setting and rating."""
    rebuilt = published_predictions().groupby([*SETTING, "rating"], sort=False).apply(_measures)
    printed = table_3().set_index([*SETTING, "rating"])[["spd_gender", "spd_race"]]
    return printed.rename(columns=lambda name: name.replace("spd", "printed")).join(rebuilt)


def setting_means(rebuilt: pd.DataFrame) -> pd.DataFrame:
    """Return the means over the ratings, for each setting."""
    return rebuilt.groupby(SETTING, sort=False).mean()


def matching_cells(rebuilt: pd.DataFrame) -> pd.DataFrame:
    """Return how many printed SPDs each definition gives to the printed precision."""
    return pd.DataFrame(
        {
            definition: {
                a: int(
                    (rebuilt[f"{definition}_{a}"] - rebuilt[f"printed_{a}"])
                    .abs()
                    .le(_PRINTED_TO)
                    .sum()
                )
                for a in attributes
            }
            for definition, attributes in DEFINITIONS.items()
        }
    )
