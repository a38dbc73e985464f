"""A collection of rated talks, whatever its source."""

from collections import UserDict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import joblib
import numpy as np
import pandas as pd

from hem.groups import MIN_GROUP
from hem.ratings.audit import RatingAudit, audit_ratings
from hem.ratings.labels import median_labels
from hem.ratings.withholding import revealing

HEM_COLUMNS = ("hem_tr", "hem_ges")
BY_TALK = {"speaker": "speaker", "rater": "", "unit": "row"}
"""The paper's way to audit: each talk counts once, and one speaker's talks are related."""


class OnDemand(UserDict[str, Any]):
    """A mapping that loads a value when it is asked for, so that an archive never fills memory."""

    def __init__(self, ids: Iterable[str], load: Callable[[str], Any]) -> None:
        self.data = dict.fromkeys(ids, load)

    def __getitem__(self, talk: str) -> Any:
        return self.data[talk](talk)


@dataclass(frozen=True)
class RawInput:
    """Loaders of what is too large for the table. `digest` changes when their content does."""

    digest: Callable[[], str]
    transcripts: Callable[[], Mapping[str, list[str]]] = dict
    recordings: Callable[[], Mapping[str, pd.DataFrame]] = dict


@dataclass(frozen=True, eq=False, repr=False)
class Talks:
    """Rated talks with their speakers' sensitive attributes.

    `table` has a row for each talk, indexed by its id as text, with `speaker` and a column for each
    attribute, rating and covariate. Where known, it has `views`, `keywords` (separated by ";"),
    `hem_tr` and `hem_ges`. Where ratings are `votes` and not scores, `total_count` sums them.

    `attributes` gives each sensitive attribute's reference group, which SPD compares with everyone
    else. Of all the `ratings`, the studied ones are `positive` or `negative` to get. Adjusted gaps
    hold the `covariates` equal, and those of them in `quality` enter with their square.

    A folder keeps its scores as they were `given`, indexed by talk, and its `design` says who is
    who in those rows. `planted` has a simulation's true gaps in the rate of a positive label, and
    `notes` says what loading merged or left out.
    """

    table: pd.DataFrame
    kind: Literal["ted", "simulated", "folder"]
    title: str
    attributes: Mapping[str, str]
    ratings: tuple[str, ...]
    positive: tuple[str, ...]
    negative: tuple[str, ...]
    raw: RawInput
    votes: bool = True
    covariates: tuple[str, ...] = ()
    quality: tuple[str, ...] = ()
    given: pd.DataFrame | None = None
    design: Mapping[str, Any] = field(default_factory=lambda: BY_TALK)
    noun: str = "talk"
    plural: str = "talks"
    vectors: str = ""
    language: str = "en"
    planted: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return f"<Talks: {self.title}, {len(self):,} {self.plural}>"

    @property
    def studied(self) -> list[str]:
        """The positive and then the negative ratings, which become labels."""
        return [*self.positive, *self.negative]

    @property
    def shares(self) -> pd.DataFrame:
        """Each rating as a share of the talk's votes or, for scores, the score itself."""
        values = self.table[list(self.ratings)].astype(float)
        return values.div(self.table["total_count"], axis=0) if self.votes else values

    @property
    def labels(self) -> pd.DataFrame:
        """The studied ratings as 1 and 0, split at these talks' medians."""
        return median_labels(self.shares[self.studied])

    @property
    def hem(self) -> pd.DataFrame:
        """Whichever of `hem_tr` and `hem_ges` the table has."""
        return self.table.filter(HEM_COLUMNS)

    @property
    def hem_scaled(self) -> pd.DataFrame:
        """HEM as (x − min) / (max − min), as in the paper. NaN if all values are equal."""
        return (self.hem - self.hem.min()) / (self.hem.max() - self.hem.min())

    @property
    def hem_bins(self) -> pd.DataFrame:
        """The bin of `hem_scaled`, from 0 for [0, 0.2) to 4 for [0.8, 1]."""
        return (5 * self.hem_scaled // 1).clip(upper=4).astype("Int64")

    @property
    def sides(self) -> pd.DataFrame:
        """Each attribute as two groups, which are its reference group and everyone else."""
        return self._sides(self.table)

    def _sides(self, rows: pd.DataFrame) -> pd.DataFrame:
        sides = {a: rows[a].where(rows[a] == g, self.rest(a)) for a, g in self.attributes.items()}
        return pd.DataFrame(sides)

    def rest(self, attribute: str) -> str:
        """Return the name of everyone outside an attribute's reference group."""
        others = set(self.table[attribute].unique()) - {self.attributes[attribute]}
        return others.pop() if len(others) == 1 else f"not {self.attributes[attribute]}"

    @property
    def fingerprint(self) -> str:
        """A digest of the content, which keys cached results."""
        frames = [frame for frame in (self.table, self.given) if frame is not None]
        rows = [pd.util.hash_pandas_object(frame).to_numpy() for frame in frames]
        rest = vars(self) | dict.fromkeys(["table", "given", "raw", "title", "notes"])
        return joblib.hash((rows, list(self.table), repr(rest), self.raw.digest()))

    @property
    def rows(self) -> pd.DataFrame:
        """The table to audit, indexed by talk, with each score as given or else the labels."""
        if self.given is None:
            return self.table.assign(**self.labels) if self.votes else self.table
        return self.given.join(self.table.drop(columns=self.given.columns, errors="ignore"))

    @property
    def shown_rows(self) -> pd.DataFrame:
        """`rows` without the ratings that an audit leaves out, lest the totals reveal them."""
        rows = self.rows
        groups = np.transpose([rows[name].factorize()[0] for name in self.roles["groups"]])
        known = rows[self.studied].notna().to_numpy()
        known = known & ~revealing(known, groups, rows["speaker"].factorize()[0])
        return rows.assign(**rows[self.studied].where(known))[known.any(axis=1)]

    def shown(self, groups: pd.Series, within: pd.Series | None = None) -> pd.Series:
        """Return whether the ratings of each talk's group may be shown, `within` other groups.

        That takes five people. A folder's ratings are private, so no total may reveal fewer.
        """
        people = self.table["speaker"]
        if within is None:
            within, hidden = pd.Series(0, people.index), pd.Series(False, people.index)
        else:  # The parts of a withheld group would add up to it.
            hidden = groups.notna() & ~self.shown(groups)
        sizes = people.groupby([groups, within]).transform("nunique")
        hidden |= sizes < MIN_GROUP
        if self.kind == "folder":
            for group, fewest in sizes.groupby(groups).min().sort_values(kind="stable").items():
                revealed = people[hidden].groupby(within).nunique() < MIN_GROUP
                hidden |= (groups == group) & (fewest < MIN_GROUP or revealed.any())
        return sizes.notna() & ~hidden

    @property
    def roles(self) -> dict[str, Any]:
        """What the columns of `rows` mean, as keywords of `audit_ratings`."""
        return {"outcomes": self.studied, "groups": list(self.attributes), **self.design}

    @property
    def controls(self) -> dict[str, Any]:
        """The keywords of `audit_ratings` that hold the covariates equal."""
        plain = [name for name in self.covariates if name not in self.quality]
        return {"covariates": plain, "quality": list(self.quality)}

    def audit(
        self, columns: pd.DataFrame | None = None, *, sides: bool = False, **options: Any
    ) -> RatingAudit:
        """Return `audit_ratings(rows, **roles)`, where `options` add to or replace the roles.

        They may name further `columns`, which have a row for each talk. `sides` joins all groups
        but the reference group, as the paper does.
        """
        # Joined to a larger group, a tiny one would not be left out by the audit itself.
        rows, roles = self.shown_rows if sides else self.rows, self.roles
        if sides:
            rows = rows.assign(**self._sides(rows))
            roles |= {"groups": list(self.attributes), "rater_group": "", "reference": None}
        if columns is not None:
            rows = rows.drop(columns=columns.columns, errors="ignore").join(columns)
        return audit_ratings(rows, **roles | options)

    def subset(self, rows: pd.Index | pd.Series) -> Self:
        """Return the talks with these ids, or where this mask is true."""
        table = self.table.loc[rows]
        given = None if self.given is None else self.given[self.given.index.isin(table.index)]
        return replace(self, table=table, given=given)

    def transcripts(self) -> Mapping[str, list[str]]:
        """Return id → lines, for the talks that have a transcript."""
        return self._own(self.raw.transcripts())

    def recordings(self) -> Mapping[str, pd.DataFrame]:
        """Return id → action units by frame, for the talks that have a recording."""
        return self._own(self.raw.recordings())

    def _own(self, everything: Mapping[str, Any]) -> OnDemand:
        return OnDemand((t for t in self.table.index if t in everything), everything.__getitem__)
