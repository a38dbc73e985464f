"""What the columns of a table of ratings mean, and the table made ready to compute on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from hem.dependence import MANY, alike, find_clusters, jumps_about
from hem.errors import InputError, setting
from hem.groups import (
    MIN_GROUP,
    MISSING,
    group_codes,
    merge_notes,
    pair_codes,
    per_code,
    person_codes,
)
from hem.io.answers import as_ratings, holds_ratings, without_codes
from hem.io.tables import column_key, find_column
from hem.wording import count, first_few, listing

Columns = Any
"""A column's name, several of them, or None."""

MAX_GROUPS = 500
MAX_PEOPLE = 5_000_000
_MAX_COUNTED = 5_000
"""A longer table is not suspected of being one of counts."""
HEADERS = {
    "speaker": ("speaker", "candidate", "applicant", "person"),
    "rater": ("rater",),
    "rater_group": ("rater_group",),
    "count": ("count",),
}
"""The headers that declare a role by themselves, with or without "id" at the end."""
_ANSWERS = ("positive", "levels", "missing")
_LISTS = ("outcomes", "groups", "quality", "covariates", "category")


@dataclass(frozen=True)
class Roles:
    """What each column of a table of ratings means. `audit_ratings` describes the fields."""

    outcomes: Columns
    groups: Columns
    quality: Columns = None
    covariates: Columns = None
    category: Columns = None
    speaker: Columns = None
    rater: Columns = None
    rater_group: Columns = None
    count: Columns = None
    positive: Any = None
    levels: Any = None
    missing: Any = None

    def found_in(self, table: pd.DataFrame) -> Self:
        """Return the roles as lists of the table's own headers. An undeclared one stays None."""
        named: dict[str, Any] = {}
        for role in (*_LISTS, *HEADERS):
            if (names := getattr(self, role)) is not None or role in _LISTS:
                found = (find_column(table, str(name)) for name in as_list(names) if name != "")
                named[role] = list(dict.fromkeys(found))
        taken = {name for names in named.values() for name in names}
        free = {column_key(name): name for name in table if name not in taken}
        for role, headers in HEADERS.items():
            keys = (column_key(header + end) for header in headers for end in ("", "id"))
            declared = [free[key] for key in keys if key in free]
            if role not in named and declared:
                named[role] = declared[:1]
        return replace(self, **named)

    @property
    def held_equal(self) -> list[str]:
        return list(dict.fromkeys([*self.quality, *self.covariates, *self.category]))

    @property
    def columns(self) -> set[str]:
        return {name for role in (*_LISTS, *HEADERS) for name in getattr(self, role) or []}


@dataclass(frozen=True)
class RatingsTable:
    """A table of ratings, checked and typed. Frames and arrays have a row for each rating."""

    roles: Roles
    outcomes: pd.DataFrame
    """Floats, with NaN for no answer."""
    groups: pd.DataFrame
    """Categoricals."""
    numbers: pd.DataFrame
    """The quality, and the covariates that enter as numbers."""
    categories: pd.DataFrame
    """Codes of the other columns to hold equal."""
    person: np.ndarray
    people: pd.Index
    """The names of the codes in `person`. Codes beyond them are rows without a name."""
    rater: np.ndarray | None
    raters: pd.Index
    rater_groups: pd.DataFrame
    """A categorical, if the raters' own group is named."""
    notes: list[str]

    def take(self, rows: np.ndarray) -> Self:
        by_row = {n: v for n, v in vars(self).items() if isinstance(v, pd.DataFrame | np.ndarray)}
        taken: dict[str, Any] = {name: value.take(rows, axis=0) for name, value in by_row.items()}
        return replace(self, **taken)

    def marks(self) -> pd.DataFrame:
        """Return the outcomes that are a rater's mark, and not one decision about a person."""
        several, marks = np.bincount(self.person) > 1, []
        for values in self.outcomes.to_numpy().T:
            person, values = self.person[~np.isnan(values)], values[~np.isnan(values)]
            shared = several[np.flatnonzero(np.bincount(person))]
            repeated = shared.sum() >= max(MIN_GROUP, len(shared) / 2)
            differs = (per_code(person, values)[person] != values).any()
            marks.append(differs or (np.ptp(values) > 0 and not repeated))
        return self.outcomes.loc[:, marks]


def as_list(names: Any) -> list[Any]:
    """Return one name, several or None as a list."""
    return [] if names is None else list(names) if is_list_like(names) else [names]


def varies_within(person: np.ndarray, codes: np.ndarray) -> bool:
    """Return whether a code changes within enough people to be no slip of the pen."""
    changing = np.count_nonzero(np.bincount(person, per_code(person, codes)[person] != codes))
    return bool(changing >= max(MIN_GROUP, 0.1 * np.count_nonzero(np.bincount(person))))


def by_blanks(known: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows and columns of each set of columns that have the same blanks."""
    patterns: dict[bytes, list[int]] = {}
    for column in np.flatnonzero(known.any(axis=0)).tolist():
        patterns.setdefault(np.packbits(known[:, column]).tobytes(), []).append(column)
    for columns in patterns.values():
        yield np.flatnonzero(known[:, columns[0]]), np.array(columns)


def _answers(table: pd.DataFrame, roles: Roles, option: str, column: str) -> list[Any]:
    """Return the `positive`, `levels` or `missing` that is meant for a column."""
    given = getattr(roles, option)
    if isinstance(given, Mapping):
        given = {find_column(table, str(name)): v for name, v in given.items()}.get(column)
    elif option == "positive" and given is not None and roles.outcomes != [column]:
        # The 2 that means yes in one column is no yes in a score beside it.
        numbers = pd.to_numeric(pd.Series(table[column].unique()), errors="coerce")
        given = given if column in roles.outcomes and numbers.count() <= 2 else None
    words = as_list(given)
    return str(words[0]).split(",") if option == "levels" and len(words) == 1 else words


def _ratings(table: pd.DataFrame, column: str, roles: Roles) -> pd.Series:
    positive, levels, missing = (_answers(table, roles, option, column) for option in _ANSWERS)
    return as_ratings(table, column, positive=positive or None, levels=levels, missing=missing)


def _check_answers(table: pd.DataFrame, roles: Roles) -> None:
    """Refuse a `positive` or `levels` that no column holds, since it is surely misspelt."""
    for option in (option for option in _ANSWERS[:2] if as_list(getattr(roles, option))):
        columns = [*roles.outcomes, *roles.quality, *roles.covariates]
        meant = {name: words for name in columns if (words := _answers(table, roles, option, name))}
        if all(without_codes(table[name], meant[name]).equals(table[name]) for name in meant):
            name = next(iter(meant), roles.outcomes[0])
            raise InputError(
                f"No outcome has an answer that {setting(option)} names. "
                f'Those of "{name}" are: {first_few(table[name].dropna().unique(), 10)}.'
            )


def _groups(cells: pd.Series, owner: np.ndarray, notes: list[str]) -> pd.Categorical:
    """Tidy a column of groups. One that is typed on some of an owner's rows holds for all."""
    codes, names, merged = group_codes(cells)
    notes += merge_notes(str(cells.name), merged)
    known = np.asarray(names != MISSING)[codes]
    if not known.all() and not varies_within(owner[known], codes[known]):
        typed = pd.Series(codes).where(known).groupby(owner)
        only = typed.transform("max").where(lambda code: code == typed.transform("min"))
        codes, used = only.fillna(pd.Series(codes)).astype(int).factorize(sort=True)
        names = names[used]
    return pd.Categorical.from_codes(codes, names)


def _covariate(
    table: pd.DataFrame, name: str, roles: Roles, person: np.ndarray
) -> pd.Series | None:
    """Return a covariate as numbers, or None if each of its values is to be held equal by itself.

    Whole numbers may be codes. Holding each value equal is right for codes and for amounts alike,
    so it is done wherever the values repeat enough to afford it.
    """
    cells = without_codes(table[name], _answers(table, roles, "missing", name))
    if cells.dtype.kind in "mM":
        return (cells - cells.min()).dt.total_seconds()
    if not holds_ratings(cells):
        return None
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    plain = pd.to_numeric(pd.Series(values), errors="coerce").dropna()
    whole = len(plain) > 2 and not (plain % 1).any()
    if whole and pair_codes(person, codes).max() + 1 >= 5 * len(plain):
        return None
    return _ratings(table, name, roles)


def _repeated(table: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """Return each row as many times as it stands for people."""
    name = roles.count[0]
    counts = as_ratings(table, name, missing=[""]).fillna(0).to_numpy()
    named_twice = roles.speaker and table.duplicated(roles.speaker).any()
    if named_twice or (counts % 1).any() or counts.min() < 0 or not 0 < counts.sum() <= MAX_PEOPLE:
        raise InputError(
            f'"{name}" is read as the number of people that a row stands for. That needs whole '
            f"numbers from 0, {MAX_PEOPLE:,} people at most, and no person named in several rows. "
            f"If it is something else, add {setting('count', '')}."
        )
    return table[list(roles.columns)].take(np.repeat(np.arange(len(table)), counts.astype(int)))


def _check(data: RatingsTable, source: str) -> None:
    roles = data.roles
    for name, column in data.outcomes.items():
        if (blanks := int(np.isnan(column.to_numpy()).sum())) == len(column):
            raise InputError(f'{source} has no values in the column "{name}".')
        if blanks:
            data.notes.append(f"Left out of {name}: {count(blanks, 'row')} without a value.")
    for attribute, column in data.groups.items():
        if (n_groups := len(column.array.categories)) == 1:
            raise InputError(
                f'{source} has only one group, "{column.iloc[0]}", in the column "{attribute}". '
                "An audit compares two or more."
            )
        if n_groups > MAX_GROUPS:
            raise InputError(
                f'{source} has {n_groups:,} groups in "{attribute}", and the limit is '
                f"{MAX_GROUPS}. If it holds ids or exact ages, use a column of bands."
            )
    if blanks := int(np.isnan(data.numbers.to_numpy()).any(axis=1).sum()):
        data.notes.append(f"Left out of the adjusted gaps: {count(blanks, 'row')} with a blank.")
    if roles.speaker and (nameless := data.person >= len(data.people)).any():
        rows = f"{count(int(nameless.sum()), 'row')} without {listing(roles.speaker)}"
        if nameless.mean() > 0.2 and (data.groups[nameless] == MISSING).all(axis=None):
            raise InputError(
                f"{source} has {rows} or any group. If the name stands only on a person's first "
                "row, as in merged cells, fill it down."
            )
        data.notes.append(f"Each counted as another person: {rows}.")


def tidy_ratings(table: pd.DataFrame, roles: Roles) -> RatingsTable:
    """Return the columns that have a role, checked and typed, or say what is wrong.

    The rows keep their order and index. With `count`, each is repeated that many times.
    """
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"An audit takes a pandas DataFrame, not a {type(table).__name__}.")
    source = table.attrs.get("source", "The table")
    table = table.rename(columns=str)
    if len(twice := table.columns[table.columns.duplicated()]):
        raise InputError(f'{source} has two columns called "{twice[0]}". Rename one of them.')
    roles = roles.found_in(table)
    if table.empty or not roles.outcomes or not roles.groups:
        raise InputError("An audit needs some rows, at least one outcome and at least one group.")
    for role, names in (("a group", roles.groups), ("held equal", roles.held_equal)):
        if both := [name for name in roles.outcomes if name in names]:
            raise InputError(f'"{both[0]}" cannot be both an outcome and {role}.')
    _check_answers(table, roles)
    if roles.count:
        table, roles = _repeated(table, roles), replace(roles, speaker=[], rater=roles.rater or [])

    def frame(columns: dict[str, Any]) -> pd.DataFrame:
        arrays = {name: getattr(cells, "array", cells) for name, cells in columns.items()}
        return pd.DataFrame(arrays, index=table.index, copy=False)

    notes: list[str] = []
    each = np.arange(len(table)), pd.Index([])
    person, people = person_codes(table[roles.speaker]) if roles.speaker else each
    rater, raters = person_codes(table[roles.rater]) if roles.rater else each
    amounts = [name for name in roles.covariates if name not in roles.category]
    held = {name: _covariate(table, name, roles, person) for name in amounts}
    numbers = {name: cells for name, cells in held.items() if cells is not None}
    numbers |= {name: _ratings(table, name, roles) for name in roles.quality}
    coded = [name for name in roles.held_equal if name not in numbers]
    if roles.rater and (unnamed := int((rater >= len(raters)).sum())):
        notes.append(f"Counted as one more rater: {count(unnamed, 'row')} without a rater's name.")
        rater, raters = rater.clip(max=len(raters)), pd.Index([*raters, MISSING], dtype=object)
    data = RatingsTable(
        roles,
        frame({name: _ratings(table, name, roles) for name in roles.outcomes}),
        frame({name: _groups(table[name], person, notes) for name in roles.groups}),
        frame(numbers),
        frame({name: _groups(table[name], person, notes).codes for name in coded}),
        person,
        people,
        rater if roles.rater else None,
        raters.to_flat_index(),
        frame({name: _groups(table[name], rater, notes) for name in roles.rater_group or []}),
        notes,
    )
    _check(data, source)
    return data


def _ask_about_codes(data: RatingsTable) -> None:
    """Ask about whole numbers that repeat, and with which an outcome jumps about."""
    for name in (name for name in data.numbers if name not in data.roles.quality):
        amounts = data.numbers[name].to_numpy()
        if np.nansum(amounts % 1) or not 3 < len(pd.unique(amounts)) < 0.8 * len(amounts):
            continue
        for _, outcome in data.outcomes.items():
            rows = outcome.groupby([data.person, amounts]).mean().dropna()
            codes, values = pd.factorize(rows.index.get_level_values(1), sort=True)
            if 3 < len(values) < len(rows) and jumps_about(codes, rows.to_numpy()):
                raise InputError(
                    f'"{name}" holds whole numbers that behave like codes. If they are, add '
                    f"{setting('category', name)}. If they are amounts, give the column as "
                    f"{setting('quality', name)} in place of a covariate."
                )


def _ask_about_counts(table: pd.DataFrame, others: list[str]) -> None:
    """Ask about a table that lists each combination once, outcome included, beside a number."""
    table = table.astype(dict.fromkeys(table.columns[table.dtypes == "object"], "str"))
    sizes = table.nunique(dropna=False).to_dict()
    for name in others:
        labels = [n for n in table if n != name and (n not in others or sizes[n] < len(table))]
        if prod(map(sizes.get, labels)) > 1.25 * len(table) or table.duplicated(labels).any():
            continue
        numbers = pd.to_numeric(table[name], errors="coerce").astype(float)
        if (numbers % 1 == 0).all() and np.ptp(numbers) >= sizes[name]:  # No running number.
            raise InputError(
                f"{table.attrs.get('source', 'The table')} has one row for each combination of "
                f'{listing(labels)}. If "{name}" says how many people a row stands for, add '
                f"{setting('count', name)}. If not, add {setting('count', '')}."
            )


def require_declared(table: pd.DataFrame, data: RatingsTable) -> None:
    """Stop where the structure of `table` says that its tidy form, `data`, lacks a role."""
    roles = data.roles
    _ask_about_codes(data)
    others = [name for name in table if str(name) not in roles.columns]
    if not others or (roles.speaker is not None and roles.rater is not None):
        return
    if roles.count is None and roles.speaker is None and len(table) <= _MAX_COUNTED:
        _ask_about_counts(table, others)
    person, marks = data.person if roles.speaker else None, data.marks()
    found = find_clusters(table[others], marks, data.groups, person) if marks.size else []
    # Whoever says that each row is another person has answered for what looks like one.
    people = [c for c in found if roles.speaker is None and (c.nested or c.size >= MANY)]
    raters = [c for c in found if roles.rater is None and (roles.speaker or not c.nested)]
    advice = []
    if people:
        names = people[0].columns
        named = setting("speaker", names[0] if len(names) == 1 else list(names))
        advice += [f"If {listing(names)} names who was rated, add {named}."]
        advice += [f"If each row is another person, add {setting('speaker', '')}."]
    if raters:
        name = min(raters, key=lambda c: bool(people) and c is people[0]).columns[0]
        advice += [f"If {name} names who rated, add {setting('rater', name)}. If not, add"]
        advice += [f"{setting('rater', '')}, and {setting('category', name)} to hold it equal."]
    if advice:
        rows = f"rows of {table.attrs.get('source', 'the table')}"
        raise InputError(" ".join([alike(found, rows), *advice]))
