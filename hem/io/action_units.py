"""Facial action units by frame, from OpenFace 2, OpenFace 3 and Py-Feat."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from hem.errors import InputError, setting
from hem.faces import unit_columns
from hem.io.tables import as_numbers, column_key, first_few, read_table

_OPENFACE_3_UNITS = [f"AU{number:02}" for number in (1, 2, 4, 6, 9, 12, 25, 26)]

_PACKED = ("action_units", "face_detection")  # OpenFace 3's lists.
_TRACKING = {
    "frame": "frame",
    "frameindex": "frame",  # OpenFace 3's name.
    "timestamp": "timestamp",
    "faceid": "face_id",
    "confidence": "confidence",
    "facescore": "confidence",  # Py-Feat's name.
    "success": "success",
    "identity": "identity",  # Py-Feat's guess at who it is, such as Person_0.
}
_UNKNOWN = -1.0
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
    frames = _standard_columns(read_table(path, encoding=encoding, columns=_is_needed), path)
    if (blank := frames.isna()).to_numpy().any():
        empty = [unit for unit in unit_columns(frames.columns) if blank[unit].all()]
        if empty:
            raise InputError(f"{path} has no values for {first_few(empty)}. Was a face in view?")
        frames = frames[~blank.all(axis=1)]
    is_tracked = "face_id" in frames  # Py-Feat's identities come from the faces, and are no slots.
    frames = _with_faces(frames, path)
    frames = _with_times(frames, fps, path)
    frames = _with_joined_faces(frames) if is_tracked else frames
    order = [
        *dict.fromkeys(_TRACKING.values()),
        "tracker_id",
        *sorted(unit_columns(frames.columns)),
    ]
    return frames.filter(order).reset_index(drop=True)


def _standard_name(column: str) -> str | None:
    key = column_key(column)
    unit = re.fullmatch(r"au(\d+)(r?)", key)
    return f"AU{int(unit[1]):02}{'_r' if unit[2] else ''}" if unit else _TRACKING.get(key)


def _is_needed(column: str) -> bool:
    return column in _PACKED or _standard_name(column) is not None


def _standard_columns(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    if "action_units" in table:
        table = _openface_3(table, path)
    names = {column: name for column in table if (name := _standard_name(column))}
    if len(unit_columns(names.values())) < 2:
        kind = InputError if "frame" in names.values() else NotARecordingError
        raise kind(
            f"{path} has no action-unit intensities, such as AU01_r and AU02_r. It has: "
            f"{first_few(table.columns, 8)}. Run OpenFace with -aus."
        )
    frames = {}
    for column, name in reversed(names.items()):  # Of two columns for one thing, the first wins.
        try:
            frames[name] = table[column] if name == "identity" else _decimals(table, column)
        except InputError:
            # Times of day are no use, but a frame rate can stand in for them.
            if name != "timestamp" or not table[column].astype("str").str.contains(":").any():
                raise
    return pd.DataFrame(frames)


def _decimals(table: pd.DataFrame, column: str) -> pd.Series:
    """No tracker writes thousands marks, so 1,234 is not ambiguous here."""
    with suppress(InputError):
        return as_numbers(table, column)
    cells = table[column].astype("str").str.replace(",", ".")
    # Spreadsheets and R write a success as TRUE.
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
    """Return at most one row for each face in each frame."""
    if "identity" in frames:
        number = frames.pop("identity").astype("str").str.extract(r"(\d+)$")[0].astype(float)
        if "face_id" not in frames:
            frames["face_id"] = number
    if "face_id" in frames and frames["face_id"].hasnans:
        frames = _with_unnamed_faces(frames)
    if "frame" not in frames or frames["frame"].is_unique:
        return frames
    keys = [name for name in ("frame", "face_id") if name in frames]
    frames = frames.drop_duplicates()
    crowded = frames.duplicated(keys, keep=False) & frames["frame"].notna()
    first = ~(crowded & frames.duplicated(keys))
    if crowded[first].mean() > 0.5:
        raise InputError(
            f"{path}, row {(~first).idxmax()}: most frames have several rows, and no face_id "
            "tells them apart. Crop the video to one speaker, and keep one video in a file."
        )
    # Nothing says which of the faces in such a frame is the speaker's, so it counts as failed.
    if crowded.any():
        frames["success"] = frames.get("success", 1.0) * ~crowded
    return frames[first]


def _with_unnamed_faces(frames: pd.DataFrame) -> pd.DataFrame:
    """A face without a name is the only person's if it is alone in its frame, and else unusable."""
    ids = frames["face_id"]
    if ids.isna().all():
        return frames.drop(columns="face_id")
    if ids.nunique() == 1:
        clock = frames.filter(["frame", "timestamp"])
        ids = ids.where(ids.notna() | clock.duplicated(keep=False), ids.max())
    if ids.hasnans:
        frames = frames.assign(success=frames.get("success", 1.0) * ids.notna())
    return frames.assign(face_id=ids.fillna(_UNKNOWN))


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
    times = frames.filter(["face_id", "timestamp"])
    if not (finite := np.isfinite(times["timestamp"])).all():
        return f"has no timestamp in row {finite.idxmin()}"
    if (repeats := times.duplicated()).any():
        return f"repeats a timestamp in row {repeats.idxmax()}, as image sequences do"
    gaps = np.diff(np.unique(times["timestamp"]))
    if len(gaps) and np.median(gaps) > _LONGEST_FRAME_SECONDS:
        return f"has timestamps {np.median(gaps):.3g} apart, which cannot be seconds"
    return ""
