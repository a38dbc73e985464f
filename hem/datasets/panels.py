"""Ratings whose raters are known: Olympic skating marks, a simulated panel, or a folder's own."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hem.datasets.talks import Talks
from hem.errors import InputError
from hem.io.downloads import Download

_SOURCE = (
    "https://raw.githubusercontent.com/BuzzFeedNews/2018-02-olympic-figure-skating-analysis/"
    "7039518cdca792d998815fc3391bacfc3f80fa4f/data"
)
_HASHES = {
    "judge-goe": "6f95db3ad975a46e97b3b781dc2132819203f1b74bb33ea90fe57314b18267fc",
    "judge-scores": "67789f4102f6e4bd8de84a8fb2253e2fe23345aadbe9345ae0fdac01a4e1deda",
    "judged-aspects": "3ab97b1f662e1d01ad686b26752c3ce1a7548573d4a55ef0ac412022bc7e89d7",
    "judges": "4231ca73268a904156efd41afb079867c782d7ab730afed88258ecd7f5584dba",
    "performances": "4d6a7fa7d49e0d90f2f3dbe7060016fbbbe475353da44b8e7df924d553e77505",
}
SKATING = {
    name: Download("skating", f"{name}.csv", f"{_SOURCE}/{name}.csv", sha256)
    for name, sha256 in _HASHES.items()
}


class Panel(NamedTuple):
    """A row for each rating, the columns' roles as keywords of `audit_ratings`, and a title."""

    rows: pd.DataFrame
    roles: dict[str, Any]
    title: str


def load_panel(talks: Talks, *, random_state: int = 0) -> Panel:
    """Return ratings with known raters, to go with a dataset.

    A folder gives its own. TED's raters are unknown, so `load_skating` stands in for them, and
    `simulate_panel` for the simulated talks'.
    """
    if talks.kind == "ted":
        return load_skating()
    if talks.kind == "simulated":
        return simulate_panel(random_state=random_state)
    if not talks.roles.get("rater"):
        raise InputError("This needs scores by known raters. Name `rater` in dataset.yml.")
    return Panel(talks.rows, talks.roles, talks.title)


def load_skating() -> Panel:
    """Return each judge's points for each performance of figure skating at the 2018 Olympics.

    The points are what the performance would have scored on that judge's marks alone, before
    deductions. Judges and skaters are given as numbers. BuzzFeed News collected the marks, and
    published them under CC BY 4.0.
    """
    files = {name: pd.read_csv(download.fetch()) for name, download in SKATING.items()}
    marks = files["judge-scores"].merge(files["judge-goe"], how="left")
    marks = marks.merge(files["judged-aspects"], on="aspect_id")
    element = marks["base_value"] + marks["judge_goe"]
    marks["points"] = element.where(
        marks["section"] == "elements", marks["factor"] * marks["score"]
    )
    rows = marks.groupby(["performance_id", "judge"], as_index=False)["points"].sum()
    rows = rows.merge(files["performances"], on="performance_id").merge(
        files["judges"], left_on=["program", "judge"], right_on=["program", "clean_role"]
    )
    people = {"performance": "performance_id", "skater": "name", "judge": "clean_judge_name"}
    numbered = pd.DataFrame({role: rows[name].factorize()[0] for role, name in people.items()})
    roles = {"speaker": "performance", "rater": "judge", "rater_group": "judge_country"}
    return Panel(
        numbered.join(rows[["nation", "judge_country", "points"]]),
        {"outcomes": ["points"], "groups": ["nation"], **roles},
        "Figure skating at the 2018 Olympics",
    )


def simulate_panel(
    n_people: int = 300, n_raters: int = 30, *, own_group: float = 0.3, random_state: int = 0
) -> Panel:
    """Return simulated scores: four raters for each person, and two groups of equal skill.

    The stricter raters see more of the group "south", so its plain mean is lower although no
    rater holds it against anyone. Skill has a variance of 1, a rater's severity about 0.36 and
    the noise 0.49. The truth is in `true_skill` and `true_severity`.

    Parameters
    ----------
    own_group
        What a rater adds for a person of the rater's own group. Half of the raters are in each.
    """
    rng = np.random.default_rng(random_state)
    groups = np.array(["north", "south"])
    skill, south = rng.normal(size=n_people), rng.integers(0, 2, n_people)
    severity = np.sort(rng.normal(0, 0.6, n_raters))
    affinity = np.outer(2 * south - 1, severity) + rng.gumbel(size=(n_people, n_raters))
    person, rater = np.repeat(np.arange(n_people), 4), np.argsort(-affinity)[:, :4].ravel()
    score = skill[person] - severity[rater] + own_group * (south[person] == rater % 2)
    rows = {
        "person": person,
        "region": groups[south[person]],
        "rater": rater,
        "rater_region": groups[rater % 2],
        "score": 5 + score + rng.normal(0, 0.7, len(person)),
        "true_skill": skill[person],
        "true_severity": severity[rater],
    }
    roles = {"speaker": "person", "rater": "rater", "rater_group": "rater_region"}
    return Panel(
        pd.DataFrame(rows),
        {"outcomes": ["score"], "groups": ["region"], **roles},
        "A simulated panel",
    )
