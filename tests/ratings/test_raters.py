import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.anova import anova_lm

from benchmarks.rating_designs import STUDIES, Study
from hem.ratings.verdicts import is_found
from hem.studies.calibration import calibration


@pytest.mark.parametrize("name", STUDIES)
def test_false_alarms_are_rare_and_intervals_cover(name):
    alarms, coverage = STUDIES[name].rates(audits=8, outcomes=100)
    assert alarms <= 0.07
    assert 0.92 <= coverage <= 0.98


def test_planted_gaps_in_talks_are_found():
    assert calibration(3)["power"] > 0.8


def test_strict_raters_who_see_more_women_make_no_gap():
    study = Study(400, confounding=0.8, severity_sd=0)
    table = study.table(0)
    assert study.audit(table, rater="").gaps["verdict"][0] == "lower"
    assert not is_found(study.audit(table).gaps["verdict"]).any()


def test_raters_who_each_see_one_group_leave_no_verdict():
    study = Study(confounding=1)
    audit = study.audit(study.table(0))
    assert set(audit.gaps["verdict"]) == {"no verdict"}
    assert audit.gaps["gap"].isna().all()
    assert "cannot be told apart" in audit.summary()[1]


def test_a_second_round_for_the_best_makes_no_gap():
    rng = np.random.default_rng(0)
    merit = rng.normal(size=6000) + np.arange(6000) % 2
    first = merit + rng.normal(0, 0.5, 6000)
    who = np.concatenate([np.arange(6000), np.flatnonzero(first > 1).repeat(2)])
    later = merit[who[6000:]] - 1 + rng.normal(0, 0.5, len(who) - 6000)
    by = np.concatenate([rng.integers(20, size=6000), 20 + np.arange(len(later)) % 20])
    table = pd.DataFrame({"who": who, "by": by, "gender": who % 2, "y0": [*first, *later]})
    assert Study().audit(table).gaps["gap"][1] == pytest.approx(1, abs=0.08)


def test_a_full_panel_has_the_variances_of_the_analysis_of_variance():
    study = Study(30, raters=4, per_person=(4, 4))
    table = study.table(1)
    audit = study.audit(table)
    person, rater, noise = anova_lm(smf.ols("y0 ~ who + by", table).fit())["mean_sq"]
    expected = np.array([(person - noise) / 4, (rater - noise) / 30, noise])
    assert audit.agreement.iloc[0, :4].tolist() == pytest.approx(
        [*expected, expected[0] / expected.sum()], rel=0.01
    )
    means = table.groupby("by")["y0"].mean()
    severity = audit.raters.set_index("rater")["severity"]
    assert severity.tolist() == pytest.approx(
        list((means.mean() - means) * (1 - noise / rater)), abs=0.002
    )


def test_corrected_scores_errors_cover_the_true_scores():
    rng = np.random.default_rng(0)
    truth, who = rng.normal(size=1000), np.arange(1000).repeat(3)
    by = rng.integers(100, size=3000)
    y = truth[who] + rng.normal(size=100)[by] + rng.normal(0, 0.7, 3000)
    audit = Study().audit(pd.DataFrame({"who": who, "by": by, "gender": who % 2, "y0": y}))
    off = audit.corrected["y0"] - truth
    assert 0.93 < ((off - off.mean()).abs() < 1.96 * audit.corrected_errors["y0"]).mean() < 0.97


def test_alpha_is_that_of_its_definition():
    rng = np.random.default_rng(0)
    who = np.sort(np.r_[np.arange(15), rng.integers(15, size=25)])
    values = who % 4 + rng.integers(3, size=40)
    kept = np.bincount(who)[who] > 1
    v, u = values[kept], who[kept]
    distance = (v[:, None] - v) ** 2
    observed = (distance * (u[:, None] == u) / (np.bincount(who)[u] - 1)).sum() / len(v)
    expected = 1 - observed / (distance.sum() / (len(v) * (len(v) - 1)))
    table = pd.DataFrame({"who": who, "by": np.arange(40) % 8, "gender": who % 2, "y0": values})
    assert Study().audit(table).agreement.loc["y0", "alpha"] == pytest.approx(expected)


def test_the_one_rater_who_leans_is_found_and_shrunk():
    study = Study(400)
    table = study.table(0, gap=0.5)
    table["y0"] -= 1.2 * ((table["by"] == "r3") & (table["gender"] == "f"))
    leans = study.audit(table).raters.set_index("rater")
    assert leans.index[leans["p_corrected"] < 0.05].tolist() == ["r3"]
    assert leans.loc["r3", "group"] == "f"
    assert -1.3 < leans.loc["r3", "lean"] < -0.7


@pytest.mark.parametrize("name", ["confounded raters", "rare yes or no, with raters"])
def test_raters_who_do_not_lean_are_seldom_accused(name):
    study = STUDIES[name]
    audits = (study.audit(study.table(seed, gap=0.03)) for seed in range(30))
    assert sum((audit.leans["p_corrected"] < 0.05).any() for audit in audits) <= 2


@pytest.mark.parametrize("each", [1, 3])
def test_the_own_group_effect_is_the_regression_coefficient(each):
    study = Study(200, per_person=(each, each))
    table = study.table(0, gap=0.5)
    table["theirs"] = np.where(table["by"].str[1:].astype(int) % 3, "F", "m")
    table["own"] = 1.0 * (table["theirs"].str.lower() == table["gender"])
    table["y0"] += 0.6 * table["own"]
    found = study.audit(table, rater_group="theirs").own_group.loc["y0"]
    fit = smf.ols(f"y0 ~ own + by + {'who' if each > 1 else 'gender'}", table).fit()
    assert found["effect"] == pytest.approx(fit.params["own"])
    assert 0 < found["low"] < 0.6 < found["high"]


def test_an_outcome_does_not_depend_on_the_others():
    study = Study(per_person=(1, 5), confounding=0.5)
    table = study.table(0, outcomes=3)
    table.loc[::3, "y1"] = np.nan
    together, alone = study.audit(table), study.audit(table, outcomes="y1")
    columns = ["gap", "low", "high", "p"]
    assert together.gaps.loc[2, columns].tolist() == pytest.approx(
        alone.gaps.loc[0, columns].tolist()
    )
    pd.testing.assert_series_equal(together.corrected["y1"], alone.corrected["y1"])


@pytest.mark.parametrize(("most", "lean"), [(6, 0.3), (2, 0.6)])
def test_intervals_within_people_allow_for_raters_who_lean(most, lean):
    study, covered = Study(200, raters=20, per_person=(2, most)), []
    for seed in range(8):
        rng, table = np.random.default_rng(seed), study.table(seed, outcomes=100)
        inside, rater = rng.random(len(table)) < 0.4, pd.factorize(table["by"])[0]
        table.loc[:, "y0":] += inside[:, None] * rng.normal(0.3, lean, (20, 100))[rater]
        gaps = study.audit(table.assign(gender=inside)).gaps.query("group == 'True'")
        covered += list((gaps["low"] < 0.3) & (gaps["high"] > 0.3))
    assert 0.92 <= np.mean(covered) <= 0.98
