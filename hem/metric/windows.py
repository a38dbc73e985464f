"""A recording as windows of time, each with the correlations of its action units."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hem.errors import InputError
from hem.io.action_units import unit_columns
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
    correlations
        Pearson's correlations, shaped (windows, units, units). They are 0 for a constant unit.
    face, faces
        The face that was followed, if the recording names faces, and how many it names.
    """

    starts: NDArray[np.float64]
    skipped: NDArray[np.float64]
    correlations: NDArray[np.float64]
    units: list[str]
    length: float
    seconds: float
    frames_dropped: int
    face: str | None
    faces: int

    @property
    def patterns(self) -> NDArray[np.float64]:
        """A row for each window, with the correlation of each pair of units: 136 for 17."""
        size = len(self.units)
        pairs = np.flatnonzero(~np.tri(size, dtype=bool))
        return self.correlations.reshape(-1, size * size).take(pairs, axis=1)

    def eigenvalues(self, top: int = 2) -> NDArray[np.float64]:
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
    if any(name != str(name).strip() for name in frames.columns.tolist()):
        frames = frames.rename(columns=lambda name: str(name).strip())
    units = unit_columns(frames.columns.tolist())
    if len(units) < 2 or "timestamp" not in frames:
        raise InputError(
            'A recording needs a column "timestamp", in seconds, and action units such as '
            '"AU01_r". read_action_units gives such a frame.'
        )
    time = frames["timestamp"].to_numpy(float)
    if not np.isfinite(time).all():
        raise InputError("A timestamp is missing. read_action_units(path, fps=…) supplies them.")
    first, last = (time.min(), time.max()) if len(time) else (0.0, 0.0)

    tracked = _tracked(frames, min_confidence)
    rows, face, faces = _one_face(frames, tracked, face)
    if not (np.diff(time[rows]) > 0).all():
        rows = np.arange(len(time))[rows][np.argsort(time[rows], kind="stable")]
    time, tracked = time[rows], tracked[rows]
    interval = _frame_interval(time)
    values = frames[units].to_numpy(float).T[:, rows]
    tracked = tracked if drop_failed else np.ones(len(time), bool)

    starts = _starts(first, last + 1.05 * interval, window, step)
    good = _without_neighbours(tracked)
    counts, products, sums = _moments(values, good, time, starts, window)
    if not np.isfinite(products).all():  # Blanks are sought only now, since that costs a pass.
        good = _without_neighbours(tracked & (np.abs(values) < 1e100).all(axis=0))
        counts, products, sums = _moments(values, good, time, starts, window)
    usable = counts >= max(MIN_GOOD_SHARE * window / (interval or 1), MIN_FRAMES)
    return Windows(
        starts=starts[usable],
        skipped=starts[~usable],
        correlations=_correlations(counts[usable], products[usable], sums[usable]),
        units=units,
        length=window,
        seconds=float(last - first + interval),
        frames_dropped=int((~good).sum()),
        face=face,
        faces=faces,
    )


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
    frames: pd.DataFrame, tracked: NDArray[np.bool_], face: int | str | None
) -> tuple[slice | NDArray, str | None, int]:
    """Return the rows of the chosen face, its name, and the number of faces."""
    if "face_id" not in frames or frames.empty:
        if face not in (None, 0, "0"):
            raise InputError(f"There is no face {face}: the recording has no face_id column.")
        return slice(None), None, 1
    codes, ids = pd.factorize(frames["face_id"].to_numpy(), sort=True, use_na_sentinel=False)
    names = [str(name).removesuffix(".0") for name in ids]
    if face is not None and str(face) not in names:
        raise InputError(f"There is no face {face}. The recording has {listing(names[:20])}.")
    if len(names) == 1:
        return slice(None), names[0], 1
    chosen = np.bincount(codes, tracked).argmax() if face is None else names.index(str(face))
    return np.flatnonzero(codes == chosen), names[chosen], len(names)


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
    sample = gaps[:: len(gaps) // 1000 + 1]
    return float(gaps.mean(where=gaps < 1.5 * np.median(sample)))


def _starts(first: float, end: float, window: float, step: float) -> NDArray[np.float64]:
    lowest, highest = np.floor(first / step), np.floor((end - window) / step)
    if highest - lowest >= MAX_WINDOWS:
        raise InputError(
            f"The timestamps span {(end - first) / 3600:,.1f} hours, over {MAX_WINDOWS:,} windows. "
            "Check that they are in seconds, or split the recording."
        )
    return (np.arange(lowest, highest + 1) * step).round(9)


def _moments(
    values: NDArray, good: NDArray, time: NDArray, starts: NDArray, window: float
) -> tuple[NDArray, NDArray, NDArray]:
    """Return each window's number of good frames, and their sums of products and plain sums.

    Windows overlap, so the stretch between two boundaries is multiplied once and then shared.
    """
    if not good.all():
        values, time = values.compress(good, axis=1), time[good]
    begin, end = np.searchsorted(time, [starts, (starts + window).round(9)])
    edges = np.union1d(begin, end)
    # One more stretch, of zeros, pads the windows that have fewer stretches than others.
    products = np.zeros((len(edges), len(values), len(values)))
    sums = np.zeros((len(edges), len(values)))
    first, stop = np.searchsorted(edges, [begin, end])
    with np.errstate(invalid="ignore", over="ignore"):
        for stretch, (left, right) in enumerate(pairwise(edges.tolist())):
            part = values[:, left:right]
            np.matmul(part, part.T, out=products[stretch])
        if len(edges) > 1:
            sums[:-1] = np.add.reduceat(values[:, : edges[-1]], edges[:-1], axis=1).T
        window_products = np.zeros((len(starts), *products.shape[1:]))
        window_sums = np.zeros((len(starts), len(values)))
        for offset in range((stop - first).max(initial=0)):
            taken = np.where(first + offset < stop, first + offset, -1)
            window_products += products[taken]
            window_sums += sums[taken]
    return end - begin, window_products, window_sums


def _correlations(counts: NDArray, products: NDArray, sums: NDArray) -> NDArray[np.float64]:
    squares = products.diagonal(axis1=1, axis2=2).copy()
    products -= (sums / counts[:, None])[:, :, None] * sums[:, None, :]
    spread = products.diagonal(axis1=1, axis2=2)
    # Rounding leaves a constant unit a trace of variance.
    scale = np.where(spread > 1e-12 * squares, spread, np.inf) ** -0.5
    products *= scale[:, :, None] * scale[:, None, :]
    return products
