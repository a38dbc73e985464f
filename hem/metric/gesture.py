"""HEM_ges: how far apart a speaker's two most different patterns of facial movement are."""

from typing import Any, Literal, overload

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hem.errors import InputError
from hem.metric.windows import Windows, cut_windows
from hem.wording import count

_ROWS_AT_ONCE = 512
_QUANTILE_WINDOWS = 2000


@overload
def gesture_heterogeneity(
    frames: pd.DataFrame, *, details: Literal[True], **settings: Any
) -> pd.Series: ...
@overload
def gesture_heterogeneity(
    frames: pd.DataFrame, *, details: Literal[False] = ..., **settings: Any
) -> float: ...
def gesture_heterogeneity(  # type: ignore[misc]  # The overloads abbreviate the keywords.
    frames: pd.DataFrame,
    *,
    window: float = 10,
    step: float = 5,
    face: int | str | None = None,
    min_confidence: float = 0.7,
    drop_failed: bool = True,
    quantile: float | None = None,
    details: bool = False,
) -> float | pd.Series:
    """Return HEM_ges of one recording: the largest distance between two of its windows.

    A window is the point pᵢ of the correlations between its action units, 136 for OpenFace's 17.

        HEM_ges = max ‖pᵢ − pⱼ‖

    A window that has under half of its frames in good order is skipped. With fewer than two
    windows left, the value is NaN.

    Parameters
    ----------
    frames
        A row for each frame, as `read_action_units` gives it.
    window, step
        The length of a window and the time between two starts, in seconds.
    face
        The `face_id` to score. By default, the face that is tracked in the most frames.
    min_confidence, drop_failed
        Frames that failed or are less confident are left out, with the frame on each side.
        `drop_failed=False` keeps them.
    quantile
        Return this quantile of the distances. Unlike the maximum, it does not grow with length.
    details
        Return a Series with `hem_ges`, `hem_ges_q95`, `windows`, `windows_skipped`,
        `frames`, `frames_dropped`, `face`, `faces`, `action_units`, `comparable` (whether the
        units are OpenFace's 17), the starts `moment_a` and `moment_b` of the farthest pair, and
        `reason`.

    Examples
    --------
    >>> from hem.datasets.simulated_raw import recording
    >>> steady, varied = (gesture_heterogeneity(recording(variety)) for variety in (0, 1))
    >>> steady < varied
    True
    >>> gesture_heterogeneity(recording(1, seconds=12), details=True)["reason"]
    'too short: 12 s holds 1 whole window of 10 s, and two are needed'
    """
    if quantile is not None and not 0 <= quantile <= 1:
        raise InputError(f"quantile must lie between 0 and 1, not {quantile}.")
    windows = cut_windows(
        frames,
        window=window,
        step=step,
        face=face,
        min_confidence=min_confidence,
        drop_failed=drop_failed,
    )
    if not details and quantile is None:
        return farthest_pair(windows.patterns)[0]
    row = gesture_row(windows)
    if quantile is not None:
        row["hem_ges"] = distance_quantile(windows.patterns, quantile)
    return pd.Series(row, dtype=object) if details else row["hem_ges"]


def gesture_row(windows: Windows) -> dict[str, Any]:
    """Return HEM_ges with its diagnostics."""
    distance, *pair = farthest_pair(windows.patterns)
    moments = windows.starts[pair].tolist() if len(windows.starts) > 1 else [np.nan, np.nan]
    return {
        "hem_ges": distance,
        "hem_ges_q95": distance_quantile(windows.patterns),
        "windows": len(windows.starts),
        "windows_skipped": len(windows.skipped),
        "frames": windows.frames,
        "frames_dropped": windows.frames_dropped,
        "face": windows.face,
        "faces": windows.faces,
        "action_units": len(windows.units),
        "comparable": windows.comparable,
        "moment_a": moments[0],
        "moment_b": moments[1],
        "reason": _reason(windows) if np.isnan(distance) else "",
    }


def _reason(windows: Windows) -> str:
    usable, whole = len(windows.starts), len(windows.starts) + len(windows.skipped)
    if whole < 2:
        held = f"{count(whole, 'whole window')} of {windows.length:g} s"
        return f"too short: {windows.seconds:.3g} s holds {held}, and two are needed"
    if usable < 2:
        return f"too few good frames: {usable} of {whole} windows are usable, and two are needed"
    return "no two action units move together in any window"


def _squared_distances(rows: NDArray, others: NDArray) -> NDArray:
    squared = rows @ others.T
    squared *= -2
    squared += np.einsum("ij,ij->i", rows, rows)[:, None]
    squared += np.einsum("ij,ij->i", others, others)
    return squared


def farthest_pair(patterns: NDArray) -> tuple[float, int, int]:
    """Return the largest distance between two rows, and their places. NaN if there is no pair.

    Examples
    --------
    >>> farthest_pair(np.array([[0.0, 0], [1, 1], [3, 4]]))
    (5.0, 0, 2)
    """
    if len(patterns) < 2 or not patterns.any():
        return np.nan, 0, 0
    pairs = []
    for top in range(0, len(patterns), _ROWS_AT_ONCE):
        squared = _squared_distances(patterns[top : top + _ROWS_AT_ONCE], patterns[top:])
        a, b = sorted(top + place for place in divmod(int(squared.argmax()), squared.shape[1]))
        pairs.append((float(np.linalg.norm(patterns[a] - patterns[b])), a, b))
    return max(pairs)


def distance_quantile(patterns: NDArray, quantile: float = 0.95) -> float:
    """Return a quantile of the distances between rows, of at most 2,000 evenly spaced ones."""
    if len(patterns) < 2 or not patterns.any():
        return np.nan
    if len(patterns) > _QUANTILE_WINDOWS:
        patterns = patterns[np.linspace(0, len(patterns) - 1, _QUANTILE_WINDOWS).astype(int)]
    squared = _squared_distances(patterns, patterns)[np.tri(len(patterns), k=-1, dtype=bool)]
    return float(np.quantile(np.sqrt(squared.clip(min=0)), quantile))
