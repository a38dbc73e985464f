"""The estimates behind the claims: ratings against HEM, HEM by group, and the groups' gaps."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from hem.datasets.talks import Talks
from hem.groups import MIN_GROUP
from hem.ratings.intervals import t_quantile
from hem.ratings.regression import Design
from hem.ratings.table import Roles, tidy_ratings

OVERALL = "(overall)"


def _standard(values: Any) -> Any:
    return (values - values.mean()) / values.std()


def overall_rating(talks: Talks) -> pd.Series:
    """Return the mean of the standardised ratings with the bad ones turned round, standardised."""
    signs = [1 if rating in talks.positive else -1 for rating in talks.studied]
    return _standard((_standard(talks.shares[talks.studied]) * signs).mean(axis=1)).rename(OVERALL)


def _coefficients(
    talks: Talks, outcomes: pd.DataFrame, terms: pd.DataFrame, codes: pd.DataFrame, level: float
) -> pd.DataFrame:
    """Regress on terms and categories. Return the first term's coefficient, clustered by person."""
    found = pd.DataFrame(np.nan, index=outcomes.columns, columns=["value", "low", "high"])
    known = outcomes.notna().all(axis=1) & terms.notna().all(axis=1)
    people, cause = talks.table["speaker"][known], terms[known].iloc[:, 0]
    sides = [people[cause], people[~cause]] if cause.dtype == bool else [people]
    if min(side.nunique() for side in sides) >= MIN_GROUP:
        y, x, held = outcomes[known].to_numpy(float), terms[known].to_numpy(float), codes[known]
        design = Design(people.to_numpy(), None, list(held.to_numpy().T), x[:, 1:], between=None)
        value, error, degrees = design.slope(design.residuals(y), design.residuals(x[:, :1]))
        reach = t_quantile(degrees, level) * error
        found[:] = np.column_stack([value, value - reach, value + reach])
    return found


def shapes(talks: Talks, held: pd.DataFrame | None = None) -> pd.DataFrame:
    """Return the slope and the bend of each rating, and of the overall one, against each metric.

    Both sides are standardised, and the bend is the coefficient of HEM² in a parabola. Intervals
    are widened for two tests a metric (Bonferroni). Given `held`, those columns and the dataset's
    covariates are held equal.
    """
    ratings = _standard(talks.shares[talks.studied]).join(overall_rating(talks))
    numbers = codes = ratings[[]]
    if held is not None:
        roles = Roles(talks.studied, list(talks.attributes), count="", **talks.controls)
        typed = tidy_ratings(talks.table, roles)
        numbers, codes = typed.numbers.join(held), typed.categories
    level, found = 1 - 0.05 / (2 * talks.hem.shape[1]), {}
    for metric, z in _standard(talks.hem).items():
        for term, powers in {"slope": [z], "bend": [z**2, z]}.items():
            terms = pd.concat([*powers, numbers], axis=1)
            found[metric, term] = _coefficients(talks, ratings, terms, codes, level)
    return pd.concat(found, names=["metric", "term", "rating"]).reset_index()


def hem_differences(talks: Talks) -> pd.DataFrame:
    """Return how each reference group's HEM differs from the rest's, with 90% intervals.

    In standard deviations, "centre" compares means, and "spread" distances from each side's median.
    """
    found, no_codes = {}, talks.table[[]]
    for attribute, (metric, z) in product(talks.attributes, _standard(talks.hem).items()):
        inside = (talks.table[attribute] == talks.attributes[attribute]).astype(bool)
        spread = (z - z.groupby(inside).transform("median")).abs()
        aspects = pd.DataFrame({"centre": z, "spread": spread})
        found[attribute, metric] = _coefficients(talks, aspects, inside.to_frame(), no_codes, 0.9)
    return pd.concat(found, names=["attribute", "metric", "aspect"]).reset_index()


def reference_gaps(talks: Talks, columns: Any = None, **options: Any) -> pd.DataFrame:
    """Return each reference group's gap in `Talks.audit`; given `quality`, the adjusted one."""
    ends = ["gap", "low", "high", "verdict"]
    if "quality" in options:  # Adjusted gaps come from regressions, so permutations can be few.
        gaps = talks.audit(columns, sides=True, n_resamples=99, **options).gaps
        gaps = gaps.assign(**{end: gaps[f"adjusted_{end}"] for end in ends})
    else:
        gaps = talks.audit(columns, sides=True, **options).gaps
    own = gaps["group"] == gaps["attribute"].map(talks.attributes)
    return gaps.loc[own, ["outcome", "attribute", "group", *ends]]
