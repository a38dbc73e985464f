"""Accuracy against parity: the paper's models, fairlearn's and ours, on the same folds."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold

from hem.datasets.talks import Talks
from hem.errors import InputError
from hem.io.cache import cached
from hem.models import rivals
from hem.models.blocks import block_weights
from hem.models.evaluation import Evaluation, Split
from hem.models.parity import ParityClassifier
from hem.studies.features import BLOCKS, Features
from hem.studies.prediction import LOSSES, evaluation_of, network_scores, obstacle

BLIND, AWARE = "Ours, without attributes", "Ours, with attributes"
THRESHOLDS, REDUCTION = "ThresholdOptimizer", "ExponentiatedGradient"
LOGISTIC, NETWORK, TRUTH = "Logistic regression", "Network", "True labels"

TOLERANCES = (0.0, 0.01, 0.02, 0.04, 0.07, 0.1, 1.0)
DEFAULT_TOLERANCE = ParityClassifier().tolerance
DEFAULT, FREE = f"tolerance {DEFAULT_TOLERANCE:g}", "no constraint"
PLAIN, BOUND = "no HEM term", f"bound {DEFAULT_TOLERANCE:g}"
REPEATS = {"quick": 1, "full": 3}
_STRONG = (0.05, 10.0)
"""A cell of the grid where both losses bite, and neither has yet flattened the network."""

Key = tuple[str, str]
"""A model and its setting."""


@dataclass(frozen=True)
class Frontier:
    """Every model's results.

    Attributes
    ----------
    summary
        The evaluation's summary for each (model, setting).
    rates
        Each label's rate of 1s for each (model, setting, attribute, group). NaN is withheld.
    weights
        Each block's share of the features' variance, as a mean over the training folds.
    left_out
        For each of fairlearn's methods that has no results, the reason.
    """

    summary: pd.DataFrame
    rates: pd.DataFrame
    weights: pd.Series
    left_out: dict[str, str]


class Fold:
    """Our model, with the weights of its features, fitted to one split's training rows.

    Attributes
    ----------
    X, new : array
        The weighted features of the training rows and of the test rows.
    weights : Series
        Each block's share of their variance.
    model : ParityClassifier
        It seeks parity between each attribute's reference group and the rest.
    """

    def __init__(
        self,
        talks: Talks,
        evaluation: Evaluation,
        parts: dict[tuple[str, int], NDArray],
        split: Split,
    ) -> None:
        self.evaluation, self.split, train = evaluation, split, split.train
        shares = talks.shares[talks.studied].to_numpy()[train]
        parts = parts or {("nothing", 0): np.zeros((len(talks), 1), np.float32)}
        weights = block_weights([part[train] for part in parts.values()], shares)
        fractions = pd.Series(dict(zip(parts, weights / weights.sum(), strict=True)))
        self.weights = fractions.groupby(level=0).sum()
        joined = np.hstack([parts[key] * fraction**0.5 for key, fraction in fractions.items()])
        self.X, self.new = joined[train], joined[split.test]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Parity is not sought")  # The results show its SPD.
            self.model = ParityClassifier(gamma=weights.sum(), scale=False).fit(
                self.X,
                evaluation.truth[train],
                sensitive_features=evaluation.sides[train],
                shares=shares,
                speakers=evaluation.speakers[train],
            )

    def ours(self, tolerances: Iterable[float]) -> dict[Key, NDArray]:
        """Return the test scores at each tolerance, without the attributes and with them."""
        settings = [(tolerance, aware) for aware in (False, True) for tolerance in tolerances]
        sides = self.evaluation.sides[self.split.test]
        found = self.model.scores_at(self.new, settings, sensitive_features=sides)
        return {
            (AWARE if aware else BLIND, FREE if tolerance == 1 else f"tolerance {tolerance:g}"): s
            for (tolerance, aware), s in zip(settings, found, strict=True)
        }

    def fairlearn(self, *, logistic: bool) -> dict[Key, NDArray]:
        """Return fairlearn's test decisions. A method that the fold is too small for is absent.

        `logistic` adds the slow ones, which build on a logistic regression of their own.
        """
        train, seed = self.split.train, self.split.seed
        sides, new_sides = self.evaluation.sides[train], self.evaluation.sides[self.split.test]
        labels = self.evaluation.truth[train].astype(int)
        scores = {"on our scores": (self.model.held_out_margins_.T, self.ours([1])[BLIND, FREE].T)}
        results: dict[Key, Iterable[NDArray]] = {}
        inner = list(GroupKFold(3).split(labels, groups=self.evaluation.speakers[train]))
        if logistic and all(np.ptp(labels[rows], axis=0).all() for rows, _ in inner):
            X, new = rivals.narrowed(self.X, self.new)
            fits = Parallel(n_jobs=-1)(
                delayed(rivals.reduction)(X, y, sides, inner, DEFAULT_TOLERANCE) for y in labels.T
            )
            bases, held_out, reduced = zip(*fits, strict=True)
            chances = np.array([base.predict_proba(new)[:, 1] for base in bases])
            scores["on logistic regression"] = (np.array(held_out), chances)
            results[LOGISTIC, FREE] = chances - 0.5
            results[REDUCTION, BOUND] = [model.predict(new, seed) > 0 for model in reduced]
        if rivals.mixed_in_every_cell(labels, sides):
            for setting, (known, fresh) in scores.items():
                results[THRESHOLDS, setting] = [
                    rivals.threshold_optimizer(old, y, sides, score, new_sides, seed)
                    for old, y, score in zip(known, labels.T, fresh, strict=True)
                ]
        return {key: np.column_stack(list(columns)) for key, columns in results.items()}


def network_key(loss: str, epsilon: float, strength: float) -> Key:
    """Return the name of the paper's network at one setting."""
    return f"{NETWORK}, {LOSSES[loss]}", f"ε = {epsilon:g}, λ = {strength:g}"


def _networks(talks: Talks, evaluation: Evaluation, setting: tuple[float, float]) -> dict:
    if talks.hem.empty:
        return {}
    scores = {(NETWORK, PLAIN): network_scores(talks, evaluation, strength=0)}
    for loss in LOSSES:
        for epsilon, strength in sorted({setting, _STRONG}):
            scores[network_key(loss, epsilon, strength)] = network_scores(
                talks, evaluation, loss=loss, epsilon=epsilon, strength=strength
            )
    return scores


def group_rates(talks: Talks, scores: NDArray) -> pd.DataFrame:
    """Return each group's rate of predicted 1s, with NaN for a group of under five people."""
    rates = pd.DataFrame((scores > 0).mean(axis=0), talks.table.index, talks.studied)
    tables = {}
    for attribute in talks.attributes:
        groups = talks.table[attribute]
        means = rates[talks.shown(groups)].groupby(groups).mean()
        tables[attribute] = means.reindex(groups.value_counts().index)
    return pd.concat(tables, names=["attribute", "group"])


def frontier_obstacle(talks: Talks) -> str:
    """Return why the models cannot be compared on these talks, or nothing if they can."""
    described = talks.covariates or {"views", "keywords"} & set(talks.table)
    if described or not talks.hem.empty or talks.transcripts():
        return obstacle(talks)
    return (
        "A model needs something to predict from: transcripts, action units, keywords, views or "
        "covariates. This dataset has only ratings and groups."
    )


def compare_models(
    talks: Talks, *, epsilon: float, strength: float, effort: str, seed: int
) -> Frontier:
    """Evaluate every model on the same folds, and all but the paper's on the same features.

    Fairlearn's need it installed, and its slow `ExponentiatedGradient` needs full effort too.
    """
    if reason := frontier_obstacle(talks):
        raise InputError(reason)
    fairlearn = find_spec("fairlearn") is not None
    return _compare_models(talks, (epsilon, strength), effort, seed, fairlearn)


@cached
def _compare_models(
    talks: Talks, setting: tuple[float, float], effort: str, seed: int, fairlearn: bool
) -> Frontier:
    evaluation, features = evaluation_of(talks, REPEATS[effort], seed), Features(talks)
    weights = []

    def models(split: Split) -> dict[Key, NDArray]:
        fold = Fold(talks, evaluation, features.scaled(BLOCKS, split.train), split)
        weights.append(fold.weights)
        theirs = fold.fairlearn(logistic=effort == "full") if fairlearn else {}
        return fold.ours(TOLERANCES) | theirs

    scores = evaluation.predict(models) | _networks(talks, evaluation, setting)
    scores[TRUTH, ""] = np.stack([evaluation.truth] * REPEATS[effort])
    names = ["model", "setting"]
    summary = pd.DataFrame({key: evaluation.summary(s) for key, s in scores.items()}).T
    reasons = dict.fromkeys([THRESHOLDS, REDUCTION], "a group or a label is too rare for it")
    if effort != "full":
        reasons[REDUCTION] = "it takes minutes, and runs only with `effort` set to `full`"
    if not fairlearn:
        reasons = dict.fromkeys(reasons, "fairlearn is not installed")
    return Frontier(
        summary=summary.rename_axis(names),
        rates=pd.concat({key: group_rates(talks, s) for key, s in scores.items()}, names=names),
        weights=pd.DataFrame(weights, columns=list(features.blocks)).fillna(0).mean(),
        left_out={name: why for name, why in reasons.items() if name not in summary.index},
    )


def beating(summary: pd.DataFrame, ours: Key, attributes: Iterable[str]) -> list[Key]:
    """Return the fairlearn models with a higher accuracy and a lower mean SPD than ours.

    `ThresholdOptimizer` reads the attributes to predict, so it rivals only a model that does too.
    """
    spd = summary[[f"spd_{attribute}" for attribute in attributes]].mean(axis=1)
    better = (summary["accuracy"] > summary.at[ours, "accuracy"]) & (spd < spd[ours])
    methods = [REDUCTION, THRESHOLDS] if ours[0] == AWARE else [REDUCTION]
    return [key for key in summary.index[better] if key[0] in methods]
