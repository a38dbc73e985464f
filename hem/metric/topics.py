"""Latent Dirichlet allocation within one talk, fitted many times at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

PASSAGE_WORDS = 5
ALPHA = 0.03
BETA = 0.1
SWEEPS = 15


@dataclass(frozen=True)
class Topics:
    """The likeliest words of each topic, in each fit of one talk.

    Attributes
    ----------
    vocabulary, counts
        The talk's distinct words, and how often it uses each.
    words, weights
        Places in `vocabulary` and their probabilities, shaped (restarts, topics, top words).
    """

    vocabulary: list[str]
    counts: NDArray[np.intp]
    words: NDArray[np.intp]
    weights: NDArray[np.float32]


def fit_topics(
    words: Sequence[str], *, n_topics: int, n_words: int, restarts: int, random_state: int
) -> Topics:
    """Fit LDA `restarts` times, with passages of five consecutive words as its documents."""
    places: dict[str, int] = {}
    ids = np.array([places.setdefault(word, len(places)) for word in words])
    random = np.random.default_rng(random_state)
    fits = []
    for shift in range(min(PASSAGE_WORDS, restarts)):
        passages = (np.arange(len(ids)) + shift) // PASSAGE_WORDS
        shape = (len(ids), len(range(shift, restarts, PASSAGE_WORDS)), n_topics)
        fits.append(topic_counts(ids, passages, random.random(shape, dtype=np.float32)))
    counts = np.concatenate(fits, axis=1).transpose(1, 2, 0).copy() + np.float32(BETA)
    top = np.argpartition(-counts, n_words - 1, axis=2)[..., :n_words]
    weights = np.take_along_axis(counts, top, axis=2) / counts.sum(axis=2, keepdims=True)
    return Topics(list(places), np.bincount(ids), top, weights)


def topic_counts(words: NDArray, passages: NDArray, start: NDArray) -> NDArray:
    """CVB0."""
    n, fits, n_topics = start.shape
    by_word, by_passage = _summing(words), _summing(passages)
    every, across = np.ones(n, np.float32), np.ones((n_topics, n_topics), np.float32)
    shares = start.reshape(n, -1)
    for sweep in range(SWEEPS + 1):
        shares /= (shares.reshape(-1, n_topics) @ across).reshape(n, -1)
        word_counts = by_word @ shares
        if sweep == SWEEPS:
            break
        updated = (word_counts + BETA).take(words, axis=0) - shares
        updated *= (by_passage @ shares + ALPHA).take(passages, axis=0) - shares
        updated /= every @ shares + BETA * len(word_counts) - shares
        shares = updated
    return word_counts.reshape(-1, fits, n_topics)


def _summing(groups: NDArray) -> csc_array:
    return csc_array((np.ones(len(groups), np.float32), groups, np.arange(len(groups) + 1)))
