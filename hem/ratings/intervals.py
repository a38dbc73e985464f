"""95% intervals for means, rates and gaps, where one person may account for several rows."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from hem.groups import MIN_GROUP, indicator, pair_codes, per_code, person_codes


class Estimate(NamedTuple):
    """Means or rates with their intervals: a row for each side, and a column for each outcome."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    people: np.ndarray
    rows: np.ndarray
    selected: np.ndarray
    """How many got a yes. NaN unless each person has just a yes or a no."""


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
    def means(self, sides: Iterable[np.ndarray], binary: np.ndarray, hide: np.ndarray) -> Estimate:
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
        selected = np.where(binary & is_binary(self.totals) & is_binary(self.counts), total, np.nan)
        return Estimate(mean, low, high, people.astype(int), rows.astype(int), selected)


def is_binary(values: np.ndarray) -> np.ndarray:
    """Return whether each column holds only 0, 1 and blanks."""
    return ((values == 0) | (values == 1) | np.isnan(values)).all(axis=0)


def t_quantile(degrees: np.ndarray | float, level: float = 0.95) -> np.ndarray:
    """Return the multiple of a standard error that makes a two-sided interval."""
    return stdtrit(degrees, (1 + level) / 2)


@np.errstate(invalid="ignore", divide="ignore")
def gap_interval(own: Estimate, other: Estimate, binary: np.ndarray) -> np.ndarray:
    """Return the difference of two independent estimates, with Newcombe's or Welch's interval."""
    variances = [((e.high - e.value) / t_quantile(e.people - 1)) ** 2 for e in (own, other)]
    noise = variances[0] ** 2 / (own.people - 1) + variances[1] ** 2 / (other.people - 1)
    welch = np.nan_to_num(t_quantile(sum(variances) ** 2 / noise)) * np.sqrt(sum(variances))
    below = np.where(binary, np.hypot(own.value - own.low, other.high - other.value), welch)
    above = np.where(binary, np.hypot(own.high - own.value, other.value - other.low), welch)
    return own.value - other.value + np.array([0 * below, -below, above])


@np.errstate(invalid="ignore", divide="ignore")
def ratio_interval(own: Estimate, other: Estimate) -> np.ndarray:
    """Return the ratio of two rates, with Newcombe's interval on a log scale. NaN over zero."""
    ratio = own.value / np.where(other.value > 0, other.value, np.nan)
    below = np.hypot(np.log(own.value / own.low), np.log(other.high / other.value))
    above = np.hypot(np.log(own.high / own.value), np.log(other.value / other.low))
    ends = ratio, ratio * np.exp(-below), ratio * np.exp(above)
    return np.where(ratio == 0, [ratio, ratio, own.high / other.low], ends)


def means_by(
    values: pd.DataFrame, by: Sequence[pd.Series], *, speakers: pd.Series | None = None
) -> pd.DataFrame:
    """Return each column's mean or rate, with its interval, in each cell that `by` makes.

    Cells of under five people keep their `n`, and have NaN for the rest.

    Examples
    --------
    >>> labels = pd.DataFrame({"liked": [1, 1, 1, 0, 0, 1]})
    >>> means_by(labels, [pd.Series(list("aaaaab"), name="group")]).round(2)
      group outcome  n  mean   low  high
    0     a   liked  5   0.6  0.23  0.88
    1     b   liked  1   NaN   NaN   NaN
    """
    keys = pd.concat(by, axis=1).reindex(values.index).dropna()
    numbers = values.loc[keys.index].to_numpy(dtype=float)
    person = np.arange(len(keys)) if speakers is None else person_codes(speakers[keys.index])[0]
    cells = keys.groupby(list(keys), observed=True).size().index.to_frame(index=False)
    cell = keys.groupby(list(keys), observed=True).ngroup().to_numpy()
    member = pair_codes(cell, person)
    sides = per_code(member, cell) == np.arange(len(cells))[:, None]
    found = Sums.of(numbers, member).means(sides, is_binary(numbers), np.array(False))
    mean, low, high, _, n, _ = map(np.ravel, found)
    table = cells.merge(pd.Series(values.columns, name="outcome"), "cross")
    return table.assign(n=n, mean=mean, low=low, high=high)
