"""The aggregation: every item's attention from all the rows, and what needs whole lists."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from scipy.sparse import csr_array
from scipy.special import stdtrit, xlogy

from hem.errors import InputError, setting
from hem.exposure.catalogue import Attribute
from hem.exposure.inputs import LIST, MAX_RANK, PLACE, RANK, SLICE, TIMES, Log, id_keys, places_of
from hem.groups import indicator
from hem.wording import count, first_few

MAX_SLICES = 1000
MAX_SLICED_ITEMS = 50_000_000


class Attention(NamedTuple):
    """The `score` and `appearances` of each item (columns) in each slice (rows)."""

    slices: pd.Index
    ids: pd.Index
    score: np.ndarray
    appearances: np.ndarray


def attention(log: Log, weights: np.ndarray) -> Attention:
    """Return the sums of the catalogue's items, zeros too, and then of the other items shown.

    Rows below the last weight are left out.
    """
    slices, listed, item = _slices(log), log.listed, log.layout.item
    weight = pl.lit(pl.Series(np.pad(weights, (log.first_rank, MAX_RANK)))).gather(RANK)
    is_seen = pl.col(RANK) < log.first_rank + len(weights)
    figures = {"(score)": weight * pl.col(TIMES), "(seen)": is_seen * pl.col(TIMES)}
    totals = log.totals(item, *(value.alias(name) for name, value in figures.items()))
    totals = totals.filter(pl.col("(seen)") > 0).sort(item)
    places = places_of(totals[item], listed)
    unknown = pd.Index(totals[item].filter(places < 0).to_pandas())
    unknown = unknown if unknown.dtype.kind in "iu" else id_keys(unknown)
    numbers, others = pd.factorize(unknown, sort=True)
    if len(listed) and (places < 0).all():
        raise InputError(
            f"{log.source} shows no item that is among the items. The log has ids such as "
            f"{first_few(others, 3)}; the items have {first_few(listed, 3)}. Spell them alike."
        )
    places[places < 0] = len(listed) + numbers
    ids = listed.append(others) if len(listed) else others
    cells = _numbers(totals, slices) * len(ids) + places
    score, seen = (
        np.bincount(cells, totals[name], len(slices) * len(ids)).reshape(len(slices), -1)
        for name in figures
    )
    return Attention(slices, ids.rename("item"), score, seen.astype(int))


def _slices(log: Log) -> pd.Index:
    """Return the values of the log's `per` column in order, or one blank if it has none."""
    values = pd.Index(log.counts[SLICE].unique().sort().to_pandas())
    if len(values) > (limit := min(MAX_SLICES, MAX_SLICED_ITEMS // max(len(log.listed), 1))) > 0:
        raise InputError(
            f'Column "{log.per}" of {log.source} has {len(values):,} values. With '
            f"{len(log.listed):,} items the limit is {limit:,}. Use a coarser one."
        )
    numbers = pd.to_numeric(values.astype("str"), errors="coerce")
    return values if numbers.hasnans else values[numbers.argsort()]


def _numbers(rows: pl.DataFrame, slices: pd.Index) -> np.ndarray:
    if len(slices) == 1:
        return np.zeros(len(rows), int)
    return slices.get_indexer(rows[SLICE].to_pandas())


class Sample:
    """Some whole lists, or all of a small log, without the items that the catalogue lacks.

    Its figures have a row for each slice. `lists` is the number in the log that it stands for.
    """

    def __init__(self, log: Log, weights: np.ndarray, sums: Attention, seed: int | None) -> None:
        rows = log.sample(seed).with_columns(pl.col(RANK) - log.first_rank)
        position, first = pl.col(RANK), pl.col(LIST).is_first_distinct()
        self.tied, self.late = log.tied, len(rows.filter(first & (position > 0)))
        rows = rows.filter((pl.col(PLACE) >= 0) & (position < len(weights)))
        self.list, self.item = rows[LIST].rle_id().to_numpy().astype(int), rows[PLACE].to_numpy()
        self.weight, self.scores = weights[rows[RANK].to_numpy()], sums.score[:, : len(log.listed)]
        self.by_slice = indicator(_numbers(rows.filter(first), sums.slices), len(sums.slices))
        self.read, self.total = self.by_slice.sum(axis=1), np.bincount(self.list, self.weight)
        self.part = self.by_slice @ self.total / self.scores.sum(axis=1)
        self.lists = round((self.read / self.part).sum())

    def margins(self, attribute: Attribute) -> np.ndarray:
        """Return half the 95% interval of each group's share, with each list as one cluster.

        With s a group's score in a list and t the list's whole score, a share r = Σ s / Σ t over n
        lists has the variance n / (n − 1) · Σ (s − r t)² / (Σ t)². It is undefined for a single
        list, and for a group with none or all of the attention.
        """
        cells = csr_array((self.weight, (self.list, attribute.cell[self.item])))
        own = cells @ attribute.members[: cells.shape[1]]
        squares = (self.by_slice @ own.power(2)).toarray()
        cross = (self.by_slice.multiply(self.total) @ own).toarray()
        whole, n = self.scores.sum(axis=1, keepdims=True), self.read[:, None]
        share = np.array([attribute.totals(scores) for scores in self.scores]) / whole
        spread = squares - 2 * share * cross + share**2 * cross.sum(axis=1, keepdims=True)
        error = np.sqrt(spread.clip(min=0) / self.part[:, None] * n / np.maximum(n - 1, 1)) / whole
        return np.where((share > 0) & (share < 1), stdtrit(n - 1, 0.975) * error, np.nan)

    @np.errstate(divide="ignore", invalid="ignore")
    def ndkl(self, attribute: Attribute, fair: np.ndarray) -> np.ndarray:
        """Return the lists' mean NDKL, which is undefined if a group that is due nothing is shown.

        With c the groups' counts in the top k, k · KL = Σ c ln(c / due) − k ln k. An item changes
        its own groups' terms, and that change stays for every k from its place down.
        """
        entries = attribute.members[attribute.cell[self.item]].tocoo()
        lists, group, share = self.list[entries.row], entries.col, entries.data
        after = pd.Series(share).groupby(lists * len(attribute.groups) + group, sort=False).cumsum()
        before, due = (after - share).clip(lower=0), attribute.totals(fair)
        change = xlogy(after, after) - xlogy(before, before) - share * np.log(due)[group]
        sizes = np.bincount(self.list)
        k, place = np.arange(1, sizes.max() + 1), entries.row - (sizes.cumsum() - sizes)[lists]
        discount = 1 / np.log2(k + 1)
        reach = np.append(0, np.cumsum(discount / k))
        summed = np.bincount(lists, change * (reach[sizes[lists]] - reach[place]))
        summed -= np.cumsum(discount * np.log(k))[sizes - 1]
        mean = self.by_slice @ (summed / np.cumsum(discount)[sizes - 1]) / self.read
        return np.where(np.isfinite(mean), mean.clip(min=0), np.nan)

    def notes(self) -> list[str]:
        """Return what a reader should know about the lists."""
        notes = []
        if len(self.total) < self.lists:
            notes.append(
                f"The intervals and NDKL come from a random {len(self.total):,} of about "
                f"{self.lists:,} lists, so an interval's width is uncertain by about "
                f"{(2 * self.read[self.part.argmin()]) ** -0.5:.1%}, and by more for a rare group. "
                "Shares and verdicts come from all the rows."
            )
        if self.tied:
            notes.append(
                "Some lists have tied ranks, and each tied item gets its rank's weight. If one "
                "query id stands for several lists, scores and intervals hold, but NDKL needs them "
                f"told apart: {setting('query')} takes several columns."
            )
        if self.late:
            notes.append(
                f"Nothing stands in first place in {count(self.late, 'list')}. "
                "Check that the ranks do not start at 0 in some lists and at 1 in others."
            )
        return notes
