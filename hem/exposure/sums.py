"""The aggregation: passes over a log, from which only sums come back."""

from collections.abc import Callable
from functools import cache
from math import log as ln
from typing import NamedTuple

import numpy as np
import pandas as pd

from hem.errors import InputError
from hem.exposure.catalogue import Attribute
from hem.exposure.inputs import Lists, Log

MAX_SLICES = 1000
MAX_SLICED_ITEMS = 50_000_000

_BLOCK = 2**16  # Rows at a time, so that they stay in the processor's cache.
_COMPILED_FROM = 30_000  # For fewer rows, Python is done before numba has loaded.


class Attention(NamedTuple):
    """The `score` and `appearances` of each item (columns) in each slice (rows)."""

    slices: pd.Index
    ids: pd.Index
    score: np.ndarray
    appearances: np.ndarray


class ListSums(NamedTuple):
    """For each slice: half the 95% interval of each group's share, and the lists' mean NDKL.

    `lists` counts those with an item of the catalogue. `read` of them were summed, and of those
    `late` have nothing in first place.
    """

    margin: np.ndarray
    ndkl: np.ndarray
    lists: int
    read: int
    late: int


def _slices(log: Log) -> pd.Index:
    """Return the values of the log's `per` column in order, or one blank if it has none."""
    if not log.per:
        return pd.Index([""])
    values = pd.Index(np.concatenate([lists.heads(log.per).unique() for lists in log])).unique()
    if len(values) > (limit := min(MAX_SLICES, MAX_SLICED_ITEMS // len(log.ids))):
        raise InputError(
            f'Column "{log.per}" of {log.source} has {len(values):,} values. With '
            f"{len(log.ids):,} items the limit is {limit:,}. Use a coarser one."
        )
    numbers = pd.to_numeric(values.astype("str"), errors="coerce")
    return values.sort_values() if numbers.hasnans else values[numbers.argsort()]


def _slice_numbers(log: Log, lists: Lists, slices: pd.Index) -> np.ndarray:
    if log.per:
        return slices.get_indexer(np.asarray(lists.heads(log.per)))
    return np.zeros(len(lists.starts) - 1, np.intp)


def attention(log: Log, weights: np.ndarray) -> Attention:
    """Return the sums of the catalogue's items, zeros too, and then of the other items shown.

    Rows below the last weight are left out.
    """
    slices = _slices(log)
    # The real part adds up the score and the imaginary part counts, so one pass does both.
    worth = np.append(weights + 1j, 0)
    totals = np.zeros((len(slices), len(log.ids)), complex)
    for lists in log:
        keys = lists.item
        if log.per:
            numbers = _slice_numbers(log, lists, slices)
            keys = keys + np.repeat(numbers * len(log.ids), np.diff(lists.starts))
        for start in range(0, len(keys), _BLOCK):
            block = slice(start, start + _BLOCK)
            values = worth.take(lists.position[block], mode="clip")
            values = values if lists.times is None else values * lists.times[block]
            np.add.at(totals.ravel(), keys[block], values)
    kept = (np.arange(len(log.ids)) < log.listed) | totals.any(axis=0)
    return Attention(slices, log.ids[kept], totals.real[:, kept], totals.imag[:, kept].astype(int))


def list_sums(
    log: Log, weights: np.ndarray, sums: Attention, attribute: Attribute, fair: np.ndarray
) -> ListSums:
    """Return what needs whole lists: the intervals, with each list as one cluster, and NDKL.

    With s a group's score in a list and t the list's whole score, a share r = Σ s / Σ t over n
    lists has the variance n / (n − 1) · Σ (s − r t)² / (Σ t)². It is undefined for a single list,
    and for a group with none or all of the attention.
    """
    from scipy.special import stdtrit

    log, members = log.sample or log, attribute.members
    add = _compiled() if log.counts.sum() >= _COMPILED_FROM else _add_lists
    k = np.arange(1, log.longest + 1)
    with np.errstate(divide="ignore"):
        tables = (weights, 1 / np.log2(k + 1), np.log(k), np.log(attribute.totals(fair)))
    groups = (members.indptr.astype(int), members.indices.astype(int), members.data)
    cell = np.append(attribute.cell, -1).astype(np.int32)
    square, cross = by_group = np.zeros((2, len(sums.slices), len(attribute.groups)))
    by_slice = np.zeros((4, len(sums.slices), 1))
    for lists in log:
        rows = (cell.take(lists.item, mode="clip"), lists.position)
        where = _slice_numbers(log, lists, sums.slices)
        add(lists.starts, where, *rows, *tables, *groups, by_group, by_slice[..., 0])

    read, total, ndkl, late = by_slice
    scores = np.array([attribute.totals(row[: log.listed]) for row in sums.score])
    whole = scores.sum(axis=1, keepdims=True)  # More than `total`, if the lists are a sample.
    share = scores / whole
    spread = np.maximum(square - 2 * share * cross + share**2 * cross.sum(1, keepdims=True), 0)
    error = np.sqrt(spread * read / np.maximum(read - 1, 1) / total / whole)
    margin = np.where((share > 0) & (share < 1), stdtrit(read - 1, 0.975) * error, np.nan)
    # NDKL is undefined if a group with a fair share of 0 is shown.
    mean = np.where(np.isfinite(ndkl), np.maximum(ndkl, 0) / read, np.nan).ravel()
    counts = (round(part.sum()) for part in (read * whole / total, read, late))
    return ListSums(margin, mean, *counts)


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
    log_target: np.ndarray,
    bounds: np.ndarray,
    groups: np.ndarray,
    shares: np.ndarray,
    by_group: np.ndarray,
    by_slice: np.ndarray,
) -> None:
    """With c the groups' counts in the top k, k · KL = Σ c ln(c / target) − k ln k."""
    counts, scores, terms = np.zeros((3, len(log_target)))
    present = np.zeros(len(log_target), np.int64)
    for number, part in enumerate(slices):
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
        for kind in range(kinds):
            group = present[kind]
            by_group[0, part, group] += scores[group] ** 2
            by_group[1, part, group] += scores[group] * total
            counts[group] = scores[group] = terms[group] = 0
        if k:
            by_slice[0, part] += 1
            by_slice[1, part] += total
            by_slice[2, part] += weighted / norm
            by_slice[3, part] += positions[starts[number]] > 0
