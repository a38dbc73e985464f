"""The cache folder, and writes that leave a whole file or none."""

import hashlib
import os
import pickle
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from inspect import signature
from pathlib import Path
from typing import ParamSpec, TypeVar

from platformdirs import user_cache_path

from hem.errors import InputError

P = ParamSpec("P")
R = TypeVar("R")

_COMPUTING = ("io", "datasets", "metric", "ratings", "models", "exposure", "studies")


def cache_dir(*parts: str) -> Path:
    """Return a folder under HEM_CACHE_DIR, or under the user's cache folder, and create it."""
    folder = Path(os.environ.get("HEM_CACHE_DIR") or user_cache_path("hem"), *parts).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot create the cache folder {folder}: {error.strerror}. "
            "Set HEM_CACHE_DIR to a folder that you can write to."
        ) from error
    return folder


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds."""
    path = Path(path)
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    draft = path.with_name(f".{path.stem}-{secrets.token_hex(4)}{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@cache
def source_digest() -> str:
    """Return a digest of the code that computes, so that no result outlives its formula."""
    package = Path(__file__).parents[1]
    files = [package / "groups.py", *(f for p in _COMPUTING for f in (package / p).glob("*.py"))]
    return hashlib.sha256(b"".join(f.read_bytes() for f in sorted(files))).hexdigest()[:16]


def cached(function: Callable[P, R]) -> Callable[P, R]:
    """Keep a function's results on disk, keyed by its arguments' content and the source code.

    An argument with a `fingerprint` attribute, such as `Talks`, is keyed by that.
    """

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        import joblib
        import pandas as pd

        call = signature(function).bind(*args, **kwargs)
        call.apply_defaults()
        content = {
            name: value.fingerprint if hasattr(type(value), "fingerprint") else value
            for name, value in call.arguments.items()
        }
        key = joblib.hash((function.__module__, pd.__version__, content))
        path = cache_dir("results", source_digest()) / f"{function.__name__}-{key}.pkl"
        if path.exists():
            return pickle.loads(path.read_bytes())
        result = function(*args, **kwargs)
        with replacing(path) as draft:
            draft.write_bytes(pickle.dumps(result))
        return result

    return wrapper
