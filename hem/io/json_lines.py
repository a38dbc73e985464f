"""JSON Lines as batches, with types that all of the rows decide."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import polars as pl
import pyarrow as pa

from hem.errors import InputError
from hem.io.layout import ROW, Wanted, kept_columns
from hem.io.text import blocks

_PYTHONS_OWN = {"NaN": "null", "Infinity": '"inf"', "-Infinity": '"-inf"'}
_TEXT_OR_CONSTANT = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|NaN|-?Infinity')
_MOST_KEYS = 200  # An object with more is a mapping, such as of items to scores.


def json_batches(file: IO[str], path: Path, wanted: Wanted) -> Iterator[pa.Table]:
    """Yield the objects as rows. The file is read twice: once for its types, once for its cells."""
    try:
        # Polars infers no schema from blank lines alone.
        parts = (pl.scan_ndjson(b"{}\n" + data, infer_schema_length=None) for data in _json(file))
        shapes = [pl.LazyFrame(schema=part.collect_schema()) for part in parts]
        types = pl.concat(shapes, how="diagonal_relaxed").collect_schema()
        keys = types.names()
        names = {keys[n]: name for n, name in kept_columns(keys, wanted, path).items()}
        schema = {key: _storable(types[key]) for key in names}
        first = 1
        for data in _json(file):
            lines = pl.read_lines(data)["line"]
            numbers = (lines.str.strip_chars() != "").arg_true().cast(pl.Int64) + first
            first += len(lines)
            cells = pl.read_ndjson(data, schema=schema).rename(names)
            yield cells.with_columns(numbers.alias(ROW)).to_arrow()
    except pl.exceptions.PolarsError as error:
        fault = _first_fault(file) or str(error).splitlines()[0]
        raise InputError(f"{path}: {fault}. Write one object a line, and all alike.") from None


def _json(file: IO[str]) -> Iterator[bytes]:
    """Yield the file in blocks, without the constants that Python writes and JSON lacks."""
    file.seek(0)
    for text in blocks(file):
        if pl.Series([text]).str.contains("NaN|Infinity").item():
            text = _TEXT_OR_CONSTANT.sub(lambda found: _PYTHONS_OWN.get(found[0], found[0]), text)
        yield text.encode()


def _storable(kind: Any) -> Any:
    """Return a type with text in place of what Arrow cannot hold, such as an id beyond 64 bits."""
    if kind == pl.List:
        return pl.List(_storable(kind.inner))
    if kind == pl.Struct and 0 < len(kind.fields) <= _MOST_KEYS:
        return pl.Struct({key: _storable(inner) for key, inner in kind})
    return kind if kind in (pl.Int64, pl.Float64, pl.Boolean) else pl.String


def _first_fault(file: IO[str]) -> str:
    """Polars' errors name neither the row nor the key."""
    kinds: dict[str, type] = {}
    for row, line in enumerate((line for data in _json(file) for line in data.splitlines()), 1):
        try:
            record = json.loads(line.strip() or "{}", parse_int=float)
        except (ValueError, RecursionError) as error:
            return f"row {row} is not JSON ({getattr(error, 'msg', error)})"
        if not isinstance(record, dict):
            return f"row {row} is not a JSON object"
        for key, value in record.items():
            is_text = isinstance(value, str | None)
            if not is_text and kinds.setdefault(key, type(value)) is not type(value):
                return f'row {row} holds another kind of value under "{key}" than earlier rows'
    return ""
