"""A user's tables made into typed rows, with every problem found on the way."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from hem.datasets.description import Settings
from hem.errors import InputError, as_yaml, setting
from hem.groups import MISSING, person_codes, tidy_groups
from hem.io.answers import as_covariate, as_ratings, faulty_cells, holds_ratings, without_codes
from hem.io.numbers import place
from hem.ratings.table import RatingsTable, as_list, require_declared, tidy_ratings
from hem.wording import first_few, listing

_MAX_OF_A_KIND = 20
_NUMBERS = {"total": "total_count", "views": "views", "hem_tr": "hem_tr", "hem_ges": "hem_ges"}
RESERVED = {"speaker", "keywords", *_NUMBERS.values()}
"""The columns that `Talks` knows by name."""


@dataclass
class Findings:
    """What stops a dataset from loading, what was merged or left out, and the columns' roles."""

    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    settings: Settings = field(default_factory=Settings)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Note a block's error and go on, so that a user learns of all problems at once."""
        try:
            yield
        except InputError as error:
            self.problems += as_yaml(str(error)).splitlines()

    def add(self, problems: Iterable[str]) -> None:
        """Note problems of one kind: the first ones, and how many more there are."""
        found = list(problems)
        self.problems += map(as_yaml, found[:_MAX_OF_A_KIND])
        if (more := len(found) - _MAX_OF_A_KIND) > 0:
            self.problems.append(f"And {more:,} more like that.")


def joined(tables: list[pd.DataFrame], settings: Settings, findings: Findings) -> pd.DataFrame:
    """Return the tables as one, joined by id, and note faulty ids and cells by their own file."""
    source = listing(rows.attrs["source"] for rows in tables)
    if len(tables) > 1 and not settings.id:
        raise InputError(f"Name the column that joins {source} as {setting('id')} in dataset.yml.")
    cells, *others = (_checked(rows, settings, findings) for rows in tables)
    for other in others:
        if len(unknown := pd.Index(other[settings.id]).difference(pd.Index(cells[settings.id]))):
            raise InputError(
                f"{source} do not have the same ids: the first lacks {first_few(unknown)}. "
                "Make them agree. A spreadsheet may have dropped leading zeros."
            )
        shared = cells.columns.intersection(other.columns)
        keys = [name for name in shared if name in settings.of("id", "rater")]
        if twice := [name for name in shared.drop(keys) if name in settings.columns]:
            raise InputError(f'{source} both have the column "{twice[0]}". Keep it in one of them.')
        numbered = other.drop(columns=shared.drop(keys)).reset_index(names="(row)")
        cells = cells.merge(numbered, on=keys, how="outer").set_index("(row)")
        cells = cells.set_axis(cells.index.astype("Int64"))
        cells.attrs["source"] = other.attrs["source"]
    return cells


def _checked(rows: pd.DataFrame, settings: Settings, findings: Findings) -> pd.DataFrame:
    numbers = settings.ratings + settings.of(*_NUMBERS)
    if not (settings.levels or settings.missing or settings.roles.positive):
        for column in (name for name in rows if name in numbers and holds_ratings(rows[name])):
            try:
                as_ratings(rows, column, missing=[""])
            except InputError as error:
                findings.add(list(faulty_cells(rows, column)) or [str(error)])
    if not settings.id:
        return rows
    if settings.id not in rows:
        raise InputError(f'{rows.attrs["source"]} has no column "{settings.id}" to join it by.')
    blank = rows.index[rows[settings.id].isna()]
    findings.add([f'{place(rows, row)} has no "{settings.id}". Fill it in.' for row in blank])
    rows = rows.drop(blank)
    ids, rater = rows[settings.id], [name for name in settings.of("rater") if name in rows]
    if ids.dtype.kind == "f" and (ids % 1 == 0).all():  # As Parquet may hold them.
        ids = ids.astype("int64")
    ids = rows[settings.id] = ids.astype("str").str.strip()
    keys = [ids, person_codes(rows[rater])[0]] if rater else [ids]
    first = rows.index.to_series().groupby(keys).transform("first")
    remedy = (
        "The rater is the same too. Keep one of the rows."
        if rater
        else f"Give each row its own id. If a row is one rater's, name that column as "
        f"{setting('rater')}. If the column names a person, make it the {setting('speaker')}."
    )
    findings.add(
        f'{place(rows, row)} repeats the id "{ids[row]}" of row {first[row]}. {remedy}'
        for row in rows.index[first != rows.index]
    )
    return rows


def typed_rows(cells: pd.DataFrame, settings: Settings, findings: Findings) -> pd.DataFrame:
    """Return the columns that have a role, read as an audit reads them, and indexed by talk."""
    roles = replace(settings.roles, outcomes=settings.ratings)
    if settings.votes:
        roles = replace(roles, missing=roles.missing or [""])  # 99 votes are no code for a blank.
    if settings.id and cells[settings.id].duplicated().any():
        facts = settings.of("attributes", "speaker")
        first = cells[facts].groupby(cells[settings.id].to_numpy()).transform("first")
        cells = cells.assign(**cells[facts].where(cells[facts].notna(), first))
        roles = replace(roles, speaker=roles.speaker or [settings.id])
    try:
        data = tidy_ratings(cells, roles)
    except InputError as error:
        if settings.outcomes or setting("positive") not in str(error):
            raise
        advice = "For `positive:` to name a word, list the ratings as `outcomes:`."
        raise InputError(f"{error} {advice}") from error
    findings.notes += [] if settings.votes else data.notes
    rest = _facts(cells, settings)
    if settings.count:
        repeats = as_ratings(cells, settings.count[0], missing=[""]).fillna(0).astype(int)
        rest = rest.take(np.repeat(np.arange(len(rest)), repeats))
    rows = pd.concat([data.outcomes, data.groups.astype("str"), rest], axis=1)
    names = [" / ".join(map(str, as_list(name))) for name in data.people]
    people = pd.Series(names, dtype="str").reindex(data.person).to_numpy()
    ids = _ids(cells, settings, people, rows)
    # Whoever has no name is apart from any speaker with the id for a name.
    rows["speaker"] = np.where(pd.isna(people), "only " + ids, people)
    findings.add(_disagreements(cells, rows, ids, settings))
    _ask(cells, data, settings, rows, ids)
    return rows.set_axis(ids.rename("talk"))


def _facts(cells: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Return the raters, and what is known about a talk beside its ratings and groups."""
    codes = settings.missing if isinstance(settings.missing, list) else []
    facts = cells[settings.of("rater", "rater_group")].copy()
    for column in settings.roles.held_equal:
        known = cells.assign(**{column: without_codes(cells[column], codes)})
        is_code = column in settings.category
        facts[column] = tidy_groups(cells[column])[0] if is_code else as_covariate(known, column)
    for role, name in _NUMBERS.items():
        for column in settings.of(role):
            facts[name] = as_ratings(cells, column, missing=["", *codes])
    if settings.keywords:
        lists = cells[settings.keywords]
        text = lists.map(lambda c: c if is_scalar(c) else ";".join(map(str, c))).astype("str")
        facts["keywords"] = text.str.replace(r"\s*[,;|]\s*", ";", regex=True)
    return facts


def _ids(
    cells: pd.DataFrame, settings: Settings, people: np.ndarray, rows: pd.DataFrame
) -> pd.Index:
    """Return each row's talk. Without ids, it is the person if that can be, and else the row."""
    if settings.id and not settings.count:
        return pd.Index(cells[settings.id])
    names = pd.Index(people, dtype="str")
    kinds = rows[list(settings.attributes)].groupby(names).nunique()
    if not names.hasnans and (names.is_unique or (settings.rater and (kinds == 1).all(axis=None))):
        return names
    return pd.RangeIndex(1, len(rows) + 1).astype("str")


def _disagreements(
    cells: pd.DataFrame, rows: pd.DataFrame, ids: pd.Index, settings: Settings
) -> list[str]:
    facts = rows[[*settings.attributes, "speaker"]].reset_index(drop=True)
    facts = facts.mask(facts == MISSING)
    first = facts.groupby(ids).transform("first")
    return [
        f'{place(cells, rows.index[row])}: "{facts.columns[column]}" is '
        f'"{facts.iat[row, column]}", but an earlier row of "{ids[row]}" has '
        f'"{first.iat[row, column]}". Make them agree.'
        for row, column in np.argwhere((facts.notna() & (facts != first)).to_numpy())
    ]


def _ask(
    cells: pd.DataFrame, data: RatingsTable, settings: Settings, rows: pd.DataFrame, ids: pd.Index
) -> None:
    """Ask an audit's questions about the columns without a role: who was rated, and by whom?"""
    cells = cells.drop(columns=list(set(settings.columns) - data.roles.columns))
    if settings.votes:  # Tallies are alike wherever audiences are, and only shares are compared.
        total = rows["total_count"] if settings.total else data.outcomes.sum(axis=1)
        shares = data.outcomes[settings.studied].div(total.where(total > 0), axis=0)
        data = replace(data, outcomes=shares)
    require_declared(cells, data)
    if settings.speaker is None and ids.has_duplicates:  # One person may still have several talks.
        means = data.outcomes.groupby(ids).transform("mean")
        talks = cells.assign(**means, **data.groups).drop(columns=settings.rater)[~ids.duplicated()]
        roles = replace(
            settings.roles, rater=[], rater_group=[], positive=None, levels=None, missing=[""]
        )
        require_declared(talks, tidy_ratings(talks, roles))
