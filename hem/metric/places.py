"""Where a score stands among those of other talks of like length."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

MIN_PEERS = 10
LIKE_LENGTH = 1.5
"""A talk is of like length if neither is more than this many times as long as the other."""
LENGTHS = {"hem_tr": "content_words", "hem_ges": "windows"}

_EACH_SIDE, _EACH_SIDE_SHARE = 15, 0.05
_Z = 1.96


@dataclass(frozen=True)
class Place:
    """The percentage of `peers` talks that score lower, with its 95% interval."""

    percentile: float = np.nan
    low: float = np.nan
    high: float = np.nan
    peers: int = 0


def place_among(value: float, others: np.ndarray, standard_error: float = 0) -> Place:
    """Return a value's percentile. The interval covers its error and the chance of the others.

    Wilson's interval for the others and the value's own are joined in squares.

    Examples
    --------
    >>> place = place_among(75.5, np.arange(1, 101))
    >>> place.percentile, round(place.low), round(place.high)
    (75.0, 66, 82)
    """
    n = len(others)
    if n < MIN_PEERS:
        return Place(peers=n)
    values = value + _Z * standard_error * np.array([[-1], [0], [1]])
    lowest, share, highest = ((others < values).mean(axis=1) + (others <= values).mean(axis=1)) / 2
    centre = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    margin = _Z * np.sqrt(share * (1 - share) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    low = share - np.hypot(share - (centre - margin), share - lowest)
    high = share + np.hypot(centre + margin - share, highest - share)
    return Place(float(100 * share), float(100 * max(low, 0)), float(100 * min(high, 1)), n)


def places(talks: pd.DataFrame, peers: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return each talk's rank among `talks`, and its percentile among the `peers` of like length.

    Those are the next shorter and the next longer ones: a twentieth of all, or 15, on each side.
    A talk is no peer of itself, and nor is a recording with another number of action units.

    Parameters
    ----------
    talks, peers
        Rows with `talk`, the metric and its length, as `score_files` gives them.
    """
    found = {}
    scored = talks.dropna(subset=metric)
    scale = scored["action_units"] if metric == "hem_ges" else pd.Series(0, scored.index)
    for units, own in scored.groupby(scale):
        pool = peers.dropna(subset=metric).sort_values(LENGTHS[metric])
        pool = pool[pool["action_units"] == units] if metric == "hem_ges" else pool
        names, values = pool["talk"].to_numpy(object), pool[metric].to_numpy(float)
        lengths = pool[LENGTHS[metric]].to_numpy(float)
        each_side = max(_EACH_SIDE, round(_EACH_SIDE_SHARE * len(pool)))
        errors = own["standard_error"].fillna(0) if metric == "hem_tr" else 0 * own[metric]
        ranks = own[metric].astype("float32").rank(ascending=False, method="min")
        columns = (own["talk"], own[metric], own[LENGTHS[metric]], errors, ranks)
        for row, talk, value, length, error, rank in zip(own.index, *columns, strict=True):
            near = _of_like_length(lengths, length, each_side)
            alike = values[near][(values[near] != value) | (names[near] != talk)]
            found[row] = {"rank": rank, **vars(place_among(value, alike, error))}
    table = pd.DataFrame(list(found.values()), list(found), ["rank", *vars(Place())], dtype=float)
    table = table.reindex(talks.index).astype({"rank": "Int64", "peers": "Int64"})
    names = {"low": "percentile_low", "high": "percentile_high"}
    return table.rename(columns=names).add_prefix(f"{metric}_")


def _of_like_length(lengths: np.ndarray, length: float, each_side: int) -> slice:
    """Return a stretch of the sorted lengths, which keeps equal ones together."""
    shorter = lengths[: np.searchsorted(lengths, length)][-each_side:]
    longer = lengths[np.searchsorted(lengths, length, "right") :][:each_side]
    lowest = max(shorter.min(initial=length), length / LIKE_LENGTH)
    highest = min(longer.max(initial=length), length * LIKE_LENGTH)
    return slice(np.searchsorted(lengths, lowest), np.searchsorted(lengths, highest, "right"))
