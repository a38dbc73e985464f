"""Recommendation logs on disk: small ones through the table reader, large ones through DuckDB."""

import glob
import os
import secrets
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from hem.errors import InputError
from hem.io import tables

IN_MEMORY_BYTES = 32 * 2**20
"""Text logs larger than this, and all Parquet logs, stay on disk."""

_MEMORY_LIMIT = "1GB"
_MAX_THREADS = 4  # Each thread needs buffers of its own, inside the memory limit.
_STREAMED = (tables.PARQUET, tables.JSON_LINES, tables.DELIMITED)

Paths = str | os.PathLike | Sequence[str | os.PathLike]


def log_files(patterns: Paths) -> list[Path]:
    """Return the files behind names, globs, and folders of Parquet files as Spark writes them."""
    files: dict[Path, Path] = {}
    for pattern in [patterns] if isinstance(patterns, str | os.PathLike) else patterns:
        path = Path(pattern)
        if path.is_dir():
            found = sorted(path.rglob("[!._]*.parquet")) or [path]
        elif path.exists() or not glob.has_magic(str(path)):
            found = [path]
        else:
            found = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not found:
            raise InputError(f"No file matches {pattern}.")
        for file in found:
            tables.check_table_file(file)
            files.setdefault(file.resolve(), file)
    return list(files.values())


def open_log(patterns: Paths, *, encoding: str | None = None) -> tuple[Any, str]:
    """Return a log, as a pandas frame or a DuckDB relation, and its name for messages."""
    files = log_files(patterns)
    name = files[0].name + (f" and {len(files) - 1} more" if len(files) > 1 else "")
    suffixes = {file.suffix.lower() for file in files}
    kind = next((kind for kind in _STREAMED if suffixes <= set(kind)), None)
    large = sum(file.stat().st_size for file in files) > IN_MEMORY_BYTES
    if kind is tables.PARQUET or (kind and large):
        with duckdb_errors(name):
            return _scan(files, kind, encoding), name
    frames = [tables.read_table(file, encoding=encoding) for file in files]
    if len(frames) == 1:
        return frames[0], name
    spelling: dict[str, str] = {}
    for frame in frames:
        frame.columns = [spelling.setdefault(tables.column_key(c), c) for c in frame.columns]
    return pd.concat(frames, keys=map(str, files)), name


@cache
def connect() -> Any:
    """Return our one DuckDB connection, with bounded memory. It never downloads an extension."""
    import duckdb

    spill = Path(tempfile.gettempdir(), f"hem-{secrets.token_hex(8)}")
    connection = duckdb.connect(
        config={
            "memory_limit": _MEMORY_LIMIT,
            "threads": min(os.cpu_count() or 1, _MAX_THREADS),
            "temp_directory": str(spill),
            "autoinstall_known_extensions": False,
        }
    )
    # In Jupyter without ipywidgets there is no bar, and DuckDB refuses even to turn it off.
    with suppress(duckdb.InvalidInputException):
        connection.execute("SET enable_progress_bar = false")
    return connection


@contextmanager
def duckdb_errors(source: str) -> Iterator[None]:
    """Turn what DuckDB says about a damaged file into one message."""
    import duckdb

    try:
        yield
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # What DuckDB makes of Ctrl-C.
            raise KeyboardInterrupt from None
        raise
    except duckdb.Error as error:
        reason = " ".join(str(error).splitlines()[:3])[:400]
        raise InputError(
            f"Cannot read {source}: {reason} "
            "A large log must be valid Parquet, or CSV or JSON Lines in UTF-8."
        ) from error


def identifier(name: str) -> str:
    """Return a column's name quoted for SQL."""
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def split_on_disk(relation: Any, key: str, pieces: int) -> Iterator[Iterator[Any]]:
    """Yield a relation in pieces that each hold all rows of some values of `key`."""
    with tempfile.TemporaryDirectory(prefix="hem-") as folder:
        marked = relation.project(f"*, hash({identifier(key)}) % {pieces:d} AS piece")
        marked.write_parquet(folder, partition_by=["piece"], overwrite=True)
        yield (
            connect().read_parquet(_literal(piece.glob("*")), hive_partitioning=False)
            for piece in sorted(Path(folder).iterdir())
        )


def _literal(files: Any) -> list[str]:
    return [glob.escape(str(file.absolute())) for file in files]


def _scan(files: list[Path], kind: tuple[str, ...], encoding: str | None) -> Any:
    connection, names = connect(), _literal(files)
    if kind is tables.PARQUET:
        return connection.read_parquet(names, union_by_name=True)
    if kind is tables.JSON_LINES:
        return connection.read_json(names, format="newline_delimited", union_by_name=True)
    with files[0].open(encoding="utf-8-sig", errors="replace") as file:
        head = file.read(20_000)
    delimiter = tables.sniff_delimiter(head)
    rows = tables.split_rows(head, delimiter, files[0], limit=min(head.count("\n"), 20))
    relation = connection.read_csv(
        names,
        sep=delimiter,
        quotechar='"',
        skiprows=tables.header_row(rows),
        header=True,
        all_varchar=True,
        null_padding=True,
        parallel='"' not in head,  # Threads cannot pad short rows if a cell has a line break.
        union_by_name=True,
        encoding=encoding or "utf-8",
    )
    return relation.filter(f"coalesce({', '.join(map(identifier, relation.columns))}) IS NOT NULL")
