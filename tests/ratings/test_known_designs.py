"""Public tables, against values from lme4 2.0.6 and pyfixest 0.60."""

from pathlib import Path

import pandas as pd
import pytest

from hem import InputError, audit_ratings, read_table

DATA = Path(__file__).parents[3] / "shared" / "data"
pytestmark = pytest.mark.usefixtures("shared")
ENDS = ["gap", "low", "high"]


def gaps(name, **options):
    return audit_ratings(read_table(DATA / "ratings" / name), **options).gaps.set_index("group")


def test_each_professor_counts_once():
    options = {"outcomes": "score", "groups": "gender"}
    with pytest.raises(InputError, match='speaker="prof_id"'):
        gaps("evals.csv", **options)
    men = gaps("evals.csv", speaker="prof_id", **options).loc["male"]
    expected = [4.168, 3.961, 0.207, 0.006, 0.407]
    assert men[["rate", "other_rate", *ENDS]].tolist() == pytest.approx(expected, abs=5e-4)


def test_callbacks():
    options = {"outcomes": "received_callback", "groups": "race"}
    black = gaps("resume.csv", **options).loc["black"]
    assert black[["selected", "other_selected", "people"]].tolist() == [157, 235, 2435]
    assert black["impact_ratio"] == pytest.approx(0.668, abs=5e-4)
    within = gaps("resume.csv", speaker="job_ad_id", **options).loc["black"]
    assert within[ENDS].tolist() == pytest.approx([-0.0320, -0.0442, -0.0199], abs=5e-5)
    weak = read_table(DATA / "ratings/resume.csv").query("resume_quality == 'low'")
    black = audit_ratings(weak, **options).gaps.iloc[0]
    assert black[["selected", "other_selected", "people"]].tolist() == [75, 103, 1212]
    assert black["impact_ratio"] == pytest.approx(0.728, abs=5e-4)
    assert black["verdict"] != "no sizeable gap"


def test_admissions_reverse_within_departments():
    options = {"count": "Freq", "positive": "Admitted", "covariates": "Dept"}
    women = gaps("UCBAdmissions.csv", outcomes="Admit", groups="Gender", **options).loc["Female"]
    found = women[["rate", "other_rate", "adjusted_gap"]].tolist()
    assert found == pytest.approx([0.304, 0.445, 0.018], abs=5e-4)


def test_students_rate_lecturers():
    table = pd.read_csv(DATA / "ratings/InstEval.csv.gz")
    audit = audit_ratings(table, outcomes="y", groups="service", speaker="d", rater="s")
    assert audit.gaps.loc[1, ENDS].tolist() == pytest.approx([-0.0757, -0.125, -0.026], abs=1e-3)
    variances = audit.agreement.loc["y", ["rater_variance", "person_variance", "residual_variance"]]
    assert variances.tolist() == pytest.approx([0.1062, 0.2737, 1.3872], rel=0.005)
    assert audit.corrected["y"].mean() == pytest.approx(3.2542, abs=1e-4)
    lme4 = pd.read_csv(DATA / "ratings/InstEval-lme4-lecturers.csv", index_col="d")["effect"]
    assert audit.corrected["y"].corr(lme4) > 0.9999
    assert len(audit.raters) == 2972


def test_judges_favour_compatriots():
    def read(name):
        return pd.read_csv(DATA / "skating" / f"{name}.csv")

    aspects = read("judged-aspects")
    elements = read("judge-goe").merge(aspects).eval("points = base_value + judge_goe")
    components = read("judge-scores").merge(aspects).eval("points = factor * score")
    points = pd.concat([elements, components]).groupby(["performance_id", "judge"])["points"].sum()
    judges = read("judges").rename(columns={"clean_role": "judge"})
    table = points.reset_index().merge(read("performances")).merge(judges, on=["program", "judge"])
    roles = {"speaker": "name", "rater": "clean_judge_name", "rater_group": "judge_country"}
    audit = audit_ratings(
        table, outcomes="points", groups="nation", category="performance_id", **roles
    )
    effect, low, high = audit.own_group.loc["points", ["effect", "low", "high"]]
    assert effect == pytest.approx(3.745, abs=5e-4)
    # Plain two-way clustering misses the part of a lean that passes into a performance's mean.
    assert low < 2.91 < 4.58 < high
    assert high - low < 1.06 * (4.58 - 2.91)
