"""Which column of a user's table is what: as dataset.yml says, or else as its name says."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Annotated, Any

import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from hem.datasets.published import NEGATIVE
from hem.errors import InputError
from hem.groups import tidy_groups
from hem.io.answers import holds_ratings
from hem.io.settings import Names
from hem.io.tables import column_key, find_column

MAX_GROUPS = 50
_FEW_GROUPS = 12

_PEOPLE = "speaker person candidate applicant interviewee host presenter employee student name"
_WHOLE_NAMES = {
    "id": "talk id video episode podcast interview recording file filename candidate applicant",
    "rater": "rater reviewer interviewer judge assessor evaluator panelist panellist listener",
    "speaker": _PEOPLE,
    "views": "views viewcount totalviews plays listens downloads",
    "keywords": "keywords tags topics topic",
    "total": "totalcount totalvotes",
    "hem_tr": "hemtr",
    "hem_ges": "hemges",
}
_ATTRIBUTE_WORDS = """gender sex race ethnicity ethnic age nationality religion disability accent
    orientation caste geschlecht genre sexe género sexo"""
_COVARIATE_WORDS = """length duration words wordcount seconds minutes days year years age
    experience tenure"""
_NEGATIVE_WORDS = f"""{" ".join(NEGATIVE)} boring confusing obnoxious dull unclear nervous bad
    negative dislike dislikes downvotes rejected complaints"""
_SCORE_WORDS = "score scores rating ratings points percent grade mark"
_VOTE_WORDS = "votes count likes dislikes upvotes downvotes"


def _with_blank_references(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    entries = value if isinstance(value, list) else [value]
    pairs = (e.items() if isinstance(e, dict) else [(str(e), "")] for e in entries)
    return dict(pair for entry in pairs for pair in entry)


class Settings(BaseModel):
    """The content of dataset.yml. All of it is optional."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    title: str = ""
    noun: str = "talk"
    plural: str = ""
    table: Names = []
    id: str = ""
    speaker: str = ""
    rater: str = ""
    attributes: Annotated[dict[str, str], BeforeValidator(_with_blank_references)] = {}
    positive: Names = []
    negative: Names = []
    other_ratings: Names = []
    votes: bool | None = None
    total: str = ""
    views: str = ""
    keywords: str = ""
    covariates: Names = []
    language: str = "en"
    vectors: str = ""
    fps: float | None = Field(default=None, gt=0)
    encoding: str | None = None


@dataclass(frozen=True)
class Roles:
    """The table's own column names, by role. `single` holds the roles that one column has."""

    single: dict[str, str]
    attributes: dict[str, str]
    positive: list[str]
    negative: list[str]
    other_ratings: list[str]
    covariates: list[str]
    unused: list[str]

    @property
    def ratings(self) -> list[str]:
        return [*self.positive, *self.negative, *self.other_ratings]


def _called(columns: Iterable[str], names: str) -> str | None:
    """Return the column with the first of these names, which may end in "id" or "name"."""
    keys = {re.sub(r"\W", "", column_key(column)): column for column in columns}
    spellings = (name + end for name in names.split() for end in ("id", "", "name"))
    return next((keys[key] for key in spellings if key in keys), None)


def _mentions(column: str, words: str) -> bool:
    parts = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).casefold())
    return not {*parts, "".join(parts)}.isdisjoint(words.split())


def repeated_person(rows: pd.DataFrame, *, exclude: Collection[str] = ()) -> str | None:
    """Return the column that names who or what was rated, if someone has several rows.

    Examples
    --------
    >>> repeated_person(pd.DataFrame({"Candidate ID": ["a", "a", "b"], "score": [1, 2, 3]}))
    'Candidate ID'
    """
    excluded = {column_key(name) for name in exclude}
    columns = [column for column in rows if column_key(column) not in excluded]
    column = _called(columns, f"{_PEOPLE} {_WHOLE_NAMES['id']}")
    return column if column and rows[column].dropna().duplicated().any() else None


def missing_columns(cells: pd.DataFrame, settings: Settings) -> list[str]:
    """Return a message for each column that dataset.yml names and the table lacks."""
    problems = []
    for name in _named(settings):
        try:
            find_column(cells, name)
        except InputError as error:
            problems.append(f"dataset.yml: {error}")
    return problems


def _named(settings: Settings) -> list[str]:
    lists = settings.positive + settings.negative + settings.other_ratings + settings.covariates
    return [*_single(settings).values(), *settings.attributes, *lists]


def _single(settings: Settings) -> dict[str, str]:
    return {role: name for role in _WHOLE_NAMES if (name := getattr(settings, role, ""))}


def find_roles(cells: pd.DataFrame, settings: Settings) -> Roles:
    """Return each column's role. Whatever `settings` leaves open is read from names and cells."""
    source = cells.attrs["source"]

    def found(names: Iterable[str]) -> list[str]:
        return [find_column(cells, name) for name in names]

    single = dict(zip(_single(settings), found(_single(settings).values()), strict=True))
    named = found(_named(settings))
    for column in named:
        if named.count(column) > 1 and column != single.get("speaker"):
            raise InputError(f'dataset.yml gives the column "{column}" two roles. Keep one.')
    free = [column for column in cells if column not in named and cells[column].notna().any()]

    def take(columns: Iterable[str]) -> list[str]:
        chosen = list(columns)
        free[:] = [column for column in free if column not in chosen]
        return chosen

    for role, names in _WHOLE_NAMES.items():
        if role not in single and (match := _called(free, names)):
            single[role] = take([match])[0]
    if "id" not in single:
        fallbacks = [
            c for c in free[:1] if cells[c].dropna().is_unique and not _is_measure(cells[c])
        ]
        fallbacks += [single["speaker"]] if "speaker" in single else []
        if not fallbacks:
            raise InputError(
                f'{source} has no column of ids. Call one "id", or name it as `id` in dataset.yml.'
            )
        single["id"] = take(fallbacks[:1])[0]

    numeric = {column for column in free if holds_ratings(cells[column])}
    n_groups = {column: tidy_groups(cells[column])[0].nunique() for column in free}
    few = [column for column in free if n_groups[column] <= _FEW_GROUPS]
    attributes = dict(zip(found(settings.attributes), settings.attributes.values(), strict=True))
    if not attributes:
        grouping = [column for column in free if column in few or column not in numeric]
        by_name = [column for column in grouping if _mentions(column, _ATTRIBUTE_WORDS)]
        by_cells = [column for column in few if column not in numeric and n_groups[column] > 1]
        attributes = dict.fromkeys(take(by_name or by_cells), "")
    measures = [column for column in free if column in numeric and not _mentions(column, "id date")]
    by_name = take(column for column in measures if _mentions(column, _COVARIATE_WORDS))
    covariates = found(settings.covariates) or by_name
    positive, negative = found(settings.positive), found(settings.negative)
    if not positive and not negative:
        ratings = take(column for column in measures if column in free)
        negative = [column for column in ratings if _mentions(column, _NEGATIVE_WORDS)]
        positive = [column for column in ratings if column not in negative]

    lacking = {"sensitive attribute": attributes, "rating": positive + negative}
    remedies = {"sensitive attribute": "`attributes`", "rating": "`positive` or `negative`"}
    if absent := [role for role, columns in lacking.items() if not columns]:
        raise InputError(
            "\n".join(
                f"{source} has no column that looks like a {role}. "
                f"Add one, or name it under {remedies[role]} in dataset.yml."
                for role in absent
            )
        )
    unused = free + [column for column in by_name if column not in covariates]
    others = found(settings.other_ratings)
    return Roles(single, attributes, positive, negative, others, covariates, unused)


def _is_measure(cells: pd.Series) -> bool:
    return holds_ratings(cells) and not cells.dropna().astype("str").str.fullmatch(r"\d+").all()


def are_votes(ratings: pd.DataFrame, roles: Roles, settings: Settings) -> bool:
    """Return whether ratings are counts of votes, to be divided by their total, and not scores."""
    if settings.votes is not None:
        return settings.votes
    if "total" in roles.single:
        return True
    counts = ((ratings >= 0) & (ratings % 1 == 0) | ratings.isna()).all(axis=None)
    if not counts or ratings.shape[1] < 2 or "rater" in roles.single:
        return False
    if any(_mentions(name, _VOTE_WORDS) for name in ratings):
        return True
    if ratings.max(axis=None) <= 10 or any(_mentions(name, _SCORE_WORDS) for name in ratings):
        return False
    if ratings.max(axis=None) > 100:
        return True
    raise InputError(
        "The ratings could be scores or counts of votes. "
        "Add `votes: false` for scores, or `votes: true` for counts, to dataset.yml."
    )
