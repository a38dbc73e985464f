"""The best order of every list, given a price on each group's attention.

A cell is a set of items with the same groups, and so the same price. Lists lie end to end in flat
arrays: list n runs from `start[n]` to `start[n + 1]`.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

_NUDGE = 1e-10  # Among equally relevant items, the earlier one stays ahead.


class Lists(NamedTuple):
    """Each list's candidates, from the greatest gain down, and the slots that they can fill."""

    start: np.ndarray
    slot_start: np.ndarray
    discount: np.ndarray  # Of each position, as is `weight`.
    weight: np.ndarray
    gain: np.ndarray
    cell: np.ndarray
    position: np.ndarray  # Of each slot.


@njit(cache=True)
def shortlist(
    start: np.ndarray,
    relevance: np.ndarray,
    cell: np.ndarray,
    position: np.ndarray,
    discount: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's gain, the rows that some prices could choose, and where lists' rows start.

    A gain is the relevance over the best DCG that its list could have, after lifting a list with
    negative relevance to 0. Rows of cell −1 stay where they are. For k slots, only the best k of
    each cell can ever be chosen.
    """
    gain, rows = np.empty(len(cell)), np.empty(len(cell), np.int64)
    kept, taken = np.zeros(len(start), np.int64), np.zeros(cell.max() + 1, np.int64)
    for n in range(len(start) - 1):
        first, end = start[n], start[n + 1]
        values, order = relevance[first:end], np.arange(end - first)
        if (values[1:] > values[:-1]).any():
            order = np.argsort(-values, kind="mergesort")
        floor, ideal, slots = min(values[order[-1]], 0.0), 0.0, 0
        for row in range(first, end):
            if position[row] < len(discount):
                ideal += (values[order[row - first]] - floor) * discount[position[row]]
                slots += cell[row] >= 0
            if cell[row] >= 0:
                taken[cell[row]] = 0
        kept[n + 1] = kept[n]
        for offset in order:
            row = first + offset
            gain[row] = (relevance[row] - floor) / ideal if ideal > 0 else 0.0
            if cell[row] >= 0 and taken[cell[row]] < slots:
                taken[cell[row]] += 1
                rows[kept[n + 1]] = row
                kept[n + 1] += 1
    return gain, rows[: kept[-1]], kept


@njit(cache=True)
def _assign(
    gain: np.ndarray, bonus: np.ndarray, discount: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """Return the candidate for each slot that makes Σ gain · discount + bonus · weight greatest.

    This is an assignment problem, solved exactly by shortest augmenting paths. Gains fall down the
    list, so a free candidate is passed over unless its bonus beats that of every free one above.
    """
    size, slots, best_bonus = len(gain), len(discount), bonus.max()
    numbers, indices = np.zeros((3, size)), np.empty((4, size), np.int64)
    dual, distance, nudged = numbers[0], numbers[1], numbers[2]
    slot_of, came_from, waiting, row_of = indices[0], indices[1], indices[2], indices[3]
    slot_of[:] = -1
    for row in range(size):
        nudged[row] = gain[row] - _NUDGE * row
    for new in range(slots):
        for slot in range(new):
            waiting[slot] = row_of[slot]
        reached, to_beat = new, -np.inf
        for row in range(size):
            if bonus[row] > to_beat and slot_of[row] < 0:
                waiting[reached], to_beat = row, bonus[row]
                reached += 1
                if to_beat == best_bonus:
                    break
        for turn in range(reached):
            distance[waiting[turn]] = np.inf

        slot, offset, left, last = new, 0.0, reached, 0
        while slot >= 0:
            by_gain, by_bonus = discount[slot], weight[slot]
            if slot != new:
                offset = distance[last] + nudged[last] * by_gain + bonus[last] * by_bonus
                offset += dual[last]
            nearest, least = 0, np.inf
            for turn in range(left):
                row = waiting[turn]
                cost = offset - nudged[row] * by_gain - bonus[row] * by_bonus - dual[row]
                if cost < distance[row]:
                    distance[row], came_from[row] = cost, slot
                if distance[row] < least:
                    nearest, least = turn, distance[row]
            last, left = waiting[nearest], left - 1
            waiting[nearest], waiting[left] = waiting[left], last
            slot = slot_of[last]
        for turn in range(left, reached):
            dual[waiting[turn]] += distance[waiting[turn]] - distance[last]
        while slot != new:
            slot = slot_of[last] = came_from[last]
            row_of[slot], last = last, row_of[slot]
    return row_of[:slots]


@njit(cache=True)
def best_orders(
    lists: Lists, which: np.ndarray, price: np.ndarray, excess: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    """Put into `chosen` the candidate for each slot of some lists, at a price for each cell.

    Returns a row for each list: its NDCG, and then the sum of weight · excess[cell] over its slots.
    """
    outcome = np.zeros((len(which), 1 + excess.shape[1]))
    for n, index in enumerate(which):
        first, end = lists.start[index], lists.start[index + 1]
        if first == end:
            continue
        position = lists.position[lists.slot_start[index] : lists.slot_start[index + 1]]
        discount, weight = lists.discount[position], lists.weight[position]
        order = _assign(lists.gain[first:end], price[lists.cell[first:end]], discount, weight)
        for slot, offset in enumerate(order):
            row = chosen[lists.slot_start[index] + slot] = first + offset
            outcome[n, 0] += lists.gain[row] * discount[slot]
            for group in range(excess.shape[1]):
                outcome[n, 1 + group] += excess[lists.cell[row], group] * weight[slot]
    return outcome


@njit(cache=True)
def best_order(
    relevance: np.ndarray,
    cell: np.ndarray,
    price: np.ndarray,
    discount: np.ndarray,
    weight: np.ndarray,
) -> np.ndarray:
    """Return the row for each place of one list, whose rows are in order of relevance."""
    position = np.arange(len(cell))
    gain, rows, _ = shortlist(np.array([0, len(cell)]), relevance, cell, position, discount)
    new, slots = position[: len(discount)], np.flatnonzero(cell[: len(discount)] >= 0)
    if len(slots):
        new[slots] = rows[_assign(gain[rows], price[cell[rows]], discount[slots], weight[slots])]
    return new
