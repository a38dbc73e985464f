"""Which chapters and sections a dataset can support."""

from hem.datasets.talks import Talks
from hem.groups import MIN_GROUP, intersect
from hem.ratings.intervals import is_binary

CHAPTERS = (
    *("data", "verbal", "gesture", "quality", "bias", "raters"),
    *("prediction", "claims", "frontier"),
)
"""The chapters about a dataset of talks."""

MIN_MEASURED = 10
"""A metric needs this many people, and different values, before it can be scaled and binned."""
MIN_TO_PREDICT = 20
"""Models are trained and tested on different people, and need this many."""


def features(talks: Talks) -> set[str]:
    """Return what a dataset has and the chapters that it supports, as `needs-` tags name them."""
    content = _content(talks)
    return content | {name for name in CHAPTERS if not _lacks(name, talks, content)}


def lacks(chapter: str, talks: Talks) -> str:
    """Return why the talks that `load_cohort` gives cannot support a chapter, or "" if they can."""
    return _lacks(chapter, talks, _content(talks))


def _content(talks: Talks) -> set[str]:
    ted, own = talks.kind == "ted", talks.kind == "folder"
    two = list(talks.attributes)[:2]
    has = {
        "transcripts": ted or bool(talks.transcripts()),
        "recordings": bool(talks.recordings()),
        "hem": not talks.hem.empty,
        "votes": talks.votes,
        "scores": not talks.votes,
        "rates": is_binary(talks.rows[talks.studied].to_numpy(dtype=float)).any(),
        "covariates": bool(talks.covariates),
        "combinations": len(two) > 1 and talks.shown(intersect(talks.sides, two)).all(),
        "good-and-bad": bool(talks.positive and talks.negative),
        "raters": not own or _has_panel(talks),
        "own-raters": not ted,
        "built-in": not own,
        "rater-groups": not own or bool(talks.design.get("rater_group")),
    }
    named = {"hem_tr", "hem_ges", "views", "keywords"}.intersection(talks.table)
    return {talks.kind, *named, *(name for name, present in has.items() if present)}


def _has_panel(talks: Talks) -> bool:
    """Raters can be compared only on people whom several rated, and not by one joint decision."""
    if not (rater := talks.design["rater"]):
        return False
    rows = talks.rows.reset_index(drop=True)
    raters, people = rows.groupby(rater, dropna=False).ngroup(), rows["speaker"]
    return any(
        (raters.where(marks.notna()).groupby(people).nunique() > 1).sum() >= 2 * MIN_GROUP
        and marks.groupby(people).nunique().max() > 1
        for _, marks in rows[talks.studied].items()
    )


def _lacks(chapter: str, talks: Talks, has: set[str]) -> str:
    people = talks.table["speaker"].nunique()
    scored = f"for {MIN_MEASURED} people"
    hem = ("hem" in has, f"usable transcripts or recordings {scored}")
    enough = (people >= MIN_TO_PREDICT, f"{MIN_TO_PREDICT} people, and there are {people}")
    inputs = bool(has & {"hem", "covariates", "views", "keywords"})
    faces = "ted" in has or {"recordings", "hem_ges"} <= has
    panel = f"known raters, and {2 * MIN_GROUP} people whom several of them each scored"
    needs = {
        "verbal": [({"transcripts", "hem_tr"} <= has, f"usable files in transcripts/ {scored}")],
        "gesture": [(faces, f"usable files in action_units/ {scored}")],
        "quality": [hem],
        "raters": [("raters" in has, panel)],
        "prediction": [hem, enough],
        "related": [("ted" in has, "TED's own recommendations")],
        "claims": [hem, enough],
        "frontier": [(inputs, "something to predict from, such as covariates"), enough],
    }
    return next((f"It needs {what}." for met, what in needs.get(chapter, []) if not met), "")
