"""The HEM loss and the two classifiers, beside a loop over pairs and fairlearn."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

import hem
from benchmarks.harness import Figure, best_time, python, versus
from hem.models import rivals
from hem.models.network import AUTHORS_BATCH
from hem.studies.cohort import labels_of, load_cohort
from hem.studies.features import BLOCKS, Features, paper_inputs
from hem.studies.frontier import DEFAULT_TOLERANCE, Fold
from hem.studies.prediction import evaluation_of, network_scores

SIZES = (200, 2000, 20_000)
AUTHORS_STEPS = 480


class LoopClassifier(hem.HEMClassifier):
    """The same fit, with the authors' penalty summed pair by pair in Python."""

    def _penalty(self, logits, values):
        pairs, terms = list(combinations(range(len(logits)), 2)), []
        for column in values.T:
            total = 0
            for i, j in pairs:
                weight = (self.epsilon - (column[i] - column[j]).abs()).clamp(min=0)
                total = total + weight * ((logits[i] - logits[j]) ** 2).mean()
            terms.append(AUTHORS_BATCH * total / len(pairs))
        return torch.stack(terms)


def broadcast_loss(predictions, values, epsilon):
    squares = ((predictions[:, None] - predictions) ** 2).sum(dim=2)
    pairs = len(values) * (len(values) - 1)
    return (squares * (torch.cdist(values, values) < epsilon)).sum() / pairs


def generated(rows: int):
    """Return 200 features, six labels, and two attributes that the features betray."""
    rng = np.random.default_rng(rows)
    sides = (rng.random((rows, 2)) < [0.6, 0.8]).astype(int)
    X = rng.normal(size=(rows, 200)) + sides @ rng.normal(0, 0.15, (2, 200))
    appeal = (
        X @ rng.normal(size=(200, 6)) / 14 + sides @ [[0.5], [0.5]] + rng.normal(size=(rows, 6))
    )
    return X / np.sqrt(X.var(axis=0).sum()), (appeal > np.median(appeal, axis=0)) * 1, sides


def peak_of(setup: str) -> float:
    return python(f"import hem, torch; from benchmarks.models import generated; {setup}")[1]


def loss(rows: int) -> Figure:
    predictions, values = torch.rand(rows, 6, requires_grad=True), torch.rand(rows, 2)

    def seconds(function):
        return best_time(lambda: function(predictions, values, 0.1).backward())

    name, size = "`hem_loss` and its gradient", f"{rows:,} talks in one batch"
    if rows < SIZES[-1]:
        baseline = "an N × N × 6 tensor"
        return versus(name, size, seconds(hem.hem_loss), baseline, seconds(broadcast_loss))
    inputs = f"torch.rand({rows}, 6, requires_grad=True), torch.rand({rows}, 2)"
    peak = python(f"import hem, torch; hem.hem_loss({inputs}, 0.1).backward()")[1]
    met = peak * 2**20 < 1e9
    return Figure(name, size, seconds(hem.hem_loss), peak_mb=peak, target="within 1 GB", met=met)


def network_against_loop(talks) -> Figure:
    X, y = paper_inputs(talks).fillna(0).to_numpy(), labels_of(talks)
    setting = {"loss": "authors", "batch_size": AUTHORS_BATCH, "steps": AUTHORS_STEPS}
    fast, slow = hem.HEMClassifier(**setting), LoopClassifier(**setting)
    figure = versus(
        "`HEMClassifier.fit`, the authors' loss, batches and steps",
        f"{len(talks):,} {talks.title}",
        best_time(partial(fast.fit, X, y, hem=talks.hem)),
        "a Python loop over pairs",
        best_time(partial(slow.fit, X, y, hem=talks.hem), 1),
        at_least=30,
    )
    figure.result = f"{(fast.predict(X) == slow.predict(X)).mean():.1%} of predictions agree"
    return figure


def plain_accuracy(talks) -> Figure:
    evaluation = evaluation_of(talks, 3, 0)
    accuracy = evaluation.summary(network_scores(talks, evaluation, strength=0))["accuracy"]
    return Figure(
        "`HEMClassifier` without the HEM term",
        f"{len(talks):,} {talks.title}",
        result=f"accuracy {accuracy:.1%}",
        target="67% or more",
        met=bool(accuracy >= 0.67),
    )


def parity_against_reduction(size: str, X, y, sides, **options) -> Figure:
    """Our time includes the choice of penalty. Fairlearn is given one, and narrowed features."""
    base, narrow = LogisticRegression(C=4, max_iter=1000), rivals.narrowed(X, X[:1])[0]
    reduce = partial(rivals.exponentiated_gradient, sides=sides, bound=DEFAULT_TOLERANCE)
    ours = hem.ParityClassifier(scale=False)
    return versus(
        "`ParityClassifier.fit`, six labels",
        size,
        best_time(partial(ours.fit, X, y, sensitive_features=sides), 2),
        "fairlearn's `ExponentiatedGradient`",
        best_time(lambda: [reduce(base, narrow, label) for label in y.T], 1),
        **options,
    )


def on_ted(talks) -> Iterator[Figure]:
    yield network_against_loop(talks)
    yield plain_accuracy(talks)
    evaluation = evaluation_of(talks, 1, 0)
    split = evaluation.splits[0][0]
    X = Fold(talks, evaluation, Features(talks).scaled(BLOCKS, split.train), split).X
    y, sides = evaluation.truth[split.train] * 1, evaluation.sides[split.train]
    size = f"a training fold of {talks.title}, {len(X):,} × {X.shape[1]:,}"
    yield parity_against_reduction(size, X, y, sides, at_least=10)


def run() -> Iterator[Figure]:
    for rows in SIZES:
        yield loss(rows)
    for rows in SIZES:
        X, y, sides = generated(rows)
        size = f"{rows:,} generated rows × {X.shape[1]}"
        fit = partial(hem.HEMClassifier().fit, X, y, hem=X[:, :2])
        yield Figure("`HEMClassifier.fit`, Equation 1", size, best_time(fit))
        peak = None
        if rows == SIZES[-1]:
            code = "hem.ParityClassifier().fit(X, y, sensitive_features=sides)"
            peak = peak_of(f"X, y, sides = generated({rows}); {code}")
        yield parity_against_reduction(size, X, y, sides, peak_mb=peak)
    try:
        talks = load_cohort("ted")
    except hem.InputError as error:
        yield Figure("The models on TED", "", result=f"not measured: {error}")
    else:
        yield from on_ted(talks)
