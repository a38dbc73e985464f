"""Permutation tests of gaps, which deal the group labels to people at random."""

from typing import NamedTuple

import numpy as np
from numpy.fft import irfft, rfft

from hem.ratings.intervals import Sums

_TIE = 1e-7  # The Fourier transform rounds; an equal statistic must still count as equal.


class Tests(NamedTuple):
    """A row for each group and a column for each outcome."""

    p: np.ndarray
    p_family: np.ndarray
    noise_floor: np.ndarray


def _moments(totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return what each person adds to a side's mean and to its clustered variance."""
    centred = totals - counts * totals.sum() / counts.sum()
    return np.array([centred, counts, centred**2, centred * counts, counts**2])


@np.errstate(invalid="ignore", divide="ignore")
def _gap_and_statistic(inside: np.ndarray, everyone: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means, own_variance, pooled_variance = [], 0, 0
    for total, n, squares, products, weights in (inside, everyone[:, None] - inside):
        n = np.where(n > 0.5, n, np.nan)
        mean = total / n
        means.append(mean)
        own_variance += (squares - 2 * mean * products + mean**2 * weights) / n**2
        pooled_variance += everyone[2] / everyone[1] / n
    gap = means[0] - means[1]
    # The sides' own variances guard against unequal spread, the pooled one against a small
    # group whose values all happen to be equal.
    return gap, np.nan_to_num(np.abs(gap) / np.sqrt(np.maximum(own_variance, pooled_variance)))


def _step_down(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Return Westfall and Young's p-values, which allow for every test in the family."""
    order = np.argsort(observed)
    largest = np.maximum.accumulate(null[order], axis=0)
    exceeded = (largest >= observed[order, None] - _TIE).sum(axis=1)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(exceeded[::-1])[::-1]
    return (corrected + 1) / (null.shape[1] + 1)


def permutation_tests(
    sums: Sums, group: np.ndarray, tested: np.ndarray, n_resamples: int, rng: np.random.Generator
) -> Tests:
    """Test each group against the rest on each outcome, where `tested` says so; NaN elsewhere.

    Every rotation of a shuffled list of people is itself a random shuffle, and one circular
    correlation gives a group's sums under all rotations at once. So the cost hardly depends on
    `n_resamples`.

    Parameters
    ----------
    group
        Each person's group, as a code from 0.
    """
    n_people = len(group)
    shuffles = rng.permuted(np.tile(group, (-(-n_resamples // n_people), 1)), axis=1)
    observed, floor = np.zeros(tested.shape), np.zeros(tested.shape)
    null = np.zeros((*tested.shape, n_resamples))
    for outcome in np.flatnonzero(tested.any(axis=0)):
        moments = _moments(sums.totals[:, outcome], sums.counts[:, outcome])
        everyone, spectrum = moments.sum(axis=1), rfft(moments)[:, None]
        for code in np.flatnonzero(tested[:, outcome]):
            actual = moments[:, group == code].sum(axis=1, keepdims=True)
            rotated = irfft(spectrum * rfft(shuffles == code), n_people).reshape(len(moments), -1)
            gaps, null[code, outcome] = _gap_and_statistic(rotated[:, :n_resamples], everyone)
            observed[code, outcome] = _gap_and_statistic(actual, everyone)[1][0]
            floor[code, outcome] = np.nanmean(np.abs(gaps))
    p = ((null >= observed[..., None] - _TIE).sum(axis=-1) + 1) / (n_resamples + 1)
    family = _step_down(observed.ravel(), null.reshape(-1, n_resamples)).reshape(tested.shape)
    return Tests(*(np.where(tested, values, np.nan) for values in (p, family, floor)))
