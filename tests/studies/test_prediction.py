from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hem import InputError, simulate_talks
from hem.datasets.talks import RawInput
from hem.plots.prediction import plot_loss_trial
from hem.reports.models import table_3
from hem.studies import prediction
from hem.studies.prediction import (
    at_accuracy,
    evaluation_of,
    loss_trial,
    network_scores,
    obstacle,
    replicate,
    trial_contrasts,
)


@pytest.fixture(scope="module")
def talks():
    """Talks whose one label is their HEM, which the network can read from their views."""
    talks = simulate_talks(100)
    table = talks.table.drop(columns="hem_ges").assign(views=lambda t: t["hem_tr"])
    table["fascinating"] = table["hem_tr"] * table["total_count"]
    nothing = RawInput(lambda: "none")
    return replace(talks, table=table, positive=("fascinating",), negative=(), raw=nothing)


def test_the_trial_tells_real_hem_from_shuffled_where_hem_matters(talks, monkeypatch):
    monkeypatch.setitem(prediction._TRIAL_SEEDS, "quick", 2)
    monkeypatch.setattr(prediction, "LOSSES", {"paper": "Equation 1"})
    trial = loss_trial(talks, epsilon=0.05, strength=300, effort="quick", seed=0)
    means = trial.groupby("condition")[["accuracy", "auc"]].mean()
    assert len(trial) == 2 * 4
    assert means.at["hem", "accuracy"] > means.at["shuffled", "accuracy"] + 0.03
    assert means.at["regularised", "accuracy"] == pytest.approx(
        min(means.at["hem", "accuracy"], means.at["none", "accuracy"]), abs=0.005
    )


def test_regularisation_is_matched_on_mean_accuracy_and_no_further_than_needed():
    def path():
        yield pd.DataFrame({"accuracy": [0.8, 0.6], "spd": [0.2, 0.4]})
        yield pd.DataFrame({"accuracy": [0.7, 0.7], "spd": [0.3, 0.3]})
        yield pd.DataFrame({"accuracy": [0.5, 0.5], "spd": [0.1, 0.3]})
        raise AssertionError("a needless fit")

    assert at_accuracy(path(), 0.65)["spd"].tolist() == pytest.approx([0.25, 0.3])
    assert at_accuracy(path(), 0.698)["spd"].tolist() == [0.2, 0.4]


def test_contrasts_are_paired_t_intervals_and_the_plot_shows_the_means():
    offsets = {"hem": [0, 0, 0], "none": [1, 2, 3], "shuffled": [0, 0, 0], "regularised": [1, 1, 1]}
    trial = pd.DataFrame(
        {"seed": seed, "loss": loss, "condition": name, "accuracy": 10 * seed + values[seed]}
        for loss in ("paper", "authors")
        for name, values in offsets.items()
        for seed in range(3)
    )
    found = trial_contrasts(trial, ["accuracy"]).loc[("paper", "none", "accuracy")]
    reach = 4.3027 / np.sqrt(3)
    assert found.tolist() == pytest.approx([-2, -2 - reach, -2 + reach], abs=1e-3)
    bars = [line for line in plot_loss_trial(trial, []).axes[0].lines if line.get_marker() == "|"]
    assert [bar.get_xdata()[0] for bar in bars] == [10, 12, 10, 11] * 2


def test_what_stops_the_network_is_named(talks):
    bare = replace(talks, table=talks.table.drop(columns="hem_tr"))
    with pytest.raises(InputError, match="needs HEM"):
        network_scores(bare, evaluation_of(bare, 1, 0))
    alike = replace(talks, table=talks.table.assign(gender="male", race="White"))
    assert obstacle(talks) == ""
    assert "two groups" in obstacle(alike)
    assert "at least 20 people" in obstacle(talks.subset(talks.table.index[:15]))


def test_on_ted_the_plain_network_reaches_the_papers_accuracy(cohort):
    result = replicate(cohort, epsilon=0.017, strength=5.0, effort="quick", seed=0)
    table = table_3(result, ["gender", "race"], printed=True)
    plain = table.loc[("0,\N{NO-BREAK SPACE}0", "(mean)")]
    assert plain["accuracy (paper)"] == pytest.approx(0.675)
    assert plain["accuracy"] >= 0.675
    assert result.truth[["spd_gender", "spd_race"]].mean().tolist() == pytest.approx(
        [0.100, 0.097], abs=1e-3
    )
    assert 0 < result.close < 0.005
