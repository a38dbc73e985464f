"""95% intervals and permutation tests of gaps, where one person may account for several rows."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.fft import irfft, next_fast_len, rfft
from scipy.special import ndtri, stdtrit

from hem.groups import MIN_GROUP, indicator, pair_codes, per_code, person_codes

Flags = np.ndarray | bool
Table = dict[str, Any]  # Arrays with a row for each group and a column for each outcome.
_TIE = 1e-7  # The Fourier transform rounds; an equal statistic must still count as equal.


def long_table(tables: list[Table]) -> Table:
    """Return tables as one, of flat columns with a row for each outcome and group."""
    full = [np.broadcast_arrays(*table.values()) for table in tables]
    columns = (np.concatenate([part.ravel("F") for part in p]) for p in zip(*full, strict=True))
    return dict(zip(tables[0], columns, strict=True))


class Rates(NamedTuple):
    """Means or rates of `n` rows, under the names that they have in an audit."""

    n: np.ndarray
    people: np.ndarray
    selected: np.ndarray  # How many got a yes. NaN unless each person has just a yes or a no.
    rate: np.ndarray
    rate_low: np.ndarray
    rate_high: np.ndarray


class Sums(NamedTuple):
    """Each person's total, and number of values and rows: a row a person, a column an outcome."""

    totals: np.ndarray
    counts: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, person: np.ndarray, *, once: bool = False) -> Self:
        """Sum `values` by `person`, passing over blanks. With `once`, take each person's mean."""
        known, by_person = ~np.isnan(values), indicator(person)
        totals, rows = by_person @ np.where(known, values, 0), by_person @ known
        if once:
            return cls(totals / rows.clip(min=1), rows.clip(max=1), rows)
        return cls(totals, rows, rows)

    @np.errstate(invalid="ignore", divide="ignore")
    def rates(self, sides: Iterable[np.ndarray], binary: Flags, hide: Flags) -> Rates:
        """Return the means of some sets of people. NaN for under five, and for those to `hide`.

        The variance is clustered by person (CR2). A numeric outcome gets Student's interval. A
        binary one gets Wilson's, on the number of independent rows that would be as precise.
        """

        def moments(side: np.ndarray) -> tuple[np.ndarray, ...]:
            totals, counts, rows = (part.compress(side, axis=0) for part in self)
            total, n = totals.sum(axis=0), counts.sum(axis=0)
            squares = ((totals - counts * total / n) ** 2 / (1 - counts / n)).sum(axis=0)
            return total, n, squares / n**2, np.count_nonzero(counts, axis=0), rows.sum(axis=0)

        total, n, variance, people, rows = np.swapaxes([moments(side) for side in sides], 0, 1)
        total = np.where((people < MIN_GROUP) | hide, np.nan, total)
        mean, t = total / n, t_quantile(people - 1)
        spread = mean * (1 - mean)
        as_precise = n * spread / (n - 1) / variance * (t_quantile(n - 1) / t) ** 2
        pull = ndtri(0.975) ** 2 / np.where(spread > 0, np.minimum(as_precise, rows), people)
        centre = (mean + pull / 2) / (1 + pull)
        half = np.sqrt(pull * spread + pull**2 / 4) / (1 + pull)
        low = np.where(binary, np.clip(centre - half, 0, mean), mean - t * np.sqrt(variance))
        high = np.where(binary, np.clip(centre + half, mean, 1), mean + t * np.sqrt(variance))
        selected = np.where(is_binary(self.totals) & is_binary(self.counts) & binary, total, np.nan)
        return Rates(rows.astype(int), people.astype(int), selected, mean, low, high)


def is_binary(values: np.ndarray) -> np.ndarray:
    """Return whether each column holds only 0, 1 and blanks."""
    return ((values == 0) | (values == 1) | np.isnan(values)).all(axis=0)


def t_quantile(degrees: np.ndarray | float, level: float = 0.95) -> np.ndarray:
    """Return the multiple of a standard error that makes a two-sided interval."""
    return stdtrit(degrees, (1 + level) / 2)


@np.errstate(invalid="ignore", divide="ignore")
def compare(own: Rates, other: Rates, binary: Flags) -> Table:
    """Return the gap between independent means with Welch's interval, or rates with Newcombe's.

    Rates also get their ratio, with Newcombe's interval on a log scale.
    """
    a, a_low, a_high = own.rate, own.rate_low, own.rate_high
    b, b_low, b_high = other.rate, other.rate_low, other.rate_high
    variances = [((r.rate_high - r.rate) / t_quantile(r.people - 1)) ** 2 for r in (own, other)]
    noise = variances[0] ** 2 / (own.people - 1) + variances[1] ** 2 / (other.people - 1)
    welch = np.nan_to_num(t_quantile(sum(variances) ** 2 / noise)) * np.sqrt(sum(variances))
    ratio = np.where((b > 0) & binary, a / b, np.nan)
    lowest = ratio / np.exp(np.hypot(np.log(a / a_low), np.log(b_high / b)))
    highest = ratio * np.exp(np.hypot(np.log(a_high / a), np.log(b / b_low)))
    return {
        "gap": a - b,
        "low": a - b - np.where(binary, np.hypot(a - a_low, b_high - b), welch),
        "high": a - b + np.where(binary, np.hypot(a_high - a, b - b_low), welch),
        "impact_ratio": ratio,
        "ratio_low": np.where(ratio == 0, 0, lowest),
        "ratio_high": np.where(ratio == 0, a_high / b_low, highest),
    }


def means_by(values: pd.DataFrame, by: Sequence[pd.Series], *, speakers: pd.Series) -> pd.DataFrame:
    """Return `n`, `mean`, `low` and `high` for each column in each cell that `by` makes.

    The interval is clustered by speaker. A cell of under five people has only its `n`.
    """
    cells = values.groupby(list(by), observed=True)
    cell = cells.ngroup().fillna(-1).to_numpy(int) + 1  # Rows outside every cell come first.
    member = pair_codes(cell, person_codes(speakers[values.index])[0])
    sides = per_code(member, cell) == np.arange(1, cells.ngroups + 1)[:, None]
    numbers = values.to_numpy(float)
    n, _, _, mean, low, high = Sums.of(numbers, member).rates(sides, is_binary(numbers), False)
    table = cells.size().index.to_frame().merge(pd.Series(values.columns, name="outcome"), "cross")
    return table.assign(n=n.ravel(), mean=mean.ravel(), low=low.ravel(), high=high.ravel())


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
