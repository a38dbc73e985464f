import numpy as np
import pandas as pd
import pytest
import torch

from hem import HEMClassifier, InputError
from hem.models.loss import authors_loss, hem_loss

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 4))
Y = X[:, :2] > 0
HEM = pd.DataFrame(rng.random((200, 2)), columns=["hem_tr", "hem_ges"])


def fitted(hem=HEM, **setting):
    return HEMClassifier(**{"hidden": 32, "steps": 40, "learning_rate": 0.03} | setting).fit(
        X, Y, hem=hem
    )


@pytest.mark.parametrize("loss", ["paper", "authors"])
def test_the_penalty_pulls_close_talks_together(loss):
    spreads = [
        hem_loss(
            torch.tensor(fitted(loss=loss, epsilon=0.3, strength=s).predict_proba(X)), HEM, 0.3
        )
        for s in (0, 20)
    ]
    assert spreads[1] < spreads[0] / 3


def test_the_penalty_spares_a_label_that_follows_hem():
    spreads = (fitted(X[:, 0], epsilon=0.05, strength=100).predict_proba(X) - 0.5).std(axis=0)
    assert spreads[0] > 3 * spreads[1]


@pytest.mark.parametrize(
    ("loss", "terms"), [("paper", ["hem"]), ("authors", ["hem_tr", "hem_ges"])]
)
def test_history_holds_the_terms_of_the_stated_objective(loss, terms):
    model = fitted(loss=loss, epsilon=0.3, strength=7, steps=1, learning_rate=1e-12)
    logits = torch.tensor(model.decision_function(X))
    scaled = (HEM - HEM.min()) / (HEM.max() - HEM.min())
    chance = logits.sigmoid().numpy()
    entropy = -np.log(np.where(Y, chance, 1 - chance)).mean()
    if loss == "paper":
        penalty = [7 * hem_loss(logits.sigmoid(), scaled, 0.3).item()]
    else:
        penalty = (7 * authors_loss(logits, scaled, 0.3) * 30 / 200).tolist()
    expected = dict(zip(terms, penalty, strict=True)) | {"prediction": entropy}
    expected["total"] = sum(expected.values())
    assert model.history_.iloc[0].to_dict() == pytest.approx(expected, rel=1e-4)


def test_the_seed_decides_and_torchs_generator_is_left_alone():
    state = torch.get_rng_state()
    first, again, other = (fitted(random_state=s).decision_function(X) for s in (1, 1, 2))
    assert (first == again).all() and (first != other).any()
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("hem", "message"),
    [
        (None, "needs each talk's HEM"),
        (HEM[:5], "200 rows but hem has 5"),
        (HEM.assign(hem_tr=np.nan), "has no values"),
        (HEM.assign(hem_tr=np.inf), "infinite"),
    ],
)
def test_unusable_hem_is_named(hem, message):
    with pytest.raises(InputError, match=message):
        fitted(hem)
