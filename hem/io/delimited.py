"""Delimited text as batches of text cells, at any size."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from hem.errors import InputError
from hem.io.layout import HEAD_ROWS, ROW, Rows, chosen, find_header, header_names, width
from hem.io.numbers import AMBIGUOUS, GROUPED
from hem.io.text import blocks

_OPENED = r'"(?:[^"]|"")*'
_LONGEST_CELL = 2**20
_HEAD = 2**18


def delimited_batches(
    file: IO[str],
    path: Path,
    *,
    wanted: Callable[[str], bool],
    delimiter: str | None = None,
    header: list[str] | None = None,
) -> Iterator[pa.Table]:
    """Yield the rows under the header, or all rows of a file of words whose `header` is given."""
    head = re.sub("[\ufeff\0]", "", file.read(_HEAD) + file.readline())
    file.seek(0)
    delimiter = " " if header else delimiter or _sniff_delimiter(head)
    rows = [] if header else _split_rows(head, delimiter, HEAD_ROWS)
    place, cells = (range(0), header) if header else find_header(rows)
    names = header_names(cells)
    if not names:
        yield pa.table({ROW: pa.array([], pa.int64())})
        return
    kept = chosen(names, wanted, path)
    # Files that were joined end to end repeat their header. One of numbers may well be data.
    repeats = [] if "".join(names).isdigit() else [rows[n] for n in place if width(rows[n])]
    body = rows[place.stop :]
    has_thousands = delimiter != "," and _points_are_thousands(body, names, kept, delimiter, path)
    first = 1
    for text in blocks(file):
        if header:
            text = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
        if '"' in text:
            text = _with_closed_quotes(text, file, delimiter, path, first)
        table, count = _parse(text, delimiter, names, kept, range(first, place.stop + 1), path)
        first += count
        for repeat in repeats:
            table = _without_row(table, dict(zip(names, repeat, strict=False)))
        yield _without_thousands(table) if has_thousands else table


def _sniff_delimiter(text: str) -> str:
    from clevercsv.detect_pattern import pattern_score
    from clevercsv.dialect import SimpleDialect

    head = "".join(islice(io.StringIO(text[:20_000]), HEAD_ROWS))
    # The rows' shapes alone decide: judging the cells' types too would split a column of lists.
    return max(",;\t|", key=lambda mark: pattern_score(head, SimpleDialect(mark, '"', "")))


def _points_are_thousands(
    rows: Rows, names: list[str], kept: list[str], delimiter: str, path: Path
) -> bool:
    """Return whether 1.234 is a whole number, as it is in a sheet with decimal commas."""
    cells = {cell.strip() for row in rows for cell in row}
    decimals = (
        re.fullmatch(r"[+-]?(?:0([.,])\d+|\d+([.,])(?:\d\d?|\d{4,}))", cell) for cell in cells
    )
    marks = {found[1] or found[2] for found in decimals if found}
    if delimiter == ";" and not marks:
        for name, column in zip(names, zip_longest(*rows, fillvalue=""), strict=False):
            filled = list(filter(None, map(str.strip, column)))
            if name in kept and filled and all(re.match(GROUPED, cell) for cell in filled):
                raise InputError(f'{path}: "{filled[0]}" in column "{name}" {AMBIGUOUS}')
    return marks == {","}


def _without_thousands(table: pa.Table) -> pa.Table:
    *texts, numbers = table.columns
    cells = [
        pc.if_else(
            pc.match_substring_regex(text, GROUPED), pc.replace_substring(text, ".", ""), text
        )
        for text in texts
    ]
    return pa.table([*cells, numbers], table.column_names)


def _split_rows(text: str, delimiter: str, limit: int | None = None) -> Rows:
    """Return the cells of rows of any width, which Arrow cannot."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    return list(islice(reader, limit))


def _with_closed_quotes(text: str, file: IO[str], delimiter: str, path: Path, first: int) -> str:
    """Read on to the end of a quoted cell. Refuse a stray quote, which would swallow rows."""
    ends = f"{delimiter}\n"
    cells = rf'(?:(?: *{_OPENED}" *| *(?:[^ "{ends}][^{ends}]*)?)[{ends}])*'

    def fits(pattern: str, part: str) -> bool:
        return bool(pc.match_substring_regex(part, rf"\A{pattern}\z").as_py())

    last, more = text, ""
    while not fits(cells, last):
        line = file.readline() if fits(f"{cells} *{_OPENED}", last) else ""
        if not line or len(more) > _LONGEST_CELL:
            sound = pc.extract_regex(text + more, rf"\A(?P<cells>{cells})")["cells"].as_py()
            row = first + len(_split_rows(f"{sound}?", delimiter)) - 1
            raise InputError(
                f"{path}, row {row}: a quotation mark is not closed where its cell ends. "
                'Inside a quoted cell, write it twice ("").'
            )
        line = line.removesuffix("\n") + "\n"
        last, more = f'"{line}', more + line
    text += more
    if ' "' in text and re.search(f'(?:^|[{ends}]) +"', text):
        # Arrow would take a quote after a space for part of the cell.
        text = re.sub(rf'(?:^|(?<=[{ends}])) *({_OPENED}")', r"\1", text)
    return text


def _parse(
    text: str, delimiter: str, names: list[str], kept: list[str], above: range, path: Path
) -> tuple[pa.Table, int]:
    """Return a block's rows with their numbers, but for those `above` the data, and its length."""
    uneven: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        uneven[above.start + row.number - 1] = row.text
        return "skip"

    data = text.encode()
    table = arrow_csv.read_csv(
        pa.py_buffer(data),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        arrow_csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(kept, pa.string()), include_columns=kept, check_utf8=False
        ),
    )
    count = len(table) + len(uneven)
    numbers = np.delete(np.arange(count), [row - above.start for row in uneven]) + above.start
    table = table.append_column(ROW, pa.array(numbers, pa.int64()))
    if uneven := {row: line for row, line in uneven.items() if row not in above}:
        padded = []
        rows = _split_rows("\n".join(uneven.values()), delimiter)
        for number, row in zip(uneven, rows, strict=True):
            if width(row) > len(names):
                raise InputError(
                    f"{path}, row {number} has {width(row)} cells, but the header has "
                    f"{len(names)}. Name every column, quote any cell that holds the separator, "
                    "and leave an empty row under a title."
                )
            padded.append({**dict(zip(names, row, strict=False)), ROW: number})
        table = pa.concat_tables([table, pa.Table.from_pylist(padded, table.schema)]).sort_by(ROW)
    return table.filter(pc.field(ROW) >= above.stop) if above else table, count


def _without_row(table: pa.Table, cells: dict[str, str]) -> pa.Table:
    same = pa.scalar(True)
    for name in table.column_names[:-1]:
        column = pc.ascii_trim_whitespace(table[name].fill_null(""))
        same = pc.and_(same, pc.equal(column, cells.get(name, "").strip()))
        if not pc.any(same).as_py():
            return table
    return table.filter(pc.invert(same))
