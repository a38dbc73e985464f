"""Files, frames and arrays as one kind of stream: Arrow tables with a common schema."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa

from hem.errors import InputError
from hem.io import tables
from hem.io.tables import ROW, column_key, first_few

BATCH_ROWS = 2**20

_SPARK_ROWS = 10_000_000  # What the driver fetches at a time.
_TREC = re.compile(rb"\s*\S+[ \t]+Q0[ \t]+\S+[ \t]+\d+[ \t]+\S+[ \t]+\S+[ \t]*(\r|\n|$)")
_TREC_HEADER = ["query", "iteration", "item", "rank", "score", "run"]

Paths = str | os.PathLike | Sequence[str | os.PathLike]


@dataclass(frozen=True)
class Batch:
    """Some rows, with the name of their file and their numbers in it, for messages."""

    table: pa.Table
    source: str
    rows: Any

    def pieces(self, growth: int = 1) -> Iterator["Batch"]:
        """Yield the rows in batches, which are smaller if each row will become many."""
        size = max(BATCH_ROWS // growth, 1)
        for start in range(0, len(self.table), size):
            yield Batch(self.table.slice(start, size), self.source, self.rows[start : start + size])

    def where(self, kept: np.ndarray) -> "Batch":
        """Return some of the rows."""
        return Batch(self.table.filter(kept), self.source, np.asarray(self.rows)[kept])

    def fault(self, where: Any, problem: str) -> InputError:
        """Return the error for the first row at which `where` is true."""
        row = self.rows[int(np.argmax(where))]
        return InputError(f"{self.source}, row {row}: {problem}")


@dataclass(frozen=True)
class Source:
    """A log as it was given. `read` yields the named columns, as often as it is called."""

    name: str
    schema: pa.Schema
    read: Callable[[list[str]], Iterator[Batch]]
    partitions: list[str] = field(default_factory=list)


def open_source(log: Any, encoding: str | None = None) -> Source:
    """Open paths, a pandas, Polars, Arrow, DuckDB or Spark frame, or arrays of ids and scores."""
    parts = log if isinstance(log, list | tuple) else [log]
    if parts and all(isinstance(part, str | os.PathLike) for part in parts):
        return _files(parts, encoding)
    if isinstance(log, pd.DataFrame):
        table = pa.Table.from_arrays([_arrow(c) for _, c in log.items()], list(map(str, log)))
        name = log.attrs.get("source", "The log")
        return Source(
            name, table.schema, lambda c: Batch(table.select(c), name, log.index).pieces()
        )
    if isinstance(log, tuple) or hasattr(log, "__dlpack__"):
        return open_source(_from_arrays(parts))
    if hasattr(log, "sparkSession"):
        return _streamed(log.limit(0).toArrow(), lambda columns: _spark_pieces(log, columns))
    if hasattr(log, "collect_schema"):
        lazy = log.lazy()
        return _streamed(
            lazy.limit(0).collect().to_arrow(),
            lambda columns: (part.to_arrow() for part in lazy.select(columns).collect_batches()),
        )
    if hasattr(log, "sql_query"):
        return _streamed(pa.table(log.limit(0)), lambda columns: _duckdb_pieces(log, columns))
    if hasattr(log, "__arrow_c_stream__") and hasattr(log, "schema"):
        table = pa.table(log)
        return _streamed(table, lambda columns: [table.select(columns)])
    raise InputError(
        "A log is a path, a pandas, Polars, Arrow, DuckDB or Spark frame, or an array of ids, "
        f"not a {type(log).__name__}."
    )


def _arrow(column: pd.Series) -> pa.Array:
    try:
        return pa.array(column)
    except (pa.ArrowException, OverflowError):  # Numbers and text in one column.
        cells = pd.Series(np.asarray(column, object))
        if not cells.map(lambda cell: isinstance(cell, list | tuple | np.ndarray)).any():
            return pa.array(cells.astype("str"))
        lists = cells.map(
            lambda c: list(map(str, c if np.iterable(c) and not isinstance(c, str) else [c])),
            na_action="ignore",
        )
        return pa.array(lists)


def _from_arrays(arrays: Iterable[Any]) -> pa.Table:
    """`implicit` returns ids and scores, and RecBole scores and ids, with a row for each list."""
    given = [np.atleast_2d(np.asarray(array)) for array in arrays]
    named = {"scores" if array.dtype.kind == "f" else "items": array for array in given}
    shapes = {array.shape for array in given}
    if len(named) < len(given) or "items" not in named or len(shapes) > 1 or given[0].ndim > 2:
        raise InputError(
            "Give one array of ids with a row for each list, and at most one of scores, "
            "which holds floats and has the same shape."
        )
    lists = pa.FixedSizeListArray.from_arrays
    return pa.table({name: lists(pa.array(a.ravel()), a.shape[1]) for name, a in named.items()})


def _streamed(sample: pa.Table, pieces: Callable[[list[str]], Iterable[pa.Table]]) -> Source:
    def read(columns: list[str]) -> Iterator[Batch]:
        done = 0
        for piece in pieces(columns):
            rows = range(done + 1, done + len(piece) + 1)
            yield from Batch(piece, "The log", rows).pieces()
            done += len(piece)

    return Source("The log", sample.schema, read)


def _duckdb_pieces(relation: Any, columns: list[str]) -> Iterator[pa.Table]:
    quoted = ", ".join('"' + name.replace('"', '""') + '"' for name in columns)
    return map(pa.table, pa.RecordBatchReader.from_stream(relation.project(quoted)))


def _spark_pieces(frame: Any, columns: list[str]) -> Iterator[pa.Table]:
    """Fetch a frame in runs of rows. That is plain Spark SQL, so the executors need no Python."""
    from pyspark.sql.functions import floor, monotonically_increasing_id

    chosen = [frame["`" + name.replace("`", "``") + "`"] for name in columns]
    marked = frame.select(*chosen, floor(monotonically_increasing_id() / 2**20).alias(ROW)).cache()
    try:
        sizes = marked.groupBy(ROW).count().toArrow().to_pandas().sort_values(ROW)
        for _, run in sizes[ROW].groupby(sizes["count"].cumsum() // _SPARK_ROWS):
            rows = marked.where(marked[ROW].between(int(run.min()), int(run.max())))
            yield rows.toArrow().drop_columns(ROW)
    finally:
        marked.unpersist()


def log_files(patterns: Paths) -> list[Path]:
    """Return the files behind names, globs, and folders of parts as Spark writes them."""
    files: dict[Path, Path] = {}
    for pattern in [patterns] if isinstance(patterns, str | os.PathLike) else patterns:
        path = Path(pattern)
        if path.exists() or not glob.has_magic(str(path)):
            matches = [path]
        else:
            matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not matches:
            raise InputError(f"No file matches {pattern}.")
        for file in (file for match in matches for file in _finished_parts(match) or [match]):
            tables.check_table_file(file)
            files.setdefault(file.resolve(), file)
    return list(files.values())


def _finished_parts(folder: Path) -> list[Path]:
    """Spark keeps drafts in `_temporary`, and Delta its log in `_delta_log`."""
    inside = {
        file: file.relative_to(folder)
        for file in sorted(folder.rglob("*"))
        if file.is_file()
        if not any(part[0] in "._" and "=" not in part for part in file.relative_to(folder).parts)
    }
    parquet = [file for file in inside if file.suffix in tables.PARQUET]
    # Any other table in a folder may as well be the items.
    return parquet or [f for f, name in inside.items() if re.search("^part-|=", str(name))]


def _partitions(patterns: Sequence[Any], files: list[Path]) -> pa.Table:
    """Return a row for each file, with the values that its folders spell, as in day=monday."""
    fixed = [
        Path(*takewhile(lambda part: not glob.has_magic(part), Path(pattern).absolute().parts))
        for pattern in patterns
    ]
    depth = len(Path(os.path.commonpath(fixed)).parts)
    folders = [file.absolute().parts[depth:-1] for file in files]
    rows = [
        {unquote(f.split("=")[0]): unquote(f.split("=", 1)[1]) for f in parts if "=" in f}
        for parts in folders
    ]
    columns = {name: [row.get(name) for row in rows] for row in rows for name in row}
    for name, values in columns.items():
        if all(re.fullmatch("0|[1-9][0-9]{0,17}", value or "") for value in values):
            columns[name] = list(map(int, values))  # type: ignore[arg-type]
    return pa.table(columns)


def _file_batches(file: Path, encoding: str | None, keys: set[str] | None) -> Iterator[pa.Table]:
    with pa.input_stream(str(file)) as stream:
        header = _TREC_HEADER if _TREC.match(stream.read(1000).lstrip(b"\xef\xbb\xbf")) else None
    wanted = None if keys is None else lambda name: column_key(name) in keys
    return tables.read_batches(file, encoding=encoding, columns=wanted, header=header)


def _files(patterns: Sequence[Any], encoding: str | None) -> Source:
    files = log_files(patterns)
    heads = (next(_file_batches(file, encoding, None)).drop_columns(ROW) for file in files)
    schemas = {file: head.schema for file, head in zip(files, heads, strict=True) if len(head)}
    name = files[0].name + (f" and {len(files) - 1} more" if len(files) > 1 else "")
    if len(patterns) == 1 and Path(patterns[0]).is_dir():
        name = Path(patterns[0]).resolve().name
    if not schemas:
        raise InputError(f"{name} has no rows of data.")
    schema = _common_schema(schemas)
    partitions = _partitions(patterns, list(schemas))
    whole = pa.schema([*schema, *(f for f in partitions.schema if f.name not in schema.names)])

    def read(columns: list[str]) -> Iterator[Batch]:
        wanted = pa.schema(map(whole.field, columns))
        for number, file in enumerate(schemas):
            for table in _file_batches(file, encoding, set(map(column_key, columns))):
                found = {column_key(c): table[c] for c in table.column_names}
                for column in set(columns) & set(partitions.column_names):
                    value = pa.repeat(partitions[column][number], len(table))
                    found.setdefault(column_key(column), value)
                cells = [found.get(column_key(c), pa.nulls(len(table))) for c in columns]
                source = file.name if len(files) == 1 else str(file)
                yield Batch(pa.table(cells, columns).cast(wanted), source, table[ROW].to_numpy())

    return Source(name, whole, read, partitions.column_names)


def _common_schema(schemas: dict[Path, pa.Schema]) -> pa.Schema:
    """Return the widest file's columns, each in a type that holds its values from every file."""
    widest = max(schemas, key=lambda file: len(schemas[file]))
    names = {column_key(name): name for name in schemas[widest].names}
    kinds: dict[str, set[pa.DataType]] = {key: set() for key in names}
    for file, schema in schemas.items():
        for column in schema:
            # Its items could stand in another column, and would be missed.
            if column_key(column.name) not in names:
                raise InputError(
                    f"{file} has the columns {first_few(schema.names, 10)}, and {widest} has "
                    f"{first_few(names.values(), 10)}. Give them the same header and separator."
                )
            kinds[column_key(column.name)].add(column.type)
    return pa.schema((name, common_type(kinds[key], name)) for key, name in names.items())


def common_type(kinds: set[pa.DataType], column: str) -> pa.DataType:
    """Return the type that holds them all. A CSV's "2" and a JSON file's 2 meet as text."""
    try:
        schemas = [pa.schema({column: kind}) for kind in kinds]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        if any(map(pa.types.is_nested, kinds)):
            raise InputError(
                f'Column "{column}" holds lists of different kinds. Save them all alike.'
            ) from None
        return pa.large_string()
