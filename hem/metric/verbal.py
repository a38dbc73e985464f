"""HEM_tr: the volume that a talk's topics span among word vectors."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Literal, TypeAlias, overload

import pandas as pd

from hem.errors import InputError
from hem.io.vectors import GLOVE, load_vectors
from hem.metric.parallel import in_order
from hem.metric.volume import DETAILS, RESTARTS, Lines, VerbalSettings, fit_talk, score_fits

Transcripts: TypeAlias = Mapping[Any, Lines] | pd.Series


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
    restarts: int = RESTARTS,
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
    texts = (lines for _, lines in transcripts.items())
    fits = in_order(partial(fit_talk, settings=settings), texts, n_jobs)
    rows = list(score_fits(fits, load_vectors(vectors), settings))
    talks = pd.Index(list(transcripts.keys()), name="talk", tupleize_cols=False)
    table = pd.DataFrame(rows, index=talks, columns=DETAILS)
    return table if details else table["hem_tr"].astype(float)
