"""Both classifiers as citizens of scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from hem import HEMClassifier, ParityClassifier


class WithGroups(ParityClassifier):
    """scikit-learn's checks pass no groups, so this makes some up."""

    def fit(self, X, y):
        rows = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        return super().fit(X, y, sensitive_features=np.arange(rows) % 2)


@pytest.mark.filterwarnings("ignore:Parity is not sought")
@parametrize_with_checks(
    [HEMClassifier(strength=0, hidden=16, steps=20, learning_rate=0.05), WithGroups(tolerance=0.2)]
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 3))
    groups = pd.DataFrame({"age": rng.choice(["old", "young"], 150), "home": X[:, 0] > 0})
    return X, (X[:, :2] > 0) * 1, groups


@pytest.mark.parametrize("aware", [False, True])
def test_grid_search_over_a_pipeline_routes_the_groups(data, aware):
    X, y, groups = data
    pipeline = make_pipeline(StandardScaler(), ParityClassifier(use_attributes=aware))
    search = GridSearchCV(pipeline, {"parityclassifier__tolerance": [0, 1]}, cv=2)
    with sklearn.config_context(enable_metadata_routing=True):
        search.set_params(error_score="raise").fit(X, y, sensitive_features=groups)
    # The first label is the attribute itself, so parity must cost accuracy.
    strict, free = search.cv_results_["mean_test_score"]
    assert strict < 0.85 < free


def test_grid_search_passes_hem_without_routing(data):
    X, y, _ = data
    search = GridSearchCV(HEMClassifier(hidden=8, steps=9), {"epsilon": [0.1, 0.5]}, cv=2)
    search.set_params(error_score="raise").fit(X, y, hem=X[:, 2])
    assert search.best_estimator_.history_["hem"].max() > 0


def test_text_goes_through_a_pipeline():
    texts, y = ["a fine talk", "a dull talk"] * 20, ["good", "bad"] * 20
    pipeline = make_pipeline(TfidfVectorizer(), ParityClassifier(scale=False))
    pipeline.fit(texts, y, parityclassifier__sensitive_features=[0, 0, 1, 1] * 10)
    assert pipeline.predict(["dull", "fine"]).tolist() == ["bad", "good"]


@pytest.mark.parametrize(
    "model", [HEMClassifier(strength=0, steps=5), ParityClassifier(use_attributes=True)]
)
def test_a_pickled_model_gives_each_talk_the_same_answer_in_any_company(data, model):
    X, y, groups = data
    expected = model.fit(X, y, sensitive_features=groups).predict(X, sensitive_features=groups)
    copy = pickle.loads(pickle.dumps(model))
    alone = [copy.predict(X[[i]], sensitive_features=groups.iloc[[i]])[0] for i in range(20)]
    np.testing.assert_array_equal(alone, expected[:20])
