"""HEM_tr: the volume that a talk's topics span among word vectors."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hem.errors import InputError
from hem.io.vectors import GLOVE, WordVectors, load_vectors
from hem.metric.parallel import in_order
from hem.metric.topics import PASSAGE_WORDS, Topics, fit_topics
from hem.metric.words import content_words, language_code
from hem.wording import count

RESTARTS = 20
MIN_COVERAGE = 0.6
MAX_CONTENT_WORDS = 100_000

Lines = str | Sequence[str]
_BATCH = 256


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
    """One restart: each topic's words, likeliest first, its vector, and the topics' volume."""

    words: list[list[str]]
    vectors: NDArray
    volume: float

    @property
    def similarity(self) -> NDArray:
        """The matrix U = T Tᵀ."""
        return self.vectors @ self.vectors.T

    @property
    def eigenvalues(self) -> NDArray:
        """The eigenvalues of U, largest first."""
        return np.linalg.eigvalsh(self.similarity)[::-1].clip(min=0)

    def table(self, top: int = 5) -> pd.DataFrame:
        """Return each topic's number and its likeliest words."""
        numbers = pd.RangeIndex(1, len(self.words) + 1, name="topic")
        return pd.DataFrame({"likeliest words": [", ".join(w[:top]) for w in self.words]}, numbers)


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
        order = np.argsort(-topics.weights[fit], axis=1, kind="stable")
        places = np.take_along_axis(topics.words[fit], order, axis=1)
        words = [[topics.vocabulary[place] for place in topic] for topic in places]
        return TypicalFit(words, self.topic_vectors[fit], float(self.volumes[fit]))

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
    text = lines if isinstance(lines, str) else " ".join(lines)
    words = content_words(text, settings.language)
    sizes, distinct = (len(text.split()), len(words)), len(set(words))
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


def score_fit(fit: Fit, vectors: WordVectors, settings: VerbalSettings) -> VerbalScore:
    """Place a talk's topics among the word vectors, and measure the volume that they span."""
    if fit.topics is None:
        return VerbalScore(fit, reason=fit.reason)
    topics = fit.topics
    matrix = vectors.lookup(topics.vocabulary)
    if matrix.shape[1] < settings.n_eigenvalues:
        raise InputError(
            f"The vectors {vectors.name} have {count(matrix.shape[1], 'dimension')}, "
            f"too few to span a volume in {settings.n_eigenvalues}."
        )
    covered = np.isfinite(matrix).all(axis=1)
    coverage = float(topics.counts[covered].sum() / topics.counts.sum())
    if coverage < MIN_COVERAGE:
        reason = (
            f"the vectors {vectors.name} cover {coverage:.0%} of its content words, "
            f"under {MIN_COVERAGE:.0%}; use vectors for its language"
        )
        return VerbalScore(fit, coverage, reason=reason)
    matrix[~covered] = 0
    summed = (topics.weights[..., None, :] @ matrix[topics.words])[..., 0, :].astype(float)
    if settings.unit_length:
        summed /= np.linalg.norm(summed, axis=-1, keepdims=True).clip(min=1e-30)
    return VerbalScore(fit, coverage, summed, volume(summed, settings.n_eigenvalues))


def score_fits(
    fits: Iterable[Fit], vectors: WordVectors, settings: VerbalSettings
) -> Iterator[VerbalScore]:
    """Score many talks, and let an encoder work on the words of several at once."""
    remaining = iter(fits)
    while batch := list(islice(remaining, _BATCH)):
        vectors.prepare(word for fit in batch if fit.topics for word in fit.topics.vocabulary)
        yield from (score_fit(fit, vectors, settings) for fit in batch)


def verbal_heterogeneity(
    transcripts: Mapping[Any, Lines] | pd.Series,
    vectors: Any = GLOVE,
    *,
    n_topics: int = 10,
    n_words: int = 10,
    n_eigenvalues: int = 5,
    restarts: int = RESTARTS,
    unit_length: bool = True,
    language: str = "en",
    random_state: int = 0,
    n_jobs: int = 1,
    details: bool = False,
) -> Any:
    """Return a Series of HEM_tr: the volume that each talk's topics span among word vectors.

    LDA finds K topics within the talk. A topic's vector Tᵢ is the sum of the vectors of its n
    likeliest words, weighted by their probabilities. With λ₁ ≥ λ₂ ≥ … the eigenvalues of T Tᵀ,

        HEM_tr = λ₁ λ₂ ⋯ λₖ

    One fit of LDA is noisy, so the value is the mean over restarts. It depends on the talk's
    words, the vectors and the seed, and not on line breaks or on the other talks. It is NaN for
    a talk with under 5 K content words, or of which the vectors cover under 60%.

    Parameters
    ----------
    transcripts
        Each talk's id → its lines, or its whole text.
    vectors
        What `load_vectors` returns or takes, or gensim's `KeyedVectors`. Values are comparable
        only between talks that were scored with the same vectors.
    n_topics, n_words, n_eigenvalues
        The paper's K, n and k.
    restarts
        The number of fits to average. Four times as many halve the standard error.
    unit_length
        Scale each topic's vector to length 1, as the code behind the published values does.
    language
        A code such as "de", which selects the lemmas and the function words.
    n_jobs
        The number of processes, or -1 for one on each core.
    details
        Return a frame with `hem_tr`, `standard_error`, `words`, `content_words`, `coverage`
        (the share of content words that have a vector) and the `reason` for a NaN.

    Examples
    --------
    >>> from hem.datasets.simulated_raw import transcript
    >>> talks = {"narrow": transcript(0), "broad": transcript(1), "brief": "Thank you."}
    >>> scores = verbal_heterogeneity(talks, "simulated", details=True)
    >>> scores["hem_tr"].idxmax(), scores.loc["brief", "reason"]
    ('broad', 'too short: 1 content word, and the topics need 50')
    """
    if not hasattr(transcripts, "items"):
        raise InputError('transcripts should map each talk to its lines, as in {"a": lines}.')
    settings = VerbalSettings(
        n_topics, n_words, n_eigenvalues, restarts, unit_length, language, random_state
    )
    texts = (lines for _, lines in transcripts.items())
    fits = in_order(partial(fit_talk, settings=settings), texts, n_jobs)
    rows = [score.row() for score in score_fits(fits, load_vectors(vectors), settings)]
    talks = pd.Index(list(transcripts.keys()), name="talk", tupleize_cols=False)
    table = pd.DataFrame(rows, index=talks, columns=list(VerbalScore(Fit(0, 0)).row()))
    return table if details else table["hem_tr"].astype(float)
