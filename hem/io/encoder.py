"""Hugging Face encoders, applied to single words."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hem.errors import InputError
from hem.io.cache import cache_file

MINILM = "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
"""The TED edition's encoder, at the revision that it was computed with."""


def with_revision(name: str) -> str:
    """Return `owner/name@commit`. A name alone keeps the commit that it had at its first use."""
    if name in (MINILM, MINILM.partition("@")[0]):
        return MINILM
    model, _, revision = name.partition("@")
    with _hugging_face(name) as (hub, _):
        where = {"revision": revision or None, "cache_dir": cache_file("encoders")}
        config = hub.try_to_load_from_cache(model, "config.json", **where)
        if not isinstance(config, str):
            config = hub.hf_hub_download(model, "config.json", **where)
    return f"{model}@{Path(config).parent.name}"


def encode_words(name: str, words: list[str]) -> NDArray[np.float32]:
    """Return the unit mean of the last layer over each word's pieces, or NaN if one is unknown."""
    tokenizer, network = _load(name)
    import torch

    pieces = tokenizer(words, truncation=True, max_length=32)["input_ids"]
    lengths = torch.tensor([0 if tokenizer.unk_token_id in ids else len(ids) for ids in pieces])
    means = torch.full((len(words), network.config.hidden_size), np.nan)
    # Words of one length need no padding, so a vector does not depend on its batch.
    for length in lengths[lengths > 0].unique():
        for batch in torch.where(lengths == length)[0].split(256):
            states = network(input_ids=torch.tensor([pieces[n] for n in batch])).last_hidden_state
            means[batch] = states.float().mean(dim=1)
    return torch.nn.functional.normalize(means).numpy()


@lru_cache(maxsize=1)
def _load(name: str) -> tuple[Any, Any]:
    model, revision = (name, "main") if Path(name).is_dir() else name.split("@")
    with _hugging_face(name) as (_, transformers):
        where = {"revision": revision, "cache_dir": cache_file("encoders")}
        tokenizer = transformers.AutoTokenizer.from_pretrained(model, **where)
        network = transformers.AutoModel.from_pretrained(model, **where).requires_grad_(False)
    return tokenizer, network.get_encoder() if network.config.is_encoder_decoder else network


@contextmanager
def _hugging_face(name: str) -> Iterator[tuple[Any, Any]]:
    """Yield its two packages, quiet, and turn a failure to load into one message."""
    warnings.filterwarnings("ignore", "IProgress not found")  # Its bars ask a notebook for widgets.
    import huggingface_hub
    import transformers

    huggingface_hub.logging.set_verbosity_error()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield huggingface_hub, transformers
    except (OSError, ValueError) as error:
        raise InputError(
            f'"{name}" is not a file of word vectors, and cannot be loaded as a '
            f"Hugging Face encoder: {str(error).splitlines()[0]}"
        ) from error
