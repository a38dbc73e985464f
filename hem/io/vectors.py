"""Word vectors from a download, a file or an encoder, converted once and then memory-mapped."""

import codecs
import hashlib
import re
import socket
import sys
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stdout
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hem.errors import InputError, did_you_mean
from hem.io.cache import cache_dir, replacing
from hem.io.simulated_vectors import WORDS, ring_vectors

GLOVE = "glove-wiki-gigaword-300"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"

_FILE_SUFFIXES = (".txt", ".vec", ".bin", ".gz", ".bz2", ".zip", ".w2v", ".kv", ".model")
_LONGEST_WORD = 64  # Bytes. Longer entries are web addresses, and would widen the whole index.
_LONGEST_LINE = 2**18
_SILENT_SECONDS = 20
_OTHER_SOURCES = f"--vectors also takes a GloVe or word2vec file, or an encoder such as {MINILM}."


class WordVectors(ABC):
    """Vectors for lower-case words. Supports `word in vectors` and `vectors[word]`."""

    def __init__(self, name: str, fingerprint: str) -> None:
        self.name, self._fingerprint = name, fingerprint

    @property
    def fingerprint(self) -> str:
        """What identifies these vectors in the cache."""
        return self._fingerprint

    @abstractmethod
    def lookup(self, words: Sequence[str]) -> NDArray[np.float32]:
        """Return a row for each word, which is NaN if the word has no vector."""

    def prepare(self, words: Iterable[str]) -> None:  # noqa: B027
        """Get ready to look these words up. Only an encoder has anything to do."""

    def __contains__(self, word: str) -> bool:
        return not np.isnan(self.lookup([word])).any()

    def __getitem__(self, word: str) -> NDArray[np.float32]:
        if word not in self:
            raise KeyError(word)
        return self.lookup([word])[0]

    def __repr__(self) -> str:
        return f"<word vectors: {self.name}>"


class VectorTable(WordVectors):
    """A fixed vocabulary: sorted words, and a matrix with a row for each."""

    def __init__(self, name: str, fingerprint: str, words: NDArray, matrix: NDArray) -> None:
        super().__init__(name, fingerprint)
        self.words, self.matrix = words, matrix

    @classmethod
    def of(cls, name: str, words: Sequence[str], matrix: NDArray) -> "VectorTable":
        """Index words by lower case. Of "Paris" and "paris", the one listed first is kept."""
        keys = [word.lower().encode() for word in words]
        fits = np.flatnonzero([len(key) <= _LONGEST_WORD for key in keys])
        index, first = np.unique([keys[row] for row in fits], return_index=True)
        rows = np.ascontiguousarray(matrix[fits[first]], dtype=np.float32)
        digest = hashlib.sha256(index.tobytes())
        digest.update(rows.data)
        return cls(name, digest.hexdigest(), index, rows)

    def lookup(self, words: Sequence[str]) -> NDArray[np.float32]:
        keys = np.array([word.encode() for word in words], dtype=bytes)
        # Keys of the index's own width, or NumPy would copy the whole index to widen it.
        rows = np.searchsorted(self.words, keys.astype(self.words.dtype))
        rows = rows.clip(max=len(self.words) - 1)
        found = np.array(self.matrix[rows])
        found[self.words[rows] != keys] = np.nan
        return found


def load_vectors(name_or_path: Any = GLOVE) -> WordVectors:
    """Return word vectors. The first load converts them; later ones map the cache into memory.

    Parameters
    ----------
    name_or_path
        A name in gensim's downloader (the default is the paper's GloVe); a GloVe or word2vec
        file, as text or binary, compressed or not; a Hugging Face encoder, as `owner/name` or
        a folder; "simulated"; or gensim's `KeyedVectors`.

    Examples
    --------
    >>> vectors = load_vectors("simulated")
    >>> "coral" in vectors, "kumquat" in vectors, vectors["coral"].shape
    (True, False, (48,))
    """
    if isinstance(name_or_path, WordVectors):
        return name_or_path
    if hasattr(name_or_path, "index_to_key"):
        return VectorTable.of("from gensim", name_or_path.index_to_key, name_or_path.vectors)
    name, path = str(name_or_path), Path(name_or_path).expanduser()
    if name == "simulated":
        return VectorTable.of(name, WORDS, ring_vectors())
    if path.is_file():
        return _converted(path.name, _version(path), lambda: path)
    local_encoder = (path / "config.json").is_file()
    looks_like_file = isinstance(name_or_path, Path) or name.endswith(_FILE_SUFFIXES)
    if local_encoder or (re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) and not looks_like_file):
        from hem.io.encoder import Encoder

        if local_encoder:
            return Encoder(str(path), _digest(*map(_version, sorted(path.iterdir()))))
        return Encoder(name, _digest(name))
    if looks_like_file or not re.fullmatch(r"[\w.-]+", name):
        raise InputError(f'There is no file of word vectors at "{name}". {_OTHER_SOURCES}')
    return _converted(name, _digest(name), lambda: _download(name))


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def _version(path: Path) -> str:
    """Identify a file without reading it, since hashing a gigabyte on each load takes seconds."""
    status = path.stat()
    return _digest(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _converted(name: str, key: str, source: Callable[[], Path]) -> VectorTable:
    files = [cache_dir("vectors") / f"{key}-{part}.npy" for part in ("words", "matrix")]
    if not all(file.exists() for file in files):
        table = _parse(source())
        for file, array in zip(files, (table.words, table.matrix), strict=True):
            with replacing(file) as draft:
                np.save(draft, array)
    return VectorTable(name, key, *(np.load(file, mmap_mode="r") for file in files))


def _parse(path: Path) -> VectorTable:
    from gensim.utils import open as open_unpacking

    try:
        with open_unpacking(str(path.resolve()), "rb") as file:
            first = file.readline(_LONGEST_LINE).removeprefix(codecs.BOM_UTF8)
            second = file.readline(_LONGEST_LINE)
            header = re.fullmatch(rb"(\d+)\s+(\d+)\s*", first)
            if header and not re.fullmatch(rb"\S+(\s+[-+.\deE]+){2,}\s*", second):
                words, matrix = _binary(path)
            else:
                words, matrix = _text(chain([b"" if header else first, second], file))
        if header and len(matrix) < int(header[1]):
            raise ValueError(f"it ends after {len(matrix):,} of {int(header[1]):,} words")
    except (ValueError, EOFError, OSError, zlib.error) as error:
        raise InputError(
            f"{path} is not a whole GloVe or word2vec file: {str(error)[:120]}. Each line should "
            "be a word and its numbers, in UTF-8. Unpack a zip archive first, and export a gensim "
            "model with save_word2vec_format."
        ) from error
    return VectorTable.of(path.name, words, matrix)


def _binary(path: Path) -> tuple[list[str], NDArray]:
    from gensim.models import KeyedVectors

    read = KeyedVectors.load_word2vec_format(path.resolve(), binary=True, unicode_errors="replace")
    # gensim leaves an empty slot for each word that is listed twice.
    return [word for word in read.index_to_key if word is not None], read.vectors


def _text(lines: Iterable[bytes]) -> tuple[list[str], NDArray]:
    """Split from the right: GloVe's 840B file has words with spaces, which gensim refuses."""
    words, rows, size = [], bytearray(), 0
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        size = size or len(line.split()) - 1
        word, *fields = line.rsplit(None, size)
        try:
            rows += np.array(fields, np.float32).reshape(size or 2).tobytes()
        except ValueError:
            raise ValueError(f"line {number} is not a word and {size or 'its'} numbers") from None
        words.append(word.decode(errors="replace").strip())
    if not words:
        raise ValueError("it is empty")
    return words, np.frombuffer(rows, np.float32).reshape(-1, size)


def _download(name: str) -> Path:
    from gensim import downloader

    patience = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_SILENT_SECONDS)  # gensim sets none, and would wait for ever.
    try:
        known = downloader.info()["models"]
        if name in known:
            with redirect_stdout(sys.stderr):  # gensim draws its progress bar among the results.
                return Path(downloader.load(name, return_path=True))
    except Exception as error:  # A wrong checksum is a bare Exception there.
        # With no network, gensim complains of its own missing list of models.
        cause = "the list of models is out of reach" if "local cache" in str(error) else error
        raise InputError(
            f'Cannot download the word vectors "{name}": {cause}. Connect to the internet and '
            f"try again. {_OTHER_SOURCES}"
        ) from error
    finally:
        socket.setdefaulttimeout(patience)
    raise InputError(
        f'"{name}" is neither a file nor a model in gensim\'s downloader.'
        f"{did_you_mean(name, known)} {_OTHER_SOURCES}"
    )
