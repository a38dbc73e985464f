"""Latent Dirichlet allocation within one talk, fitted many times at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

PASSAGE_WORDS = 5
# Settled on every second TED talk, by agreement with the published values.
ALPHA = 0.003
BETA = 0.05
SWEEPS = 10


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
    """Fit LDA `restarts` times, with passages of five consecutive words as its documents.

    The cuts between passages move from one restart to the next, so that no cut matters much.

    Examples
    --------
    >>> words = ["coral", "whale"] * 10 + ["piano", "flute"] * 10
    >>> topics = fit_topics(words, n_topics=2, n_words=2, restarts=1, random_state=0)
    >>> sorted(sorted(topics.vocabulary[word] for word in topic) for topic in topics.words[0])
    [['coral', 'whale'], ['flute', 'piano']]
    """
    places: dict[str, int] = {}
    ids = np.array([places.setdefault(word, len(places)) for word in words])
    random = np.random.default_rng(random_state)
    fits = []
    for shift in range(min(PASSAGE_WORDS, restarts)):
        passages = (np.arange(len(ids)) + shift) // PASSAGE_WORDS
        shape = (len(ids), len(range(shift, restarts, PASSAGE_WORDS)), n_topics)
        fits.append(topic_counts(ids, passages, 1 - random.random(shape, dtype=np.float32)))
    counts = np.concatenate(fits, axis=1).transpose(1, 2, 0).copy() + np.float32(BETA)
    top = np.argpartition(-counts, n_words - 1, axis=2)[..., :n_words]
    weights = np.take_along_axis(counts, top, axis=2) / counts.sum(axis=2, keepdims=True)
    return Topics(list(places), np.bincount(ids), top, weights)


def topic_counts(words: NDArray, passages: NDArray, start: NDArray) -> NDArray[np.float32]:
    """Return how often each word is expected to stand for each topic, in each of several fits.

    This is collapsed variational inference (CVB0). A token of word w in passage d belongs to
    topic k in proportion to (n_wk + β)(n_dk + α) / (n_k + Vβ), where the counts n leave the token
    itself out. All tokens of all fits move together, so a sweep is a few array operations.

    Parameters
    ----------
    words, passages
        The number of each token's word, and of its passage.
    start
        Positive first guesses, shaped (tokens, fits, topics).
    """
    tokens, fits, n_topics = start.shape
    by_word, by_passage = _summing(words), _summing(passages)
    # Products with ones, because NumPy sums along a short axis many times more slowly.
    all_tokens, all_topics = np.ones(tokens, np.float32), np.ones((n_topics, n_topics), np.float32)

    def normalised(shares: NDArray) -> NDArray:
        shares /= (shares.reshape(-1, n_topics) @ all_topics).reshape(tokens, -1)
        return shares

    shares = normalised(start.reshape(tokens, -1).copy())
    for _ in range(SWEEPS):
        updated = (by_word @ shares + BETA).take(words, axis=0) - shares
        updated *= (by_passage @ shares + ALPHA).take(passages, axis=0) - shares
        updated /= all_tokens @ shares + BETA * by_word.shape[0] - shares
        shares = normalised(updated)
    return (by_word @ shares).reshape(-1, fits, n_topics)


def _summing(groups: NDArray) -> csc_array:
    """Return the matrix that adds up the rows of each group."""
    return csc_array((np.ones(len(groups), np.float32), groups, np.arange(len(groups) + 1)))
