"""Which features help our model, and whether the evaluation can be believed."""

from collections.abc import Iterable
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pandas as pd

from hem.datasets.simulated import simulate_talks
from hem.datasets.talks import Talks
from hem.io.cache import cached
from hem.models.evaluation import Evaluation, Split
from hem.ratings.parity import spd
from hem.studies.cohort import labels_of
from hem.studies.features import BLOCKS, Features
from hem.studies.features_encoder import encoded_transcripts
from hem.studies.frontier import AWARE, BLIND, DEFAULT, DEFAULT_TOLERANCE, REPEATS, Fold
from hem.studies.prediction import evaluation_of, obstacle
from hem.wording import listing

_RUNGS = (
    ("doc2vec", "views"),
    ("keywords",),
    ("covariates", "hem"),
    ("tfidf",),
    ("words", "marks"),
)
EVERYTHING, ENCODED = "all of the above", f"+ {BLOCKS['encoder']}"
WORLD_TALKS, FRESH_TALKS = 600, 10_000
_WORLDS = {"quick": 3, "full": 20}


def _evaluate(
    talks: Talks, evaluation: Evaluation, features: Features, blocks: Iterable[str] = BLOCKS
) -> pd.DataFrame:
    def models(split: Split) -> dict:
        fold = Fold(talks, evaluation, features.scaled(blocks, split.train), split)
        return fold.ours([DEFAULT_TOLERANCE])

    scores = evaluation.predict(models)
    rows = {name: evaluation.summary(scores[name, DEFAULT]) for name in (BLIND, AWARE)}
    return pd.DataFrame(rows).T


def feature_trial(talks: Talks, *, effort: str, seed: int) -> pd.DataFrame:
    """Return our model's summary for each (number of talks, features, model) as features grow.

    If most talks have a transcript but not all, those that do are also evaluated by themselves.
    The sentence encoder is a download and takes minutes. It runs only on TED at full effort, and
    only if transformers is installed.
    """
    encode = talks.kind == "ted" and effort == "full" and find_spec("transformers") is not None
    return _feature_trial(talks, REPEATS[effort], seed, encode)


@cached
def _feature_trial(talks: Talks, repeats: int, seed: int, encode: bool) -> pd.DataFrame:
    evaluation, features = evaluation_of(talks, repeats, seed), Features(talks)
    results, blocks = {}, list[str]()
    for rung in _RUNGS:
        if added := [name for name in rung if name in features.blocks]:
            name = ("+ " if blocks else "") + listing(BLOCKS[block] for block in added)
            blocks += added
            results[len(talks), name] = _evaluate(talks, evaluation, features, blocks)

    part = talks.subset(pd.Index(list(talks.transcripts())))
    if len(talks) / 2 < len(part) < len(talks) and not obstacle(part):
        evaluation = evaluation_of(part, repeats, seed, labels_of(talks).loc[part.table.index])
        features = Features(part, encoded=encoded_transcripts(part) if encode else None)
        results[len(part), EVERYTHING] = _evaluate(part, evaluation, features, blocks)
        if encode:
            results[len(part), ENCODED] = _evaluate(part, evaluation, features)
    return pd.concat(results, names=["talks", "features", "model"])


@cached
def shuffled_check(talks: Talks, *, seed: int) -> pd.Series:
    """Return our model's summary after the ratings are dealt to the talks at random.

    `chance` is the accuracy of always guessing each label's commoner value. `fold_chance` takes
    that value from the training folds. It is lower, since what they have more of, the test lacks.
    """
    ratings = talks.table.filter([*talks.ratings, "total_count"])
    dealt = ratings.sample(frac=1, random_state=seed).set_axis(ratings.index)
    shuffled = replace(talks, table=talks.table.drop(columns=list(dealt)).join(dealt))
    evaluation = evaluation_of(shuffled, 1, seed)
    summary = _evaluate(shuffled, evaluation, Features(talks)).loc[AWARE]
    truth = evaluation.truth
    guesses = evaluation.predict(
        lambda split: {0: np.tile(truth[split.train].mean(axis=0) > 0.5, (len(split.test), 1))}
    )
    summary["chance"] = np.maximum(truth.mean(axis=0), 1 - truth.mean(axis=0)).mean()
    summary["fold_chance"] = (guesses[0] == truth).mean()
    return summary


def _world(seed: int) -> pd.DataFrame:
    """Return what cross-validation says in one simulated corpus, and what fresh talks say."""
    everyone = simulate_talks(WORLD_TALKS + FRESH_TALKS, random_state=seed)
    # Real features betray the attributes. Without that there would be no gap to close.
    inside = everyone.table["gender"] == everyone.attributes["gender"]
    proxy = inside + np.random.default_rng([seed, 1]).normal(0, 0.5, len(everyone))
    everyone = replace(everyone, table=everyone.table.assign(proxy=proxy), covariates=("proxy",))
    whole = evaluation_of(everyone, 0, seed)
    split = Split(np.arange(WORLD_TALKS), np.arange(WORLD_TALKS, len(everyone)), seed)
    blocks = Features(everyone, text=False).scaled(BLOCKS, split.train)
    fresh = Fold(everyone, whole, blocks, split).ours([DEFAULT_TOLERANCE])

    known = everyone.subset(everyone.table.index[split.train])
    evaluation = evaluation_of(known, 1, seed, labels_of(everyone).iloc[split.train])
    table = _evaluate(known, evaluation, Features(known, text=False))
    table = table[["accuracy", "spd_gender", "fold_spd_gender", "fold_floor_gender"]]
    table = table.rename(columns=lambda name: name.removesuffix("_gender"))
    for name in table.index:
        predicted = fresh[name, DEFAULT] > 0
        table.loc[name, "fresh_accuracy"] = (predicted == whole.truth[split.test]).mean()
        table.loc[name, "fresh_spd"] = spd(predicted, in_group=inside.iloc[split.test]).mean()
    return table


@cached
def fresh_check(*, effort: str, seed: int) -> pd.DataFrame:
    """Compare cross-validation with the truth, for each (simulated corpus, model).

    `accuracy`, `spd`, `fold_spd` and `fold_floor` are the evaluation's, for one attribute.
    `fresh_accuracy` and `fresh_spd` come from a fit to the whole corpus, applied to many new
    talks of the same population.
    """
    seeds = np.random.default_rng(seed).integers(2**31, size=_WORLDS[effort])
    return pd.concat({int(s): _world(int(s)) for s in seeds}, names=["world", "model"])
