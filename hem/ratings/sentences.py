"""An audit in plain words, and its tables under plain headers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from hem.groups import MIN_GROUP, SMALL_GROUP
from hem.ratings.verdicts import (
    ALIKE,
    ALPHA,
    EVERYONE,
    FOUR_FIFTHS,
    METHODS,
    NO_VERDICT,
    REFERENCE,
    UNCLEAR,
    is_found,
)
from hem.wording import cell_text, count, listing, signed, with_interval


def _digits(size: float) -> int:
    """Return the decimals that show a number of this size to about three digits."""
    return int(np.clip(2 - np.floor(np.log10(size)), 0, 6)) if size > 0 else 2


def _percent(rate: float) -> str:
    return f"{rate:.1%}" if 0 < min(rate, 1 - rate) < 0.1 else f"{rate:.0%}"


def _level(row: Any, side: str = "") -> str:
    rate, selected, people = (getattr(row, side + name) for name in ("rate", "selected", "people"))
    if not row.binary:
        return cell_text(float(rate), digits=_digits(max(abs(row.rate), abs(row.other_rate))))
    return (
        _percent(rate) if np.isnan(selected) else f"{selected:,.0f} of {people:,}, {_percent(rate)}"
    )


def _gap(row: Any, prefix: str = "") -> str:
    gap, low, high = (getattr(row, prefix + end) for end in ("gap", "low", "high"))
    if not row.binary:
        return with_interval(gap, low, high, _digits(max(abs(row.rate), abs(row.other_rate))))
    return f"{signed(100 * gap, 1)} points ({signed(100 * low, 1)} to {signed(100 * high, 1)})"


def _ratio(row: Any) -> str:
    ends = "" if np.isnan(row.ratio_low) else f" ({row.ratio_low:.2f} to {row.ratio_high:.2f})"
    return "–" if np.isnan(row.impact_ratio) else f"{row.impact_ratio:.2f}{ends}"


def _figures(row: Any) -> str:
    ratio = f", and a ratio of {_ratio(row)}" if np.isfinite(row.ratio_high) else ""
    levels = f"{_level(row)}{'' if np.isnan(row.selected) else ','} against {_level(row, 'other_')}"
    if row.method == METHODS[False, False]:
        return f"{levels}. That is a gap of {_gap(row)}{ratio}."
    return f"a gap of {_gap(row)}{ratio}, {row.method}. Uncorrected, it is {levels}."


def _sides(row: Any) -> tuple[str, str]:
    other = row.against if row.against == EVERYONE else f"“{row.against}”"
    return f"{row.attribute} “{row.group}”", other


def _finding(row: Any, held_equal: list[str]) -> str:
    own, other = _sides(row)
    sentence = f"{row.outcome} is {row.verdict} for {own} than for {other}: {_figures(row)}"
    if not held_equal:
        return sentence
    outcome = {
        row.verdict: "the gap remains",
        ALIKE: "no sizeable gap is left",
        UNCLEAR: f"there is {UNCLEAR}",
    }.get(row.adjusted_verdict, "the gap reverses")
    size = "" if np.isnan(row.adjusted_gap) else f": {_gap(row, 'adjusted_')}"
    return f"{sentence} At equal {listing(held_equal)}, {outcome}{size}."


def _unsettled(rows: pd.DataFrame) -> Iterator[str]:
    """Yield what there is to say of one outcome and attribute, apart from the gaps found."""
    subject = f"{rows['outcome'].iloc[0]} by {rows['attribute'].iloc[0]}"
    if (mixed := rows["verdict"] == NO_VERDICT).any():
        names = "" if mixed.all() else " for " + listing(f"“{g}”" for g in rows["group"][mixed])
        yield (
            f"{subject}: no verdict{names}. The raters and the groups cannot be told apart, since "
            "too few people were rated by someone who also rated the other side."
        )
    if is_found(rows["verdict"]).any() or mixed.all():
        return
    unclear = rows[rows["verdict"] == UNCLEAR]
    if unclear.empty:
        yield f"{subject}: {ALIKE}{' for the others' * int(mixed.any())}."
        return
    names = listing(f"“{group}”" for group in unclear["group"])
    scope = "whether there is a gap" if len(unclear) == len(rows) else f"for {names}"
    sentence = (
        f"{subject}: {UNCLEAR} {scope}{f'; else {ALIKE}' * int(ALIKE in set(rows['verdict']))}."
    )
    for row in unclear.dropna(subset="gap").head(1).itertuples():
        sentence += f" “{row.group}” has {_figures(row)}"
        if row.low > 0 or row.high < 0:
            sentence += " Among all that the audit compares, that could still be chance."
        if row.people_needed > 0:
            raters = ", and raters in proportion," if "raters" in row.method else ""
            sentence += f" About {row.people_needed:,.0f} people{raters} would settle it."
    yield sentence


def distinct(gaps: pd.DataFrame) -> pd.DataFrame:
    """Return the comparisons, largest first. Of a gap and its mirror, the lower group's stays."""
    keys = [gaps["outcome"], gaps["attribute"]]
    rows = gaps[
        gaps["gap"].notna()
        | (gaps["gap"].groupby(keys).transform("count") == 0)
        | (gaps["verdict"] == NO_VERDICT)
    ]
    rows = rows[rows["verdict"] != REFERENCE]
    pairs = rows.groupby(["outcome", "attribute"])["group"]
    others = rows.groupby(["outcome", "attribute"])["people"].transform("sum") - rows["people"]
    two = (pairs.transform("size") == 2) & (rows["against"] == EVERYONE)
    two &= others == rows["other_people"]
    first, last = pairs.transform("first"), pairs.transform("last")
    rows = rows.assign(against=rows["against"].mask(two, first.where(first != rows["group"], last)))
    lower = rows[two].sort_values("gap", kind="stable").drop_duplicates(["outcome", "attribute"])
    rows = pd.concat([rows[~two], lower]).sort_index()
    return rows.iloc[np.argsort(-(rows["gap"] / rows["spread"]).abs().to_numpy(), kind="stable")]


def findings(gaps: pd.DataFrame, held_equal: list[str]) -> list[str]:
    """Return a sentence for each gap found, largest first, and then for the other comparisons."""
    rows = distinct(gaps)
    found = is_found(rows["verdict"])
    sentences = [_finding(row, held_equal) for row in rows[found].itertuples()]
    if held_equal:
        for row in rows[~found & is_found(rows["adjusted_verdict"])].itertuples():
            own, other = _sides(row)
            sentences.append(
                f"At equal {listing(held_equal)}, {row.outcome} is {row.adjusted_verdict} for "
                f"{own} than for {other}: {_gap(row, 'adjusted_')}."
            )
    for _, part in rows.groupby(["outcome", "attribute"], sort=False):
        sentences += _unsettled(part)
    return sentences


def about_raters(tables: Any) -> Iterator[str]:
    """Yield what the raters do, for each outcome, naming none of them."""
    for row in tables.agreement.itertuples():
        severity = tables.raters.loc[tables.raters["outcome"] == row.Index, "severity"]
        apart = cell_text(
            float(np.ptp(severity)), digits=_digits(np.sqrt(row.residual_variance) * 10)
        )
        sentence = f"On {row.Index}, the strictest and the mildest rater are {apart} apart."
        if not np.isnan(row.icc):
            sentence += (
                f" Who is rated accounts for {row.icc:.0%} of the variation in one rating "
                f"(Krippendorff's alpha {cell_text(row.alpha, digits=2)})."
            )
        leans = tables.leans[tables.leans["outcome"] == row.Index]
        if len(leans):
            leaning = leans.loc[leans["p_corrected"] < ALPHA, "rater"].nunique()
            sentence += (
                f" Of {count(leans['rater'].nunique(), 'rater')} who saw enough people to tell, "
                f"{leaning or 'none'} clearly favour{'s' * (leaning < 2)} a group more than "
                "the others do."
            )
        yield sentence
    for row in tables.own_group.itertuples():
        if np.isnan(row.effect):
            yield f"On {row.Index}, there is {UNCLEAR} whether raters favour their own group."
            continue
        claim = "rate their own group " + ("higher" if row.effect > 0 else "lower")
        claim = claim if row.p < ALPHA else "show no clear preference for their own group"
        size = with_interval(row.effect, row.low, row.high, _digits(max(-row.low, row.high, 1)))
        yield f"On {row.Index}, raters {claim}: {size}."


def cautions(gaps: pd.DataFrame) -> Iterator[str]:
    """Yield what a reader should keep in mind."""
    people = gaps.groupby(["attribute", "group"])["people"].min()
    if small := int(people.between(MIN_GROUP, SMALL_GROUP - 1).sum()):
        yield f"With under {SMALL_GROUP} people, and wide intervals: {count(small, 'group')}."
    if hidden := len(gaps[gaps["rate"].isna()].drop_duplicates(["attribute", "group"])):
        yield f"Withheld, so as not to show under {MIN_GROUP} people: {count(hidden, 'group')}."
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
    """Return one outcome's rows of an audit's `impact`, under plain headers."""
    rows = list(impact.itertuples())
    shown = impact[["attribute", "group", "people"]].reset_index(drop=True)
    counted = "selected" if rows[0].measure == "selection rate" else "above the median"
    shown[counted] = [cell_text(row.selected, digits=0) for row in rows]
    shown[rows[0].measure] = ["withheld" if np.isnan(r.rate) else f"{r.rate:.1%}" for r in rows]
    shown["impact ratio"] = [_ratio(row) for row in rows]
    shown[f"under {FOUR_FIFTHS}"] = [
        "–" if np.isnan(row.impact_ratio) else cell_text(row.under_four_fifths) for row in rows
    ]
    return shown
