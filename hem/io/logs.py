"""The one reader of recommendation logs: any source and shape, into batches of whole lists."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from hem.errors import InputError, setting
from hem.io.ids import id_keys, located, lots, numbered
from hem.io.log_lists import Spool, joined, run_starts, whole_lists
from hem.io.log_shapes import find_layout, long_batches, named
from hem.io.log_sources import Batch, open_source
from hem.io.numbers import as_numbers
from hem.io.tables import column_key
from hem.wording import count

MAX_RANK = 10_000
TIMES = "(times)"
"""In a log that was counted beforehand, the column that says how many rows each stands for."""

_PADDING = ["-1", "[PAD]"]  # What FAISS and implicit, and RecBole, fill short lists with.
_ITEM, _RANK, _SCORE = "(item)", "(rank)", "(score)"
_OWN = (_ITEM, _RANK, _SCORE, TIMES)
_BLANK = 'column "{}" is blank. Fill it in, or delete the row.'


class Lists(NamedTuple):
    """Whole lists, with their rows in order of rank. List n is the rows starts[n]:starts[n + 1].

    A row's `item` is a place in the log's `ids`, its `position` counts from 0, and more
    `relevance` is better. `table` has the columns that were kept, under the user's names.
    Of those, `keys` tell the lists apart. A row stands for `times` rows, if that is not None.
    """

    starts: np.ndarray
    item: np.ndarray
    position: np.ndarray
    relevance: np.ndarray | None
    times: np.ndarray | None
    table: pa.Table
    keys: list[str]

    def heads(self, column: str) -> pd.Series:
        """Return a column's value in each list's first row."""
        return self.table[column].take(self.starts[:-1]).to_pandas()

    def lots(self) -> np.ndarray:
        """Return a hash of each list's name."""
        return lots(self.table.select(self.keys).take(self.starts[:-1]).columns)


class Log:
    """A log of any source, shape and size. Iterate over it, as often as needed, for its `Lists`.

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
        Keep the relevance, and all the columns of a long log.
    whole
        False says that a log with ranks need not be put into lists, and so needs no query.

    Attributes
    ----------
    ids
        The `listed` ids, and then the others that the log shows.
    counts
        The number of rows at each rank.
    is_distance
        Whether less of the relevance column is better, so that `Lists` have it negated.
    sample
        Some whole lists of a log that was counted beforehand.
    """

    def __init__(
        self,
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
        whole: bool = True,
    ) -> None:
        source = open_source(log, encoding)
        names, self.source = source.schema.names, source.name
        minus = str(relevance).startswith("-") and relevance not in names
        declared = str(relevance)[1:] if minus else relevance or None
        self.per = per and named(names, source.name, "per", per)
        within = list(dict.fromkeys(filter(None, [*source.partitions, self.per])))
        layout = find_layout(source, query, item, rank, declared, within)
        if layout.label in within:
            layout = layout._replace(label="(list)")
        if layout.rank and (not keep or relevance == ""):
            layout = layout._replace(relevance=None)
        self.layout, self.relevance = layout, layout.relevance
        self.is_distance = bool(self.relevance) and (
            minus or column_key(self.relevance) in ("distance", "distances")
        )
        self.keys = [self.per] if self.per else []
        if whole := whole or not layout.rank:
            queries = layout.queries if layout.is_long else [layout.label]
            queries = queries or [named(names, source.name, "query")]
            self.keys = list(dict.fromkeys(queries + within))
        self.notes: list[str] = []
        self.counts, self.longest, self.tied = np.zeros(MAX_RANK + 1, np.int64), 0, False
        self._starts: list[np.ndarray] = []
        self._falls = self._rises = 0
        self._keep = keep
        self.sample: Log | None = None

        shown: list[pa.Array] = []
        listed = pd.Index([], np.int64) if listed is None else listed
        batches = long_batches(source, layout, [*within, *{TIMES} & set(names)], keep)
        rows = Spool(joined(self._checked(batches, listed, shown)))
        if not shown:
            raise InputError(f"{source.name} has no recommendations.")
        self._places, others = located(pa.chunked_array(shown), listed)
        self.listed = len(listed)
        self.ids = (listed.append(others) if len(listed) else others).rename("item")
        if whole:
            self._rows = Spool(self._in_order(*part) for part in whole_lists(rows, self.keys))
        else:
            self._rows, self._starts = rows, [run_starts(table, self.keys) for table in rows]
        self._check_direction(asks=not (layout.rank or declared or self.is_distance))

    @property
    def first_rank(self) -> int:
        """0 if the log has a rank of 0, and else 1."""
        return int(not self.counts[0])

    def __iter__(self) -> Iterator[Lists]:
        for rows, starts in zip(self._rows, self._starts, strict=True):
            own = {n: rows[n].to_numpy() for n in rows.column_names if n in _OWN}
            item = self._places.take(own[_ITEM], mode="clip")
            position = own[_RANK] - self.first_rank
            relevance = own[_SCORE] * (-1 if self.is_distance else 1) if _SCORE in own else None
            table = rows.drop_columns(list(own))
            yield Lists(starts, item, position, relevance, own.get(TIMES), table, self.keys)

    def _checked(
        self, batches: Iterable[Batch], listed: pd.Index, shown: list[pa.Array]
    ) -> Iterator[pa.Table]:
        """Yield the rows with their items numbered. A number is a place in `shown`, end to end."""
        layout, read, padded, known = self.layout, 0, 0, 0
        for batch in (batch for batch in batches if len(batch.table)):
            for name in [layout.item, *self.keys]:
                if pa.types.is_nested(batch.table[name].type):
                    raise InputError(f'In {batch.source}, "{name}" must hold plain ids.')
                if batch.table[name].null_count:
                    batch.refuse(batch.table[name].is_null().to_numpy(), _BLANK.format(name))
            codes, distinct = numbered(_comparable(batch.table[layout.item]))
            if (padding := _padding(pd.Index(distinct.to_pandas()), listed)).any():
                times = batch.table[TIMES] if TIMES in batch.table.column_names else 1
                padded += (padding[codes] * np.asarray(times)).sum()
                batch = batch.where(~padding[codes])
                codes, distinct = numbered(_comparable(batch.table[layout.item]))
            if not len(codes):
                continue
            table = batch.table
            columns = {n: table[n] for n in table.column_names if self._keep or n == TIMES}
            columns |= {name: _comparable(table[name]) for name in self.keys}
            columns[_ITEM] = codes + known
            if layout.rank:
                columns[_RANK] = self._counted(_ranks(batch, layout.rank), columns.get(TIMES))
            if layout.relevance:
                columns[_SCORE] = _numbers(batch, layout.relevance).astype(float, copy=False)
            shown.append(distinct)
            read, known = read + len(codes), known + len(distinct)
            logging.getLogger("hem").info(f"Read {read:,} rows")
            yield pa.table(columns)
        if padded:
            self.notes.append(f"Left out: {count(padded, 'place')} padded with -1 or [PAD].")

    def _counted(self, ranks: np.ndarray, times: Any = None) -> np.ndarray:
        self.counts += np.bincount(ranks, times, len(self.counts)).astype(np.int64)
        return ranks.astype(np.int16)

    def _in_order(self, table: pa.Table, lists: np.ndarray) -> pa.Table:
        """Sort the rows by list and rank, or by score, which then gives them ranks."""
        ranked, sizes = bool(self.layout.rank), np.bincount(lists)
        starts = np.append(0, sizes.cumsum())
        self._starts.append(starts)
        self.longest = max(self.longest, int(sizes.max()))
        if not ranked:
            pairs = lists * len(self.ids) + self._places[table[_ITEM].to_numpy()]
            if self.longest > MAX_RANK or not np.diff(np.sort(pairs)).all():
                raise InputError(
                    f"{self.source} has no ranks, and a query with an item twice or with over "
                    f"{MAX_RANK:,} items. Name what tells lists apart with {setting('query')}."
                )
            self._note_steps(table, lists)
        levels = table[_RANK if ranked else _SCORE].to_numpy()
        levels = levels if ranked or self.is_distance else -levels
        needed = (_ITEM, _RANK, self.per)
        kept = table.select([name for name in table.column_names if self._keep or name in needed])
        rising = levels[1:] > levels[:-1]
        rising[starts[1:-1] - 1] = True
        if not (rising.all() and (lists[1:] >= lists[:-1]).all()):
            levels = levels if ranked else np.unique(levels, return_inverse=True)[1]
            kept = kept.take(self._sorted(table, lists * (int(levels.max()) + 1) + levels))
        if not ranked:
            ranks = self._counted(np.arange(1, len(table) + 1) - starts[:-1].repeat(sizes))
            return kept.append_column(_RANK, [ranks]).append_column("rank", [ranks])
        if self.relevance:
            self._note_steps(kept, np.arange(len(sizes)).repeat(sizes))
        return kept

    def _sorted(self, table: pa.Table, key: np.ndarray) -> np.ndarray:
        """Lots decide ties. They favour no item, and depend on neither order nor format."""
        bits = len(key).bit_length()
        # NumPy sorts values far faster than it finds their order, so the rows ride in the low bits.
        if int(key.max()) << bits < 2**63:
            order = np.sort(key << bits | np.arange(len(key))) & (1 << bits) - 1
        else:
            order = key.argsort()
        key = key[order]
        if len(same := np.flatnonzero(key[1:] == key[:-1])):
            tied = np.union1d(same, same + 1)
            rows = table.take(order[tied])
            items = id_keys(self.ids[self._places[rows[_ITEM].to_numpy()]])
            names = rows.select(sorted(self.keys) if self.layout.is_long else []).columns
            drawn = lots([*names, pa.chunked_array([pa.array(items.to_numpy())])])
            order[tied] = order[tied][np.lexsort([drawn, key[tied]])]
            self.tied = bool(self.layout.rank)
        return order

    def _note_steps(self, table: pa.Table, lists: np.ndarray) -> None:
        steps, within = np.diff(table[_SCORE].to_numpy()), lists[1:] == lists[:-1]
        self._falls += int(np.count_nonzero((steps < 0) & within))
        self._rises += int(np.count_nonzero((steps > 0) & within))

    def _check_direction(self, asks: bool) -> None:
        name, falls, rises = self.relevance, self._falls, self._rises
        if asks and rises >= 10 and not falls:
            raise InputError(
                f'In {self.source}, "{name}" rises down every list, as a distance does. Say '
                f"{setting('relevance', f'-{name}')} if less is better, or "
                f"{setting('relevance', name)} if more is."
            )
        # Relevance that the order ignores rises as often as it falls, give or take chance.
        self.is_distance |= bool(self.layout.rank and rises > 2 * falls + 3 * np.sqrt(falls) + 1)
        if self.is_distance:
            self.notes.append(f'"{name}" is a distance: less of it counts as better.')


def _padding(ids: pd.Index, listed: pd.Index) -> np.ndarray:
    found = ids == -1 if ids.dtype.kind in "iuf" else ids.isin([*_PADDING, "-1.0"])
    if found.any():
        found[found] = ~id_keys(ids[found]).isin(id_keys(listed))
    return found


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
    batch.refuse(np.isnan(numbers), _BLANK.format(column))
    return numbers


def _ranks(batch: Batch, column: str) -> np.ndarray:
    numbers = _numbers(batch, column)
    if numbers.dtype.kind == "f" or not 0 <= numbers.min() <= numbers.max() <= MAX_RANK:
        wrong = numbers != numbers.clip(0, MAX_RANK).round()
        batch.refuse(
            wrong,
            f'{numbers[wrong.argmax()]:.12g} in column "{column}" is no rank. A rank is a place '
            f"in a list: a whole number from 0 or 1 up to {MAX_RANK:,}. If it is a score, name it "
            f"with {setting('relevance')}.",
        )
    return numbers.astype(np.intp, copy=False)
