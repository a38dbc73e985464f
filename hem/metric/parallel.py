"""Work on several talks at once."""

from collections.abc import Callable, Generator, Iterable
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def in_order(
    function: Callable[[T], R], items: Iterable[T], n_jobs: int
) -> Generator[R, None, None]:
    """Yield the function's results in the items' order. Closing the generator ends the workers."""
    if n_jobs == 1:
        yield from map(function, items)
        return
    from joblib import Parallel, delayed

    yield from Parallel(n_jobs, return_as="generator")(delayed(function)(item) for item in items)
