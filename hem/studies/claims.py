"""The paper's claims in plain words, each with a verdict and its reason."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import pandas as pd

from hem.datasets.talks import Talks
from hem.errors import InputError
from hem.io.cache import cached
from hem.ratings.verdicts import ALIKE, HIGHER, LOWER
from hem.studies import rules
from hem.studies.adjustment import HEM, NOTHING, stepwise_gaps
from hem.studies.prediction import REPEATS, evaluation_of, loss_contrasts
from hem.studies.rules import FAILS, HOLDS, INCONCLUSIVE, MARGINS
from hem.studies.shape import MEASURED, OVERALL, hem_differences, shapes
from hem.studies.support import lacks
from hem.wording import Sentences, count, listing, with_interval

_VARIED = {"hem_tr": "words", "hem_ges": "gestures"}
_LOSSES = {"paper": "The loss as printed", "authors": "The loss in the authors' code"}
_TOO_FEW = "There are too few people to estimate it."
_WHY_AN_EFFECT = {
    HOLDS: "Chance does not explain that.",
    FAILS: "Any effect as claimed is negligible.",
    INCONCLUSIVE: "The data fits both a real effect and none.",
}
_WHY_SMALL = {
    HOLDS: "That is clearly within the margin",
    FAILS: "That is clearly beyond the margin",
    INCONCLUSIVE: "That may lie on either side of the margin",
}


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
        verbs = {
            HOLDS: ("holds", "hold"),
            FAILS: ("fails", "fail"),
            INCONCLUSIVE: ("is inconclusive", "are inconclusive"),
        }
        found = {v: self.claims.loc[self.claims["verdict"] == v, "claim"] for v in verbs}
        tally = listing(count(len(found[v]), *verbs[v]) for v in verbs if len(found[v]))
        leads = {HOLDS: "supports", FAILS: "goes against", INCONCLUSIVE: "cannot decide"}
        lists = [
            f"The data {leads[verdict]} {count(len(claims), 'claim')}: "
            f"{'; '.join(f'that {claim[0].lower()}{claim[1:]}' for claim in claims)}."
            for verdict, claims in found.items()
            if len(claims)
        ]
        opening = f"Of the paper's {len(self.claims)} claims tested here, {tally}."
        return Sentences([opening, *lists])

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def _estimate(row: pd.Series, value: str = "value", digits: int = 2) -> str:
    return with_interval(row[value], row["low"], row["high"], digits)


def _shape_claims(fitted: pd.DataFrame) -> Iterator[_Claim]:
    for _, row in fitted[fitted["rating"] == OVERALL].iterrows():
        varied, margin = _VARIED[row["metric"]], MARGINS[row["term"]]
        if row["term"] == "slope":
            claim = f"More varied {varied} go with better ratings"
            verdict, measure = rules.is_positive(row["low"], row["high"], margin), "The slope"
        else:
            claim = f"The gain from varied {varied} levels off"
            verdict, measure = (
                rules.is_positive(-row["high"], -row["low"], margin),
                "The curve's bend",
            )
        reason = f"{measure} is {_estimate(row, digits=3)}. {_WHY_AN_EFFECT[verdict]}"
        reason = _TOO_FEW if row.isna().any() else reason
        if row["model"] == MEASURED:
            yield _Claim(claim, verdict, reason, "shape", "Figure 3")
        else:
            yield _Claim(f"{claim}, other things equal", verdict, reason, "shape")


def _gap_reason(gaps: pd.DataFrame) -> str:
    if gaps["gap"].isna().all():
        return _TOO_FEW
    found, alike = gaps["verdict"].isin([HIGHER, LOWER]).sum(), (gaps["verdict"] == ALIKE).sum()
    row = gaps.loc[gaps["gap"].abs().idxmax()]
    return (
        f"A gap is found in {found} of {count(len(gaps), 'rating')}, and a sizeable one is ruled "
        f"out in {alike}. The largest is {_estimate(row, 'gap')}, in “{row['outcome']}”."
    )


def _parts(gaps: pd.DataFrame, holds: Iterable[str]) -> pd.Series:
    """Return a verdict on each gap: it holds if the audit's verdict is one of these."""
    decided = dict.fromkeys([HIGHER, LOWER, ALIKE], FAILS) | dict.fromkeys(holds, HOLDS)
    return gaps["verdict"].map(decided).fillna(INCONCLUSIVE)


def _gap_claims(steps: pd.DataFrame) -> Iterator[_Claim]:
    versions = {
        steps["held_equal"].iloc[-1]: (", other things equal", ""),
        HEM: (" at equal HEM", "Figure 5"),
        NOTHING: ("", "Figure 4"),
    }
    for (step, attribute, group), gaps in steps.groupby(
        ["held_equal", "attribute", "group"], sort=False
    ):
        if step in versions:
            held, paper = versions[step]
            claim = f"Ratings differ by {attribute} (“{group}” against the rest){held}"
            verdict = rules.any_of(_parts(gaps, [HIGHER, LOWER]))
            yield _Claim(claim, verdict, _gap_reason(gaps), "gaps", paper)


def _ted_gap_claims(talks: Talks, steps: pd.DataFrame) -> Iterator[_Claim]:
    plain = steps[steps["held_equal"] == NOTHING]
    bad = plain[(plain["attribute"] == "gender") & plain["outcome"].isin(talks.negative)]
    race = plain[plain["attribute"] == "race"]
    for claim, gaps, expected in [
        ("Bad ratings do not differ by gender", bad, ALIKE),
        ("The group “White” gets each of the six ratings more often", race, HIGHER),
    ]:
        yield _Claim(
            claim, rules.all_of(_parts(gaps, [expected])), _gap_reason(gaps), "gaps", "Figure 4"
        )


def _alike_claims(differences: pd.DataFrame) -> Iterator[_Claim]:
    margin = MARGINS["HEM"]
    for attribute, rows in differences.groupby("attribute", sort=False):
        parts = rows.apply(
            lambda row: rules.is_within(row["low"], row["high"], -margin, margin), axis=1
        )
        verdict = rules.all_of(parts)
        deciding = rows[parts == verdict]
        row = deciding.loc[deciding[["low", "high"]].abs().max(axis=1).fillna(0).idxmax()]
        reason = (
            f"For {_VARIED[row['metric']]}, its {row['aspect']} differs by {_estimate(row)} "
            f"standard deviations. {_WHY_SMALL[verdict]} of {margin}."
        )
        reason = _TOO_FEW if row.isna().any() else reason
        yield _Claim(
            f"The HEM measure itself favours no {attribute}", verdict, reason, "alike", "Figure 7"
        )


def _loss_claims(contrasts: pd.DataFrame) -> Iterator[_Claim]:
    table = contrasts.set_index(["loss", "control", "measure"])

    def lowers(loss: str, measure: str, name: str, **controls: str) -> tuple[str, str]:
        rows = {words: table.loc[loss, control, measure] for control, words in controls.items()}
        verdict = rules.all_of(
            rules.is_positive(-r["high"], -r["low"], MARGINS[measure]) for r in rows.values()
        )
        if any(row.isna().any() for row in rows.values()):
            return verdict, _TOO_FEW
        changes = listing(f"{_estimate(r, 'difference', 3)} against {w}" for w, r in rows.items())
        return verdict, f"{name} changes by {changes}. {_WHY_AN_EFFECT[verdict]}"

    plain = "the plain network"
    for loss, name in _LOSSES.items():
        found = lowers(loss, "spd", "The mean gap (SPD)", none=plain)
        yield _Claim(f"{name} narrows the predicted gaps", *found, "loss", "Figure 6 A and B")
        found = lowers(loss, "cv_prob", "CV_prob", none=plain, truth="the true labels")
        claim = f"{name} evens out all combinations of groups"
        yield _Claim(claim, *found, "loss", "Figure 6 C and D")
        found = lowers(loss, "spd", "SPD", shuffled="shuffled HEM", regularised="weight decay")
        yield _Claim(f"{name} is fairer than controls that know no HEM", *found, "loss")

    costs, margin = (
        table.xs(("none", "accuracy"), level=["control", "measure"]),
        MARGINS["accuracy"],
    )
    verdict = rules.all_of(
        rules.is_within(row.low, row.high, -margin, inf) for row in costs.itertuples()
    )
    worst = _estimate(costs.loc[costs["low"].idxmin()], "difference", 3)
    reason = f"At worst, accuracy changes by {worst}. {_WHY_SMALL[verdict]} of {margin}."
    yield _Claim("Either loss costs little accuracy", verdict, reason, "loss", "Section 5.2")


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
        How many times the networks are trained: see `REPEATS`.
    train
        Whether to test the claims about the loss, which takes most of the time.
    """
    if reason := lacks("claims", talks):
        raise InputError(f"The claims cannot be tested on this dataset. {reason}")
    fitted, differences = shapes(talks), hem_differences(talks)
    steps, contrasts = stepwise_gaps(talks, seed=seed), pd.DataFrame()
    claims = [*_shape_claims(fitted), *_gap_claims(steps)]
    if talks.kind == "ted":
        claims += _ted_gap_claims(talks, steps)
    claims += _alike_claims(differences)
    if train:
        evaluation = evaluation_of(talks, REPEATS[effort], seed)
        contrasts = loss_contrasts(talks, evaluation, epsilon=epsilon, strength=strength)
        claims += _loss_claims(contrasts)
    own = pd.DataFrame([claim for claim in claims if claim.paper], columns=_Claim._fields)
    ours = pd.DataFrame([claim for claim in claims if not claim.paper], columns=_Claim._fields)
    return Scorecard(own, ours.drop(columns="paper"), fitted, steps, differences, contrasts)
