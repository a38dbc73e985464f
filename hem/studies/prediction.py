"""The paper's network on a dataset's folds, and the controls that the paper did not run."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hem.datasets.talks import Talks
from hem.errors import InputError
from hem.groups import intersect
from hem.io.cache import cached
from hem.models.evaluation import Evaluation
from hem.studies.features import filled, paper_inputs

LOSSES = {"paper": "Equation 1", "authors": "Authors' loss"}
"""The values of `HEMClassifier`'s `loss`, and what the book calls them."""

_WEIGHT_DECAYS = (0.02, 0.04, 0.08, 0.16, 0.64)
_EQUAL_ACCURACY = 0.005  # A loss that costs less than this is matched by no extra decay.


def repeats_for(talks: Talks, effort: str) -> int:
    """Return how often the folds are dealt: 3 or 10 times, but twice for over 10,000 talks."""
    return 2 if len(talks) > 10_000 else {"quick": 3, "full": 10}[effort]


def evaluation_of(talks: Talks, repeats: int, seed: int) -> Evaluation:
    """Return the book's folds and measures. SPD compares each reference group with the rest."""
    table = talks.table
    return Evaluation(
        talks.labels,
        in_group=pd.DataFrame({a: table[a] == group for a, group in talks.attributes.items()}),
        speakers=table["speaker"],
        groups=intersect(table, list(talks.attributes)),
        repeats=repeats,
        random_state=seed,
    )


@cached
def _one_repeat(talks: Talks, seed: int, repeat: int, shuffled: bool, setting: dict) -> NDArray:
    # torch takes seconds to load, which a page that finds its results cached need not wait for.
    from hem.models.network import HEMClassifier

    evaluation, inputs = evaluation_of(talks, repeat + 1, seed), paper_inputs(talks).to_numpy()
    scores = np.empty(evaluation.truth.shape)
    for split in evaluation.splits[repeat]:
        X, hem = filled(inputs, split.train), talks.hem.iloc[split.train].dropna(axis=1, how="all")
        if shuffled:
            hem = hem.sample(frac=1, random_state=split.seed + 1)
        model = HEMClassifier(**setting, random_state=split.seed)
        model.fit(X[split.train], evaluation.truth[split.train], hem=hem)
        scores[split.test] = model.decision_function(X[split.test])
    return scores


def network_scores(
    talks: Talks,
    evaluation: Evaluation,
    *,
    epsilon: float = 0.017,
    strength: float = 5.0,
    loss: str = "paper",
    shuffled: bool = False,
    **options: Any,
) -> NDArray:
    """Return a `HEMClassifier`'s out-of-fold scores, shaped (repeats, talks, labels).

    Within a fold, every setting starts from the same weights and sees the same batches. Each
    repeat is cached by itself, so chapters share their fits.

    Parameters
    ----------
    evaluation
        The result of `evaluation_of` for these talks.
    shuffled
        Deal the HEM values to the training talks at random.
    epsilon, strength, loss, options
        For `HEMClassifier`.
    """
    if talks.hem.empty:
        raise InputError("The HEM loss needs HEM, which takes transcripts or action units.")
    setting = {"epsilon": float(epsilon), "strength": float(strength), "loss": loss}
    if epsilon == 0 or strength == 0:
        setting, shuffled = {"strength": 0.0}, False
    seed, repeats = evaluation.random_state, range(len(evaluation.splits))
    return np.stack([_one_repeat(talks, seed, r, shuffled, setting | options) for r in repeats])


def at_accuracy(path: Iterable[pd.DataFrame], accuracy: float) -> pd.DataFrame:
    """Return the measures where ever stronger regularisation first falls to this accuracy.

    Each step is a result of `Evaluation.resampled`. Between two steps the measures are
    interpolated, and later steps are never asked for. If the path never falls that far, its last
    step is returned.
    """
    steps = iter(path)
    before = next(steps)
    if before["accuracy"].iloc[0] <= accuracy + _EQUAL_ACCURACY:
        return before
    for after in steps:
        high, low = before["accuracy"].iloc[0], after["accuracy"].iloc[0]
        if low <= accuracy:
            return before + (after - before) * (high - accuracy) / (high - low)
        before = after
    return before


def loss_contrasts(
    talks: Talks, evaluation: Evaluation, *, epsilon: float, strength: float
) -> pd.DataFrame:
    """Return each loss's measures minus each control's, with paired 95% intervals.

    A row is a `loss`, a `control` and a `measure`. The controls are "none" (no HEM term),
    "shuffled" (HEM dealt at random), "regularised" (no HEM term, and weight decay raised to the
    same accuracy) and "truth" (the labels themselves).
    """

    def measured(**setting: Any) -> pd.DataFrame:
        return evaluation.resampled(network_scores(talks, evaluation, **setting))

    plain, truth = measured(strength=0), evaluation.resampled(evaluation.truth[None])
    contrasts = {}
    for loss in LOSSES:
        setting = {"loss": loss, "epsilon": epsilon, "strength": strength}
        real = measured(**setting)
        decayed = (measured(strength=0, weight_decay=decay) for decay in _WEIGHT_DECAYS)
        controls = {
            "none": plain,
            "shuffled": measured(shuffled=True, **setting),
            "regularised": at_accuracy(chain([plain], decayed), real["accuracy"].iloc[0]),
            "truth": truth,
        }
        for name, control in controls.items():
            contrasts[loss, name] = evaluation.intervals(real - control)
    return pd.concat(contrasts, names=["loss", "control"]).reset_index()
