"""A sentence encoder's view of each transcript, at a bounded cost."""

from typing import Any

import joblib
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hem.datasets.talks import Talks
from hem.io.cache import cache_dir, replacing
from hem.io.vectors import MINILM

PASSAGES = 12
PASSAGE_WORDS = 50
_PASSAGE_PIECES = 64


def passages(lines: list[str]) -> list[str]:
    """Return evenly spaced passages of a transcript, from its first words to its last.

    Examples
    --------
    >>> found = passages([str(number) for number in range(1000)])
    >>> len(found), found[0].split()[0], found[-1].split()[-1]
    (12, '0', '999')
    """
    words = " ".join(lines).split()
    starts = np.unique(np.linspace(0, max(len(words) - PASSAGE_WORDS, 0), PASSAGES).astype(int))
    return [" ".join(words[start : start + PASSAGE_WORDS]) for start in starts]


def _direction(texts: list[str], tokenizer: Any, model: Any) -> NDArray:
    import torch

    batch = tokenizer(
        texts, padding=True, truncation=True, max_length=_PASSAGE_PIECES, return_tensors="pt"
    )
    with torch.inference_mode():
        states = model(**batch).last_hidden_state.float() * batch["attention_mask"][..., None]
    unit = torch.nn.functional.normalize
    return unit(unit(states.sum(dim=1)).mean(dim=0), dim=0).numpy()


def encoded_transcripts(talks: Talks, encoder: str = MINILM) -> pd.DataFrame:
    """Return the mean direction of each transcript's passages under a sentence encoder.

    This takes minutes, so the result is kept by the passages' content, and outlives the code.
    """
    texts = {talk: passages(lines) for talk, lines in talks.transcripts().items()}
    path = cache_dir("passages") / f"{joblib.hash(repr((encoder, _PASSAGE_PIECES, texts)))}.npy"
    if not path.exists():
        import torch

        from hem.io.encoder import Encoder

        tokenizer, model = Encoder(encoder, "").parts
        # Half precision is several times faster where the processor has it, and slower elsewhere.
        if getattr(torch.cpu, "_is_avx512_bf16_supported", bool)():
            model = model.to(torch.bfloat16)
        with replacing(path) as draft:
            np.save(draft, [_direction(found, tokenizer, model) for found in texts.values()])
    return pd.DataFrame(np.load(path), index=list(texts))
