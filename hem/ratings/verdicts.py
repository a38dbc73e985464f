"""What an audit's numbers mean, by stated rules."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from hem.ratings.regression import holm

ALPHA = 0.05
MARGIN = 0.2
"""A gap under this many standard deviations is small: 0.1, for a label that half of all get."""
FOUR_FIFTHS = 0.8

HIGHER, LOWER = "higher", "lower"
ALIKE, UNCLEAR = "no sizeable gap", "too little data to tell"
NO_VERDICT, REFERENCE = "no verdict", "reference"
EVERYONE, PLAIN = "everyone else", "between people"

Table = dict[str, np.ndarray]
ENDS, RATIOS = ("gap", "low", "high"), ("impact_ratio", "ratio_low", "ratio_high")


def is_found(verdicts: pd.Series) -> pd.Series:
    """Return which verdicts report a gap."""
    return verdicts.isin([HIGHER, LOWER])


def _verdicts(gaps: Table, p: np.ndarray, prefix: str = "") -> np.ndarray:
    gap, low, high, _, ratio_low, ratio_high = (gaps[prefix + end] for end in ENDS + RATIOS)
    small = np.maximum(-low, high) <= MARGIN * gaps["spread"]
    even = (ratio_low >= FOUR_FIFTHS) & (ratio_high <= 1 / FOUR_FIFTHS)
    found = (p < ALPHA) & (np.abs(gap) > 1e-6 * gaps["spread"])
    rules = {
        REFERENCE: gaps["is_reference"],
        NO_VERDICT: np.isnan(gaps["gap"]) & ~np.isnan(gaps["rate"] + gaps["other_rate"]),
        HIGHER: found & (low > 0),
        LOWER: found & (high < 0),
        ALIKE: small & (even | ~gaps["binary"]),
    }
    return np.select(list(rules.values()), list(rules), UNCLEAR)


@np.errstate(invalid="ignore", divide="ignore")
def _people_needed(gaps: Table) -> np.ndarray:
    """Return with how many people four audits in five would find each gap, or find it small."""
    errors = ndtri(1 - ALPHA / 2 / gaps["weight"].sum().clip(min=1)) + ndtri(0.8)
    margin, size = MARGIN * gaps["spread"], np.abs(gaps["gap"])
    by_ratio = (1 - FOUR_FIFTHS) * np.maximum(gaps["rate"], gaps["other_rate"])
    room = np.maximum(size, np.where(gaps["binary"], np.minimum(margin, by_ratio), margin) - size)
    factor = ((gaps["high"] - gaps["low"]) / 2 / ndtri(0.975) * errors / room) ** 2
    needed = (gaps["people"] + gaps["other_people"]) * factor.clip(min=1.5)
    step = 10 ** (np.floor(np.log10(needed)) - 1)
    return np.where(gaps["verdict"] == UNCLEAR, np.ceil(needed / step) * step, np.nan)


def with_verdicts(gaps: Table, attributes: int) -> pd.DataFrame:
    """Return the gaps of all attributes, which share the 5% equally, with their verdicts."""
    gaps["p_corrected"] = (gaps["p_corrected"] * attributes).clip(max=1)
    gaps["verdict"] = _verdicts(gaps, gaps["p_corrected"])
    gaps["people_needed"] = _people_needed(gaps)
    if "adjusted_p" in gaps:
        gaps["adjusted_p"] = holm(gaps["adjusted_p"], gaps["weight"])
        gaps["adjusted_verdict"] = _verdicts(gaps, gaps["adjusted_p"], "adjusted_")
    del gaps["is_reference"], gaps["weight"]
    return pd.DataFrame(gaps)
