"""Permutation tests of gaps, which deal the group labels to people at random."""

import numpy as np
import pandas as pd
from scipy.fft import irfft, next_fast_len, rfft

from hem.ratings.intervals import Sums, Table

_TIE = 1e-7  # The Fourier transform rounds; an equal statistic must still count as equal.


def content_order(columns: np.ndarray) -> np.ndarray:
    """Order rows by their values: by the first column most, so that others leave its order be."""
    first = pd.util.hash_array(columns[:, 0])
    whole = pd.util.hash_pandas_object(pd.DataFrame(columns, copy=False), index=False).to_numpy()
    return np.argsort(first >> 32 << 32 | whole >> 32)


def _step_down(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Return Westfall and Young's p-values, which allow for every test in the family."""
    order = np.argsort(observed)
    exceeded = (np.maximum.accumulate(null[order]) >= observed[order, None] - _TIE).sum(axis=1)
    corrected = np.maximum.accumulate(exceeded[::-1])[::-1]
    return (corrected[np.argsort(order)] + 1) / (null.shape[1] + 1)


@np.errstate(invalid="ignore", divide="ignore")
def permutation_tests(
    sums: Sums, group: np.ndarray, tested: np.ndarray, reference: int | None, deals: int, seed: int
) -> Table:
    """Return the noise floor, p and corrected p of each `tested` group and outcome; else NaN.

    Every rotation of a shuffled list of people is itself a random shuffle, and one correlation
    gives a group's sums under all rotations at once. So the cost hardly depends on `deals`.
    """
    rng = np.random.default_rng(seed)
    # Single precision, so that the last bit of a mean cannot change a person's place.
    order = content_order(np.hstack([sums.totals, sums.counts], dtype=np.float32))
    order = rng.permutation(order)  # Were alike people neighbours, so would be the rotations' sums.
    turns = min(deals, len(group))
    shuffles = rng.permuted(np.tile(np.sort(group), (-(-deals // turns), 1)), axis=1)
    shuffles = np.hstack([shuffles, shuffles[:, : turns - 1]])
    length = next_fast_len(shuffles.shape[1], real=True)

    def group_sums(moments: np.ndarray, spectrum: np.ndarray, code: int) -> np.ndarray:
        """Return a group's sums as they are, and then under each deal."""
        turned = irfft(spectrum * rfft(shuffles == code, length), length)[..., :turns]
        # Where each person has one value, the last two moments repeat the first two.
        dealt = np.resize(turned, (len(moments), turned[0].size))[:, :deals]
        return np.column_stack([moments @ (group[order] == code), dealt])

    statistics, floor = np.zeros((*tested.shape, 1 + deals)), np.full(tested.shape, np.nan)
    for outcome in np.flatnonzero(tested.any(axis=0)):
        totals, counts = sums.totals[order, outcome], sums.counts[order, outcome]
        totals = totals - counts * totals.sum() / counts.sum()
        # What each person adds to a side's mean and to its clustered variance.
        moments = np.array([totals, counts, totals**2, totals * counts, counts**2])
        everyone = moments.sum(axis=1, keepdims=True)
        spectrum = rfft(moments[: 3 if counts.max() <= 1 else 5], length).conj()[:, None]
        theirs = None if reference is None else group_sums(moments, spectrum, reference)
        for code in np.flatnonzero(tested[:, outcome]).tolist():
            own = group_sums(moments, spectrum, code)
            sides = own, everyone - own if theirs is None else theirs
            total, n, squares, products, weights = np.stack(sides, axis=1)
            mean = total / np.where(n > 0.5, n, np.nan)
            # The sides' own variances guard against unequal spread, the pooled one against a
            # small group whose values all happen to be equal.
            variances = ((squares - 2 * mean * products + mean**2 * weights) / n**2).sum(axis=0)
            pooled, gap = (everyone[2] / everyone[1] / n).sum(axis=0), np.abs(mean[0] - mean[1])
            statistics[code, outcome] = np.nan_to_num(gap / np.sqrt(np.maximum(variances, pooled)))
            floor[code, outcome] = np.nanmean(gap[1:])
    observed, null = statistics[..., 0], statistics[..., 1:]
    p = ((null >= observed[..., None] - _TIE).sum(axis=-1) + 1) / (deals + 1)
    family = _step_down(observed.ravel(), null.reshape(-1, deals)).reshape(tested.shape)
    p, family = np.where(tested, [p, family], np.nan)
    return {"noise_floor": floor, "p": p, "p_corrected": family}
