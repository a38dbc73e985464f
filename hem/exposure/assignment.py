"""The best order of every list, given a price on each group's attention."""

from typing import NamedTuple

import numpy as np
from numba import njit


class Lists(NamedTuple):
    """Candidates of all lists in one run of rows. The first rows of a list are also its slots."""

    start: np.ndarray
    size: np.ndarray
    slots: np.ndarray
    gain: np.ndarray
    """Each row's relevance, over the ideal DCG of its list."""
    cell: np.ndarray
    """Each row's combination of groups."""
    discount: np.ndarray
    weight: np.ndarray


@njit(cache=True, nogil=True)
def best_orders(
    lists: Lists, which: np.ndarray, price: np.ndarray, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fill the slots of some lists so that Σ gain · discount + price[cell] · weight is greatest.

    Each list is an assignment problem, solved exactly by shortest augmenting paths. The row that
    fills each slot goes into `chosen`. Returns each list's NDCG and its attention for each cell.
    """
    ndcg, attention = np.zeros(len(which)), np.zeros((len(which), len(price)))
    most = lists.size.max()
    bonus, distance, dual = np.empty(most), np.empty(most), np.empty(most)
    slot_of, came_from = np.empty(most, np.int64), np.empty(most, np.int64)
    row_of, waiting = np.empty(most, np.int64), np.empty(most, np.int64)
    for n, index in enumerate(which):
        first, size, slots = lists.start[index], lists.size[index], lists.slots[index]
        gain = lists.gain[first : first + size]
        for row in range(size):
            bonus[row], dual[row], slot_of[row] = price[lists.cell[first + row]], 0.0, -1

        for new in range(slots):
            for row in range(size):
                distance[row], waiting[row] = np.inf, row
            slot, offset, left, last = new, 0.0, size, 0
            while slot >= 0:
                discount, weight = lists.discount[first + slot], lists.weight[first + slot]
                if slot != new:
                    offset = (
                        distance[last] + gain[last] * discount + bonus[last] * weight + dual[last]
                    )
                nearest, least = 0, np.inf
                for turn in range(left):
                    row = waiting[turn]
                    cost = offset - gain[row] * discount - bonus[row] * weight - dual[row]
                    if cost < distance[row]:
                        distance[row], came_from[row] = cost, slot
                    if distance[row] < least:
                        nearest, least = turn, distance[row]
                last, left = waiting[nearest], left - 1
                waiting[nearest], waiting[left] = waiting[left], last
                slot = slot_of[last]
            for turn in range(left, size):
                dual[waiting[turn]] += distance[waiting[turn]] - distance[last]
            while slot != new:
                slot = slot_of[last] = came_from[last]
                row_of[slot], last = last, row_of[slot]

        for slot in range(slots):
            row = chosen[first + slot] = first + row_of[slot]
            ndcg[n] += lists.gain[row] * lists.discount[first + slot]
            attention[n, lists.cell[row]] += lists.weight[first + slot]
    return ndcg, attention
