"""How far HEM_tr can be trusted: against seeds, settings, vectors and length."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hem.datasets.talks import Talks
from hem.io.cache import cached
from hem.io.resources import resource
from hem.io.vectors import VectorTable, WordVectors
from hem.metric.verbal import (
    Fit,
    VerbalScore,
    VerbalSettings,
    fit_talk,
    score_fit,
    score_fits,
)
from hem.studies.stability import rank_agreement

AGREEMENT_FILE = "data/verbal_agreement.json"
ANOTHER_SEED, ONE_FIT = "another seed", "one fit, not 20"

_SETTINGS: dict[str, dict[str, Any]] = {
    ANOTHER_SEED: {},
    ONE_FIT: {"restarts": 1},
    "K = 5 topics": {"n_topics": 5},
    "K = 20 topics": {"n_topics": 20},
    "n = 5 words": {"n_words": 5},
    "n = 20 words": {"n_words": 20},
}
_SAME_TOPICS: dict[str, dict[str, Any]] = {
    "k = 3 eigenvalues": {"n_eigenvalues": 3},
    "k = 7 eigenvalues": {"n_eigenvalues": 7},
    "no unit length": {"unit_length": False},
}
RANDOM_VECTORS, FIRST_HALF = "random vectors", "first half of the text"


def recorded_agreement() -> dict[str, Any]:
    """Return the benchmark's rank correlations with GloVe, on TED talks held out from tuning."""
    return json.loads(resource(AGREEMENT_FILE).read_text(encoding="utf-8"))


def worked_example(talks: Talks, talk: str, vectors: WordVectors, seed: int) -> VerbalScore:
    """Return one talk's topics, their vectors and their volumes."""
    settings = VerbalSettings(language=talks.language, random_state=seed)
    return score_fit(fit_talk(talks.transcripts()[talk], settings), vectors, settings)


@cached
def sensitivity(talks: Talks, ids: Sequence[str], vectors: WordVectors, seed: int) -> pd.DataFrame:
    """Return how well these talks keep their order when one choice at a time is changed."""
    everything = talks.transcripts()
    texts = {talk: " ".join(everything[talk]) for talk in ids}
    usual = VerbalSettings(language=talks.language, random_state=seed)

    def fitted(settings: VerbalSettings, texts: Mapping[str, str] = texts) -> list[Fit]:
        return [fit_talk(text, settings) for text in texts.values()]

    def scored(fits: list[Fit], settings: VerbalSettings, space: WordVectors) -> pd.Series:
        return pd.Series([score.row()["hem_tr"] for score in score_fits(fits, space, settings)])

    fits, changed = fitted(usual), {}
    for name, change in _SETTINGS.items():
        settings = replace(usual, random_state=seed + 1, **change)
        changed[name] = scored(fitted(settings), settings, vectors)
    for name, change in _SAME_TOPICS.items():
        changed[name] = scored(fits, replace(usual, **change), vectors)
    changed[RANDOM_VECTORS] = scored(fits, usual, _random_vectors(fits, seed))
    halves = {talk: text[: len(text) // 2] for talk, text in texts.items()}
    changed[FIRST_HALF] = scored(fitted(usual, halves), usual, vectors)
    return rank_agreement(scored(fits, usual, vectors), pd.DataFrame(changed))


def _random_vectors(fits: list[Fit], seed: int) -> WordVectors:
    """Vectors that tell words apart, and know nothing of their meaning."""
    words = sorted({word for fit in fits if fit.topics for word in fit.topics.vocabulary})
    matrix = np.random.default_rng(seed).normal(size=(len(words), 300))
    return VectorTable.of("random", words, matrix)
