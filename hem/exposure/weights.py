"""How much attention each position in a list gets."""

from collections.abc import Callable, Sequence

import numpy as np

from hem.errors import InputError, did_you_mean, setting
from hem.exposure.inputs import MAX_RANK, RANK, TIMES, Log
from hem.wording import count

PATIENCE = 0.85
_LONG_GAP, _RARE = 4, 0.01

Weights = str | Sequence[float] | np.ndarray | Callable[[np.ndarray], np.ndarray]


def position_weights(weights: Weights, length: int) -> np.ndarray:
    """Return the weight of each position p = 0, …, N − 1 in lists of length N.

    Parameters
    ----------
    weights
        ``"linear"`` is N − p, ``"logarithmic"`` 1 / log2(p + 2), ``"geometric"`` 0.85^p
        (``"geometric:0.7"`` for another patience) and ``"uniform"`` 1. Your own weights are a
        sequence, a text such as ``"5,3,1"`` (later positions weigh 0), or a function of p.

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
    schemes = {
        "linear": len(positions) - positions,
        "logarithmic": 1 / np.log2(positions + 2),
        "geometric": PATIENCE**positions,
        "uniform": np.ones(len(positions)),
    }
    if name in schemes:
        return schemes[name]
    try:
        numbers = np.array(name.removeprefix("geometric:").split(","), dtype=float)
    except ValueError:
        raise InputError(
            f'There are no weights called "{text}". Choose {", ".join(schemes)}, geometric:0.7 '
            f"or numbers such as 5,3,1.{did_you_mean(name, schemes)}"
        ) from None
    if not name.startswith("geometric:"):
        return numbers
    if len(numbers) != 1 or not 0 < numbers[0] <= 1:
        raise InputError(f'In "{text}", the patience must be above 0 and at most 1, such as 0.7.')
    return numbers[0] ** positions


def log_weights(log: Log, weights: Weights, top: int | None) -> np.ndarray:
    """Return the weights of a log's first N positions: `top`, or else down to its deepest."""
    filled = np.bincount(log.counts[RANK] - log.first_rank, log.counts[TIMES])
    if top is not None:
        if top not in range(1, MAX_RANK + 1) or not filled[: int(top)].any():
            raise InputError(
                f"{setting('top')} must be a whole number from {(filled > 0).argmax() + 1}, the "
                f"log's highest place, to {MAX_RANK:,}, not {top}."
            )
        return position_weights(weights, int(top))
    table, usual = position_weights(weights, len(filled)), _usual_depth(filled)
    if usual < len(filled) and (table[:usual] != position_weights(weights, usual)).any():
        raise InputError(
            f"In {log.source}, lists end by place {usual:,}, but for "
            f"{count(int(filled[usual:].sum()), 'row')} as deep as place {len(filled):,}, which "
            f"would change the weight of every place. Say how many places users see, as with "
            f"{setting('top', usual)}."
        )
    return table


def _usual_depth(filled: np.ndarray) -> int:
    """Return the depth without strays: rows past a long gap, or a long tail of very few lists."""
    used = np.flatnonzero(filled) + 1
    jumps = np.diff(used) > np.maximum(used[:-1] / 2, _LONG_GAP)
    if jumps.any():
        return int(used[jumps.argmax()])
    common = int(np.flatnonzero(filled > _RARE * filled.max())[-1]) + 1
    return common if len(filled) > 1.5 * common else len(filled)
