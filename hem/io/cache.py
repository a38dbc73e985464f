"""The cache. If it is damaged, full or read-only, that costs time and nothing else."""

import hashlib
import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from importlib import metadata
from inspect import getcallargs
from pathlib import Path
from typing import ParamSpec, TypeVar

from platformdirs import user_cache_path

from hem.errors import InputError

P = ParamSpec("P")
R = TypeVar("R")

_LIBRARIES = (
    *("numpy", "scipy", "pandas", "pyarrow", "polars", "numba", "joblib"),
    *("scikit-learn", "statsmodels", "torch", "gensim", "simplemma", "tokenizers", "chardet"),
)
_passing_folder = cache(tempfile.TemporaryDirectory)  # One a process, deleted at its end.


def cache_file(*parts: str) -> Path:
    """Return the path of a file that the cache holds, or else one at which it can be written."""
    path = Path(os.environ.get("HEM_CACHE_DIR") or user_cache_path("hem"), *parts).absolute()
    try:
        if not os.access(path, os.R_OK):
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=path.parent, buffering=0) as probe:
                probe.write(b"room")
    except OSError:
        path = Path(_passing_folder(prefix="hem-").name, *parts)
        path.parent.mkdir(parents=True, exist_ok=True)
    return path


@cache
def source_digest() -> str:
    """Return a digest of the code and libraries that compute, so that no result outlives them."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256(sys.version.encode())
    for file in sorted(package.rglob("*.py")):
        if file.relative_to(package).parts[0] not in ("book", "cli", "plots", "reports"):
            digest.update(file.read_bytes())
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            digest.update(f"{library} {metadata.version(library)}".encode())
    return digest.hexdigest()[:16]


def files_digest(*files: Path) -> str:
    """Identify files without reading them, since hashing a gigabyte on each load takes seconds."""
    states = [(str(file.resolve()), file.stat()) for file in files]
    stamps = [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in states]
    return hashlib.sha256(ascii(stamps).encode()).hexdigest()[:32]


def cached(function: Callable[P, R]) -> Callable[P, R]:
    """Keep a function's results on disk, keyed by its arguments or by their `fingerprint`."""

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        import joblib

        content = {
            name: value.fingerprint if hasattr(type(value), "fingerprint") else value
            for name, value in getcallargs(function, *args, **kwargs).items()
        }
        key = joblib.hash((function.__module__, function.__qualname__, content))
        # Memory computes again what it cannot load or store, and these would only say so.
        logging.getLogger("joblib").setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", "Unable to (cache to disk|write .*gitignore)")
        compute = cache(lambda: function(*args, **kwargs))
        try:
            memory = joblib.Memory(cache_file("results", source_digest()), verbose=0)
            return memory.cache(_result, ignore=["compute"])(key, compute)
        except InputError:
            raise
        except (OSError, ValueError):
            return compute()

    return wrapper


def _result(key: str, compute: Callable[[], R]) -> R:
    return compute()
