"""The rules that turn an interval into a verdict on a claim."""

from collections.abc import Iterable

HOLDS, FAILS, INCONCLUSIVE = "holds", "fails", "inconclusive"

MARGINS = {"slope": 0.05, "bend": 0.05, "HEM": 0.2, "spd": 0.01, "cv_prob": 0.02, "accuracy": 0.03}
"""The largest change in each measure that does not matter; standard deviations for the first 3."""


def is_positive(low: float, high: float, margin: float) -> str:
    """Judge the claim that an effect is above zero. It fails if it is at most negligible.

    Examples
    --------
    >>> is_positive(0.1, 0.3, 0.05), is_positive(0.01, 0.02, 0.05), is_positive(-0.1, 0.3, 0.05)
    ('holds', 'fails', 'inconclusive')
    """
    return FAILS if high < margin else HOLDS if low > 0 else INCONCLUSIVE


def is_within(low: float, high: float, least: float, most: float) -> str:
    """Judge the claim that a difference lies between `least` and `most`.

    Examples
    --------
    >>> [is_within(low, high, -0.2, 0.2) for low, high in [(-0.1, 0.1), (0.3, 0.5), (0, 0.3)]]
    ['holds', 'fails', 'inconclusive']
    """
    if least < low and high < most:
        return HOLDS
    return FAILS if low > most or high < least else INCONCLUSIVE


def all_of(verdicts: Iterable[str]) -> str:
    """Judge a claim that has several parts, each of which must hold."""
    found = set(verdicts)
    return FAILS if FAILS in found else HOLDS if found == {HOLDS} else INCONCLUSIVE


def any_of(verdicts: Iterable[str]) -> str:
    """Judge a claim that holds if one of its parts does."""
    found = set(verdicts)
    return HOLDS if HOLDS in found else FAILS if found == {FAILS} else INCONCLUSIVE
