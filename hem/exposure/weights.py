"""How much attention each position in a list gets."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from hem.errors import InputError, did_you_mean

MAX_LENGTH = 10_000
"""The deepest position that a log may hold."""

PATIENCE = 0.85
SCHEMES = ("linear", "logarithmic", "geometric", "uniform")

Weights = str | Sequence[float] | np.ndarray | Callable[[np.ndarray], np.ndarray]


def position_weights(weights: Weights, length: int) -> np.ndarray:
    """Return the weight of each position p = 0, …, N − 1 in lists of length N.

    Parameters
    ----------
    weights
        ``"linear"`` is N − p, ``"logarithmic"`` 1 / log2(p + 2), ``"geometric"`` 0.85^p
        (``"geometric:0.7"`` for another patience) and ``"uniform"`` 1. Your own weights are a
        sequence, a text such as ``"5,3,1"`` (later positions weigh 0), or a function of p.
    length
        N.

    Examples
    --------
    >>> position_weights("linear", 3), position_weights("geometric:0.5", 3)
    (array([3., 2., 1.]), array([1.  , 0.5 , 0.25]))
    """
    positions = np.arange(length)
    if isinstance(weights, str):
        weights = _named(weights, positions)
    given = np.asarray(weights(positions) if callable(weights) else weights, dtype=float)
    if given.ndim != 1 or not np.isfinite(given).all() or (given < 0).any():
        raise InputError("The weights must be one finite number of 0 or more for each position.")
    if not given[:length].any():
        raise InputError("The weights are all 0. Give some position a weight above 0.")
    return np.pad(given[:length], (0, max(length - len(given), 0)))


def _named(text: str, positions: np.ndarray) -> np.ndarray:
    name = text.strip().lower()
    if name == "linear":
        return len(positions) - positions
    if name in ("logarithmic", "log"):
        return 1 / np.log2(positions + 2)
    if name == "uniform":
        return np.ones(len(positions))
    if name == "geometric":
        return PATIENCE**positions
    try:
        numbers = np.array(name.removeprefix("geometric:").split(","), dtype=float)
    except ValueError:
        raise InputError(
            f'There are no weights called "{text}". Choose {", ".join(SCHEMES)}, geometric:0.7 '
            f"or numbers such as 5,3,1.{did_you_mean(name, SCHEMES)}"
        ) from None
    if not name.startswith("geometric:"):
        return numbers
    if len(numbers) != 1 or not 0 < numbers[0] <= 1:
        raise InputError(f'In "{text}", the patience must be above 0 and at most 1, such as 0.7.')
    return numbers[0] ** positions


def positions_of(ranks: np.ndarray, source: str) -> np.ndarray:
    """Return positions from 0. Ranks start at 0 if the log has a 0, and else at 1."""
    if not len(ranks):
        raise InputError(f"{source} has no recommendations.")
    wrong = (ranks < 0) | (ranks > MAX_LENGTH) | (ranks != np.round(ranks))
    if wrong.any():
        rank = ranks[wrong][0]
        raise InputError(
            f"{source} has {'a blank rank' if pd.isna(rank) else f'the rank {rank:.12g}'}. "
            f"A rank is a place in a list: a whole number from 0 or 1 up to {MAX_LENGTH:,}."
        )
    return ranks.astype(np.int64) - min(int(ranks.min()), 1)


def list_length(positions: np.ndarray, top: int | None) -> int:
    """Return N: `top` if it is given, and else the deepest position in the log."""
    if top is None:
        return int(positions.max()) + 1
    if not 1 <= top <= MAX_LENGTH or top != int(top):
        raise InputError(f"--top must be a whole number from 1 to {MAX_LENGTH:,}, not {top}.")
    if top <= positions.min():
        raise InputError(f"The log has no row in the first {top} places. Raise --top.")
    return int(top)
