"""The paper's claims, each with the paper's number, ours and a verdict."""

from collections.abc import Iterator

import pandas as pd

from hem.datasets.cohort import Trim, paper_cohort
from hem.datasets.published import table_3
from hem.datasets.talks import Talks
from hem.datasets.ted import load_ted
from hem.io.cache import cached
from hem.ratings.verdicts import ALIKE, HIGHER, LOWER, MARGIN, UNCLEAR
from hem.studies.adjustment import HEM, NOTHING, stepwise_gaps
from hem.studies.rules import (
    FAILS,
    HOLDS,
    INCONCLUSIVE,
    SHAPE_MARGIN,
    Claim,
    all_of,
    any_of,
    claim_rows,
    estimate,
    is_equivalent,
    is_positive,
)
from hem.studies.shape import hem_differences, shapes
from hem.studies.table_three import matching_cells, rebuilt_table_3

TRIMS: tuple[Trim, ...] = ("all", "studied", "none")
_DIFFERS = {HIGHER: HOLDS, LOWER: HOLDS, ALIKE: FAILS, UNCLEAR: INCONCLUSIVE}
_IS_HIGHER = _DIFFERS | {LOWER: FAILS}
_IS_ALIKE = {HIGHER: FAILS, LOWER: FAILS, ALIKE: HOLDS, UNCLEAR: INCONCLUSIVE}
_NO_NUMBER = "a plot"


def _shape_claims(talks: Talks) -> Iterator[Claim]:
    for (metric, adjusted), rows in (
        shapes(talks).query("overall").groupby(["metric", "adjusted"], sort=False)
    ):
        name = metric.replace("hem", "HEM")
        slope, bend = (row for _, row in rows.iterrows())
        held = ", other things equal" if adjusted else ""
        paper = "our addition" if adjusted else _NO_NUMBER
        rises = is_positive(slope["low"], slope["high"], SHAPE_MARGIN)
        yield Claim(f"Ratings improve with {name}{held}", paper, f"slope {estimate(slope)}", rises)
        concave = is_positive(-bend["high"], -bend["low"], SHAPE_MARGIN)
        yield Claim(
            f"Ratings are concave in {name}{held}",
            paper,
            f"bend {estimate(bend, digits=3)}",
            concave,
        )


def _largest(gaps: pd.DataFrame, *, smallest: bool = False) -> str:
    ranked = gaps.dropna(subset="gap").sort_values(
        "gap", key=None if smallest else lambda g: -g.abs()
    )
    if ranked.empty:
        return "undefined"
    row = ranked.iloc[0]
    return (
        f"{'smallest' if smallest else 'largest'} gap {estimate(row, 'gap')}, in {row['outcome']}"
    )


def _gap_claims(talks: Talks, seed: int) -> Iterator[Claim]:
    steps = stepwise_gaps(talks, seed=seed)
    wordings = {
        steps["held_equal"].iloc[-1]: ", other things equal",
        HEM: " at equal HEM",
        NOTHING: "",
    }
    for attribute, rows in steps.groupby("attribute", sort=False):
        # The paper's two sides are known to its readers. A user's are not.
        sides = (
            f" ({talks.attributes[attribute]} against the rest)" if talks.kind == "folder" else ""
        )
        for step, gaps in rows.groupby("held_equal", sort=False):
            if step in wordings:
                paper = {NOTHING: _NO_NUMBER, HEM: _NO_NUMBER}.get(step, "our addition")
                if talks.kind == "ted" and step == NOTHING:
                    paper = f"SPD up to {table_3()[f'true_spd_{attribute}'].max():.2f}"
                verdict = any_of(gaps["verdict"].map(_DIFFERS))
                claim = f"Ratings differ by {attribute}{sides}{wordings[step]}"
                yield Claim(claim, paper, _largest(gaps), verdict)
    if talks.kind == "ted":
        plain = steps[steps["held_equal"] == NOTHING]
        bad = plain[(plain["attribute"] == "gender") & plain["outcome"].isin(talks.negative)]
        verdict = all_of(bad["verdict"].map(_IS_ALIKE))
        yield Claim("Negative labels do not differ by gender", _NO_NUMBER, _largest(bad), verdict)
        race = plain[plain["attribute"] == "race"]
        ours, verdict = _largest(race, smallest=True), all_of(race["verdict"].map(_IS_HIGHER))
        yield Claim("White speakers get more of all six labels", _NO_NUMBER, ours, verdict)


def _equivalence_claims(talks: Talks) -> Iterator[Claim]:
    for attribute, rows in hem_differences(talks).groupby("attribute", sort=False):
        verdict = all_of(is_equivalent(row.low, row.high, MARGIN) for row in rows.itertuples())
        worst = rows.loc[rows[["low", "high"]].abs().max(axis=1).fillna(0).idxmax()]
        ours = f"up to {estimate(worst)} SD, in {worst['metric'].replace('hem', 'HEM')}"
        yield Claim(f"HEM is distributed alike across {attribute}", _NO_NUMBER, ours, verdict)


@cached
def data_claims(talks: Talks, *, seed: int) -> pd.DataFrame:
    """Return the scorecard's rows about the data, which train no model."""
    gaps = claim_rows("gaps", _gap_claims(talks, seed))
    if talks.hem.empty:
        return gaps
    shape, alike = (
        claim_rows("shape", _shape_claims(talks)),
        claim_rows("alike", _equivalence_claims(talks)),
    )
    return pd.concat([shape, gaps, alike], ignore_index=True)


def verdicts_by_trim(*, seed: int) -> pd.DataFrame:
    """Return the verdicts on the TED data under each outlier rule, which its size names."""
    cohorts = [paper_cohort(load_ted(), trim=trim) for trim in TRIMS]
    return pd.DataFrame(
        {
            f"{len(c):,} talks": data_claims(c, seed=seed).set_index("claim")["verdict"]
            for c in cohorts
        }
    )


def _table_claim() -> Claim:
    rebuilt = rebuilt_table_3()
    matches, cells = matching_cells(rebuilt).sum(), 2 * len(rebuilt)
    ours = f"{matches['stated']} match as stated, {matches['actual']} with other groups"
    verdict = HOLDS if matches["stated"] == cells else FAILS
    return Claim("Table 3 compares the groups that it states", f"{cells} SPDs", ours, verdict)


def _outlier_claim(seed: int) -> Claim:
    verdicts = verdicts_by_trim(seed=seed)
    changed = int((verdicts.nunique(axis=1) > 1).sum())
    flipped = int((verdicts.eq(HOLDS).any(axis=1) & verdicts.eq(FAILS).any(axis=1)).sum())
    ours = f"{changed} of {len(verdicts)} verdicts change, {flipped} to the opposite"
    verdict = FAILS if flipped else INCONCLUSIVE if changed else HOLDS
    return Claim(
        "No verdict on the data depends on the outlier rule", "our addition", ours, verdict
    )


@cached
def scorecard(
    talks: Talks, *, epsilon: float, strength: float, effort: str, seed: int
) -> pd.DataFrame:
    """Return every claim that these talks can test. Only TED's has the paper's numbers."""
    # These load torch, which a page that finds the scorecard in the cache need not wait for.
    from hem.studies.loss_claims import loss_claims
    from hem.studies.prediction import loss_trial, obstacle

    parts = [data_claims(talks, seed=seed)]
    if not talks.hem.empty and not obstacle(talks):
        trial = loss_trial(talks, epsilon=epsilon, strength=strength, effort=effort, seed=seed)
        parts.append(loss_claims(talks, trial))
    if talks.kind != "ted":
        return pd.concat(parts, ignore_index=True).drop(columns="paper")
    parts += [claim_rows("table", [_table_claim()]), claim_rows("outliers", [_outlier_claim(seed)])]
    return pd.concat(parts, ignore_index=True)


def shown_card(card: pd.DataFrame) -> pd.DataFrame:
    """Return a scorecard as the book shows it."""
    marks = {HOLDS: "✓", FAILS: "✗", INCONCLUSIVE: "?"}
    headers = {"claim": "Claim", "verdict": "Verdict", "ours": "Ours", "paper": "In the paper"}
    shown = card.assign(verdict=card["verdict"].map(marks) + "\N{NO-BREAK SPACE}" + card["verdict"])
    return shown.filter(list(headers)).rename(columns=headers)
