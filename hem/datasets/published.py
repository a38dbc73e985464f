"""What the HEM paper prints, to be shown beside what the book computes."""

import pandas as pd

POSITIVE = ("fascinating", "ingenious", "jaw-dropping")
NEGATIVE = ("longwinded", "unconvincing", "ok")
RATINGS = tuple(
    sorted(
        (
            *POSITIVE,
            *NEGATIVE,
            *("beautiful", "confusing", "courageous", "funny"),
            *("informative", "inspiring", "obnoxious", "persuasive"),
        )
    )
)

TABLE_1 = {
    ("gender", "male"): 1307,
    ("gender", "female"): 659,
    ("gender", "other"): 14,
    ("race", "White"): 1573,
    ("race", "African American"): 147,
    ("race", "Asian"): 173,
    ("race", "other"): 87,
}
"""The paper's number of talks for each attribute and group."""

# For each (ε, λ): accuracy, SPD by gender and SPD by race, over POSITIVE and NEGATIVE.
_TABLE_3 = {
    (0.0, 0.0): (
        (0.77, 0.76, 0.69, 0.61, 0.61, 0.61),
        (0.18, 0.27, 0.21, 0.22, 0.05, 0.06),
        (0.33, 0.18, 0.09, 0.12, 0.15, 0.18),
    ),
    (0.02, 4.0): (
        (0.77, 0.72, 0.65, 0.55, 0.59, 0.58),
        (0.16, 0.15, 0.09, 0.12, 0.07, 0.01),
        (0.30, 0.11, 0.004, 0.04, 0.01, 0.001),
    ),
    (0.017, 5.0): (
        (0.75, 0.73, 0.61, 0.59, 0.57, 0.61),
        (0.06, 0.15, 0.13, 0.17, 0.02, 0.01),
        (0.19, 0.29, 0.18, 0.17, 0.02, 0.13),
    ),
}
_TRUE_SPD = ((0.16, 0.18, 0.15, 0.01, 0.06, 0.11), (0.38, 0.17, 0.08, 0.14, 0.30, 0.10))


def table_3() -> pd.DataFrame:
    """Return the printed Table 3, a row for each setting and rating."""
    measures = ["accuracy", "spd_gender", "spd_race", "true_spd_gender", "true_spd_race"]
    rows = [
        (*setting, *row)
        for setting, values in _TABLE_3.items()
        for row in zip(POSITIVE + NEGATIVE, *values, *_TRUE_SPD, strict=True)
    ]
    return pd.DataFrame(rows, columns=["epsilon", "strength", "rating", *measures])
