"""What lies behind a recording's HEM_ges: the moments that differ, and the minutes that do not."""

import numpy as np
import pandas as pd

from hem.metric.gesture import farthest_pair
from hem.metric.windows import Windows

_FEWEST_MINUTES, _MOST_MINUTES = 3, 60


def clock(seconds: float) -> str:
    """Return a time as a video player shows it.

    Examples
    --------
    >>> clock(75), clock(3725)
    ('1:15', '1:02:05')
    """
    minutes, rest = divmod(round(seconds), 60)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes > 59 else minutes
    return f"{hours}:{rest:02}"


def timeline(windows: Windows) -> pd.Series:
    """Return each window's distance from the first of the farthest two, and NaN if skipped."""
    first = farthest_pair(windows.patterns)[1]
    distances = np.linalg.norm(windows.patterns - windows.patterns[first], axis=1)
    line = pd.Series(distances, windows.starts, name=clock(windows.starts[first]))
    return line.reindex(np.union1d(windows.starts, windows.skipped))


def minute_distances(windows: Windows) -> pd.DataFrame:
    """Return how far apart the windows of each two minutes lie, as a root mean square.

    A recording of under three minutes is compared window by window, and one of over an hour in
    stretches of several minutes.
    """
    minutes = windows.seconds / 60
    span = 0 if minutes < _FEWEST_MINUTES else 60 * np.ceil(minutes / _MOST_MINUTES)
    span = max(span, windows.length)
    stretch, offset = np.divmod(windows.starts, span)
    # A window that reaches into the next stretch would make neighbours look alike.
    inside = offset + windows.length <= span + 1e-6
    patterns = pd.DataFrame(windows.patterns[inside]).groupby(stretch[inside] * span)
    centres, spread = patterns.mean(), patterns.var(ddof=0).sum(axis=1).to_numpy()
    points = centres.to_numpy()
    squared = ((points[:, None] - points) ** 2).sum(axis=2) + spread[:, None] + spread
    np.fill_diagonal(squared, np.nan)
    names = [f"{clock(start)} to {clock(start + span)}" for start in centres.index]
    return pd.DataFrame(np.sqrt(squared), names, names)
