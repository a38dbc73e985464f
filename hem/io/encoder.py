"""Hugging Face encoders. As word vectors, each word is encoded alone, once, and kept."""

import json
import sqlite3
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hem.errors import InputError
from hem.io.cache import cache_file

MINILM = "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
"""The TED edition's encoder, at the revision that it was computed with."""

_BATCH = 256
_MOST_PIECES = 32


def with_revision(name: str) -> str:
    """Return `owner/name@commit`. A name alone keeps the commit that it had at its first use."""
    model, _, revision = name.partition("@")
    if MINILM in (name, f"{name}@{MINILM.partition('@')[2]}"):
        return MINILM
    with _hugging_face(name):
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        where: dict[str, Any] = {"revision": revision or None, "cache_dir": cache_file("encoders")}
        config = try_to_load_from_cache(model, "config.json", **where)
        if not isinstance(config, str):
            config = hf_hub_download(model, "config.json", **where)
    return f"{model}@{Path(config).parent.name}"


def load_encoder(name: str) -> tuple[Any, Any]:
    """Return the tokenizer and the model in a folder, or of `owner/name[@revision]`."""
    model, _, revision = (
        (name, "", "main") if Path(name).is_dir() else with_revision(name).partition("@")
    )
    with _hugging_face(name) as transformers:
        where = {"revision": revision, "cache_dir": cache_file("encoders")}
        tokenizer = transformers.AutoTokenizer.from_pretrained(model, **where)
        network = transformers.AutoModel.from_pretrained(model, **where).eval()
    return tokenizer, network.get_encoder() if network.config.is_encoder_decoder else network


_last_encoder = lru_cache(maxsize=1)(load_encoder)  # Apart, since a caller may change its model.


@contextmanager
def _hugging_face(name: str) -> Iterator[Any]:
    """Yield the transformers package, quiet, and turn a failure to load into one message."""
    with warnings.catch_warnings():  # In a notebook, its progress bars ask for widgets.
        warnings.filterwarnings("ignore", "IProgress not found")
        import tqdm.auto  # noqa: F401
        import transformers
        from huggingface_hub import logging
    logging.set_verbosity_error()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield transformers
    except (OSError, ValueError) as error:
        raise InputError(
            f'"{name}" is not a file of word vectors, and cannot be loaded as a '
            f"Hugging Face encoder: {str(error).splitlines()[0]}"
        ) from error


def encode_words(name: str, words: Sequence[str], store: Path) -> NDArray[np.float32]:
    """Return the mean of an encoder's last layer over each word's pieces, at unit length.

    The model is loaded only when a word is not in the store yet. A word with a piece that the
    model does not know has NaN.
    """
    if not words:
        return np.empty((0, 0), np.float32)
    query = "select word, vector from vectors where word in (select value from json_each(?))"
    known = dict(_ask(store, query, [[json.dumps(list(words))]]))
    for batch in _encode(name, sorted(set(words) - set(known))):
        _ask(store, "insert or ignore into vectors values (?, ?)", list(batch.items()))
        known |= batch
    joined = bytearray().join(known[word] for word in words)
    return np.frombuffer(joined, np.float32).reshape(len(words), -1)


def _ask(store: Path, statement: str, rows: Sequence[Sequence[object]]) -> list[Any]:
    """SQLite, because the vocabulary grows, and several runs may add to it at once."""
    try:
        with closing(sqlite3.connect(store, timeout=120)) as database, database:
            database.execute(f"pragma mmap_size = {2**30}")
            database.execute("create table if not exists vectors (word text primary key, vector)")
            return [found for row in rows for found in database.execute(statement, row)]
    except sqlite3.OperationalError:  # Full, read-only or busy.
        return []
    except sqlite3.DatabaseError:  # Damaged.
        with suppress(OSError):
            store.unlink()
        return []


def _encode(name: str, words: list[str]) -> Iterator[dict[str, bytes]]:
    if not words:
        return
    tokenizer, model = _last_encoder(name)
    import torch

    # Words of one length need no padding, so a vector does not depend on its batch.
    by_length = defaultdict(list)
    pieces = tokenizer(words, truncation=True, max_length=_MOST_PIECES)["input_ids"]
    for word, ids in zip(words, pieces, strict=True):
        by_length[len(ids)].append((word, ids))
    for alike in by_length.values():
        for start in range(0, len(alike), _BATCH):
            batch, batch_ids = zip(*alike[start : start + _BATCH], strict=True)
            with torch.inference_mode():
                states = model(input_ids=torch.tensor(batch_ids)).last_hidden_state
            rows = torch.nn.functional.normalize(states.float().mean(dim=1)).numpy()
            rows[[tokenizer.unk_token_id in ids for ids in batch_ids]] = np.nan
            yield {word: row.tobytes() for word, row in zip(batch, rows, strict=True)}
