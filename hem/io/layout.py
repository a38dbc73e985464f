"""Which rows of a sheet are no data: a title, the header, a survey's labels, and totals."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from itertools import accumulate, pairwise, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hem.errors import InputError
from hem.io.numbers import as_numbers

ROW = "(row)"
"""The last column of a batch: each row's number in the file."""

HEAD_ROWS = 50
FOOT_ROWS = 3

Rows = list[list[str]]

_NUMBER = re.compile(r"[-+−]?[\d.,]*\d")
_TOTAL = re.compile(
    r"(?i)(grand |sub)?(totals?|totale|totaal|sum|summe|somme|gesamt(summe|ergebnis)?)"
    r"\s*(:|\(.*\))?"
)
_MEAN = re.compile(r"(?i)(average|mean|mittelwert|durchschnitt|moyenne|promedio):?")
_RECBOLE_TYPE = re.compile(r":(token|float)(_seq)?$")
_QUALTRICS = {"startdate", "responseid", "recordeddate"}
_PLAIN_ANSWERS = {"response", "open-endedresponse"}  # SurveyMonkey's label of a lone column.
_FEWEST_SUMMED = 5


def column_key(name: object) -> str:
    """Return the form in which two spellings of a header are equal."""
    bare = _RECBOLE_TYPE.sub("", str(name))
    return "".join(unicodedata.normalize("NFKC", bare).casefold().replace("_", " ").split())


def header_names(cells: Iterable[object]) -> list[str]:
    """Return tidy column names."""
    names = (unicodedata.normalize("NFC", " ".join(str(cell).split())) for cell in cells)
    return [name or f"(column {place})" for place, name in enumerate(names, 1)]


def chosen(names: Collection[str], wanted: Callable[[str], bool], path: Path) -> list[str]:
    """Return the wanted names, or all if none is. They must be distinct."""
    kept = list(filter(wanted, names)) or list(names)
    keys = Counter(map(column_key, [*kept, ROW]))
    for name in kept:
        if keys[column_key(name)] > 1:
            raise InputError(f'{path} has two columns called "{name}". Rename one of them.')
    return kept


def width(row: list[str]) -> int:
    """Return the place of a row's last filled cell, from 1."""
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def find_header(rows: Rows) -> tuple[range, list[str]]:
    """Return the places of the header's rows, and the names that they give the columns."""
    for top, (questions, parts) in enumerate(pairwise(rows)):
        if _is_surveymonkey(questions, parts):
            return range(top, top + 2), _survey_names(questions, parts)
    if not any(map(width, rows)):
        return range(0), []
    top = _header_row(rows)
    header, stop = rows[top][: width(rows[top])], top + 1
    # Under its header, Qualtrics writes each question's text, and in CSV its id for importing.
    filled = [(place, row) for place, row in enumerate(rows) if place > top and width(row)]
    for place, row in filled[:2]:
        pairs = zip(map(column_key, header), map(column_key, row), strict=False)
        is_labels = place == filled[0][0] and any(
            name == cell in _QUALTRICS for name, cell in pairs
        )
        if is_labels or any(cell.startswith('{"ImportId"') for cell in row):
            stop = place + 1
    return range(top, stop), header


def _is_surveymonkey(questions: list[str], parts: list[str]) -> bool:
    """Its second row is blank under the respondent's id, and names the parts of each question."""
    if not (questions and width(parts)) or parts[0].strip():
        return False
    is_first = column_key(questions[0]) == "respondentid"
    return is_first and (
        width(parts) > width(questions) or not _PLAIN_ANSWERS.isdisjoint(map(column_key, parts))
    )


def _survey_names(questions: list[str], parts: list[str]) -> list[str]:
    """Name a column by its part, such as a row of a matrix, and its question too if need be."""
    asked: Iterable[str] = accumulate(questions, lambda last, cell: cell.strip() or last)
    pairs = list(zip_longest(asked, parts, fillvalue=""))[: max(width(questions), width(parts))]
    names = [
        question if column_key(part) in {"", *_PLAIN_ANSWERS} else part for question, part in pairs
    ]
    keys = Counter(map(column_key, names))
    return [
        name if keys[column_key(name)] == 1 or name == question else f"{question}: {name}"
        for name, (question, _) in zip(names, pairs, strict=True)
    ]


def _header_row(rows: Rows) -> int:
    """Return the place of the first row that is as wide as most, which skips a title."""
    widths = [width(row) for row in rows]
    counts = Counter(filter(None, widths))
    usual = max(counts, key=lambda cells: (counts[cells], cells), default=0)
    top = next((place for place, cells in enumerate(widths) if cells >= usual), 0)
    # A header that leaves its last columns unnamed is narrower than the data, as a title is.
    if top and widths[top - 1] > max(usual / 2, 1) and _looks_like_data(rows[top], rows[top + 1 :]):
        return top - 1
    return top


def _looks_like_data(row: list[str], below: Rows) -> bool:
    """A header's words do not come again in their columns, and it starts with no number."""
    words = [(place, c) for place, c in enumerate(row) if c.strip() and not _NUMBER.fullmatch(c)]
    others = [other for other in below if other != row]
    recurs = any(other[place : place + 1] == [cell] for place, cell in words for other in others)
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
        is_labelled = _TOTAL.fullmatch(label) or (only_figures and _MEAN.fullmatch(label))
        if (is_labelled and sum((part[name] == label).sum() for part in table()) == 1) or (
            only_figures
            and len(filled) < len(row)
            and _are_sums(pd.Series(figures, name=number), table())
        ):
            raise InputError(
                f'{path}, row {number} starts with "{label}" and looks like a row of totals. '
                "Delete it, or move it up if it is data."
            )


def _are_sums(figures: pd.Series, parts: Iterable[pd.DataFrame]) -> bool:
    sums, rows = pd.Series(0.0, figures.index), 0
    for part in parts:
        above = part.loc[part.index < figures.name, figures.index]
        cells = pd.concat([above, figures.to_frame().T.astype("str")])
        try:
            values = pd.DataFrame({name: as_numbers(cells, name) for name in figures.index})
        except InputError:
            return False
        sums, last, rows = sums + values[:-1].sum(), values.iloc[-1], rows + len(above)
        if (values[:-1].max() >= last).any():
            return False
    return rows >= _FEWEST_SUMMED and bool(np.isclose(last, sums, rtol=1e-6, atol=0).all())
