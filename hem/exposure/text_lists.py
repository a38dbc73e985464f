"""Lists that were saved as text, such as a|b or ["a", "b"], split on any engine."""

import json

import narwhals as nw
import pandas as pd

from hem.errors import InputError
from hem.exposure import engines
from hem.exposure.engines import Frame

BAR, SPACES = r"\|", r"\s+"

_MARK = "\x1f"
_BETWEEN_QUOTES = r"""["'](?:\s*,\s*|\s+)["']"""
_BRACKETED = r"(?s)\s*(\[.*\]|\(.*\)|\{.*\})\s*$"


def is_bracketed(sample: pd.Series) -> bool:
    """Return whether every list stands in brackets, as programs and databases print them."""
    return bool(sample.str.match(_BRACKETED).all())


def separator_of(sample: pd.Series) -> str | None:
    """Return the pattern that stands between the items, or None if no list has any.

    Examples
    --------
    >>> separator_of(pd.Series(["Steins;Gate,Abba", "Abba,Queen"]))
    ','
    """
    bracketed = is_bracketed(sample)
    if bracketed and sample.str.match(r"""\s*[\[(]\s*["']""").any():
        return _BETWEEN_QUOTES
    if sample.str.contains(BAR).any():
        return BAR
    # NumPy wraps a long list, so inside brackets a line break is only a space.
    marks = [";", ","] if bracketed else ["\n", ";", ","]
    uses = {mark: int(sample.str.contains(mark).sum()) for mark in marks}
    for mark in marks:  # Names hold commas far more often than semicolons.
        if uses[mark] > max(uses.values()) / 2:
            return mark
    is_array = sample.str.match(r"\s*\{").all()  # A database's arrays always have commas.
    return SPACES if sample.str.strip().str.contains(SPACES).any() and not is_array else None


def check_one_separator(cells: pd.Series) -> None:
    """Refuse files, the index's first level, that do not write their lists in one way."""
    if cells.dtype != "str":
        return
    samples = {file: part.head(1000) for file, part in cells.dropna().groupby(level=0)}
    # A space alone proves nothing, as a file may hold only lists of one name.
    files = {separator_of(sample): file for file, sample in samples.items()}
    found = [file for separator, file in files.items() if separator not in (None, SPACES)]
    if len(found) > 1:
        raise InputError(
            f"{found[0]} and {found[1]} separate their lists differently. Write a|b|c in both."
        )


def split_lists(frame: Frame, sample: pd.Series, source: str) -> Frame:
    """Turn the columns `query` and `item`, a list as text, into a row for each item."""
    separator, item = separator_of(sample) or ",", nw.col("item")
    cells = item.cast(nw.String).str.strip_chars()
    if is_bracketed(sample):
        cells = cells.str.replace_all(r"""^[\[({]\s*["']?|["']?,?\s*[\])}]$""", "")
    frame = frame.with_columns(cells.str.replace_all(separator, _MARK))
    rows = engines.exploded(engines.split_text(frame, "item", _MARK))
    rows = rows.with_columns(item.cast(nw.String).str.strip_chars())
    return _unescaped(rows, source) if separator == _BETWEEN_QUOTES else rows


def _unescaped(rows: Frame, source: str) -> Frame:
    """JSON writes é as \\u00e9. No engine has the inverse, so the distinct ids come here."""
    item = nw.col("item")
    escaped = rows.filter(item.str.contains("\\", literal=True)).select("item").unique()
    ids = engines.collect(escaped, source)["item"].tolist()
    if not ids:
        return rows
    plain = {text: _decoded(text) for text in ids}
    return rows.with_columns(item.replace_strict(plain, default=item, return_dtype=nw.String))


def _decoded(text: str) -> str:
    try:
        return json.loads(f'"{text}"'.replace("\\'", "'"))
    except ValueError:
        return text
