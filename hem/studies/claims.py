"""The paper's claims, each with the paper's number, ours and a verdict."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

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
    SPD_MARGIN,
    all_of,
    any_of,
    is_equivalent,
    is_positive,
)
from hem.studies.shape import hem_differences, shapes
from hem.studies.table_three import SETTING, matching_cells, rebuilt_table_3
from hem.wording import count, listing, with_interval

TRIMS: tuple[Trim, ...] = ("all", "studied", "none")
_DIFFERS = {HIGHER: HOLDS, LOWER: HOLDS, ALIKE: FAILS, UNCLEAR: INCONCLUSIVE}
_IS_HIGHER = _DIFFERS | {LOWER: FAILS}
_IS_ALIKE = {HIGHER: FAILS, LOWER: FAILS, ALIKE: HOLDS, UNCLEAR: INCONCLUSIVE}
_NO_NUMBER = "a plot"


class Claim(NamedTuple):
    """A row of the scorecard."""

    claim: str
    paper: str
    ours: str
    verdict: str


def _rows(about: str, claims: Iterable[Claim]) -> pd.DataFrame:
    return pd.DataFrame(claims).assign(about=about)


def _shown(row: pd.Series, value: str = "value", digits: int = 2) -> str:
    return with_interval(row[value], row["low"], row["high"], digits)


def _shape_claims(talks: Talks) -> Iterator[Claim]:
    for (metric, adjusted), rows in (
        shapes(talks).query("overall").groupby(["metric", "adjusted"], sort=False)
    ):
        name = metric.replace("hem", "HEM")
        slope, bend = (row for _, row in rows.iterrows())
        held = ", other things equal" if adjusted else ""
        paper = "our addition" if adjusted else _NO_NUMBER
        rises = is_positive(slope["low"], slope["high"], SHAPE_MARGIN)
        yield Claim(f"Ratings improve with {name}{held}", paper, f"slope {_shown(slope)}", rises)
        concave = is_positive(-bend["high"], -bend["low"], SHAPE_MARGIN)
        yield Claim(
            f"Ratings are concave in {name}{held}", paper, f"bend {_shown(bend, digits=3)}", concave
        )


def _largest(gaps: pd.DataFrame, *, smallest: bool = False) -> str:
    ranked = gaps.dropna(subset="gap").sort_values(
        "gap", key=None if smallest else lambda g: -g.abs()
    )
    if ranked.empty:
        return "undefined"
    row = ranked.iloc[0]
    return f"{'smallest' if smallest else 'largest'} gap {_shown(row, 'gap')}, in {row['outcome']}"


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
        ours = f"up to {_shown(worst)} SD, in {worst['metric'].replace('hem', 'HEM')}"
        yield Claim(f"HEM is distributed alike across {attribute}", _NO_NUMBER, ours, verdict)


@cached
def data_claims(talks: Talks, *, seed: int) -> pd.DataFrame:
    """Return the scorecard's rows about the data, which train no model."""
    gaps = _rows("gaps", _gap_claims(talks, seed))
    if talks.hem.empty:
        return gaps
    shape, alike = _rows("shape", _shape_claims(talks)), _rows("alike", _equivalence_claims(talks))
    return pd.concat([shape, gaps, alike], ignore_index=True)


def loss_contrasts(talks: Talks, trial: pd.DataFrame) -> pd.DataFrame:
    """Return real HEM minus each control, in accuracy and in `spd`: the mean over attributes."""
    from hem.studies.prediction import trial_contrasts

    attributes = [f"spd_{attribute}" for attribute in talks.attributes]
    return trial_contrasts(trial.assign(spd=trial[attributes].mean(axis=1)), ["accuracy", "spd"])


def loss_claims(talks: Talks, trial: pd.DataFrame) -> pd.DataFrame:
    """Return the scorecard's rows about the HEM loss, from the result of `loss_trial`."""
    from hem.studies.prediction import CONTROLS, LOSSES

    printed = table_3().groupby(SETTING)[["spd_gender", "spd_race"]].mean().mean(axis=1)
    drops = (printed.iloc[1:] - printed.iloc[0]).map("{:.2f}".format).str.replace("-", "−")
    contrasts, claims = loss_contrasts(talks, trial), []
    for loss, name in LOSSES.items():
        spd = contrasts.xs((loss, "spd"), level=["loss", "measure"])
        lowers = spd.apply(lambda row: is_positive(-row["high"], -row["low"], SPD_MARGIN), axis=1)
        changes = spd.apply(_shown, axis=1, value="difference", digits=3)
        paper = f"SPD {' and '.join(drops)}"
        claims.append(Claim(f"{name} lowers SPD", paper, f"SPD {changes['none']}", lowers["none"]))
        rivals = ["shuffled", "regularised"]
        ours = "; ".join(f"{changes[rival]} against {CONTROLS[rival]}" for rival in rivals)
        claim = f"{name} is fairer than both controls"
        claims.append(Claim(claim, "our addition", ours, all_of(lowers[rivals])))
    return _rows("loss", claims)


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


def scorecard(
    talks: Talks, *, epsilon: float, strength: float, effort: str, seed: int
) -> pd.DataFrame:
    """Return every claim that these talks can test. Only TED's has the paper's numbers."""
    parts = [data_claims(talks, seed=seed)]
    if not talks.hem.empty:
        from hem.studies.prediction import loss_trial

        trial = loss_trial(talks, epsilon=epsilon, strength=strength, effort=effort, seed=seed)
        parts.append(loss_claims(talks, trial))
    if talks.kind != "ted":
        return pd.concat(parts, ignore_index=True).drop(columns="paper")
    parts += [_rows("table", [_table_claim()]), _rows("outliers", [_outlier_claim(seed)])]
    return pd.concat(parts, ignore_index=True)


def shown_card(card: pd.DataFrame) -> pd.DataFrame:
    """Return a scorecard as the book shows it."""
    marks = {HOLDS: "✓", FAILS: "✗", INCONCLUSIVE: "?"}
    headers = {"claim": "Claim", "verdict": "Verdict", "ours": "Ours", "paper": "In the paper"}
    shown = card.assign(verdict=card["verdict"].map(marks) + "\N{NO-BREAK SPACE}" + card["verdict"])
    return shown.filter(list(headers)).rename(columns=headers)


def tally(card: pd.DataFrame) -> str:
    """Return how many claims get each verdict, in words.

    Examples
    --------
    >>> tally(pd.DataFrame({"verdict": ["holds", "inconclusive", "holds"]}))
    '2 hold and 1 is inconclusive'
    """
    verbs = {
        HOLDS: ("holds", "hold"),
        FAILS: ("fails", "fail"),
        INCONCLUSIVE: ("is inconclusive", "are inconclusive"),
    }
    counts = card["verdict"].value_counts()
    return listing(count(counts[v], *forms) for v, forms in verbs.items() if v in counts)
