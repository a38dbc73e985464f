import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hem import InputError, simulate_talks
from hem.datasets.talks import RawInput
from hem.reports.explorer import explorer_html
from hem.studies import frontier, frontier_checks
from hem.studies.features import BLOCKS, Features
from hem.studies.features_encoder import encoded_transcripts
from hem.studies.frontier import (
    AWARE,
    BLIND,
    DEFAULT,
    FREE,
    REDUCTION,
    THRESHOLDS,
    Fold,
    beating,
    compare_models,
)
from hem.studies.frontier_checks import feature_trial, fresh_check, shuffled_check
from hem.studies.prediction import evaluation_of

HOSTILE = "</script><img src=x onerror=alert(1)>{{x}}"
SETTINGS = {"epsilon": 0.017, "strength": 5.0, "effort": "quick", "seed": 0}


@pytest.fixture(scope="module")
def talks():
    """Two labels and one attribute, which the covariate `words` betrays."""
    talks = simulate_talks(300, gender_bias=0.3)
    table = talks.table.drop(columns=["hem_tr", "hem_ges"])
    table["gender"] = np.where(table["gender"] == "male", "male", HOSTILE)
    table.loc[table.index[:2], "gender"] = "tiny"
    table["words"] *= np.where(table["gender"] == "male", 3, 1)
    roles = {"attributes": {"gender": "male"}, "positive": talks.positive[:2], "negative": ()}
    return replace(talks, table=table, raw=RawInput(lambda: "none"), **roles)


@pytest.fixture(scope="module")
def compared(talks):
    return compare_models(talks, **SETTINGS)


def fold_of(talks, evaluation):
    split = evaluation.splits[0][0]
    return Fold(talks, evaluation, Features(talks).scaled(BLOCKS, split.train), split)


def test_a_planted_gap_is_learnt_and_then_closed(compared):
    gaps, accuracy = compared.summary["spd_gender"], compared.summary["accuracy"]
    assert gaps[BLIND, FREE] > 0.2
    assert gaps[AWARE, DEFAULT] < 0.05 and gaps[BLIND, DEFAULT] < 0.08
    assert accuracy[BLIND, FREE] > accuracy[AWARE, DEFAULT] > 0.65


def test_nothing_about_one_test_talk_reaches_the_score_of_another(talks):
    evaluation = evaluation_of(talks, 1, 0)
    test, table = evaluation.splits[0][0].test, talks.table.copy()
    table.loc[table.index[test], talks.studied] = 0
    table.loc[table.index[test[1:]], ["views", "words", "keywords"]] = [1, 10**6, "new;newer"]
    changed = replace(talks, table=table)
    before = fold_of(talks, evaluation).ours([0.01])
    evaluation.truth = evaluation.truth ^ np.isin(np.arange(len(table)), test)[:, None]
    after = fold_of(changed, evaluation).ours([0.01])
    for key, scores in before.items():
        np.testing.assert_allclose(after[key][0], scores[0], atol=1e-6)


def test_the_vocabulary_comes_from_the_training_rows(talks):
    keywords = ["a", "b"] * 50 + ["c; C ;d"] * 200
    features = Features(replace(talks, table=talks.table.assign(keywords=keywords)))
    assert features.scaled(["keywords"], np.arange(100))["keywords", 0].shape == (300, 2)
    assert features.scaled(["keywords"], np.arange(300))["keywords", 0].shape == (300, 4)


def test_shuffled_ratings_give_chance_accuracy(talks):
    # One shuffle has a standard error of 0.02, so the mean of four has 0.01.
    found = pd.DataFrame([shuffled_check(talks, seed=seed) for seed in range(4)]).mean()
    assert found["chance"] == pytest.approx(0.5, abs=0.005)
    # Test folds of 60 stray from an even split, and the training folds stray the other way.
    assert found["fold_chance"] == pytest.approx(0.5 - 0.8 * np.sqrt(0.25 / 60 * 0.8), abs=0.02)
    assert found["fold_chance"] - 0.02 < found["accuracy"] < found["chance"] + 0.02


def test_cross_validation_foretells_fresh_talks(monkeypatch):
    monkeypatch.setattr(frontier_checks, "WORLD_TALKS", 400)
    monkeypatch.setattr(frontier_checks, "FRESH_TALKS", 4000)
    monkeypatch.setitem(frontier_checks._WORLDS, "quick", 2)
    found = fresh_check(effort="quick", seed=0).groupby("model").mean().loc[AWARE]
    assert found["accuracy"] == pytest.approx(found["fresh_accuracy"], abs=0.025)
    assert found["spd"] < found["fresh_spd"] < found["fold_spd"]


def test_the_features_that_drive_ratings_are_the_ones_that_help(talks, compared):
    trial = feature_trial(talks, effort="quick", seed=0).xs(AWARE, level="model")
    accuracy = trial["accuracy"].droplevel("talks")
    assert list(accuracy.index) == ["views", "+ keywords", "+ covariates"]
    assert accuracy["+ keywords"] > accuracy["views"] + 0.04
    assert accuracy.iloc[-1] == compared.summary.at[(AWARE, DEFAULT), "accuracy"]


def test_fairlearns_methods_close_the_gap_on_the_same_fold(talks):
    pytest.importorskip("fairlearn")
    one_label = replace(talks, positive=talks.positive[:1])
    evaluation = evaluation_of(one_label, 1, 0)
    fold = fold_of(one_label, evaluation)
    # Scoring the training rows leaves little sampling error in the gaps.
    fold.split, fold.new = replace(fold.split, test=fold.split.train), fold.X
    inside = evaluation.in_group["gender"][fold.split.train]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOKY_MAX_CPU_COUNT", "1")
        found = {key: scores > 0 for key, scores in fold.fairlearn(logistic=True).items()}
    gaps = {key: abs(p[inside].mean() - p[~inside].mean()) for key, p in found.items()}
    assert gaps.pop((frontier.LOGISTIC, FREE)) > 0.2
    assert [model for model, _ in gaps] == [REDUCTION, THRESHOLDS, THRESHOLDS]
    assert max(gaps.values()) < 0.12


def test_without_fairlearn_the_result_says_what_is_left_out(talks, monkeypatch):
    monkeypatch.setattr(frontier, "find_spec", lambda name: None)
    left_out = compare_models(talks.subset(talks.table.index[:40]), **SETTINGS).left_out
    assert left_out == dict.fromkeys([THRESHOLDS, REDUCTION], "fairlearn is not installed")


def test_ratings_alone_are_refused(talks):
    bare = replace(talks, table=talks.table.drop(columns=["views", "keywords"]), covariates=())
    with pytest.raises(InputError, match="something to predict from"):
        compare_models(bare, **SETTINGS)


def test_a_rival_wins_only_on_both_counts_and_with_the_same_knowledge():
    rows = {
        (AWARE, DEFAULT): (0.7, 0.02),
        (BLIND, DEFAULT): (0.6, 0.03),
        (THRESHOLDS, "better"): (0.8, 0.01),
        (THRESHOLDS, "only more accurate"): (0.8, 0.05),
        (REDUCTION, "only fairer"): (0.65, 0.01),
    }
    summary = pd.DataFrame(rows, index=["accuracy", "spd_age"]).T
    assert beating(summary, (AWARE, DEFAULT), ["age"]) == [(THRESHOLDS, "better")]
    assert beating(summary, (BLIND, DEFAULT), ["age"]) == [(REDUCTION, "only fairer")]


def test_transcripts_are_encoded_once_and_like_ones_lie_close(talks, tmp_path):
    transformers = pytest.importorskip("transformers")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "cat", "dog"]
    folder = tmp_path / "encoder"
    transformers.BertTokenizer({word: i for i, word in enumerate(words)}).save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
    transformers.set_seed(0)
    config = transformers.BertConfig(vocab_size=len(words), num_hidden_layers=1, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    lines = [["cat"] * 50, ["cat"] * 900, ["dog"] * 50]
    texts = dict(zip(talks.table.index, lines, strict=False))
    spoken = replace(talks, raw=RawInput(lambda: "pets", transcripts=lambda: texts))
    cat, longer, dog = encoded_transcripts(spoken, str(folder)).to_numpy()
    assert cat @ longer == pytest.approx(1, abs=1e-3) and cat @ dog < 0.9
    shutil.rmtree(folder)
    np.testing.assert_array_equal(encoded_transcripts(spoken, str(folder)).iloc[2], dog)


def test_the_explorer_works_offline_and_keeps_names_as_text(compared, browser):
    page, trouble = browser.new_page(offline=True), []
    page.on("request", lambda request: trouble.append(request.url))
    page.on("pageerror", lambda error: trouble.append(error))
    page.set_viewport_size({"width": 360, "height": 700})
    page.set_content(explorer_html(compared))
    page.select_option("[name=model]", BLIND)
    page.select_option("[name=setting]", FREE)
    page.select_option("[name=label]", "ingenious")
    headline = page.inner_text(".accuracy")
    names, rates = (page.locator(part).all_inner_texts() for part in (".name", ".rate"))
    width = page.evaluate("document.documentElement.scrollWidth")
    expected = compared.rates.at[(BLIND, FREE, "gender", "male"), "ingenious"]
    assert f"Accuracy {compared.summary.at[(BLIND, FREE), 'accuracy']:.1%}" in headline
    assert names == ["male", HOSTILE, "tiny"]
    assert float(rates[0].rstrip("%")) == pytest.approx(100 * expected, abs=0.06)
    assert (rates[2], trouble, width) == ("withheld", [], 360)
