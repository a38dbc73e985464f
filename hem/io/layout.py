"""Which rows of a sheet are no data: a title, the header, and totals."""

import re
from collections import Counter
from math import isclose
from pathlib import Path

import pandas as pd

from hem.errors import InputError
from hem.io.numbers import as_numbers

HEAD_ROWS = 50

Rows = list[list[str]]

_NUMBER = re.compile(r"[-+−]?[\d.,]*\d")
_TOTAL = re.compile(
    r"(?i)(grand |sub)?(totals?|totale|totaal|sum|summe|somme|gesamt(summe|ergebnis)?)"
    r"\s*(:|\(.*\))?"
)
_MEAN = re.compile(r"(?i)(average|mean|mittelwert|durchschnitt|moyenne|promedio):?")
_FOOT_ROWS = 3
_FEWEST_SUMMED = 5


def width(row: list[str]) -> int:
    """Return the place of a row's last filled cell, from 1."""
    return max((place for place, cell in enumerate(row, 1) if cell.strip()), default=0)


def header_row(rows: Rows) -> int:
    """Return the place of the first row that is as wide as most, which skips a title."""
    head = rows[:HEAD_ROWS]
    widths = [width(row) for row in head]
    counts = Counter(filter(None, widths))
    usual = max(counts, key=lambda cells: (counts[cells], cells), default=0)
    top = next((place for place, cells in enumerate(widths) if cells >= usual), 0)
    # A header that leaves its last columns unnamed is narrower than the data, as a title is.
    if top and widths[top - 1] > max(usual / 2, 1) and _looks_like_data(head[top], head[top + 1 :]):
        return top - 1
    return top


def _looks_like_data(row: list[str], below: Rows) -> bool:
    """A header's words do not come again in their columns, and it starts with no number."""
    words = [(place, c) for place, c in enumerate(row) if c.strip() and not _NUMBER.fullmatch(c)]
    others = [other for other in below if other != row]
    recurs = any(other[place : place + 1] == [cell] for place, cell in words for other in others)
    return recurs or bool(_NUMBER.fullmatch(row[0]))


def without_repeated_headers(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop the headers of files that were joined end to end."""
    if all(map(_NUMBER.fullmatch, frame.columns)):  # Then such a row may well be data.
        return frame
    suspects = frame[frame.iloc[:, -1] == frame.columns[-1]]
    return frame.drop(suspects.index[(suspects == frame.columns).all(axis=1)])


def refuse_totals(frame: pd.DataFrame, path: Path) -> None:
    """Refuse a row at the foot that its label, or its arithmetic, shows to sum up the others."""
    for place in range(max(len(frame) - _FOOT_ROWS, 0), len(frame)):
        filled = frame.iloc[place].dropna()
        label, column = filled.iloc[0], frame[filled.index[0]]
        figures = filled[[bool(_NUMBER.fullmatch(cell)) for cell in filled]]
        only_figures = len(figures) >= max(len(filled) - 1, 1)  # Beside at most a label.
        is_labelled = _TOTAL.fullmatch(label) or (only_figures and _MEAN.fullmatch(label))
        has_gaps = len(filled) < frame.shape[1]
        if (is_labelled and (column == label).sum() == 1) or (
            only_figures and has_gaps and _are_sums(figures, frame.iloc[:place])
        ):
            raise InputError(
                f'{path}, row {frame.index[place]} starts with "{label}" and looks like a row of '
                "totals. Delete it, or move it up if it is data."
            )


def _are_sums(figures: pd.Series, above: pd.DataFrame) -> bool:
    for name, figure in figures.items():
        try:
            values = as_numbers(pd.DataFrame({"cells": [*above[name], figure]}), "cells")
        except InputError:
            return False
        rest, last = values.iloc[:-1], values.iloc[-1]
        if not (last > rest.max() and isclose(last, rest.sum(), rel_tol=1e-6)):
            return False
    return len(above) >= _FEWEST_SUMMED
