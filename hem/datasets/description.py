"""dataset.yml: what a user says about a folder."""

from typing import Annotated, Any, Self

import pandas as pd
from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from hem.errors import InputError
from hem.io.settings import Names
from hem.io.tables import column_key, find_column
from hem.ratings.table import Roles, as_list

_HEADERS = {
    "id": ("id", "talk"),
    "total": ("total_count",),
    **{role: (role,) for role in ("views", "keywords", "hem_tr", "hem_ges")},
}
"""The headers that declare a role by themselves, beside those that an audit knows."""
_PEOPLE = ("speaker", "rater", "rater_group", "count")
_HELD = ("covariates", "category", "quality")
_ROLES = (*_HEADERS, *_PEOPLE, "attributes", "positive", "negative", "other_ratings", *_HELD)


def _with_blank_references(value: Any) -> Any:
    entries = value if isinstance(value, list) else [value]
    pairs = (e.items() if isinstance(e, dict) else [(str(e), "")] for e in entries)
    return {name: group or "" for entry in pairs for name, group in entry}


class Settings(BaseModel):
    """The content of dataset.yml. None leaves a role undeclared, and empty says there is none."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    title: str = ""
    noun: str = ""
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
    levels: Names | dict[str, Names] | None = None
    missing: Names | dict[str, Names] | None = None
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
        given = {key: v for key, v in given.items() if v != "" or key in (*_HEADERS, *_PEOPLE)}
        if isinstance(given.get("positive"), dict):
            return {"outcomes": list(given["positive"])} | given
        return given

    def of(self, *roles: str) -> list[str]:
        """Return the columns that have these roles."""
        columns: list[str] = []
        for role in roles:
            if role == "positive" and self.outcomes:  # Then the setting names the word for yes.
                negative = set(map(column_key, self.negative))
                columns += [name for name in self.outcomes if column_key(name) not in negative]
            else:
                columns += as_list(getattr(self, role) or None)
        return columns

    @property
    def named(self) -> dict[str, list[str]]:
        """The columns of each role that has any."""
        return {role: columns for role in _ROLES if (columns := self.of(role))}

    @property
    def columns(self) -> list[str]:
        return self.of(*_ROLES)

    @property
    def studied(self) -> list[str]:
        return self.of("positive", "negative")

    @property
    def ratings(self) -> list[str]:
        return self.studied + self.other_ratings

    @property
    def roles(self) -> Roles:
        """The part that an audit has too."""
        shared = {role: getattr(self, role) for role in (*_PEOPLE, *_HELD, "levels", "missing")}
        yes = (self.outcomes and self.positive) or None
        return Roles(self.studied, list(self.attributes), positive=yes, **shared)

    def found_in(self, cells: pd.DataFrame) -> Self:
        """Return the settings with the table's own headers, and the roles that headers declare."""
        header, problems = {}, []
        for name in dict.fromkeys(self.columns + self.outcomes):
            try:
                header[name] = find_column(cells, name)
            except InputError as error:
                problems.append(f"dataset.yml: {error}")
        if problems:
            raise InputError("\n".join(problems))
        found: dict[str, Any] = {}
        for role, names in self.named.items():
            columns = [header[name] for name in names]
            role = "outcomes" if role == "positive" and self.outcomes else role
            found[role] = columns[0] if role in _HEADERS else columns
        found["attributes"] = {header[name]: group for name, group in self.attributes.items()}
        own = self.model_copy(update=found)
        held = own.roles.held_equal
        used = [*own.ratings, *own.of("attributes", *_HEADERS, "rater", "rater_group"), *held]
        used += [name for name in own.of("speaker") if name not in (own.id, *held)]
        if twice := [column for column in used if used.count(column) > 1]:
            raise InputError(f'dataset.yml gives the column "{twice[0]}" two roles. Keep one.')
        return own._with_headers(cells)

    def _with_headers(self, cells: pd.DataFrame) -> Self:
        # A speaker's or an id's column may be the other's too.
        taken = set(self.columns) - set(self.of("speaker", "id"))
        free = {column_key(name): name for name in cells if name not in taken}
        own = self.model_copy()
        for role, headers in _HEADERS.items():
            declared = [free[key] for key in map(column_key, headers) if key in free]
            if getattr(self, role) is None and declared:
                setattr(own, role, declared[0])
        if own.id and own.count is None:  # A row with an id is one thing.
            own.count = []
        roles = own.roles.found_in(cells.drop(columns=own.other_ratings))
        return own.model_copy(update={role: getattr(roles, role) for role in _PEOPLE})
