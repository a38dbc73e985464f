"""Tables into files, whole or not at all, with users' text kept as text."""

from pathlib import Path

import pandas as pd

from hem.errors import InputError
from hem.io.cache import replacing

WRITABLE = (".csv", ".tsv", ".xlsx", ".jsonl", ".parquet")
_EXCEL_ROWS = 1_048_575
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
    """Refuse, before any work is done, a path that `write_table` could not write."""
    path = Path(path)
    if path.suffix.lower() not in WRITABLE:
        raise InputError(f"Cannot write {path}. End its name in one of: {', '.join(WRITABLE)}.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a frame, without its index, in the format that the path's suffix names."""
    check_writable(path)
    suffix = Path(path).suffix.lower()
    if suffix == ".xlsx" and len(frame) > _EXCEL_ROWS:
        raise InputError(f"{path}: a sheet holds {_EXCEL_ROWS:,} rows. Write CSV or Parquet.")
    try:
        with replacing(path) as draft:
            if suffix == ".parquet":
                frame.to_parquet(draft, index=False)
            elif suffix == ".jsonl":
                frame.to_json(draft, orient="records", lines=True, double_precision=15)
            elif suffix == ".xlsx":
                _write_workbook(frame, draft)
            else:
                separator = "\t" if suffix == ".tsv" else ","
                spreadsheet_safe(frame).to_csv(draft, sep=separator, index=False)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    printable = frame.replace(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "", regex=True)
    with path.open("wb") as file, pd.ExcelWriter(file, engine="openpyxl") as writer:
        printable.to_excel(writer, index=False)
        # openpyxl takes any text that starts with "=" for a formula, and "#N/A" for an error.
        for row in writer.book.active.iter_rows():
            for cell in row:
                if cell.data_type in ("f", "e"):
                    cell.data_type = "s"
