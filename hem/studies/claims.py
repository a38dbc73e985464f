"""The paper's claims in plain words: the estimates behind each, its verdict and the reason."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from math import inf
from typing import Any

import numpy as np
import pandas as pd

from hem.datasets.talks import Talks
from hem.errors import InputError
from hem.groups import MIN_GROUP
from hem.io.cache import cached
from hem.ratings.intervals import t_quantile
from hem.ratings.regression import Design
from hem.ratings.table import Roles, tidy_ratings
from hem.ratings.verdicts import ALIKE, HIGHER, LOWER, is_found
from hem.studies.cohort import lacks
from hem.studies.prediction import evaluation_of, network_scores, repeats_for
from hem.wording import count, listing, with_interval

MARGINS = {"slope": 0.05, "bend": 0.05, "HEM": 0.2, "spd": 0.01, "cv_prob": 0.02, "accuracy": 0.03}
"""The largest change that does not matter, in standard deviations for slope, bend and HEM."""

OVERALL = "(overall)"

_VARIED = {"hem_tr": "words", "hem_ges": "gestures"}
_ENDS = ["value", "low", "high"]
_TOO_FEW = "inconclusive", "There are too few people to estimate it."
_ON_AN_EFFECT = {
    "holds": "Chance does not explain that.",
    "fails": "Any effect as claimed is negligible.",
    "inconclusive": "The data fits both a real effect and none.",
}
_ON_A_BOUND = {
    "holds": "That is clearly within the margin of {}.",
    "fails": "That is clearly beyond the margin of {}.",
    "inconclusive": "That may lie on either side of the margin of {}.",
}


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
    found = pd.DataFrame(np.nan, index=outcomes.columns, columns=_ENDS)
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


def judge(
    parts: Mapping[str, Iterable[float]], least: float = -inf, most: float = inf, margin: float = 0
) -> tuple[str, str]:
    """Return the verdict on the claim that each estimate lies between two bounds, and the reason.

    `parts` has each value, low and high, under the words that lead up to it. The claim fails if
    some interval leaves no room for a value more than `margin` inside the bounds.
    """
    table = pd.DataFrame(map(list, parts.values()), index=list(parts), columns=_ENDS)
    outside = (table["high"] < least + margin) | (table["low"] > most - margin)
    inside = (table["low"] > least) & (table["high"] < most)
    if outside.any():
        verdict, deciding = "fails", table[outside]
    elif inside.all():
        verdict, deciding = "holds", table
    else:
        verdict, deciding = "inconclusive", table[~inside]
    if deciding.isna().any(axis=None):
        return _TOO_FEW
    sizes = [f"{words} {with_interval(*ends)}." for words, *ends in deciding.itertuples()]
    closing = _ON_AN_EFFECT[verdict] if margin else _ON_A_BOUND[verdict].format(-least)
    return verdict, " ".join([*sizes, closing])


def _gaps(gaps: pd.DataFrame, claimed: list[str], *, each: bool = False) -> tuple[str, str]:
    """Judge the claim that the audit gives some gap, or `each`, one of these verdicts."""
    if gaps["gap"].isna().all():
        return _TOO_FEW
    found, alike = is_found(gaps["verdict"]), gaps["verdict"] == ALIKE
    fits = gaps["verdict"].isin(claimed)
    against = (found | alike) & ~fits
    holds, fails = (fits.all(), against.any()) if each else (fits.any(), against.all())
    verdict = "holds" if holds else "inconclusive"
    row = gaps.loc[gaps["gap"].abs().idxmax()]
    return "fails" if fails else verdict, (
        f"A gap is found in {found.sum()} of {count(len(gaps), 'rating')}, and a sizeable one is "
        f"ruled out in {alike.sum()}. The largest is "
        f"{with_interval(row.gap, row.low, row.high, 2)}, in “{row.outcome}”."
    )


def shape_claims(fitted: pd.DataFrame, suffix: str = "") -> Iterator[tuple[str, str, str]]:
    """Yield each claim on a result of `shapes`, with its verdict and reason."""
    for _, row in fitted[fitted["rating"] == OVERALL].iterrows():
        if row.term == "slope":
            judged = judge({"The slope is": row[_ENDS]}, least=0, margin=MARGINS["slope"])
            yield f"More varied {_VARIED[row.metric]} go with better ratings{suffix}", *judged
        else:
            judged = judge({"The curve's bend is": row[_ENDS]}, most=0, margin=MARGINS["bend"])
            yield f"The gain from varied {_VARIED[row.metric]} levels off{suffix}", *judged


def gap_claims(gaps: pd.DataFrame, suffix: str = "") -> Iterator[tuple[str, str, str]]:
    """Yield each claim on a result of `reference_gaps`, with its verdict and reason."""
    for (attribute, group), rows in gaps.groupby(["attribute", "group"], sort=False):
        claim = f"Ratings differ by {attribute} (“{group}” against the rest){suffix}"
        yield claim, *_gaps(rows, [HIGHER, LOWER])


def _rating_claims(talks: Talks, seed: int) -> Iterator[tuple]:
    gaps = reference_gaps(talks, random_state=seed)
    at_equal_hem = reference_gaps(talks, quality=list(talks.hem), random_state=seed)
    yield from ((*claim, "Figure 3") for claim in shape_claims(shapes(talks)))
    yield from ((*claim, "Figure 4") for claim in gap_claims(gaps))
    yield from ((*claim, "Figure 5") for claim in gap_claims(at_equal_hem, " at equal HEM"))
    if talks.kind == "ted":
        bad = gaps[(gaps["attribute"] == "gender") & gaps["outcome"].isin(talks.negative)]
        yield "Bad ratings do not differ by gender", *_gaps(bad, [ALIKE], each=True), "Figure 4"
        judged = _gaps(gaps[gaps["attribute"] == "race"], [HIGHER], each=True)
        yield "The group “White” gets each of the six ratings more often", *judged, "Figure 4"
    for attribute, rows in hem_differences(talks).groupby("attribute", sort=False):
        words = "In standard deviations, its {} for {} differs by"
        parts = {words.format(r.aspect, _VARIED[r.metric]): r[_ENDS] for _, r in rows.iterrows()}
        judged = judge(parts, -MARGINS["HEM"], MARGINS["HEM"])
        yield f"The HEM measure itself favours no {attribute}", *judged, "Figure 7"


def _loss_claims(talks: Talks, repeats: int, seed: int, **setting: Any) -> Iterator[tuple]:
    evaluation, costs = evaluation_of(talks, repeats, seed), {}
    plain = network_scores(talks, evaluation, strength=0)
    for loss, name in [("paper", "loss as printed"), ("authors", "loss in the authors' code")]:
        scores = network_scores(talks, evaluation, loss=loss, **setting)
        change = evaluation.difference(scores, plain).T
        truth = evaluation.difference(scores, evaluation.truth[None]).T
        gap = {"Against the plain network, the mean gap (SPD) changes by": change["spd"]}
        judged = judge(gap, most=0, margin=MARGINS["spd"])
        yield f"The {name} narrows the predicted gaps", *judged, "Figure 6 A and B"
        variation = {
            "Against the plain network, CV_prob changes by": change["cv_prob"],
            "Against the true labels, CV_prob changes by": truth["cv_prob"],
        }
        judged = judge(variation, most=0, margin=MARGINS["cv_prob"])
        yield f"The {name} evens out all combinations of groups", *judged, "Figure 6 C and D"
        costs[f"The {name} changes accuracy by"] = change["accuracy"]
    yield "Either loss costs little accuracy", *judge(costs, -MARGINS["accuracy"]), "Section 5.2"


@cached
def scorecard(
    talks: Talks, *, effort: str = "quick", seed: int = 0, train: bool = True, **setting: Any
) -> pd.DataFrame:
    """Return each testable `claim` with its `verdict`, `reason` and place in the `paper`.

    `train=False` omits the claims about the loss, which train `HEMClassifier(**setting)`.
    """
    if reason := lacks("claims", talks):
        raise InputError(f"The claims cannot be tested on this dataset. {reason}")
    claims = list(_rating_claims(talks, seed))
    if train:
        claims += _loss_claims(talks, repeats_for(talks, effort), seed, **setting)
    return pd.DataFrame(claims, columns=["claim", "verdict", "reason", "paper"])


def tally(card: pd.DataFrame) -> str:
    """Return a sentence that counts a scorecard's verdicts."""
    verbs = {"holds": ["holds", "hold"], "fails": ["fails", "fail"]}
    verbs["inconclusive"] = ["is inconclusive", "are inconclusive"]
    numbers = card["verdict"].value_counts()
    counts = [count(numbers[verdict], *verbs[verdict]) for verdict in verbs if verdict in numbers]
    return f"Of the paper's {len(card)} claims tested here, {listing(counts)}."
