"""What the sums over lists say: how precise each share is, and how mixed the lists are."""

import numpy as np
import pandas as pd


def list_count(sums: pd.DataFrame) -> int:
    """Return the number of lists: each has one row in its first place."""
    return int(sums.loc[sums["place"] == 1, "rows"].sum())


def share_intervals(sums: pd.DataFrame, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return 95% intervals for the groups' shares, with each query as one cluster.

    A share r = Σ s / Σ t is a ratio of sums over the n lists, so its variance is
    n / (n − 1) · Σ (s − r t)² / (Σ t)². The interval is undefined for a single list, and for a
    group with none or all of the attention.
    """
    from scipy.special import stdtrit

    lists = list_count(sums)
    share = scores / scores.sum()
    square, cross = (
        np.bincount(sums["group"].astype(int), sums[name], len(scores))
        for name in ("square", "cross")
    )
    spread = np.maximum(square - 2 * share * cross + share**2 * cross.sum(), 0)
    error = np.sqrt(spread * lists / max(lists - 1, 1)) / scores.sum()
    margin = np.where((share > 0) & (share < 1), stdtrit(lists - 1, 0.975) * error, np.nan)
    return np.maximum(share - margin, 0), np.minimum(share + margin, 1)


def mean_ndkl(sums: pd.DataFrame, target: np.ndarray) -> float:
    """Return the lists' mean NDKL: KL(mix of the top k ‖ target), weighted by 1 / log2(k + 1).

    With c the groups' counts in the top k, k · KL = Σ c ln c − Σ c ln target − k ln k. Each row
    adds a fixed amount to that for every k from its own place on, so sums over rows suffice.
    It is undefined if a group with a target of 0 is shown.
    """
    group, size, place = (sums[name].to_numpy(int) for name in ("group", "size", "place"))
    if not target[group].all():
        return np.nan
    k = np.arange(1, size.max() + 1)
    discount = 1 / np.log2(k + 1)
    norm, reach = np.append(0, np.cumsum(discount)), np.append(0, np.cumsum(discount / k))
    rows = sums["rows"].to_numpy()
    added = sums["entropy"].to_numpy() - rows * np.log(target[group])
    terms = added * (reach[size] - reach[place - 1]) - rows * discount[place - 1] * np.log(place)
    return float(max((terms / norm[size]).sum() / list_count(sums), 0))
