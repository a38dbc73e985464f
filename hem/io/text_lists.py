"""Lists that were saved as text, such as a|b or ["a", "b"]. The whole log decides how to split."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hem.errors import InputError
from hem.io.ids import hashed
from hem.io.log_sources import Batch, Source
from hem.io.tables import column_key

_BAR, _SPACES = r"\|", r"\s+"
_MARKS = [_BAR, "\n", ";", ","]
"""From the rarest within a name to the commonest."""
BETWEEN_QUOTES = r"""["'](?:\s*,\s*|\s+)["']"""
_SIGNS = {
    "cells": "",
    "bracketed": r"(?s)^(\[.*\]|\(.*\)|\{.*\})$",
    "quoted": r"""^[\[(]\s*["']""",
    "braces": r"^\{",
    "words": r"(^|\s)[^\s\d]+(\s|$)",
    **{mark: mark for mark in [*_MARKS, _SPACES]},
}
_FAULTS = {
    # Quotes in a database's array, pairs of id and score, and NumPy's np.int64(7).
    r"""^(\{.*"|[\[(]\s*([\[({]|np\.\w+\())""": "holds more than plain ids",
    r"""(?s)^\[(.*[\d'"],?\s+\.\.\.,?\s+[-\d'"]|.*\.\.\.$)""": 'was cut short with "..."',
}


@dataclass(frozen=True)
class TextLists:
    """How a column writes its lists."""

    separator: str
    bracketed: bool

    def split(self, cells: pa.Array) -> pa.Array:
        """Return the lists."""
        cells = _text(cells)
        if self.bracketed:
            cells = pc.replace_substring_regex(cells, r"""^[\[({]\s*["']?|["']?,?\s*[\])}]$""", "")
        lists = pc.split_pattern_regex(cells, self.separator)
        ids = pc.utf8_trim_whitespace(lists.values)
        if self.separator == BETWEEN_QUOTES and _count(ids, r"\\"):  # JSON writes é as \u00e9.
            encoded = ids.dictionary_encode()
            ids = pa.array(map(_unescaped, encoded.dictionary.to_pylist()), ids.type)
            ids = ids.take(encoded.indices)
        return pa.ListArray.from_arrays(lists.offsets, ids)


def survey_lists(
    source: Source, column: str, queries: list[str], *, is_usual: bool
) -> TextLists | None:
    """Return how a column writes its lists, or None if its cells are single items."""
    files: dict[str, Counter] = defaultdict(Counter)
    hashes = [np.empty(0, np.uint64)]
    for batch in source.read([column, *queries]):
        files[batch.source] += _tally(batch, column)
        hashes.append(hashed(batch.table.select(queries).drop_null()))
    found = {_separator(tally): file for file, tally in files.items()}
    # A space alone proves nothing, as a file may hold only lists of one name.
    if len(unlike := [file for mark, file in found.items() if mark not in (None, _SPACES)]) > 1:
        raise InputError(
            f"{unlike[0]} and {unlike[1]} separate their lists differently. Write a|b|c in both."
        )
    tally = sum(files.values(), Counter())
    separator = _separator(tally)
    if tally["bracketed"] == tally["cells"]:
        return TextLists(separator or ",", bracketed=True)

    # Titles hold spaces and commas too, so a long log short of its rank could pass for lists.
    key = column_key(column)
    repeats = pd.Index(np.concatenate(hashes)).duplicated()
    repeating = bool(queries) and 2 * repeats.sum() >= len(repeats) > 0
    is_single = key in ("item", "itemid")
    if separator == _SPACES:
        is_plural = is_usual or key.endswith("s")
        are_lists = not is_single and not repeating and (is_plural or not tally["words"])
    else:
        mostly_bars = 2 * tally[_BAR] >= tally["cells"]
        are_lists = mostly_bars or (not is_single and (is_usual or not repeating))
    if not separator or not are_lists:
        return None
    if any(tally["uses", mark] > 3 * tally["uses", separator] for mark in _MARKS):
        raise InputError(
            f'In {source.name}, more than one mark could separate the lists in "{column}". '
            'Write each list as ["a", "b", "c"].'
        )
    return TextLists(separator, bracketed=False)


def _tally(batch: Batch, column: str) -> Counter:
    cells = _text(batch.table[column].combine_chunks())
    for pattern, fault in _FAULTS.items():
        if _count(cells, pattern):
            raise batch.fault(
                pc.match_substring_regex(cells, pattern).fill_null(False),
                f'the list in "{column}" {fault}. Write each list in full, as a|b|c or '
                '["a", "b", "c"], or save the log as Parquet.',
            )
    tally: Counter = Counter({sign: _count(cells, pattern) for sign, pattern in _SIGNS.items()})
    tally.update(
        {
            ("uses", mark): pc.sum(pc.count_substring_regex(cells, mark)).as_py() or 0
            for mark in _MARKS
        }
    )
    return tally


def _separator(tally: Counter) -> str | None:
    bracketed = tally["bracketed"] == tally["cells"]
    if bracketed and tally["quoted"]:
        return BETWEEN_QUOTES
    # NumPy wraps a long list, so inside brackets a line break is only a space.
    marks = [mark for mark in _MARKS if tally[mark] and not (bracketed and mark == "\n")]
    if not marks:
        is_array = tally["braces"] == tally["cells"]  # A database's arrays always have commas.
        return _SPACES if tally[_SPACES] and not is_array else None
    return next(mark for mark in marks if 2 * tally[mark] > max(map(tally.__getitem__, marks)))


def _text(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(cells.cast(pa.large_string()))


def _count(cells: pa.Array, pattern: str) -> int:
    return pc.sum(pc.match_substring_regex(cells, pattern), min_count=0).as_py()


def _unescaped(text: str) -> str:
    try:
        return json.loads(f'"{text}"'.replace("\\'", "'"))
    except ValueError:
        return text
