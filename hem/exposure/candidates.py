"""A log's lists as candidates for their places, and the best way to fill those."""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from hem.errors import InputError, setting
from hem.exposure import inputs
from hem.exposure.assignment import Lists, shortlist
from hem.exposure.catalogue import Catalogue, joint
from hem.exposure.fair import Target, fair_shares
from hem.exposure.pricing import Solution, balance
from hem.exposure.weights import Weights, log_weights
from hem.groups import MISSING
from hem.wording import count

MAX_GROUPS = 30
MAX_CANDIDATES = 10_000
MAX_PLACES = 200
"""The time for one list grows with the cube of the places to fill."""
MAX_SHORTLISTED = 120_000_000


class Batch:
    """Whole lists, without repeated items. `row` has the place in `lists` of each row that is left.

    Each row has a `cell` and a `gain`. The `shown` rows stand in slots, each with its `query`
    and `position`. The `shortlisted` rows, of which each list has some `sizes`, could fill those.
    """

    def __init__(self, lists: inputs.Lists, cells: np.ndarray, discount: np.ndarray) -> None:
        query = np.repeat(np.arange(len(lists.starts) - 1), np.diff(lists.starts))
        row = np.flatnonzero(
            ~pd.Index(query * (int(lists.item.max()) + 1) + lists.item).duplicated()
        )
        start, position = np.searchsorted(row, lists.starts), lists.position[row].astype(np.int64)
        self.lists, self.row, self.cell = lists, row, cells.take(lists.item[row], mode="clip")
        self.shown = np.flatnonzero(position < len(discount))
        self.query, self.position = query[row[self.shown]], position[self.shown]
        if lists.relevance is None:
            relevance = np.repeat(start[1:], np.diff(start)) - np.arange(len(row), dtype=float)
        else:
            relevance = lists.relevance[row]
        self.gain, self.shortlisted, ends = shortlist(
            start, relevance, self.cell, position, discount
        )
        self.sizes, self.rated = np.diff(ends), np.maximum.reduceat(self.gain, start[:-1]) > 0


class Candidates:
    """A log, read a batch at a time, of which only what the prices could choose stays in memory."""

    def __init__(
        self, log: Any, catalogue: Catalogue, weights: Weights, top: int | None, **reading: Any
    ) -> None:
        catalogue.check_groups()
        groups = sum(len(attribute.groups) for attribute in catalogue.attributes)
        if not 0 < groups <= MAX_GROUPS:
            raise InputError(
                f"Re-ranking balances 2 to {MAX_GROUPS} groups, not {groups}. "
                f"Choose their columns with {setting('by')}, and merge small groups."
            )
        log = inputs.read_log(log, catalogue, **reading, keep=True)
        self.log, self.catalogue = log, catalogue
        self.weight = log_weights(log, weights, top)
        if log.longest > MAX_CANDIDATES:
            raise InputError(
                f"{log.source} has a list of {log.longest:,} items; the limit is "
                f"{MAX_CANDIDATES:,}. Keep the best, and check that each list has its own query id."
            )
        self.discount = discounts(len(self.weight))
        self.item_cell, members = joint(catalogue.attributes)
        self.members = members.toarray()
        self.warnings: list[str] = []
        self.notes = [*catalogue.notes, *log.notes]

    def __iter__(self) -> Iterator[Batch]:
        cells = np.append(self.item_cell, -1).astype(np.int32)  # The last is for unlisted items.
        return (Batch(lists, cells, self.discount) for lists in self.log)

    def solve(self, target: Target | None, seed: int | None) -> tuple[pd.DataFrame, Solution]:
        """Return each group's `fair_share` and share `before`, and the best orders that meet it.

        The solution's prices are in NDCG for each unit of attention.
        """
        fair = fair_shares(self.catalogue, target)
        pieces, attention = [], np.zeros(len(self.members))
        repeats = unknown = held = 0
        for batch in self:
            self._check(batch)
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
                "key": batch.lists.lots(),
                "size": batch.sizes,
                "gain": batch.gain[batch.shortlisted],
                "cell": batch.cell[batch.shortlisted],
                "slots": np.bincount(batch.query[free], minlength=len(batch.sizes)),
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

    def _check(self, batch: Batch) -> None:
        lists = batch.lists
        if (places := np.bincount(batch.query, minlength=1).max()) > MAX_PLACES:
            raise InputError(
                f"{self.log.source} has a list with {places:,} places to fill; the limit is "
                f"{MAX_PLACES}. Say with {setting('top')} how many places users see, and the rest "
                "become candidates."
            )
        if len(batch.row) == len(lists.item):
            return
        # Repeats may come from several lists under one id, and dropping them would lose those.
        tied = np.setdiff1d(np.flatnonzero(np.diff(lists.position) == 0), lists.starts - 1)
        left, right = (
            lists.table.take(rows).to_pandas().astype("str").fillna("") for rows in (tied, tied + 1)
        )
        if len(differ := left[lists.keys[0]][left.ne(right).any(axis=1)]):
            raise InputError(
                f'In {self.log.source}, items repeat within a query, and "{differ.iloc[0]}" has '
                "two different rows of one rank. If several lists share an id, name a better "
                f"column with {setting('query')}."
            )


def discounts(places: int) -> np.ndarray:
    """Return how much NDCG counts the relevance at each position."""
    return 1 / np.log2(np.arange(places) + 2)
