"""A recording as windows of time, each with the correlations of its action units."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import groupby

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hem.errors import InputError
from hem.faces import OPENFACE_UNITS, unit_columns
from hem.wording import listing

MIN_GOOD_SHARE = 0.5
MIN_FRAMES = 5
MAX_WINDOWS = 20_000


@dataclass(frozen=True)
class Windows:
    """The usable windows of one face.

    Attributes
    ----------
    starts, skipped
        When each usable window starts, in seconds, and each one with too few good frames.
    correlations
        Pearson's, shaped (windows, units, units). Those of a unit that does not move are 0.
    face, faces, tracker_ids
        The face that was followed, how many there are, and the tracker's ids for that one.
    frames, frames_dropped
        The recording's frames, and those that are left out: the face failed, or was not there.
    """

    starts: NDArray
    skipped: NDArray
    correlations: NDArray
    units: list[str]
    length: float
    seconds: float
    frames: int
    frames_dropped: int
    face: str | None
    faces: int
    tracker_ids: list[str]

    @property
    def comparable(self) -> bool:
        """Whether the units are OpenFace 2's 17, on which the scale depends."""
        return set(self.units) == set(OPENFACE_UNITS)

    @cached_property
    def patterns(self) -> NDArray:
        """A row for each window, with the correlation of each pair of units: 136 for 17."""
        return self.correlations[:, *np.triu_indices(len(self.units), 1)]


def cut_windows(
    frames: pd.DataFrame,
    *,
    window: float = 10,
    step: float = 5,
    face: int | str | None = None,
    min_confidence: float = 0.7,
    drop_failed: bool = True,
) -> Windows:
    """Return the whole windows [s, s + window), for s a multiple of `step`."""
    if not (0 < window < np.inf and 0 < step < np.inf):
        raise InputError(f"window and step must be positive seconds, not {window} and {step}.")
    if not 0 <= min_confidence <= 1:
        raise InputError(f"min_confidence must lie between 0 and 1, not {min_confidence}.")
    names = [str(name).strip() for name in frames.columns.tolist()]
    frames = frames if names == frames.columns.tolist() else frames.set_axis(names, axis=1)
    units, every = unit_columns(names), np.asarray(frames.get("timestamp", np.nan), float)
    if len(units) < 2 or not np.isfinite(every).all():
        raise InputError(
            'Each frame needs a "timestamp", in seconds, and action units such as "AU01_r". '
            "read_action_units gives such a table, and with fps= it supplies the timestamps."
        )
    if (np.diff(every) < 0).any():
        frames, every = frames.sort_values("timestamp", kind="stable"), np.sort(every)
    first, last = (every[0], every[-1]) if len(every) else (0.0, 0.0)
    n_frames = int(np.count_nonzero(np.diff(every))) + bool(len(every))

    frames, face, faces = _one_face(frames, face, min_confidence, crowded=n_frames < len(every))
    time, values = frames["timestamp"].to_numpy(float), _columns(frames, units)
    interval = _frame_interval(time)
    good = _without_neighbours(_tracked(frames, min_confidence) | (not drop_failed))
    is_number = np.abs(values @ np.ones(len(units))) < 1e100
    good &= _without_neighbours(is_number | ~good)
    if not good.all():
        time, values = time[good], values[good]

    starts = _starts(first, last + 1.05 * interval, window, step)
    begin, end = np.searchsorted(time, [starts, (starts + window).round(9)])
    usable = end - begin >= max(MIN_GOOD_SHARE * window / (interval or 1), MIN_FRAMES)
    return Windows(
        starts=starts[usable],
        skipped=starts[~usable],
        correlations=_correlations(values, begin[usable], end[usable]),
        units=units,
        length=window,
        seconds=float(last - first + interval),
        frames=n_frames,
        frames_dropped=n_frames - len(time),
        face=face,
        faces=faces,
        tracker_ids=_names(pd.unique(frames.get("tracker_id", frames.get("face_id", time[:0])))),
    )


def _columns(frames: pd.DataFrame, names: list[str]) -> NDArray:
    """A slice of neighbouring columns costs no copy."""
    start = frames.columns.tolist().index(names[0])
    adjacent = frames.iloc[:, start : start + len(names)]
    return (adjacent if adjacent.columns.tolist() == names else frames[names]).to_numpy(float)


def _tracked(frames: pd.DataFrame, min_confidence: float) -> NDArray[np.bool_]:
    success, confidence = (np.asarray(frames.get(c, 1), float) for c in ("success", "confidence"))
    return np.broadcast_to((success > 0) & (confidence >= min_confidence), len(frames))


def _without_neighbours(tracked: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """OpenFace averages three frames, so a failed frame's zeros leak into one on each side."""
    padded = np.concatenate([[True], tracked, [True]])
    return padded[:-2] & tracked & padded[2:]


def _one_face(
    frames: pd.DataFrame, face: int | str | None, min_confidence: float, *, crowded: bool
) -> tuple[pd.DataFrame, str | None, int]:
    """Return the rows of the chosen face, its name, and the number of faces."""
    if "face_id" not in frames or frames.empty:
        if face not in (None, 0, "0"):
            raise InputError(f"There is no face {face}: the recording has no face_id column.")
        return frames, None, 1
    if face is None and not crowded:  # Ids that never share a frame are one person's.
        return frames, _names([frames["face_id"].min()])[0], 1
    # The reader joins the ids of one person. A user who names an id means the tracker's own.
    column = "tracker_id" if face is not None and "tracker_id" in frames else "face_id"
    codes, ids = pd.factorize(frames[column], sort=True, use_na_sentinel=False)
    names = _names(ids)
    if face is None:
        face = names[np.bincount(codes, _tracked(frames, min_confidence)).argmax()]
    if str(face) not in names:
        raise InputError(f"There is no face {face}. The recording has {listing(names[:20])}.")
    return frames[codes == names.index(str(face))], str(face), len(names)


def _names(ids: Iterable[object]) -> list[str]:
    return [str(name).removesuffix(".0") for name in ids]


def _frame_interval(time: NDArray) -> float:
    gaps = np.diff(time)
    if not gaps.all():
        raise InputError(
            f"Two frames of one face have the timestamp {time[gaps.argmin()]:g}. Several faces "
            "need a face_id column; frames without times need read_action_units(path, fps=…)."
        )
    # Timestamps are rounded to milliseconds, so average the gaps that skip no frame.
    sample = gaps[:: len(gaps) // 1000 + 1]
    return float(gaps[gaps < 1.5 * np.median(sample)].mean()) if len(gaps) else 0.0


def _starts(first: float, end: float, window: float, step: float) -> NDArray:
    lowest, highest = np.floor(first / step), np.floor((end - window) / step)
    if highest - lowest >= MAX_WINDOWS:
        raise InputError(
            f"The timestamps span {(end - first) / 3600:,.1f} hours, over {MAX_WINDOWS:,} windows. "
            "Check that they are in seconds, or split the recording."
        )
    return (np.arange(lowest, highest + 1) * step).round(9)


def _correlations(values: NDArray, begin: NDArray, end: NDArray) -> NDArray:
    """Return the correlations between the columns, in the rows from each `begin` to its `end`."""
    # Windows overlap, so the stretch between two boundaries is multiplied once and then shared.
    # The last stays zero, and pads the windows that have fewer stretches than others.
    size, edges, done = values.shape[1], np.union1d(begin, end), 0
    products, sums = np.zeros((len(edges), size, size)), np.zeros((len(edges), size))
    for length, alike in groupby(np.diff(edges).tolist()):  # At a steady rate, all are alike.
        run = slice(done, done + len(list(alike)))
        stack = values[edges[run.start] : edges[run.stop]].reshape(-1, length, size)
        products[run], sums[run] = stack.mT @ stack, np.ones(length) @ stack
        done = run.stop
    first, stop = np.searchsorted(edges, [begin, end])
    parts = first + np.arange((stop - first).max(initial=1))[:, None]
    parts[parts >= stop] = -1
    products, sums = (reduce(np.add, (each[p] for p in parts)) for each in (products, sums))

    squares, centre = products.diagonal(0, 1, 2), sums / np.sqrt(end - begin)[:, None]
    spread = squares - centre**2
    # Rounding leaves a constant unit a trace of variance.
    scale = 1 / np.sqrt(np.where(spread > 1e-12 * squares, spread, np.inf))
    products -= np.einsum("wi,wj->wij", centre, centre)
    return products * np.einsum("wi,wj->wij", scale, scale)
