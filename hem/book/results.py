"""results.json: every headline number of an edition."""

import hashlib
from collections.abc import Iterator, Mapping
from math import isclose
from typing import Any

from hem.io.resources import resource

FORMAT = 1


def notebooks_digest() -> str:
    """Return a digest of the notebooks, which tells whether an edition is older than they are."""
    scripts = sorted(resource("notebooks").glob("*.py"))
    return hashlib.sha256(b"".join(script.read_bytes() for script in scripts)).hexdigest()[:16]


def flatten(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each single value under a dotted name. A row is named by its leading columns.

    Examples
    --------
    >>> dict(flatten({"n": 3, "gaps": [{"group": "a", "gap": 0.1, "verdict": "higher"}]}))
    {'n': 3, 'gaps.a.gap': 0.1, 'gaps.a.verdict': 'higher'}
    >>> dict(flatten([{"epsilon": 0.1, "accuracy": 0.7}, {"epsilon": 0.2, "accuracy": 0.6}]))
    {'epsilon=0.1.accuracy': 0.7, 'epsilon=0.2.accuracy': 0.6}
    """
    if isinstance(value, list):
        value = _by_name(value)
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from flatten(item, f"{name}.{key}" if name else str(key))
    else:
        yield name, value


def _by_name(rows: list[Any]) -> dict[Any, Any]:
    if rows and all(isinstance(row, Mapping) for row in rows):
        for length in range(1, len(rows[0])):
            keys = list(rows[0])[:length]
            names = [".".join(_name(key, row[key]) for key in keys) for row in rows]
            if len(set(names)) == len(rows):
                rest = [{k: v for k, v in row.items() if k not in keys} for row in rows]
                return dict(zip(names, rest, strict=True))
    return dict(enumerate(rows))


def _name(column: str, value: object) -> str:
    return value if isinstance(value, str) else f"{column}={value}"


def exact_results(results: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values that do not depend on `effort`, by their dotted names."""
    return dict(flatten({name: found["exact"] for name, found in results["chapters"].items()}))


def changed_results(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Return a line for each exact result that both editions have and that differs."""
    before, after = exact_results(old), exact_results(new)
    return [
        f"{name}: {value} became {after[name]}"
        for name, value in before.items()
        if name in after and not _same(value, after[name])
    ]


def _same(old: Any, new: Any) -> bool:
    if isinstance(old, float) and isinstance(new, float):
        return isclose(old, new, rel_tol=1e-4, abs_tol=1e-7)  # Processors round differently.
    return bool(old == new)
