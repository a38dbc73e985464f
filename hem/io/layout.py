"""Which rows of a sheet are no data: a title, the header, a survey's labels, and totals."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import accumulate, zip_longest
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from hem.errors import InputError
from hem.io.numbers import as_numbers

ROW = "(row)"
"""The last column of a batch: each row's number in the file."""

HEAD_ROWS = 50
FOOT_ROWS = 3

Rows = list[list[str]]
Wanted = Callable[[str], bool] | None

_NUMBER = re.compile(r"[-+−]?[\d.,]*\d")
_TOTAL = re.compile(
    r"(?i)(grand |sub)?(totals?|totale|totaal|sum|summe|somme|gesamt(summe|ergebnis)?)"
    r"\s*(:|\(.*\))?"
)
_MEAN = re.compile(r"(?i)(average|mean|mittelwert|durchschnitt|moyenne|promedio):?")
_RECBOLE_TYPE = re.compile(r":(token|float)(_seq)?$")
_QUALTRICS = {"startdate", "responseid", "recordeddate"}
_PLAIN_ANSWERS = {"", "response", "open-endedresponse"}  # SurveyMonkey's labels of a lone column.
_FEWEST_SUMMED = 5


def column_key(name: object) -> str:
    """Return the form in which two spellings of a header are equal."""
    bare = _RECBOLE_TYPE.sub("", str(name))
    return "".join(normalize("NFKC", bare).casefold().replace("_", " ").split())


def kept_columns(header: list[str], wanted: Wanted, path: Path) -> dict[int, str]:
    """Return the places and tidy names of the wanted columns, or of all if none is.

    Names such as "Age" and "age" get their places too, so that neither passes for the other.
    """
    names = [normalize("NFC", " ".join(cell.split())) for cell in header]
    keys = Counter(map(column_key, [*names, ROW]))
    for n, name in enumerate(list(names)):
        if not name or keys[column_key(name)] > 1:
            if name and (wanted(name) if wanted else header.count(header[n]) > 1):
                raise InputError(f'{path} has two columns called "{name}". Rename one of them.')
            names[n] = f"{name} (column {n + 1})".lstrip()
    kept = {n: name for n, name in enumerate(names) if wanted and wanted(name)}
    return kept or dict(enumerate(names))


def width(row: list[str]) -> int:
    """Return the place of a row's last filled cell, from 1."""
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def find_header(rows: Rows) -> tuple[range, list[str]]:
    """Return the places of the header's rows, and the names that they give the columns."""
    filled = {place: row for place, row in enumerate(rows) if width(row)}
    if not filled:
        return range(0), []
    # SurveyMonkey's second row is blank under the respondent's id, and names each question's parts.
    top = next((n for n, row in filled.items() if column_key(row[0]) == "respondentid"), len(rows))
    for place in [n for n in filled if n > top and width(rows[n]) > 1][:1]:
        parts = rows[place]
        is_labelled = any(key in _PLAIN_ANSWERS for key in map(column_key, parts) if key)
        if not parts[0].strip() and (is_labelled or width(parts) > width(rows[top])):
            return range(top, place + 1), _survey_names(rows[top], parts)
    top = last = _header_row(rows)
    header = rows[top][: width(rows[top])]
    # Under its header, Qualtrics writes each question's text, and in CSV its id for importing.
    for place in [n for n in filled if n > top][:2]:
        pairs = zip(map(column_key, header), map(column_key, rows[place]), strict=False)
        if any(
            name == cell in _QUALTRICS or cell.startswith('{"importid"') for name, cell in pairs
        ):
            last = place
    return range(top, last + 1), header


def _survey_names(questions: list[str], parts: list[str]) -> list[str]:
    """Name a column by its part, such as a row of a matrix, and its question too if need be."""
    asked: Iterable[str] = accumulate(questions, lambda last, cell: cell.strip() or last)
    pairs = list(zip_longest(asked, parts, fillvalue=""))[: max(width(questions), width(parts))]
    names = [question if column_key(part) in _PLAIN_ANSWERS else part for question, part in pairs]
    keys = Counter(map(column_key, names))
    return [
        name if keys[column_key(name)] == 1 or name == question else f"{question}: {name}"
        for name, (question, _) in zip(names, pairs, strict=True)
    ]


def _header_row(rows: Rows) -> int:
    """Return the place of the first row that is as wide as most, which skips a title."""
    widths = list(map(width, rows))
    counts = Counter(filter(None, widths))
    usual = max(counts, key=lambda cells: (counts[cells], cells))
    top = next(place for place, cells in enumerate(widths) if cells >= usual)
    # A header that leaves its last columns unnamed is narrower than the data, as a title is.
    if top and widths[top - 1] > max(usual / 2, 1) and _looks_like_data(rows[top], rows[top + 1 :]):
        return top - 1
    return top


def _looks_like_data(row: list[str], below: Rows) -> bool:
    """A header's words do not come again in their columns, and it starts with no number."""
    words = {(n, cell) for n, cell in enumerate(row) if cell and not _NUMBER.fullmatch(cell)}
    recurs = any(words.intersection(enumerate(other)) for other in below if other != row)
    return recurs or bool(_NUMBER.fullmatch(row[0]))


def refuse_totals(
    foot: list[dict[str, Any]], table: Callable[[], Iterable[pd.DataFrame]], path: Path
) -> None:
    """Refuse a row at the foot that its label, or its arithmetic, shows to sum up the others.

    `table` reads all the rows again, which only a suspect makes necessary.
    """
    for row in foot:
        number = row.pop(ROW)
        filled = {name: cell for name, cell in row.items() if cell is not None}
        name, label = next(iter(filled.items()))
        figures = {name: cell for name, cell in filled.items() if _NUMBER.fullmatch(cell)}
        only_figures = len(figures) >= max(len(filled) - 1, 1)  # Beside at most a label.
        if _TOTAL.fullmatch(label) or (only_figures and _MEAN.fullmatch(label)):
            is_total = sum((part[name] == label).sum() for part in table()) == 1
        else:
            last = pd.DataFrame(figures, [number])
            is_total = only_figures and len(filled) < len(row) and _are_sums(last, table())
        if is_total:
            raise InputError(
                f'{path}, row {number} starts with "{label}" and looks like a row of totals. '
                "Delete it, or move it up if it is data."
            )


def _are_sums(row: pd.DataFrame, parts: Iterable[pd.DataFrame]) -> bool:
    sums, count = 0.0, 0
    for part in parts:
        cells = pd.concat([part.loc[: row.index[0] - 1, row.columns], row])
        try:
            values = np.column_stack([as_numbers(cells, name) for name in cells])
        except InputError:
            return False
        if (values[:-1] >= values[-1]).any():
            return False
        sums, count = sums + np.nansum(values[:-1], axis=0), count + len(values) - 1
    return count >= _FEWEST_SUMMED and np.allclose(values[-1], sums, rtol=1e-6, atol=0)
