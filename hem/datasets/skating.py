"""Olympic figure skating marks: ratings whose raters are known."""

import pandas as pd

from hem.io.downloads import pinned

FILES = pinned("skating")


def load_skating() -> pd.DataFrame:
    """Return each judge's points for each performance of figure skating at the 2018 Olympics.

    The columns are `performance`, `skater` and `judge`, as numbers, then the skater's `nation`,
    `judge_country` and `points`: what the performance would have scored on that judge's marks
    alone, before deductions. BuzzFeed News collected the marks, and published them under CC BY 4.0.
    """
    files = {name: pd.read_csv(download.fetch()) for name, download in FILES.items()}
    marks = files["judge-scores"].merge(files["judge-goe"], how="left")
    marks = marks.merge(files["judged-aspects"], on="aspect_id")
    element, component = marks["base_value"] + marks["judge_goe"], marks["factor"] * marks["score"]
    marks["points"] = element.where(marks["section"] == "elements", component)
    rows = marks.groupby(["performance_id", "judge"], as_index=False)["points"].sum()
    rows = rows.merge(files["performances"], on="performance_id").merge(
        files["judges"], left_on=["program", "judge"], right_on=["program", "clean_role"]
    )
    people = {"performance": "performance_id", "skater": "name", "judge": "clean_judge_name"}
    numbered = pd.DataFrame({role: rows[name].factorize()[0] for role, name in people.items()})
    return numbered.join(rows[["nation", "judge_country", "points"]])
