"""dataset.yml: what a user says about a folder."""

from typing import Annotated, Any, Self

import pandas as pd
from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field

from hem.errors import InputError
from hem.io.settings import Names
from hem.io.tables import column_key, find_column
from hem.ratings.table import Roles, as_list

NUMBERS = {"total": "total_count", "views": "views", "hem_tr": "hem_tr", "hem_ges": "hem_ges"}
KNOWN = NUMBERS | {"keywords": "keywords"}
"""The roles whose column `Talks` knows by a name. As a header, that name declares the role."""
_PEOPLE = ("speaker", "rater", "rater_group", "count")
_HELD = ("covariates", "category", "quality")
_ROLES = ("id", *_PEOPLE, "attributes", "positive", "negative", "other_ratings", *_HELD, *KNOWN)

Name = Annotated[Names, Field(max_length=1)]


def _with_blank_references(value: Any) -> dict[str, Any]:
    entries = value if isinstance(value, list) else [value]
    pairs = (e.items() if isinstance(e, dict) else [(str(e), "")] for e in entries if e)
    return {name: group or "" for entry in pairs for name, group in entry}


class Settings(BaseModel):
    """The content of dataset.yml. None leaves a role undeclared, and empty says there is none."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    title: str = ""
    noun: str = ""
    plural: str = ""
    table: Names = []
    id: Name | None = None
    speaker: Names | None = None
    rater: Names | None = None
    rater_group: Name | None = None
    count: Name | None = None
    attributes: Annotated[dict[str, str], BeforeValidator(_with_blank_references)] = Field(
        default={}, validation_alias=AliasChoices("attributes", "groups")
    )
    reference: Names | dict[str, str] = []
    outcomes: Names = []
    positive: Names | dict[str, Names] = []
    negative: Names = []
    other_ratings: Names = []
    levels: Names | dict[str, Names] = []
    missing: Names | dict[str, Names] = []
    votes: bool | None = None
    total: Name | None = None
    views: Name | None = None
    keywords: Name | None = None
    hem_tr: Name | None = None
    hem_ges: Name | None = None
    covariates: Names = []
    category: Names = []
    quality: Names = []
    language: str = "en"
    vectors: str = ""
    voice: str | None = None
    fps: float | None = Field(default=None, gt=0)
    encoding: str | None = None
    _yes: Any = None

    def model_post_init(self, _: Any) -> None:
        """Beside `outcomes`, `positive` was written as in an audit: the word for yes."""
        if self.outcomes or isinstance(self.positive, dict):
            self._yes, worse = self.positive or None, set(map(column_key, self.negative))
            studied = self.outcomes or self.positive
            self.positive = [name for name in studied if column_key(name) not in worse]

    def of(self, *roles: str) -> list[str]:
        """Return the columns that have these roles or, by default, any role."""
        return [name for role in roles or _ROLES for name in as_list(getattr(self, role))]

    @property
    def named(self) -> dict[str, list[str]]:
        return {role: self.of(role) for role in _ROLES if self.of(role)}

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
        return Roles(self.ratings, list(self.attributes), positive=self._yes, **shared)

    def found_in(self, cells: pd.DataFrame) -> Self:
        """Return the settings with the table's own headers, and the roles that headers declare."""
        header, unknown = {}, []
        for name in dict.fromkeys(self.of()):
            try:
                header[name] = find_column(cells, name)
            except InputError as error:
                unknown.append(f"dataset.yml: {error}")
        if unknown:
            raise InputError("\n".join(unknown))
        found = {role: [header[name] for name in names] for role, names in self.named.items()}
        own = self.model_copy(update=found)
        own.attributes = {header[name]: group for name, group in self.attributes.items()}
        sole = own.ratings + own.of("attributes", "rater", "rater_group", "count", *KNOWN)
        if twice := [name for name in sole if own.of().count(name) > 1]:
            raise InputError(f'dataset.yml gives the column "{twice[0]}" two roles. Keep one.')
        taken = set(own.of()) - set(own.of("speaker", "id"))
        free = {column_key(name): name for name in cells if name not in taken}
        for role, name in [("id", "id"), ("id", "talk"), *KNOWN.items()]:
            if getattr(own, role) is None and column_key(name) in free:
                setattr(own, role, [free[column_key(name)]])
        if own.id and own.count is None:  # A row with an id is one thing.
            own.count = []
        roles = own.roles.found_in(cells)
        return own.model_copy(update={role: getattr(roles, role) for role in _PEOPLE})
