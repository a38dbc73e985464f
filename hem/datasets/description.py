"""dataset.yml: what a user says about a folder."""

from typing import Annotated, Any, Self

import pandas as pd
from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from hem.errors import InputError
from hem.io.settings import Names
from hem.io.tables import column_key, find_column
from hem.ratings.table import Roles

HEADERS = {
    "id": ("id", "talk"),
    "total": ("total_count",),
    "views": ("views",),
    "keywords": ("keywords",),
    "hem_tr": ("hem_tr",),
    "hem_ges": ("hem_ges",),
}
"""The headers that declare a role by themselves, beside those that an audit knows."""
_LISTS = ("positive", "negative", "other_ratings", "covariates", "category", "quality")
_PEOPLE = ("speaker", "rater", "rater_group", "count")

Answers = Names | dict[str, Names] | None


def _with_blank_references(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: group or "" for name, group in value.items()}
    entries = value if isinstance(value, list) else [value]
    pairs = (e.items() if isinstance(e, dict) else [(str(e), "")] for e in entries)
    return {name: group or "" for entry in pairs for name, group in entry}


class Settings(BaseModel):
    """The content of dataset.yml. None leaves a role undeclared, and empty says there is none."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    title: str = ""
    noun: str = "talk"
    plural: str = ""
    table: Names = []
    id: str | None = None
    speaker: Names | None = None
    rater: Names | None = None
    rater_group: Names | None = None
    count: Names | None = None
    attributes: Annotated[dict[str, str], BeforeValidator(_with_blank_references)] = Field(
        default={}, validation_alias=AliasChoices("attributes", "groups")
    )
    reference: Names | dict[str, str] | None = None
    outcomes: Names = []
    positive: Names | dict[str, Names] = []
    negative: Names = []
    other_ratings: Names = []
    levels: Answers = None
    missing: Answers = None
    votes: bool | None = None
    total: str | None = None
    views: str | None = None
    keywords: str | None = None
    hem_tr: str | None = None
    hem_ges: str | None = None
    covariates: Names = []
    category: Names = []
    quality: Names = []
    language: str = "en"
    vectors: str = ""
    voice: str | None = None
    fps: float | None = Field(default=None, gt=0)
    encoding: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Drop "" where it declares nothing. `positive: {rating: word}` names ratings too."""
        given = {key: v for key, v in given.items() if v != "" or key in (*HEADERS, *_PEOPLE)}
        if isinstance(given.get("positive"), dict):
            return {"outcomes": list(given["positive"])} | given
        return given

    @property
    def good(self) -> list[str]:
        """The ratings where more is better. Beside `outcomes`, `positive` is as in an audit."""
        negative = set(map(column_key, self.negative))
        named = [name for name in self.outcomes if column_key(name) not in negative]
        return named if self.outcomes else list(self.positive)

    @property
    def studied(self) -> list[str]:
        return [*self.good, *self.negative]

    @property
    def ratings(self) -> list[str]:
        return [*self.studied, *self.other_ratings]

    @property
    def raters(self) -> list[str]:
        """The columns that describe who rated."""
        return [*(self.rater or []), *(self.rater_group or [])]

    @property
    def single(self) -> dict[str, str]:
        """The column of each role in `HEADERS` that has one."""
        return {role: name for role in HEADERS if (name := getattr(self, role))}

    @property
    def who_and_what(self) -> dict[str, list[str]]:
        """The columns of each role that is no rating, attribute or covariate."""
        people = {role: names for role in _PEOPLE if (names := getattr(self, role))}
        return {role: [name] for role, name in self.single.items()} | people

    @property
    def roles(self) -> Roles:
        """The part that an audit has too."""
        shared = (*_PEOPLE, "covariates", "category", "quality", "levels", "missing")
        return Roles(
            outcomes=self.studied,
            groups=list(self.attributes),
            positive=(self.outcomes and self.positive) or None,
            **{role: getattr(self, role) for role in shared},
        )

    @property
    def columns(self) -> set[str]:
        """All that have a role."""
        return {*self.roles.columns, *self.other_ratings, *self.single.values()}

    def found_in(self, cells: pd.DataFrame) -> Self:
        """Return the settings with the table's own headers, and the roles that headers declare."""
        problems: list[str] = []

        def found(names: Any) -> list[str]:
            columns = []
            for name in filter(None, names):
                try:
                    columns.append(find_column(cells, name))
                except InputError as error:
                    problems.append(f"dataset.yml: {error}")
            return columns

        lists = ["outcomes" if self.outcomes else "positive", *_LISTS[1:], *_PEOPLE]
        named: dict[str, Any] = {
            role: found(names) for role in lists if (names := getattr(self, role)) is not None
        }
        named |= {role: "".join(found([name])) for role, name in self.single.items()}
        named["attributes"] = dict(
            zip(found(self.attributes), self.attributes.values(), strict=False)
        )
        if problems:
            raise InputError("\n".join(dict.fromkeys(problems)))
        own = self.model_copy(update=named)
        held = dict.fromkeys(own.covariates + own.category + own.quality)
        used = [*own.ratings, *own.attributes, *own.single.values(), *held, *own.raters]
        used += [name for name in own.speaker or [] if name not in (own.id, *held)]
        if twice := [column for column in used if used.count(column) > 1]:
            raise InputError(f'dataset.yml gives the column "{twice[0]}" two roles. Keep one.')
        return own._with_headers(cells)

    def _with_headers(self, cells: pd.DataFrame) -> Self:
        # A speaker's or an id's column may be the other's too.
        taken = self.columns - {*(self.speaker or []), self.id}
        free = {column_key(name): name for name in cells if name not in taken}
        named: dict[str, Any] = {}
        for role, headers in HEADERS.items():
            declared = [free[key] for key in map(column_key, headers) if key in free]
            if getattr(self, role) is None and declared:
                named[role] = declared[0]
        has_id = self.id or "id" in named
        if has_id and self.count is None:  # A row with an id is one thing.
            named["count"] = []
        own = self.model_copy(update=named)
        roles = own.roles.found_in(
            cells.drop(columns=list(own.columns - own.roles.columns - {own.id}))
        )
        return own.model_copy(update={role: getattr(roles, role) for role in _PEOPLE})
