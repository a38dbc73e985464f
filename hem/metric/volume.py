"""From a transcript to its topics, and from those to the volume that they span."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from hem.errors import InputError
from hem.metric.topics import PASSAGE_WORDS, Topics, fit_topics
from hem.metric.words import content_of, language_code, spoken_words
from hem.wording import count

RESTARTS = 20
MIN_COVERAGE = 0.6
MAX_CONTENT_WORDS = 100_000
DETAILS = ("hem_tr", "standard_error", "words", "content_words", "coverage", "reason")

Lines = str | Sequence[str]
_BATCH = 256
_COUNTED = ("words", "content_words", "reason")


class Vectors(Protocol):
    """What scoring needs of word vectors. `example` is one of their keys, if they have keys."""

    @property
    def name(self) -> str: ...
    @property
    def example(self) -> str: ...
    def lookup(self, words: Sequence[str], language: str) -> NDArray[np.float32]: ...


@dataclass(frozen=True)
class VerbalSettings:
    """The parameters of `verbal_heterogeneity`, checked."""

    n_topics: int = 10
    n_words: int = 10
    n_eigenvalues: int = 5
    restarts: int = RESTARTS
    unit_length: bool = True
    language: str = "en"
    random_state: int = 0

    def __post_init__(self) -> None:
        for name in ("n_topics", "n_words", "n_eigenvalues", "restarts"):
            value = getattr(self, name)
            if not isinstance(value, int | np.integer) or not 1 <= value <= 1000:
                raise InputError(f"{name} must be a whole number from 1 to 1,000, not {value!r}.")
        if not isinstance(self.random_state, int | np.integer) or self.random_state < 0:
            raise InputError(f"The seed must be a whole number from 0, not {self.random_state!r}.")
        language_code(self.language)
        if self.n_eigenvalues > self.n_topics:
            raise InputError(
                f"{self.n_topics} topics have only {self.n_topics} eigenvalues, "
                f"so n_eigenvalues cannot be {self.n_eigenvalues}."
            )


@dataclass(frozen=True)
class Fit:
    """A talk's topics, or the reason why it has none. Word vectors play no part yet."""

    words: int
    content_words: int
    topics: Topics | None = None
    reason: str = ""


def volume(topic_vectors: NDArray, n_eigenvalues: int = 5) -> NDArray:
    """Return the product of the largest eigenvalues of U = T Tᵀ, for one T or a stack of them.

    Examples
    --------
    >>> float(volume(np.diag([3.0, 2.0, 1.0]), 2))
    36.0
    """
    eigenvalues = np.linalg.eigvalsh(topic_vectors @ np.swapaxes(topic_vectors, -1, -2))
    return eigenvalues[..., -n_eigenvalues:].clip(min=0).prod(axis=-1)


def fit_talk(lines: Lines, settings: VerbalSettings) -> Fit:
    """Return the topics of one transcript."""
    if not isinstance(lines, Iterable):  # A blank cell in a column of texts.
        return Fit(0, 0, reason="no transcript")
    spoken = spoken_words(lines)
    words = content_of(spoken, settings.language)
    sizes, distinct = (len(spoken), len(words)), len(set(words))
    needed = settings.n_topics * PASSAGE_WORDS
    if len(words) < needed:
        found = count(len(words), "content word")
        return Fit(*sizes, reason=f"too short: {found}, and the topics need {needed}")
    if distinct < (needed := max(settings.n_words, settings.n_eigenvalues)):
        found = count(distinct, "distinct content word")
        return Fit(*sizes, reason=f"too repetitive: {found}, and the topics need {needed}")
    if len(words) > MAX_CONTENT_WORDS:
        return Fit(*sizes, reason=f"too long: over {MAX_CONTENT_WORDS:,} content words; split it")
    topics = fit_topics(
        words,
        n_topics=settings.n_topics,
        n_words=settings.n_words,
        restarts=settings.restarts,
        random_state=settings.random_state,
    )
    return Fit(*sizes, topics)


def score_fits(
    fits: Iterable[Fit], vectors: Vectors, settings: VerbalSettings
) -> Iterator[dict[str, Any]]:
    """Place each talk's topics among the word vectors, and measure the volume that they span.

    A row has the `DETAILS`. A talk with a value also has the `topics` of its most typical restart,
    as lists of words, and their cosines, `overlap`.
    """
    remaining, language = iter(fits), language_code(settings.language)
    while batch := list(islice(remaining, _BATCH)):  # An encoder is faster on many words at once.
        words = dict.fromkeys(chain.from_iterable(f.topics.vocabulary for f in batch if f.topics))
        rows = {word: row for row, word in enumerate(words)}
        matrix = vectors.lookup(list(words), language) if words else np.empty((0, 0))
        for fit in batch:
            row = dict.fromkeys(DETAILS, np.nan) | {name: getattr(fit, name) for name in _COUNTED}
            if fit.topics:
                own = matrix.take([rows[word] for word in fit.topics.vocabulary], axis=0)
                row |= _scored(fit.topics, own, vectors, settings)
            yield row


def _scored(
    topics: Topics, matrix: NDArray, vectors: Vectors, settings: VerbalSettings
) -> dict[str, Any]:
    if matrix.shape[1] < settings.n_eigenvalues:
        raise InputError(
            f"The vectors {vectors.name} have {count(matrix.shape[1], 'dimension')}, "
            f"too few to span a volume in {settings.n_eigenvalues}."
        )
    covered = np.isfinite(matrix).all(axis=1)
    coverage = float(topics.counts[covered].sum() / topics.counts.sum())
    if coverage < MIN_COVERAGE:
        keys = f', with keys that are plain words (one of theirs is "{vectors.example}")'
        reason = (
            f"the vectors {vectors.name} cover {coverage:.0%} of its content words, under "
            f"{MIN_COVERAGE:.0%}; use vectors for its language{keys if vectors.example else ''}"
        )
        return {"coverage": coverage, "reason": reason}
    matrix[~covered] = 0
    top_vectors = matrix.take(topics.words, axis=0)
    summed = (topics.weights[..., None, :] @ top_vectors)[..., 0, :].astype(float)
    unit = summed / np.sqrt(np.vecdot(summed, summed))[..., None].clip(min=1e-30)
    volumes = volume(unit if settings.unit_length else summed, settings.n_eigenvalues)
    mean, restarts = volumes.mean(), len(volumes)
    typical = np.abs(volumes - mean).argmin()
    return {
        "hem_tr": mean,
        "standard_error": volumes.std(ddof=1) / restarts**0.5 if restarts > 1 else np.nan,
        "coverage": coverage,
        "topics": [
            [topics.vocabulary[w] for w in top] for top in topics.words[typical, :, :5].tolist()
        ],
        "overlap": unit[typical] @ unit[typical].T,
    }
