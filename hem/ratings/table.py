"""What the columns of a table of ratings mean, and the table made ready to compute on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from hem.dependence import alike, find_clusters, lack_of_fit
from hem.errors import InputError, setting
from hem.groups import (
    MIN_GROUP,
    MISSING,
    group_codes,
    group_key,
    merge_notes,
    pair_codes,
    per_code,
    person_codes,
)
from hem.io.answers import as_ratings, holds_ratings, without_codes
from hem.io.tables import column_key, find_column, first_few
from hem.wording import count, listing

Columns = Any
"""A column's name, several of them, or None."""

MAX_GROUPS = 500
MAX_PEOPLE = 5_000_000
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
    rater_group: np.ndarray | None
    own_group: np.ndarray | None
    """1 where the rater is of the person's group, 0 where not, and NaN where that is unknown."""
    notes: list[str] = field(default_factory=list)

    def take(self, rows: np.ndarray) -> Self:
        """Return these rows. Those without a name are numbered again, in their new order."""
        taken: dict[str, Any] = {
            name: value.take(rows, axis=0)
            for name, value in vars(self).items()
            if isinstance(value, pd.DataFrame | np.ndarray)
        }
        nameless = taken["person"] >= len(self.people)
        taken["person"][nameless] = len(self.people) + np.arange(nameless.sum())
        return replace(self, **taken)


def as_list(names: Any) -> list[Any]:
    """Return one name, several or None as a list."""
    return [] if names is None else list(names) if is_list_like(names) else [names]


def varies_within(person: np.ndarray, codes: np.ndarray) -> bool:
    """Return whether a code changes within enough people to be no slip of the pen."""
    changing = np.count_nonzero(np.bincount(person, per_code(person, codes)[person] != codes))
    return bool(changing >= max(MIN_GROUP, 0.1 * np.count_nonzero(np.bincount(person))))


def is_mark(data: RatingsTable) -> np.ndarray:
    """Return which outcomes are a rater's mark, and not one decision for all of a person's rows."""
    several, marks = np.bincount(data.person) > 1, []
    for values in data.outcomes.to_numpy().T:
        person, values = data.person[~np.isnan(values)], values[~np.isnan(values)]
        shared = several[np.flatnonzero(np.bincount(person))]
        repeated = shared.sum() >= max(MIN_GROUP, len(shared) / 2)
        differs = (per_code(person, values)[person] != values).any()
        marks.append(differs or (np.ptp(values) > 0 and not repeated))
    return np.array(marks)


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
    for option in ("positive", "levels"):
        columns = [*roles.outcomes, *roles.quality, *roles.covariates]
        meant = {name: words for name in columns if (words := _answers(table, roles, option, name))}
        held = (
            without_codes(table[n], words).count() < table[n].count() for n, words in meant.items()
        )
        if as_list(getattr(roles, option)) and not any(held):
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
        codes = only.fillna(pd.Series(codes)).to_numpy(dtype=int)
    return pd.Categorical.from_codes(codes, names).remove_unused_categories()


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
        if column.isna().all():
            raise InputError(f'{source} has no values in the column "{name}".')
        if blanks := int(column.isna().sum()):
            data.notes.append(f"Left out of {name}: {count(blanks, 'row')} without a value.")
    for attribute, column in data.groups.items():
        if (n_groups := column.nunique()) == 1:
            raise InputError(
                f'{source} has only one group, "{column.iloc[0]}", in the column "{attribute}". '
                "An audit compares two or more."
            )
        if n_groups > MAX_GROUPS:
            raise InputError(
                f'{source} has {n_groups:,} groups in "{attribute}", and the limit is '
                f"{MAX_GROUPS}. If it holds ids or exact ages, use a column of bands."
            )
    if blanks := int(data.numbers.isna().any(axis=1).sum()):
        data.notes.append(f"Left out of the adjusted gaps: {count(blanks, 'row')} with a blank.")
    if roles.speaker and (nameless := data.person >= len(data.people)).any():
        rows = f"{count(int(nameless.sum()), 'row')} without {listing(roles.speaker)}"
        if nameless.mean() > 0.2 and (data.groups[nameless] == MISSING).all(axis=None):
            raise InputError(
                f"{source} has {rows} or any group. If the name stands only on a person's first "
                "row, as in merged cells, fill it down."
            )
        data.notes.append(f"Each counted as another person: {rows}.")


def _own_group(theirs: pd.Categorical, raters: pd.Categorical) -> np.ndarray:
    keys = [np.array([group_key(n) for n in side.categories]) for side in (theirs, raters)]
    if not (set(keys[0]) & set(keys[1])) - {MISSING}:
        raise InputError(
            f"{setting('rater_group')} is compared with the first attribute, but they share no "
            f"group: {first_few(raters.categories)} against {first_few(theirs.categories)}."
        )
    unknown = (keys[0] == MISSING)[:, None] | (keys[1] == MISSING)
    return np.where(unknown, np.nan, keys[0][:, None] == keys[1])[theirs.codes, raters.codes]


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
        return pd.DataFrame(arrays, index=table.index)

    notes: list[str] = []
    each = np.arange(len(table)), pd.Index([])
    person, people = person_codes(table[roles.speaker]) if roles.speaker else each
    rater, raters = person_codes(table[roles.rater]) if roles.rater else each
    groups = {name: _groups(table[name], person, notes) for name in roles.groups}
    amounts = [name for name in roles.covariates if name not in roles.category]
    held = {name: _covariate(table, name, roles, person) for name in amounts}
    numbers = {name: cells for name, cells in held.items() if cells is not None}
    numbers |= {name: _ratings(table, name, roles) for name in roles.quality}
    coded = [name for name in roles.held_equal if name not in numbers]
    theirs = _groups(table[roles.rater_group[0]], rater, notes) if roles.rater_group else None
    if roles.rater and (unnamed := int((rater >= len(raters)).sum())):
        notes.append(f"Counted as one more rater: {count(unnamed, 'row')} without a rater's name.")
    data = RatingsTable(
        roles,
        frame({name: _ratings(table, name, roles) for name in roles.outcomes}),
        frame(groups),
        frame(numbers),
        frame({name: _groups(table[name], person, notes).codes for name in coded}),
        person,
        people,
        rater.clip(max=len(raters)) if roles.rater else None,
        raters,
        None if theirs is None else theirs.codes,
        None if theirs is None else _own_group(groups[roles.groups[0]], theirs),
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
            if 3 < len(values) < len(rows) and lack_of_fit(codes, rows.to_numpy()) < 0.001:
                raise InputError(
                    f'"{name}" holds whole numbers that behave like codes. If they are, add '
                    f"{setting('category', name)}. If they are amounts, give the column as "
                    f"{setting('quality', name)} in place of a covariate."
                )


def require_declared(table: pd.DataFrame, data: RatingsTable) -> None:
    """Stop where the structure of `table` says that its tidy form, `data`, lacks a role."""
    roles = data.roles
    _ask_about_codes(data)
    if roles.speaker is not None and roles.rater is not None:
        return
    others = table[[name for name in table if str(name) not in roles.columns]]
    person = data.person if roles.speaker else None
    marks = data.outcomes.loc[:, is_mark(data)]
    clusters = find_clusters(others, marks, data.groups, person=person) if marks.size else []
    # Whoever says that each row is another person has answered for what looks like one.
    people = [c for c in clusters if roles.speaker is None and (c.nested or c.size >= 10)]
    raters = [c for c in clusters if roles.rater is None and (roles.speaker or not c.nested)]
    advice = []
    if people:
        names = people[0].columns
        named = setting("speaker", names[0] if len(names) == 1 else list(names))
        advice += [f"If that names who was rated, add {named}."]
        advice += [f"If each row is another person, add {setting('speaker', '')}."]
    if raters:
        name = raters[0].columns[0]
        advice += [
            f'If "{name}" names who rated, add {setting("rater", name)}. If not, add '
            f"{setting('rater', '')}, and {setting('category', name)} to hold it equal."
        ]
    if advice:
        asked = [c for c in clusters if any(c is other for other in people + raters)]
        source = table.attrs.get("source", "the table")
        raise InputError(" ".join([alike(asked, f"rows of {source}"), *advice]))
