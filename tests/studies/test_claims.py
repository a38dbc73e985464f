from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from hem import simulate_talks
from hem.book.sentences import describe_gaps
from hem.studies.adjustment import explained, stepwise_gaps, topics
from hem.studies.bias import audit_sides, good_to_bad, rates_by_bin, reference_rows, separated_bins
from hem.studies.calibration import calibration
from hem.studies.claims import data_claims
from hem.studies.cohort import labels_of
from hem.studies.loss_claims import loss_claims
from hem.studies.rules import all_of, any_of
from hem.studies.shape import hem_differences, overall_slopes, shapes


def verdicts(talks):
    return data_claims(talks, seed=0).set_index("claim")["verdict"]


def changed(talks, **columns):
    return replace(talks, table=talks.table.assign(**columns))


@pytest.fixture(scope="module")
def biased():
    return simulate_talks(3000)


@pytest.fixture(scope="module")
def fair():
    return simulate_talks(3000, gender_bias=0, race_bias=0)


def test_every_planted_claim_holds(biased):
    assert set(verdicts(biased)) == {"holds"}


def test_claims_about_gaps_fail_where_none_is_planted(fair):
    found = verdicts(fair)
    assert set(found.filter(like="Ratings differ")) == {"fails"}
    assert set(found.filter(like="concave")) == {"holds"}


def test_a_reversed_convex_or_shifted_metric_fails(fair):
    male = fair.table["gender"] == "male"
    reversed_ = verdicts(
        changed(fair, hem_tr=-fair.table["hem_tr"], hem_ges=fair.table["hem_ges"] + 0.2 * male)
    )
    assert reversed_["Ratings improve with HEM_tr"] == "fails"
    assert reversed_["HEM is distributed alike across gender"] == "fails"
    assert reversed_["HEM is distributed alike across race"] == "holds"
    convex = verdicts(replace(fair, positive=fair.negative, negative=fair.positive))
    assert convex["Ratings are concave in HEM_tr"] == "fails"


def test_slope_and_bend_are_the_regression_coefficients(biased):
    frame = pd.DataFrame({"s": biased.shares["ok"], "z": biased.hem["hem_tr"]})
    frame = (frame - frame.mean()) / frame.std()
    found = shapes(biased).query("rating == 'ok' and metric == 'hem_tr' and not adjusted")["value"]
    expected = [frame["s"].corr(frame["z"]), smf.ols("s ~ z + I(z**2)", frame).fit().params.iloc[2]]
    assert found.tolist() == pytest.approx(expected)
    assert (overall_slopes(biased)["low"] > 0.1).all()


def test_equivalence_uses_90_percent_intervals_and_sees_spread(fair):
    male, hem = fair.table["gender"] == "male", fair.table["hem_tr"]
    wider = changed(fair, hem_tr=hem.mask(male, 0.5 + 3 * (hem - 0.5)), speaker=fair.table.index)
    centre, spread = hem_differences(wider).iloc[:2].itertuples()
    error = np.sqrt(1 / male.sum() + 1 / (~male).sum())
    assert (centre.high - centre.low) / 2 == pytest.approx(1.645 * error, rel=0.02)
    assert abs(centre.value) < 0.1 < 0.5 < spread.low


def test_a_keyword_that_carries_the_gap_explains_it(fair):
    male = fair.table["gender"] == "male"
    on_topic = np.random.default_rng(0).random(len(fair)) < np.where(male, 0.8, 0.2)
    boosted = fair.table["ingenious"] * np.where(on_topic, 2, 1)
    talks = changed(fair, ingenious=boosted, keywords=np.where(on_topic, "Engines;x", "art; X"))
    assert list(topics(talks)) == ["keyword_art", "keyword_engines", "keyword_x"]
    shares = explained(stepwise_gaps(talks))
    assert list(shares.index) == ["gender"]
    assert shares.loc["gender", ["HEM", "+ keywords"]].tolist() == pytest.approx([0, 1], abs=0.12)


def test_the_log_ratio_ignores_other_ratings(biased):
    row = biased.table.iloc[0]
    expected = np.log(
        (row[list(biased.positive)].sum() + 0.5) / (row[list(biased.negative)].sum() + 0.5)
    )
    assert good_to_bad(changed(biased, total_count=10**9)).iloc[0] == pytest.approx(expected)


def test_intervals_in_bins_come_apart_only_where_there_is_a_gap(biased, fair):
    (apart, pairs), (by_chance, _) = (
        separated_bins(rates_by_bin(t, "gender", "hem_tr")) for t in (biased, fair)
    )
    assert (pairs, by_chance <= 1, 10 <= apart <= 16) == (30, True, True)


@pytest.mark.parametrize(
    ("spd", "expected"),
    [
        ({"hem": 0.05, "none": 0.1, "shuffled": 0.1, "regularised": 0.1}, ["holds", "holds"]),
        ({"hem": 0.05, "none": 0.1, "shuffled": 0.05, "regularised": 0.1}, ["holds", "fails"]),
        ({"hem": 0.1, "none": 0.05, "shuffled": 0.2, "regularised": 0.1}, ["fails", "fails"]),
    ],
)
def test_the_loss_gets_credit_only_if_it_beats_the_controls(fair, spd, expected):
    rows = [
        (seed, loss, c, 0.7, v, v)
        for seed in range(3)
        for loss in ("paper", "authors")
        for c, v in spd.items()
    ]
    trial = pd.DataFrame(
        rows, columns=["seed", "loss", "condition", "accuracy", "spd_gender", "spd_race"]
    )
    assert loss_claims(fair, trial)["verdict"].tolist() == expected * 2


def test_claims_with_parts():
    mixed = ["holds", "inconclusive"], ["fails", "inconclusive"], ["holds", "fails"]
    assert [all_of(parts) for parts in mixed] == ["inconclusive", "fails", "fails"]
    assert [any_of(parts) for parts in mixed] == ["holds", "inconclusive", "holds"]


def test_sentences_follow_the_gaps(biased, fair):
    def sentence(talks):
        return describe_gaps(reference_rows(talks, audit_sides(talks, labels_of(talks))).iloc[:6])

    assert (
        "“male” is labelled “fascinating”, “ingenious” and “jaw\\-dropping” more often"
        in sentence(biased)
    )
    assert "less often" in sentence(simulate_talks(2000, gender_bias=-0.2))
    assert sentence(fair) == "By gender, there is no sizeable gap between “male” and everyone else."


def test_the_audit_is_calibrated():
    """A short run with room for its own noise. The benchmark makes 1,000."""
    rates = calibration(40)
    assert 0.9 <= rates["coverage"] <= 0.99
    assert rates["power"] >= 0.9
    assert rates["false_alarms"] <= 0.15
