"""Computed sentences about ratings that several chapters share. They are Markdown."""

import pandas as pd

from hem.book.chapter import md
from hem.ratings.verdicts import ALIKE, HIGHER, LOWER, UNCLEAR, is_found
from hem.studies.rules import FAILS, HOLDS, tally
from hem.wording import listing


def quoted(names: pd.Series | list[str]) -> str:
    """Return users' names as a list in quotation marks.

    Examples
    --------
    >>> quoted(["a", "b"])
    '“a” and “b”'
    """
    return listing(f"“{md(name)}”" for name in names)


def describe_gaps(gaps: pd.DataFrame, *, detail: bool = True) -> str:
    """Return what the gaps of one reference group say. `detail` adds those that are not found."""
    attribute, group = md(gaps["attribute"].iloc[0]), md(gaps["group"].iloc[0])
    names = {verdict: quoted(rows["outcome"]) for verdict, rows in gaps.groupby("verdict")}
    found = [
        f"{names[verdict]} {how} often"
        for verdict, how in {HIGHER: "more", LOWER: "less"}.items()
        if verdict in names
    ]
    if not found:
        if set(names) == {ALIKE}:
            return f"By {attribute}, there is {ALIKE} between “{group}” and everyone else."
        return (
            f"By {attribute}, no gap is found for “{group}”, though a sizeable one is still "
            f"possible: there is {UNCLEAR}."
        )
    points = 100 * gaps.loc[is_found(gaps["verdict"]), "gap"].abs()
    size = " to ".join(dict.fromkeys([f"{points.min():.0f}", f"{points.max():.0f}"]))
    sentence = (
        f"By {attribute}, the group “{group}” is labelled {', and '.join(found)} than "
        f"everyone else, by {size} percentage points."
    )
    others = [f"{v} for {names[v]}" for v in (ALIKE, UNCLEAR) if v in names]
    return f"{sentence} There is {', and '.join(others)}." if others and detail else sentence


def describe_attributes(gaps: pd.DataFrame, *, detail: bool = True) -> str:
    """Return `describe_gaps` for each attribute."""
    by_attribute = gaps.groupby("attribute", sort=False)
    return " ".join(describe_gaps(rows, detail=detail) for _, rows in by_attribute)


def describe_widest(gaps: pd.DataFrame) -> str:
    """Return a sentence on an audit's widest reported gap, or nothing if it reports none."""
    found = gaps[is_found(gaps["verdict"])]
    if found.empty:
        return ""
    row = found.loc[found["gap"].abs().idxmax()]
    return (
        f"“{md(row['group'])}” stands out most, and is labelled “{md(row['outcome'])}” "
        f"{100 * abs(row['gap']):.0f} points {'more' if row['gap'] > 0 else 'less'} often than "
        "everyone else."
    )


def describe_verdicts(card: pd.DataFrame) -> str:
    """Return a bullet for each claim of a scorecard, with its number and its verdict."""
    return "\n".join(f"- {md(r.claim)}: **{r.verdict}**; {md(r.ours)}." for r in card.itertuples())


def by_verdict(verdict: str, *, holds: str, fails: str, otherwise: str) -> str:
    """Return the sentence that fits a verdict."""
    return {HOLDS: holds, FAILS: fails}.get(verdict, otherwise)


def summarise_claims(card: pd.DataFrame) -> str:
    """Return a scorecard in a sentence, with a tally for each subject."""
    subjects = {
        "shape": "how ratings follow HEM",
        "gaps": "gaps between groups",
        "alike": "HEM being alike across groups",
        "loss": "the HEM loss",
    }
    parts = [
        f"on {subjects[about]}, {tally(rows)}"
        for about, rows in card.groupby("about", sort=False)
        if about in subjects
    ]
    return (
        f"We test the paper's claims, and stricter versions of them. Of those {'; '.join(parts)}."
    )
