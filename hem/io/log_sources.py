"""Files, frames and arrays as one kind of stream: Arrow tables with a common schema."""

import glob
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa

from hem.errors import InputError
from hem.io import tables
from hem.io.tables import ROW, column_key
from hem.wording import first_few

BATCH_ROWS = 2**20

_TREC = re.compile(rb"\s*\S+[ \t]+Q0[ \t]+\S+[ \t]+\d+[ \t]+\S+[ \t]+\S+[ \t]*(\r|\n|$)")
_TREC_HEADER = ["query", "iteration", "item", "rank", "score", "run"]


class Batch(NamedTuple):
    """Some rows, with the name of their file and their numbers in it, for messages."""

    table: pa.Table
    source: str
    rows: pd.Index

    def pieces(self, growth: int = 1) -> Iterator["Batch"]:
        """Yield the rows in batches, which are smaller if each row will become many."""
        size = max(BATCH_ROWS // growth, 1)
        for start in range(0, len(self.table), size):
            yield Batch(self.table.slice(start, size), self.source, self.rows[start : start + size])

    def where(self, kept: np.ndarray) -> "Batch":
        """Return some of the rows."""
        return Batch(self.table.filter(kept), self.source, self.rows[kept])

    def refuse(self, where: Any, problem: str) -> None:
        """Raise an error for the first row at which `where` is true, if there is one."""
        if np.any(where):
            raise InputError(f"{self.source}, row {self.rows[np.argmax(where)]}: {problem}")


class Source(NamedTuple):
    """A log as it was given. `read` yields the named columns, as often as it is called."""

    name: str
    schema: pa.Schema
    read: Callable[[list[str]], Iterator[Batch]]
    partitions: Sequence[str] = ()


def open_source(log: Any, encoding: str | None = None) -> Source:
    """Open paths, a pandas, Polars, Arrow, DuckDB or Spark frame, or arrays of ids and scores."""
    parts = log if isinstance(log, list | tuple) else [log]
    if parts and all(isinstance(part, str | os.PathLike) for part in parts):
        return _files(parts, encoding)
    if isinstance(log, pd.DataFrame):
        return _pandas(log.rename(columns=str), log.attrs.get("source", "The log"))
    if hasattr(log, "collect_schema"):  # Polars
        lazy = log.lazy()
        head = lazy.limit(0).collect().to_arrow()
        return _streamed(head, lambda c: (p.to_arrow() for p in lazy.select(c).collect_batches()))
    if hasattr(log, "sql_query"):  # DuckDB
        return _streamed(pa.table(log.limit(0)), lambda columns: _duckdb_pieces(log, columns))
    if isinstance(log, tuple) or hasattr(log, "__dlpack__"):
        table = _from_arrays(parts)
    elif hasattr(log, "sparkSession"):
        table = log.toArrow()
    elif hasattr(log, "__arrow_c_stream__") and hasattr(log, "schema"):
        table = pa.table(log)
    else:
        raise InputError(
            "A log is a path, a pandas, Polars, Arrow, DuckDB or Spark frame, or an array of ids, "
            f"not a {type(log).__name__}."
        )
    return _streamed(table, lambda columns: [table.select(columns)])


def _pandas(frame: pd.DataFrame, name: str) -> Source:
    def read(columns: list[str]) -> Iterator[Batch]:
        return Batch(pa.table({c: _arrow(frame[c]) for c in columns}), name, frame.index).pieces()

    # Only a column of objects has a type that depends on its values.
    types = [(c, _arrow(v if v.dtype.kind == "O" else v[:0]).type) for c, v in frame.items()]
    return Source(name, pa.schema(types), read)


def _arrow(cells: pd.Series) -> pa.Array:
    def as_text(cell: Any) -> str:
        return json.dumps(list(map(str, cell))) if pd.api.types.is_list_like(cell) else str(cell)

    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError):  # Numbers and text in one column.
        return pa.array(cells.astype(object).map(as_text, na_action="ignore"))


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


def _streamed(head: pa.Table, pieces: Callable[[list[str]], Iterable[pa.Table]]) -> Source:
    def read(columns: list[str]) -> Iterator[Batch]:
        row = 1
        for piece in pieces(columns):
            yield from Batch(piece, "The log", pd.RangeIndex(row, row + len(piece))).pieces()
            row += len(piece)

    return Source("The log", head.schema, read)


def _duckdb_pieces(relation: Any, columns: list[str]) -> Iterator[pa.Table]:
    quoted = ", ".join('"' + name.replace('"', '""') + '"' for name in columns)
    return map(pa.table, pa.RecordBatchReader.from_stream(relation.project(quoted)))


def log_files(patterns: Sequence[str | os.PathLike]) -> list[Path]:
    """Return the files behind names, globs, and folders of parts as Spark writes them."""
    files: dict[Path, Path] = {}
    for path in map(Path, patterns):
        is_glob = glob.has_magic(str(path)) and not path.exists()
        matches = sorted(map(Path, glob.glob(str(path), recursive=True))) if is_glob else [path]  # noqa: PTH207
        if not matches:
            raise InputError(f"No file matches {path}.")
        for file in (file for match in matches for file in _finished_parts(match) or [match]):
            tables.check_table_file(file)
            files.setdefault(file.resolve(), file)
    return list(files.values())


def _finished_parts(folder: Path) -> list[Path]:
    names = [f.relative_to(folder).as_posix() for f in sorted(folder.rglob("*")) if f.is_file()]
    # Spark keeps drafts in _temporary, and Delta its log in _delta_log.
    names = [name for name in names if not re.search(r"(^|/)[._][^=/]*(/|$)", name)]
    parquet = [name for name in names if name.endswith(tables.PARQUET)]
    # Any other table in a folder may as well be the items.
    return [folder / name for name in parquet or filter(re.compile("^part-|=").search, names)]


def _partitions(files: Iterable[Path]) -> pa.Table:
    """Return a row for each file, with the values that its folders spell, as in day=monday."""
    rows = [dict(re.findall(r"([^/=]+)=([^/]*)", file.parent.as_posix())) for file in files]
    rows = [{unquote(name): unquote(value) for name, value in row.items()} for row in rows]
    columns: dict[str, list] = {name: [r.get(name) for r in rows] for row in rows for name in row}
    for name, values in columns.items():
        if all(re.fullmatch("0|[1-9][0-9]{0,17}", value or "") for value in values):
            columns[name] = list(map(int, values))
    return pa.table(columns)


def _files(patterns: Sequence[Any], encoding: str | None) -> Source:
    def batches(file: Path, wanted: Callable[[str], bool] | None = None) -> Iterator[pa.Table]:
        with pa.input_stream(str(file)) as stream:
            is_run = _TREC.match(stream.read(1000).lstrip(b"\xef\xbb\xbf"))
        header = _TREC_HEADER if is_run else None
        return tables.read_batches(file, encoding=encoding, columns=wanted, header=header)

    files, first = log_files(patterns), Path(patterns[0])
    name = files[0].name + (f" and {len(files) - 1} more" if len(files) > 1 else "")
    name = first.resolve().name if len(patterns) == 1 and first.is_dir() else name
    heads = ((file, next(batches(file))) for file in files)
    schemas = {file: head.drop_columns(ROW).schema for file, head in heads if len(head)}
    if not schemas:
        raise InputError(f"{name} has no rows of data.")
    schema, partitions = _common_schema(schemas), _partitions(schemas)
    schema = pa.schema([*schema, *(f for f in partitions.schema if f.name not in schema.names)])

    def read(columns: list[str]) -> Iterator[Batch]:
        keys, types = list(map(column_key, columns)), pa.schema(map(schema.field, columns))
        for number, file in enumerate(schemas):
            for table in batches(file, lambda column: column_key(column) in keys):
                found = {
                    column_key(column): pa.repeat(partitions[column][number], len(table))
                    for column in partitions.column_names
                } | dict(zip(map(column_key, table.column_names), table.columns, strict=True))
                cells = [found.get(key, pa.nulls(len(table))) for key in keys]
                source = file.name if len(files) == 1 else str(file)
                yield Batch(
                    pa.table(cells, columns).cast(types), source, pd.Index(table[ROW].to_numpy())
                )

    return Source(name, schema, read, partitions.column_names)


def _common_schema(schemas: dict[Path, pa.Schema]) -> pa.Schema:
    """Return the widest file's columns, each in a type that holds its values from every file."""
    widest = max(schemas, key=lambda file: len(schemas[file]))
    names = schemas[widest].names
    kinds: dict[str, set[pa.DataType]] = {column_key(name): set() for name in names}
    for file, schema in schemas.items():
        for column in schema:
            if column_key(column.name) not in kinds:  # Its items could stand there, and be missed.
                raise InputError(
                    f"{file} has the columns {first_few(schema.names, 10)}, and {widest} has "
                    f"{first_few(names, 10)}. Give them the same header and separator."
                )
            kinds[column_key(column.name)].add(column.type)
    return pa.schema((name, common_type(kinds[column_key(name)], name)) for name in names)


def common_type(kinds: Iterable[pa.DataType], column: str) -> pa.DataType:
    """Return the type that holds them all. A CSV's "2" and a JSON file's 2 meet as text."""
    try:
        schemas = [pa.schema({column: kind}) for kind in kinds]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        if any(map(pa.types.is_nested, kinds)):
            message = f'Column "{column}" holds lists of different kinds. Save them all alike.'
            raise InputError(message) from None
        return pa.large_string()
