"""Permutation tests of gaps, which deal the group labels to people at random."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.fft import irfft, next_fast_len, rfft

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
def _gap_and_statistic(
    inside: np.ndarray, outside: np.ndarray, everyone: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    means, own_variance, pooled_variance = [], 0, 0
    for total, n, squares, products, weights in (inside, outside):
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


def content_order(columns: pd.DataFrame) -> np.ndarray:
    """Return an order of the rows that depends on their values alone.

    It depends on the first column most, so that adding columns leaves that one's order as it is.
    """
    first, whole = (
        pd.util.hash_pandas_object(part, index=False).to_numpy()
        for part in (columns.iloc[:, 0], columns)
    )
    return np.argsort(first >> 32 << 32 | whole >> 32)


class _Deals:
    """Random deals of the groups to people, and the sums that each deal gives a group.

    Every rotation of a shuffled list of people is itself a random shuffle, and one correlation
    gives a group's sums under all rotations at once. So the cost hardly depends on their number.
    """

    def __init__(self, group: np.ndarray, n_resamples: int, rng: np.random.Generator) -> None:
        self.n_resamples, self.turns = n_resamples, min(n_resamples, len(group))
        shuffles = rng.permuted(np.tile(np.sort(group), (-(-n_resamples // self.turns), 1)), axis=1)
        self.labels = np.hstack([shuffles, shuffles[:, : self.turns - 1]])
        self.length = next_fast_len(self.labels.shape[1], real=True)
        self.sizes = np.bincount(group)
        self.spectrum = lru_cache(2)(lambda code: rfft(self.labels == code, self.length))

    def summing(self, moments: np.ndarray) -> Callable[[int], np.ndarray]:
        """Return a function from a group to the sums of each row of `moments` in every deal."""
        # Where each person has one value, the last two moments repeat the first two.
        source = [0, 1, 2, 0, 1] if moments[1].max() <= 1 else list(range(5))
        varying = [row for row in set(source) if np.ptp(moments[row]) > 0]
        spectrum = rfft(moments[varying], self.length).conj()[:, None]

        def sums(code: int) -> np.ndarray:
            found = np.repeat(moments[:, :1] * self.sizes[code], self.n_resamples, axis=1)
            turned = irfft(spectrum * self.spectrum(code), self.length)[..., : self.turns]
            found[varying] = turned.reshape(-1, len(self.labels) * self.turns)[
                :, : self.n_resamples
            ]
            return found[source]

        return sums


def permutation_tests(
    sums: Sums,
    group: np.ndarray,
    tested: np.ndarray,
    reference: int | None,
    n_resamples: int,
    rng: np.random.Generator,
) -> Tests:
    """Test each group on each outcome, where `tested` says so; NaN elsewhere.

    Parameters
    ----------
    group
        Each person's group, as a code from 0.
    reference
        The code of the group to compare with, or None for everyone else.
    """
    # Single precision, so that the last bit of a mean cannot change a person's place.
    order = content_order(pd.DataFrame(np.hstack([sums.totals, sums.counts]).astype(np.float32)))
    group, deals = group[order], _Deals(group, n_resamples, rng)
    mirrored = len(tested) == 2 and reference is None
    observed, floor = np.zeros(tested.shape), np.zeros(tested.shape)
    null = np.zeros((*tested.shape, n_resamples))
    for outcome in np.flatnonzero(tested.any(axis=0)):
        moments = _moments(sums.totals[order, outcome], sums.counts[order, outcome])
        everyone, dealt = moments.sum(axis=1, keepdims=True), deals.summing(moments)
        theirs = (
            None
            if reference is None
            else (moments @ (group == reference)[:, None], dealt(reference))
        )
        for code in [0] if mirrored else np.flatnonzero(tested[:, outcome]).tolist():
            own = moments @ (group == code)[:, None], dealt(code)
            other = theirs or (everyone - own[0], everyone - own[1])
            place = (slice(None) if mirrored else code, outcome)
            observed[place] = _gap_and_statistic(own[0], other[0], everyone)[1][0]
            gaps, null[place] = _gap_and_statistic(own[1], other[1], everyone)
            floor[place] = np.nanmean(np.abs(gaps))
    p = ((null >= observed[..., None] - _TIE).sum(axis=-1) + 1) / (n_resamples + 1)
    family = _step_down(observed.ravel(), null.reshape(-1, n_resamples)).reshape(tested.shape)
    return Tests(*(np.where(tested, values, np.nan) for values in (p, family, floor)))
