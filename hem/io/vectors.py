"""Word vectors from a download, a file or an encoder."""

import re
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray

from hem.errors import InputError, did_you_mean, setting
from hem.io.cache import cache_file
from hem.io.downloads import Download
from hem.io.encoder import MINILM, encode_words, with_revision
from hem.io.simulated_vectors import WORDS, ring_vectors
from hem.io.talk_files import printable
from hem.io.writing import replacing

GLOVE = "glove-wiki-gigaword-300"
GENSIM_DATA = "https://github.com/RaRe-Technologies/gensim-data/releases/download"
PUBLISHED_MD5 = {
    "glove-wiki-gigaword-50": "c289bc5d7f2f02c6dc9f2f9b67641813",
    "glove-wiki-gigaword-100": "40ec481866001177b8cd4cb0df92924f",
    "glove-wiki-gigaword-200": "59652db361b7a87ee73834a6c391dfc1",
    "glove-wiki-gigaword-300": "29e9329ac2241937d55b852e8284e89b",
    "glove-twitter-25": "50db0211d7e7a2dcd362c6b774762793",
    "glove-twitter-50": "c168f18641f8c8a00fe30984c4799b2b",
    "glove-twitter-100": "b04f7bed38756d64cf55b58ce7e97b15",
    "glove-twitter-200": "e52e8392d1860b95d5308a525817d8f9",
    "fasttext-wiki-news-subwords-300": "de2bb3a20c46ce65c9c131e1ad9a77af",
    "word2vec-google-news-300": "a5e5354d40acb95f9ec66d5977d140ef",
    "word2vec-ruscorpora-300": "9bdebdc8ae6d17d20839dd9b5af10bc4",
    "conceptnet-numberbatch-17-06-300": "fd642d457adcd0ea94da0cd21b150847",
}

_FILE_SUFFIXES = (".txt", ".vec", ".bin", ".gz", ".bz2", ".zip", ".w2v", ".kv", ".model")
_LONGEST_WORD = 64  # Bytes. Longer entries are web addresses, and would widen the whole index.
_LONGEST_LINE = 2**18
_PART_OF_SPEECH = re.compile(r"[_|][A-Z]+$")
_OTHER_SOURCES = (
    f"{setting('vectors')} also takes a GloVe or word2vec file, or an encoder such as "
    f"{MINILM.partition('@')[0]}."
)


@dataclass(frozen=True, eq=False)
class WordVectors:
    """Vectors for lower-case words. Supports `word in vectors` and `vectors[word]`.

    They are a matrix with a row for each of some sorted keys or, without those, an encoder.
    """

    name: str
    fingerprint: str = field(default="", repr=False)
    keys: NDArray | None = field(default=None, repr=False)
    matrix: NDArray = field(default_factory=lambda: np.empty(0), repr=False)

    @property
    def example(self) -> str:
        """One of the keys, which shows their form."""
        return "" if self.keys is None else self.keys[len(self.keys) // 2].decode()

    def lookup(self, words: Sequence[str], language: str = "en") -> NDArray[np.float32]:
        """Return a row for each word, which is NaN if the word has no vector."""
        if self.keys is None:
            store = cache_file("vectors", f"{self.fingerprint}.sqlite")
            return encode_words(self.name, words, store)
        prefix = f"/c/{language}/" if self.example.startswith("/c/") else ""  # ConceptNet's keys.
        wanted = np.array([(prefix + word).encode() for word in words], dtype=bytes)
        # Keys of the index's own width, or NumPy would copy the whole index to widen it.
        rows = np.searchsorted(self.keys[:-1], wanted.astype(self.keys.dtype))
        return np.where((self.keys[rows] == wanted)[:, None], self.matrix[rows], np.nan)

    def __contains__(self, word: str) -> bool:
        return not np.isnan(self.lookup([word])).any()

    def __getitem__(self, word: str) -> NDArray[np.float32]:
        if word not in self:
            raise KeyError(word)
        return self.lookup([word])[0]


def load_vectors(name_or_path: Any = GLOVE) -> WordVectors:
    """Return word vectors. gensim reads a file once; later loads map the result into memory.

    Parameters
    ----------
    name_or_path
        A model of gensim-data (the default is the paper's GloVe); a GloVe or word2vec file, as
        text or binary, compressed or not; a Hugging Face encoder, as `owner/name`,
        `owner/name@revision` or a folder; "simulated"; or gensim's `KeyedVectors`.

    Examples
    --------
    >>> vectors = load_vectors("simulated")
    >>> "coral" in vectors, "kumquat" in vectors, vectors["coral"].shape
    (True, False, (48,))
    """
    if isinstance(name_or_path, WordVectors):
        return name_or_path
    if hasattr(name_or_path, "index_to_key"):
        return _in_memory("from gensim", name_or_path.index_to_key, name_or_path.vectors)
    name, path = str(name_or_path), Path(name_or_path).expanduser()
    if name == "simulated":
        return _in_memory(name, WORDS, ring_vectors())
    if path.is_file():
        return _converted(printable(path.name), _version(path), lambda: path)
    if (path / "config.json").is_file():
        return WordVectors(str(path), joblib.hash([*map(_version, sorted(path.iterdir()))]))
    if name in PUBLISHED_MD5:
        return _converted(name, PUBLISHED_MD5[name], lambda: _download(name))
    if isinstance(name_or_path, Path) or name.endswith(_FILE_SUFFIXES):
        raise InputError(f'There is no file of word vectors at "{name}". {_OTHER_SOURCES}')
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+(@[\w.-]+)?", name):
        exact = with_revision(name)
        return WordVectors(exact, joblib.hash(exact))
    raise InputError(
        f'"{name}" is neither a file nor a model of gensim-data.'
        f"{did_you_mean(name, PUBLISHED_MD5)} {_OTHER_SOURCES}"
    )


def _in_memory(name: str, words: Sequence[str | None], matrix: NDArray) -> WordVectors:
    """Sort the words in lower case, and untagged. Of "Paris" and "paris", the first is kept."""
    listed = [word for word in words if word is not None]  # gensim pads for words listed twice.
    if sum(bool(_PART_OF_SPEECH.search(word)) for word in listed) > len(listed) / 2:
        listed = [_PART_OF_SPEECH.sub("", word) for word in listed]
    keys = [word.lower().encode() for word in listed]
    fits = np.flatnonzero([len(key) <= _LONGEST_WORD for key in keys])
    index, first = np.unique([keys[row] for row in fits], return_index=True)
    rows = np.ascontiguousarray(matrix[fits[first]], dtype=np.float32)
    return WordVectors(name, joblib.hash((index, rows)), index, rows)


def _version(path: Path) -> str:
    """Identify a file without reading it, since hashing a gigabyte on each load takes seconds."""
    status = path.stat()
    return joblib.hash(
        f"{path.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    )


def _download(name: str) -> Path:
    url = f"{GENSIM_DATA}/{name}/{name}.gz"
    try:
        return Download("vectors", f"{name}.gz", url, f"md5:{PUBLISHED_MD5[name]}").fetch()
    except InputError as error:
        raise InputError(f"{error} {_OTHER_SOURCES}") from error


def _converted(name: str, key: str, source: Callable[[], Path]) -> WordVectors:
    """Keep plain arrays, since importing gensim would double the time to score one talk."""
    file = cache_file("vectors", f"{key}.joblib")
    with suppress(Exception):  # Missing, or damaged in any way.
        return WordVectors(name, key, *joblib.load(file, mmap_mode="r"))
    table = _read(source())
    with suppress(OSError, InputError), replacing(file) as draft:  # A full cache only costs time.
        joblib.dump((table.keys, table.matrix), draft)
    return WordVectors(name, key, table.keys, table.matrix)


def _read(path: Path) -> WordVectors:
    from gensim import utils
    from gensim.models import KeyedVectors

    place = str(path.resolve())
    try:
        with utils.open(place, "rb") as file:
            first, second = file.readline(_LONGEST_LINE), file.readline(_LONGEST_LINE)
            header = bool(re.fullmatch(rb"(\xef\xbb\xbf)?\d+\s+\d+\s*", first))
            file.seek(0)
            lines = None if header else sum(not line.isspace() for line in file)
        if not first:
            raise ValueError("it is empty")
        read = KeyedVectors.load_word2vec_format(
            place,
            binary=header and not re.fullmatch(rb"\S+(\s+[-+.\deE]+){2,}\s*", second),
            no_header=not header,
            limit=lines,
            encoding="utf-8-sig",
            unicode_errors="replace",
        )
        if read.vector_size < 2 or not len(read):
            raise ValueError("its first line holds no vector")
    except (ValueError, EOFError, OSError, zlib.error) as error:
        raise InputError(
            f"{path} is not a whole GloVe or word2vec file: {str(error)[:120]}. Each line should "
            "be a word and its numbers, between single spaces, in UTF-8. Unpack a zip archive "
            "first, and export a gensim model with save_word2vec_format."
        ) from error
    return _in_memory(path.name, read.index_to_key, read.vectors)
