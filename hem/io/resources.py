"""Files that ship with the package: notebooks, the book's pages and example data."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def resource(name: str) -> Path:
    """Return a file by its path from the top of the repository, in a checkout or a wheel."""
    shipped = _PACKAGE / "_shipped"
    return (shipped if shipped.is_dir() else _PACKAGE.parent) / name
