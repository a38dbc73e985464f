"""Where a score stands among those of other talks of like length."""

import numpy as np
import pandas as pd

MIN_PEERS = 10
LIKE_LENGTH = 1.5
"""A talk is of like length if neither is more than this many times as long as the other."""
LENGTHS = {"hem_tr": "content_words", "hem_ges": "windows"}

_Z = 1.96


def place_among(value: float, others: np.ndarray, standard_error: float = 0) -> np.ndarray:
    """Return the percentage of the others that are lower, and the ends of its 95% interval.

    Wilson's interval for the chance of the others and the value's own are joined in squares.

    Examples
    --------
    >>> place_among(75.5, np.arange(1, 101)).round().tolist()
    [75.0, 66.0, 82.0]
    """
    if (n := len(others)) < MIN_PEERS:
        return np.full(3, np.nan)
    values = value + _Z * standard_error * np.array([[-1], [0], [1]])
    lowest, share, highest = ((others < values).mean(axis=1) + (others <= values).mean(axis=1)) / 2
    centre = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    margin = _Z * np.sqrt(share * (1 - share) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    low = share - np.hypot(share - (centre - margin), share - lowest)
    high = share + np.hypot(centre + margin - share, highest - share)
    return 100 * np.clip([share, low, high], 0, 1)


def places(talks: pd.DataFrame, peers: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return each talk's rank among `talks`, and its percentile among the `peers` of like length.

    A talk is no peer of itself, and nor is a recording with another number of action units.
    """
    found, others = {}, _scored(peers, metric)
    for scale, own in _scored(talks, metric).groupby("scale"):
        pool = others[others["scale"] == scale]
        names, values, lengths = (pool[name].to_numpy() for name in ("talk", "value", "length"))
        ranks = own["value"].astype("float32").rank(ascending=False, method="min")
        for row, talk, value, length, error, _, rank in own.assign(rank=ranks).itertuples():
            near = _of_like_length(lengths, length)
            alike = values[near][(values[near] != value) | (names[near] != talk)]
            found[row] = [rank, *place_among(value, alike, error), len(alike)]
    columns = ["rank", "percentile", "percentile_low", "percentile_high", "peers"]
    table = pd.DataFrame(list(found.values()), list(found), columns, float).reindex(talks.index)
    return table.astype({"rank": "Int64", "peers": "Int64"}).add_prefix(f"{metric}_")


def _scored(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    columns = {
        "talk": table["talk"],
        "value": table[metric],
        "length": table[LENGTHS[metric]].astype(float),
        "error": table["standard_error"].fillna(0) if metric == "hem_tr" else 0,
        "scale": table["action_units"] if metric == "hem_ges" else 0,
    }
    return pd.DataFrame(columns).dropna().sort_values("length")


def _of_like_length(lengths: np.ndarray, length: float) -> slice:
    """Return the next shorter and the next longer ones: a twentieth of all, or 15, on each side."""
    each_side = max(15, round(len(lengths) / 20))
    shorter = lengths[: np.searchsorted(lengths, length)][-each_side:]
    longer = lengths[np.searchsorted(lengths, length, "right") :][:each_side]
    lowest = max(shorter.min(initial=length), length / LIKE_LENGTH)
    highest = min(longer.max(initial=length), length * LIKE_LENGTH)
    return slice(np.searchsorted(lengths, lowest), np.searchsorted(lengths, highest, "right"))
