"""95% intervals for means, rates and gaps, where one person may account for several rows."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from hem.groups import MIN_GROUP, indicator, person_codes


class Estimate(NamedTuple):
    """Values with the ends of their intervals, one for each outcome."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    people: np.ndarray


class Sums(NamedTuple):
    """Each person's total and number of values: a row a person, a column an outcome."""

    totals: np.ndarray
    counts: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, person: np.ndarray, *, once: bool = False) -> Self:
        """Sum the rows of `values` by `person`, a code from 0. Blanks are not counted.

        With `once`, each person has one value: the mean of their rows.
        """
        known, by_person = ~np.isnan(values), indicator(person)
        totals, rows = by_person @ np.where(known, values, 0), by_person @ known
        return (
            cls(totals / rows.clip(min=1), rows.clip(max=1), rows)
            if once
            else cls(totals, rows, rows)
        )

    def take(self, people: np.ndarray) -> "Sums":
        return Sums(*(part[people] for part in self))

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
    size = np.where(spread > 0, np.minimum(as_precise, sums.rows.sum(axis=0)), people)
    pull = ndtri(0.975) ** 2 / size
    centre = (mean + pull / 2) / (1 + pull)
    half = np.sqrt(pull * spread + pull**2 / 4) / (1 + pull)
    low = np.where(binary, np.clip(centre - half, 0, mean), mean - margin)
    high = np.where(binary, np.clip(centre + half, mean, 1), mean + margin)
    return Estimate(mean, low, high, people)


@np.errstate(invalid="ignore", divide="ignore")
def gap_interval(own: Estimate, other: Estimate, binary: np.ndarray) -> dict[str, np.ndarray]:
    """Return the difference of two independent estimates, with Newcombe's or Welch's interval."""
    gap = own.value - other.value
    variances = [((e.high - e.value) / t_quantile(e.people - 1)) ** 2 for e in (own, other)]
    noise = variances[0] ** 2 / (own.people - 1) + variances[1] ** 2 / (other.people - 1)
    welch = np.nan_to_num(t_quantile(sum(variances) ** 2 / noise)) * np.sqrt(sum(variances))
    below = np.where(binary, np.hypot(own.value - own.low, other.high - other.value), welch)
    above = np.where(binary, np.hypot(own.high - own.value, other.value - other.low), welch)
    return {"gap": gap, "low": gap - below, "high": gap + above}


@np.errstate(invalid="ignore", divide="ignore")
def ratio_interval(own: Estimate, other: Estimate) -> dict[str, np.ndarray]:
    """Return the ratio of two rates, with Newcombe's interval on a log scale. NaN over zero."""
    ratio = own.value / np.where(other.value > 0, other.value, np.nan)
    below = np.hypot(np.log(own.value / own.low), np.log(other.high / other.value))
    above = np.hypot(np.log(own.high / own.value), np.log(other.value / other.low))
    return {
        "impact_ratio": ratio,
        "ratio_low": np.where(ratio == 0, 0, ratio * np.exp(-below)),
        "ratio_high": np.where(ratio == 0, own.high / other.low, ratio * np.exp(above)),
    }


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
    people = np.arange(len(values)) if speakers is None else person_codes(speakers[values.index])[0]
    parts = []
    for cell, rows in cells.reset_index(drop=True).groupby(list(cells), observed=True):
        sums = Sums.of(numbers[rows.index], pd.factorize(people[rows.index])[0])
        mean, low, high, _ = mean_interval(sums, binary)
        n = sums.counts.sum(axis=0).astype(int)
        found = {"outcome": values.columns, "n": n, "mean": mean, "low": low, "high": high}
        parts.append(pd.DataFrame(dict(zip(cells, cell, strict=True)) | found))
    return pd.concat(parts, ignore_index=True)
