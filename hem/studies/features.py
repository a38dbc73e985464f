"""What the models are told about a talk. Nothing here comes from its ratings."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from hem.datasets.talks import Talks
from hem.groups import group_key
from hem.io.cache import cached
from hem.models.base import MAX_DEVIATIONS
from hem.models.blend import Categories
from hem.studies.scoring import document_vectors, gesture_eigenvalues

BLOCKS = {
    "doc2vec": "doc2vec",
    "gestures": "gesture eigenvalues",
    "views": "views",
    "keywords": "keywords",
    "covariates": "covariates",
    "hem": "HEM",
    "tfidf": "TF-IDF",
    "words": "word counts",
    "marks": "style marks",
}
"""Every block of features, and what a reader calls it."""

VOCABULARY = 2000
_SEPARATE_COVARIATES = 8
_MARKS = (
    *(r"\(laughter", r"\(applause", r"\?", "!", r"\.", ",", '"', r"\d+", "--"),
    *(r"\bi\b", r"\byou\b", r"\bwe\b"),
)
_STANDARDISED = {"gestures", "views", "covariates", "hem", "marks"}
_COUNTED = {"keywords", "words", "tfidf"}


def paper_inputs(talks: Talks) -> pd.DataFrame:
    """Return the paper's input: doc2vec, gesture eigenvalues, views and the attributes.

    A block that the dataset lacks is left out. A talk that lacks one has NaN there.
    """
    blocks = {
        "doc2vec": document_vectors(talks),
        "gesture eigenvalues": gesture_eigenvalues(talks),
        "views": talks.table.filter(["views"]),
        "attributes": pd.get_dummies(talks.table[list(talks.attributes)]),
    }
    present = {name: block for name, block in blocks.items() if block is not None}
    inputs = pd.concat(present, axis=1).reindex(talks.table.index).astype(float)
    return inputs.dropna(axis=1, how="all")


def filled(values: NDArray, train: NDArray) -> NDArray:
    """Return the columns centred on the training rows, with 0 for what is missing."""
    known = ~np.isnan(values[train])
    means = np.nansum(values[train], axis=0) / known.sum(axis=0).clip(min=1)
    centred = values - means.astype(values.dtype)
    return np.where(np.isnan(centred) | ~known.any(axis=0), 0, centred)


def _numbers(table: pd.DataFrame) -> NDArray:
    """Return categories as columns of 0 and 1, and sizes on a log scale."""
    numbers = Categories(table).encode(table)
    return np.where((numbers < 0).any(axis=0), numbers, np.log1p(np.abs(numbers)))


def _counts(documents: Iterable[str], **options: Any) -> Any:
    try:
        return CountVectorizer(dtype=np.float32, **options).fit_transform(documents)
    except ValueError:  # No document has a word.
        return np.empty((0, 0))


def _keywords(cell: str) -> set[str]:
    return {group_key(word) for word in cell.split(";")} - {""}


def _marks(texts: Mapping[str, str]) -> pd.DataFrame:
    """Return the root of each mark's rate per character."""
    rates = {
        talk: [len(re.findall(mark, text)) / max(len(text), 1) for mark in _MARKS]
        for talk, text in texts.items()
    }
    return pd.DataFrame.from_dict(rates, orient="index") ** 0.5


@cached
def _text_blocks(talks: Talks) -> dict[str, Any]:
    texts = {talk: " ".join(lines).casefold() for talk, lines in talks.transcripts().items()}
    counts = _counts(texts.get(talk, "") for talk in talks.table.index)
    marks = _marks(texts)
    return {"doc2vec": document_vectors(talks), "tfidf": counts, "words": counts, "marks": marks}


class Features:
    """Everything that is known about the talks apart from their ratings and groups, in blocks.

    A talk that lacks a block, such as one with no transcript, gets the training mean there.
    `text=False` leaves out what comes from transcripts and recordings.

    Attributes
    ----------
    blocks : dict
        Those of `BLOCKS` that this dataset has, unscaled.
    """

    def __init__(self, talks: Talks, *, text: bool = True) -> None:
        table = talks.table
        covariates = _numbers(table[[name for name in talks.covariates if name != "views"]])
        if {"words", "length"} <= set(talks.covariates):
            pace = table["words"] / table["length"].where(table["length"] > 0)
            covariates = np.column_stack([covariates, pace])
        found: dict[str, Any] = {
            "views": _numbers(table.filter(["views"])),
            "covariates": covariates,
            "hem": talks.hem,
        }
        if "keywords" in table:
            found["keywords"] = _counts(table["keywords"].fillna(""), analyzer=_keywords)
        if text and talks.transcripts():
            found |= _text_blocks(talks)
        if text:
            found["gestures"] = gesture_eigenvalues(talks)
        self.rows, self.blocks = len(table), {}
        for name in BLOCKS:
            block = found.get(name)
            if isinstance(block, pd.DataFrame):
                block = block.reindex(table.index).to_numpy(dtype=float)
            if block is not None and block.size:
                self.blocks[name] = block
        self.blocks = self.blocks or {"covariates": np.zeros((self.rows, 1))}

    def matrix(
        self, train: NDArray, names: Iterable[str] = BLOCKS
    ) -> tuple[NDArray, NDArray[np.str_]]:
        """Return every talk's features, and each column's block for `ParityClassifier(blocks=)`.

        Vocabularies, means and spreads come from the `train` rows alone. A few covariates are a
        block each, so that each can get its own weight.
        """
        parts = {name: self._centred(name, train) for name in names if name in self.blocks}
        parts = parts or {"nothing": np.zeros((self.rows, 1))}
        blocks = []
        for name, part in parts.items():
            apart = name == "covariates" and part.shape[1] <= _SEPARATE_COVARIATES
            blocks += [f"{name}: {n + 1}" if apart else name for n in range(part.shape[1])]
        return np.hstack(list(parts.values()), dtype=np.float32), np.array(blocks)

    def _centred(self, name: str, train: NDArray) -> NDArray:
        values = self._weighted(name, train) if name in _COUNTED else self.blocks[name]
        values = filled(values, train)
        if name not in _STANDARDISED:
            return values
        spread = values[train].std(axis=0)
        values = values / np.where(spread > 1e-10, spread, np.inf)
        return values.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)

    def _weighted(self, name: str, train: NDArray) -> NDArray:
        """Return the training rows' commonest terms, on a log scale and at unit length."""
        counts = self.blocks[name]
        uses = np.asarray(counts[train].sum(axis=0)).ravel()
        commonest = np.argsort(-uses, kind="stable")[: min(VOCABULARY, max((uses > 1).sum(), 1))]
        empty = counts.getnnz(axis=1) == 0
        counts = counts[:, commonest]
        weighting = TfidfTransformer(sublinear_tf=True, use_idf=name == "tfidf")
        values = weighting.fit(counts[train]).transform(counts).toarray()
        values[empty] = np.nan
        return values
