"""A draft of dataset.yml for the user to confirm. Only here is a column's meaning guessed."""

import re
from collections.abc import Iterable
from math import inf

import pandas as pd
import yaml

from hem.datasets.description import Folder, Settings
from hem.errors import InputError
from hem.groups import tidy_groups
from hem.io.answers import as_ratings, holds_ratings
from hem.io.settings import parse_settings
from hem.io.tables import column_key
from hem.io.writing import replacing
from hem.wording import count, listing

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
_BAD = """longwinded unconvincing ok boring confusing obnoxious dull unclear nervous bad negative
    dislike dislikes downvotes rejected complaints"""
_SCORE = "score scores rating ratings stars points percent grade mark note"
_DECISION = """hired callback admit admitted accepted offer promoted passed shortlisted selected
    decision recommendation outcome"""
_VOTES = "votes count likes dislikes upvotes downvotes"
_BOOKKEEPING = "id no nr number date time timestamp zip postcode phone rank order row rownames"

_FEW_GROUPS, _FEW_RATINGS, _MANY_PEOPLE, _WORDS_IN_A_NAME = 12, 8, 10, 4

_HEADING = "# Drafted by `hem init` from the headers. These are guesses: confirm or correct each."
_SINCE_GUESSES = "outcomes count category quality levels missing reference rater_group voice"
"""The settings that came in when loading stopped guessing. A file with one relies on no guess."""
_MEANINGS = {
    "id": "Names what was rated, and its files.",
    "speaker": 'Who was rated. "" if each row is another person.',
    "rater": 'Who rated. "" if that is not known.',
    "attributes": "The groups to compare.",
    "positive": "Ratings where more is better.",
    "votes": "true for counts of votes, false for scores.",
    "covariates": "Held equal in the adjusted gaps.",
}


def complete_description(folder: Folder) -> list[str]:
    """Add a guess to dataset.yml for each role that it leaves open, and return the new lines."""
    text, guesses = folder.text, guess_roles(folder)
    is_confirmed = _HEADING in text and folder.written.attributes and folder.written.studied
    if is_confirmed or (text and not guesses):
        return []
    lines = {
        role: f"# {role}:" for role in _MEANINGS if role not in folder.written.model_fields_set
    }
    for role, guess in guesses.items():
        text = re.sub(rf"(?im)^{role}\s*:", r"# \g<0>", text)  # It was left blank there.
        lines[role] = _line(role, guess)
    added = [
        f"{line:<38}  # {_MEANINGS[r]}" if r in _MEANINGS else line for r, line in lines.items()
    ]
    text = "\n".join([text, _HEADING, *added]).lstrip("\n")
    try:
        named = parse_settings(text, Settings, folder.file).found_in(folder.cells).named
    except InputError as error:
        raise InputError(
            "\n".join([f"Cannot add to {folder.file}. Add these yourself:", *added])
        ) from error
    columns = ["", "# Every column, and its role:"]
    for name, size in folder.cells.astype("str").nunique().items():
        roles = listing((role for role in named if name in named[role]), empty="not used")
        line = f"#   {name:<24}  {roles:<12}  {count(size, 'value')}"
        columns.append("".join(filter(str.isprintable, line)))
    with replacing(folder.file) as draft:
        draft.write_text("\n".join([text, *columns, ""]), encoding="utf-8")
    return added + columns


def require_confirmed(folder: Folder) -> None:
    """Stop a folder that would open without a column, or the votes, that version 0.1 guessed."""
    settings = folder.settings
    if folder.written.model_fields_set & set(_SINCE_GUESSES.split()) or _HEADING in folder.text:
        return
    had = [*settings.of(), False, bool(settings.total)]  # A total is enough to declare votes.
    if lost := [
        f"`{_line(r, guess)}`" for r, guess in guess_roles(folder).items() if guess not in had
    ]:
        raise InputError(
            f"{folder.file} may lack {listing(lost)}. Loading guesses no column's role. Run "
            f'`hem init "{folder.path}"` to add that, and delete from the file whatever is wrong.'
        )


def guess_roles(folder: Folder) -> dict[str, str | list[str] | bool]:
    """Return the likeliest setting for each role that dataset.yml leaves open."""
    cells, written, roles = folder.cells, folder.written, folder.settings.named
    cells = cells.astype(dict.fromkeys(cells.columns[cells.dtypes == "object"], "str"))
    if written.id is None:  # A column called "id" may only number the rows.
        roles.pop("id", None)
    taken = [name for names in roles.values() for name in names]
    free = [name for name in cells if name not in taken and cells[name].notna().any()]
    numbers = _numbers(cells, free + folder.settings.ratings)
    guesses: dict[str, str | list[str] | bool] = {}

    def offer(role: str, columns: list[str]) -> None:
        if columns and role not in roles and role not in written.model_fields_set:
            roles[role] = columns[:1] if role in _WHOLE else columns
            guesses[role] = columns[0] if role in _WHOLE else columns
            free[:] = [name for name in free if name not in roles[role]]

    # A file that names the groups but no `count` is about single rows, as version 0.1 took it.
    offer("count", [] if written.attributes else _called(free, "count"))
    offer("rater", _called(free, "rater"))
    offer("id", [] if "count" in guesses or written.count else _ids(cells, free, roles, numbers))
    for role in ("views", "keywords", "total"):
        offer(role, _called(free, role))
    people = _called(free, "speaker")
    # What describes the rater is no fact about the talk.
    judges = [c for c in free if _mentions(c, _WHOLE["rater"]) and not _mentions(c, _SCORE)]
    free[:] = [name for name in free if name not in judges + people]
    offer("attributes", _attributes(cells[free], numbers))
    varying = [c for c in free if c in numbers and numbers[c].nunique() > 1]
    measures = [c for c in varying if not _mentions(c, _BOOKKEEPING)]
    controls = [c for c in measures if _is_covariate(numbers[c])]
    offer("covariates", [] if folder.settings.roles.held_equal else controls)
    if not written.studied:
        ratings = _ratings(numbers[[c for c in measures if c not in controls]])
        # Where nothing else is a rating, "Judge 1" holds that judge's, and no staff number.
        ratings = ratings or [c for c in judges if c[-1].isdigit() and c in numbers]
        bad = [c for c in ratings if _mentions(c, _BAD) != _mentions(c, "not")]
        offer("positive", [c for c in ratings if c not in bad])
        offer("negative", bad)
        # Words may need `positive`, which names a word only beside `outcomes`.
        offer("outcomes", [] if ratings else [c for c in free if _mentions(c, _SCORE, _DECISION)])
    unnamed = [c for c in free if c not in numbers or _mentions(c, "id")]
    offer("speaker", _people(cells, people, unnamed, roles))
    ratings = [*roles.get("positive", []), *roles.get("negative", []), *written.other_ratings]
    if written.votes is None and ratings:
        guesses["votes"] = _are_votes(numbers.reindex(columns=ratings), "total" in roles)
    return guesses


def _line(role: str, guess: object) -> str:
    flow = yaml.safe_dump({role: guess}, default_flow_style=True, allow_unicode=True, width=inf)
    return flow.strip()[1:-1]


def _called(columns: Iterable[str], role: str) -> list[str]:
    """Return the columns whose whole header names this role, the likeliest first."""
    keys = {re.sub(r"\W", "", column_key(column)): column for column in columns}
    # A candidate's number names a person, but an interview's may only count the rounds.
    ends = ("id", "", "name", *(("no", "nr", "number") if role == "speaker" else ()))
    spellings = (name + end for name in _WHOLE[role].split() for end in ends)
    return [keys[key] for key in spellings if key in keys]


def _mentions(header: object, *words: str) -> bool:
    parts = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(header)).casefold())
    return not {*parts, "".join(parts)}.isdisjoint(" ".join(words).split())


def _repeats(cells: pd.Series) -> bool:
    return not cells.dropna().is_unique


def _numbers(cells: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Return those of the columns that can be read as numbers, slips aside."""
    numbers = {}
    for name in columns:
        try:
            numbers[name] = as_ratings(cells, name, missing=[""])
        except InputError:
            if holds_ratings(cells[name]):
                numbers[name] = pd.to_numeric(cells[name], errors="coerce")
    return pd.DataFrame(numbers, dtype=float)


def _ids(
    cells: pd.DataFrame, free: list[str], roles: dict[str, list[str]], numbers: pd.DataFrame
) -> list[str]:
    people = (roles.get("speaker") or _called(free, "speaker"))[:1]
    named = _called(free + people, "id")
    if "rater" in roles:  # Beside a rater, an id that never repeats may number the rows.
        return sorted(named + people, key=lambda name: not _repeats(cells[name]))
    other_uses = (_SCORE, _VOTES, _UNITS, "words experience date time timestamp")
    first = [c for c in free[:1] if not _mentions(c, *other_uses)]
    first = [c for c in first if c not in numbers or not (numbers[c] % 1).any()]
    return named + [name for name in first + people if not _repeats(cells[name])]


def _attributes(cells: pd.DataFrame, numbers: pd.DataFrame) -> list[str]:
    sizes = {name: tidy_groups(cells[name])[0].nunique() for name in cells}
    few, text = (
        [c for c in cells if sizes[c] <= _FEW_GROUPS],
        [c for c in cells if c not in numbers],
    )
    called = [c for c in cells if c in few + text and _mentions(c, _ATTRIBUTE)]
    return called or [
        c for c in few if c in text and sizes[c] > 1 and not _mentions(c, _SCORE, _DECISION)
    ]


def _is_covariate(values: pd.Series) -> bool:
    """A survey's question may speak of words or experience too, and is answered on a scale."""
    is_question = len(str(values.name).split()) > _WORDS_IN_A_NAME or _mentions(
        values.name, "overall"
    )
    return _mentions(
        values.name, _UNITS, "" if is_question and values.max() <= 10 else "words experience"
    )


def _ratings(numbers: pd.DataFrame) -> list[str]:
    """Of many columns, take those that are called ratings and those on the same scale."""
    if numbers.shape[1] <= _FEW_RATINGS or _are_votes(numbers, has_total=False):
        return list(numbers)
    named, tops = [c for c in numbers if _mentions(c, _SCORE, _DECISION)], numbers.max()
    scales = {top for top in (tops[named] if named else tops) if top > 1}
    return [c for c in numbers if c in named or tops[c] in scales]


def _people(
    cells: pd.DataFrame, named: list[str], others: list[str], roles: dict[str, list[str]]
) -> list[str]:
    """A person has several rows, and keeps their groups, as a host of many guests does not."""

    def share_mixed(column: str) -> float:
        known = cells[cells[column].duplicated(keep=False)]
        groups = (tidy_groups(known[name].dropna())[0] for name in roles.get("attributes", []))
        return max(((g.groupby(known[column]).nunique() > 1).mean() for g in groups), default=0)

    many = max(_MANY_PEOPLE, len(cells) / 100)
    unnamed = [
        c for c in others if (cells[c].value_counts() > 1).sum() >= many and not share_mixed(c)
    ]
    if any(_repeats(cells[name]) for name in roles.get("id", [])):
        unnamed = []
    finest = sorted(unnamed, key=lambda name: cells[name].nunique(), reverse=True)
    return [c for c in named if _repeats(cells[c]) and share_mixed(c) <= 0.5] + finest


def _are_votes(ratings: pd.DataFrame, has_total: bool) -> bool:
    """Tallies are whole numbers that have a total, are called so, or have a long tail."""
    if ((ratings < 0) | (ratings % 1 > 0)).any(axis=None) or any(
        _mentions(c, _SCORE) for c in ratings
    ):
        return False
    tallies = [
        _mentions(c, _VOTES) or v.max() > max(100, 3 * v.median()) for c, v in ratings.items()
    ]
    return has_total or (len(tallies) > 1 and all(tallies))
