"""Which chapters and sections a dataset can support."""

from hem.datasets.talks import Talks

MIN_MEASURED = 10
"""A metric needs this many different values before it can be scaled and binned."""
MIN_TO_PREDICT = 20
"""Models are trained and tested on different people, and need this many."""

_FILES = "transcripts or recordings of action units"


def features(talks: Talks) -> set[str]:
    """Return what a dataset has and the chapters that it supports, as `needs-` tags name them."""
    return _content(talks) | {
        name for name in ("prediction", "claims", "frontier") if not lacks(name, talks)
    }


def _content(talks: Talks) -> set[str]:
    ted, table = talks.kind == "ted", talks.table
    has = {
        "transcripts": ted or bool(talks.transcripts()),
        "recordings": bool(talks.recordings()),
        "hem": not talks.hem.empty,
        "votes": talks.votes,
        "scores": not talks.votes,
        "covariates": bool(talks.covariates),
        "two-attributes": len(talks.attributes) > 1,
        "good-and-bad": bool(talks.positive and talks.negative),
        "raters": talks.kind != "folder",
    }
    named = {"hem_tr", "hem_ges", "views", "keywords"}.intersection(table)
    return {talks.kind, *named, *(name for name, present in has.items() if present)}


def lacks(chapter: str, talks: Talks) -> str:
    """Return why a dataset cannot support a chapter, or "" if it can."""
    has = _content(talks)
    people = talks.table["speaker"].nunique()
    hem = ("hem" in has, f"{MIN_MEASURED} {_FILES} that can be scored")
    enough = (people >= MIN_TO_PREDICT, f"{MIN_TO_PREDICT} people, and there are {people}")
    inputs = bool(has & {"hem", "covariates", "views", "keywords"})
    needs = {
        "verbal": [({"transcripts", "hem_tr"} <= has, _scored("transcripts"))],
        "gesture": [("ted" in has or {"recordings", "hem_ges"} <= has, _scored("action_units"))],
        "quality": [hem],
        "raters": [("raters" in has, "a column that says who rated, named as `rater`")],
        "prediction": [hem, enough],
        "claims": [hem, enough],
        "frontier": [(inputs, "something to predict from, such as covariates"), enough],
    }
    return next((f"It needs {what}." for met, what in needs.get(chapter, []) if not met), "")


def _scored(folder: str) -> str:
    return f"{MIN_MEASURED} different files that can be scored, in a folder called {folder}"
