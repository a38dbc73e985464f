"""Facial action units by frame, from OpenFace 2, OpenFace 3 and Py-Feat."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from hem.errors import InputError, setting
from hem.faces import unit_columns
from hem.io.layout import kept_columns
from hem.io.tables import as_numbers, column_key, read_table
from hem.wording import first_few

_OPENFACE_3_UNITS = [f"AU{number:02}" for number in (1, 2, 4, 6, 9, 12, 25, 26)]
_TRACKING = {
    "frame": "frame",
    "frameindex": "frame",  # OpenFace 3's name.
    "timestamp": "timestamp",
    "faceid": "face_id",
    "confidence": "confidence",
    "facescore": "confidence",  # Py-Feat's name.
    "success": "success",
    "identity": "identity",  # Py-Feat's guess at who it is, such as Person_0.
    "actionunits": "action_units",  # OpenFace 3's lists.
    "facedetection": "face_detection",
}
_ORDER = ["frame", "timestamp", "face_id", "confidence", "success", "tracker_id"]
_LONGEST_FRAME_SECONDS = 2


class NotARecordingError(InputError):
    """A table that is about something else than the frames of a video."""


def read_action_units(
    path: str | Path, *, fps: float | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """Return a row for each frame and face, with `timestamp` and the action units' intensities.

    `frame`, `face_id`, `confidence` and `success` come too, where the file has them. A frame that
    cannot be used stays, with a `success` of 0. OpenFace's ids that never share a frame are taken
    for one person and get one `face_id`, and `tracker_id` then has them as written.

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
        raise InputError(f"{setting('fps')} must be a positive number, not {fps}.")
    frames = _needed_columns(path, encoding)
    units = sorted(unit_columns(frames.columns))
    if len(units) < 2:
        raise (InputError if "frame" in frames else NotARecordingError)(
            f"{path} has no action-unit intensities, such as AU01_r and AU02_r. It has: "
            f"{first_few(frames.columns, 8)}. Run OpenFace with -aus."
        )
    if frames.iloc[0].hasnans and (empty := [unit for unit in units if not frames[unit].count()]):
        raise InputError(f"{path} has no values for {first_few(empty)}. Was a face in view?")
    is_tracked = "face_id" in frames  # Py-Feat's identities come from the faces, and are no slots.
    frames = _with_times(_with_faces(frames, path), fps, path)
    frames = _with_joined_faces(frames) if is_tracked else frames
    return frames.filter(_ORDER + units).reset_index(drop=True)


def _standard_name(column: str) -> str:
    key = column_key(column)
    unit = re.fullmatch(r"au(\d+)(r?)", key)
    return f"AU{int(unit[1]):02}{'_r' if unit[2] else ''}" if unit else _TRACKING.get(key, "")


def _is_needed(column: str) -> bool:
    return bool(_standard_name(column))


def _needed_columns(path: Path, encoding: str | None) -> pd.DataFrame:
    """Return numbers under their standard names. Of two columns for one thing, the first wins."""
    with suppress(ValueError, OSError), path.open(encoding=encoding or "utf-8-sig") as file:
        # As OpenFace writes it, a file is nothing but numbers under a header.
        header = [name.strip('" \n') for name in file.readline(2**20).split(",")]
        kept = {header[n]: name for n, name in kept_columns(header, _is_needed, path).items()}
        options = csv.ConvertOptions(
            include_columns=list(kept), column_types=dict.fromkeys(kept, pa.float64())
        )
        reading = csv.ReadOptions(column_names=header, skip_rows=1)
        cells = csv.read_csv(path, reading, csv.ParseOptions(ignore_empty_lines=False), options)
        names, values = list(map(_standard_name, kept.values())), np.array(cells.columns)
        if len(set(names) - {""}) == len(names) and len(cells) and np.isfinite(values).all():
            return pd.DataFrame(values.T, pd.RangeIndex(len(cells)) + 2, names, copy=False)
    table = read_table(path, encoding=encoding, columns=_is_needed)
    table = _openface_3(table, path) if "action_units" in table else table
    frames = {}
    for column in filter(_is_needed, reversed(table.columns)):
        name = _standard_name(column)
        # Times of day are no use, but a frame rate can stand in for them.
        if name != "timestamp" or not table[column].astype("str").str.contains(":").any():
            frames[name] = _numbers(table, column, name)
    return pd.DataFrame(frames).dropna(how="all") if frames else table


def _numbers(table: pd.DataFrame, column: str, name: str) -> pd.Series:
    if name == "identity":
        return table[column].astype("str").str.extract(r"(\d+)$")[0].astype(float)
    with suppress(InputError):
        return as_numbers(table, column)
    # No tracker writes thousands marks, so 1,234 is a decimal. Spreadsheets and R write TRUE.
    cells = table[column].astype("str").str.replace(",", ".")
    table[column] = cells.replace({"(?i)^true$": "1", "(?i)^false$": "0"}, regex=True)
    return as_numbers(table, column)


def _openface_3(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Unpack OpenFace 3's lists. Its timestamp is the time of day when it did the work."""

    def items(column: str) -> pd.DataFrame:
        return table[column].astype("str").str.strip("[] ").str.split(",", expand=True)

    units = items("action_units")
    if units.shape[1] != len(_OPENFACE_3_UNITS):
        raise InputError(
            f"{path}: the lists in action_units should hold OpenFace 3's 8 numbers, "
            f"not {units.shape[1]}."
        )
    # Its face_id is the order within one frame, and does not follow a person.
    unpacked = table.filter(["frame_index"]).join(units.set_axis(_OPENFACE_3_UNITS, axis=1))
    if "face_detection" in table and (box := items("face_detection")).shape[1] > 4:
        unpacked["confidence"] = box[4]
    unpacked.attrs = table.attrs
    return unpacked


def _with_faces(frames: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Return at most one row for each face in each frame. One that may be anyone's has failed."""
    if "face_id" not in frames:
        frames = frames.rename(columns={"identity": "face_id"})
    if "face_id" in frames and (ids := frames["face_id"]).hasnans:
        if ids.nunique() == 1:  # A face without a name, alone in its frame, is the only person's.
            is_shared = frames.filter(["frame", "timestamp"]).duplicated(keep=False)
            ids = ids.where(ids.notna() | is_shared, ids.max())
        named = _failed(frames, ids.isna()).assign(face_id=ids.fillna(-1.0))
        frames = named if ids.count() else frames.drop(columns="face_id")
    if "frame" not in frames or pd.Index(frames["frame"]).is_unique:
        return frames
    frames = frames.drop_duplicates()
    keys = frames.filter(["frame", "face_id"])
    crowded = keys.duplicated(keep=False) & frames["frame"].notna()
    first = ~(crowded & keys.duplicated())
    if crowded[first].mean() > 0.5:
        raise InputError(
            f"{path}, row {(~first).idxmax()}: most frames have several rows, and no face_id "
            "tells them apart. Crop the video to one speaker, and keep one video in a file."
        )
    return _failed(frames, crowded)[first]


def _failed(frames: pd.DataFrame, rows: pd.Series) -> pd.DataFrame:
    return frames.assign(success=frames.get("success", 1.0) * ~rows) if rows.any() else frames


def _with_joined_faces(frames: pd.DataFrame) -> pd.DataFrame:
    """Join ids that are never tracked at once, since OpenFace's is a slot that is freed and reused.

    An id that could be either of two people stays apart.
    """
    if "face_id" not in frames or frames["face_id"].nunique() < 2:
        return frames
    # A slot that has lost its face writes failed rows for a while, beside the slot that found it.
    found = frames[frames["success"] > 0] if "success" in frames else frames
    times = {face: set(rows) for face, rows in found.groupby("face_id")["timestamp"]}
    people: dict[float, set[float]] = {}
    person_of = {}
    for face in sorted(times, key=lambda face: -len(times[face])):
        free = [person for person, seen in people.items() if seen.isdisjoint(times[face])]
        person_of[face] = free[0] if len(free) == 1 else face
        people.setdefault(person_of[face], set()).update(times[face])
    if len(people) == len(times):
        return frames
    joined = frames.assign(tracker_id=frames["face_id"])
    joined["face_id"] = frames["face_id"].map(person_of).fillna(frames["face_id"])
    best_first = joined.sort_values("success", ascending=False) if "success" in frames else joined
    return best_first.drop_duplicates(["timestamp", "face_id"]).sort_index()


def _with_times(frames: pd.DataFrame, fps: float | None, path: Path) -> pd.DataFrame:
    if not (problem := _timestamp_problem(frames)):
        return frames
    if frames.iloc[-1].isna().any() and not _timestamp_problem(frames.iloc[:-1]):
        return frames.iloc[:-1]  # The tracker was stopped in the middle of a row.
    if fps is None:
        raise InputError(
            f"{path} {problem}. Give the video's frames a second with {setting('fps')}."
        )
    if "frame" in frames and frames["frame"].notna().all():
        count = frames["frame"] - min(frames["frame"].min(), 1)  # OpenFace counts from 1.
    elif "face_id" in frames and frames["face_id"].nunique() > 1:
        raise InputError(f"{path} has several faces, and neither times nor frame numbers.")
    else:
        count = np.arange(len(frames))
    return frames.assign(timestamp=count / fps)


def _timestamp_problem(frames: pd.DataFrame) -> str:
    if "timestamp" not in frames:
        return "has no timestamps in seconds"
    times = frames["timestamp"]
    if times.hasnans:
        return f"has no timestamp in row {times.isna().idxmax()}"
    gaps = np.diff(np.sort(times.to_numpy()))
    if not gaps.all() and (repeats := frames.filter(["face_id", "timestamp"]).duplicated()).any():
        return f"repeats a timestamp in row {repeats.idxmax()}, as image sequences do"
    if gaps.any() and (usual := np.median(gaps[gaps > 0])) > _LONGEST_FRAME_SECONDS:
        return f"has timestamps {usual:.3g} apart, which cannot be seconds"
    return ""
