"""A claim, and the rules that turn an interval into a verdict on it."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from hem.wording import count, listing, with_interval

HOLDS, FAILS, INCONCLUSIVE = "holds", "fails", "inconclusive"

SHAPE_MARGIN = 0.05
"""A slope or a bend under this many standard deviations is negligible."""
SPD_MARGIN = 0.01
"""A change of SPD under this is negligible."""


class Claim(NamedTuple):
    """A row of the scorecard."""

    claim: str
    paper: str
    ours: str
    verdict: str


def claim_rows(about: str, claims: Iterable[Claim]) -> pd.DataFrame:
    """Return claims on one subject as rows of a scorecard."""
    return pd.DataFrame(claims).assign(about=about)


def estimate(row: pd.Series, value: str = "value", digits: int = 2) -> str:
    """Return a row's value with its interval."""
    return with_interval(row[value], row["low"], row["high"], digits)


def is_positive(low: float, high: float, margin: float) -> str:
    """Judge the claim that an effect is above zero. It fails if it is at most negligible.

    Examples
    --------
    >>> is_positive(0.1, 0.3, 0.05), is_positive(0.01, 0.02, 0.05), is_positive(-0.1, 0.3, 0.05)
    ('holds', 'fails', 'inconclusive')
    """
    return FAILS if high < margin else HOLDS if low > 0 else INCONCLUSIVE


def is_equivalent(low: float, high: float, margin: float) -> str:
    """Judge the claim that a difference lies within ± `margin`.

    Examples
    --------
    >>> is_equivalent(-0.1, 0.1, 0.2), is_equivalent(0.3, 0.5, 0.2), is_equivalent(0, 0.3, 0.2)
    ('holds', 'fails', 'inconclusive')
    """
    if -margin < low and high < margin:
        return HOLDS
    return FAILS if low > margin or high < -margin else INCONCLUSIVE


def all_of(verdicts: Iterable[str]) -> str:
    """Judge a claim that has several parts, each of which must hold."""
    found = set(verdicts)
    return FAILS if FAILS in found else HOLDS if found == {HOLDS} else INCONCLUSIVE


def any_of(verdicts: Iterable[str]) -> str:
    """Judge a claim that holds if one of its parts does."""
    found = set(verdicts)
    return HOLDS if HOLDS in found else FAILS if found == {FAILS} else INCONCLUSIVE


def tally(card: pd.DataFrame) -> str:
    """Return how many claims get each verdict, in words.

    Examples
    --------
    >>> tally(pd.DataFrame({"verdict": ["holds", "inconclusive", "holds"]}))
    '2 hold and 1 is inconclusive'
    """
    verbs = {
        HOLDS: ("holds", "hold"),
        FAILS: ("fails", "fail"),
        INCONCLUSIVE: ("is inconclusive", "are inconclusive"),
    }
    counts = card["verdict"].value_counts()
    return listing(count(counts[v], *forms) for v, forms in verbs.items() if v in counts)
