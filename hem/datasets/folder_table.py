"""A folder's tables made into one typed row for each rating, by the code of an audit."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from hem.datasets.description import KNOWN, Folder, Settings
from hem.errors import InputError, setting
from hem.groups import MISSING, person_codes, tidy_groups
from hem.io.answers import as_covariate, as_ratings, faulty_cells, holds_ratings, without_codes
from hem.io.numbers import place
from hem.ratings.table import RatingsTable, as_list, require_declared, tidy_ratings
from hem.wording import first_few

_MAX_OF_A_KIND = 20


def ids_of(rows: pd.DataFrame, settings: Settings) -> pd.Series:
    """Return a table's ids as text, also where Parquet holds them as floats."""
    if (name := settings.of("id")[0]) not in rows:
        raise InputError(f'{rows.attrs["source"]} has no column "{name}" to join it by.')
    return rows[name].convert_dtypes().astype("str").str.strip()


def faults(folder: Folder) -> Iterator[str]:
    """Yield the faulty cells and ids of each table, by its own rows."""
    settings = folder.settings
    numbers = settings.ratings + settings.of("total", "views", "hem_tr", "hem_ges")
    is_worded = settings.levels or settings.missing or settings.roles.positive
    for rows in folder.tables:
        for name in [] if is_worded else rows.columns.intersection(numbers):
            try:
                as_ratings(rows, name, missing=[""])
            except InputError:
                yield from faulty_cells(rows, name) if holds_ratings(rows[name]) else []
        if settings.id:
            yield from islice(_faulty_ids(rows, settings), _MAX_OF_A_KIND)


def _faulty_ids(rows: pd.DataFrame, settings: Settings) -> Iterator[str]:
    ids, rater = ids_of(rows, settings), rows.filter(settings.of("rater"))
    for row in rows.index[ids.isna()]:
        yield f'{place(rows, row)} has no "{ids.name}". Fill it in.'
    keys = [ids] if rater.empty else [ids, person_codes(rater)[0]]
    first = rows.index.to_series().groupby(keys).transform("first")
    remedy = (
        f"Give each row its own id. If a row is one rater's, name that column as "
        f"{setting('rater')}. If the column names a person, make it the {setting('speaker')}."
        if rater.empty
        else "The rater is the same too. Keep one of the rows."
    )
    for row in rows.index[first < rows.index]:
        yield f'{place(rows, row)} repeats the id "{ids[row]}" of row {first[row]:.0f}. {remedy}'
    facts = [name for name in settings.of("attributes", "speaker") if name != ids.name]
    for name in [] if rater.empty else rows.columns.intersection(facts):
        known = tidy_groups(rows[name])[0].replace(MISSING, None).dropna()
        usual = known.groupby(ids).transform("first").fillna(known)
        for row in known.index[known != usual]:
            yield (
                f'{place(rows, row)}: "{name}" is "{known[row]}", but an earlier row of '
                f'"{ids[row]}" has "{usual[row]}". Make them agree.'
            )


def joined(folder: Folder) -> pd.DataFrame:
    """Return the tables as one, which has the row numbers of the last."""
    settings, source = folder.settings, folder.source
    if not settings.id:
        if len(folder.tables) > 1:
            raise InputError(f"Name the column that joins {source} as {setting('id')}.")
        return folder.tables[0]
    (name,) = settings.id
    cells, *others = (rows.assign(**{name: ids_of(rows, settings)}) for rows in folder.tables)
    for other in others:
        if len(unknown := pd.Index(other[name]).difference(pd.Index(cells[name]))):
            raise InputError(
                f"{source} do not have the same ids: the first lacks {first_few(unknown)}. "
                "Make them agree. A spreadsheet may have dropped leading zeros."
            )
        shared = cells.columns.intersection(other.columns)
        keys = [column for column in shared if column in settings.of("id", "rater")]
        if twice := [column for column in shared.drop(keys) if column in settings.of()]:
            raise InputError(f'{source} both have the column "{twice[0]}". Keep it in one of them.')
        numbered = other.drop(columns=shared.drop(keys)).reset_index(names="(row)")
        cells = cells.merge(numbered, on=keys, how="outer").astype({"(row)": "Int64"})
        cells = cells.set_index("(row)")
        cells.attrs = other.attrs
    if settings.rater:  # What is typed on one of a talk's rows holds for the others.
        facts = cells[settings.of("attributes", "speaker")]
        cells[list(facts)] = facts.where(
            facts.notna(), facts.groupby(cells[name]).transform("first")
        )
    return cells


def typed_rows(cells: pd.DataFrame, settings: Settings, notes: list[str]) -> pd.DataFrame:
    """Return the columns that have a role, and each row's `speaker`, indexed by talk."""
    roles = settings.roles
    if settings.votes:
        roles = replace(roles, missing=roles.missing or [""])  # 99 votes are no code for a blank.
    if settings.id and not roles.speaker and cells.duplicated(settings.id).any():
        roles = replace(roles, speaker=settings.id)
    try:
        data = tidy_ratings(cells, roles)
    except InputError as error:
        if settings.outcomes or setting("positive") not in str(error):
            raise
        advice = "For `positive:` to name a word, list the ratings as `outcomes:`."
        raise InputError(f"{error} {advice}") from error
    notes += [] if settings.votes else data.notes
    cells = cells.loc[data.outcomes.index] if settings.count else cells
    rows = pd.concat([data.outcomes, data.groups.astype("str"), _facts(cells, settings)], axis=1)
    names = pd.Series([" / ".join(map(str, as_list(name))) for name in data.people], dtype="str")
    people = pd.Index(names.reindex(data.person))
    ids = _talk_ids(cells, people, data, settings)
    # Whoever has no name is apart from any speaker with the id for a name.
    rows = rows.set_axis(ids.rename("talk")).assign(
        speaker=people.where(people.notna(), "only " + ids)
    )
    _ask(cells, data, rows, settings)
    return rows


def _facts(cells: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Return the raters, and what is known about a talk beside its ratings and groups."""
    codes = settings.missing if isinstance(settings.missing, list) else []
    facts = cells[settings.of("rater", "rater_group")]
    for column in settings.roles.held_equal:
        known = cells.assign(**{column: without_codes(cells[column], codes)})
        is_code = column in settings.category
        facts[column] = tidy_groups(cells[column])[0] if is_code else as_covariate(known, column)
    for role, name in KNOWN.items():
        for column in settings.of(role):
            if role == "keywords":
                text = cells[column].map(lambda c: c if is_scalar(c) else ";".join(map(str, c)))
                facts[name] = text.astype("str").str.replace(r"\s*[,;|]\s*", ";", regex=True)
            else:
                facts[name] = as_ratings(cells, column, missing=["", *codes])
    return facts


def _talk_ids(
    cells: pd.DataFrame, people: pd.Index, data: RatingsTable, settings: Settings
) -> pd.Index:
    """Without a column of ids, a talk is a person if that can be, and else a row."""
    if settings.id and not settings.count:
        return pd.Index(cells[settings.id[0]])
    is_one_talk = settings.rater and data.groups.groupby(people).nunique().eq(1).all(axis=None)
    if not people.hasnans and (people.is_unique or is_one_talk):
        return people
    return pd.RangeIndex(1, len(cells) + 1).astype("str")


def _ask(cells: pd.DataFrame, data: RatingsTable, rows: pd.DataFrame, settings: Settings) -> None:
    """Ask an audit's questions about the columns without a role: who was rated, and by whom?"""
    cells = cells.drop(columns=list(set(settings.of()) - data.roles.columns))
    if settings.votes:  # Tallies are alike wherever audiences are, and only shares are compared.
        total = rows["total_count"] if settings.total else data.outcomes.sum(axis=1)
        shares = data.outcomes[settings.studied].div(total.where(total > 0).to_numpy(), axis=0)
        data = replace(data, outcomes=shares)
    if settings.speaker is None and rows.index.has_duplicates:  # A person may have several talks.
        first = np.flatnonzero(~rows.index.duplicated())
        means = data.outcomes.groupby(rows.index).transform("mean")
        data = replace(data, outcomes=means, roles=replace(data.roles, speaker=None)).take(first)
        cells = cells.take(first)
    require_declared(cells, data)
