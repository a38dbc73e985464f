"""What an audit's numbers mean, by stated rules and in plain words."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hem.groups import MIN_GROUP, SMALL_GROUP
from hem.wording import cell_text, count, listing, with_interval

ALPHA = 0.05
MARGIN = 0.2
"""A gap under this many standard deviations is small: 0.1, for a label that half of all get."""

HIGHER, LOWER = "higher", "lower"
ALIKE, UNCLEAR = "no sizeable gap", "too little data to tell"


def gap_verdicts(low: pd.Series, high: pd.Series, p: pd.Series, margin: pd.Series) -> np.ndarray:
    """Return "higher" or "lower" for a gap that the test and the interval both support.

    Any other gap is "no sizeable gap" if its whole interval lies within ± `margin`.
    """
    found = p < ALPHA
    rules = [found & (low > 0), found & (high < 0), (low >= -margin) & (high <= margin)]
    return np.select(rules, [HIGHER, LOWER, ALIKE], UNCLEAR)


def is_found(verdicts: pd.Series) -> pd.Series:
    """Return which verdicts report a gap."""
    return verdicts.isin([HIGHER, LOWER])


def readable(gaps: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of an audit that a reader needs, under plain headers."""

    def interval(prefix: str) -> list[str]:
        ends = gaps[[f"{prefix}gap", f"{prefix}low", f"{prefix}high"]].itertuples(index=False)
        return ["–" if np.isnan(gap) else with_interval(gap, low, high) for gap, low, high in ends]

    p_values = ["< 0.001" if p < 0.001 else cell_text(p) for p in gaps["p_corrected"]]
    flags = np.select([gaps["rate"].isna(), gaps["small"]], [" (withheld)", " (small group)"], "")
    shown = gaps[["outcome", "attribute", "group", "n", "rate"]].assign(
        **{"gap (95% interval)": interval(""), "corrected p": p_values},
        verdict=gaps["verdict"] + flags,
    )
    if "adjusted_gap" in gaps:
        shown["adjusted gap"] = interval("adjusted_")
        shown["adjusted verdict"] = gaps["adjusted_verdict"]
    return shown.rename(columns={"rate": "rate or mean"})


def _finding(row: pd.Series, held_equal: Sequence[str]) -> str:
    sentence = (
        f"{row['outcome']} is {row['verdict']} for {row['attribute']} “{row['group']}” than for "
        f"everyone else: {row['rate']:.3f} against {row['rate'] - row['gap']:.3f}, "
        f"a gap of {with_interval(row['gap'], row['low'], row['high'])}."
    )
    if not held_equal:
        return sentence
    outcome = {
        row["verdict"]: "the gap remains",
        ALIKE: "no sizeable gap is left",
        UNCLEAR: f"there is {UNCLEAR}",
    }.get(row["adjusted_verdict"], "the gap reverses")
    return f"{sentence} At equal {listing(held_equal)}, {outcome}."


def _uncovered(row: pd.Series, held_equal: Sequence[str]) -> str:
    gap = with_interval(row["adjusted_gap"], row["adjusted_low"], row["adjusted_high"])
    return (
        f"At equal {listing(held_equal)}, {row['outcome']} is {row['adjusted_verdict']} for "
        f"{row['attribute']} “{row['group']}”: {gap}."
    )


def summarise(gaps: pd.DataFrame, held_equal: Sequence[str]) -> list[str]:
    """Return a sentence for each gap found, and one for each comparison that found none."""
    sentences = []
    for (outcome, attribute), rows in gaps.groupby(["outcome", "attribute"], sort=False):
        distinct = rows.nsmallest(1, "gap") if len(rows) == 2 else rows  # The other is its mirror.
        found = distinct[is_found(distinct["verdict"])]
        sentences += [_finding(row, held_equal) for _, row in found.iterrows()]
        unclear = rows.loc[rows["verdict"] == UNCLEAR, "group"]
        if found.empty and unclear.empty:
            sentences.append(f"{outcome} shows {ALIKE} by {attribute}.")
        elif found.empty and len(unclear) == len(rows):
            sentences.append(f"{outcome} by {attribute}: {UNCLEAR} whether there is a gap.")
        elif found.empty:
            names = listing(f"“{group}”" for group in unclear)
            sentences.append(f"{outcome} by {attribute}: {UNCLEAR} for {names}; else {ALIKE}.")
        if held_equal:
            hidden = distinct[is_found(distinct["adjusted_verdict"])].drop(
                found.index, errors="ignore"
            )
            sentences += [_uncovered(row, held_equal) for _, row in hidden.iterrows()]
    groups = gaps.groupby(["attribute", "group"])["people"].min()
    if small := int(groups.between(MIN_GROUP, SMALL_GROUP - 1).sum()):
        sentences.append(
            f"With under {SMALL_GROUP} people, and wide intervals: {count(small, 'group')}."
        )
    if tiny := int((groups < MIN_GROUP).sum()):
        sentences.append(
            f"With under {MIN_GROUP} people, and ratings withheld: {count(tiny, 'group')}."
        )
    if is_found(gaps["verdict"]).any():
        sentences.append(
            "A gap shows that outcomes differ. It does not show why, or prove prejudice."
        )
    return sentences
