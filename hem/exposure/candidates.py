"""A log's lists as candidates for their places, and the best way to fill those."""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from hem.errors import InputError, setting
from hem.exposure.assignment import Lists, shortlist
from hem.exposure.catalogue import Catalogue, joint
from hem.exposure.fair import Target, fair_shares
from hem.exposure.inputs import LIST, PLACE, RANK, SCORE, Log, Reading
from hem.exposure.pricing import Solution, balance
from hem.exposure.sums import attention
from hem.exposure.weights import Weights, log_weights, position_weights
from hem.groups import MISSING
from hem.wording import count

MAX_GROUPS = 30
MAX_PLACES = 200
"""The time for one list grows with the cube of the places to fill."""
MAX_SHORTLISTED = 120_000_000


class Batch:
    """Whole lists, each of whose `rows` has a `cell` and a `gain`.

    The `shown` rows stand in slots, each with its `query` and `position`. The `shortlisted` rows,
    of which each list has some `sizes`, could fill those.
    """

    def __init__(self, rows: pl.DataFrame, log: Log, cells: np.ndarray, discount: np.ndarray):
        self.rows = rows
        query, position = rows[LIST].to_numpy(), rows[RANK].to_numpy() - log.first_rank
        start = np.append(0, np.bincount(query).cumsum())
        self.heads, self.cell = rows[log.keys][start[:-1]], cells[rows[PLACE].to_numpy()]
        self.shown = np.flatnonzero(position < len(discount))
        self.query, self.position = query[self.shown], position[self.shown]
        relevance = rows[SCORE] if log.relevance else start[query + 1] - np.arange(len(rows))
        self.gain, self.shortlisted, ends = shortlist(
            start, np.array(relevance, float), self.cell, position, discount
        )
        self.sizes, self.rated = np.diff(ends), np.maximum.reduceat(self.gain, start[:-1]) > 0


class Candidates:
    """A log, read a batch at a time, of which only what the prices could choose stays in memory."""

    def __init__(
        self, log: Any, catalogue: Catalogue, weights: Weights, top: int | None, reading: Reading
    ) -> None:
        catalogue.check_groups()
        groups = sum(len(attribute.groups) for attribute in catalogue.attributes)
        if not 0 < groups <= MAX_GROUPS:
            raise InputError(
                f"Re-ranking balances 2 to {MAX_GROUPS} groups, not {groups}. "
                f"Choose their columns with {setting('by')}, and merge small groups."
            )
        self.log, self.catalogue = Log(log, catalogue.ids, **reading, keep=True), catalogue
        self.weight = log_weights(self.log, weights, top)
        self.discount = position_weights("logarithmic", len(self.weight))
        self.item_cell, members = joint(catalogue.attributes)
        self.members = members.toarray()
        self.warnings = []
        if repeats := self.log.repeats:
            self.warnings.append(f"Dropped {count(repeats, 'row')} repeating an item in its list.")
        elif self.log.tied:
            self.warnings.append("Some lists have tied ranks. Check that each has its own query.")
        self.notes = [*catalogue.notes, *self.log.notes]

    def __iter__(self) -> Iterator[Batch]:
        cells = np.append(self.item_cell, -1).astype(np.int32)  # The last is for unlisted items.
        return (Batch(rows, self.log, cells, self.discount) for rows in self.log.lists())

    def solve(self, target: Target | None, seed: int | None) -> tuple[pd.DataFrame, Solution]:
        """Return each group's `fair_share` and share `before`, and the best orders that meet it.

        The solution's prices are in NDCG for each unit of attention.
        """
        scores = attention(self.log, self.weight).score[0, : len(self.item_cell)]
        if not scores.any():
            raise InputError("No item of the catalogue stands in a place that gets attention.")
        groups = self._groups(scores / scores.sum(), target)
        heads, pieces, unknown, held = [], [], 0, 0
        for batch in self:
            held += len(batch.shortlisted)
            self._check(np.bincount(batch.query, minlength=1).max(), held)
            unknown += int((batch.cell < 0).sum())
            free = batch.cell[batch.shown] >= 0
            piece = {
                "size": batch.sizes,
                "gain": batch.gain[batch.shortlisted],
                "cell": batch.cell[batch.shortlisted],
                "slots": np.bincount(batch.query[free], minlength=len(batch.sizes)),
                "position": batch.position[free].astype(np.int16),
            }
            pieces.append(piece)
            heads.append(batch.heads.cast({pl.selectors.numeric(): pl.String}))
            logging.getLogger("hem").info(f"Shortlisted {held:,} candidates")
        if unknown:
            self.notes.append(f"Left in place: {count(unknown, 'row')} with an unlisted item.")

        def joined(name: str) -> np.ndarray:
            return np.concatenate([piece.pop(name) for piece in pieces])

        # Shuffled from the order of their names, so that the order of the rows cannot matter.
        by_name = pl.concat(heads).select(pl.arg_sort_by(self.log.keys)).to_series()
        order = np.random.default_rng(seed).permutation(by_name.to_numpy().astype(int))
        start, slot_start = (np.append(0, joined(name).cumsum()) for name in ("size", "slots"))
        # In these units, the mean over the lists of a group's excess is its gap in share.
        unit = len(order) / scores.sum()
        gain, cell, position = map(joined, ("gain", "cell", "position"))
        lists = Lists(start, gain, cell, slot_start, position, self.discount, self.weight * unit)
        solution = balance(lists, self.members - groups["fair_share"].to_numpy(), order)
        return groups, solution._replace(prices=solution.prices * unit)

    def _groups(self, shares: np.ndarray, target: Target | None) -> pd.DataFrame:
        fair, tables = fair_shares(self.catalogue, target), []
        for attribute in self.catalogue.attributes:
            due, before = attribute.totals(fair), attribute.totals(shares)
            # Nobody is owed anything for a blank, unless the target names it.
            if (blank := (attribute.groups == MISSING) & (MISSING not in str(target))).any():
                due = np.where(blank, before, due * before[~blank].sum() / due[~blank].sum())
                self.notes.append(f"{attribute.name} {MISSING} keeps its present share.")
            names = {"attribute": attribute.name, "group": attribute.groups}
            tables.append(pd.DataFrame(names | {"fair_share": due, "before": before}))
        return pd.concat(tables, ignore_index=True)

    def _check(self, places: int, shortlisted: int) -> None:
        source = self.log.source
        if places > MAX_PLACES:
            raise InputError(
                f"{source} has a list with {places:,} places to fill; the limit is {MAX_PLACES}. "
                f"Say with {setting('top')} how many users see, and the rest become candidates."
            )
        if shortlisted > MAX_SHORTLISTED:
            raise InputError(
                f"{source} has over {MAX_SHORTLISTED:,} candidates in contention, the limit. "
                "Re-rank it in parts, such as a day at a time: if each meets the target, so do all."
            )
