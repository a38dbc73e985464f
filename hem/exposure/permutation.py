"""Is a group's gap more than uneven popularity would give to any group of its size?"""

from math import isqrt

import numpy as np
import pandas as pd
from scipy import sparse

from hem.groups import indicator, per_code

_STRATUM = 6
_WORK = 200_000_000  # Values times deals, which keeps a test to about a second.
_BLOCK = 2**14
_FEWEST, _MOST = 199, 1999


def merit_strata(merit: np.ndarray) -> np.ndarray:
    """Number runs of about six items of similar merit. Items of equal merit stay together."""
    _, level, counts = np.unique(merit, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - (counts + 1) // 2) // _STRATUM)[level]


def permutation_test(
    surplus: np.ndarray,
    standing: np.ndarray,
    cell: np.ndarray,
    members: sparse.csr_array,
    *,
    merit: np.ndarray | None = None,
    owner: np.ndarray | None = None,
    permutations: int | None = None,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """Deal the items' groups again at random, all attributes together, and compare.

    Each slice has a row of the items' `surplus` over their fair share, and of their `standing`, a
    centred rank by attention. Each item's `cell` is its row of `members`. Groups change places only
    among items of like `merit`, and go to each `owner` as a whole.

    Returns a row for each slice and group: the range that holds 95% of the dealt gaps, the `side`
    of them that the gap is on, and two-sided p-values for the gap and the standing. Both are
    adjusted for all the rows by the smallest p of each deal (Westfall and Young).
    """
    values = np.stack([surplus, standing], axis=2)
    work = len(surplus) * (len(cell) + 100 * members.shape[1])
    side = isqrt(permutations or int(np.clip(_WORK // work, _FEWEST, _MOST))) + 1
    rng = np.random.default_rng(random_state)
    if owner is None:
        strata = None if merit is None else merit_strata(merit)
        sums = _dealt_sums(values, cell, members, strata, side, rng)
    else:
        sums = _dealt_to_owners(values, cell, members, merit, owner, side, rng)
    gaps, standings = sums[..., 0].round(12), sums[..., 1].round(3)
    low, middle, high = np.quantile(gaps[1:], [0.025, 0.5, 0.975], axis=0)
    tests = {"p": _adjusted(gaps), "p_typical": _adjusted(standings)}
    sides = np.sign(gaps[0] - middle)
    return pd.DataFrame({"chance_low": low, "chance_high": high, "side": sides, **tests})


def _dealt_to_owners(
    values: np.ndarray,
    cell: np.ndarray,
    members: sparse.csr_array,
    merit: np.ndarray | None,
    owner: np.ndarray,
    side: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """A group's sum is a part between the owners plus a part within them, dealt separately."""
    sizes = np.bincount(owner)
    owned = indicator(owner).tocsr()
    totals = np.stack([owned @ part for part in values])
    mix = sparse.csr_array(owned @ members[cell] / sizes[:, None])
    # An owner of many items has a larger gap by chance, and owners' sizes may differ by group.
    due = sizes if merit is None else (owned @ merit).astype(np.float32)
    sums = _dealt_sums(totals, np.arange(len(sizes)), mix, merit_strata(due), side, rng)

    rows = np.flatnonzero(np.isin(owner, owner[cell != per_code(owner, cell)[owner]]))
    if not len(rows):
        return sums
    within = values[:, rows] - (totals / sizes[:, None])[:, owner[rows]]
    strata = owner[rows]
    if merit is not None:
        runs = pd.Series(merit[rows]).groupby(strata).rank().to_numpy(int) // _STRATUM
        strata = strata * (runs.max() + 1) + runs
    return sums + _dealt_sums(within, cell[rows], members, strata, side, rng)


def _dealt_sums(
    values: np.ndarray,
    cell: np.ndarray,
    members: sparse.csr_array,
    strata: np.ndarray | None,
    side: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the groups' sums for side² deals, of which the first is the real one.

    Each of `side` orders of the groups meets each of `side` orders of the values, in one product
    of matrices. Those deals are exchangeable and independent in pairs, so the test is as exact
    and as precise as one with side² shuffles. A large catalogue is dealt within random blocks,
    which is exact too and keeps the time linear.
    """
    slices, size, kinds = values.shape
    groups = members.shape[1]
    order = _random_order(values, (members @ np.sqrt(np.arange(groups) + np.pi))[cell], strata, rng)
    sums = np.zeros((slices, side * groups, side * kinds))
    for block in np.array_split(order, -(-size // _BLOCK)):
        left, right = (_orders(block, strata, side, rng).T for _ in range(2))
        dealt = members[cell[block].take(left).ravel()]
        turn = np.repeat(np.tile(np.arange(side) * groups, len(block)), np.diff(dealt.indptr))
        layout = (dealt.data, dealt.indices + turn, dealt.indptr[::side])
        stacked = sparse.csc_array(layout, (side * groups, len(block)))
        for total, part in zip(sums, values, strict=True):
            total += stacked @ part.take(block, axis=0).take(right, axis=0).reshape(len(block), -1)
    by_deal = sums.reshape(slices, side, groups, side, kinds).transpose(1, 3, 0, 2, 4)
    return by_deal.reshape(side * side, slices * groups, kinds)


def _random_order(
    values: np.ndarray, kinds: np.ndarray, strata: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Shuffle from an order that the content sets, so that the order of the rows cannot matter."""
    scale = np.sqrt(np.einsum("snk,snk->sk", values, values) / len(kinds)) + 1e-9
    mix = np.log(np.arange(scale.size) + np.e).reshape(scale.shape) / scale
    key = kinds + np.einsum("snk,sk->n", values, mix)
    if strata is None:
        return rng.permutation(key.argsort())
    order = rng.permutation((key + strata * np.euler_gamma).argsort())
    return order[strata[order].argsort(kind="stable")]


def _orders(
    block: np.ndarray, strata: np.ndarray | None, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the block's own order and then shuffled ones, a row each."""
    own, shape = np.arange(len(block)), (count - 1, len(block))
    if strata is None:
        return np.vstack([own, rng.permuted(np.broadcast_to(own, shape), axis=1)])
    return np.vstack([own, np.argsort(strata[block] + rng.random(shape), axis=1)])


def _adjusted(statistics: np.ndarray) -> np.ndarray:
    """Return the adjusted p-value of the first row, the observed one, in each column."""
    table = pd.DataFrame(statistics)
    tail = np.minimum(table.rank(method="max"), table.rank(method="max", ascending=False))
    # With many groups, many deals are the most extreme for one of them. Distance breaks the tie.
    distance = (np.abs(statistics - statistics.mean(0)) / (statistics.std(0) + 1e-12)).round(6)
    surprise = distance / (1 + distance) - tail.to_numpy()
    return (surprise.max(axis=1)[:, None] >= surprise[0]).mean(axis=0)
