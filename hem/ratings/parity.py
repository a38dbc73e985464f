"""How far rates differ between groups.

Labels are one column, which gives a float, or several, which give an array with a value each.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def _shaped(values: np.ndarray, labels: np.ndarray) -> Any:
    return values if labels.ndim > 1 else float(np.ravel(values)[0])


def parity_gap(labels: ArrayLike, *, in_group: ArrayLike) -> Any:
    """Return P(label = 1 | group) − P(label = 1 | everyone else).

    NaN if either side is empty.

    Examples
    --------
    >>> parity_gap([1, 1, 1, 0], in_group=[True, True, False, False])
    0.5
    """
    values, inside = np.asarray(labels, dtype=float), np.asarray(in_group, dtype=bool)
    if inside.all() or not inside.any():
        return _shaped(np.full(values.shape[1:], np.nan), values)
    return _shaped(values[inside].mean(axis=0) - values[~inside].mean(axis=0), values)


def spd(labels: ArrayLike, *, in_group: ArrayLike) -> Any:
    """Return the statistical parity difference: the size of `parity_gap`.

    Examples
    --------
    >>> spd([1, 0, 1, 1], in_group=[True, True, False, False])
    0.5
    """
    return abs(parity_gap(labels, in_group=in_group))


def noise_floor(*, in_group: ArrayLike, rate: ArrayLike = 0.5) -> Any:
    """Return the SPD to expect from labels that ignore the group and are 1 at this rate.

    It is √(2/π) · √(rate (1 − rate) (1/n₁ + 1/n₀)), the mean size of a normal gap.

    Examples
    --------
    >>> round(noise_floor(in_group=[True] * 200 + [False] * 200), 3)
    0.04
    """
    inside, rates = np.asarray(in_group, dtype=bool), np.asarray(rate, dtype=float)
    pairs = inside.sum() * (~inside).sum()
    floor = np.sqrt(2 / np.pi * rates * (1 - rates) * (inside.size / pairs if pairs else np.nan))
    return floor if rates.ndim else float(floor)


def cv_prob(
    labels: ArrayLike, *, groups: ArrayLike, min_size: int = 1, corrected: bool = False
) -> Any:
    """Return the standard deviation of the groups' rates (ddof 1, unweighted) over their mean.

    NaN with under two groups, or if no label is 1.

    Parameters
    ----------
    min_size
        Leave out smaller groups.
    corrected
        Subtract from the variance what sampling alone adds to it: the mean over groups of
        rate (1 − rate) / (n − 1), after Lum, Zhang and Bower (2022). A group of one has no
        such estimate and is left out. A negative variance counts as 0.

    Examples
    --------
    >>> round(cv_prob([1, 1, 1, 0], groups=["a", "a", "b", "b"]), 4)
    0.4714
    """
    values = np.asarray(labels, dtype=float)
    by_group = pd.DataFrame(values).groupby(np.asarray(groups), dropna=False)
    rates = by_group.mean().where(by_group.count() >= min_size).to_numpy()
    return _shaped(cv_of_rates(rates, by_group.count().to_numpy() if corrected else None), values)


@np.errstate(invalid="ignore", divide="ignore")
def cv_of_rates(rates: np.ndarray, sizes: np.ndarray | None = None) -> np.ndarray:
    """Return `cv_prob` of each column of rates, passing over NaN. With `sizes`, it is corrected."""
    noise = 0 * rates if sizes is None else rates * (1 - rates) / (sizes - 1)
    kept = np.isfinite(noise)
    n = kept.sum(axis=0)
    mean = rates.sum(axis=0, where=kept) / n
    variance = ((rates - mean) ** 2 / (n - 1) - noise / n).sum(axis=0, where=kept)
    return np.sqrt(variance.clip(min=0)) / mean
