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


def is_nested(cells: pd.Series) -> bool:
    """Return whether a column holds lists or objects, as JSON and Parquet may."""
    return cells.dtype == object and any(map(is_list_like, cells))


def unnamed_person(rows: pd.DataFrame, columns: Iterable[str], attributes: list[str]) -> str | None:
    """Return the column that behaves like a person's name, whatever its header.

    Ten or more of its values repeat, in over half of the rows. Each keeps its groups, and meets
    each value of some other column, the rater's, at most once.
    """
    uses = {column: rows[column].value_counts() for column in rows if not is_nested(rows[column])}
    raters = [column for column, counts in uses.items() if 1 < len(counts) <= len(rows) / 2]
    sizes = {}
    for column in (column for column in columns if column in uses):
        repeated = uses[column][uses[column] > 1]
        if (
            len(repeated) >= _FEWEST_REPEATED
            and repeated.sum() > len(rows) / 2
            and not mentions(column, f"{ATTRIBUTE} {COVARIATE}")
            and any(
                not rows[[column, r]].dropna().duplicated().any() for r in raters if r != column
            )
            and not any(share_mixed(rows, column, name) for name in attributes)
        ):
            sizes[column] = len(uses[column])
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
    people, ids = called(columns, "speaker"), called(columns, "id")
    if people and not repeats(rows[people[0]]):
        people = []
    named = [column for column in people + ids if repeats(rows[column])]
    for column in named:
        if all(share_mixed(rows, column, name) <= 0.5 for name in attributes):
            return column
    # The groups may also be the raters', and then they do differ within a person.
    many = (column for column in named if rows[column].nunique() >= _FEWEST_REPEATED)
    return unnamed_person(rows[columns + attributes], columns, attributes) or next(many, None)
