"""Computed sentences about ratings that several chapters share. They are Markdown."""

import pandas as pd

from hem.book.chapter import md
from hem.ratings.verdicts import ALIKE, HIGHER, LOWER, UNCLEAR, is_found
from hem.studies.rules import FAILS, HOLDS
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
        f"{word} {names[verdict]}"
        for verdict, word in {HIGHER: "higher on", LOWER: "lower on"}.items()
        if verdict in names
    ]
    if not found:
        every = set(names) == {ALIKE}
        ending = (
            f"there is {ALIKE}"
            if every
            else f"no gap is found, but there is {UNCLEAR} whether a sizeable one exists"
        )
        return f"By {attribute}, {ending}."
    sizes = gaps.loc[is_found(gaps["verdict"]), "gap"].abs().map("{:.2f}".format)
    size = sizes.min() if sizes.min() == sizes.max() else f"{sizes.min()} to {sizes.max()}"
    sentence = f"By {attribute}, “{group}” is rated {', and '.join(found)}, by {size}."
    others = [f"{v} for {names[v]}" for v in (ALIKE, UNCLEAR) if v in names]
    return f"{sentence} There is {', and '.join(others)}." if others and detail else sentence


def describe_attributes(gaps: pd.DataFrame, *, detail: bool = True) -> str:
    """Return `describe_gaps` for each attribute."""
    by_attribute = gaps.groupby("attribute", sort=False)
    return " ".join(describe_gaps(rows, detail=detail) for _, rows in by_attribute)


def describe_verdicts(card: pd.DataFrame) -> str:
    """Return a bullet for each claim of a scorecard, with its number and its verdict."""
    return "\n".join(f"- {md(r.claim)}: **{r.verdict}**; {md(r.ours)}." for r in card.itertuples())


def by_verdict(verdict: str, *, holds: str, fails: str, otherwise: str) -> str:
    """Return the sentence that fits a verdict."""
    return {HOLDS: holds, FAILS: fails}.get(verdict, otherwise)
