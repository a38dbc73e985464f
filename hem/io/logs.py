"""The one reader of recommendation logs: any source and shape, into batches of whole lists."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hem.errors import InputError, setting
from hem.io.ids import hashed, id_keys, merged, numbered
from hem.io.log_layout import Layout, find_layout, named
from hem.io.log_lists import Spool, joined, sorted_by, whole_lists
from hem.io.log_shapes import LIST, long_batches, long_layout
from hem.io.log_sources import Batch, log_files, open_source
from hem.io.numbers import as_numbers
from hem.io.tables import column_key
from hem.wording import count

__all__ = ["MAX_RANK", "Lists", "Log", "log_files", "read_log"]

MAX_RANK = 10_000

_PADDING = ["-1", "-1.0", "[PAD]"]  # What FAISS and implicit, and RecBole, fill short lists with.
_ITEM, _RANK, _SCORE = "(item)", "(rank)", "(score)"
_DISTANCES = ("distance", "distances")
_BLANK = 'column "{}" is blank. Fill it in, or delete the row.'


@dataclass(frozen=True)
class Lists:
    """Whole lists, with their rows in order of rank. List n is the rows starts[n]:starts[n + 1].

    A row's `item` is a place in the log's `ids`, its `position` counts from 0, and more
    `relevance` is better. `table` has the columns that were kept, under the user's names.
    """

    starts: np.ndarray
    item: np.ndarray
    position: np.ndarray
    relevance: np.ndarray | None
    table: pa.Table
    query: str

    def heads(self, column: str) -> pa.Array:
        """Return a column's value in each list's first row."""
        return self.table[column].take(self.starts[:-1]).combine_chunks()

    @property
    def queries(self) -> pa.Array:
        """Each list's query, or else its number."""
        return self.heads(self.query)


@dataclass
class Log:
    """A log that was read and checked. Iterate over it, as often as needed, for its `Lists`."""

    source: str
    layout: Layout
    keys: list[str]
    """The columns that tell the lists apart."""
    per: str | None
    keep: bool
    is_distance: bool
    """Whether less of the relevance column is better, so that `Lists` have it negated."""
    ids: pd.Index = field(default_factory=lambda: pd.Index([]))
    counts: np.ndarray = field(default_factory=lambda: np.zeros(MAX_RANK + 1, np.int64))
    """The number of rows at each rank."""
    longest: int = 0
    tied: bool = False
    notes: list[str] = field(default_factory=list)
    spool: Spool = field(default_factory=Spool)
    starts: list[np.ndarray] = field(default_factory=list)

    @property
    def first_rank(self) -> int:
        """0 if the log has a rank of 0, and else 1."""
        return int(not self.counts[0])

    @property
    def relevance(self) -> str | None:
        """The name of the column of relevance."""
        return self.layout.relevance

    @property
    def rank_column(self) -> str:
        """The name of the column of ranks, which is added to a log that had none."""
        return self.layout.rank or "rank"

    def __iter__(self) -> Iterator[Lists]:
        for rows, starts in zip(self.spool, self.starts, strict=True):
            table = rows.select([n for n in rows.schema.names if n not in (_ITEM, _RANK, _SCORE)])
            query = self.keys[0] if self.keys else ""
            if self.keep and query == LIST:
                table, query = table.drop_columns(LIST), table.schema.names[0]
            if not self.layout.rank:
                table = table.append_column("rank", rows[_RANK])
            sign = -1 if self.is_distance else 1
            yield Lists(
                starts,
                rows[_ITEM].to_numpy(),
                np.subtract(rows[_RANK].to_numpy(), self.first_rank, dtype=np.int32),
                sign * rows[_SCORE].to_numpy() if self.relevance else None,
                table,
                query,
            )


def read_log(
    log: Any,
    *,
    query: str | Sequence[str] | None = None,
    item: str | None = None,
    rank: str | None = None,
    relevance: str | None = None,
    per: str | None = None,
    encoding: str | None = None,
    listed: pd.Index | None = None,
    keep: bool = False,
    scored: bool = True,
    whole: bool = True,
) -> Log:
    """Read a log of any source, shape and size.

    Parameters
    ----------
    query, item, rank, relevance
        The columns, where they have other names. A minus before `relevance` marks a distance,
        and an empty one says to go by the order alone.
    per
        A column to keep. Like a folder's partitions, it tells the lists of one query apart.
    listed
        The catalogue's ids, which are never taken for padding.
    keep
        Keep all the columns of a long log.
    scored, whole
        False says that the relevance, or the queries, are of no use if the log has ranks.
    """
    source = open_source(log, encoding)
    names = source.schema.names
    minus = str(relevance).startswith("-") and relevance not in names
    column = str(relevance)[1:] if minus else relevance or None
    per = per and named(names, source.name, "per", per)
    given = find_layout(source, query=query, item=item, rank=rank, relevance=column, per=per)
    if (not scored or relevance == "") and (given.rank or not given.is_long):
        given.relevance = None
    layout = long_layout(given)
    within = list(dict.fromkeys(filter(None, [*source.partitions, per])))
    keys = [per] if per else []
    if whole := whole or not layout.rank:
        queries = layout.queries if given.is_long else [LIST]
        keys = list(
            dict.fromkeys((queries or [named(names, source.name, "query", "query")]) + within)
        )
    is_distance = bool(layout.relevance) and (minus or column_key(layout.relevance) in _DISTANCES)

    result = Log(source.name, layout, keys, per, keep, is_distance)
    ids: list[pa.Array] = []
    rows = Spool(
        joined(_checked(result, long_batches(source, given, within, keep=keep), ids, listed))
    )
    if not ids:
        raise InputError(f"{source.name} has no recommendations.")
    places, result.ids = merged(pa.chunked_array(ids))
    falls, _, rises = _arrange(result, rows, places, whole=whole)
    if not (layout.rank or column or is_distance) and rises >= 10 and not falls:
        raise InputError(
            f'In {source.name}, "{layout.relevance}" rises down every list, as a distance does. '
            f"Say {setting('relevance', f'-{layout.relevance}')} if less is better, or "
            f"{setting('relevance', layout.relevance)} if more is."
        )
    # Relevance that the order ignores rises as often as it falls, give or take chance.
    result.is_distance |= bool(layout.rank and rises > 2 * falls + 3 * np.sqrt(falls) + 1)
    if result.is_distance:
        result.notes.append(f'"{layout.relevance}" is a distance: less of it counts as better.')
    return result


def _checked(
    log: Log, batches: Iterable[Batch], ids: list[pa.Array], listed: pd.Index | None
) -> Iterator[pa.Table]:
    """Yield the rows with their items numbered. A number is a place in `ids`, end to end."""
    layout, read, padded, known = log.layout, 0, 0, 0
    for given in batches:
        for name in [layout.item, *log.keys]:
            if pa.types.is_nested(given.table[name].type):
                raise InputError(f'In {given.source}, "{name}" must hold one plain id a row.')
            if given.table[name].null_count:
                raise given.fault(given.table[name].is_null(), _BLANK.format(name))
        batch, (codes, distinct) = given, numbered(_comparable(given.table[layout.item]))
        if (padding := _padding(pd.Index(distinct.to_pandas()), listed)).any():
            batch = given.where(~padding[codes])
            codes, distinct = numbered(_comparable(batch.table[layout.item]))
        read, padded = read + len(codes), padded + len(given.table) - len(codes)
        if not len(codes):
            continue
        columns = {name: batch.table[name] for name in batch.table.column_names if log.keep}
        columns |= {name: _comparable(batch.table[name]) for name in log.keys}
        columns[_ITEM] = codes + known
        if layout.rank:
            columns[_RANK] = _ranks(batch, layout.rank)
        if layout.relevance:
            columns[_SCORE] = _numbers(batch, layout.relevance).astype(float, copy=False)
        ids.append(distinct)
        known += len(distinct)
        logging.getLogger("hem").info(f"Read {read:,} rows")
        yield pa.table(columns)
    if padded:
        log.notes.append(f"Left out: {count(padded, 'place')} padded with -1 or [PAD].")


def _padding(ids: pd.Index, listed: pd.Index | None) -> np.ndarray:
    found = ids == -1 if ids.dtype.kind in "iuf" else ids.isin(_PADDING)
    return (
        found & ~id_keys(ids).isin(id_keys(listed)) if listed is not None and found.any() else found
    )


def _comparable(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return ids, UUIDs among them, in a type that Arrow can compare and hash."""
    if isinstance(ids.type, pa.BaseExtensionType):
        return pa.chunked_array([list(map(str, ids.to_pylist()))], pa.large_string())
    return ids.cast(pa.large_string()) if pa.types.is_string_view(ids.type) else ids


def _numbers(batch: Batch, column: str) -> np.ndarray:
    cells = batch.table[column]
    if pa.types.is_integer(cells.type) and not cells.null_count:
        return cells.to_numpy()
    frame = pd.DataFrame({column: cells.to_pandas()}).set_axis(batch.rows)
    frame.attrs["source"] = batch.source
    numbers = as_numbers(frame, column).to_numpy()
    if np.isnan(numbers).any():
        raise batch.fault(np.isnan(numbers), _BLANK.format(column))
    return numbers


def _ranks(batch: Batch, column: str) -> np.ndarray:
    numbers = _numbers(batch, column)
    ranks = numbers.clip(0, np.int16(MAX_RANK)).astype(np.int16)
    if (wrong := ranks != numbers).any():
        raise batch.fault(
            wrong,
            f'{numbers[wrong][0]:.12g} in column "{column}" is no rank. A rank is a place in a '
            f"list: a whole number from 0 or 1 up to {MAX_RANK:,}. If it is a score, name "
            f"it with {setting('relevance')}.",
        )
    return ranks


def _arrange(log: Log, rows: Spool, places: np.ndarray, *, whole: bool) -> np.ndarray:
    """Fill the log with whole lists. Return how often their scores fall, stay and rise."""
    steps = np.zeros(3, np.int64)
    for given, heads in whole_lists(rows, log.keys):
        starts, place = np.append(heads, len(given)), given.column_names.index(_ITEM)
        table = given.set_column(place, _ITEM, pa.array(places.take(given[_ITEM].to_numpy())))
        log.longest = max(log.longest, int(np.diff(starts).max()))
        ordered = _in_order(log, table, starts) if whole else table
        if log.relevance:
            scores = (ordered if log.layout.rank else table)[_SCORE].to_numpy()
            signs = np.delete(np.sign(np.diff(scores)), heads[1:] - 1)
            steps += np.bincount(signs.astype(int) + 1, minlength=3)
        log.counts += np.bincount(ordered[_RANK].to_numpy(), minlength=len(log.counts))
        log.spool.add(ordered)
        log.starts.append(starts)
    return steps


def _in_order(log: Log, table: pa.Table, starts: np.ndarray) -> pa.Table:
    """Sort each list by rank, or give it ranks by its scores."""
    ranked = bool(log.layout.rank)
    if ranked:
        levels = table[_RANK].to_numpy()
        rising = levels[1:] > levels[:-1]
        rising[starts[1:-1] - 1] = True
        if rising.all():
            return table
    lists, items = np.repeat(np.arange(len(starts) - 1), np.diff(starts)), table[_ITEM].to_numpy()
    if not ranked:
        if log.longest > MAX_RANK or not np.diff(np.sort(lists * len(log.ids) + items)).all():
            raise InputError(
                f"{log.source} has no ranks, and a query with an item twice or with over "
                f"{MAX_RANK:,} items. Name what tells lists apart with {setting('query')}."
            )
        scores = table[_SCORE].to_numpy()
        levels = np.unique(scores if log.is_distance else -scores, return_inverse=True)[1]
    key = lists * (int(levels.max()) + 1) + levels
    order = sorted_by(key) if ranked else key.argsort()
    if not np.diff(key[order]).all():
        # Lots decide ties. They favour no item, and depend on neither order nor format.
        parts = [*table.select(sorted(set(log.keys) - {LIST})).columns, pa.array(log.ids[items])]
        texts = [p if "binary" in str(p.type) else p.cast(pa.string()) for p in parts]
        lots = hashed(pa.table(texts, [""] * len(texts)))
        order, log.tied = np.lexsort([lots, key]), ranked
    ranks = np.arange(1, len(table) + 1) - starts[lists]
    return table.take(order) if ranked else table.take(order).append_column(_RANK, [ranks])
