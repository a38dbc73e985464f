"""Work on several talks at once."""

import signal
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits

T = TypeVar("T")
R = TypeVar("R")

_LARGEST_BATCH = 128


def in_batches(
    function: Callable[[list[T]], R], items: Iterable[T], total: int, n_jobs: int
) -> Iterator[R]:
    """Yield the function's result for each batch of the `total` items, in their order.

    Each process keeps to one thread, since MKL's last digits depend on the number of threads.
    """
    size = _LARGEST_BATCH if n_jobs == 1 else min(total // 64 + 1, _LARGEST_BATCH)
    remaining = iter(items)
    batches = iter(lambda: list(islice(remaining, size)), [])
    if n_jobs == 1:
        with threadpool_limits(1):
            yield from map(function, batches)
        return
    # Workers ignore Ctrl-C. Their parent ends them, without a traceback each.
    deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    warnings.filterwarnings("ignore", ".*adjusting the input task iterator")  # Work is cancelled.
    with parallel_config("loky", inner_max_num_threads=1, **deaf):
        results = Parallel(n_jobs, return_as="generator")(map(delayed(function), batches))
    yield from results
