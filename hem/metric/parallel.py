"""Work on several talks at once."""

import signal
import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")


def in_order(
    function: Callable[[T], R], items: Iterable[T], n_jobs: int
) -> Generator[R, None, None]:
    """Yield the function's results in the items' order. Closing the generator ends the workers."""
    function = partial(_on_one_thread, function)
    if n_jobs == 1:
        yield from map(function, items)
        return
    from joblib import Parallel, delayed

    with _deaf_children():
        results = Parallel(n_jobs, return_as="generator")(delayed(function)(i) for i in items)
    try:
        for result in results:  # noqa: UP028, since `yield from` would close it too early.
            yield result
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib regrets the cancelled work.
            results.close()


_thread_pools = cache(ThreadpoolController)


def _on_one_thread(function: Callable[[T], R], item: T) -> R:
    """MKL's last digits depend on its number of threads, and so on the number of workers."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        return function(item)


@contextmanager
def _deaf_children() -> Iterator[None]:
    """Processes started here ignore Ctrl-C. Their parent ends them, without a traceback each."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
