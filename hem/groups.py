"""Group names as people type them, made fit for counting."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hem.wording import count

MISSING = "(missing)"
MIN_GROUP = 5
"""Ratings of fewer people than this are never shown."""
SMALL_GROUP = 30
"""A group of fewer people than this is flagged."""


def group_key(name: object) -> str:
    """Return the form in which two spellings of one name are equal."""
    key = " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())
    return key.rstrip(".") or key


def tidy_groups(values: pd.Series) -> tuple[pd.Series, dict[str, list[str]]]:
    """Merge names that differ only in case, spaces or a final full stop, and name the missing ones.

    The commonest spelling stands for its group.

    Returns
    -------
    The tidy names, and the spellings behind each name that had several.

    Examples
    --------
    >>> names, merged = tidy_groups(pd.Series(["Male", "male ", "Male", None]))
    >>> names.tolist(), merged
    (['Male', 'Male', 'Male', '(missing)'], {'Male': ['Male', 'male ']})
    """
    codes, uniques = pd.factorize(values)
    # A column of codes turns to floats as soon as one cell is blank.
    typed = [str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in uniques]
    typed = ["" if group_key(spelling) in ("n/a", "#n/a") else spelling for spelling in typed]
    uses = np.bincount(codes[codes >= 0], minlength=len(typed))
    spellings: dict[str, list[str]] = {}
    for _, spelling in sorted(zip(-uses, typed, strict=True)):
        spellings.setdefault(group_key(spelling), []).append(spelling)
    names = {key: " ".join(found[0].split()) or MISSING for key, found in spellings.items()}
    lookup = np.array([*(names[group_key(spelling)] for spelling in typed), MISSING], dtype=object)
    merged = {names[key]: found for key, found in spellings.items() if key and len(found) > 1}
    return pd.Series(lookup[codes], index=values.index, name=values.name, dtype="str"), merged


def merge_notes(attribute: str, merged: dict[str, list[str]]) -> list[str]:
    """Return a sentence for each merge that `tidy_groups` made."""
    quoted = {name: ", ".join(f'"{s}"' for s in found) for name, found in merged.items()}
    return [
        f'In {attribute}, {found} count as one group, "{name}".' for name, found in quoted.items()
    ]


def intersect(table: pd.DataFrame, attributes: Sequence[str]) -> pd.Series:
    """Return each row's combination of groups, such as "female × Asian"."""
    first, *others = (table[attribute].astype("str") for attribute in attributes)
    for other in others:
        first = first + " × " + other
    return first.rename(" × ".join(attributes))


def publishable(groups: pd.DataFrame, people: pd.Series) -> tuple[pd.DataFrame, list[str]]:
    """Return the rows and attributes from which no tiny group's ratings follow by subtraction.

    Withholding a group is not enough where the other groups and the total are shown. So if an
    attribute's tiny groups add up to under five people, their rows go. An attribute with under
    two larger groups goes itself. The notes say what was left out.

    Examples
    --------
    >>> groups = pd.DataFrame({"team": list("aaaaabbbbbc")})
    >>> len(publishable(groups, pd.Series(range(11)))[0])
    10
    """
    for attribute, names in groups.items():
        shown = people.groupby(names).transform("nunique") >= MIN_GROUP
        if names[shown].nunique() < 2:
            note = f"Left out: {attribute}, which has under two groups of {MIN_GROUP} people."
            kept, notes = publishable(groups.drop(columns=attribute), people)
        elif 0 < (hidden := people[~shown].nunique()) < MIN_GROUP:
            note = (
                f"Left out: {count(hidden, 'person', 'people')} whose group of {attribute} is so "
                "small that the totals would reveal its ratings."
            )
            kept, notes = publishable(groups[shown], people[shown])
        else:
            continue
        return kept, [note, *notes]
    return groups, []
