"""Is a group's gap more than uneven popularity would give to any group of its size?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

_STRATUM = 6
_WORK = 40_000_000  # Items times shuffles, which keeps a test to about a second.
_BATCH = 2**16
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
    # In a fixed order, the shuffles and so the p-values do not depend on the order of the rows.
    order = np.lexsort([*groups, surplus.round(12), *([] if strata is None else [strata])])
    attributes = pd.DataFrame(np.stack(groups, axis=1)[order])
    cell = attributes.groupby(list(attributes), sort=False).ngroup().to_numpy()
    cells = attributes.drop_duplicates()

    totals: list[list[np.ndarray]] = [[], []]
    rng = np.random.default_rng(random_state)
    for dealt in _deals(cell, None if strata is None else strata[order], shuffles, rng):
        keys = (dealt + len(cells) * np.arange(len(dealt))[:, None]).ravel()
        for total, values in zip(totals, (surplus, standing), strict=True):
            sums = np.bincount(keys, np.tile(values[order], len(dealt)))
            total.append(sums.reshape(len(dealt), len(cells)))
    by_cell = (pd.DataFrame(np.vstack(total).T, cells.index) for total in totals)
    gaps, standings = (
        np.vstack([table.groupby(codes).sum() for _, codes in cells.items()]).T.round(12)
        for table in by_cell
    )
    low, high = np.quantile(gaps[1:], [0.025, 0.975], axis=0)
    tests = {"p": _adjusted(gaps), "p_typical": _adjusted(standings)}
    side = np.sign(gaps[0] - np.median(gaps[1:], axis=0))
    return pd.DataFrame({"chance_low": low, "chance_high": high, "side": side, **tests})


def _deals(
    cell: np.ndarray, strata: np.ndarray | None, shuffles: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield the items' cells as they are, and then shuffled, in batches with a row a deal."""
    yield cell[None]
    batch = max(_BATCH // len(cell), 1)
    for done in range(0, shuffles, batch):
        shape = min(batch, shuffles - done), len(cell)
        if strata is None:
            yield rng.permuted(np.broadcast_to(cell, shape), axis=1)
        else:
            yield cell[np.argsort(strata + rng.random(shape), axis=1)]


def _adjusted(statistics: np.ndarray) -> np.ndarray:
    """Return the adjusted p-value of the first row, the observed one, in each column."""
    table = pd.DataFrame(statistics)
    tail = np.minimum(table.rank(method="max"), table.rank(method="max", ascending=False))
    # With many groups, many shuffles are the most extreme for one of them. Distance breaks the tie.
    distance = ((table - table.mean()).abs() / (table.std() + 1e-12)).round(6)
    surprise = (distance / (1 + distance) - tail).to_numpy()
    return (surprise.max(axis=1)[:, None] >= surprise[0]).mean(axis=0)
