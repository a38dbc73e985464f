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
from hem.io.layout import header_row

IN_MEMORY_BYTES = 32 * 2**20
"""Text logs larger than this, and all Parquet logs, stay on disk."""

FILE = "log file"
"""The index level that says which of several small files a row is from."""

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
            found = _finished_parts(path) or [path]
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


def _finished_parts(folder: Path) -> list[Path]:
    """Spark keeps drafts in `_temporary`, and Delta its log in `_delta_log`."""
    return [
        file
        for file in sorted(folder.rglob("*.parquet"))
        if not any(part[0] in "._" and "=" not in part for part in file.relative_to(folder).parts)
    ]


def open_log(patterns: Paths, *, encoding: str | None = None) -> tuple[Any, str]:
    """Return a log, as a pandas frame or a DuckDB relation, and its name for messages."""
    files = log_files(patterns)
    name = files[0].name + (f" and {len(files) - 1} more" if len(files) > 1 else "")
    suffixes = {file.suffix.lower() for file in files}
    kind = next((kind for kind in _STREAMED if suffixes <= set(kind)), None)
    large = sum(file.stat().st_size for file in files) > IN_MEMORY_BYTES
    if kind is tables.PARQUET or (kind and large):
        with duckdb_errors(name):
            relation = _scan(files, kind, encoding)
            if len(files) > 1:
                headers = {file: _scan([file], kind, encoding).columns for file in files}
                _check_alike(headers, relation.columns)
        return relation, name
    if len(files) == 1:
        return tables.read_table(files[0], encoding=encoding), name
    return _stacked(files, encoding), name


def _stacked(files: list[Path], encoding: str | None) -> pd.DataFrame:
    read = {file: tables.read_table(file, encoding=encoding, may_be_empty=True) for file in files}
    frames = {file: frame for file, frame in read.items() if len(frame)}
    if not frames:
        raise InputError(f"{files[0]} and the other files have no rows of data.")
    spelling: dict[str, str] = {}
    for frame in frames.values():
        frame.columns = [spelling.setdefault(tables.column_key(c), c) for c in frame.columns]
    log = pd.concat(frames.values(), keys=map(str, frames), names=[FILE])
    for column, kind in log.dtypes.items():  # A CSV's "2" and a JSON file's 2 are one id.
        if pd.api.types.is_object_dtype(kind):
            log[column] = tables.uniform_column(log[column])
    _check_alike({file: list(frame) for file, frame in frames.items()}, list(log))
    # A semicolon or a tab in any file makes 1.200 ambiguous.
    marks = {frame.attrs.get("delimiter", ",") for frame in frames.values()}
    log.attrs = {"delimiter": min(marks - {","}, default=",")}
    return log


def _check_alike(headers: dict[Path, list[str]], joined: list[str]) -> None:
    """Refuse files whose items could stand in different columns, as one kind would be missed."""
    widest = max(headers, key=lambda file: len(headers[file]))
    if len(joined) > len(headers[widest]):
        known = set(headers[widest])
        others = [file for file in headers if file != widest]
        odd = next((file for file in others if not known.issuperset(headers[file])), others[0])
        raise InputError(
            f"{odd} has the columns {tables.first_few(headers[odd], 10)}, and {widest} has "
            f"{tables.first_few(headers[widest], 10)}. Give them the same header and separator."
        )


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
        skiprows=header_row(rows),
        header=True,
        all_varchar=True,
        null_padding=True,
        parallel='"' not in head,  # Threads cannot pad short rows if a cell has a line break.
        union_by_name=True,
        encoding=encoding or "utf-8",
    )
    columns = list(map(identifier, relation.columns))
    relation = relation.filter(f"coalesce({', '.join(columns)}) IS NOT NULL")
    if all(name.isdigit() for name in relation.columns):
        return relation
    # Files that were joined end to end repeat their header, and perhaps its byte-order mark.
    differs = (
        f"{column} IS NULL OR {column} NOT IN ({_text(name)}, chr(65279) || {_text(name)})"
        for name, column in zip(relation.columns, columns, strict=True)
    )
    return relation.filter(" OR ".join(differs))


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"
