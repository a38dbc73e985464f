"""Which column says that several rows are about one person."""

from collections.abc import Iterable

import pandas as pd
from pandas.api.types import is_list_like

from hem.datasets.headers import ATTRIBUTE, COVARIATE, called, mentions, repeats
from hem.groups import tidy_groups

_FEWEST_REPEATED = 10


def share_mixed(rows: pd.DataFrame, person: str, attribute: str) -> float:
    """Return the share of the people with several rows whose rows are in different groups."""
    known = rows[[person, attribute]].dropna()
    known = known[known[person].duplicated(keep=False)]
    groups = tidy_groups(known[attribute])[0].groupby(known[person]).nunique()
    return float((groups > 1).mean()) if len(groups) else 0.0


def unnamed_person(rows: pd.DataFrame, columns: Iterable[str], attributes: list[str]) -> str | None:
    """Return the column that behaves like a person's name, whatever its header.

    Ten or more of its values repeat, in over half of the rows, and each keeps its groups.
    """
    sizes = {}
    for column in columns:
        cells = rows[column].dropna()
        if mentions(column, f"{ATTRIBUTE} {COVARIATE}") or any(map(is_list_like, cells.iloc[:1])):
            continue
        uses = cells.value_counts()
        repeated = uses[uses > 1]
        if (
            len(repeated) >= _FEWEST_REPEATED
            and repeated.sum() > len(rows) / 2
            and len(uses) > max(tidy_groups(rows[name])[0].nunique() for name in attributes)
            and not any(share_mixed(rows, column, name) for name in attributes)
        ):
            sizes[column] = len(uses)
    return max(sizes, key=sizes.__getitem__, default=None)


def repeated_person(rows: pd.DataFrame, attributes: list[str], used: list[str]) -> str | None:
    """Return the column that names who or what was rated, if someone has several rows.

    A person keeps their groups from row to row, which tells them from a rater called "Name".

    Examples
    --------
    >>> rows = pd.DataFrame({"Name": list("xyxy"), "Talk": list("aabb"), "sex": list("ffmm")})
    >>> repeated_person(rows, ["sex"], [])
    'Talk'
    """
    columns = [column for column in rows if column not in [*attributes, *used]]
    named = [c for c in called(columns, "speaker")[:1] + called(columns, "id") if repeats(rows[c])]
    for column in named:
        if all(share_mixed(rows, column, name) <= 0.5 for name in attributes):
            return column
    # The groups may also be the raters', and then they do differ within a person.
    return unnamed_person(rows, columns, attributes) or next(iter(named), None)
