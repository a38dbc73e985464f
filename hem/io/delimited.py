"""Delimited text as batches of text cells, at any size."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from hem.errors import InputError
from hem.io.layout import HEAD_ROWS, ROW, Rows, Wanted, find_header, kept_columns, width
from hem.io.numbers import AMBIGUOUS, GROUPED
from hem.io.text import blocks, cleaned

_DECIMAL = re.compile(r"[+-]?(?:0([.,])\d+|\d+([.,])(?:\d\d?|\d{4,}))")
_LONGEST_CELL = 2**24


def delimited_batches(
    file: IO[str], path: Path, wanted: Wanted, delimiter: str = "", header: list[str] | None = None
) -> Iterator[pa.Table]:
    """Yield the rows under the header, or all rows of a file of words whose `header` is given."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    delimiter = " " if header else delimiter or _sniff_delimiter(file)

    def top_rows(count: int) -> Rows:
        file.seek(0)
        reader = csv.reader(map(cleaned, file), delimiter=delimiter, skipinitialspace=True)
        rows: Rows = []
        with suppress(csv.Error):  # A stray quote, which gets its message with the other rows.
            rows.extend(islice(reader, count))
        return rows

    head = top_rows(HEAD_ROWS)
    place, names = (range(0), header) if header else find_header(head)
    kept, body = kept_columns(names, wanted, path), head[place.stop :]
    has_thousands = delimiter != "," and _points_are_thousands(body, kept, delimiter, path)
    # Files that were joined end to end repeat their header. One of numbers may well be data.
    repeats = top_rows(place.stop)[place.start :]
    repeats = [] if "".join(names).isdigit() else list(filter(width, repeats))
    first = place.stop + 1
    for text in blocks(file) if kept else ():
        if header:
            text = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
        columns = _regular_columns(text, delimiter, len(names), kept)
        if columns is None:
            rows = _irregular_rows(text, file, delimiter, len(names), f"{path}, row", first)
            columns = [pa.array([row[n] for row in rows], pa.string()) for n in kept]
        numbers = np.arange(first, first + len(columns[0]))
        first += len(numbers)
        columns = list(map(_without_thousands, columns)) if has_thousands else columns
        table = pa.table([*columns, numbers], [*kept.values(), ROW])
        for repeat in repeats:
            table = _without_row(table, {kept[n]: c for n, c in enumerate(repeat) if n in kept})
        yield table
    if first == place.stop + 1:
        yield pa.schema(dict.fromkeys(kept.values(), pa.string()) | {ROW: pa.int64()}).empty_table()


def _sniff_delimiter(file: IO[str]) -> str:
    head = "".join(islice(io.StringIO(cleaned(file.read(20_000))), HEAD_ROWS))
    marks = [mark for mark in ",;\t|" if mark in head] or [","]
    if len(marks) == 1:
        return marks[0]
    from clevercsv.detect_pattern import pattern_score
    from clevercsv.dialect import SimpleDialect

    # The rows' shapes alone decide: judging the cells' types too would split a column of lists.
    return max(marks, key=lambda mark: pattern_score(head, SimpleDialect(mark, '"', "")))


def _regular_columns(
    text: str, delimiter: str, count: int, kept: dict[int, str]
) -> list[pa.Array] | None:
    """Return the columns of a block whose rows are all complete and properly quoted."""
    ends = f"{delimiter}\n"
    # Arrow would let a stray quote swallow rows, and take one after a space for part of its cell.
    cells = rf'\A(?:(?:"(?:[^"]|"")*"| *(?:[^ "{ends}][^{ends}]*)?)[{ends}])*\z'
    data, has_quotes = text.encode(), '"' in text
    if has_quotes and not pc.match_substring_regex(data, cells).as_py():
        return None
    with suppress(pa.ArrowInvalid):
        return arrow_csv.read_csv(
            pa.py_buffer(data),
            arrow_csv.ReadOptions(column_names=list(map(str, range(count)))),
            arrow_csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=has_quotes, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(
                include_columns=list(map(str, kept)),
                column_types=dict.fromkeys(map(str, kept), pa.string()),
                check_utf8=False,
            ),
        ).columns
    return None


def _irregular_rows(
    text: str, file: IO[str], delimiter: str, count: int, where: str, first: int
) -> Rows:
    """Return a block's rows, padded to `count` cells. Read on to the end of a quoted cell."""
    lines = io.StringIO(text).readlines()
    reader = csv.reader(
        chain(lines, map(cleaned, file)), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    rows: Rows = []
    while reader.line_num < len(lines):
        try:
            row = next(reader)
        except csv.Error:
            raise InputError(
                f"{where} {first + len(rows)}: a quotation mark is not closed where its cell "
                'ends. Inside a quoted cell, write it twice ("").'
            ) from None
        if len(row) > count and width(row) > count:
            raise InputError(
                f"{where} {first + len(rows)} has {width(row)} cells, but the header has {count}. "
                "Name every column, quote any cell that holds the separator, and leave an empty "
                "row under a title."
            )
        rows.append(row + [""] * (count - len(row)))
    return rows


def _points_are_thousands(rows: Rows, kept: dict[int, str], delimiter: str, path: Path) -> bool:
    """Return whether 1.234 is a whole number, as it is in a sheet with decimal commas."""
    decimals = (_DECIMAL.fullmatch(cell.strip()) for row in rows for cell in row)
    marks = {found[1] or found[2] for found in decimals if found}
    if delimiter == ";" and not marks:
        for n, column in enumerate(zip_longest(*rows, fillvalue="")):
            filled = list(filter(None, map(str.strip, column)))
            if n in kept and filled and all(re.match(GROUPED, cell) for cell in filled):
                raise InputError(f'{path}: "{filled[0]}" in column "{kept[n]}" {AMBIGUOUS}')
    return marks == {","}


def _without_thousands(cells: pa.Array) -> pa.Array:
    is_grouped = pc.match_substring_regex(cells, GROUPED)
    return pc.if_else(is_grouped, pc.replace_substring(cells, ".", ""), cells)


def _without_row(table: pa.Table, cells: dict[str, str]) -> pa.Table:
    same = table
    for name, cell in cells.items():
        same = same.filter(pc.equal(pc.ascii_trim_whitespace(same[name]), cell.strip()))
        if not same:
            return table
    return table.filter(pc.invert(pc.is_in(table[ROW], same[ROW]))) if cells else table
