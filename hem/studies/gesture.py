"""How far HEM_ges can be trusted: against the windows, the length and failed frames."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hem.datasets.simulated_raw import recording
from hem.datasets.talks import Talks
from hem.errors import InputError
from hem.io.action_units import unit_columns
from hem.io.cache import cached
from hem.metric.gesture import QUANTILE, gesture_heterogeneity
from hem.metric.windows import Windows, cut_windows
from hem.studies.stability import rank_agreement

REPEATS = {"quick": 10, "full": 40}
MINUTES = (2, 4, 8, 16, 32)
FAILED_SHARES = (0.01, 0.03, 0.1)

_WINDOWS: dict[str, dict[str, float]] = {
    "windows of 5 s": {"window": 5, "step": 2.5},
    "windows of 20 s": {"window": 20, "step": 10},
    "a window every second": {"step": 1},
    "95th percentile, not maximum": {"quantile": QUANTILE},
}


def two_speakers(seed: int) -> dict[str, Windows]:
    """Return ten simulated minutes of a steady speaker and of a varied one."""
    return {
        name: cut_windows(recording(variety, (seed, number), seconds=600, fps=30))
        for number, (name, variety) in enumerate({"steady": 0.05, "varied": 0.8}.items())
    }


def embedding(speakers: dict[str, Windows], seed: int) -> pd.DataFrame:
    """Return t-SNE's two coordinates for each window of each speaker."""
    from sklearn.manifold import TSNE

    patterns = pd.concat({name: pd.DataFrame(w.patterns) for name, w in speakers.items()})
    places = TSNE(random_state=seed).fit_transform(patterns.to_numpy())
    return pd.DataFrame(places, index=patterns.index.droplevel(1), columns=["x", "y"])


def with_failures(frames: pd.DataFrame, share: float, seed: int) -> pd.DataFrame:
    """Fail a share of the frames as OpenFace does: zeros, averaged into a frame on each side.

    Examples
    --------
    >>> int((with_failures(recording(0.5), 0.1, seed=0)["success"] == 0).sum())
    180
    """
    failed = np.random.default_rng(seed).permutation(len(frames)) < round(share * len(frames))
    kept = 1 - np.convolve(failed, np.ones(3) / 3, mode="same")
    units = frames[unit_columns(frames.columns)].mul(kept * ~failed, axis=0)
    return frames.assign(success=~failed * 1, **units)


@cached
def failure_trial(repeats: int, seed: int) -> pd.DataFrame:
    """Return how far HEM_ges moves, up or down, when frames of simulated recordings fail."""
    rows = []
    for repeat in range(repeats):
        clean = recording((repeat + 0.5) / repeats, (seed, repeat), fps=30)
        truth = gesture_heterogeneity(clean)
        for share in FAILED_SHARES:
            damaged = with_failures(clean, share, seed + repeat)
            for handling, drop in {"left out": True, "kept": False}.items():
                change = gesture_heterogeneity(damaged, drop_failed=drop) / truth - 1
                rows.append((share, handling, abs(change)))
    return pd.DataFrame(rows, columns=["share", "handling", "change"])


@cached
def length_trial(repeats: int, seed: int) -> pd.DataFrame:
    """Return how the values grow as steady simulated speakers go on in an unchanging way."""
    rows: list[tuple[int, str, float]] = []
    for repeat in range(repeats):
        frames = recording(0.1, (seed, repeat), seconds=60 * max(MINUTES))
        for name, quantile in {"maximum": None, "95th percentile": QUANTILE}.items():
            parts = (frames[frames["timestamp"] < 60 * minutes] for minutes in MINUTES)
            values = np.array([gesture_heterogeneity(part, quantile=quantile) for part in parts])
            rows += zip(MINUTES, [name] * len(MINUTES), values / values[0] - 1, strict=True)
    return pd.DataFrame(rows, columns=["minutes", "summary", "change"])


@cached
def window_sensitivity(talks: Talks, ids: Sequence[str]) -> pd.DataFrame:
    """Return how well these talks keep their order when one choice at a time is changed."""
    recordings, rows = talks.recordings(), []
    for talk in ids:
        frames = recordings[talk]
        row = {"usual": gesture_heterogeneity(frames)}
        row |= {name: _or_nan(frames, change) for name, change in _WINDOWS.items()}
        row["first half of the recording"] = _or_nan(frames.iloc[: len(frames) // 2], {})
        rows.append(row)
    values = pd.DataFrame(rows)
    return rank_agreement(values.pop("usual"), values)


def _or_nan(frames: pd.DataFrame, change: dict) -> float:
    try:
        return gesture_heterogeneity(frames, **change)
    except InputError:  # Shorter steps can take a very long recording over the limit.
        return np.nan
