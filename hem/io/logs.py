"""The one reader of recommendation logs: any source and shape, into tidy batches of whole lists."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hem.errors import InputError, setting
from hem.io.ids import hashed, id_keys, merged, numbered
from hem.io.log_layout import Header, Layout, find_layout
from hem.io.log_lists import Spool, joined, sorted_by, whole_lists
from hem.io.log_shapes import LIST, long_batches, long_layout
from hem.io.log_sources import Batch, log_files, open_source
from hem.io.numbers import as_numbers
from hem.io.tables import column_key
from hem.wording import count, listing

__all__ = ["MAX_RANK", "Lists", "Log", "log_files", "read_log"]

MAX_RANK = 10_000

_PADDING = ["-1", "[PAD]"]  # What FAISS and implicit, and RecBole, fill short lists with.
_ITEM, _RANK, _SCORE = "(item)", "(rank)", "(score)"


@dataclass(frozen=True)
class Lists:
    """Whole lists, with their rows in order of rank. List n is the rows starts[n]:starts[n + 1]."""

    log: "Log"
    rows: pa.Table
    starts: np.ndarray

    @cached_property
    def item(self) -> np.ndarray:
        """Each row's place in the log's `ids`."""
        return self.rows[_ITEM].to_numpy()

    @cached_property
    def position(self) -> np.ndarray:
        """Each row's position, from 0."""
        return np.subtract(self.rows[_RANK].to_numpy(), self.log.first_rank, dtype=np.int32)

    @cached_property
    def relevance(self) -> np.ndarray | None:
        """Each row's relevance, of which more is better, if the log has one."""
        return self.log.direction * self.rows[_SCORE].to_numpy() if self.log.relevance else None

    @property
    def queries(self) -> pa.Array:
        """Each list's query."""
        name = next(n for n in [*self.log.queries, LIST] if n in self.rows.column_names)
        return self.heads(name)

    @property
    def table(self) -> pa.Table:
        """The user's own columns, and a column of ranks if they had none."""
        table = self.rows.drop_columns(
            list({_ITEM, _RANK, _SCORE, LIST} & {*self.rows.schema.names})
        )
        if self.log.rank_column in table.column_names:
            return table
        return table.append_column(self.log.rank_column, self.rows[_RANK].cast(pa.int64()))

    def heads(self, column: str) -> pa.Array:
        """Return a column's value in each list's first row."""
        return self.rows[column].take(self.starts[:-1]).combine_chunks()


class Log:
    """A log that was read and checked. Iterate over it, as often as needed, for its `Lists`.

    Attributes
    ----------
    ids
        The distinct items, sorted.
    rows, lists, longest
        The numbers of rows and of lists, and the most rows in one list.
    first_rank, filled
        0 or 1, and the number of rows at each position from there.
    relevance, rank_column, per, queries
        The names of the columns.
    tied
        Whether any list has two items of one rank.
    """

    def __init__(self, source: str, layout: Layout, per: str | None) -> None:
        self.source, self.per, self.queries = source, per, layout.queries
        self.relevance, self.rank_column = layout.relevance, layout.rank or "rank"
        self.ids: pd.Index = pd.Index([])
        self.rows = self.lists = self.longest = self.first_rank = 0
        self.filled = np.zeros(0, int)
        self.direction, self.tied = 1, False
        self.notes: list[str] = []
        self.spool = Spool()
        self.offsets = Spool()

    @property
    def depth(self) -> int:
        """The number of positions, down to the deepest in the log."""
        return len(self.filled)

    @property
    def is_distance(self) -> bool:
        """Whether less of the relevance column is better. `Lists.relevance` is then negated."""
        return bool(self.relevance) and self.direction < 0

    def __iter__(self) -> Iterator[Lists]:
        for rows, offsets in zip(self.spool, self.offsets, strict=True):
            yield Lists(self, rows, offsets[0].to_numpy())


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
        The catalogue's ids. They are never taken for padding, and show how to split text.
    keep
        Keep all the user's columns.
    scored
        False leaves the relevance unread where the log has ranks.
    whole
        False says that the lists need not be told apart, so a log with ranks needs no query.
    """
    source = open_source(log, encoding)
    lower_is_better = str(relevance).startswith("-") and relevance not in source.schema.names
    relevance = str(relevance)[1:] if lower_is_better else relevance
    header = Header(source.schema.names, source.name)
    per = per and header.named("per", per)
    given = find_layout(
        source,
        query=query,
        item=item,
        rank=rank,
        relevance=relevance or None,
        per=per,
        listed=listed,
    )
    if (not scored or relevance == "") and (given.rank or not given.is_long):
        given.relevance = None
    layout = long_layout(given)
    within = list(dict.fromkeys(filter(None, [*source.partitions, per])))
    keys = [per] if per else []
    if whole or not layout.rank:
        queries = (layout.queries or [header.named("query", "query")]) if given.is_long else [LIST]
        keys = list(dict.fromkeys(queries + within))

    result = Log(source.name, layout, per)
    tidy = _Tidy(layout, keys, listed)
    batches = long_batches(source, given, within, keep=keep)
    rows = Spool(joined(tidy.rows(batch, keep=keep) for batch in batches))
    if not tidy.ids:
        raise InputError(f"{source.name} has no recommendations.")
    places, result.ids = merged(pa.chunked_array(tidy.ids))
    if tidy.padding:
        padding = count(sum(tidy.padding.values()), "place")
        result.notes.append(f"Left out: {padding} padded with {listing(tidy.padding)}.")
    if lower_is_better or column_key(layout.relevance).startswith("distance"):
        result.direction = -1
    declared = relevance is not None or result.direction < 0
    _arrange(result, rows, places, keys, ranked=bool(layout.rank), whole=whole, declared=declared)
    return result


class _Tidy:
    """Checks each batch, and numbers its items. A number is a place in `ids`, end to end."""

    def __init__(self, layout: Layout, keys: list[str], listed: pd.Index | None) -> None:
        self.layout, self.keys, self.listed = layout, keys, listed
        self.ids: list[pa.Array] = []
        self.padding: Counter[str] = Counter()
        self.numbered = self.read = 0

    def rows(self, batch: Batch, *, keep: bool) -> pa.Table:
        layout = self.layout
        for name in [layout.item, *self.keys]:
            if pa.types.is_nested(batch.table[name].type):
                raise InputError(f'In {batch.source}, "{name}" must hold one plain id a row.')
            if batch.table[name].null_count:
                raise _blank(batch, name, batch.table[name].is_null())
        codes, ids = numbered(_comparable(batch.table[layout.item]))
        if (padding := self._padding(ids)).any():
            self.padding.update(id_keys(pd.Index(ids.take(codes[padding[codes]]).to_pandas())))
            return self.rows(batch.where(~padding[codes]), keep=keep)
        if not len(codes):
            return pa.table({})
        columns = {name: batch.table[name] for name in batch.table.column_names if keep}
        columns |= {name: _comparable(batch.table[name]) for name in self.keys}
        columns[_ITEM] = codes + self.numbered
        self.ids.append(ids)
        self.numbered += len(ids)
        self.read += len(codes)
        logging.getLogger("hem").info(f"Read {self.read:,} rows")
        if layout.rank:
            columns[_RANK] = _ranks(batch, layout.rank)
        if layout.relevance:
            columns[_SCORE] = _numbers(batch, layout.relevance).astype(float, copy=False)
        return pa.table(columns)

    def _padding(self, ids: pa.Array) -> np.ndarray:
        if pa.types.is_integer(ids.type):
            found = ids.to_numpy() == -1
        else:
            found = np.asarray(ids.to_pandas().isin([*_PADDING, "-1.0", -1]))
        if found.any() and self.listed is not None:
            return found & ~id_keys(pd.Index(ids.to_pandas())).isin(id_keys(self.listed))
        return found


def _comparable(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return ids in a type that Arrow can compare and hash."""
    if isinstance(ids.type, pa.BaseExtensionType) or pa.types.is_string_view(ids.type):
        return pa.chunked_array([pa.array(map(str, ids.to_pylist()), pa.large_string())])
    return ids


def _blank(batch: Batch, column: str, where: Any) -> InputError:
    return batch.fault(where, f'column "{column}" is blank. Fill it in, or delete the row.')


def _numbers(batch: Batch, column: str) -> np.ndarray:
    cells = batch.table[column]
    if pa.types.is_integer(cells.type) and not cells.null_count:
        return cells.to_numpy()
    numbers = as_numbers(batch.series(column), column).to_numpy()
    if np.isnan(numbers).any():
        raise _blank(batch, column, np.isnan(numbers))
    return numbers


def _ranks(batch: Batch, column: str) -> np.ndarray:
    numbers = _numbers(batch, column)
    ranks = numbers.clip(0, MAX_RANK).astype(np.int16)
    if (wrong := ranks != numbers).any():
        raise batch.fault(
            wrong,
            f'{numbers[wrong][0]:.12g} in column "{column}" is no rank. A rank is a place in a '
            f"list: a whole number from 0 or 1 up to {MAX_RANK:,}. If it is a score, name "
            f"it with {setting('relevance')}.",
        )
    return ranks


def _arrange(
    log: Log,
    rows: Spool,
    places: np.ndarray,
    keys: list[str],
    *,
    ranked: bool,
    whole: bool,
    declared: bool,
) -> None:
    """Fill the log with whole lists in order of rank, and settle which way its scores run."""
    filled = np.zeros(MAX_RANK + 1, np.int64)
    steps = np.zeros(3, np.int64)  # How often the score falls, stays and rises down a list.
    for table, heads in whole_lists(rows, keys) if keys else ((t, np.zeros(1, int)) for t in rows):
        starts = np.append(heads, len(table))
        found = _with(table, _ITEM, places.take(table[_ITEM].to_numpy()))
        if (longest := int(np.diff(starts).max())) > MAX_RANK and not ranked:
            raise InputError(
                f"{log.source} has a list of {longest:,} items; the limit is {MAX_RANK:,}. Keep "
                f"the best, or name the column that tells lists apart with {setting('query')}."
            )
        ordered = _in_order(log, found, starts, keys) if whole or not ranked else found
        if log.relevance:
            scores = (ordered if ranked else found)[_SCORE].to_numpy()
            signs = np.delete(np.sign(np.diff(scores)), heads[1:] - 1)
            steps += np.bincount(signs.astype(int) + 1, minlength=3)
        filled += np.bincount(ordered[_RANK].to_numpy(), minlength=len(filled))
        log.spool.add(ordered)
        log.offsets.add(pa.table({"starts": starts}))
        log.rows, log.lists = log.rows + len(table), log.lists + len(heads)
        log.longest = max(log.longest, longest)
    log.first_rank = int(not filled[0])
    log.filled = np.trim_zeros(filled[log.first_rank :], "b")

    falls, _, rises = steps
    if not ranked and not declared and rises >= 10 and not falls:
        raise InputError(
            f'In {log.source}, "{log.relevance}" rises down every list, as a distance does. Say '
            f"{setting('relevance', f'-{log.relevance}')} if less is better, or "
            f"{setting('relevance', log.relevance)} if more is."
        )
    # Relevance that the order ignores rises as often as it falls, give or take chance.
    if ranked and rises > 2 * falls + 3 * np.sqrt(falls) + 1:
        log.direction = -1
    if log.is_distance:
        log.notes.append(f'"{log.relevance}" is a distance: less of it counts as more relevant.')


def _with(table: pa.Table, name: str, values: np.ndarray) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, pa.array(values))


def _in_order(log: Log, table: pa.Table, starts: np.ndarray, keys: list[str]) -> pa.Table:
    """Sort each list by rank, or give it ranks by its scores."""
    ranked = _RANK in table.column_names
    values = table[_RANK].to_numpy() if ranked else -log.direction * table[_SCORE].to_numpy()
    rising = values[1:] > values[:-1]
    rising[starts[1:-1] - 1] = True
    if ranked and rising.all():
        return table
    lists = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    if not rising.all():
        levels = values if ranked else np.unique(values, return_inverse=True)[1]
        key = lists * (int(levels.max()) + 1) + levels
        order = sorted_by(key) if ranked else key.argsort()
        if not np.diff(key[order]).all():
            log.tied |= ranked
            order = np.lexsort([_lots(log, table, keys), key])
        table = table.take(order)
    if ranked:
        return table
    ranks = np.arange(1, len(table) + 1) - starts[lists]
    return table.append_column(_RANK, pa.array(ranks.astype(np.int16)))


def _lots(log: Log, table: pa.Table, keys: list[str]) -> np.ndarray:
    """Draw lots for ties. They favour no item, and depend on neither order nor format."""
    names = [table[name].cast(pa.string()) for name in keys if name != LIST]
    ids = pa.array(log.ids.take(table[_ITEM].to_numpy())).cast(pa.string())
    return hashed(pa.table([*names, ids], names=[""] * (len(names) + 1)))
