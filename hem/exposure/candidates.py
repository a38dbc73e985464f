"""A log's lists as candidates for their places, and the best way to fill those."""

import logging
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from hem.errors import InputError, setting
from hem.exposure.assignment import Lists, shortlist
from hem.exposure.catalogue import check_comparable
from hem.exposure.fair import Target, fair_shares
from hem.exposure.inputs import read_catalogue
from hem.exposure.pricing import Solution, balance
from hem.exposure.weights import Weights, log_weights
from hem.groups import MISSING
from hem.io import logs
from hem.io.ids import hashed
from hem.wording import count

MAX_GROUPS = 30
MAX_CANDIDATES = 10_000
MAX_PLACES = 200
"""The time for one list grows with the cube of the places to fill."""
MAX_SHORTLISTED = 120_000_000


class Batch(NamedTuple):
    """Whole lists. `shown` and `shortlisted` are rows of `cell` and `gain`."""

    lists: logs.Lists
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


class Candidates:
    """A log, read a batch at a time, of which only what the prices could choose stays in memory.

    `described` and `reading` are the keywords of `read_catalogue` and `read_log`.
    """

    def __init__(
        self,
        log: Any,
        items: Any,
        described: dict,
        reading: dict,
        weights: Weights,
        top: int | None,
    ) -> None:
        catalogue = read_catalogue(
            items, **described, item=reading["item"], encoding=reading["encoding"]
        )
        check_comparable(catalogue)
        groups = sum(len(attribute.groups) for attribute in catalogue.attributes)
        if not 0 < groups <= MAX_GROUPS:
            raise InputError(
                f"Re-ranking balances 2 to {MAX_GROUPS} groups, not {groups}. "
                f"Choose their columns with {setting('by')}, and merge small groups."
            )
        log = logs.read_log(log, **reading, listed=catalogue.ids, keep=True)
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
        self.warnings: list[str] = []
        self.notes = [*catalogue.notes, *log.notes]

    def __iter__(self) -> Iterator[Batch]:
        for lists in self.log:
            start = lists.starts.astype(np.int64)
            query = np.repeat(np.arange(len(start) - 1), np.diff(start))
            row = np.flatnonzero(~pd.Index(query * len(self.log.ids) + lists.item).duplicated())
            if len(row) < len(lists.item):
                self._check_ids(lists, query)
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
            yield Batch(
                lists,
                row,
                cell,
                gain,
                shown,
                query[row[shown]],
                position[shown],
                kept,
                np.diff(ends),
            )

    def solve(self, target: Target | None, seed: int | None) -> tuple[pd.DataFrame, Solution]:
        """Return each group's `fair_share` and share `before`, and the best orders that meet it.

        The solution's prices are in NDCG for each unit of attention.
        """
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
            piece = {
                "key": self._keys(batch.lists),
                "size": batch.shortlist_sizes,
                "gain": batch.gain[batch.shortlisted],
                "cell": batch.cell[batch.shortlisted],
                "slots": np.bincount(batch.query[free], minlength=len(batch.shortlist_sizes)),
                "position": batch.position[free].astype(np.int16),
            }
            pieces.append(piece)
            logging.getLogger("hem").info("Shortlisted %s candidates", f"{held:,}")
        if not attention.any():
            raise InputError("No item of the catalogue stands in a place that gets attention.")

        def joined(name: str) -> np.ndarray:
            return np.concatenate([piece.pop(name) for piece in pieces])

        order = np.random.default_rng(seed).permutation(joined("key").argsort(stable=True))
        start, slot_start = (np.append(0, joined(name).cumsum()) for name in ("size", "slots"))
        # In these units, the mean over the lists of a group's excess is its gap in share.
        unit = len(order) / attention.sum()
        gain, cell, position = map(joined, ("gain", "cell", "position"))
        lists = Lists(start, gain, cell, slot_start, position, self.discount, self.weight * unit)
        groups = self._groups(fair, attention / attention.sum(), MISSING in str(target))
        solution = balance(lists, self.members - groups["fair_share"].to_numpy(), order)
        if repeats:
            self.warnings.append(f"Dropped {count(repeats, 'row')} repeating an item in its list.")
        elif self.log.tied:
            self.warnings.append("Some lists have tied ranks. Check that each has its own query.")
        if unknown:
            self.notes.append(f"Left in place: {count(unknown, 'row')} with an unlisted item.")
        return groups, solution._replace(prices=solution.prices * unit)

    def _keys(self, lists: logs.Lists) -> np.ndarray:
        """Hash the lists' names, so that neither the rows' order nor their format can matter."""
        names = [lists.heads(k) for k in self.log.keys if k in lists.table.column_names]
        text = [
            n.cast("string") if pa.types.is_integer(n.type) else n for n in names or [lists.queries]
        ]
        return hashed(pa.table(text, names=[""] * len(text)))

    def _groups(self, fair: np.ndarray, cell_shares: np.ndarray, named: bool) -> pd.DataFrame:
        attributes = self.catalogue.attributes
        groups = pd.DataFrame(
            [(a.name, group) for a in attributes for group in a.groups],
            columns=["attribute", "group"],
        )
        due = pd.Series(np.concatenate([attribute.totals(fair) for attribute in attributes]))
        before = pd.Series(cell_shares @ self.members)
        # Nobody is owed anything for a blank, unless the target names it.
        if (blank := (groups["group"] == MISSING) & (not named)).any():
            self.notes.append(f"{MISSING} keeps its present share, and the groups divide the rest.")
        rest, due_to_groups = (
            shares.mask(blank, 0).groupby(groups["attribute"]).transform("sum")
            for shares in (before, due)
        )
        due = before.where(blank, due * rest / due_to_groups)
        return groups.assign(fair_share=due, before=before)

    def _check_ids(self, lists: logs.Lists, query: np.ndarray) -> None:
        """Refuse repeats that come from several lists under one id, which dropping would lose."""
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
