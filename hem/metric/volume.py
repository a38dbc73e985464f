"""From a transcript to its topics, and from those to the volume that they span."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hem.errors import InputError
from hem.metric.topics import PASSAGE_WORDS, Topics, fit_topics
from hem.metric.words import content_of, language_code, spoken_words
from hem.wording import count

RESTARTS = 20
MIN_COVERAGE = 0.6
MAX_CONTENT_WORDS = 100_000

Lines = str | Sequence[str]
_BATCH = 256


class Vectors(Protocol):
    """What scoring needs of word vectors. `example` is one of their keys, if they have keys."""

    name: str
    example: str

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


@dataclass(frozen=True)
class TypicalFit:
    """One restart: each topic's words, likeliest first, and its vector."""

    words: list[list[str]]
    vectors: NDArray

    def table(self, top: int = 5) -> pd.DataFrame:
        """Return each topic's number and its likeliest words."""
        numbers = pd.RangeIndex(1, len(self.words) + 1, name="topic")
        return pd.DataFrame({"likeliest words": [", ".join(w[:top]) for w in self.words]}, numbers)

    def overlap(self) -> pd.DataFrame:
        """Return the cosine of each pair of topics, which are named by their number and words."""
        unit = _at_unit_length(self.vectors)
        names = [f"{n}. {', '.join(words[:3])}" for n, words in enumerate(self.words, 1)]
        return pd.DataFrame(unit @ unit.T, names, names)


@dataclass(frozen=True)
class VerbalScore:
    """HEM_tr of one talk, and each restart's topic vectors and volume."""

    fit: Fit
    coverage: float = np.nan
    topic_vectors: NDArray | None = None
    volumes: NDArray | None = None
    reason: str = ""

    def typical_fit(self) -> "TypicalFit":
        """Return the restart whose volume is nearest the mean, to show what the value rests on."""
        topics = self.fit.topics
        if topics is None or self.volumes is None or self.topic_vectors is None:
            raise InputError(f"This talk has no topics: {self.reason}.")
        fit = int(np.abs(self.volumes - self.volumes.mean()).argmin())
        words = [[topics.vocabulary[place] for place in topic] for topic in topics.words[fit]]
        return TypicalFit(words, self.topic_vectors[fit])

    def row(self) -> dict[str, Any]:
        """Return the value with its diagnostics."""
        volumes = np.empty(0) if self.volumes is None else self.volumes
        error = np.std(volumes, ddof=1) / len(volumes) ** 0.5 if len(volumes) > 1 else np.nan
        return {
            "hem_tr": float(np.mean(volumes)) if len(volumes) else np.nan,
            "standard_error": float(error),
            "words": self.fit.words,
            "content_words": self.fit.content_words,
            "coverage": self.coverage,
            "reason": self.reason,
        }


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
) -> Iterator[VerbalScore]:
    """Place each talk's topics among the word vectors, and measure the volume that they span."""
    remaining, language = iter(fits), language_code(settings.language)
    while batch := list(islice(remaining, _BATCH)):  # An encoder is faster on many words at once.
        words = dict.fromkeys(chain.from_iterable(f.topics.vocabulary for f in batch if f.topics))
        rows = {word: row for row, word in enumerate(words)}
        matrix = vectors.lookup(list(words), language) if words else np.empty((0, 0))
        for fit in batch:
            if fit.topics is None:
                yield VerbalScore(fit, reason=fit.reason)
            else:
                own = matrix.take([rows[word] for word in fit.topics.vocabulary], axis=0)
                yield _scored(fit, fit.topics, own, vectors, settings)


def _scored(
    fit: Fit, topics: Topics, matrix: NDArray, vectors: Vectors, settings: VerbalSettings
) -> VerbalScore:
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
        return VerbalScore(fit, coverage, reason=reason)
    matrix[~covered] = 0
    top_vectors = matrix.take(topics.words, axis=0)
    summed = (topics.weights[..., None, :] @ top_vectors)[..., 0, :].astype(float)
    if settings.unit_length:
        summed = _at_unit_length(summed)
    return VerbalScore(fit, coverage, summed, volume(summed, settings.n_eigenvalues))


def _at_unit_length(vectors: NDArray) -> NDArray:
    return vectors / np.sqrt(np.vecdot(vectors, vectors))[..., None].clip(min=1e-30)
