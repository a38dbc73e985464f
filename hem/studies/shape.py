"""How ratings depend on HEM, and HEM on the speaker's group."""

from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from hem.datasets.talks import Talks
from hem.groups import MIN_GROUP
from hem.studies.adjustment import topics

OVERALL = "(overall)"
MEASURED, ADJUSTED = "as measured", "other things equal"


def _standard(values: pd.DataFrame) -> pd.DataFrame:
    return (values - values.mean()) / values.std()


def overall_rating(talks: Talks) -> pd.Series:
    """Return the mean of the standardised ratings with the bad ones turned round, standardised."""
    signs = [1 if rating in talks.positive else -1 for rating in talks.studied]
    mean = (_standard(talks.shares[talks.studied]) * signs).mean(axis=1)
    return _standard(mean.to_frame(OVERALL))[OVERALL]


def _coefficients(
    outcomes: pd.DataFrame, cause: pd.Series, held: pd.DataFrame, people: pd.Series, level: float
) -> pd.DataFrame:
    """Return the coefficient of `cause` for each outcome, with an interval clustered by person.

    Rows with a blank are left out. NaN where too few people or rows are left to estimate from.
    """
    found = pd.DataFrame(np.nan, index=outcomes.columns, columns=["value", "low", "high"])
    columns = np.column_stack([outcomes, cause, np.ones(len(cause)), held]).astype(float)
    known, width = ~np.isnan(columns).any(axis=1), outcomes.shape[1] + 1
    sides = [cause, ~cause] if cause.dtype == bool else [known]
    if min(people[known & side].nunique() for side in sides) < MIN_GROUP:
        return found

    # By Frisch and Waugh, what is held equal can be taken out first, for all outcomes at once.
    varying, fixed = columns[known, :width], columns[known, width:]
    weights, _, rank, _ = np.linalg.lstsq(fixed, varying, rcond=1e-9)
    residuals = varying - fixed @ weights
    left, alone = residuals[:, :-1], residuals[:, -1]
    free = len(alone) - rank - 1
    if free < 2 or alone.var() <= 1e-9 * varying[:, -1].var():
        return found
    value, reach = _slopes(left, alone, people[known].to_numpy(), free, (1 + level) / 2)
    found[:] = np.column_stack([value, value - reach, value + reach])
    return found


def _slopes(
    y: NDArray, x: NDArray, people: NDArray, free: int, quantile: float
) -> tuple[NDArray, NDArray]:
    """Return each column's slope on `x` through the origin, and half the width of its interval.

    The usual clustered interval is too narrow where a few people carry the fit, as they do for a
    bend. So this one leaves out each person in turn, counts only as many people as effectively
    carry the fit (Satterthwaite), and is never narrower than that of independent rows.
    """
    size = x @ x
    slopes = x @ y / size
    residuals = y - np.outer(x, slopes)
    sums = pd.DataFrame(x[:, None] * np.column_stack([residuals, x])).groupby(people).sum()
    pulls, weights = np.hsplit(sums.to_numpy() / size, [-1])
    jackknife = ((pulls / np.maximum(1 - weights, 1e-9)) ** 2).sum(axis=0) * (len(x) - 1) / free
    clustered = stats.t.ppf(quantile, 1 / (weights**2).sum()) * np.sqrt(jackknife)
    plain = stats.t.ppf(quantile, free) * np.sqrt((residuals**2).sum(axis=0) / free / size)
    return slopes, np.maximum(clustered, plain)


def shapes(talks: Talks) -> pd.DataFrame:
    """Return the slope and the bend of each rating, and of the overall one, against each metric.

    Both sides are standardised. The slope is that of a line, and the bend is the coefficient of
    HEM² in a parabola. Each comes as measured and, where the data has any, with the covariates
    and keywords held equal. The verdicts rest on two terms for each metric, and the intervals are
    widened for that number (Bonferroni), so that together they are right 95 times in 100.
    """
    ratings = _standard(talks.shares[talks.studied]).join(overall_rating(talks))
    others = talks.table[list(talks.covariates)].join(topics(talks))
    models = {MEASURED: others[[]]}
    if others.shape[1]:
        models[ADJUSTED] = _standard(pd.get_dummies(others).astype(float)).dropna(axis=1, how="all")
    people, level = talks.table["speaker"], 1 - 0.05 / (2 * talks.hem.shape[1])
    found = {}
    for (metric, z), (model, held) in product(_standard(talks.hem).items(), models.items()):
        found[metric, model, "slope"] = _coefficients(ratings, z, held, people, level)
        with_line = pd.concat([z, held], axis=1)
        found[metric, model, "bend"] = _coefficients(ratings, z**2, with_line, people, level)
    return pd.concat(found, names=["metric", "model", "term", "rating"]).reset_index()


def hem_differences(talks: Talks) -> pd.DataFrame:
    """Return how each reference group's HEM differs from the rest's, in standard deviations.

    The aspect "centre" compares the means, and "spread" the mean distances from each side's own
    median. The intervals are 90% ones, as two one-sided tests at the 5% level need.
    """
    table, found = talks.table, {}
    for (attribute, reference), (metric, z) in product(
        talks.attributes.items(), _standard(talks.hem).items()
    ):
        inside = (table[attribute] == reference).astype(bool)
        spread = (z - z.groupby(inside).transform("median")).abs()
        aspects = pd.DataFrame({"centre": z, "spread": spread})
        found[attribute, metric] = _coefficients(aspects, inside, table[[]], table["speaker"], 0.9)
    return pd.concat(found, names=["attribute", "metric", "aspect"]).reset_index()
