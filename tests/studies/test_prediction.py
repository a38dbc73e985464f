import re
from dataclasses import replace

import pandas as pd
import pytest

from hem import InputError, simulate_talks
from hem.datasets.talks import RawInput
from hem.io.resources import resource
from hem.studies.prediction import evaluation_of, network_scores


@pytest.fixture(scope="module")
def talks():
    """Talks whose one label is their HEM, which the network can read from their views."""
    talks = simulate_talks(100)
    table = talks.table.drop(columns="hem_ges").assign(views=lambda t: t["hem_tr"])
    table["fascinating"] = table["hem_tr"] * table["total_count"]
    nothing = RawInput(lambda: "none")
    return replace(talks, table=table, positive=("fascinating",), negative=(), raw=nothing)


def test_the_contrasts_tell_real_hem_from_shuffled_where_hem_matters(talks, page):
    found = page.loss_contrasts(talks, evaluation_of(talks, 2, 0), epsilon=0.05, strength=300)
    accuracy = found.loc["paper"].xs("accuracy", level="measure")
    assert accuracy.at["shuffled", "difference"] > 0.03
    assert accuracy.at["regularised", "difference"] == pytest.approx(
        max(accuracy.at["none", "difference"], 0), abs=0.005
    )


def test_regularisation_is_matched_on_the_samples_accuracy_and_no_further_than_needed(page):
    start = pd.DataFrame({"accuracy": [0.8, 0.6], "spd": [0.2, 0.4]})

    def path():
        yield pd.DataFrame({"accuracy": [0.7, 0.7], "spd": [0.3, 0.3]})
        yield pd.DataFrame({"accuracy": [0.5, 0.5], "spd": [0.1, 0.3]})
        raise AssertionError("a needless fit")

    assert page.at_accuracy(0.65, start, path())["spd"].tolist() == pytest.approx([0.25, 0.3])
    assert page.at_accuracy(0.798, start, path())["spd"].tolist() == [0.2, 0.4]


def test_the_penalty_needs_hem(talks):
    bare = replace(talks, table=talks.table.drop(columns="hem_tr"))
    with pytest.raises(InputError, match="hem has no values"):
        network_scores(bare, evaluation_of(bare, 1, 0))


def test_a_missing_input_gets_its_mean_in_the_training_folds(talks):
    evaluation = evaluation_of(talks, 1, 0)
    train, test, _ = evaluation.splits[0][0]
    scores = []
    for value in (float("nan"), talks.table["views"].iloc[train].mean()):
        views = talks.table["views"].mask(talks.table.index == talks.table.index[test[0]], value)
        edited = replace(talks, table=talks.table.assign(views=views))
        scores.append(network_scores(edited, evaluation, strength=0, steps=5)[0, test])
    assert scores[0] == pytest.approx(scores[1])


def test_on_ted_the_plain_network_reaches_the_papers_accuracy(cohort):
    evaluation = evaluation_of(cohort, 1, 0)
    assert evaluation.summary(network_scores(cohort, evaluation, strength=0))["accuracy"] >= 0.675
    truth = evaluation.summary(evaluation.truth[None])
    assert truth[["spd_gender", "spd_race"]].tolist() == pytest.approx([0.100, 0.097], abs=1e-3)


def test_the_examples_of_the_manual_run():
    page, names = resource("docs/network.md").read_text(encoding="utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, flags=re.DOTALL)), names)
    assert names["network"].score(names["X"][600:], names["y"][600:]) > 0.7
    assert names["card"]["verdict"].iloc[0] == "holds"
