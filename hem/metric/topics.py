"""Latent Dirichlet allocation within one talk, fitted many times at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

PASSAGE_WORDS = 5
# Settled on every second TED talk, by agreement with the published values.
ALPHA = 0.003
BETA = 0.05
SWEEPS = 10

_FITS_AT_ONCE = 20


@dataclass(frozen=True)
class Topics:
    """The likeliest words of each topic, in each fit of one talk.

    Attributes
    ----------
    vocabulary, counts
        The talk's distinct words, and how often it uses each.
    words, weights
        Places in `vocabulary` and their probabilities, likeliest first, shaped (restarts, topics,
        top words).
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
    places = {word: place for place, word in enumerate(dict.fromkeys(words))}
    ids = np.fromiter(map(places.__getitem__, words), np.intp)
    counts = np.empty((restarts, n_topics, len(places)), np.float32)
    for done in range(0, restarts, _FITS_AT_ONCE):
        part = counts[done : done + _FITS_AT_ONCE]
        cuts = min(PASSAGE_WORDS, len(part))
        shape = (cuts, len(ids), -(-len(part) // cuts), n_topics)
        found = topic_counts(ids, _first_guesses(shape, random_state, done))
        part[:] = found.transpose(2, 0, 3, 1).reshape(-1, *part.shape[1:])[: len(part)]
    counts += BETA
    top = _largest(counts, n_words)
    weights = np.take_along_axis(counts, top, axis=2) / counts.sum(axis=2, keepdims=True)
    return Topics(list(places), np.bincount(ids), top, weights)


def _largest(counts: NDArray[np.float32], number: int) -> NDArray[np.intp]:
    """Return the places of the largest counts along the last axis, largest first.

    Positive floats sort as their bits do. With the place below the bits, ties always break the
    same way, and `partition` serves, which is three times as fast as `argpartition`.
    """
    keys = counts.view(np.int32).astype(np.int64)
    keys <<= 32
    keys |= np.arange(counts.shape[-1])
    keys.partition(-number)
    return np.sort(keys[..., -number:])[..., ::-1] & 0xFFFFFFFF


def _first_guesses(shape: tuple[int, ...], *seed: int) -> NDArray[np.float32]:
    """Every talk starts from the same numbers, so they are drawn once for all of like size."""
    size = math.prod(shape)
    return _uniform(1 << size.bit_length(), seed)[:size].reshape(shape)


@lru_cache(maxsize=8)
def _uniform(size: int, seed: tuple[int, ...]) -> NDArray[np.float32]:
    return 1 - np.random.default_rng(seed).random(size, dtype=np.float32)


def topic_counts(words: NDArray, start: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return how often each word is expected to stand for each topic, in each of several fits.

    This is collapsed variational inference (CVB0). A token of word w in passage d belongs to
    topic k in proportion to (n_wk + β)(n_dk + α) / (n_k + Vβ), where the counts n leave the token
    itself out. All tokens of all fits move together, so a sweep is a few array operations.

    Parameters
    ----------
    words
        The number of each token's word.
    start
        Positive first guesses, shaped (cuts, tokens, fits, topics). Under cut c, the first passage
        is c words short. The result has words in place of tokens.
    """
    cuts, tokens, fits, n_topics = start.shape
    vocabulary, passages = int(words.max()) + 1, -(-(tokens + cuts - 1) // PASSAGE_WORDS)
    # A row for each place in a passage, each passage and each cut, in that order. Sums over a
    # passage then run along the longest axis, and NumPy is many times slower along a short one.
    place, passage, cut = np.ogrid[:PASSAGE_WORDS, :passages, :cuts]
    token = passage * PASSAGE_WORDS + place - cut
    empty = np.flatnonzero((token < 0) | (token >= tokens))
    token = token.clip(0, tokens - 1)
    word = (cut * vocabulary + words[token]).ravel().astype(np.int32)
    ones, rows = np.ones(max(len(word), n_topics), np.float32), len(word)
    pointers = np.arange(rows + 1, dtype=np.int32)
    by_word = csc_array((ones[:rows], word, pointers), (cuts * vocabulary, rows))

    # Two arrays fit in the processor's cache and a third does not, so all is done in place.
    shares, weights = np.empty((2, rows, fits * n_topics), np.float32)
    own, new = shares.reshape(PASSAGE_WORDS, -1), weights.reshape(PASSAGE_WORDS, -1)
    totals = np.empty((passages, cuts * fits * n_topics), np.float32)

    def word_counts() -> NDArray:
        """Scale each token's weights to shares that sum to 1, and add those up by word."""
        scale = 1 / (weights.reshape(-1, n_topics) @ ones[:n_topics])
        scale.reshape(rows, fits)[empty] = 0
        np.dot(scale[:, None], ones[None, :n_topics], out=shares.reshape(-1, n_topics))
        return by_word @ np.multiply(shares, weights, out=shares)

    # In any other mode, `take` would fill a copy first.
    start.reshape(cuts * tokens, -1).take((cut * tokens + token).ravel(), 0, weights, "clip")
    for _ in range(SWEEPS):
        in_word = word_counts()
        in_word += BETA
        in_word.take(word, 0, weights, "clip")
        in_passage = ones[:PASSAGE_WORDS] @ own
        totals[:] = ones[:passages] @ in_passage.reshape(passages, -1) + BETA * vocabulary
        in_passage += ALPHA
        new -= own
        new *= np.subtract(in_passage, own, out=own)
        new /= np.add(totals.ravel() - in_passage, own, out=own)
    return word_counts().reshape(cuts, vocabulary, fits, n_topics)
