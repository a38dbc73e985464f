"""The aggregation: one pass over a log, from which only sums come back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from math import log as ln
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hem.errors import InputError
from hem.exposure.catalogue import Attribute

if TYPE_CHECKING:
    from hem.io.logs import Lists, Log

MAX_SLICES = 1000
MAX_SLICED_ITEMS = 50_000_000

_BLOCK = 2**16  # Rows at a time, so that they stay in the processor's cache.
_COMPILED_FROM = 50_000  # For fewer rows, Python is done before numba has loaded.


@dataclass(frozen=True)
class ItemSums:
    """The `score` and `appearances` of some items (columns) in each slice (rows)."""

    ids: pd.Index
    score: np.ndarray
    appearances: np.ndarray

    @classmethod
    def of(cls, ids: pd.Index, totals: np.ndarray) -> ItemSums:
        """Unpack the complex numbers that `attention` adds up."""
        return cls(ids.rename("item"), totals.real.copy(), totals.imag.astype(np.int64))


@dataclass(frozen=True)
class ListSums:
    """For one attribute, with a row for each slice.

    With s the score of a group in a list and t the list's whole score, `square` is Σ s² and
    `cross` is Σ s·t, for each group. `lists` counts those with an item of the catalogue, `ndkl`
    is their mean, and `late` counts those with nothing in first place.
    """

    square: np.ndarray
    cross: np.ndarray
    lists: np.ndarray
    ndkl: np.ndarray
    late: np.ndarray

    def margins(self, part: int, scores: np.ndarray) -> np.ndarray:
        """Return half the 95% interval of each group's share, with each list as one cluster.

        A share r = Σ s / Σ t is a ratio of sums over the n lists, so its variance is
        n / (n − 1) · Σ (s − r t)² / (Σ t)². It is undefined for a single list, and for a group
        with none or all of the attention.
        """
        from scipy.special import stdtrit

        lists, share, cross = self.lists[part], scores / scores.sum(), self.cross[part]
        spread = np.maximum(self.square[part] - 2 * share * cross + share**2 * cross.sum(), 0)
        error = np.sqrt(spread * lists / max(lists - 1, 1)) / scores.sum()
        return np.where((share > 0) & (share < 1), stdtrit(lists - 1, 0.975) * error, np.nan)


def slices_of(log: Log, items: int) -> pd.Index:
    """Return the values of the log's `per` column in order, or one blank if it has none."""
    if log.per is None:
        return pd.Index([""])
    found = pd.concat(lists.heads(log.per).unique().to_pandas() for lists in log)
    values = pd.Index(np.asarray(found.drop_duplicates()), name=log.per)
    if len(values) > min(MAX_SLICES, MAX_SLICED_ITEMS // items):
        raise InputError(
            f'Column "{log.per}" of {log.source} has {len(values):,} values. With {items:,} items '
            f"the limit is {min(MAX_SLICES, MAX_SLICED_ITEMS // items):,}. Use a coarser one."
        )
    numbers = pd.to_numeric(values.astype("str"), errors="coerce")
    return values.sort_values() if numbers.hasnans else values[numbers.argsort()]


def _slice_numbers(log: Log, lists: Lists, slices: pd.Index) -> np.ndarray:
    if log.per is None:
        return np.zeros(len(lists.starts) - 1, np.intp)
    return slices.get_indexer(np.asarray(lists.heads(log.per).to_pandas()))


def attention(
    log: Log, ids: pd.Index, places: np.ndarray, weights: np.ndarray, slices: pd.Index
) -> tuple[ItemSums, ItemSums]:
    """Return the sums of the catalogue's `ids`, zeros too, and those of the other items shown.

    `places` has the place among them of each of the log's ids. Rows below the last weight are
    left out.
    """
    # The real part adds up the score and the imaginary part counts, so one pass does both.
    worth = np.append(weights + 1j, np.zeros(len(log.counts)))
    totals = np.zeros((len(slices), len(log.ids)), complex)
    for lists in log:
        keys = lists.item
        if log.per is not None:
            numbers = np.repeat(_slice_numbers(log, lists, slices), np.diff(lists.starts))
            keys = keys + numbers * len(log.ids)
        for start in range(0, len(keys), _BLOCK):
            block = slice(start, start + _BLOCK)
            np.add.at(totals.ravel(), keys[block], worth.take(lists.position[block]))
    known = np.zeros((len(slices), len(ids)), complex)
    known[:, places[places >= 0]] = totals[:, places >= 0]
    lacking = (places < 0) & totals.any(axis=0)
    return ItemSums.of(ids, known), ItemSums.of(log.ids[lacking], totals[:, lacking])


def list_sums(
    log: Log,
    weights: np.ndarray,
    slices: pd.Index,
    places: np.ndarray,
    attributes: Sequence[Attribute],
    fair: np.ndarray,
) -> list[ListSums]:
    """Return what the intervals and NDKL need."""
    add: Callable[..., None] = (
        _compiled() if log.counts.sum() * len(attributes) >= _COMPILED_FROM else _add_lists
    )
    k = np.arange(1, log.longest + 1)
    tables = (weights, 1 / np.log2(k + 1), np.log(k))
    jobs = []
    for attribute in attributes:
        members = attribute.members
        with np.errstate(divide="ignore"):
            log_target = np.log(attribute.totals(fair))
        cell = np.where(places >= 0, attribute.cell[places], -1).astype(np.int32)
        groups = (members.indptr.astype(int), members.indices.astype(int), members.data)
        sums = np.zeros((2, len(slices), len(log_target))), np.zeros((3, len(slices)))
        jobs.append((cell, (*groups, log_target), sums))
    for lists in log:
        where = _slice_numbers(log, lists, slices)
        for cell, arrays, sums in jobs:
            add(lists.starts, where, cell.take(lists.item), lists.position, *tables, *arrays, *sums)
    found = []
    for _, _, ((square, cross), (count, ndkl, late)) in jobs:
        # NDKL is undefined if a group with a fair share of 0 is shown.
        mean = np.where(np.isfinite(ndkl), np.maximum(ndkl, 0) / np.maximum(count, 1), np.nan)
        found.append(ListSums(square, cross, count.astype(int), mean, late.astype(int)))
    return found


@cache
def _compiled() -> Callable[..., None]:
    from numba import njit

    return njit(cache=True, nogil=True)(_add_lists)


def _add_lists(
    starts: np.ndarray,
    slices: np.ndarray,
    cells: np.ndarray,
    positions: np.ndarray,
    weights: np.ndarray,
    discount: np.ndarray,
    log_k: np.ndarray,
    bounds: np.ndarray,
    groups: np.ndarray,
    shares: np.ndarray,
    log_target: np.ndarray,
    by_group: np.ndarray,
    by_slice: np.ndarray,
) -> None:
    """With c the groups' counts in the top k, k · KL = Σ c ln(c / target) − k ln k."""
    counts, scores, terms = np.zeros((3, len(log_target)))
    present = np.zeros(len(log_target), np.int64)
    for number in range(len(starts) - 1):
        k = kinds = 0
        total = summed = weighted = norm = 0.0
        for row in range(starts[number], starts[number + 1]):
            if cells[row] < 0 or positions[row] >= len(weights):
                continue
            weight = weights[positions[row]]
            for entry in range(bounds[cells[row]], bounds[cells[row] + 1]):
                group = groups[entry]
                if counts[group] == 0:
                    present[kinds] = group
                    kinds += 1
                counts[group] += shares[entry]
                scores[group] += shares[entry] * weight
                term = counts[group] * (ln(counts[group]) - log_target[group])
                summed = summed + term - terms[group] if np.isfinite(term) else term
                terms[group] = term
            total += weight
            weighted += discount[k] * (summed / (k + 1) - log_k[k])
            norm += discount[k]
            k += 1
        part = slices[number]
        for kind in range(kinds):
            group = present[kind]
            by_group[0, part, group] += scores[group] ** 2
            by_group[1, part, group] += scores[group] * total
            counts[group] = scores[group] = terms[group] = 0
        if k:
            by_slice[0, part] += 1
            by_slice[1, part] += weighted / norm
            by_slice[2, part] += positions[starts[number]] > 0
