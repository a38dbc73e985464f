"""An audit in plain words, and its tables under plain headers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from hem.groups import MIN_GROUP, SMALL_GROUP
from hem.ratings import verdicts
from hem.ratings.verdicts import ALIKE, HIGHER, LOWER, NO_VERDICT, UNCLEAR, is_found
from hem.wording import cell_text, count, listing, signed, with_interval


def _digits(*sizes: float) -> int:
    """Return the decimals that show the largest of some numbers to about three digits."""
    size = np.abs(sizes).max()
    return int(np.clip(2 - np.floor(np.log10(size)), 0, 6)) if size > 0 else 2


def _level(row: Any, side: str = "") -> str:
    rate, selected, people = (getattr(row, side + name) for name in ("rate", "selected", "people"))
    if not row.binary:
        return cell_text(float(rate), digits=_digits(row.rate, row.other_rate))
    percent = f"{rate:.1%}" if 0 < min(rate, 1 - rate) < 0.1 else f"{rate:.0%}"
    return percent if np.isnan(selected) else f"{selected:,.0f} of {people:,}, {percent},"


def _levels(row: Any) -> str:
    return f"{_level(row)} against {_level(row, 'other_')}".removesuffix(",")


def _gap(row: Any, prefix: str = "") -> str:
    gap, low, high = (getattr(row, prefix + end) for end in verdicts.ENDS)
    if not row.binary:
        return with_interval(gap, low, high, _digits(row.rate, row.other_rate))
    return f"{signed(100 * gap, 1)} points ({signed(100 * low, 1)} to {signed(100 * high, 1)})"


def _ratio(row: Any) -> str:
    ends = "" if np.isnan(row.ratio_high) else f" ({row.ratio_low:.2f} to {row.ratio_high:.2f})"
    return "–" if np.isnan(row.impact_ratio) else f"{row.impact_ratio:.2f}{ends}"


def _figures(row: Any) -> str:
    """Return what follows a comparison: both sides' figures, and the gap between them."""
    ratio = f", and the ratio {_ratio(row)}" if np.isfinite(row.ratio_high) else ""
    if row.method == verdicts.PLAIN:
        return f": {_levels(row)}. The gap is {_gap(row)}{ratio}."
    return f", {row.method}. The gap is {_gap(row)}{ratio}. The plain figures are {_levels(row)}."


def _other(row: Any) -> str:
    return row.against if row.against == verdicts.EVERYONE else f"“{row.against}”"


def _claim(row: Any, verdict: str) -> str:
    often = f"gets “{row.outcome}” {'more' if verdict == HIGHER else 'less'} often"
    verb = often if row.binary else f"has a {verdict} average “{row.outcome}”"
    kind = row.attribute if row.attribute.lower().endswith("group") else f"{row.attribute} group"
    return f"{kind} “{row.group}” {verb} than {_other(row)}"


def _finding(row: Any, held_equal: list[str]) -> str:
    sentence = f"The {_claim(row, row.verdict)}{_figures(row)}"
    if not held_equal:
        return sentence
    at_equal = f"At equal {listing(held_equal)}"
    size = "" if np.isnan(row.adjusted_gap) else f": {_gap(row, 'adjusted_')}"
    if row.verdict not in (HIGHER, LOWER):
        return f"{at_equal}, the {_claim(row, row.adjusted_verdict)}{size}."
    left = dict.fromkeys([HIGHER, LOWER], "the gap reverses") | {row.verdict: "the gap remains"}
    left |= {ALIKE: "no sizeable gap is left", UNCLEAR: f"there is {UNCLEAR}"}
    return f"{sentence} {at_equal}, {left[row.adjusted_verdict]}{size}."


def _unsettled(rows: pd.DataFrame) -> Iterator[str]:
    """Yield what there is to say of one outcome and attribute, apart from the gaps found."""
    subject = f"“{rows['outcome'].iloc[0]}” by {rows['attribute'].iloc[0]}"
    mixed, unclear = (rows[rows["verdict"] == verdict] for verdict in (NO_VERDICT, UNCLEAR))

    def named(part: pd.DataFrame) -> str:
        return "" if len(part) == len(rows) else " for " + listing("“" + part["group"] + "”")

    if len(mixed):
        yield (
            f"There is no verdict on {subject}{named(mixed)}. The raters and the groups cannot be "
            "told apart, since too few people were rated by someone who also rated the other side."
        )
    if is_found(rows["verdict"]).any():
        return
    if len(alike := rows[rows["verdict"] == ALIKE]):
        yield f"There is {ALIKE} in {subject}{named(alike)}."
    for row in unclear.head(1).itertuples():
        sentence = f"There is {UNCLEAR} about {subject}{named(unclear)}."
        if not np.isnan(row.gap):
            sentence += f" Compare “{row.group}” with {_other(row)}{_figures(row)}"
        if row.low > 0 or row.high < 0:
            sentence += " Among all that the audit compares, that could still be chance."
        if row.people_needed > 0:
            raters = ", and raters in proportion," if "raters" in row.method else ""
            sentence += f" About {row.people_needed:,.0f} people{raters} would settle it."
        yield sentence


def distinct(gaps: pd.DataFrame) -> pd.DataFrame:
    """Return the comparisons in their order. Of a gap and its mirror, the lower group's stays."""
    rows = gaps[gaps["verdict"] != verdicts.REFERENCE].sort_values("gap", kind="stable")
    rows = rows.assign(pair=list(map(frozenset, rows[["group", "against"]].to_numpy())))
    return rows.drop_duplicates(["outcome", "attribute", "pair"]).sort_index()


def findings(gaps: pd.DataFrame, held_equal: list[str]) -> list[str]:
    """Return a sentence for each gap found, largest first, and then for the other comparisons."""
    rows = distinct(gaps).eval("size = -abs(gap / spread)").sort_values("size", kind="stable")
    found = is_found(rows["verdict"])
    adjusted = is_found(rows["adjusted_verdict" if held_equal else "verdict"]) & ~found
    sentences = [_finding(r, held_equal) for f in (found, adjusted) for r in rows[f].itertuples()]
    for _, part in rows.groupby(["outcome", "attribute"], sort=False):
        sentences += _unsettled(part)
    return sentences


def about_raters(tables: Any) -> Iterator[str]:
    """Yield what the raters do, for each outcome, naming none of them."""
    for row in tables.agreement.itertuples():
        severity = tables.raters.loc[tables.raters["outcome"] == row.Index, "severity"]
        apart = cell_text(float(np.ptp(severity)), digits=_digits(10 * row.residual_variance**0.5))
        sentence = f"On “{row.Index}”, the strictest and the mildest rater are {apart} apart."
        if not np.isnan(row.icc):
            sentence += (
                f" Who is rated accounts for {row.icc:.0%} of the variation in one rating "
                f"(Krippendorff's alpha {cell_text(row.alpha, digits=2)})."
            )
        leans = tables.leans[tables.leans["outcome"] == row.Index]
        if len(leans):
            leaning = leans.loc[leans["p_corrected"] < verdicts.ALPHA, "rater"].nunique()
            sentence += (
                f" Of {count(leans['rater'].nunique(), 'rater')} who saw enough people to tell, "
                f"{leaning or 'none'} clearly favour{'s' * (leaning < 2)} a group more than "
                "the others do."
            )
        yield sentence
    for row in tables.own_group.itertuples():
        if np.isnan(row.effect):
            yield f"On “{row.Index}”, there is {UNCLEAR} whether raters favour their own group."
            continue
        claim = "rate their own group " + ("higher" if row.effect > 0 else "lower")
        claim = claim if row.p < verdicts.ALPHA else "show no clear preference for their own group"
        size = with_interval(row.effect, row.low, row.high, _digits(row.low, row.high, 1))
        yield f"On “{row.Index}”, raters {claim}: {size}."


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

    def interval(prefix: str) -> list[str]:
        ends = gaps[[f"{prefix}gap", f"{prefix}low", f"{prefix}high"]].itertuples(index=False)
        return ["–" if np.isnan(gap) else with_interval(gap, low, high) for gap, low, high in ends]

    flags = np.select([gaps["rate"].isna(), gaps["small"]], [" (withheld)", " (small group)"], "")
    shown = gaps[["outcome", "attribute", "group", "people", "rate"]].copy()
    shown["gap (95% interval)"] = interval("")
    if gaps["binary"].any():
        shown["impact ratio"] = [_ratio(row) for row in gaps.itertuples()]
    shown["corrected p"] = ["< 0.001" if p < 0.001 else cell_text(p) for p in gaps["p_corrected"]]
    shown["verdict"] = gaps["verdict"] + flags
    if "adjusted_gap" in gaps:
        shown["adjusted gap"] = interval("adjusted_")
        shown["adjusted verdict"] = gaps["adjusted_verdict"]
    return shown.rename(columns={"rate": "rate or mean"}).reset_index(drop=True)


def readable_impact(impact: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of an audit's `impact` for one outcome and attribute, under plain headers."""

    def cells(row: Any) -> tuple[str, ...]:
        of = "" if np.isnan(row.selected) else f"{row.selected:,.0f} of "
        rate = "withheld" if np.isnan(row.rate) else f"{row.rate:.1%}"
        under = "–" if np.isnan(row.impact_ratio) else cell_text(row.under_four_fifths)
        return (
            row.group,
            f"{rate} ({of}{count(row.people, 'person', 'people')})",
            _ratio(row),
            under,
        )

    headers = [*impact[["attribute", "measure"]].iloc[0], "impact ratio", "under 0.8"]
    return pd.DataFrame(map(cells, impact.itertuples()), columns=headers)
