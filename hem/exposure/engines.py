"""The few steps that narwhals leaves to each engine: pandas, Polars, DuckDB and Spark."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import narwhals as nw
import pandas as pd
import pyarrow as pa

from hem.errors import InputError
from hem.io.logs import duckdb_errors, identifier, split_on_disk

PIECE_ROWS = 3_000_000
"""DuckDB sorts a longer log in pieces of this size, so memory stays flat and time linear."""
PANDAS_PIECE_ROWS = 500_000

Frame = nw.LazyFrame[Any]


def as_frame(native: Any) -> tuple[Frame, dict[Any, str]]:
    """Return a frame with plain column names, which no engine can misread, and each one's name."""
    if isinstance(native, pd.DataFrame):
        names = {name: f"c{place}" for place, name in enumerate(native.columns)}
        if len(names) < native.shape[1]:
            raise InputError("The log has two columns of the same name. Rename one of them.")
        return nw.from_native(native.set_axis(list(names.values()), axis=1)).lazy(), names
    try:
        frame = nw.from_native(native).lazy()
    except TypeError:
        raise InputError(
            "A log is a path, or a pandas, Polars, Arrow, DuckDB or Spark frame, "
            f"not a {type(native).__name__}."
        ) from None
    if frame.implementation.is_pyarrow():
        return as_frame(native.to_pandas())
    names = {name: f"c{place}" for place, name in enumerate(frame.collect_schema().names())}
    if frame.implementation.is_duckdb():
        renamed = ", ".join(f"{identifier(name)} AS {plain}" for name, plain in names.items())
        return nw.from_native(frame.to_native().project(renamed)), names
    if frame.implementation.is_spark_like():
        return nw.from_native(frame.to_native().toDF(*names.values())), names
    return frame.rename(names), names


def collect(frame: Frame, source: str) -> pd.DataFrame:
    """Run a query on its engine, and return the result in pandas."""
    if frame.implementation.is_pandas():
        return frame.to_native()
    with duckdb_errors(source) if frame.implementation.is_duckdb() else nullcontext():
        table = frame.collect(backend="pyarrow").to_native()
    return table.to_pandas(integer_object_nulls=True)


def head(frame: Frame, rows: int, source: str) -> pd.DataFrame:
    """Return the first rows, in pandas."""
    return collect(frame.head(rows), source)


def attach(frame: Frame, lookup: pd.DataFrame, on: str) -> Frame:
    """Add a small table's columns to the rows that it has a key for, and drop the other rows."""
    native, engine = frame.to_native(), frame.implementation
    if engine.is_pandas():
        small = lookup
    elif engine.is_duckdb():
        # Only relations of one connection can be joined. DuckDB finds a variable by its name,
        # unless the user's database has a table of that name.
        hem_small_table = lookup  # noqa: F841
        small = native.query("hem_log", "SELECT * FROM hem_small_table")
    elif engine.is_spark_like():
        # From Arrow, Spark needs no Python on its executors.
        table = pa.Table.from_pandas(lookup, preserve_index=False)
        small = native.sparkSession.createDataFrame(table).hint("broadcast")
    else:
        small = nw.get_native_namespace(frame).from_pandas(lookup)
    other = nw.from_native(small).lazy()
    if not engine.is_pandas():
        other = other.with_columns(nw.col(on).cast(frame.collect_schema()[on]))
    return frame.join(other, on=on)


def numbered(frame: Frame) -> Frame:
    """Add a column `query` with a number of its own for each row."""
    native, engine = frame.to_native(), frame.implementation
    if engine.is_pandas():
        return nw.from_native(native.assign(query=range(1, len(native) + 1))).lazy()
    if engine.is_duckdb():
        return nw.from_native(native.project("*, row_number() OVER () AS query"))
    if engine.is_spark_like():
        return nw.from_native(native.selectExpr("*", "monotonically_increasing_id() AS query"))
    return nw.from_native(native.with_row_index("query", 1))


def exploded(frame: Frame) -> Frame:
    """Turn the columns `query` and `item`, a list, into a row for each element with its `rank`."""
    native, engine = frame.to_native(), frame.implementation
    if engine.is_pandas():
        rows = native.reset_index(drop=True).explode("item")
        ranks = rows.groupby(level=0).cumcount().to_numpy()
        return nw.from_native(rows.assign(rank=ranks + 1).reset_index(drop=True)).lazy()
    if engine.is_duckdb():
        unnest = "query, unnest(item) AS item, generate_subscripts(item, 1) AS rank"
        return nw.from_native(native.project(unnest))
    if engine.is_spark_like():
        rows = native.selectExpr("query", "posexplode(item) AS (place, element)")
        return nw.from_native(rows.selectExpr("query", "element AS item", "place + 1 AS rank"))
    polars = nw.get_native_namespace(frame)
    if frame.collect_schema()["item"] == nw.Array:
        native = native.with_columns(polars.col("item").arr.to_list())
    ranks = polars.int_ranges(1, polars.col("item").list.len() + 1)
    return nw.from_native(native.with_columns(rank=ranks).explode("item", "rank"))


def split_text(frame: Frame, column: str, mark: str) -> Frame:
    """Turn a column of text into a column of lists."""
    if frame.implementation.is_pandas():
        native = frame.to_native()
        return nw.from_native(native.assign(**{column: native[column].str.split(mark)})).lazy()
    return frame.with_columns(nw.col(column).str.split(mark))


def whole_lists(frame: Frame, rows: int, source: str) -> Iterator[Frame]:
    """Yield the log in pieces that each hold whole lists and that the engine can sort."""
    native, engine = frame.to_native(), frame.implementation
    if engine.is_pandas():
        lists, names = pd.factorize(native["query"])
        pieces = -(-rows // PANDAS_PIECE_ROWS)
        for _, piece in native.assign(query=lists).groupby(lists * pieces // len(names)):
            yield nw.from_native(piece).lazy()
    elif engine.is_duckdb() and rows > PIECE_ROWS:
        with duckdb_errors(source), split_on_disk(native, "query", -(-rows // PIECE_ROWS)) as parts:
            yield from map(nw.from_native, parts)
    else:
        yield frame
