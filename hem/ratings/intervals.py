"""95% intervals for means, rates and gaps, where one person may account for several rows."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from hem.groups import MIN_GROUP


class Estimate(NamedTuple):
    """Values with the ends of their intervals, one for each outcome."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


class Sums(NamedTuple):
    """Each person's total and number of values: a row a person, a column an outcome."""

    totals: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, person: np.ndarray) -> Self:
        """Sum the rows of `values` by `person`, a code from 0. Blanks are not counted."""
        known = ~np.isnan(values)
        totals = [np.bincount(person, column) for column in np.where(known, values, 0).T]
        counts = [np.bincount(person, column) for column in known.T]
        return cls(np.array(totals).T, np.array(counts).T)

    def take(self, people: np.ndarray) -> "Sums":
        return Sums(self.totals[people], self.counts[people])

    @property
    def people(self) -> np.ndarray:
        return np.count_nonzero(self.counts, axis=0)


def is_binary(values: np.ndarray) -> np.ndarray:
    """Return whether each column holds only 0, 1 and blanks."""
    return ((values == 0) | (values == 1) | np.isnan(values)).all(axis=0)


def t_quantile(degrees: np.ndarray | float, level: float = 0.95) -> np.ndarray:
    """Return the multiple of a standard error that makes a two-sided interval."""
    return stdtrit(degrees, (1 + level) / 2)


@np.errstate(invalid="ignore", divide="ignore")
def mean_interval(sums: Sums, binary: np.ndarray) -> Estimate:
    """Return each outcome's mean and interval. NaN for under five people.

    The variance is clustered by person (CR2). A numeric outcome gets Student's interval. A binary
    one gets Wilson's, on the number of independent rows that would be as precise.
    """
    n, people = sums.counts.sum(axis=0), sums.people
    mean = np.where(people >= MIN_GROUP, sums.totals.sum(axis=0) / n, np.nan)
    residuals = sums.totals - sums.counts * mean
    variance = (residuals**2 / (1 - sums.counts / n)).sum(axis=0) / n**2
    t = t_quantile(people - 1)
    margin = t * np.sqrt(variance)

    spread = mean * (1 - mean)
    as_precise = n * spread / (n - 1) / variance * (t_quantile(n - 1) / t) ** 2
    size = np.where(spread > 0, np.minimum(as_precise, n), people)
    pull = ndtri(0.975) ** 2 / size
    centre = (mean + pull / 2) / (1 + pull)
    half = np.sqrt(pull * spread + pull**2 / 4) / (1 + pull)
    low = np.where(binary, np.clip(centre - half, 0, mean), mean - margin)
    high = np.where(binary, np.clip(centre + half, mean, 1), mean + margin)
    return Estimate(mean, low, high)


def gap_interval(group: Estimate, rest: Estimate) -> Estimate:
    """Return the difference of two independent estimates, with Newcombe's interval."""
    gap = group.value - rest.value
    below = np.hypot(group.value - group.low, rest.high - rest.value)
    above = np.hypot(group.high - group.value, rest.value - rest.low)
    return Estimate(gap, gap - below, gap + above)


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
    numbers = values.to_numpy(dtype=float)
    binary = is_binary(numbers)
    cells = pd.concat(by, axis=1).reindex(values.index)
    people = np.arange(len(values)) if speakers is None else speakers[values.index].to_numpy()
    parts = []
    for cell, rows in cells.reset_index(drop=True).groupby(list(cells), observed=True):
        sums = Sums.of(numbers[rows.index], pd.factorize(people[rows.index])[0])
        mean, low, high = mean_interval(sums, binary)
        n = sums.counts.sum(axis=0).astype(int)
        found = {"outcome": values.columns, "n": n, "mean": mean, "low": low, "high": high}
        parts.append(pd.DataFrame(dict(zip(cells, cell, strict=True)) | found))
    return pd.concat(parts, ignore_index=True)
