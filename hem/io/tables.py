"""The one table reader: CSV, Excel, JSON Lines and Parquet, as people save them."""

import csv
import io
import json
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import pandas as pd

from hem.errors import InputError, did_you_mean
from hem.io.layout import (
    HEAD_ROWS,
    Rows,
    header_row,
    refuse_totals,
    width,
    without_repeated_headers,
)
from hem.io.numbers import as_numbers
from hem.io.text import read_text

__all__ = ["TABLE_SUFFIXES", "as_numbers", "find_column", "read_table"]

MAX_BYTES = 256 * 2**20
"""The largest file that is read into memory."""

DELIMITED = (".csv", ".tsv", ".txt")
JSON_LINES = (".jsonl", ".ndjson")
PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = DELIMITED + WORKBOOKS + JSON_LINES + PARQUET

DEFUSED = r"^'([=+\-@])"
"""What `spreadsheet_safe` makes of a formula. Reading undoes it."""


def read_table(
    path: str | Path, *, encoding: str | None = None, may_be_empty: bool = False
) -> pd.DataFrame:
    """Read a table, whatever its separator, line ends, title rows and empty rows.

    Parameters
    ----------
    path
        A CSV, TSV, Excel, JSON Lines or Parquet file. Of a workbook, the first sheet with a table.
    encoding
        The encoding of a text file that is not in UTF-8, UTF-16 or Windows-1252.
    may_be_empty
        Accept a header without rows.

    Returns
    -------
    A frame indexed by each row's number in the file, with the file's name in ``attrs["source"]``.
    Cells stay text, so that ids such as ``007`` and ``NA`` survive, and a blank cell is missing.
    Parquet and JSON columns keep their types.

    Examples
    --------
    >>> from hem.io.resources import resource
    >>> read_table(resource("data/cooltube/artists.csv")).loc[2].tolist()
    ['1', 'man', 'national']
    """
    path = Path(path)
    check_table_file(path)
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path} is larger than {MAX_BYTES // 2**20} MB, the limit for a table. "
            "Keep only the columns that you need."
        )
    suffix = path.suffix.lower()
    if suffix in PARQUET:
        frame = _read_parquet(path)
    elif suffix in WORKBOOKS:
        frame = _frame(_sheet_rows(path), path)
    elif suffix in JSON_LINES:
        frame = _read_json_lines(read_text(path, encoding=encoding), path)
    else:
        text = read_text(path, encoding=encoding)
        delimiter = sniff_delimiter(text)
        frame = _frame(split_rows(text, delimiter, path), path)
        frame.attrs["delimiter"] = delimiter
    if frame.empty and not may_be_empty:
        raise InputError(f"{path} has no rows of data.")
    frame.attrs["source"] = path.name
    return frame.rename_axis("row")


def check_table_file(path: Path) -> None:
    """Refuse a path that is no file, is empty or is of a kind that we cannot read."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a table in it.")
    if not path.is_file():
        nearby = [file.name for file in islice(path.parent.glob("*"), 1000)]
        raise InputError(f"There is no file {path}.{did_you_mean(path.name, nearby)}")
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise InputError(f"Cannot read {path} as a table. Save it as CSV, xlsx, jsonl or Parquet.")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty.")


def column_key(name: object) -> str:
    """Return the form in which two spellings of a header are equal."""
    return "".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())


def find_column(frame: pd.DataFrame, name: str) -> str:
    """Return the column called `name`, ignoring letter case, spaces and underscores.

    Examples
    --------
    >>> find_column(pd.DataFrame(columns=["Talk ID", "Gender"]), "talk_id")
    'Talk ID'
    """
    if name in frame.columns:
        return name
    for column in frame.columns:
        if column_key(column) == column_key(name):
            return column
    raise InputError(
        f'{frame.attrs.get("source", "The table")} has no column "{name}". '
        f"Its columns are: {first_few(frame.columns, 20)}.{did_you_mean(name, frame.columns)}"
    )


def first_few(values: Iterable[object], limit: int = 5) -> str:
    """Return the first few values, for a message."""
    shown = [str(value) for value in islice(values, limit + 1)]
    return ", ".join(shown[:limit]) + (", …" if len(shown) > limit else "")


def sniff_delimiter(text: str) -> str:
    """Return the separator of a delimited text: a comma, a semicolon, a tab or a bar."""
    from clevercsv.detect_pattern import pattern_score
    from clevercsv.dialect import SimpleDialect

    head = "".join(islice(io.StringIO(text[:20_000], newline=None), HEAD_ROWS))
    # The rows' shapes alone decide: judging the cells' types too would split a column of lists.
    return max(",;\t|", key=lambda mark: pattern_score(head, SimpleDialect(mark, '"', "")))


def split_rows(text: str, delimiter: str, path: Path, limit: int | None = None) -> Rows:
    """Return the cells of each row of a delimited text."""
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows: Rows = []
    try:
        rows.extend(islice(reader, limit))
    except csv.Error as error:
        raise InputError(
            f"{path}, row {len(rows) + 1}: a quotation mark is not closed where its cell ends "
            f'({error}). Inside a quoted cell, write it twice ("").'
        ) from error
    return rows


def header_names(cells: Iterable[object], path: Path) -> list[str]:
    """Return tidy and distinct column names."""
    names = [" ".join(str(c).split()) or f"(column {i})" for i, c in enumerate(cells, 1)]
    keys = Counter(map(column_key, names))
    for name in names:
        if keys[column_key(name)] > 1:
            raise InputError(f'{path} has two columns called "{name}". Rename one of them.')
    return names


def _frame(rows: Rows, path: Path) -> pd.DataFrame:
    top = header_row(rows)
    if len(rows) <= top + 1 or not (named := width(rows[top])):
        return pd.DataFrame()
    body = rows[top + 1 :]
    for number, row in enumerate(body, top + 2):
        if len(row) > named and width(row) > named:
            raise InputError(
                f"{path}, row {number} has {width(row)} cells, but the header in row {top + 1} "
                f"has {named}. Name every column, quote any cell that holds the separator, and "
                "leave an empty row under a title."
            )
        if len(row) != named:
            row[:] = (row + [""] * named)[:named]
    numbers = range(top + 2, len(rows) + 1)
    cells = pd.DataFrame(body, index=numbers, dtype="str").apply(_tidy_text)
    frame = cells.set_axis(header_names(rows[top][:named], path), axis=1).dropna(how="all")
    frame = without_repeated_headers(frame)
    refuse_totals(frame, path)
    return frame


def _tidy_text(cells: pd.Series) -> pd.Series:
    cells = cells.str.strip().str.strip("\0\ufeff").str.normalize("NFC")
    cells = cells.str.replace(DEFUSED, r"\1", regex=True)
    return cells.mask(cells == "")


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def _sheet_rows(path: Path) -> Rows:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(str(path)) as book:
            names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in names]
            if not sheets:
                return []
            # A cover sheet, with one column of remarks, gives way to the first real table.
            sheet = max(sheets, key=lambda s: (min(s.height, 2), min(s.width, 2)))
            rows = [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
            merged = sheet.merged_cell_ranges or []
    except (OSError, CalamineError) as error:
        raise InputError(f"Cannot read {path} as a workbook ({error}). Save it again.") from error
    # A cell merged downwards, such as one query beside its five items, holds for each row.
    for (top, column), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return rows


def _read_json_lines(text: str, path: Path) -> pd.DataFrame:
    records = {}
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        remedy = 'Each line must hold one object, such as {"item": "a", "rank": 1}.'
        try:
            record = json.loads(line)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, row {number} is not JSON ({error.msg}). {remedy}") from error
        if not isinstance(record, dict):
            raise InputError(f"{path}, row {number} is not a JSON object. {remedy}")
        records[number] = record
    frame = pd.DataFrame(list(records.values()), index=list(records), dtype=object)
    return frame.apply(uniform_column).set_axis(header_names(frame.columns, path), axis=1)


def uniform_column(cells: pd.Series) -> pd.Series:
    """Return a column of objects as text if any cell is text, and else in its own type."""
    cells = cells.where(cells.notna() & ~cells.isin([""]), None)
    kinds = set(map(type, cells.dropna()))
    if str in kinds and list not in kinds:
        return _tidy_text(cells.map(_cell_text).astype("str"))
    # Beside a blank, whole numbers would become floats, and long ids would lose digits.
    return cells if kinds == {int} and cells.hasnans else cells.infer_objects()


def _read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(path).read()
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {path} as Parquet ({error}). Save it again.") from error
    # Without its metadata, an index that pandas saved comes back as a column.
    frame = table.to_pandas(ignore_metadata=True, integer_object_nulls=True)
    frame = frame.drop(columns="__index_level_0__", errors="ignore")
    return frame.set_axis(header_names(frame.columns, path), axis=1).set_axis(frame.index + 1)
