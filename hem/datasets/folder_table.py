"""A user's table made into a row for each talk, with every problem found on the way."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import pandas as pd
from pandas.api.types import is_scalar

from hem.datasets.roles import Roles
from hem.errors import InputError, did_you_mean
from hem.groups import MISSING, group_key, merge_notes, tidy_groups
from hem.io.answers import as_covariate, as_ratings, faulty_cells
from hem.io.numbers import place
from hem.io.tables import first_few
from hem.wording import count

MAX_GROUPS = 50
_MAX_OF_A_KIND = 20


@dataclass
class Findings:
    """What stops a dataset from loading, what was merged or left out, and the columns' roles."""

    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Note a block's error and go on, so that a user learns of all problems at once."""
        try:
            yield
        except InputError as error:
            self.problems += str(error).splitlines()

    def add(self, problems: list[str]) -> None:
        """Note problems of one kind: the first ones, and how many more there are."""
        self.problems += problems[:_MAX_OF_A_KIND]
        if (more := len(problems) - _MAX_OF_A_KIND) > 0:
            self.problems.append(f"And {more:,} more like that.")


def row_per_talk(rows: pd.DataFrame, roles: Roles, findings: Findings) -> pd.DataFrame:
    """Return the columns that have a role, typed and indexed by id. Raters' scores are averaged."""
    id_column, rater = roles.single["id"], roles.single.get("rater")
    if id_column not in rows:
        raise InputError(f'{rows.attrs["source"]} has no column "{id_column}" to join it by.')
    blank = rows.index[rows[id_column].isna()]
    findings.add([f'{place(rows, row)} has no "{id_column}". Fill it in.' for row in blank])
    rows = rows.drop(blank)
    ids = tidy_ids(rows[id_column])
    raters = rows[rater].map(group_key, na_action="ignore") if rater in rows else None
    findings.add(_duplicates(rows, ids, raters))

    typed = _typed(rows, roles, findings)
    ratings = [column for column in roles.ratings if column in typed]
    facts = typed.drop(columns=ratings)
    if raters is not None:
        findings.add(_disagreements(rows, facts, ids))
    table = facts.groupby(ids, sort=False).first()
    return table.join(typed[ratings].groupby(ids, sort=False).mean()).rename_axis("talk")


def tidy_ids(cells: pd.Series) -> pd.Series:
    """Return ids as text. Parquet may hold whole numbers as floats."""
    whole = cells.dtype.kind == "f" and (cells % 1 == 0).all()
    return (cells.astype("int64") if whole else cells).astype("str").str.strip()


def _duplicates(rows: pd.DataFrame, ids: pd.Series, raters: pd.Series | None) -> list[str]:
    keys = [ids] if raters is None else [ids, raters]
    first = rows.index.to_series().groupby(keys).transform("first")
    remedy = (
        "Give each its own id or, if a row is one rater's, add a column called rater."
        if raters is None
        else "The rater is the same too. Keep one of the rows."
    )
    return [
        f'{place(rows, row)} repeats the id "{ids[row]}" of row {first[row]:.0f}. {remedy}'
        for row in rows.index[first.notna() & (first != rows.index)]  # Blank raters may differ.
    ]


def _typed(rows: pd.DataFrame, roles: Roles, findings: Findings) -> pd.DataFrame:
    text = [roles.single[role] for role in ("speaker", "keywords") if role in roles.single]
    numbers = [roles.single.get(role, "") for role in ("views", "total", "hem_tr", "hem_ges")]
    typed = pd.DataFrame(index=rows.index)
    for column in rows.columns.intersection([*roles.ratings, *numbers, *roles.covariates]):
        try:
            typed[column] = (as_covariate if column in roles.covariates else as_ratings)(
                rows, column
            )
        except InputError as error:
            findings.add(list(faulty_cells(rows, column)) or [str(error)])
    for column in rows.columns.intersection([*roles.attributes, *text]):
        if column == roles.single.get("keywords"):
            cells = (
                rows[column].dropna().map(lambda c: c if is_scalar(c) else ";".join(map(str, c)))
            )
            typed[column] = cells.astype("str").str.replace(r"\s*[,;|]\s*", ";", regex=True)
            continue
        typed[column], merged = tidy_groups(rows[column])
        if column in roles.attributes:  # Notes are published, and speakers' names are not.
            findings.notes += merge_notes(column, merged)
    return typed.mask(typed.isin([MISSING]))


def _disagreements(rows: pd.DataFrame, facts: pd.DataFrame, ids: pd.Series) -> list[str]:
    first = facts.groupby(ids).transform("first")
    differs = (facts.notna() & (facts != first)).stack()
    return [
        f'{place(rows, row)}: "{column}" is "{rows.at[row, column]}", but an earlier row of '
        f'"{ids[row]}" has "{first.at[row, column]}". Make them agree.'
        for row, column in differs.index[differs.astype(bool)]
    ]


def reference_group(groups: pd.Series, wanted: str, source: str) -> str:
    """Return the group that dataset.yml names, or else the largest."""
    sizes = groups[groups != MISSING].value_counts().sort_index()
    if len(sizes) < 2:
        only = f'only one group, "{sizes.index[0]}",' if len(sizes) else "no groups"
        raise InputError(
            f'{source} has {only} in the column "{groups.name}". An audit compares two or more: '
            "add rows, or name other `attributes` in dataset.yml."
        )
    if len(sizes) > MAX_GROUPS:
        raise InputError(
            f'{source} has {count(len(sizes), "group")} in the column "{groups.name}", and the '
            f"limit is {MAX_GROUPS}. If it holds exact ages or free text, use a column of bands."
        )
    known = {group_key(name): str(name) for name in sizes.index}
    if wanted and group_key(wanted) not in known:
        raise InputError(
            f'dataset.yml: "{groups.name}" has no group "{wanted}". '
            f"Its groups are: {first_few(sizes.index, 12)}.{did_you_mean(wanted, sizes.index)}"
        )
    return known[group_key(wanted)] if wanted else str(sizes.idxmax())
