"""What an audit's numbers mean, by stated rules."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from hem.ratings.intervals import Table
from hem.ratings.regression import holm

ALPHA, FOUR_FIFTHS = 0.05, 0.8
MARGIN = 0.2  # A gap under this many standard deviations is small.
HIGHER, LOWER, ALIKE, UNCLEAR = "higher", "lower", "no sizeable gap", "too little data to tell"
NO_VERDICT, REFERENCE = "no verdict", "reference"
EVERYONE, PLAIN = "everyone else", "between people"


def is_found(verdicts: pd.Series) -> pd.Series:
    """Return which verdicts report a gap."""
    return verdicts.isin([HIGHER, LOWER])


def _verdicts(gaps: Table, p: np.ndarray, prefix: str = "") -> np.ndarray:
    gap, low, high = (gaps[prefix + end] for end in ("gap", "low", "high"))
    even = (gaps[f"{prefix}ratio_low"] >= FOUR_FIFTHS) & (gaps[f"{prefix}ratio_high"] <= 1.25)
    found = (p < ALPHA) & (abs(gap) > 1e-6 * gaps["spread"])
    rules = {
        REFERENCE: (gaps["group"] == gaps["against"]) & (gaps["other_people"] == 0),
        NO_VERDICT: np.isnan(gaps["gap"]) & ~np.isnan(gaps["rate"] + gaps["other_rate"]),
        HIGHER: found & (low > 0),
        LOWER: found & (high < 0),
        ALIKE: (np.maximum(-low, high) <= MARGIN * gaps["spread"]) & (even | ~gaps["binary"]),
    }
    return np.select(list(rules.values()), list(rules), UNCLEAR)


@np.errstate(invalid="ignore", divide="ignore")
def _people_needed(gaps: Table, tests: float) -> np.ndarray:
    """Return with how many people four audits in five would find each gap, or find it small."""
    errors = ndtri(1 - ALPHA / 2 / tests) + ndtri(0.8)
    margin, size = MARGIN * gaps["spread"], abs(gaps["gap"])
    by_ratio = (1 - FOUR_FIFTHS) * np.maximum(gaps["rate"], gaps["other_rate"])
    room = np.maximum(size, np.where(gaps["binary"], np.minimum(margin, by_ratio), margin) - size)
    factor = ((gaps["high"] - gaps["low"]) / 2 / ndtri(0.975) * errors / room) ** 2
    needed = (gaps["people"] + gaps["other_people"]) * np.maximum(factor, 1.5)
    step = 10 ** (np.floor(np.log10(needed)) - 1)
    return np.where(gaps["verdict"] == UNCLEAR, np.ceil(needed / step) * step, np.nan)


def with_verdicts(gaps: Table, attributes: int) -> Table:
    """Return the gaps of all attributes, which share the 5% equally, with their verdicts."""
    weights = gaps.pop("weight")
    gaps["p_corrected"] = np.minimum(gaps["p_corrected"] * attributes, 1)
    gaps["verdict"] = _verdicts(gaps, gaps["p_corrected"])
    gaps["people_needed"] = _people_needed(gaps, weights.sum())
    if "adjusted_p" in gaps:
        gaps["adjusted_p"] = holm(gaps["adjusted_p"], weights)
        gaps["adjusted_verdict"] = _verdicts(gaps, gaps["adjusted_p"], "adjusted_")
    return gaps
