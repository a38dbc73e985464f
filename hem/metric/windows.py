"""A recording as windows of time, each with the correlations of its action units."""

from dataclasses import dataclass
from functools import cache
from itertools import groupby

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hem.errors import InputError
from hem.faces import unit_columns
from hem.wording import listing

MIN_CONFIDENCE = 0.7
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
    patterns
        A row for each window, with Pearson's correlation of each pair of units: 136 for 17.
    varies
        Whether each unit moves in each window. The correlations of one that does not are 0.
    face, faces
        The face that was followed, if the recording names faces, and how many it names.
    tracker_ids
        The ids under which the tracker followed that face.
    frames, frames_dropped
        The recording's frames, and those that are left out: the face failed, or was not there.
    """

    starts: NDArray[np.float64]
    skipped: NDArray[np.float64]
    patterns: NDArray[np.float64]
    varies: NDArray[np.bool_]
    units: list[str]
    length: float
    seconds: float
    frames: int
    frames_dropped: int
    face: str | None
    faces: int
    tracker_ids: list[str]

    @property
    def correlations(self) -> NDArray[np.float64]:
        """The patterns as matrices, shaped (windows, units, units)."""
        size = len(self.units)
        flat = np.zeros((len(self.starts), size * size))
        flat[:, _cells(size)] = np.hstack([self.varies / 2, self.patterns])
        upper = flat.reshape(-1, size, size)
        return upper + upper.transpose(0, 2, 1)

    def eigenvalues(self, top: int = 2) -> NDArray:
        """Return the largest eigenvalues of each window's correlation matrix, largest first."""
        return np.linalg.eigvalsh(self.correlations)[:, ::-1][:, :top]


def cut_windows(
    frames: pd.DataFrame,
    *,
    window: float = 10,
    step: float = 5,
    face: int | str | None = None,
    min_confidence: float = MIN_CONFIDENCE,
    drop_failed: bool = True,
) -> Windows:
    """Return the whole windows [s, s + window), for s a multiple of `step`.

    The parameters are those of `gesture_heterogeneity`.
    """
    if not (0 < window < np.inf and 0 < step < np.inf):
        raise InputError(f"window and step must be positive seconds, not {window} and {step}.")
    if not 0 <= min_confidence <= 1:
        raise InputError(f"min_confidence must lie between 0 and 1, not {min_confidence}.")
    names = [str(name).strip() for name in frames.columns.tolist()]
    if names != frames.columns.tolist():
        frames = frames.set_axis(names, axis=1)
    units = unit_columns(names)
    if len(units) < 2 or "timestamp" not in names:
        raise InputError(
            'A recording needs a column "timestamp", in seconds, and action units such as '
            '"AU01_r". read_action_units gives such a frame.'
        )
    time = frames["timestamp"].to_numpy(float)
    if not np.isfinite(time).all():
        raise InputError("A timestamp is missing. read_action_units(path, fps=…) supplies them.")
    first, last = (time.min(), time.max()) if len(time) else (0.0, 0.0)

    tracked = _tracked(frames, min_confidence)
    n_frames = len(time) if (np.diff(time) > 0).all() else len(np.unique(time))
    rows, face, faces = _one_face(frames, tracked, face, crowded=n_frames < len(time))
    tracker_ids = frames.filter(["tracker_id", "face_id"]).iloc[rows, :1].to_numpy().ravel()
    if not (np.diff(time[rows]) > 0).all():
        rows = np.arange(len(time))[rows][np.argsort(time[rows], kind="stable")]
    time, tracked = time[rows], tracked[rows]
    interval = _frame_interval(time)
    values = _columns(frames, [names.index(unit) for unit in units])[:, rows]
    tracked = tracked if drop_failed else np.ones(len(time), bool)

    starts = _starts(first, last + 1.05 * interval, window, step)
    begin, end = np.searchsorted(time, [starts, (starts + window).round(9)])
    good = _without_neighbours(tracked)
    counts, sums, products = _moments(values, good, begin, end)
    if not np.isfinite(products).all():  # Blanks are sought only now, since that costs a pass.
        good = _without_neighbours(tracked & (np.abs(values) < 1e100).all(axis=0))
        counts, sums, products = _moments(values, good, begin, end)
    usable = counts >= max(MIN_GOOD_SHARE * window / (interval or 1), MIN_FRAMES)
    patterns, varies = _correlations(counts[usable], sums[usable], products[usable])
    return Windows(
        starts=starts[usable],
        skipped=starts[~usable],
        patterns=patterns,
        varies=varies,
        units=units,
        length=window,
        seconds=float(last - first + interval),
        frames=n_frames,
        frames_dropped=n_frames - int(good.sum()),
        face=face,
        faces=faces,
        tracker_ids=_names(pd.unique(tracker_ids)),
    )


def _columns(frames: pd.DataFrame, places: list[int]) -> NDArray[np.float64]:
    """Return columns as rows. A slice of neighbouring ones costs no copy."""
    adjacent = places == list(range(places[0], places[-1] + 1))
    chosen = slice(places[0], places[-1] + 1) if adjacent else places
    return frames.iloc[:, chosen].to_numpy(float).T


def _tracked(frames: pd.DataFrame, min_confidence: float) -> NDArray[np.bool_]:
    tracked = np.ones(len(frames), bool)
    if "success" in frames:
        tracked &= frames["success"].to_numpy(float) > 0
    if "confidence" in frames:
        tracked &= frames["confidence"].to_numpy(float) >= min_confidence
    return tracked


def _without_neighbours(tracked: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """OpenFace averages three frames, so a failed frame's zeros leak into one on each side."""
    padded = np.concatenate([[True], tracked, [True]])
    return padded[:-2] & tracked & padded[2:]


def _one_face(
    frames: pd.DataFrame, tracked: NDArray[np.bool_], face: int | str | None, *, crowded: bool
) -> tuple[slice | NDArray, str | None, int]:
    """Return the rows of the chosen face, its name, and the number of faces."""
    if "face_id" not in frames or frames.empty:
        if face not in (None, 0, "0"):
            raise InputError(f"There is no face {face}: the recording has no face_id column.")
        return slice(None), None, 1
    # The reader joins the ids of one person. A user who names an id means the tracker's own.
    ids = frames[
        "tracker_id" if face is not None and "tracker_id" in frames else "face_id"
    ].to_numpy()
    ids = ids[:1] if (ids == ids[0]).all() else ids
    codes, ids = pd.factorize(ids, sort=True, use_na_sentinel=False)
    names = _names(ids)
    if face is not None and str(face) not in names:
        raise InputError(f"There is no face {face}. The recording has {listing(names[:20])}.")
    if len(names) == 1 or (face is None and not crowded):
        return slice(None), names[0], 1
    chosen = np.bincount(codes, tracked).argmax() if face is None else names.index(str(face))
    return np.flatnonzero(codes == chosen), names[chosen], len(names)


def _names(ids: NDArray) -> list[str]:
    return [str(name).removesuffix(".0") for name in ids]


def _frame_interval(time: NDArray) -> float:
    gaps = np.diff(time)
    if not gaps.all():
        raise InputError(
            f"Two frames of one face have the timestamp {time[gaps.argmin()]:g}. Several faces "
            "need a face_id column; frames without times need read_action_units(path, fps=…)."
        )
    if not len(gaps):
        return 0.0
    # Timestamps are rounded to milliseconds, so average the gaps that skip no frame.
    sample = np.sort(gaps[:: len(gaps) // 1000 + 1])
    steady = gaps < 1.5 * sample[len(sample) // 2]
    return float(gaps.mean() if steady.all() else gaps[steady].mean())


def _starts(first: float, end: float, window: float, step: float) -> NDArray[np.float64]:
    lowest, highest = np.floor(first / step), np.floor((end - window) / step)
    if highest - lowest >= MAX_WINDOWS:
        raise InputError(
            f"The timestamps span {(end - first) / 3600:,.1f} hours, over {MAX_WINDOWS:,} windows. "
            "Check that they are in seconds, or split the recording."
        )
    return (np.arange(lowest, highest + 1) * step).round(9)


def _moments(
    values: NDArray, good: NDArray, begin: NDArray, end: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Return each window's number of good frames, each unit's sum, and each pair's sum of products.

    Windows overlap, so the stretch between two boundaries is multiplied once and then shared.
    """
    size, edges = len(values), np.union1d(begin, end)
    if not good.all():
        values = values.copy()
        values[:, ~good] = 0
    # The last stretch stays zero, and pads the windows that have fewer stretches than others.
    products, sums = np.zeros((len(edges), size, size)), np.zeros((len(edges), size))
    stretch = 0
    with np.errstate(invalid="ignore", over="ignore"):
        # Stretches of one length go through as one stack. At a steady rate that is all of them.
        for length, alike in groupby(np.diff(edges).tolist()):
            run = slice(stretch, stretch + len(list(alike)))
            part = values[:, edges[run.start] : edges[run.stop]]
            stack = part.reshape(size, -1, length).transpose(1, 0, 2)
            np.matmul(stack, stack.transpose(0, 2, 1), out=products[run])
            np.matmul(stack, np.ones(length), out=sums[run])
            stretch = run.stop
        moments = np.hstack([sums, products.reshape(-1, size * size).take(_cells(size), axis=1)])
        first, stop = np.searchsorted(edges, [begin, end])
        totals = moments[np.where(first < stop, first, -1)]
        for offset in range(1, (stop - first).max(initial=0)):
            totals += moments[np.where(first + offset < stop, first + offset, -1)]
    failed = np.searchsorted(np.flatnonzero(~good), [begin, end])
    return end - begin - (failed[1] - failed[0]), totals[:, :size], totals[:, size:]


@cache
def _cells(size: int) -> NDArray[np.intp]:
    """Return places in a flattened square: its diagonal, then what lies above that."""
    return np.append(np.arange(size) * (size + 1), np.flatnonzero(~np.tri(size, dtype=bool)))


def _correlations(counts: NDArray, sums: NDArray, products: NDArray) -> tuple[NDArray, NDArray]:
    """Return each pair's correlation in each window, and whether each unit varies there."""
    size = sums.shape[1]
    a, b = np.divmod(_cells(size)[size:], size)
    centre, squares = sums / np.sqrt(counts)[:, None], products[:, :size]
    spread = squares - centre**2
    varies = spread > 1e-12 * squares  # Rounding leaves a constant unit a trace of variance.
    scale = 1 / np.sqrt(np.where(varies, spread, np.inf))
    patterns = products[:, size:] - centre.take(a, axis=1) * centre.take(b, axis=1)
    patterns *= scale.take(a, axis=1)
    patterns *= scale.take(b, axis=1)
    return patterns, varies
