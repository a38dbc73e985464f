"""JSON Lines as batches, with types that all of the rows decide."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hem.errors import InputError
from hem.io.layout import ROW, Wanted, kept_columns
from hem.io.text import blocks

_WHOLE = ("BIGINT", "UBIGINT", "HUGEINT")
_NEAR_OVERFLOW = r"[:\[,]\s*-?(9[2-9]\d{17}|\d{20})"
_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*"|[-\d][-+.\deE]*')
_MOST_KEYS = 200  # An object with more is a mapping, such as of items to scores, and stays text.


def json_batches(file: IO[str], path: Path, wanted: Wanted) -> Iterator[pa.Table]:
    """Yield the objects as rows. The file is read twice: once for its types, once for its cells."""
    import duckdb

    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        shape: Any = "NULL"
        for lines in _lines(file):
            rows = connection.from_arrow(lines)
            try:
                found = rows.aggregate("json_group_structure(line::JSON)").fetchall()[0][0]
                shape = _widest(shape, json.loads(found or '"NULL"'))
            except (duckdb.ConversionException, duckdb.InvalidInputException):
                shape = None
            if len(lines) and not isinstance(shape, dict):
                raise InputError(
                    f"{path}, {_first_fault(lines)}. Each line must hold one object, such as "
                    '{"item": "a", "rank": 1}.'
                )
        if not isinstance(shape, dict):
            yield pa.table({ROW: pa.array([], pa.int64())})
            return
        keys = list(shape)
        kept = kept_columns(keys, wanted, path)
        types = json.dumps({keys[n]: _type_of(shape[keys[n]]) for n in kept})
        cells = duckdb.FunctionExpression(
            "json_transform", duckdb.ColumnExpression("line"), duckdb.ConstantExpression(types)
        )
        file.seek(0)
        for lines in _lines(file):
            try:
                table = connection.from_arrow(lines).select(cells).to_arrow_table().flatten()
            except (duckdb.BinderException, duckdb.InvalidInputException) as error:
                raise InputError(f"Cannot read {path}: {str(error).splitlines()[0]}") from error
            yield table.rename_columns(list(kept.values())).append_column(ROW, lines[ROW])


def _lines(file: IO[str]) -> Iterator[pa.Table]:
    first = 1
    for text in blocks(file):
        if pc.match_substring_regex(text, _NEAR_OVERFLOW).as_py():
            text = _TOKEN.sub(_quoted_if_huge, text)
        lines = pc.ascii_trim_whitespace(pc.split_pattern(text[:-1], "\n").values)
        table = pa.table({"line": lines, ROW: np.arange(first, first + len(lines))})
        first += len(lines)
        yield table.filter(pc.not_equal(lines, ""))


def _quoted_if_huge(token: re.Match[str]) -> str:
    """An id beyond 64 bits would lose digits as a float."""
    is_huge = token[0].lstrip("-").isdigit() and abs(float(token[0])) >= 2**63
    return f'"{token[0]}"' if is_huge else token[0]


def _widest(one: Any, other: Any) -> Any:
    """Return the structure that holds the values of both."""
    if one == other or "NULL" in (one, other):
        return other if one == "NULL" else one
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: _widest(one.get(key, "NULL"), other.get(key, "NULL")) for key in one | other}
    if isinstance(one, list) and isinstance(other, list):
        return [_widest(one[0], other[0])]
    if one in (*_WHOLE, "DOUBLE") and other in (*_WHOLE, "DOUBLE"):
        return "DOUBLE" if "DOUBLE" in (one, other) else "BIGINT"
    return "JSON"


def _type_of(shape: Any) -> Any:
    if isinstance(shape, list):
        return [_type_of(shape[0])]
    if isinstance(shape, dict) and len(shape) <= _MOST_KEYS:
        return {key: _type_of(inner) for key, inner in shape.items()}
    return "BIGINT" if shape in _WHOLE else shape if shape in ("DOUBLE", "BOOLEAN") else "VARCHAR"


def _first_fault(lines: pa.Table) -> str:
    for line, row in zip(*lines.to_pydict().values(), strict=True):
        try:
            if not isinstance(json.loads(line), dict):
                return f"row {row} is not a JSON object"
        except (ValueError, RecursionError) as error:
            return f"row {row} is not JSON ({getattr(error, 'msg', error)})"
    return f"rows {lines[ROW][0]} to {lines[ROW][-1]} are not all JSON objects with keys"
