"""How ratings depend on HEM, and HEM on the speaker's group."""

from itertools import product

import numpy as np
import pandas as pd

from hem.datasets.talks import Talks
from hem.ratings.regression import Effect, controls, effect
from hem.studies.adjustment import confounders

OVERALL = "overall"


def _standard(values: pd.DataFrame) -> pd.DataFrame:
    return (values - values.mean()) / values.std()


def _people(talks: Talks) -> np.ndarray:
    return pd.factorize(talks.table["speaker"])[0]


def _ends(found: Effect, level: float = 0.95) -> dict[str, float]:
    return dict(zip(("value", "low", "high"), (found.value, *found.interval(level)), strict=True))


def favour(talks: Talks) -> pd.Series:
    """Return the mean of the standardised ratings, with the negative ones turned round."""
    signs = [1 if rating in talks.positive else -1 for rating in talks.studied]
    return (_standard(talks.shares[talks.studied]) * signs).mean(axis=1)


def shapes(talks: Talks) -> pd.DataFrame:
    """Return the `slope` and the `bend` of each rating, and of `favour`, against each metric.

    Both sides are standardised. The slope is that of a line, and the bend is the coefficient of
    HEM² in a parabola: negative where the relation is concave. Each comes as measured and, where
    the data has any, `adjusted` for covariates and keywords.
    """
    # The overall row stands apart in the index, since a rating may have its name.
    ratings = [*_standard(talks.shares[talks.studied]).items()]
    ratings += _standard(favour(talks).to_frame(OVERALL)).items()
    held = controls(pd.DataFrame(index=talks.table.index), confounders(talks)).to_numpy()
    adjustments = {False: held[:, :0]} | ({True: held} if held.size else {})
    people, rows = _people(talks), []
    for (metric, hem), (number, (rating, values)), (adjusted, others) in product(
        _standard(talks.hem).items(), enumerate(ratings), adjustments.items()
    ):
        x, y = hem.to_numpy(), values.to_numpy()
        terms = {
            "slope": effect(y, x, others, people),
            "bend": effect(y, x**2, np.column_stack([x, others]), people),
        }
        key = {"metric": metric, "rating": rating, "overall": number == len(ratings) - 1}
        rows += [key | {"adjusted": adjusted, "term": t} | _ends(e) for t, e in terms.items()]
    return pd.DataFrame(rows)


def overall_slopes(talks: Talks) -> pd.DataFrame:
    """Return the slope of standardised `favour` on each metric, which is their correlation."""
    overall, people = _standard(favour(talks)).to_numpy(), _people(talks)
    slopes = {
        metric: _ends(effect(overall, hem.to_numpy(), np.empty((len(hem), 0)), people))
        for metric, hem in _standard(talks.hem).items()
    }
    return pd.DataFrame(slopes).T.rename_axis("metric")


def hem_correlations(talks: Talks) -> pd.DataFrame:
    """Return Spearman's correlation of each studied rating with each metric."""
    return talks.hem.apply(talks.shares[talks.studied].corrwith, method="spearman")


def hem_differences(talks: Talks) -> pd.DataFrame:
    """Return how each reference group's HEM differs from the rest's, in standard deviations.

    `centre` compares the means, and `spread` the mean distances from each side's own median.
    The intervals are 90% ones, as two one-sided tests at the 5% level need.
    """
    people, rows = _people(talks), []
    for (attribute, reference), (metric, hem) in product(
        talks.attributes.items(), _standard(talks.hem).items()
    ):
        inside = talks.table[attribute] == reference
        aspects = {"centre": hem, "spread": (hem - hem.groupby(inside).transform("median")).abs()}
        for aspect, values in aspects.items():
            found = effect(values.to_numpy(), inside.to_numpy(), np.empty((len(hem), 0)), people)
            key = {"attribute": attribute, "metric": metric, "aspect": aspect}
            rows.append(key | _ends(found, 0.9))
    return pd.DataFrame(rows)
