"""The estimates behind the claims: ratings against HEM, HEM by group, and gaps at equal HEM."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from hem.datasets.talks import Talks
from hem.groups import MIN_GROUP, group_key
from hem.ratings.intervals import t_quantile
from hem.ratings.regression import Design
from hem.ratings.table import Roles, tidy_ratings

OVERALL = "(overall)"
MEASURED, ADJUSTED = "as measured", "other things equal"
_TALKS_A_TOPIC, _MAX_TOPICS = 10, 200


def _standard(values: Any) -> Any:
    return (values - values.mean()) / values.std()


def overall_rating(talks: Talks) -> pd.Series:
    """Return the mean of the standardised ratings with the bad ones turned round, standardised."""
    signs = [1 if rating in talks.positive else -1 for rating in talks.studied]
    return _standard((_standard(talks.shares[talks.studied]) * signs).mean(axis=1)).rename(OVERALL)


def topics(talks: Talks) -> pd.DataFrame:
    """Return a column of 0 and 1 for each common keyword: at most one for every ten talks."""
    if "keywords" not in talks.table:
        return talks.table[[]]
    keywords = talks.table["keywords"].fillna("").str.split(";").explode().map(group_key)
    uses = keywords[keywords != ""].value_counts().sort_index()
    most = min(len(talks) // _TALKS_A_TOPIC, _MAX_TOPICS)
    common = keywords[keywords.isin(uses[uses >= _TALKS_A_TOPIC].nlargest(most).index)]
    flags = pd.get_dummies(common, prefix="keyword").groupby(level=0).max()
    return flags.reindex(talks.table.index, fill_value=False).astype(float)


def _coefficients(
    talks: Talks, outcomes: pd.DataFrame, cause: pd.Series, level: float, *held: pd.DataFrame
) -> pd.DataFrame:
    """Return the coefficient of `cause` for each outcome, with an interval clustered by person.

    `held` are the numbers and the categories to hold equal. NaN where too few people are left.
    """
    people, (numbers, categories) = talks.table["speaker"], held or [outcomes[[]]] * 2
    found = pd.DataFrame(np.nan, index=outcomes.columns, columns=["value", "low", "high"])
    known = pd.concat([outcomes, cause, numbers], axis=1).notna().all(axis=1)
    sides = [cause, ~cause] if cause.dtype == bool else [known]
    if min(people[known & side].nunique() for side in sides) >= MIN_GROUP:
        y, x, equal = (
            part[known].to_numpy(float) for part in (outcomes, cause.to_frame(), numbers)
        )
        codes = list(categories[known].to_numpy().T)
        design = Design(people[known].to_numpy(), None, codes, equal, between=None)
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
    keywords, models = topics(talks), {MEASURED: (ratings[[]], ratings[[]])}
    if talks.covariates or keywords.shape[1]:
        roles = Roles(talks.studied, list(talks.attributes), count="", **talks.controls)
        typed = tidy_ratings(talks.table, roles)
        models[ADJUSTED] = typed.numbers.join(keywords), typed.categories
    level, found = 1 - 0.05 / (2 * talks.hem.shape[1]), {}
    for (metric, z), model in product(_standard(talks.hem).items(), models):
        numbers, codes = models[model]
        found[metric, model, "slope"] = _coefficients(talks, ratings, z, level, numbers, codes)
        numbers = pd.concat([z, numbers], axis=1)
        found[metric, model, "bend"] = _coefficients(talks, ratings, z**2, level, numbers, codes)
    return pd.concat(found, names=["metric", "model", "term", "rating"]).reset_index()


def hem_differences(talks: Talks) -> pd.DataFrame:
    """Return how each reference group's HEM differs from the rest's, in standard deviations.

    The aspect "centre" compares the means, and "spread" the mean distances from each side's own
    median. The intervals are 90% ones, as two one-sided tests at the 5% level need.
    """
    found = {}
    for attribute, (metric, z) in product(talks.attributes, _standard(talks.hem).items()):
        inside = (talks.table[attribute] == talks.attributes[attribute]).astype(bool)
        spread = (z - z.groupby(inside).transform("median")).abs()
        aspects = pd.DataFrame({"centre": z, "spread": spread})
        found[attribute, metric] = _coefficients(talks, aspects, inside, 0.9)
    return pd.concat(found, names=["attribute", "metric", "aspect"]).reset_index()


def stepwise_gaps(talks: Talks, *, seed: int = 0) -> pd.DataFrame:
    """Return each reference group's gap in each outcome, as ever more is `held_equal`."""
    keywords, controls = topics(talks), talks.controls
    quality, covariates = [*talks.hem, *controls["quality"]], controls["covariates"]
    steps: dict[str, dict[str, Any]] = {"HEM": {"quality": list(talks.hem)}}
    if talks.covariates:
        steps["+ covariates"] = {"quality": quality, "covariates": covariates}
    if keywords.shape[1]:
        steps["+ keywords"] = {"quality": quality, "covariates": [*covariates, *keywords]}
    keys, ends = ["outcome", "attribute", "group"], ["gap", "low", "high", "verdict"]
    audit = partial(talks.audit, keywords, sides=True, random_state=seed)
    found = {"nothing": audit().gaps[keys + ends]}
    for step, held in steps.items():
        # Adjusted gaps come from regressions, so the permutations can be few.
        gaps = audit(**held, n_resamples=99).gaps
        found[step] = gaps[keys].assign(**{end: gaps[f"adjusted_{end}"] for end in ends})
    gaps = pd.concat(found, names=["held_equal", None]).reset_index("held_equal")
    return gaps[gaps["group"] == gaps["attribute"].map(talks.attributes)].reset_index(drop=True)
