"""A small vocabulary with made-up vectors, so that everything can run without a download."""

import numpy as np
from numpy.typing import NDArray

from hem.io.resources import resource

WORDS = tuple(resource("data/simulated_words.txt").read_text("utf-8").split())
"""Their themes form a ring: each is close in meaning to the ones before and after it."""


def ring_vectors() -> NDArray[np.float32]:
    """Return 48 numbers for each of `WORDS`. The further apart on the ring, the less alike."""
    frequency = np.arange(24)
    amplitude = np.exp(-frequency / 4)
    waves = np.outer(2 * np.pi * np.arange(len(WORDS)) / len(WORDS), frequency)
    smooth = np.hstack([amplitude * np.cos(waves), amplitude * np.sin(waves)])
    own_meaning = np.random.default_rng(0).normal(scale=0.06, size=smooth.shape)
    return (smooth + own_meaning).astype(np.float32)
