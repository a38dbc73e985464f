"""How ratings depend on HEM, and HEM on the speaker's group."""

from itertools import product

import numpy as np
import pandas as pd

from hem.datasets.talks import Talks
from hem.groups import MIN_GROUP
from hem.ratings.intervals import t_quantile
from hem.ratings.regression import Design
from hem.ratings.table import Roles, tidy_ratings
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
    outcomes: pd.DataFrame,
    cause: pd.Series,
    people: pd.Series,
    numbers: pd.DataFrame,
    categories: pd.DataFrame,
    level: float,
) -> pd.DataFrame:
    """Return the coefficient of `cause` for each outcome, with an interval clustered by person.

    `numbers` and `categories` are held equal, and rows with a blank are left out. NaN where too
    few people are left.
    """
    found = pd.DataFrame(np.nan, index=outcomes.columns, columns=["value", "low", "high"])
    known = pd.concat([outcomes, cause, numbers], axis=1).notna().all(axis=1)
    sides = [cause, ~cause] if cause.dtype == bool else [known]
    if min(people[known & side].nunique() for side in sides) >= MIN_GROUP:
        y, x, held = (part[known].to_numpy(float) for part in (outcomes, cause.to_frame(), numbers))
        codes = list(categories[known].to_numpy().T)
        design = Design(people[known].to_numpy(), None, codes, held, between=None)
        value, error, degrees = design.slope(design.residuals(y), design.residuals(x))
        reach = t_quantile(degrees, level) * error
        found[:] = np.column_stack([value, value - reach, value + reach])
    return found


def shapes(talks: Talks) -> pd.DataFrame:
    """Return the slope and the bend of each rating, and of the overall one, against each metric.

    Both sides are standardised. The slope is that of a line, and the bend is the coefficient of
    HEM² in a parabola. Each comes as measured and, where the data has any, with the covariates
    and keywords held equal. The verdicts rest on two terms for each metric, and the intervals are
    widened for that number (Bonferroni), so that together they are right 95 times in 100.
    """
    ratings = _standard(talks.shares[talks.studied]).join(overall_rating(talks))
    table, keywords = talks.table, topics(talks)
    models = {MEASURED: (table[[]], table[[]])}
    if talks.covariates or keywords.shape[1]:
        roles = Roles(talks.studied, list(talks.attributes), count="", **talks.controls)
        typed = tidy_ratings(table, roles)
        models[ADJUSTED] = typed.numbers.join(keywords), typed.categories
    people, level, found = table["speaker"], 1 - 0.05 / (2 * talks.hem.shape[1]), {}
    for (metric, z), (model, (numbers, codes)) in product(
        _standard(talks.hem).items(), models.items()
    ):
        terms = {"slope": (z, numbers), "bend": (z**2, pd.concat([z, numbers], axis=1))}
        for term, (cause, held) in terms.items():
            found[metric, model, term] = _coefficients(ratings, cause, people, held, codes, level)
    return pd.concat(found, names=["metric", "model", "term", "rating"]).reset_index()


def hem_differences(talks: Talks) -> pd.DataFrame:
    """Return how each reference group's HEM differs from the rest's, in standard deviations.

    The aspect "centre" compares the means, and "spread" the mean distances from each side's own
    median. The intervals are 90% ones, as two one-sided tests at the 5% level need.
    """
    table, found = talks.table, {}
    people, nothing = table["speaker"], table[[]]
    for (attribute, reference), (metric, z) in product(
        talks.attributes.items(), _standard(talks.hem).items()
    ):
        inside = (table[attribute] == reference).astype(bool)
        spread = (z - z.groupby(inside).transform("median")).abs()
        aspects = pd.DataFrame({"centre": z, "spread": spread})
        found[attribute, metric] = _coefficients(aspects, inside, people, nothing, nothing, 0.9)
    return pd.concat(found, names=["attribute", "metric", "aspect"]).reset_index()
