"""The columns of an audit, checked and made ready."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from hem.errors import InputError
from hem.groups import MISSING, intersect, merge_notes, tidy_groups
from hem.io.answers import as_covariate, as_ratings
from hem.io.tables import find_column
from hem.wording import count

Columns = Any
"""A column's name, several of them, or None."""

MAX_GROUPS = 500


@dataclass(frozen=True)
class AuditInput:
    outcomes: pd.DataFrame
    groups: pd.DataFrame
    quality: pd.DataFrame
    covariates: pd.DataFrame
    person: np.ndarray
    notes: list[str]


def _named(table: pd.DataFrame, names: Columns) -> list[str]:
    wanted = [] if names is None else names if is_list_like(names) else [names]
    return list(dict.fromkeys(find_column(table, str(name)) for name in wanted))


def _numbers(table: pd.DataFrame, names: Columns) -> pd.DataFrame:
    columns = {name: as_ratings(table, name).to_numpy() for name in _named(table, names)}
    return pd.DataFrame(columns, index=range(len(table)))


def person_codes(speakers: pd.Series) -> np.ndarray:
    """Return a code for each row's person. A row without a name is a person of its own."""
    names = tidy_groups(speakers)[0].to_numpy()
    codes = pd.factorize(names)[0]
    return pd.factorize(np.where(names == MISSING, -1 - np.arange(len(names)), codes))[0]


def prepare(
    table: pd.DataFrame,
    outcomes: Columns,
    groups: Columns,
    quality: Columns,
    covariates: Columns,
    speaker: str | None,
    intersections: bool,
) -> AuditInput:
    """Return the named columns in the forms that the audit needs, or say what is wrong."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"An audit takes a pandas DataFrame, not a {type(table).__name__}.")
    source = table.attrs.get("source", "The table")
    table = table.rename(columns=str)
    if len(twice := table.columns[table.columns.duplicated()]):
        raise InputError(f'{source} has two columns called "{twice[0]}". Rename one of them.')
    values, attributes = _numbers(table, outcomes), _named(table, groups)
    if values.empty or not attributes:
        raise InputError("An audit needs some rows, at least one outcome and at least one group.")
    notes = []
    for name, column in values.items():
        if column.isna().all():
            raise InputError(f'{source} has no values in the column "{name}".')
        if name in attributes:
            raise InputError(f'"{name}" cannot be both an outcome and a group.')
        if name in _named(table, quality) + _named(table, covariates):
            raise InputError(f'"{name}" cannot be both an outcome and held equal.')
        if blanks := int(column.isna().sum()):
            notes.append(f"Left out of {name}: {count(blanks, 'row')} without a value.")

    tidy = pd.DataFrame(index=values.index)
    for attribute in attributes:
        tidy[attribute], merged = tidy_groups(table[attribute].reset_index(drop=True))
        notes += merge_notes(attribute, merged)
    if intersections and len(attributes) > 1:
        tidy = tidy.join(intersect(tidy, attributes))
    for attribute, names in tidy.items():
        if (n_groups := names.nunique()) == 1:
            raise InputError(
                f'{source} has only one group, "{names.iloc[0]}", in the column "{attribute}". '
                "An audit compares two or more."
            )
        if n_groups > MAX_GROUPS:
            raise InputError(
                f'{source} has {n_groups:,} groups in "{attribute}", and the limit is '
                f"{MAX_GROUPS}. If it holds ids or exact ages, use a column of bands."
            )

    held = {name: as_covariate(table, name).to_numpy() for name in _named(table, covariates)}
    for name, cells in held.items():
        if cells.dtype.kind == "O" and len(set(cells)) > MAX_GROUPS:
            raise InputError(f'The covariate "{name}" has more than {MAX_GROUPS} categories.')
    person = person_codes(table[_named(table, speaker)[0]]) if speaker else np.arange(len(table))
    adjusting = _numbers(table, quality), pd.DataFrame(held, index=values.index)
    if blanks := int(pd.concat(adjusting, axis=1).isna().any(axis=1).sum()):
        notes.append(f"Left out of the adjusted gaps: {count(blanks, 'row')} with a blank control.")
    return AuditInput(values, tidy, *adjusting, person, notes)
