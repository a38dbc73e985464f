import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from hem import InputError
from hem.models.evaluation import Evaluation
from hem.models.rivals import mixed_in_every_cell, narrowed

rng = np.random.default_rng(0)
SPEAKERS = rng.integers(150, size=400)
INSIDE = pd.DataFrame({"age": SPEAKERS < 50})
TRUTH = rng.random((400, 2)) < np.where(INSIDE, 0.7, 0.4)
SCORES = (TRUTH - 0.6 + 0.3 * INSIDE.to_numpy() + rng.normal(0, 0.6, (400, 2))).round(1)


def evaluation(truth=TRUTH, **options):
    return Evaluation(truth, in_group=INSIDE, **{"speakers": SPEAKERS} | options)


def test_folds_hold_every_talk_once_and_never_split_a_speaker():
    first, second = evaluation(repeats=2).splits
    assert sorted(np.concatenate([split.test for split in first])) == list(range(400))
    for split in first + second:
        assert not set(SPEAKERS[split.train]) & set(SPEAKERS[split.test])
        assert len(split.train) + len(split.test) == 400
    assert set(first[0].test) != set(second[0].test)
    assert set(first[0].test) == set(evaluation().splits[0][0].test)


def test_measures_agree_with_fairlearn_and_scikit_learn():
    metrics = pytest.importorskip("fairlearn.metrics")
    folds, age = evaluation(), INSIDE["age"].to_numpy()
    scores = folds.predict(lambda split: {"model": SCORES[split.test]})["model"]
    found = folds.measures(scores).loc[0, 1]
    y, predicted = TRUTH[:, 1] * 1, (SCORES[:, 1] > 0) * 1

    def spd(rows):
        difference = metrics.demographic_parity_difference
        return difference(y[rows], predicted[rows], sensitive_features=age[rows])

    precisions = [precision_score(y[side], predicted[side]) for side in (age, ~age)]
    expected = {
        "accuracy": (y == predicted).mean(),
        "auc": roc_auc_score(y, SCORES[:, 1]),
        "spd_age": spd(slice(None)),
        "fold_spd_age": np.mean([spd(split.test) for split in folds.splits[0]]),
        "odds_age": metrics.equalized_odds_difference(y, predicted, sensitive_features=age),
        "precision_age": np.ptp(precisions),
    }
    assert found[list(expected)].to_dict() == pytest.approx(expected)


def test_a_coins_spd_is_its_noise_floor():
    folds = evaluation(TRUTH[:, :1], repeats=100)
    means = folds.measures(np.random.default_rng(1).normal(size=(100, 400, 1))).mean()
    assert means["spd_age"] == pytest.approx(means["floor_age"], rel=0.2)
    assert means["fold_spd_age"] == pytest.approx(means["fold_floor_age"], rel=0.1)


def test_remembering_a_speaker_earns_nothing():
    truth = np.random.default_rng(1).random(150)[SPEAKERS] < 0.5

    def memory(split):
        model = KNeighborsClassifier(1).fit(SPEAKERS[split.train, None], truth[split.train])
        return {"memory": model.predict(SPEAKERS[split.test, None])}

    grouped, leaky = evaluation(truth), evaluation(truth, speakers=None)
    honest, flattered = (e.summary(e.predict(memory)["memory"]) for e in (grouped, leaky))
    assert honest["accuracy_low"] < 0.5 < honest["accuracy_high"] < 0.85 < flattered["accuracy"]


def test_intervals_have_the_textbook_width_and_count_people_not_talks():
    predicted, age = SCORES[:, 0] > 0, INSIDE["age"].to_numpy()
    accuracy = (predicted == TRUTH[:, 0]).mean()
    gap_error = np.sqrt(sum(predicted[side].var() / side.sum() for side in (age, ~age)))
    copies = np.tile(np.arange(400), 4)
    folds = Evaluation(TRUTH[copies, :1], in_group=INSIDE.iloc[copies], speakers=copies)
    found, by_label = (f(SCORES[None, copies, :1]) for f in (folds.summary, folds.by_label))
    assert found["accuracy_high"] - found["accuracy_low"] == pytest.approx(
        2 * 1.96 * np.sqrt(accuracy * (1 - accuracy) / 400), rel=0.1
    )
    for row in (found, by_label.iloc[0]):
        assert row["spd_age_high"] - row["spd_age"] == pytest.approx(1.96 * gap_error, rel=0.1)
        assert row["spd_age"] - row["spd_age_low"] == pytest.approx(1.96 * gap_error, rel=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truth": SCORES}, "only 0 and 1"),
        ({"speakers": SPEAKERS[:9]}, "equally long"),
        ({"speakers": SPEAKERS % 3}, "at least 5 different speakers"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        evaluation(**options)


def test_narrowed_features_give_the_rivals_the_same_predictions():
    X, y = np.random.default_rng(0).normal(size=(50, 90)), TRUTH[:40, 0]
    X -= X[:40].mean(axis=0)
    wide, narrow = (
        LogisticRegression(tol=1e-8).fit(train, y).predict_proba(new)
        for train, new in [(X[:40], X[40:]), narrowed(X[:40], X[40:])]
    )
    np.testing.assert_allclose(narrow, wide, atol=1e-4)


def test_a_group_with_one_label_only_is_noticed():
    sides = np.array([[0], [0], [1], [1]])
    assert mixed_in_every_cell(np.array([[0], [1], [1], [0]]), sides)
    assert not mixed_in_every_cell(np.array([[0], [1], [1], [1]]), sides)
