"""What an audit's numbers mean: verdicts by stated rules, and the same in plain words."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from hem.groups import MIN_GROUP, SMALL_GROUP
from hem.ratings.intervals import Table
from hem.ratings.regression import holm
from hem.ratings.table import RatingsTable
from hem.wording import cell_text, count, listing, signed, with_interval

ALPHA, FOUR_FIFTHS = 0.05, 0.8
MARGIN = 0.2  # A gap under this many standard deviations is small.
HIGHER, LOWER, ALIKE, UNCLEAR = "higher", "lower", "no sizeable gap", "too little data to tell"
NO_VERDICT, REFERENCE = "no verdict", "reference"
EVERYONE, PLAIN = "everyone else", "between people"


def is_found(verdicts: pd.Series) -> pd.Series:
    """Return which verdicts report a gap."""
    return verdicts.isin([HIGHER, LOWER])


def _verdicts(gaps: Table, p: np.ndarray, prefix: str = "") -> np.ndarray:
    gap, low, high = (gaps[prefix + end] for end in ("gap", "low", "high"))
    even = (gaps[f"{prefix}ratio_low"] >= FOUR_FIFTHS) & (gaps[f"{prefix}ratio_high"] <= 1.25)
    found = (p < ALPHA) & (abs(gap) > 1e-6 * gaps["spread"])
    rules = {
        REFERENCE: (gaps["group"] == gaps["against"]) & (gaps["other_people"] == 0),
        NO_VERDICT: np.isnan(gaps["gap"]) & ~np.isnan(gaps["rate"] + gaps["other_rate"]),
        HIGHER: found & (low > 0),
        LOWER: found & (high < 0),
        ALIKE: (np.maximum(-low, high) <= MARGIN * gaps["spread"]) & (even | ~gaps["binary"]),
    }
    return np.select(list(rules.values()), list(rules), UNCLEAR)


@np.errstate(invalid="ignore", divide="ignore")
def _people_needed(gaps: Table, tests: float) -> np.ndarray:
    """Return with how many people four audits in five would find each gap, or find it small."""
    errors = ndtri(1 - ALPHA / 2 / tests) + ndtri(0.8)
    margin, size = MARGIN * gaps["spread"], abs(gaps["gap"])
    by_ratio = (1 - FOUR_FIFTHS) * np.maximum(gaps["rate"], gaps["other_rate"])
    room = np.maximum(size, np.where(gaps["binary"], np.minimum(margin, by_ratio), margin) - size)
    factor = ((gaps["high"] - gaps["low"]) / 2 / ndtri(0.975) * errors / room) ** 2
    needed = (gaps["people"] + gaps["other_people"]) * np.maximum(factor, 1.5)
    step = 10 ** (np.floor(np.log10(needed)) - 1)
    return np.where(gaps["verdict"] == UNCLEAR, np.ceil(needed / step) * step, np.nan)


def with_verdicts(gaps: Table, attributes: int) -> Table:
    """Return the gaps of all attributes, which share the 5% equally, with their verdicts."""
    weights = gaps.pop("weight")
    gaps["p_corrected"] = np.minimum(gaps["p_corrected"] * attributes, 1)
    gaps["verdict"] = _verdicts(gaps, gaps["p_corrected"])
    gaps["people_needed"] = _people_needed(gaps, weights.sum())
    if "adjusted_p" in gaps:
        gaps["adjusted_p"] = holm(gaps["adjusted_p"], weights)
        gaps["adjusted_verdict"] = _verdicts(gaps, gaps["adjusted_p"], "adjusted_")
    return gaps


def scope(data: RatingsTable, once: bool) -> str:
    """Return the sentence that says what was compared, on how many people and raters."""
    roles, rows, people = data.roles, len(data.person), int(data.person.max()) + 1
    sentence = f"This audit compares {listing(roles.outcomes)} by {listing(roles.groups)}"
    sentence += f", for {count(people, 'person', 'people')}"
    if roles.count or roles.speaker:
        sentence += f" (column {listing(roles.count or roles.speaker)})"
    sentence += f" in {rows:,} rows" if rows > people else ""
    if roles.rater:
        sentence += f", from {count(len(data.raters), 'rater')} (column {listing(roles.rater)})"
    weight = "Each person counts once." if once else "Rates and means are over rows."
    return f"{sentence}. {weight}" if rows > people else f"{sentence}."


def _digits(*sizes: float) -> int:
    """Return the decimals that show the largest of some numbers to about three digits."""
    size = np.abs(sizes).max()
    return int(np.clip(2 - np.floor(np.log10(size)), 0, 6)) if size > 0 else 2


def _level(row: Any, side: str) -> str:
    rate, selected, people = (getattr(row, side + name) for name in ("rate", "selected", "people"))
    if not row.binary:
        return cell_text(float(rate), digits=_digits(row.rate, row.other_rate))
    percent = f"{rate:.1%}" if 0 < min(rate, 1 - rate) < 0.1 else f"{rate:.0%}"
    return percent if np.isnan(selected) else f"{selected:,.0f} of {people:,}, {percent},"


def _gap(row: Any, prefix: str = "") -> str:
    gap, low, high = (getattr(row, prefix + end) for end in ("gap", "low", "high"))
    if np.isnan(gap):
        return "–"
    if not row.binary:
        return with_interval(gap, low, high, _digits(row.rate, row.other_rate))
    return f"{signed(100 * gap, 1)} points ({signed(100 * low, 1)} to {signed(100 * high, 1)})"


def ratio_text(row: Any) -> str:
    ends = "" if np.isnan(row.ratio_high) else f" ({row.ratio_low:.2f} to {row.ratio_high:.2f})"
    return cell_text(row.impact_ratio, digits=2) + ends


def _other(row: Any) -> str:
    return row.against if row.against == EVERYONE else f"“{row.against}”"


def _figures(row: Any) -> str:
    """Return what follows a comparison: both sides' figures, and the gap between them."""
    levels = f"{_level(row, '')} against {_level(row, 'other_')}".removesuffix(",")
    ratio = f", and the ratio {ratio_text(row)}" if np.isfinite(row.ratio_high) else ""
    if row.method == PLAIN:
        return f": {levels}. The gap is {_gap(row)}{ratio}."
    return f", {row.method}. The gap is {_gap(row)}{ratio}. The plain figures are {levels}."


def _finding(row: Any, held_equal: list[str]) -> str:
    side = row.verdict if row.found else row.adjusted_verdict
    kind = row.attribute if row.attribute.lower().endswith("group") else f"{row.attribute} group"
    often = f"gets “{row.outcome}” {'more' if side == HIGHER else 'less'} often"
    verb = often if row.binary else f"has a {side} average “{row.outcome}”"
    claim = f"{kind} “{row.group}” {verb} than {_other(row)}"
    if not held_equal:
        return f"The {claim}{_figures(row)}"
    at_equal, after = f"At equal {listing(held_equal)}", row.adjusted_verdict
    size = "" if np.isnan(row.adjusted_gap) else f": {_gap(row, 'adjusted_')}"
    if not row.found:
        return f"{at_equal}, the {claim}{size}."
    change = "the gap remains" if after == side else "the gap reverses"
    if after in (ALIKE, UNCLEAR):
        change = f"there is {after}"
    return f"The {claim}{_figures(row)} {at_equal}, {change}{size}."


def _unsettled(rows: pd.DataFrame, whole: bool) -> str:
    """Return the sentence for the groups of one outcome and attribute that share a verdict."""
    row = next(rows.itertuples())
    groups = "" if whole else " for " + listing("“" + rows["group"] + "”")
    sentence = f"On “{row.outcome}” by {row.attribute}, there is {row.verdict}{groups}."
    if row.verdict == NO_VERDICT:
        sentence += " The raters and the groups cannot be told apart, since too few people were"
        sentence += " rated by someone who also rated the other side."
    if row.verdict == UNCLEAR and not np.isnan(row.gap):
        sentence += f" Compare “{row.group}” with {_other(row)}{_figures(row)}"
    if row.verdict == UNCLEAR and (row.low > 0 or row.high < 0):
        sentence += " Among all that the audit compares, that could still be chance."
    if row.people_needed > 0:
        raters = ", and raters in proportion," if "raters" in row.method else ""
        sentence += f" About {row.people_needed:,.0f} people{raters} would settle it."
    return sentence


def findings(gaps: pd.DataFrame, held_equal: list[str]) -> list[str]:
    """Return a sentence for each gap found, largest first, and then for the other comparisons."""
    # Of a gap and its mirror, the lower group's stays.
    rows = gaps[gaps["verdict"] != REFERENCE].sort_values("gap", kind="stable")
    rows["pair"] = list(map(frozenset, rows[["group", "against"]].to_numpy()))
    rows = rows.drop_duplicates(["outcome", "attribute", "pair"]).sort_index()
    rows = rows.assign(found=is_found(rows["verdict"]), size=abs(rows["gap"] / rows["spread"]))
    rows = rows.sort_values(["found", "size"], ascending=False)
    told = rows[rows["found"] | is_found(rows.get("adjusted_verdict", rows["verdict"]))]
    sentences = [_finding(row, held_equal) for row in told.itertuples()]
    for _, part in rows.groupby(["outcome", "attribute"], sort=False):
        for verdict, same in part.groupby("verdict"):
            if verdict == NO_VERDICT or not part["found"].any():
                sentences.append(_unsettled(same, whole=len(same) == len(part)))
    return sentences


def about_raters(audit: Any) -> Iterator[str]:
    """Yield what the raters do, for each outcome, naming none of them."""
    for row in audit.agreement.itertuples():
        severity = audit.raters.loc[audit.raters["outcome"] == row.Index, "severity"]
        apart = cell_text(float(np.ptp(severity)), digits=_digits(10 * row.residual_variance**0.5))
        sentence = f"On “{row.Index}”, the strictest and the mildest rater are {apart} apart."
        if not np.isnan(row.icc):
            sentence += f" Who is rated accounts for {row.icc:.0%} of the variation in one rating"
            sentence += f" (Krippendorff's alpha {cell_text(row.alpha, digits=2)})."
        leans = audit.leans[audit.leans["outcome"] == row.Index]
        if len(p := leans.groupby("rater")["p_corrected"].min()):
            sentence += " Raters who clearly favour a group more than the others do: "
            sentence += f"{sum(p < ALPHA)} of the {len(p):,} with enough ratings to tell."
        yield sentence
    for row in audit.own_group.itertuples():
        claim = "rate their own group " + ("higher" if row.effect > 0 else "lower")
        claim = claim if row.p < ALPHA else "show no clear preference for their own group"
        size = with_interval(row.effect, row.low, row.high, _digits(row.low, row.high, 1))
        yield f"On “{row.Index}”, raters {claim}: {UNCLEAR if np.isnan(row.effect) else size}."


def cautions(gaps: pd.DataFrame) -> Iterator[str]:
    """Yield what a reader should keep in mind."""
    people = gaps.groupby(["attribute", "group"])["people"].min()
    if small := int(people.between(MIN_GROUP, SMALL_GROUP - 1).sum()):
        yield f"Intervals are wide for {count(small, 'group')} of under {SMALL_GROUP} people."
    if hidden := len(gaps[gaps["rate"].isna()].drop_duplicates(["attribute", "group"])):
        yield f"To protect small groups, the figures of {count(hidden, 'group')} are withheld."
    if is_found(gaps["verdict"]).any():
        yield "A gap shows that outcomes differ. It does not show why, or prove prejudice."


def readable(gaps: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of an audit's gaps that a reader needs, under plain headers."""
    rows = list(gaps.itertuples())
    flags = np.select([gaps["rate"].isna(), gaps["small"]], [" (withheld)", " (small group)"], "")
    shown = gaps[["outcome", "attribute", "group", "people"]].copy()
    shown["rate or mean"] = gaps["rate"]
    shown["gap (95% interval)"] = [_gap(row) for row in rows]
    if gaps["binary"].any():
        shown["impact ratio"] = [ratio_text(row) for row in rows]
    shown["corrected p"] = ["< 0.001" if p < 0.001 else cell_text(p) for p in gaps["p_corrected"]]
    shown["verdict"] = gaps["verdict"] + flags
    if "adjusted_gap" in gaps:
        shown["adjusted gap"] = [_gap(row, "adjusted_") for row in rows]
        shown["adjusted verdict"] = gaps["adjusted_verdict"]
    return shown
