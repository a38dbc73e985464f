"""Rows in any order into batches of whole lists, in bounded memory."""

import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hem.io import log_sources
from hem.io.ids import hashed

MEMORY_BYTES = 256 * 2**20
"""What a spool holds in memory. The rest goes to a temporary file."""


class Spool:
    """Tables to read again. Those that were added under one key come back as one."""

    def __init__(self, tables: Iterable[pa.Table] = ()) -> None:
        self._parts: dict[int, list[pa.Table | int]] = defaultdict(list)
        self._bytes = 0
        for key, table in enumerate(tables):
            self.add(table, key)

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(prefix="hem-")  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def add(self, table: pa.Table, key: int) -> None:
        """Keep a table."""
        self._bytes += table.nbytes
        self._parts[key].append(table if self._bytes <= MEMORY_BYTES else self._file.seek(0, 2))
        if self._bytes > MEMORY_BYTES:
            options = pa.ipc.IpcWriteOptions(compression="lz4")
            with pa.ipc.new_stream(self._file, table.schema, options=options) as writer:
                writer.write_table(table)

    def _read(self, offset: int) -> pa.Table:
        self._file.seek(offset)
        return pa.ipc.open_stream(self._file).read_all()

    def __iter__(self) -> Iterator[pa.Table]:
        for parts in self._parts.values():
            yield pa.concat_tables(self._read(p) if isinstance(p, int) else p for p in parts)


def joined(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Yield the same rows, with small tables joined to a useful size."""
    held, rows = [], 0
    for table in tables:
        held.append(table)
        if (rows := rows + len(table)) >= log_sources.BATCH_ROWS // 4:
            yield pa.concat_tables(held)
            held, rows = [], 0
    if held:
        yield pa.concat_tables(held)


def run_starts(table: pa.Table, keys: list[str]) -> np.ndarray:
    """Return the rows whose keys differ from the row before, and then the number of rows."""
    if not keys:
        return np.array([0, len(table)])
    changed = np.zeros(len(table) + 1, bool)
    changed[[0, -1]] = True
    for column in table.select(keys).columns:
        changed[1:-1] |= pc.not_equal(column[1:], column[:-1]).to_numpy()
    return np.flatnonzero(changed)


def whole_lists(rows: Spool, keys: list[str]) -> Iterator[tuple[pa.Table, np.ndarray]]:
    """Yield tables in which every list is complete, with the number of each row's list."""
    if _adjacent(rows, keys):
        for table, starts in _cut_between_lists(rows, keys):
            yield table, np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        return
    buckets = Spool()
    count = min(sum(map(len, rows)) * 4 // log_sources.BATCH_ROWS + 1, 255)
    for table in rows:
        bucket = hashed(table.select(keys).columns).astype(np.uint8) % count
        ordered, sizes = table.take(bucket.argsort(stable=True)), np.bincount(bucket)
        for key in np.flatnonzero(sizes):
            buckets.add(ordered.slice(sizes[:key].sum(), sizes[key]), int(key))
    for table in buckets:
        yield table, pd.factorize(hashed(table.select(keys).columns))[0]


def _cut_between_lists(rows: Spool, keys: list[str]) -> Iterator[tuple[pa.Table, np.ndarray]]:
    tables = iter(rows)
    held = next(tables)
    for table in tables:
        starts = run_starts(held, keys)[:-1]  # The last list may go on in the next table.
        if starts[-1]:
            yield held[: starts[-1]], starts
        held = pa.concat_tables([held[starts[-1] :], table])
    yield held, run_starts(held, keys)


def _adjacent(rows: Spool, keys: list[str]) -> bool:
    """Return whether no list starts twice."""
    heads = []
    for table, starts in _cut_between_lists(rows, keys):
        heads.append(np.sort(hashed(table.select(keys).take(starts[:-1]).columns)))
        if not np.diff(heads[-1]).all():
            return False
    return bool(np.diff(np.sort(np.concatenate(heads))).all())
