"""The paper's claims in plain words, each with a verdict and its reason."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from hem.datasets.talks import Talks
from hem.errors import InputError
from hem.io.cache import cached
from hem.ratings.verdicts import ALIKE, HIGHER, LOWER
from hem.studies.evidence import MEASURED, OVERALL, hem_differences, shapes, stepwise_gaps
from hem.studies.prediction import evaluation_of, loss_contrasts, repeats_for
from hem.studies.support import lacks
from hem.wording import Sentences, count, listing, with_interval

HOLDS, FAILS, INCONCLUSIVE = "holds", "fails", "inconclusive"
MARGINS = {"slope": 0.05, "bend": 0.05, "HEM": 0.2, "spd": 0.01, "cv_prob": 0.02, "accuracy": 0.03}
"""The largest change in each measure that does not matter; standard deviations for the first 3."""

_VARIED = {"hem_tr": "words", "hem_ges": "gestures"}
_LOSSES = {"paper": "The loss as printed", "authors": "The loss in the authors' code"}
_TOO_FEW = "There are too few people to estimate it."


class _Claim(NamedTuple):
    claim: str
    verdict: str
    reason: str
    about: str
    paper: str = ""  # Where the paper makes it. Our stricter versions have no such place.


@dataclass(frozen=True, repr=False)
class Scorecard:
    """The result of `scorecard`: the verdicts, and the estimates that they rest on.

    Attributes
    ----------
    claims
        The paper's own claims: each `claim`, its `verdict`, the `reason`, what it is `about`, and
        where the `paper` makes it.
    stricter
        Our harder versions, which the paper does not claim and the tally does not count.
    shapes
        The slope and the bend of each rating against each metric.
    gaps
        Each reference group's gap in each outcome, as ever more is held equal.
    differences
        How each reference group's HEM differs from the rest's.
    contrasts
        Each loss minus each control. Empty if no network was trained.
    """

    claims: pd.DataFrame
    stricter: pd.DataFrame
    shapes: pd.DataFrame
    gaps: pd.DataFrame
    differences: pd.DataFrame
    contrasts: pd.DataFrame

    def summary(self) -> Sentences:
        """Return the tally of the paper's own claims, then a sentence for each verdict."""
        wording = {
            HOLDS: ("holds", "hold", "supports"),
            FAILS: ("fails", "fail", "goes against"),
            INCONCLUSIVE: ("is inconclusive", "are inconclusive", "cannot decide"),
        }
        tally, lists = [], []
        for verdict, (one, several, verb) in wording.items():
            if claims := list(self.claims["claim"][self.claims["verdict"] == verdict]):
                tally.append(count(len(claims), one, several))
                clauses = "; ".join(f"that {claim[0].lower()}{claim[1:]}" for claim in claims)
                lists.append(f"The data {verb} {count(len(claims), 'claim')}: {clauses}.")
        opening = f"Of the paper's {len(self.claims)} claims tested here, {listing(tally)}."
        return Sentences([opening, *lists])

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def _effect(opening: str, parts: dict[str, Any], sign: int, margin: float) -> tuple[str, str]:
    """Judge the claim that each part has this sign. It fails if one is at most negligible."""
    ends = pd.DataFrame([(row.low, row.high) for row in parts.values()]) * sign
    if ends.isna().any(axis=None):
        return INCONCLUSIVE, _TOO_FEW
    sizes = listing(with_interval(r.value, r.low, r.high) + words for words, r in parts.items())
    if (ends.max(axis=1) < margin).any():
        return FAILS, f"{opening} {sizes}. Any effect as claimed is negligible."
    if (ends > 0).all(axis=None):
        return HOLDS, f"{opening} {sizes}. Chance does not explain that."
    return INCONCLUSIVE, f"{opening} {sizes}. The data fits both a real effect and none."


def _small(openings: Any, parts: pd.DataFrame, least: float, most: float) -> tuple[str, str]:
    """Judge the claim that each part lies between two bounds, and quote the part that decides."""
    beyond = (parts["low"] > most) | (parts["high"] < least)
    reach = pd.concat([parts["high"] - most, least - parts["low"]], axis=1).max(axis=1)
    if beyond.any():
        verdict, where, reach = FAILS, "is clearly beyond", reach[beyond]
    elif reach.isna().any():
        return INCONCLUSIVE, _TOO_FEW
    elif (reach < 0).all():
        verdict, where = HOLDS, "is clearly within"
    else:
        verdict, where = INCONCLUSIVE, "may lie on either side of"
    size = with_interval(*parts.loc[reach.idxmax(), ["value", "low", "high"]])
    return verdict, f"{openings[reach.idxmax()]} {size}. That {where} the margin of {-least}."


def _gaps(gaps: pd.DataFrame, claimed: list[str], *, each: bool = False) -> tuple[str, str]:
    """Judge the claim that the audit gives some gap, or `each`, one of these verdicts."""
    if gaps["gap"].isna().all():
        return INCONCLUSIVE, _TOO_FEW
    found, alike = gaps["verdict"].isin([HIGHER, LOWER]), gaps["verdict"] == ALIKE
    fits = gaps["verdict"].isin(claimed)
    against = (found | alike) & ~fits
    holds, fails = (fits.all(), against.any()) if each else (fits.any(), against.all())
    row = gaps.loc[gaps["gap"].abs().idxmax()]
    return HOLDS if holds else FAILS if fails else INCONCLUSIVE, (
        f"A gap is found in {found.sum()} of {count(len(gaps), 'rating')}, and a sizeable one is "
        f"ruled out in {alike.sum()}. The largest is "
        f"{with_interval(row.gap, row.low, row.high, 2)}, in “{row.outcome}”."
    )


def _shape_claims(fitted: pd.DataFrame) -> Iterator[_Claim]:
    terms = {
        "slope": ("More varied {} go with better ratings", "The slope is", 1),
        "bend": ("The gain from varied {} levels off", "The curve's bend is", -1),
    }
    for _, row in fitted[fitted["rating"] == OVERALL].iterrows():
        claim, opening, sign = terms[row.term]
        held, paper = ("", "Figure 3") if row.model == MEASURED else (f", {row.model}", "")
        judged = _effect(opening, {"": row}, sign, MARGINS[row.term])
        yield _Claim(claim.format(_VARIED[row.metric]) + held, *judged, "shape", paper)


def _gap_claims(talks: Talks, steps: pd.DataFrame) -> Iterator[_Claim]:
    versions = {"nothing": ("", "Figure 4"), "HEM": (" at equal HEM", "Figure 5")}
    versions.setdefault(steps["held_equal"].iloc[-1], (", other things equal", ""))
    gaps = dict(list(steps.groupby(["held_equal", "attribute"])))
    for step, (held, paper) in versions.items():
        for attribute, group in talks.attributes.items():
            claim = f"Ratings differ by {attribute} (“{group}” against the rest){held}"
            yield _Claim(claim, *_gaps(gaps[step, attribute], [HIGHER, LOWER]), "gaps", paper)
    if talks.kind == "ted":
        gender, race = gaps["nothing", "gender"], gaps["nothing", "race"]
        judged = _gaps(gender[gender["outcome"].isin(talks.negative)], [ALIKE], each=True)
        yield _Claim("Bad ratings do not differ by gender", *judged, "gaps", "Figure 4")
        claim = "The group “White” gets each of the six ratings more often"
        yield _Claim(claim, *_gaps(race, [HIGHER], each=True), "gaps", "Figure 4")


def _alike_claims(differences: pd.DataFrame) -> Iterator[_Claim]:
    for attribute, rows in differences.groupby("attribute", sort=False):
        what = rows["aspect"] + " for " + rows["metric"].map(_VARIED)
        openings, margin = "In standard deviations, its " + what + " differs by", MARGINS["HEM"]
        judged = _small(openings, rows, -margin, margin)
        yield _Claim(f"The HEM measure itself favours no {attribute}", *judged, "alike", "Figure 7")


def _loss_claims(contrasts: pd.DataFrame) -> Iterator[_Claim]:
    table = contrasts.rename(columns={"difference": "value"})
    table = table.set_index(["measure", "control", "loss"]).sort_index()

    def lowers(loss: str, measure: str, name: str, **controls: str) -> tuple[str, str]:
        parts = {f" against {words}": table.loc[measure, c, loss] for c, words in controls.items()}
        return _effect(f"{name} changes by", parts, -1, MARGINS[measure])

    for loss, name in _LOSSES.items():
        judged = lowers(loss, "spd", "The mean gap (SPD)", none="the plain network")
        yield _Claim(f"{name} narrows the predicted gaps", *judged, "loss", "Figure 6 A and B")
        judged = lowers(
            loss, "cv_prob", "CV_prob", none="the plain network", truth="the true labels"
        )
        claim = f"{name} evens out all combinations of groups"
        yield _Claim(claim, *judged, "loss", "Figure 6 C and D")
        judged = lowers(loss, "spd", "SPD", shuffled="shuffled HEM", regularised="weight decay")
        yield _Claim(f"{name} is fairer than controls that know no HEM", *judged, "loss")
    openings = dict.fromkeys(_LOSSES, "At worst, accuracy changes by")
    judged = _small(openings, table.loc["accuracy", "none"], -MARGINS["accuracy"], 1)
    yield _Claim("Either loss costs little accuracy", *judged, "loss", "Section 5.2")


@cached
def scorecard(
    talks: Talks,
    *,
    epsilon: float = 0.017,
    strength: float = 5.0,
    effort: str = "quick",
    seed: int = 0,
    train: bool = True,
) -> Scorecard:
    """Test each of the paper's claims that these talks can test. The result is cached.

    Every interval allows for which people happened to be sampled.

    Parameters
    ----------
    talks
        A result of `load_cohort` that has HEM.
    epsilon, strength
        ε and λ of the HEM loss.
    effort : {"quick", "full"}
        How many times the networks are trained: see `repeats_for`.
    train
        Whether to test the claims about the loss, which takes most of the time.
    """
    if reason := lacks("claims", talks):
        raise InputError(f"The claims cannot be tested on this dataset. {reason}")
    fitted, differences = shapes(talks), hem_differences(talks)
    steps, contrasts = stepwise_gaps(talks, seed=seed), pd.DataFrame()
    claims = [*_shape_claims(fitted), *_gap_claims(talks, steps), *_alike_claims(differences)]
    if train:
        evaluation = evaluation_of(talks, repeats_for(talks, effort), seed)
        contrasts = loss_contrasts(talks, evaluation, epsilon=epsilon, strength=strength)
        claims += _loss_claims(contrasts)
    own = pd.DataFrame([claim for claim in claims if claim.paper], columns=_Claim._fields)
    ours = pd.DataFrame([claim for claim in claims if not claim.paper], columns=_Claim._fields)
    return Scorecard(own, ours.drop(columns="paper"), fitted, steps, differences, contrasts)
