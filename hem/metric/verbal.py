"""HEM_tr: the volume that a talk's topics span among word vectors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias, overload

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hem.errors import InputError
from hem.io.vectors import GLOVE, WordVectors, load_vectors
from hem.metric.parallel import in_batches
from hem.metric.topics import PASSAGE_WORDS, fit_topics
from hem.metric.words import content_of, language_code, spoken_words
from hem.wording import count

MIN_COVERAGE = 0.6
MAX_CONTENT_WORDS = 100_000
DETAILS = ("hem_tr", "standard_error", "words", "content_words", "coverage", "reason")

Transcripts: TypeAlias = Mapping[Any, str | Sequence[str]] | pd.Series


@overload
def verbal_heterogeneity(
    transcripts: Transcripts, vectors: Any = ..., *, details: Literal[True], **settings: Any
) -> pd.DataFrame: ...
@overload
def verbal_heterogeneity(
    transcripts: Transcripts, vectors: Any = ..., *, details: Literal[False] = ..., **settings: Any
) -> pd.Series: ...
def verbal_heterogeneity(  # type: ignore[misc]  # The overloads abbreviate the keywords.
    transcripts: Transcripts,
    vectors: Any = GLOVE,
    *,
    n_topics: int = 10,
    n_words: int = 10,
    n_eigenvalues: int = 5,
    restarts: int = 20,
    unit_length: bool = True,
    language: str = "en",
    random_state: int = 0,
    n_jobs: int = 1,
    details: bool = False,
) -> pd.Series | pd.DataFrame:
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
    vectors, rows = load_vectors(vectors), []
    texts = (lines for _, lines in transcripts.items())
    for batch in in_batches(partial(fit_talks, settings=settings), texts, len(transcripts), n_jobs):
        add_volumes(batch, vectors, settings)
        rows += batch
    talks = pd.Index(list(transcripts.keys()), name="talk", tupleize_cols=False)
    table = pd.DataFrame(rows, index=talks, columns=DETAILS)
    return table if details else table["hem_tr"].astype(float)


@dataclass(frozen=True)
class VerbalSettings:
    """The parameters of `verbal_heterogeneity`, checked."""

    n_topics: int = 10
    n_words: int = 10
    n_eigenvalues: int = 5
    restarts: int = 20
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


def fit_talks(texts: Iterable[Any], settings: VerbalSettings) -> list[dict[str, Any]]:
    """Return each text's numbers of words, and the `fit` of its topics or the `reason` for none."""
    # All are read first, since a fit pushes the lemmas out of the processor's cache.
    rows = [_counted(text, settings) for text in texts]
    for row in rows:
        if "vocabulary" in row:
            row["fit"] = fit_topics(
                row["numbers"],
                n_topics=settings.n_topics,
                n_words=settings.n_words,
                restarts=settings.restarts,
                random_state=settings.random_state,
            )
    return rows


def _counted(text: Any, settings: VerbalSettings) -> dict[str, Any]:
    if not isinstance(text, Iterable):  # A blank cell in a column of texts.
        return {"words": 0, "content_words": 0, "reason": "no transcript"}
    spoken = spoken_words(text)
    words = content_of(spoken, settings.language)
    numbers, vocabulary = pd.factorize(np.array(words, dtype=object))
    row = {"words": len(spoken), "content_words": len(words)}
    if len(words) < (needed := settings.n_topics * PASSAGE_WORDS):
        found = count(len(words), "content word")
        return row | {"reason": f"too short: {found}, and the topics need {needed}"}
    if len(vocabulary) < (needed := max(settings.n_words, settings.n_eigenvalues)):
        found = count(len(vocabulary), "distinct content word")
        return row | {"reason": f"too repetitive: {found}, and the topics need {needed}"}
    if len(words) > MAX_CONTENT_WORDS:
        return row | {"reason": f"too long: over {MAX_CONTENT_WORDS:,} content words; split it"}
    return row | {"reason": "", "numbers": numbers, "vocabulary": vocabulary}


def add_volumes(
    rows: Sequence[dict[str, Any]], vectors: WordVectors, settings: VerbalSettings
) -> None:
    """Replace each row's `fit` by its HEM_tr. An encoder is faster on many talks' words at once."""
    if not (rows := [row for row in rows if "fit" in row]):
        return
    vocabularies = [row.pop("vocabulary") for row in rows]
    codes, words = pd.factorize(np.concatenate(vocabularies))
    matrix = vectors.lookup(words.tolist(), language_code(settings.language))
    if matrix.shape[1] < settings.n_eigenvalues:
        raise InputError(
            f"The vectors {vectors.name} have {count(matrix.shape[1], 'dimension')}, "
            f"too few to span a volume in {settings.n_eigenvalues}."
        )
    covered = np.isfinite(matrix.sum(axis=1))
    matrix[~covered] = 0
    places = np.split(codes, np.cumsum(list(map(len, vocabularies))))
    for row, own in zip(rows, places, strict=False):
        top, weights = row.pop("fit")
        row |= {"vectors": vectors.name, "coverage": covered[own[row.pop("numbers")]].mean()}
        if row["coverage"] >= MIN_COVERAGE:
            row |= _volumes(own[top], weights, words, matrix, settings)
        else:
            keys = f', with keys that are plain words (one of theirs is "{vectors.example}")'
            row["reason"] = (
                f"the vectors {vectors.name} cover {row['coverage']:.0%} of its content words, "
                f"under {MIN_COVERAGE:.0%}; use vectors for its language{vectors.example and keys}"
            )


def _volumes(
    top: NDArray, weights: NDArray, words: NDArray, matrix: NDArray, settings: VerbalSettings
) -> dict[str, Any]:
    """Return the mean of the restarts, and the most typical one's `topics` and their cosines."""
    summed = (weights[..., None, :] @ matrix.take(top, axis=0))[..., 0, :].astype(float)
    unit = summed / np.sqrt(np.vecdot(summed, summed))[..., None].clip(min=1e-30)
    volumes = volume(unit if settings.unit_length else summed, settings.n_eigenvalues)
    mean, restarts = volumes.mean(), len(volumes)
    typical = np.abs(volumes - mean).argmin()
    return {
        "hem_tr": mean,
        "standard_error": volumes.std(ddof=1) / restarts**0.5 if restarts > 1 else np.nan,
        "topics": words[top[typical, :, :5]].tolist(),
        "overlap": unit[typical] @ unit[typical].T,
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
