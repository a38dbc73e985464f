"""Files and tables written whole or not at all, with users' text kept as text."""

import glob
import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from hem.errors import InputError
from hem.io.plain import plain

WRITABLE = (".csv", ".tsv", ".xlsx", ".jsonl", ".parquet")
_EXCEL_ROWS = 1_048_575
_EXCEL_DIGITS = 15
_FORMULA = r"^([=+\-@\t\r])"
_NUMBER = r"[+-]?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds.

    The file keeps its permissions, and a symbolic link keeps pointing to it.
    """
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}.")
    earlier = target.stat() if target.exists() else None
    if earlier and not target.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    draft = target.with_name(f".hem-{secrets.token_hex(8)}{Path(path).suffix[:20]}")
    try:
        draft.touch(0o600 if earlier else 0o666)
        yield draft
        if earlier:
            with suppress(OSError, AttributeError):  # Not everyone may, and Windows cannot.
                os.chown(draft, -1, earlier.st_gid)
                os.chown(draft, earlier.st_uid, -1)
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def check_outside(output: str | Path, inputs: Iterable[str | os.PathLike[str] | None]) -> None:
    """Refuse an output that would replace an input, or be read with an input folder or glob."""
    output = Path(output)
    ends = {output.resolve(), output.parent.resolve() / output.name}  # A link has two.
    places = [place for end in ends for place in (end, *end.parents)]
    for given in map(Path, filter(None, inputs)):
        pattern = str(given.resolve())
        is_glob = glob.has_magic(str(given)) and not given.exists()
        found = map(Path, glob.glob(pattern, recursive=True)) if is_glob else [given]  # noqa: PTH207
        if {path.resolve() for path in found}.intersection(places) or (
            is_glob and any(_matches(place, pattern) for place in places)
        ):
            raise InputError(
                f"Cannot write {output}: it would change the input {given}. Write it elsewhere."
            )


def _matches(path: Path, pattern: str) -> bool:
    if "**" in pattern:
        return fnmatch(str(path), pattern.replace(f"**{os.sep}", "*"))
    return path.match(pattern)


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


def write_table(table: pd.DataFrame | Iterable[pd.DataFrame | pa.Table], path: str | Path) -> None:
    """Write a frame, without its index, in the format that the path's suffix names.

    One or more pieces with the same columns are written one after another, in bounded memory.
    """
    check_writable(path)
    suffix = Path(path).suffix.lower()
    pieces = iter([table] if isinstance(table, pd.DataFrame) else table)
    frames = map(_printable, pieces)
    try:
        with replacing(path) as draft:
            if suffix == ".parquet":
                _write_parquet(pieces, draft)
            elif suffix == ".jsonl":
                _write_json_lines(frames, draft)
            elif suffix == ".xlsx":
                _write_workbook(frames, draft, path)
            else:
                separator = "\t" if suffix == ".tsv" else ","
                for later, frame in enumerate(map(spreadsheet_safe, frames)):
                    frame.to_csv(draft, sep=separator, index=False, header=not later, mode="a")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    except pa.ArrowException as error:
        raise InputError(
            f"Cannot write {path}: {error.args[-1]}. Write JSON Lines, or drop that column."
        ) from error


def _write_parquet(pieces: Iterator[pd.DataFrame | pa.Table], path: Path) -> None:
    import pyarrow.parquet as pq

    tables = (
        piece if isinstance(piece, pa.Table) else pa.Table.from_pandas(piece, preserve_index=False)
        for piece in pieces
    )
    first = next(tables)
    with pq.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def _printable(piece: pd.DataFrame | pa.Table) -> pd.DataFrame:
    if isinstance(piece, pa.Table):
        piece = piece.to_pandas(ignore_metadata=True, integer_object_nulls=True)
    binary = [name for name, cells in piece.items() if infer_dtype(cells) == "bytes"]
    return piece.assign(**{name: piece[name].map(bytes.hex, na_action="ignore") for name in binary})


def _write_json_lines(frames: Iterable[pd.DataFrame], path: Path) -> None:
    """pandas' own writer rounds small numbers."""
    encode = json.JSONEncoder(default=str).encode
    with path.open("w", encoding="utf-8") as file:
        for frame in frames:
            names = list(frame)
            rows = (dict(zip(names, row, strict=True)) for row in frame.itertuples(index=False))
            file.writelines(f"{encode(plain(row))}\n" for row in rows)


def _for_excel(cells: pd.Series) -> pd.Series:
    """Return as text what a sheet cannot hold: time zones, and whole numbers of many digits."""
    is_whole = infer_dtype(cells) == "integer"
    is_long = is_whole and cells.dropna().astype(float).abs().max() >= 10**_EXCEL_DIGITS
    return cells.astype("str") if is_long or isinstance(cells.dtype, pd.DatetimeTZDtype) else cells


def _write_workbook(frames: Iterable[pd.DataFrame], draft: Path, path: str | Path) -> None:
    held: list[pd.DataFrame] = []
    for frame in frames:
        held.append(frame)
        if sum(map(len, held)) > _EXCEL_ROWS:
            raise InputError(f"{path}: a sheet holds {_EXCEL_ROWS:,} rows. Write CSV or Parquet.")
    sheet = pd.concat(held).apply(_for_excel)
    with draft.open("wb") as file, pd.ExcelWriter(file, engine="openpyxl") as writer:
        sheet.replace(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "", regex=True).to_excel(writer, index=False)
        # openpyxl takes any text that starts with "=" for a formula, and "#N/A" for an error.
        for row in writer.book.active.iter_rows():
            for cell in row:
                if cell.data_type in ("f", "e"):
                    cell.data_type = "s"
