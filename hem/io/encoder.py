"""A Hugging Face encoder as word vectors: each word is encoded alone, once, and kept."""

import json
import sqlite3
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hem.errors import InputError
from hem.io.cache import cache_dir
from hem.io.vectors import WordVectors

_BATCH = 256
_MOST_PIECES = 32


class Encoder(WordVectors):
    """The mean of a model's last layer over a word's pieces, at unit length.

    The model is loaded only when a word is not in the cache yet. A word with a piece that the
    model does not know has no vector.
    """

    def prepare(self, words: Iterable[str]) -> None:
        self.lookup(list(set(words)))

    def lookup(self, words: Sequence[str]) -> NDArray[np.float32]:
        if not words:
            return np.empty((0, 0), np.float32)
        # SQLite, because the vocabulary grows, and several runs may add to it at once.
        path = cache_dir("vectors") / f"{self.fingerprint}.sqlite"
        with closing(sqlite3.connect(path, timeout=120)) as store:
            store.execute(f"pragma mmap_size = {2**30}")
            store.execute("create table if not exists vectors (word text primary key, vector blob)")
            query = (
                "select word, vector from vectors where word in (select value from json_each(?))"
            )
            known = dict(store.execute(query, [json.dumps(list(words))]))
            for batch in self._encode(sorted(set(words) - set(known))):
                with store:
                    store.executemany("insert or ignore into vectors values (?, ?)", batch.items())
                known |= batch
        joined = bytearray().join(known[word] for word in words)
        return np.frombuffer(joined, np.float32).reshape(len(words), -1)

    @cached_property
    def parts(self) -> tuple[Any, Any]:
        """The tokenizer and the model."""
        try:
            with warnings.catch_warnings():  # In a notebook, its progress bars ask for widgets.
                warnings.filterwarnings("ignore", "IProgress not found")
                import huggingface_hub
                import tqdm.auto  # noqa: F401
                import transformers
        except ImportError as error:
            raise InputError(
                f"The encoder {self.name} needs the transformers package. "
                'In the project\'s folder, run: pip install ".[transformers]"'
            ) from error
        huggingface_hub.logging.set_verbosity_error()
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(self.name)
            model = transformers.AutoModel.from_pretrained(self.name).eval()
        except (OSError, ValueError) as error:
            raise InputError(
                f'"{self.name}" is not a file of word vectors, and cannot be loaded as a '
                f"Hugging Face encoder: {str(error).splitlines()[0]}"
            ) from error
        return tokenizer, model.get_encoder() if model.config.is_encoder_decoder else model

    def _encode(self, words: list[str]) -> Iterator[dict[str, bytes]]:
        if not words:
            return
        tokenizer, model = self.parts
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
