"""A draft of dataset.yml for the user to confirm. Only here is a column's meaning guessed."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import is_list_like

from hem.datasets.description import Settings
from hem.datasets.folder_files import description_file, read_tables
from hem.datasets.ted_files import NEGATIVE
from hem.errors import InputError
from hem.groups import tidy_groups
from hem.io.answers import as_ratings, holds_ratings
from hem.io.settings import parse_settings
from hem.io.tables import column_key
from hem.io.text import read_text
from hem.io.writing import replacing
from hem.ratings.table import as_list
from hem.wording import first_few, listing

# Whole headers, the likeliest first. Each may end in "id" or "name".
_WHOLE = {
    "rater": "rater reviewer interviewer judge assessor evaluator panelist panellist listener",
    "id": "talk id video episode podcast interview recording file filename candidate applicant",
    "speaker": """speaker person candidate applicant interviewee presenter employee student guest
        name host participant teacher professor prof lecturer instructor""",
    "views": "views viewcount totalviews plays listens downloads",
    "keywords": "keywords tags topics topic",
    "total": "totalcount totalvotes",
    "count": "freq frequency headcount",
}

# Words within a header.
_ATTRIBUTE = """gender sex race ethnicity ethnic age nationality religion disability accent
    orientation caste female male woman women minority veteran disabled immigrant geschlecht sexe
    género sexo alter altersgruppe âge edad"""
_UNITS = """length duration wordcount seconds minutes days year years age tenure alter dauer länge
    minuten âge durée edad duración"""
_COVARIATE = f"{_UNITS} words experience"
_BAD = f"""{" ".join(NEGATIVE)} boring confusing obnoxious dull unclear nervous bad negative dislike
    dislikes downvotes rejected complaints"""
_SCORE = "score scores rating ratings stars points percent grade mark note"
_DECISION = """hired callback admit admitted accepted offer promoted passed shortlisted selected
    decision recommendation outcome"""
_VOTES = "votes count likes dislikes upvotes downvotes"
_BOOKKEEPING = "id no nr number date time timestamp zip postcode phone rank order row rownames"

_FEW_GROUPS, _FEW_RATINGS, _WORDS_IN_A_NAME = 12, 8, 4
_MANY_PEOPLE, _MANY_CODES = 10, 1000

_HEADING = "# Drafted by `hem init` from the headers. These are guesses: confirm or correct each."
_ALWAYS_OFFERED = ("noun", "id", "speaker", "rater", "attributes", "positive")
_SINCE_GUESSES = "outcomes count category quality levels missing reference rater_group voice"
"""The settings that came in when loading stopped guessing. A file with one relies on no guess."""
_MEANINGS = {
    "noun": "What the book calls one thing rated, such as interview.",
    "id": "Names what was rated, and its files.",
    "speaker": 'Who was rated. "" if each row is another person.',
    "rater": 'Who rated. "" if that is not known.',
    "count": "How many people a row stands for.",
    "attributes": "The groups to compare.",
    "outcomes": "Ratings. Add `levels`, lowest first, or `positive`, the word for yes.",
    "positive": "Ratings where more is better.",
    "negative": "Ratings where more is worse.",
    "votes": "true for counts of votes, false for scores.",
    "total": "All votes.",
    "covariates": "Held equal in the adjusted gaps.",
    "views": "To predict from.",
    "keywords": "To predict from.",
}


def complete_description(folder: Path) -> tuple[Path, list[str]]:
    """Add a guess to dataset.yml for each role that it leaves open, and keep all that it says.

    Returns the file, and the lines that were added.
    """
    path = description_file(folder)
    text = read_text(path) if path.exists() else ""
    given = parse_settings(text, Settings, path)
    _, cells = read_tables(folder, given)
    guesses = _Guesses(cells, given).all()
    is_confirmed = _HEADING in text and given.attributes and given.studied
    if is_confirmed or (text and not guesses):
        return path, []
    added, text = [_HEADING], text and text + "\n"
    for role, meaning in _MEANINGS.items():
        if role in guesses:
            text = re.sub(rf"(?im)^{role}\s*:", r"# \g<0>", text)  # It was left blank there.
            added.append(f"{role}: {_yaml(guesses[role])}".ljust(38) + f"  # {meaning}")
        elif role in _ALWAYS_OFFERED and role not in given.model_fields_set:
            added.append(f"# {role}:".ljust(38) + f"  # {meaning}")
    try:
        settings = parse_settings(text + "\n".join(added), Settings, path).found_in(cells)
    except InputError as error:
        raise InputError(
            "\n".join([f"Cannot add to {path}. Add these yourself:", *added])
        ) from error
    added += ["", "# Every column, and its role:", *_listed(cells, settings)]
    with replacing(path) as draft:
        draft.write_text(text + "\n".join(added) + "\n", encoding="utf-8")
    return path, added


def require_confirmed(path: Path, cells: pd.DataFrame, given: Settings) -> None:
    """Stop a folder that would open without a role that version 0.1 guessed for it."""
    if given.model_fields_set & set(_SINCE_GUESSES.split()) or _HEADING in read_text(path):
        return
    guesses, settings = _Guesses(cells, given).all(), given.found_in(cells)
    rows = [] if settings.count else [str(number + 1) for number in range(len(cells))]
    harmless = {  # These guesses would give what leaving them out gives.
        "id": lambda name: name in settings.of("id", "speaker") or list(cells[name]) == rows,
        "speaker": lambda name: name == settings.id or cells[name].is_unique,
        "votes": lambda votes: not votes or settings.total,
    }
    if lines := [
        f"`{role}: {_yaml(guess)}`"
        for role, guess in guesses.items()
        if not (role in harmless and harmless[role](guess))
    ]:
        raise InputError(
            f"{path} may lack {listing(lines)}. Loading guesses no column's role. Run "
            f'`hem init "{path.parent}"` to add that, and delete from the file whatever is wrong.'
        )


def _yaml(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    is_plain = isinstance(value, str) and re.fullmatch(r"\w+( \w+)*", value)
    return value if is_plain else json.dumps(value, ensure_ascii=False)


def _listed(cells: pd.DataFrame, settings: Settings) -> list[str]:
    lines = []
    for name, column in cells.items():
        role = ", ".join(r for r, names in settings.named.items() if name in names) or "not used"
        values = column.dropna().astype("str").unique()
        content = f"{len(values):,} values"
        if (numbers := _numbers(cells, str(name))) is not None and len(values) > 2:
            content += f", {numbers.min():g} to {numbers.max():g}"
        elif 0 < len(values) <= 5 and name not in settings.of("speaker", "rater"):
            content = first_few(value[:20] for value in values)
        lines.append("".join(filter(str.isprintable, f"#   {name:<24}  {role:<12}  {content}")))
    return lines


def _numbers(cells: pd.DataFrame, name: str) -> pd.Series | None:
    """Return a column's numbers, slips aside, or None if they cannot be read as they are."""
    try:
        return as_ratings(cells, name, missing=[""]).dropna()
    except (InputError, TypeError):
        if not holds_ratings(cells[name]):
            return None
        return pd.to_numeric(cells[name], errors="coerce").dropna()


def _called(columns: Iterable[str], role: str) -> list[str]:
    """Return the columns whose whole header names this role, the likeliest first."""
    keys = {re.sub(r"\W", "", column_key(column)): column for column in columns}
    # A candidate's number names a person, but an interview's may only count the rounds.
    ends = ("id", "", "name", *(("no", "nr", "number") if role == "speaker" else ()))
    spellings = (name + end for name in _WHOLE[role].split() for end in ends)
    return [keys[key] for key in spellings if key in keys]


def _mentions(column: str, *words: str) -> bool:
    parts = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).casefold())
    return not {*parts, "".join(parts)}.isdisjoint(" ".join(words).split())


class _Guesses:
    """Gives the columns that have no role yet their likeliest one, a kind of role at a time."""

    def __init__(self, cells: pd.DataFrame, given: Settings) -> None:
        settings = given.found_in(cells)
        if given.id is None:  # A column called "id" may only number the rows.
            settings.id = None
        self.cells, self.settings, self.declared = cells, settings, given.model_fields_set
        self.found: dict[str, Any] = {}
        free = [c for c in cells if c not in settings.columns and cells[c].notna().any()]
        nested = [c for c in cells if cells[c].dtype == object and any(map(is_list_like, cells[c]))]
        self.free = [c for c in free if c not in nested or _called([c], "keywords")]
        numbers = {c: _numbers(cells, c) for c in [*free, *settings.ratings] if c not in nested}
        self.numbers = {c: values for c, values in numbers.items() if values is not None}

    def all(self) -> dict[str, Any]:
        self._give("rater", _called(self.free, "rater"))
        # A file that names the groups but no `count` is about single rows, as version 0.1 took it.
        may_count = "count" in self.declared or "attributes" not in self.declared
        self._give("count", _called(self.free, "count") if may_count else [])
        counted = may_count and self._named("count")
        self._give("id", _called(self.free, "id") if counted else self._ids())
        for role in ("views", "keywords", "total"):
            self._give(role, _called(self.free, role))
        people = _called(self.free, "speaker")
        # What describes the rater is no fact about the talk.
        judges = [
            c for c in self.free if _mentions(c, _WHOLE["rater"]) and not _mentions(c, _SCORE)
        ]
        self.free = [c for c in self.free if c not in judges + people]
        self._give("attributes", self._attributes(), several=True)
        measures = [c for c in self.free if c in self.numbers and not _mentions(c, _BOOKKEEPING)]
        measures = [c for c in measures if self.numbers[c].nunique() > 1]
        controls = [c for c in measures if self._is_covariate(c)]
        if not self.settings.roles.held_equal:
            self._give("covariates", controls, several=True)
        if not self.settings.studied:
            # Where nothing else is a rating, "Judge 1" holds that judge's, and no staff number.
            ratings = self._ratings([c for c in measures if c not in controls])
            ratings = ratings or [c for c in judges if c[-1].isdigit() and c in self.numbers]
            bad = [c for c in ratings if _mentions(c, _BAD) != _mentions(c, "not")]
            self._give("negative", bad, several=True)
            self._give("positive", [c for c in ratings if c not in bad], several=True)
            # Words may need `positive`, which names a word only beside `outcomes`.
            worded = [
                c for c in self.free if c not in self.numbers and _mentions(c, _SCORE, _DECISION)
            ]
            self._give("outcomes", [] if ratings else worded, several=True)
        self._give("speaker", [c for c in people if self._keeps_groups(c, 0.5)] + self._people())
        ratings = [*self._named("positive"), *self._named("negative"), *self.settings.other_ratings]
        if self.settings.votes is None and ratings:
            self.found["votes"] = self._are_votes(ratings)
        return self.found

    def _named(self, role: str) -> list[str]:
        return as_list(self.found.get(role)) or self.settings.of(role)

    def _give(self, role: str, columns: list[str], *, several: bool = False) -> None:
        if columns and role not in self.declared and not self._named(role):
            self.found[role] = columns if several else columns[0]
            self.free = [column for column in self.free if column not in self._named(role)]

    def _repeats(self, column: str) -> bool:
        return not self.cells[column].dropna().is_unique

    def _ids(self) -> list[str]:
        people = self._named("speaker")[:1] or _called(self.free, "speaker")[:1]
        named = _called([*self.free, *people], "id")
        if self._named("rater"):  # Beside a rater, an id that never repeats may number the rows.
            return [c for c in named + people if self._repeats(c)] + named + people
        first = [c for c in self.free[:1] if self._could_be_id(c)]
        return named + first + [c for c in people if not self._repeats(c)]

    def _could_be_id(self, column: str) -> bool:
        whole = self.cells[column].dropna().astype("str").str.fullmatch(r"\d+").all()
        other_use = _mentions(column, _SCORE, _VOTES, _COVARIATE, "date time timestamp")
        return not (self._repeats(column) or other_use) and (whole or column not in self.numbers)

    def _attributes(self) -> list[str]:
        n_groups = {column: tidy_groups(self.cells[column])[0].nunique() for column in self.free}
        few = [column for column in self.free if n_groups[column] <= _FEW_GROUPS]
        grouping = [column for column in self.free if column in few or column not in self.numbers]
        text = [c for c in few if c not in self.numbers and not _mentions(c, _SCORE, _DECISION)]
        return [c for c in grouping if _mentions(c, _ATTRIBUTE)] or [
            c for c in text if n_groups[c] > 1
        ]

    def _is_covariate(self, column: str) -> bool:
        """A survey's question may speak of words or experience too, and is answered on a scale."""
        is_question = len(column.split()) > _WORDS_IN_A_NAME or _mentions(column, "overall")
        is_scale = not (self.numbers[column] > 10).any()
        return _mentions(column, _UNITS if is_question and is_scale else _COVARIATE)

    def _ratings(self, columns: list[str]) -> list[str]:
        """Of many columns, take those that are called ratings and those on the same scale."""
        if self._are_votes(columns):
            return columns
        whole = [c for c in columns if not (self.numbers[c] % 1).any() and not _mentions(c, _SCORE)]
        codes = [c for c in whole if self.numbers[c].nunique() > _MANY_CODES]
        if len(columns := [c for c in columns if c not in codes]) <= _FEW_RATINGS:
            return columns
        named = [c for c in columns if _mentions(c, _SCORE, _DECISION)]
        tops = {c: top for c in columns if (top := self.numbers[c].max()) > 1}
        scales = {tops.get(c) for c in named or columns}
        return [c for c in columns if c in named or (c in tops and tops[c] in scales)]

    def _keeps_groups(self, column: str, slips: float) -> bool:
        """A person keeps their groups from row to row, as a host of many guests does not."""
        known = self.cells[self.cells[column].duplicated(keep=False)]
        for attribute in self._named("attributes"):
            cells = known[attribute].dropna()
            if (tidy_groups(cells)[0].groupby(known[column]).nunique() > 1).mean() > slips:
                return False
        return True

    def _people(self) -> list[str]:
        """Return the columns that behave like a person's name, finest first."""
        if any(self._repeats(column) for column in self._named("id")):
            return []
        sizes = {}
        for column in self.free:
            uses = self.cells[column].value_counts()
            is_name = column not in self.numbers or _mentions(column, "id")
            many = (uses > 1).sum() >= max(_MANY_PEOPLE, len(self.cells) / 100)
            if is_name and many and self._keeps_groups(column, 0):
                sizes[column] = len(uses)
        return sorted(sizes, key=sizes.__getitem__, reverse=True)

    def _are_votes(self, ratings: list[str]) -> bool:
        """Tallies are whole numbers that have a total, are called so, or have a long tail."""
        values = {name: self.numbers.get(name, pd.Series([-1])) for name in ratings}
        if any((v < 0).any() or (v % 1).any() or _mentions(c, _SCORE) for c, v in values.items()):
            return False
        tallies = (
            _mentions(name, _VOTES) or v.max() > max(100, 3 * v.median())
            for name, v in values.items()
        )
        return bool(self._named("total")) or (len(ratings) > 1 and all(tallies))
