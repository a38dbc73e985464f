"""Which column of a user's table is what: as dataset.yml says, or else as its header says."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from hem.datasets import headers
from hem.datasets.description import Settings
from hem.datasets.headers import called, mentions, repeats
from hem.datasets.people import is_nested, share_mixed, unnamed_person
from hem.errors import InputError
from hem.groups import tidy_groups
from hem.io.answers import holds_ratings
from hem.io.tables import find_column, first_few

_FEW_GROUPS = 12
_WORDS_IN_A_NAME = 4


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
    return {role: name for role in headers.WHOLE if (name := getattr(settings, role, ""))}


def find_roles(cells: pd.DataFrame, settings: Settings) -> Roles:
    """Return each column's role. Whatever `settings` leaves open is read from headers and cells."""

    def found(names: Iterable[str]) -> list[str]:
        return [find_column(cells, name) for name in names]

    def take(columns: Iterable[str]) -> list[str]:
        chosen = list(columns)
        free[:] = [column for column in free if column not in chosen]
        return chosen

    single = dict(zip(_single(settings), found(_single(settings).values()), strict=True))
    named = found(_named(settings))
    for column in named:
        if named.count(column) > 1 and column != single.get("speaker"):
            raise InputError(f'dataset.yml gives the column "{column}" two roles. Keep one.')
    free = [column for column in cells if column not in named and cells[column].notna().any()]
    unused = take(c for c in free if is_nested(cells[c]) and not called([c], "keywords"))
    for role in ("rater", "id", *headers.WHOLE):
        if role not in single:
            matches = [_id_column(cells, free, single)] if role == "id" else called(free, role)
            single |= dict(zip([role], take(matches[:1]), strict=False))

    # What describes the rater is no fact about the talk.
    unused += take(
        column
        for column in free
        if mentions(column, headers.WHOLE["rater"]) and not mentions(column, headers.SCORE)
    )
    numeric = {column for column in free if holds_ratings(cells[column])}
    attributes = dict(zip(found(settings.attributes), settings.attributes.values(), strict=True))
    attributes = attributes or dict.fromkeys(take(_attributes(cells[free], numeric)), "")
    measures = [c for c in free if c in numeric and not mentions(c, headers.BOOKKEEPING)]
    controls = take(column for column in measures if _is_covariate(cells[column]))
    covariates = found(settings.covariates) or controls
    positive, negative = found(settings.positive), found(settings.negative)
    if not positive and not negative:
        ratings = take(column for column in measures if column in free)
        if not ratings:  # Then "Judge 1" holds that judge's ratings, and not a staff number.
            ratings = [c for c in unused if c[-1].isdigit() and holds_ratings(cells[c])]
            unused = [column for column in unused if column not in ratings]
        negative = [c for c in ratings if mentions(c, headers.BAD) != mentions(c, "not")]
        positive = [column for column in ratings if column not in negative]
    unused += free + [column for column in controls if column not in covariates]
    others = found(settings.other_ratings)
    # Rows with ids of their own may still be several ratings of one person.
    is_open = attributes and "speaker" not in single and not repeats(cells[single["id"]])
    facts = cells.drop(columns=positive + negative)
    if is_open and (person := unnamed_person(facts, unused, list(attributes))):
        single["speaker"] = person
        unused.remove(person)
    roles = Roles(single, attributes, positive, negative, others, covariates, unused)
    _require(roles, cells.attrs["source"])
    if "speaker" in single and not settings.speaker:
        _check_speaker(cells, roles)
    return roles


def _is_covariate(cells: pd.Series) -> bool:
    """A survey's question may speak of words or experience too, and is answered on a scale."""
    name, units = str(cells.name), set(headers.COVARIATE.split()) - {"words", "experience"}
    is_question = len(name.split()) > _WORDS_IN_A_NAME or mentions(name, "overall")
    is_scale = not (pd.to_numeric(cells, errors="coerce") > 10).any()
    return mentions(name, " ".join(units) if is_question and is_scale else headers.COVARIATE)


def _id_column(cells: pd.DataFrame, free: list[str], single: dict[str, str]) -> str:
    people = [single["speaker"]] if "speaker" in single else called(free, "speaker")[:1]
    candidates = called(free, "id")
    if "rater" in single:
        # Beside a rater, an id that never repeats may only number the rows.
        candidates = [c for c in candidates + people if repeats(cells[c])] + candidates + people
    else:
        candidates += [c for c in free[:1] if _could_be_id(cells[c])] + people
    if not candidates:
        raise InputError(
            f"{cells.attrs['source']} has no column that says who or what was rated. "
            'Call one "id", or name it as `id` in dataset.yml.'
        )
    return candidates[0]


def _could_be_id(cells: pd.Series) -> bool:
    whole = cells.dropna().astype("str").str.fullmatch(r"\d+").all()
    other_use = f"{headers.SCORE} {headers.VOTES} {headers.COVARIATE} date time timestamp"
    return not (repeats(cells) or mentions(str(cells.name), other_use)) and (
        whole or not holds_ratings(cells)
    )


def _attributes(cells: pd.DataFrame, numeric: set[str]) -> list[str]:
    n_groups = {column: tidy_groups(cells[column])[0].nunique() for column in cells}
    few = [column for column in cells if n_groups[column] <= _FEW_GROUPS]
    grouping = [column for column in cells if column in few or column not in numeric]
    by_header = [column for column in grouping if mentions(column, headers.ATTRIBUTE)]
    text = [c for c in few if c not in numeric and not mentions(c, headers.SCORE)]
    return by_header or [column for column in text if n_groups[column] > 1]


def _require(roles: Roles, source: str) -> None:
    problems = []
    if not roles.attributes:
        problems.append(
            f"{source} has no column that looks like a sensitive attribute. "
            "Add one, or name it under `attributes` in dataset.yml."
        )
    if not roles.positive and not roles.negative:
        unused = f" Not used: {first_few(roles.unused)}." if roles.unused else ""
        problems.append(
            f"{source} has no column that looks like a rating.{unused} A rating holds numbers, or "
            "yes and no: recode words, or name the column under `positive` in dataset.yml."
        )
    if problems:
        raise InputError("\n".join(problems))


def _check_speaker(cells: pd.DataFrame, roles: Roles) -> None:
    """Refuse a guessed speaker who is not the one that the attributes describe, such as a host."""
    speaker = roles.single["speaker"]
    for attribute in roles.attributes:
        if share_mixed(cells, speaker, attribute) > 0.5:
            raise InputError(
                f'{cells.attrs["source"]}: "{attribute}" differs between the rows of one '
                f'"{speaker}". Name the column that says who was rated as `speaker` in dataset.yml.'
            )


def are_votes(ratings: pd.DataFrame, roles: Roles, settings: Settings) -> bool:
    """Return whether ratings are counts of votes, to be divided by their total, and not scores."""
    if settings.votes is not None:
        return settings.votes
    if ratings.shape[1] < 2 and "total" not in roles.single:
        return False
    kinds = pd.Series({name: _kind(str(name), values) for name, values in ratings.items()})
    scores, may_count = (kinds == "scores").any(), kinds.isin(["votes", "large"]).any()
    if "total" in roles.single and not scores:
        return True
    if not may_count and (scores or "rater" in roles.single or (kinds == "small").all()):
        return False
    if (kinds == "votes").all():
        return True
    raise InputError(
        f"The ratings ({first_few(ratings, 8)}) could be scores, counts of votes or a mix. In "
        "dataset.yml, name the real ones under `positive` and `negative`, and add `votes: false` "
        "for scores or `votes: true` for counts."
    )


def _kind(name: str, values: pd.Series) -> str:
    values = values.dropna()
    if (values < 0).any() or (values % 1 != 0).any():
        return "scores"
    if mentions(name, headers.VOTES):
        return "votes"
    if mentions(name, headers.SCORE):
        return "scores"
    # Counts span orders of magnitude, and scores of 200 to 800 do not.
    if values.max() > 100:
        return "votes" if values.min() < values.max() / 10 else "large"
    return "small" if values.max() <= 10 else "unclear"
