"""HEM_tr: the volume that a talk's topics span among word vectors."""

import signal
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Literal, TypeAlias, overload

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, parallel_config
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from hem.errors import InputError
from hem.io.vectors import GLOVE, WordVectors, load_vectors
from hem.metric.result import Row
from hem.metric.topics import PASSAGE_WORDS, fit_topics
from hem.metric.words import content_of, language_code, spoken_words
from hem.wording import count

MIN_COVERAGE = 0.6
MAX_CONTENT_WORDS = 100_000
_LARGEST_BATCH = 128

Transcripts: TypeAlias = Mapping[Any, str | Sequence[str]] | pd.Series
_Read: TypeAlias = Callable[[Any], Row]


@dataclass(frozen=True)
class VerbalSettings:
    """How HEM_tr is computed. `n_topics`, `n_words` and `n_eigenvalues` are the paper's K, n, k."""

    n_topics: int = 10
    n_words: int = 10
    n_eigenvalues: int = 5
    restarts: int = 20  #: Fits to average. Four times as many halve the standard error.
    unit_length: bool = True  #: Scale each topic's vector to length 1, as the authors' code does.
    language: str = "en"  #: A code such as "de", which selects lemmas and function words.
    random_state: int = 0

    def __post_init__(self) -> None:
        for name in ("n_topics", "n_words", "n_eigenvalues", "restarts"):
            value = getattr(self, name)
            if not isinstance(value, int | np.integer) or not 1 <= value <= 1000:
                raise InputError(f"{name} must be a whole number from 1 to 1,000, not {value!r}.")
        if self.n_eigenvalues > self.n_topics:
            wanted = f"{self.n_eigenvalues} eigenvalues need as many topics, not {self.n_topics}"
            raise InputError(f"{wanted}. Ask for more topics, or for fewer eigenvalues.")
        if not isinstance(self.random_state, int | np.integer) or self.random_state < 0:
            raise InputError(f"The seed must be a whole number from 0, not {self.random_state!r}.")
        language_code(self.language)


@overload
def verbal_heterogeneity(
    transcripts: Transcripts, vectors: Any = ..., *, details: Literal[True], **settings: Any
) -> pd.DataFrame: ...
@overload
def verbal_heterogeneity(
    transcripts: Transcripts, vectors: Any = ..., *, details: Literal[False] = ..., **settings: Any
) -> pd.Series: ...
def verbal_heterogeneity(
    transcripts: Transcripts,
    vectors: Any = GLOVE,
    *,
    n_jobs: int = 1,
    details: bool = False,
    **settings: Any,
) -> pd.Series | pd.DataFrame:
    """Return a Series of HEM_tr, given each talk's id → its lines or its whole text.

    LDA finds K topics within the talk. A topic's vector Tᵢ is the sum of the vectors of its n
    likeliest words, weighted by their probabilities. HEM_tr is the product of the k largest
    eigenvalues of T Tᵀ, averaged over several fits. It does not depend on the other talks.

    `vectors` are what `load_vectors` takes or returns, and `settings` those of `VerbalSettings`.
    `details` gives a frame with `hem_tr`, `standard_error`, `words`, `content_words`, `coverage`
    and the `reason` for a NaN.

    Examples
    --------
    >>> from hem.datasets.simulated_raw import transcript
    >>> verbal_heterogeneity({"narrow": transcript(0), "wide": transcript(1)}, "simulated").idxmax()
    'wide'
    """
    if not isinstance(transcripts, Mapping | pd.Series):
        raise InputError('transcripts should map each talk to its lines, as in {"a": lines}.')
    verbal, vectors = VerbalSettings(**settings), load_vectors(vectors)
    texts = transcripts if isinstance(transcripts, pd.Series) else transcripts.values()
    rows = score_each(partial(count_words, settings=verbal), texts, vectors, verbal, n_jobs)
    talks = pd.Index(list(transcripts.keys()), name="talk", tupleize_cols=False)
    columns = ["hem_tr", "standard_error", "words", "content_words", "coverage", "reason"]
    table = pd.DataFrame(list(rows), talks, columns)
    return table if details else table["hem_tr"].astype(float)


def score_each(
    read: _Read, talks: Collection, vectors: Any, settings: VerbalSettings, n_jobs: int
) -> Iterator[Row]:
    """Read and fit the talks in workers. The vectors, which may be a large model, stay here."""
    size = _LARGEST_BATCH if n_jobs == 1 else min(len(talks) // 64 + 1, _LARGEST_BATCH)
    remaining = iter(talks)
    batches = (list(islice(remaining, size)) for _ in range(0, len(talks), size))
    tasks = (delayed(_fitted)(read, batch, settings) for batch in batches)
    # Workers ignore Ctrl-C. Their parent ends them, without a traceback each.
    deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    warnings.filterwarnings("ignore", ".*adjusting the input task iterator")  # Work is cancelled.
    # One thread a process, since MKL's last digits depend on their number.
    with threadpool_limits(1), parallel_config("loky", inner_max_num_threads=1, **deaf):
        for batch in Parallel(n_jobs, return_as="generator")(tasks):
            if fitted := [row for row in batch if "fit" in row]:
                vectors = load_vectors(vectors)  # Only now, since the default is a download.
                add_volumes(fitted, vectors, settings)
            yield from batch


def _fitted(read: _Read, talks: list, settings: VerbalSettings) -> list[Row]:
    rows = list(map(read, talks))  # All first, as a fit pushes lemmas out of the processor's cache.
    sizes = settings.n_topics, settings.n_words, settings.restarts
    for row in rows:
        if "numbers" in row:
            row["fit"] = fit_topics(row["numbers"], *sizes, settings.random_state)
    return rows


def count_words(text: Any, settings: VerbalSettings) -> Row:
    """Return a text's numbers of words, and its content words or the reason not to fit them."""
    if not isinstance(text, Iterable):  # A blank cell in a column of texts.
        return Row(words=0, content_words=0, reason="no transcript")
    spoken = spoken_words(text)
    words = content_of(spoken, settings.language)
    numbers, vocabulary = pd.factorize(np.array(words, dtype=object))
    row = Row(words=len(spoken), content_words=len(words), reason="")
    needed = settings.n_topics * PASSAGE_WORDS
    distinct_needed = max(settings.n_words, settings.n_eigenvalues)
    if len(words) < needed:
        found = count(len(words), "content word")
        row["reason"] = f"too short: {found}, and the topics need {needed}"
    elif len(vocabulary) < distinct_needed:
        found = count(len(vocabulary), "distinct content word")
        row["reason"] = f"too repetitive: {found}, and the topics need {distinct_needed}"
    elif len(words) > MAX_CONTENT_WORDS:
        row["reason"] = f"too long: over {MAX_CONTENT_WORDS:,} content words; split it"
    else:
        row |= Row(vocabulary=vocabulary, numbers=numbers)
    return row


def add_volumes(rows: Sequence[Row], vectors: WordVectors, settings: VerbalSettings) -> None:
    """Replace each row's fit by its HEM_tr. An encoder is faster on many talks' words at once."""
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
    places = np.split(codes, np.cumsum(list(map(len, vocabularies)))[:-1])
    for row, own in zip(rows, places, strict=True):
        top, weights = row.pop("fit")
        row |= Row(vectors=vectors.name, coverage=covered[own[row.pop("numbers")]].mean())
        if row["coverage"] >= MIN_COVERAGE:
            row |= _volumes(words[own[top]], matrix.take(own[top], axis=0), weights, settings)
        else:
            row["reason"] = (
                f"the vectors {vectors.name} cover {row['coverage']:.0%} of its content words, "
                f"under {MIN_COVERAGE:.0%}; use vectors for its language, with keys that are "
                f'plain words (one of theirs is "{vectors.example}")'
            )


def _volumes(words: NDArray, vectors: NDArray, weights: NDArray, settings: VerbalSettings) -> Row:
    """Return the mean over the fits, given arrays that are shaped (fits, topics, top words, …)."""
    summed = (weights[..., None, :] @ vectors)[..., 0, :].astype(float)
    unit = summed / np.sqrt(np.vecdot(summed, summed))[..., None].clip(min=1e-30)
    topics = unit if settings.unit_length else summed
    eigenvalues = np.linalg.eigvalsh(topics @ topics.mT)
    volumes = eigenvalues[:, -settings.n_eigenvalues :].clip(min=0).prod(axis=1)
    typical = np.abs(volumes - volumes.mean()).argmin()
    return Row(
        hem_tr=volumes.mean(),
        standard_error=volumes.std(ddof=1) / len(volumes) ** 0.5 if len(volumes) > 1 else np.nan,
        topics=words[typical, :, :5].tolist(),
        topic_distances=1 - unit[typical] @ unit[typical].T,
    )
