"""Rows in any order into batches of whole lists, in bounded memory."""

import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hem.io import log_sources
from hem.io.ids import hashed, numbered

MEMORY_BYTES = 256 * 2**20
"""What a spool holds in memory. The rest goes to a temporary file."""

_BUCKETS = 256


class Spool:
    """Tables to read again, each under a key. They come back by key, and then as they came."""

    def __init__(self, tables: Iterable[pa.Table] = ()) -> None:
        self._parts: dict[int, list[pa.Table | int]] = defaultdict(list)
        self._bytes = 0
        self._file: IO[bytes] | None = None
        for table in tables:
            self.add(table)

    def add(self, table: pa.Table, key: int = 0) -> None:
        """Keep a table."""
        self._bytes += table.nbytes
        if self._bytes <= MEMORY_BYTES:
            self._parts[key].append(table)
            return
        if self._file is None:
            self._file = tempfile.TemporaryFile(prefix="hem-")  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        self._parts[key].append(self._file.seek(0, 2))
        options = pa.ipc.IpcWriteOptions(compression="lz4")
        with pa.ipc.new_stream(self._file, table.schema, options=options) as writer:
            writer.write_table(table)

    def under(self, key: int) -> Iterator[pa.Table]:
        """Yield the tables of one key."""
        for part in self._parts.get(key, []):
            if self._file and isinstance(part, int):
                self._file.seek(part)
                yield pa.ipc.open_stream(self._file).read_all()
            else:
                yield part

    def __iter__(self) -> Iterator[pa.Table]:
        return (table for key in sorted(self._parts) for table in self.under(key))


def joined(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Yield the same rows, with small tables joined to a useful size."""
    held: list[pa.Table] = []
    rows = 0
    for table in filter(len, tables):
        held.append(table)
        rows += len(table)
        if rows >= log_sources.BATCH_ROWS // 2:
            yield pa.concat_tables(held)
            held, rows = [], 0
    if held:
        yield pa.concat_tables(held)


def run_starts(keys: pa.Table) -> np.ndarray:
    """Return the rows that differ from the one before, the first among them."""
    changed = np.zeros(len(keys), bool)
    changed[0] = True
    for column in keys.columns:
        changed[1:] |= pc.not_equal(column[1:], column[:-1]).to_numpy()
    return np.flatnonzero(changed)


def whole_lists(rows: Spool, keys: list[str]) -> Iterator[tuple[pa.Table, np.ndarray]]:
    """Yield tables in which each list's rows are complete and adjacent, and where they start."""
    if not keys:
        yield from ((table, np.zeros(1, int)) for table in rows)
        return
    if _adjacent(rows, keys):
        yield from _cut_between_lists(rows, keys)
        return
    buckets = Spool()
    for table in rows:
        bucket = (hashed(table.select(keys)) % _BUCKETS).astype(np.uint8)
        ordered, sizes = table.take(bucket.argsort(kind="stable")), np.bincount(bucket)
        for key in np.flatnonzero(sizes):
            buckets.add(ordered.slice(sizes[:key].sum(), sizes[key]), int(key))
    whole = (list(buckets.under(key)) for key in range(_BUCKETS))
    for table in joined(pa.concat_tables(parts) for parts in whole if parts):
        lists = np.zeros(len(table), np.int64)
        for column in table.select(keys).columns:
            codes, distinct = numbered(column)
            lists = numbered(pa.array(lists * len(distinct) + codes))[0].astype(np.int64)
        sizes = np.bincount(lists)
        yield table.take(sorted_by(lists)), sizes.cumsum() - sizes


def sorted_by(keys: np.ndarray) -> np.ndarray:
    """Return the stable order of small whole numbers. NumPy sorts values far faster than places."""
    return np.sort(keys * len(keys) + np.arange(len(keys))) % len(keys)


def _cut_between_lists(rows: Spool, keys: list[str]) -> Iterator[tuple[pa.Table, np.ndarray]]:
    held, starts = None, np.zeros(1, int)
    for table in rows:
        if held is not None:
            if len(starts) > 1:  # The last list may go on in this table.
                yield held[: starts[-1]], starts[:-1]
            table = pa.concat_tables([held[starts[-1] :], table])
        held, starts = table, run_starts(table.select(keys))
    if held is not None:
        yield held, starts


def _adjacent(rows: Spool, keys: list[str]) -> bool:
    """Return whether no list starts twice. If two hashes collide, that costs only time."""
    heads = []
    for table, starts in _cut_between_lists(rows, keys):
        heads.append(np.sort(hashed(table.select(keys).take(starts))))
        if not np.diff(heads[-1]).all():
            return False
    return bool(np.diff(np.sort(np.concatenate(heads))).all())
