"""A log's lists as candidates for their places, and the best way to fill those."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from hem.errors import InputError, setting
from hem.exposure.assignment import Lists, first_in_list, shortlist
from hem.exposure.catalogue import Catalogue, check_comparable
from hem.exposure.fair import Target, fair_shares
from hem.exposure.pricing import Solution, balance
from hem.exposure.weights import Weights, log_weights
from hem.groups import MISSING
from hem.wording import count

if TYPE_CHECKING:
    from hem.io import logs

MAX_GROUPS = 30
MAX_CANDIDATES = 10_000
MAX_PLACES = 200
"""The time for one list grows with the cube of the places to fill."""
MAX_SHORTLISTED = 120_000_000

_PROGRESS = logging.getLogger("hem")


class Batch(NamedTuple):
    """Whole lists. `shown` and `shortlisted` are rows of `cell` and `gain`."""

    lists: "logs.Lists"
    row: np.ndarray
    """Each row's place in `lists`, from which repeated items have been dropped."""
    cell: np.ndarray
    gain: np.ndarray
    shown: np.ndarray
    query: np.ndarray
    """The list of each shown row, as `position` is its position."""
    position: np.ndarray
    shortlisted: np.ndarray
    shortlist_sizes: np.ndarray


@dataclass(frozen=True)
class Plan:
    """Each group's `fair_share` and its share `before`, and how to get from one to the other."""

    groups: pd.DataFrame
    solution: Solution
    unit: float
    """Turns the solution's prices into NDCG for each unit of attention."""
    warnings: list[str]
    notes: list[str]


class Candidates:
    """A log, read a batch at a time, of which only what the prices could choose stays in memory."""

    def __init__(
        self, log: "logs.Log", catalogue: Catalogue, weights: Weights, top: int | None
    ) -> None:
        check_comparable(catalogue)
        groups = sum(len(attribute.groups) for attribute in catalogue.attributes)
        if not 0 < groups <= MAX_GROUPS:
            raise InputError(
                f"Re-ranking balances 2 to {MAX_GROUPS} groups, not {groups}. "
                f"Choose their columns with {setting('by')}, and merge small groups."
            )
        if log.longest > MAX_CANDIDATES:
            raise InputError(
                f"{log.source} has a list of {log.longest:,} items; the limit is "
                f"{MAX_CANDIDATES:,}. Keep the best, and check that each list has its own query id."
            )
        self.log, self.catalogue = log, catalogue
        self.weight = np.asarray(log_weights(log, weights, top), float)
        self.discount = discounts(len(self.weight))
        self.item_cell, self.members = catalogue.cells()
        places = catalogue.locate(log.ids, log.source)
        self._cell = np.append(self.item_cell, -1).astype(np.int32)[places]

    def __iter__(self) -> Iterator[Batch]:
        for lists in self.log:
            start = lists.starts.astype(np.int64)
            row = np.flatnonzero(first_in_list(start, lists.item.astype(np.int64)))
            if len(row) < len(lists.item):
                self._check_ids(lists)
                start = np.searchsorted(row, start)
            cell, position = self._cell[lists.item[row]], lists.position[row].astype(np.int64)
            shown = np.flatnonzero(position < len(self.weight))
            places = np.diff(np.searchsorted(shown, start))
            if places.max() > MAX_PLACES:
                raise InputError(
                    f"{self.log.source} has a list with {places.max():,} places to fill; the limit "
                    f"is {MAX_PLACES}. Say with {setting('top')} how many places users see, and "
                    "the rest become candidates."
                )
            if lists.relevance is None:
                relevance = np.repeat(start[1:], np.diff(start)) - np.arange(len(row), dtype=float)
            else:
                relevance = lists.relevance[row]
            gain, kept, ends = shortlist(start, relevance, cell, position, self.discount)
            query = np.repeat(np.arange(len(places)), places)
            yield Batch(lists, row, cell, gain, shown, query, position[shown], kept, np.diff(ends))

    def plan(self, target: Target | None, random_state: int | None) -> Plan:
        """Return the orders with the most NDCG in which each group gets its fair share."""
        fair = fair_shares(self.catalogue, target)
        pieces, attention = [], np.zeros(len(self.members))
        repeats = unknown = held = 0
        for batch in self:
            cells = batch.cell[batch.shown]
            free = cells >= 0
            attention += np.bincount(cells[free], self.weight[batch.position[free]], len(attention))
            repeats += len(batch.lists.item) - len(batch.row)
            unknown += int((batch.cell < 0).sum())
            if (held := held + len(batch.shortlisted)) > MAX_SHORTLISTED:
                raise InputError(
                    f"{self.log.source} has over {MAX_SHORTLISTED:,} candidates in contention, "
                    "which is the limit. Re-rank it in parts, such as a day at a time: if each "
                    "meets the target, so do all."
                )
            names = batch.lists.queries.cast("string").to_numpy(zero_copy_only=False)
            piece = {
                "key": pd.util.hash_array(names, categorize=False),
                "size": batch.shortlist_sizes,
                "gain": batch.gain[batch.shortlisted],
                "cell": batch.cell[batch.shortlisted],
                "slots": np.bincount(batch.query[free], minlength=len(names)),
                "position": batch.position[free].astype(np.int16),
            }
            pieces.append(piece)
            _PROGRESS.info("Shortlisted %s candidates", f"{held:,}")
        if not attention.any():
            raise InputError("No item of the catalogue stands in a place that gets attention.")

        def joined(name: str) -> np.ndarray:
            return np.concatenate([piece.pop(name) for piece in pieces])

        # By the lists' names, so that neither the order of the rows nor their format can matter.
        order = np.random.default_rng(random_state).permutation(joined("key").argsort(stable=True))
        start, slot_start = (np.append(0, joined(name).cumsum()) for name in ("size", "slots"))
        # In these units, the mean over the lists of a group's excess is its gap in share.
        unit = len(order) / attention.sum()
        gain, cell, position = map(joined, ("gain", "cell", "position"))
        lists = Lists(start, gain, cell, slot_start, position, self.discount, self.weight * unit)
        groups = self._groups(fair, attention / attention.sum())
        solution = balance(lists, self.members - groups["fair_share"].to_numpy(), order)
        return Plan(groups, solution, unit, *self._remarks(groups, repeats, unknown))

    def _groups(self, fair: np.ndarray, cell_shares: np.ndarray) -> pd.DataFrame:
        attributes = self.catalogue.attributes
        groups = pd.DataFrame(
            [(a.name, group) for a in attributes for group in a.groups],
            columns=["attribute", "group"],
        )
        due = pd.Series(np.concatenate([attribute.totals(fair) for attribute in attributes]))
        before, blank = pd.Series(cell_shares @ self.members), groups["group"] == MISSING
        # Nobody is owed anything for a blank: it keeps what it has, and the groups divide the rest.
        rest, due_to_groups = (
            shares.mask(blank, 0).groupby(groups["attribute"]).transform("sum")
            for shares in (before, due)
        )
        due = before.where(blank, due * rest / due_to_groups)
        return groups.assign(fair_share=due, before=before)

    def _remarks(
        self, groups: pd.DataFrame, repeats: int, unknown: int
    ) -> tuple[list[str], list[str]]:
        warnings, notes = [], [*self.catalogue.notes, *self.log.notes]
        if repeats:
            warnings.append(f"Dropped {count(repeats, 'row')} that repeated an item in its list.")
        if self.log.tied and not repeats:
            warnings.append("Some lists have tied ranks. Check that each has its own query id.")
        if unknown:
            notes.append(f"Left in place: {count(unknown, 'row')} with an unlisted item.")
        if (groups["group"] == MISSING).any():
            notes.append(f"{MISSING} keeps the share that it has, and the groups divide the rest.")
        return warnings, notes

    def _check_ids(self, lists: "logs.Lists") -> None:
        """Refuse repeats that come from several lists under one id, which dropping would lose."""
        query = np.repeat(np.arange(len(lists.starts) - 1), np.diff(lists.starts))
        tied = np.flatnonzero((np.diff(query) == 0) & (np.diff(lists.position) == 0))
        left, right = (
            lists.table.take(rows).to_pandas().astype("str").fillna("") for rows in (tied, tied + 1)
        )
        if (differ := (left.to_numpy() != right.to_numpy()).any(axis=1)).any():
            raise InputError(
                f"In {self.log.source}, items repeat within a query, and "
                f'"{lists.queries[query[tied[differ.argmax()]]]}" has two different rows of one '
                f"rank. If several lists share an id, name a better column with {setting('query')}."
            )


def discounts(places: int) -> np.ndarray:
    """Return how much NDCG counts the relevance at each position."""
    return 1 / np.log2(np.arange(places) + 2)
