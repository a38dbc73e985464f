"""Which chapters and sections a dataset can support."""

from hem.datasets.talks import Talks
from hem.groups import intersect

CHAPTERS = (
    "data",
    "verbal",
    "gesture",
    "quality",
    "bias",
    "raters",
    "prediction",
    "claims",
    "frontier",
)

MIN_MEASURED = 10
"""It takes this many people to scale and bin a metric, or to compare raters."""
MIN_TO_PREDICT = 20
"""Models are trained and tested on different people, and need this many."""


def features(talks: Talks) -> set[str]:
    """Return what a dataset has and the chapters that it supports, as `needs-` tags name them."""
    ted, own, two = talks.kind == "ted", talks.kind == "folder", list(talks.attributes)[:2]
    has = {
        talks.kind: True,
        "built-in": not own,
        "transcripts": ted or talks.transcripts(),
        "recordings": talks.recordings(),
        "hem": not talks.hem.empty,
        "votes" if talks.votes else "scores": True,
        "rates": talks.rows[talks.studied].fillna(0).isin([0, 1]).all().any(),
        "covariates": talks.covariates,
        "combinations": len(two) > 1 and talks.shown(intersect(talks.sides, two)).all(),
        "good-and-bad": talks.positive and talks.negative,
        "own-raters": not ted,
        "rater-groups": not own or talks.design.get("rater_group"),
    }
    return {name for name in has if has[name]} | {c for c in CHAPTERS if not lacks(c, talks)}


def lacks(chapter: str, talks: Talks) -> str:
    """Return why the talks that `load_cohort` gives cannot support a chapter, or "" if they can."""
    people, ted = talks.table["speaker"].nunique(), talks.kind == "ted"
    inputs = talks.table.filter([*talks.hem, *talks.covariates, "views", "keywords"])
    if chapter == "verbal" and not (ted or ("hem_tr" in talks.hem and talks.transcripts())):
        return f"It needs usable files in transcripts/ for {MIN_MEASURED} people."
    if chapter == "gesture" and not (ted or ("hem_ges" in talks.hem and talks.recordings())):
        return f"It needs usable files in action_units/ for {MIN_MEASURED} people."
    if chapter in ("quality", "prediction", "claims") and talks.hem.empty:
        return f"It needs usable transcripts or recordings for {MIN_MEASURED} people."
    if chapter == "frontier" and inputs.empty:
        return "It needs something to predict from, such as covariates."
    if chapter in ("prediction", "claims", "frontier") and people < MIN_TO_PREDICT:
        return f"It needs {MIN_TO_PREDICT} people, and there are {people}."
    if chapter == "raters" and talks.kind == "folder" and not _has_panel(talks):
        return f"It needs known raters, and {MIN_MEASURED} people whom several of them each scored."
    return "It needs TED's own recommendations." if chapter == "related" and not ted else ""


def _has_panel(talks: Talks) -> bool:
    """Raters can be compared only on people whom several rated, and not by one joint decision."""
    if not (rater := talks.design["rater"]):
        return False
    rows = talks.rows.reset_index(drop=True)
    raters, people = rows.groupby(rater, dropna=False).ngroup(), rows["speaker"]
    return any(
        (raters.where(marks.notna()).groupby(people).nunique() > 1).sum() >= MIN_MEASURED
        and marks.groupby(people).nunique().max() > 1
        for _, marks in rows[talks.studied].items()
    )
