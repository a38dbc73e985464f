"""Tables into files, whole or not at all, with users' text kept as text."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa

from hem.errors import InputError
from hem.io.cache import replacing
from hem.io.plain import plain

WRITABLE = (".csv", ".tsv", ".xlsx", ".jsonl", ".parquet")
_EXCEL_ROWS = 1_048_575
_EXCEL_DIGITS = 15
_BATCH = 50_000
_FORMULA = r"^([=+\-@\t\r])"
_NUMBER = r"[+-]?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"


def _defused(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind != "O":
        return cells
    text = cells.astype("str")
    risky = text.str.match(_FORMULA) & ~text.str.fullmatch(_NUMBER)
    return cells.astype(object).mask(risky, "'" + text) if risky.any() else cells


def spreadsheet_safe(frame: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before each text that a spreadsheet would run as a formula.

    Examples
    --------
    >>> spreadsheet_safe(pd.DataFrame({"group": ["=1+1", "-3", "men"]}))["group"].tolist()
    ["'=1+1", '-3', 'men']
    """
    safe = frame.copy()
    for place in range(frame.shape[1]):
        safe.isetitem(place, _defused(frame.iloc[:, place]))
    return safe.set_axis(_defused(frame.columns.to_series()).tolist(), axis=1)


def check_writable(path: str | Path) -> None:
    """Refuse, before any work is done, a format that `write_table` could not write."""
    path = Path(path)
    if path.suffix.lower() not in WRITABLE:
        raise InputError(f"Cannot write {path}. End its name in one of: {', '.join(WRITABLE)}.")


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a frame, without its index, in the format that the path's suffix names."""
    check_writable(path)
    suffix = Path(path).suffix.lower()
    if suffix == ".xlsx" and len(frame) > _EXCEL_ROWS:
        raise InputError(f"{path}: a sheet holds {_EXCEL_ROWS:,} rows. Write CSV or Parquet.")
    if suffix != ".parquet":
        frame = frame.apply(_without_bytes)
    try:
        with replacing(path) as draft:
            if suffix == ".parquet":
                frame.to_parquet(draft, index=False)
            elif suffix == ".jsonl":
                _write_json_lines(frame, draft)
            elif suffix == ".xlsx":
                _write_workbook(frame, draft)
            else:
                separator = "\t" if suffix == ".tsv" else ","
                spreadsheet_safe(frame).to_csv(draft, sep=separator, index=False)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    except pa.ArrowException as error:
        raise InputError(
            f"Cannot write {path}: {error.args[-1]}. Write JSON Lines, or drop that column."
        ) from error


def _without_bytes(cells: pd.Series) -> pd.Series:
    is_binary = cells.dtype == object and pd.api.types.infer_dtype(cells) == "bytes"
    return cells.map(bytes.hex, na_action="ignore") if is_binary else cells


def _write_json_lines(frame: pd.DataFrame, path: Path) -> None:
    """pandas' own writer rounds small numbers."""
    encode = json.JSONEncoder(default=str).encode
    with path.open("w", encoding="utf-8") as file:
        for start in range(0, len(frame), _BATCH):
            records = plain(frame.iloc[start : start + _BATCH].to_dict("records"))
            file.writelines(f"{encode(record)}\n" for record in records)


def _for_excel(cells: pd.Series) -> pd.Series:
    """Return as text what a sheet cannot hold: time zones, and whole numbers of many digits."""
    is_whole = pd.api.types.infer_dtype(cells) == "integer"
    is_long = is_whole and cells.dropna().astype(float).abs().max() >= 10**_EXCEL_DIGITS
    return cells.astype("str") if is_long or isinstance(cells.dtype, pd.DatetimeTZDtype) else cells


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    printable = frame.apply(_for_excel).replace(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "", regex=True)
    with path.open("wb") as file, pd.ExcelWriter(file, engine="openpyxl") as writer:
        printable.to_excel(writer, index=False)
        # openpyxl takes any text that starts with "=" for a formula, and "#N/A" for an error.
        for row in writer.book.active.iter_rows():
            for cell in row:
                if cell.data_type in ("f", "e"):
                    cell.data_type = "s"
