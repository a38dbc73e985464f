"""The paper's verbal input to its model: a doc2vec vector for each transcript."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from gensim.models.doc2vec import Doc2Vec, TaggedDocument

from hem.metric.words import content_words

_LONGEST_DOCUMENT = 10_000  # gensim ignores the rest of a longer one, unless it comes in parts.


def doc2vec(
    transcripts: Mapping[str, Sequence[str]],
    *,
    dimensions: int = 200,
    language: str = "en",
    random_state: int = 0,
) -> pd.DataFrame:
    """Return a row for each transcript that has content words, trained on these transcripts alone.

    Examples
    --------
    >>> doc2vec({"a": ["coral oceans"], "b": ["violin music"], "c": ["so"]}).shape
    (2, 200)
    """
    words = {talk: content_words(lines, language) for talk, lines in transcripts.items()}
    talks = [talk for talk, found in words.items() if found]
    documents = [
        TaggedDocument(words[talk][start : start + _LONGEST_DOCUMENT], [tag])
        for tag, talk in enumerate(talks)
        for start in range(0, len(words[talk]), _LONGEST_DOCUMENT)
    ]
    vectors = np.empty((0, dimensions))
    if documents:
        # One worker, since several threads make the result differ from run to run.
        options = {"dm": 0, "min_count": 1, "epochs": 10, "workers": 1, "seed": random_state}
        vectors = Doc2Vec(documents, vector_size=dimensions, **options).dv.vectors
    return pd.DataFrame(vectors, index=pd.Index(talks, name="talk"))
