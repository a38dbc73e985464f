"""What an audit's numbers mean, by stated rules."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

ALPHA = 0.05
MARGIN = 0.2
"""A gap under this many standard deviations is small: 0.1, for a label that half of all get."""
FOUR_FIFTHS = 0.8

HIGHER, LOWER = "higher", "lower"
ALIKE, UNCLEAR = "no sizeable gap", "too little data to tell"
NO_VERDICT, REFERENCE = "no verdict", "reference"
EVERYONE = "everyone else"
METHODS = {
    (False, False): "between people",
    (False, True): "net of the raters' severity",
    (True, False): "within the same people",
    (True, True): "within the same people and net of the raters' severity",
}
"""By whether a group varies within a person, and whether raters are held equal."""


def gap_verdicts(gaps: dict[str, np.ndarray], p: np.ndarray, prefix: str = "") -> np.ndarray:
    """Return "higher" or "lower" for a gap that the test and the interval both support.

    Any other gap is "no sizeable gap" if its whole interval lies within `MARGIN` standard
    deviations and, for a rate, that of its ratio within four fifths and five quarters.
    """
    low, high, ratio_low, ratio_high = (
        gaps[prefix + end] for end in ("low", "high", "ratio_low", "ratio_high")
    )
    small = np.maximum(-low, high) <= MARGIN * gaps["spread"]
    even = (ratio_low >= FOUR_FIFTHS) & (ratio_high <= 1 / FOUR_FIFTHS)
    found = (p < ALPHA) & (np.abs(gaps[f"{prefix}gap"]) > 1e-6 * gaps["spread"])
    rules = {
        REFERENCE: (gaps["group"] == gaps["against"]) & (gaps["other_people"] == 0),
        NO_VERDICT: gaps["mixed_up"],
        HIGHER: found & (low > 0),
        LOWER: found & (high < 0),
        ALIKE: small & (even | ~gaps["binary"]),
    }
    return np.select(list(rules.values()), list(rules), UNCLEAR)


@np.errstate(invalid="ignore", divide="ignore")
def people_needed(gaps: dict[str, np.ndarray]) -> np.ndarray:
    """Return about how many people would settle each unclear gap, if it stays as it is.

    With that many, in the same proportions, four audits in five would find the gap or find it
    small, after allowing for the audit's other tests.
    """
    errors = ndtri(1 - ALPHA / 2 / gaps["weight"].sum().clip(min=1)) + ndtri(0.8)
    margin, size = MARGIN * gaps["spread"], np.abs(gaps["gap"])
    by_ratio = (1 - FOUR_FIFTHS) * np.maximum(gaps["rate"], gaps["other_rate"])
    room = np.maximum(size, np.where(gaps["binary"], np.minimum(margin, by_ratio), margin) - size)
    factor = ((gaps["high"] - gaps["low"]) / 2 / ndtri(0.975) * errors / room) ** 2
    needed = (gaps["people"] + gaps["other_people"]) * factor.clip(min=1.5)
    step = 10 ** (np.floor(np.log10(needed)) - 1)
    return np.where(gaps["verdict"] == UNCLEAR, np.ceil(needed / step) * step, np.nan)


def is_found(verdicts: pd.Series) -> pd.Series:
    """Return which verdicts report a gap."""
    return verdicts.isin([HIGHER, LOWER])
