"""Where a score stands among those of other talks of like length."""

import numpy as np
import pandas as pd

MIN_PEERS = 10
MAX_LENGTH_RATIO = 1.5
Z = 1.96


def scored(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return the talks that have `hem_tr` or `hem_ges`, shortest first, in one form for both."""
    if metric == "hem_tr":
        length, error, scale = table["content_words"], table["standard_error"].fillna(0), 0
    else:  # Another number of action units gives distances on another scale.
        length, error, scale = table["windows"], 0, table["action_units"]
    talks = table[["talk"]].assign(
        value=table[metric], error=error, length=length.astype(float), scale=scale
    )
    return talks.dropna().sort_values("length")


def places(talks: pd.DataFrame, peers: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return each talk's rank among `talks`, and its percentile among `peers` of like length."""
    rows, others = {}, scored(peers, metric)
    for scale, own in scored(talks, metric).groupby("scale"):
        pool = others[others["scale"] == scale]
        names, values, lengths = (pool[name].to_numpy() for name in ("talk", "value", "length"))
        ranks = own["value"].astype("float32").rank(ascending=False, method="min")
        for talk in own.assign(rank=ranks).itertuples():
            near = _of_like_length(lengths, talk.length)
            is_itself = (names[near] == talk.talk) & (values[near] == talk.value)
            alike = values[near][~is_itself]
            rows[talk.Index] = [talk.rank, *place_among(talk.value, alike, talk.error), len(alike)]
    columns = ["rank", "percentile", "percentile_low", "percentile_high", "peers"]
    table = pd.DataFrame.from_dict(rows, "index", float, columns).reindex(talks.index)
    return table.astype({"rank": "Int64", "peers": "Int64"}).add_prefix(f"{metric}_")


def _of_like_length(lengths: np.ndarray, length: float) -> slice:
    """Return the next shorter and the next longer ones: a twentieth of all, or 15, on each side."""
    each_side = max(15, round(len(lengths) / 20))
    shorter, longer = lengths[lengths < length][-each_side:], lengths[lengths > length][:each_side]
    lowest = max(shorter.min(initial=length), length / MAX_LENGTH_RATIO)
    highest = min(longer.max(initial=length), length * MAX_LENGTH_RATIO)
    return slice(np.searchsorted(lengths, lowest), np.searchsorted(lengths, highest, "right"))


def place_among(value: float, others: np.ndarray, standard_error: float = 0) -> np.ndarray:
    """Return the percentage of the others that are lower, and the ends of its 95% interval.

    Wilson's interval for the chance of the others and the value's own are joined in squares.
    """
    if (n := len(others)) < MIN_PEERS:
        return np.full(3, np.nan)
    values = value + Z * standard_error * np.array([[-1], [0], [1]])
    lowest, share, highest = ((others < values).mean(axis=1) + (others <= values).mean(axis=1)) / 2
    centre = (share + Z**2 / (2 * n)) / (1 + Z**2 / n)
    margin = Z * np.sqrt(share * (1 - share) / n + Z**2 / (4 * n**2)) / (1 + Z**2 / n)
    low = share - np.hypot(share - (centre - margin), share - lowest)
    high = share + np.hypot(centre + margin - share, highest - share)
    return 100 * np.clip([share, low, high], 0, 1)
