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
    gain: np.ndarray
    cell: np.ndarray
    slot_start: np.ndarray
    position: np.ndarray
    """Of each slot."""
    discount: np.ndarray
    """Of each position, as is `weight`."""
    weight: np.ndarray


@njit(cache=True)
def _by_relevance(relevance: np.ndarray) -> np.ndarray:
    """Return a stable order from the highest down. Insertion is quickest on nearly sorted lists."""
    order = np.arange(len(relevance))
    for row in range(len(relevance)):
        place = row
        while place and relevance[order[place - 1]] < relevance[row]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = row
    return order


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
        order = _by_relevance(relevance[first:end])
        floor, ideal, slots = min(relevance[first + order[-1]], 0.0), 0.0, 0
        for row in range(first, end):
            if position[row] < len(discount):
                ideal += (relevance[first + order[row - first]] - floor) * discount[position[row]]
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
    item: np.ndarray,
    relevance: np.ndarray,
    cell_of: np.ndarray,
    prices: np.ndarray,
    bounds: np.ndarray,
    discount: np.ndarray,
    weight: np.ndarray,
) -> np.ndarray:
    """Return the rows of one list in their new order, or none if a relevance is not finite.

    `prices` has a row of cells' prices for each part of a mixture, and `bounds` the parts' running
    sum. A hash of the items picks the part, so a list needs no state and always gets the same.
    """
    if not np.isfinite(relevance).all():
        return np.empty(0, np.int64)
    order, mark = _by_relevance(relevance), np.uint64(0)
    for row in order:
        mark = (mark + np.uint64(item[row] + 2)) * np.uint64(0x9E3779B97F4A7C15)
        mark ^= mark >> np.uint64(29)
    price = prices[(bounds[:-1] <= mark / 2.0**64).sum()]
    cell, position = cell_of[item[order]], np.arange(len(item))
    ends = np.array([0, len(item)])
    gain, rows, _ = shortlist(ends, relevance[order], cell, position, discount)
    new, slots = order[: len(discount)].copy(), np.flatnonzero(cell[: len(discount)] >= 0)
    if len(slots):
        chosen = _assign(gain[rows], price[cell[rows]], discount[slots], weight[slots])
        new[slots] = order[rows[chosen]]
    return new
