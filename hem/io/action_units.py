"""Facial action units by frame, from OpenFace and Py-Feat."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from hem.errors import InputError
from hem.io.tables import (
    DELIMITED,
    MAX_BYTES,
    as_numbers,
    check_table_file,
    column_key,
    first_few,
    read_table,
)

_NUMBERS = (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 45)
OPENFACE_UNITS = tuple(f"AU{number:02}_r" for number in _NUMBERS)

_TRACKING = {
    "frame": "frame",
    "timestamp": "timestamp",
    "faceid": "face_id",
    "confidence": "confidence",
    "facescore": "confidence",  # Py-Feat's name.
    "success": "success",
    "identity": "identity",
}
_LONGEST_HEADER = 2**18


def unit_columns(names: Iterable[object]) -> list[str]:
    """Return the names of the intensities: OpenFace's `AU01_r`, or else plain `AU01`.

    Examples
    --------
    >>> unit_columns(["frame", "AU01_r", "AU01_c", "AU02_r"])
    ['AU01_r', 'AU02_r']
    """
    units = [str(name) for name in names if re.fullmatch(r"AU\d+(_r)?", str(name))]
    return [name for name in units if name.endswith("_r")] or units


def read_action_units(
    path: str | Path, *, fps: float | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """Return a row for each frame and face, with `timestamp` and the action units' intensities.

    `frame`, `face_id`, `confidence` and `success` come too, where the file has them.

    Parameters
    ----------
    path
        The output of OpenFace 2, OpenFace 3 or Py-Feat, as it was written or saved again.
    fps
        Frames a second, for a file without usable timestamps. Usable ones are kept.
    encoding
        The encoding of a file that is not in UTF-8, UTF-16 or Windows-1252.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "talk.csv")
    ...     _ = path.write_text("frame, x_0, AU01_r, AU02_r\\n1, 9, 0.5, 0\\n2, 9, 1.5, 2\\n")
    ...     read_action_units(path, fps=25).to_dict("list")
    {'frame': [1.0, 2.0], 'timestamp': [0.0, 0.04], 'AU01_r': [0.5, 1.5], 'AU02_r': [0.0, 2.0]}
    """
    path = Path(path)
    if fps is not None and not 0 < fps < np.inf:
        raise InputError(f"--fps must be a positive number of frames a second, not {fps}.")
    check_table_file(path)
    frames = None if encoding else _as_written(path)
    if frames is None:
        frames = _as_saved_again(path, encoding)
    frames = _with_faces(frames, path)
    frames = _with_times(frames, fps, path)
    tracking = [name for name in dict.fromkeys(_TRACKING.values()) if name in frames]
    return frames[tracking + sorted(unit_columns(frames.columns))].reset_index(drop=True)


def _standard_names(header: Iterable[str]) -> dict[str, str]:
    """Map the columns that matter to their standard names."""
    names = {}
    for column in header:
        key = column_key(column)
        if unit := re.fullmatch(r"au(\d+)(r?)", key):
            names[column] = f"AU{int(unit[1]):02}{'_r' if unit[2] else ''}"
        elif key in _TRACKING and _TRACKING[key] not in names.values():
            names[column] = _TRACKING[key]
    kept = {*unit_columns(names.values()), *_TRACKING.values()}
    return {column: name for column, name in names.items() if name in kept}


def _as_written(path: Path) -> pd.DataFrame | None:
    """Stream the few needed columns of a tracker's own CSV. None if the file is anything else."""
    import pyarrow as pa
    from pyarrow import csv

    if path.suffix.lower() not in DELIMITED:
        return None
    with path.open("rb") as file:
        line = file.readline(_LONGEST_HEADER).decode("utf-8-sig", "replace")
    header = line.rstrip("\r\n").split(",")
    names = _standard_names(header)
    distinct = len(set(names.values())) == sum(column in names for column in header)
    if len(unit_columns(names.values())) < 2 or not distinct or "\r" in line.rstrip():
        return None
    types = {c: pa.string() if name == "identity" else pa.float64() for c, name in names.items()}
    try:
        table = csv.read_csv(
            path,
            csv.ReadOptions(column_names=header, skip_rows=1),
            convert_options=csv.ConvertOptions(column_types=types, include_columns=list(names)),
        )
    except pa.ArrowInvalid as error:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} has a damaged row: {str(error)[:200]}") from error
        return None  # The general reader copes, or names the row.
    frames = table.rename_columns(list(names.values())).to_pandas()
    return frames.set_axis(frames.index + 2) if len(frames) else None


def _as_saved_again(path: Path, encoding: str | None) -> pd.DataFrame:
    table = read_table(path, encoding=encoding)
    names = _standard_names(table.columns)
    if len(unit_columns(names.values())) < 2:
        raise InputError(
            f"{path} has no action-unit intensities, such as AU01_r and AU02_r. Its columns are: "
            f"{first_few(table.columns, 8)}. Run OpenFace with -aus."
        )
    columns = {
        name: table[column] if name == "identity" else as_numbers(table, column)
        for column, name in names.items()
    }
    return pd.DataFrame(columns)


def _with_faces(frames: pd.DataFrame, path: Path) -> pd.DataFrame:
    return frames


def _with_times(frames: pd.DataFrame, fps: float | None, path: Path) -> pd.DataFrame:
    if "timestamp" in frames:
        return frames
    if fps is None:
        raise InputError(f"{path} has no timestamps. Give its frames a second with --fps.")
    return frames.assign(timestamp=np.arange(len(frames)) / fps)
