"""Is a group's gap more than uneven popularity would give to any group of its size?"""

import numpy as np
import pandas as pd

_STRATUM = 6
_WORK = 40_000_000  # Items times shuffles, which keeps a test to about a second.
_FEWEST, _MOST = 199, 1999


def merit_strata(merit: np.ndarray) -> np.ndarray:
    """Number runs of about six items of similar merit. Items of equal merit stay together."""
    _, level, counts = np.unique(merit, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - (counts + 1) // 2) // _STRATUM)[level]


def permutation_test(
    surplus: np.ndarray,
    standing: np.ndarray,
    groups: list[np.ndarray],
    *,
    strata: np.ndarray | None = None,
    permutations: int | None = None,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """Shuffle the items' attributes, all together and within strata, and compare.

    Parameters
    ----------
    surplus
        Each item's share minus its fair share. A group's sum is its gap.
    standing
        Each item's rank by attention, centred. A group's sum says how its typical item fares.
    groups
        For each attribute, every item's group number.

    Returns
    -------
    A row for each group: the range `chance_low` to `chance_high` that holds 95% of the shuffled
    gaps, the `side` of them that the gap is on, and two-sided p-values for the gap (`p`) and
    the standing (`p_typical`). Both are adjusted for all the groups by the smallest p of each
    shuffle (Westfall and Young).
    """
    size = len(surplus)
    shuffles = permutations or int(np.clip(_WORK // size, _FEWEST, _MOST))
    order = np.arange(size) if strata is None else np.argsort(strata, kind="stable")
    values = np.stack([surplus[order], standing[order]])
    cells, cell = np.unique(np.stack(groups, axis=1)[order], axis=0, return_inverse=True)
    rng = np.random.default_rng(random_state)

    totals = np.empty((2, shuffles + 1, len(cells)))
    shuffled = cell
    for turn in range(shuffles + 1):
        totals[:, turn] = [np.bincount(shuffled, value, len(cells)) for value in values]
        if strata is None:
            shuffled = rng.permutation(cell)
        else:
            shuffled = cell[np.argsort(strata[order] + rng.random(size), kind="stable")]
    gaps, standings = (
        np.vstack([pd.DataFrame(total.T).groupby(codes).sum() for codes in cells.T]).T.round(12)
        for total in totals
    )
    low, high = np.quantile(gaps[1:], [0.025, 0.975], axis=0)
    tests = {"p": _adjusted(gaps), "p_typical": _adjusted(standings)}
    side = np.sign(gaps[0] - np.median(gaps[1:], axis=0))
    return pd.DataFrame({"chance_low": low, "chance_high": high, "side": side, **tests})


def _adjusted(statistics: np.ndarray) -> np.ndarray:
    """Return the adjusted p-value of the first row, the observed one, in each column."""
    table = pd.DataFrame(statistics)
    tail = np.minimum(table.rank(method="max"), table.rank(method="max", ascending=False))
    # With many groups, many shuffles are the most extreme for one of them. Distance breaks the tie.
    distance = ((table - table.mean()).abs() / (table.std() + 1e-12)).round(6)
    surprise = (distance / (1 + distance) - tail).to_numpy()
    return (surprise.max(axis=1)[:, None] >= surprise[0]).mean(axis=0)
