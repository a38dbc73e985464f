"""The paper's experiments with its network, and the controls that it did not run."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain, product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats
from sklearn.preprocessing import minmax_scale

from hem.datasets.talks import Talks
from hem.errors import InputError
from hem.groups import intersect
from hem.io.cache import cached
from hem.models.evaluation import Evaluation, Split
from hem.models.loss import close_share
from hem.models.network import HEMClassifier
from hem.studies.cohort import labels_of
from hem.studies.features import filled, paper_inputs

LOSSES = {"paper": "Equation 1", "authors": "Authors' loss"}
CONTROLS = {"none": "no HEM term", "shuffled": "shuffled HEM", "regularised": "weight decay"}
PAPER_SETTINGS = ((0.0, 0.0), (0.02, 4.0), (0.017, 5.0))
MIN_PEOPLE = 20

_REPEATS = {"quick": 1, "full": 5}
_TRIAL_SEEDS = {"quick": 3, "full": 10}
_GRIDS = {
    "quick": ((0.01, 0.05, 0.2), (0.2, 10.0)),
    "full": ((0.01, 0.02, 0.05, 0.1, 0.2), (0.2, 1.0, 2.0, 5.0, 10.0)),
}
_WEIGHT_DECAYS = (0.02, 0.04, 0.08, 0.16, 0.64)
EQUAL_ACCURACY = 0.005
"""Accuracies this close count as equal, so a loss that costs less is matched by no extra decay."""


def compared_attributes(talks: Talks) -> list[str]:
    """Return the attributes that have talks both inside the reference group and outside it."""
    return [a for a, group in talks.attributes.items() if (talks.table[a] == group).nunique() == 2]


def obstacle(talks: Talks) -> str:
    """Return why no model can be evaluated on these talks, or nothing if one can."""
    if (people := talks.table["speaker"].nunique()) < MIN_PEOPLE:
        return f"Cross-validation needs at least {MIN_PEOPLE} people, and there are {people}."
    if not compared_attributes(talks):
        return "Parity needs an attribute with two groups to compare, and there is none."
    return ""


def evaluation_of(
    talks: Talks, repeats: int, seed: int, labels: pd.DataFrame | None = None
) -> Evaluation:
    """Return the folds and measures for these talks, with the paper's definition of SPD."""
    table = talks.table
    return Evaluation(
        labels_of(talks) if labels is None else labels,
        in_group=pd.DataFrame({a: table[a] == group for a, group in talks.attributes.items()}),
        speakers=table["speaker"],
        groups=intersect(table, list(talks.attributes)),
        repeats=repeats,
        random_state=seed,
    )


def _fit(
    talks: Talks, inputs: NDArray, truth: NDArray, split: Split, shuffled: bool, setting: dict
) -> tuple[HEMClassifier, NDArray]:
    """Return the network that one split trains, and its scores for the test rows."""
    inputs, hem = filled(inputs, split.train), talks.hem.iloc[split.train]
    if shuffled:
        hem = hem.sample(frac=1, random_state=split.seed + 1)
    model = HEMClassifier(**setting, random_state=split.seed)
    model.fit(inputs[split.train], truth[split.train], hem=hem)
    return model, model.decision_function(inputs[split.test])


@cached
def _one_repeat(talks: Talks, seed: int, repeat: int, shuffled: bool, setting: dict) -> NDArray:
    evaluation, inputs = evaluation_of(talks, repeat + 1, seed), paper_inputs(talks).to_numpy()
    scores = np.empty(evaluation.truth.shape)
    for split in evaluation.splits[repeat]:
        scores[split.test] = _fit(talks, inputs, evaluation.truth, split, shuffled, setting)[1]
    return scores


def network_scores(
    talks: Talks, evaluation: Evaluation, *, shuffled: bool = False, **setting: Any
) -> NDArray:
    """Return the out-of-fold scores of a `HEMClassifier` with this setting.

    Within a fold, every setting starts from the same weights and sees the same batches. Each
    repeat is cached by itself, so chapters share their fits.
    """
    if talks.hem.empty:
        raise InputError("The HEM loss needs HEM, which takes transcripts or action units.")
    setting = HEMClassifier(**setting).get_params()
    del setting["random_state"]
    if setting["epsilon"] == 0 or setting["strength"] == 0:
        setting |= {"loss": "paper", "epsilon": 0.0, "strength": 0.0}
        shuffled = False
    seed, repeats = evaluation.random_state, range(len(evaluation.splits))
    return np.stack([_one_repeat(talks, seed, repeat, shuffled, setting) for repeat in repeats])


def _by_repeat(talks: Talks, evaluation: Evaluation, **setting: Any) -> pd.DataFrame:
    scores = network_scores(talks, evaluation, **setting)
    return evaluation.measures(scores).groupby("repeat").mean()


@dataclass(frozen=True)
class Replication:
    """The network at the paper's settings and at one of the reader's.

    Attributes
    ----------
    by_label
        The measures for each (loss, epsilon, strength, label).
    summary
        Means over labels with intervals, for each (loss, epsilon, strength).
    truth
        The same measures of the true labels.
    histories
        Each loss's training curves in the first fold, at the reader's setting.
    blocks
        What the network's input is made of.
    close
        The share of pairs of talks within the reader's ε.
    """

    by_label: pd.DataFrame
    summary: pd.DataFrame
    truth: pd.DataFrame
    histories: dict[str, pd.DataFrame]
    blocks: list[str]
    close: float

    def labels_at(self, loss: str, epsilon: float, strength: float) -> pd.DataFrame:
        """Return each label's measures at one setting."""
        return self.by_label.xs((loss, epsilon, strength), level=["loss", "epsilon", "strength"])


@cached
def replicate(
    talks: Talks, *, epsilon: float, strength: float, effort: str, seed: int
) -> Replication:
    """Recompute the paper's Table 3 and Figures 6 and 10 by cross-validation."""
    evaluation = evaluation_of(talks, _REPEATS[effort], seed)
    settings = [("paper", *setting) for setting in PAPER_SETTINGS]
    settings += [(loss, epsilon, strength) for loss in LOSSES]
    scores = {
        (loss, e, s): network_scores(talks, evaluation, loss=loss, epsilon=e, strength=s)
        for loss, e, s in dict.fromkeys(settings)
    }

    def history(loss: str) -> pd.DataFrame:
        setting = {"loss": loss, "epsilon": epsilon, "strength": strength}
        first = evaluation.splits[0][0]
        return _fit(talks, inputs.to_numpy(), evaluation.truth, first, False, setting)[0].history_

    inputs = paper_inputs(talks)
    return Replication(
        by_label=pd.concat(
            {key: evaluation.by_label(found) for key, found in scores.items()},
            names=["loss", "epsilon", "strength"],
        ),
        summary=pd.DataFrame(
            {key: evaluation.summary(found) for key, found in scores.items()}
        ).T.rename_axis(["loss", "epsilon", "strength"]),
        truth=evaluation.by_label(np.stack([evaluation.truth] * _REPEATS[effort])),
        histories={loss: history(loss) for loss in LOSSES},
        blocks=list(inputs.columns.unique(0)),
        close=close_share(minmax_scale(talks.hem), epsilon),
    )


@cached
def loss_grid(talks: Talks, *, effort: str, seed: int) -> pd.DataFrame:
    """Return the measures for each (loss, epsilon, strength) in the ranges the paper searched."""
    evaluation = evaluation_of(talks, 1, seed)
    rows = {
        (loss, e, s): _by_repeat(talks, evaluation, loss=loss, epsilon=e, strength=s).mean()
        for loss, e, s in product(LOSSES, *_GRIDS[effort])
    }
    return pd.DataFrame(rows).T.rename_axis(["loss", "epsilon", "strength"])


def at_accuracy(path: Iterable[pd.DataFrame], accuracy: float) -> pd.DataFrame:
    """Return the measures where ever stronger regularisation first falls to this mean accuracy.

    Between two steps of the path they are interpolated. Later steps are never asked for. If
    the path never falls that far, its last step is returned.

    Examples
    --------
    >>> path = [pd.DataFrame({"accuracy": [a], "spd": [s]}) for a, s in [(0.75, 0.5), (0.5, 0)]]
    >>> at_accuracy(path, 0.625).iloc[0].tolist()
    [0.625, 0.25]
    """
    steps = iter(path)
    before = next(steps)
    if before["accuracy"].mean() <= accuracy + EQUAL_ACCURACY:
        return before
    for after in steps:
        high, low = before["accuracy"].mean(), after["accuracy"].mean()
        if low <= accuracy:
            return before + (after - before) * (high - accuracy) / (high - low)
        before = after
    return before


@cached
def loss_trial(
    talks: Talks, *, epsilon: float, strength: float, effort: str, seed: int
) -> pd.DataFrame:
    """Compare each loss with three controls, on the same folds, first weights and batches.

    Returns
    -------
    A row for each `seed` (one split into five folds), `loss` ("paper" or "authors") and
    `condition`, with `accuracy`, `spd_<attribute>` and the evaluation's other measures. The
    conditions are "hem", "none" (no HEM term), "shuffled" (HEM dealt to the training talks at
    random) and "regularised" (no HEM term, and weight decay raised to the same mean accuracy).

    Weight decay can widen gaps, so beating it alone is no evidence for a loss.
    """
    measure = partial(_by_repeat, talks, evaluation_of(talks, _TRIAL_SEEDS[effort], seed))
    plain, results = measure(strength=0), {}
    for loss in LOSSES:
        setting = {"loss": loss, "epsilon": epsilon, "strength": strength}
        real = measure(**setting)
        decayed = (measure(strength=0, weight_decay=decay) for decay in _WEIGHT_DECAYS)
        results[loss, "hem"] = real
        results[loss, "none"] = plain
        results[loss, "shuffled"] = measure(shuffled=True, **setting)
        results[loss, "regularised"] = at_accuracy(chain([plain], decayed), real["accuracy"].mean())
    trial = pd.concat(results, names=["loss", "condition", "seed"])
    return trial.reorder_levels(["seed", "loss", "condition"]).reset_index()


def trial_contrasts(trial: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    """Return real HEM minus each control, for each (loss, control, measure).

    The columns are `difference`, `low` and `high`: a paired 95% t interval over the seeds. It
    covers the luck of splits and training, and not the luck of which talks are in the data.
    """
    table = trial.set_index(["loss", "condition", "seed"]).sort_index()
    rows = {}
    for loss, control, measure in product(LOSSES, CONTROLS, measures):
        paired = table.loc[(loss, "hem"), measure] - table.loc[(loss, control), measure]
        mean, reach = paired.mean(), stats.t.ppf(0.975, len(paired) - 1) * paired.sem()
        rows[loss, control, measure] = {
            "difference": mean,
            "low": mean - reach,
            "high": mean + reach,
        }
    return pd.DataFrame(rows).T.rename_axis(["loss", "control", "measure"])
