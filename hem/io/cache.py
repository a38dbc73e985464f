"""The cache. If it is damaged, full or read-only, that costs time and nothing else."""

import hashlib
import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, wraps
from importlib import metadata
from inspect import signature
from pathlib import Path
from typing import ParamSpec, TypeVar

from platformdirs import user_cache_path

from hem.errors import InputError

P = ParamSpec("P")
R = TypeVar("R")

_PRESENTING = {"book", "cli", "plots", "reports"}
_LIBRARIES = (
    *("numpy", "scipy", "pandas", "pyarrow", "duckdb", "numba", "joblib", "scikit-learn"),
    *("statsmodels", "torch", "gensim", "simplemma", "onnxruntime", "tokenizers", "chardet"),
)


def cache_file(*parts: str) -> Path:
    """Return the path of a file that the cache holds, or else one at which it can be written."""
    path = _root().joinpath(*parts)
    if os.access(path, os.R_OK):
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=path.parent, buffering=0) as probe:
            probe.write(b"room")
    except OSError:
        path = Path(_passing_folder().name, *parts)
        path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _root() -> Path:
    return Path(os.environ.get("HEM_CACHE_DIR") or user_cache_path("hem")).absolute()


@cache
def _passing_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="hem-")


@cache
def source_digest() -> str:
    """Return a digest of the code and libraries that compute, so that no result outlives them."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256(sys.version.encode())
    for file in sorted(package.rglob("*.py")):
        if file.relative_to(package).parts[0] not in _PRESENTING:
            digest.update(file.read_bytes())
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            digest.update(f"{library} {metadata.version(library)}".encode())
    return digest.hexdigest()[:16]


def cached(function: Callable[P, R]) -> Callable[P, R]:
    """Keep a function's results on disk, keyed by its arguments and `source_digest`.

    An argument with a `fingerprint` attribute, such as `Talks`, is keyed by that.
    """

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        import joblib

        call = signature(function).bind(*args, **kwargs)
        call.apply_defaults()
        content = {
            name: value.fingerprint if hasattr(type(value), "fingerprint") else value
            for name, value in call.arguments.items()
        }
        key = joblib.hash((function.__module__, function.__qualname__, content))
        compute = cache(partial(function, *args, **kwargs))
        # Memory computes again what it cannot load or store, and these would only say so.
        logging.getLogger("joblib").setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", "Unable to (cache to disk|write .*gitignore)")
        try:
            memory = joblib.Memory(_root() / "results" / source_digest(), verbose=0)
            return memory.cache(_result, ignore=["compute"])(key, compute)
        except InputError:
            raise
        except (OSError, ValueError):
            return compute()

    return wrapper


def _result(key: str, compute: Callable[[], R]) -> R:
    return compute()
