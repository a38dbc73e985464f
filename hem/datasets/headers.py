"""What a column's header says about its content."""

import re
from collections.abc import Iterable

import pandas as pd

from hem.datasets.published import NEGATIVE
from hem.io.tables import column_key

# Whole headers, the likeliest first. Each may end in "id" or "name".
WHOLE = {
    "id": "talk id video episode podcast interview recording file filename candidate applicant",
    "rater": "rater reviewer interviewer judge assessor evaluator panelist panellist listener",
    "speaker": """speaker person candidate applicant interviewee presenter employee student guest
        name host participant""",
    "views": "views viewcount totalviews plays listens downloads",
    "keywords": "keywords tags topics topic",
    "total": "totalcount totalvotes",
    "hem_tr": "hemtr",
    "hem_ges": "hemges",
}

# Words within a header.
ATTRIBUTE = """gender sex race ethnicity ethnic age nationality religion disability accent
    orientation caste female male woman women minority veteran disabled immigrant geschlecht sexe
    género sexo alter altersgruppe âge edad"""
COVARIATE = """length duration words wordcount seconds minutes days year years age experience tenure
    alter dauer länge minuten âge durée edad duración"""
BAD = f"""{" ".join(NEGATIVE)} boring confusing obnoxious dull unclear nervous bad negative dislike
    dislikes downvotes rejected complaints"""
SCORE = "score scores rating ratings stars points percent grade mark note"
VOTES = "votes count likes dislikes upvotes downvotes"
BOOKKEEPING = "id no nr number date time timestamp zip postcode phone rank order row"


def called(columns: Iterable[str], role: str) -> list[str]:
    """Return the columns whose whole header names this role, the likeliest first."""
    keys = {re.sub(r"\W", "", column_key(column)): column for column in columns}
    # A candidate's number names a person, but an interview's may only count the rounds.
    ends = ("id", "", "name", *(("no", "nr", "number") if role == "speaker" else ()))
    spellings = (name + end for name in WHOLE[role].split() for end in ends)
    return [keys[key] for key in spellings if key in keys]


def mentions(column: str, words: str) -> bool:
    """Return whether a header has one of these words.

    Examples
    --------
    >>> mentions("AgeBand", ATTRIBUTE), mentions("stage", ATTRIBUTE)
    (True, False)
    """
    parts = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).casefold())
    return not {*parts, "".join(parts)}.isdisjoint(words.split())


def repeats(cells: pd.Series) -> bool:
    """Return whether a value stands in several rows."""
    return not cells.dropna().is_unique
