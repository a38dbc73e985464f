"""Columns that hold a number, or a yes or a no."""

from collections.abc import Iterator

import pandas as pd

from hem.errors import InputError
from hem.groups import group_key, tidy_groups
from hem.io.numbers import as_numbers, place

# Excel writes TRUE and FALSE in its user's language.
_YES = "yes y true t 1 j ja wahr waar oui vrai sí si sì verdadero vero sim verdadeiro"
_NO = "no n false f 0 nein falsch nee onwaar non faux falso não nao nej"
_ANSWERS = dict.fromkeys(_YES.split(), 1.0) | dict.fromkeys(_NO.split(), 0.0)
_NO_ANSWER = {"", "na", "n/a", "#n/a", "nan", "null", "-"}
_NUMBER = r"[-+−]?[\d.,' ]*\d[\d.,' ]*(e[-+]?\d+)?%?"
_MAX_FAULTS = 20


def as_ratings(frame: pd.DataFrame, column: str) -> pd.Series:
    """Return a column as floats, where yes is 1, no is 0 and a blank is NaN.

    Examples
    --------
    >>> as_ratings(pd.DataFrame({"hired": ["Yes", "no ", None]}), "hired").tolist()
    [1.0, 0.0, nan]
    """
    cells = frame[column]
    if cells.dtype.kind == "b":
        return cells.astype(float)
    words = {} if cells.dtype.kind in "iuf" else {c: group_key(c) for c in cells.dropna().unique()}
    if not any(word in _ANSWERS and not word.isdigit() for word in words.values()):
        return as_numbers(frame, column).astype(float)
    for cell, word in words.items():
        if word not in _ANSWERS and word not in _NO_ANSWER:
            raise InputError(
                f'{place(frame, (cells == cell).idxmax())}: "{cell}" in column "{column}" is not '
                "yes or no, as other cells there are. Write yes, no or leave it blank."
            )
    return cells.map({cell: _ANSWERS.get(word) for cell, word in words.items()}).astype(float)


def _readable(cells: pd.Series) -> pd.Series:
    text = cells.dropna().astype("str").str.strip().str.lower()
    text = text[~text.isin(_NO_ANSWER - {"-"})]
    return text.str.fullmatch(_NUMBER) | text.isin(_ANSWERS)


def holds_ratings(cells: pd.Series) -> bool:
    """Return whether most cells are numbers, or yes and no, so that the others are slips."""
    if cells.dtype.kind in "biuf":
        return True
    initials = cells.dropna().astype("str").str.strip().str.lower().isin(["m", "w"])
    return bool(_readable(cells).mean() > 0.5) and not initials.any()  # F beside M is no "false".


def as_covariate(frame: pd.DataFrame, column: str) -> pd.Series:
    """Return a column as numbers if it mostly holds numbers, and as categories otherwise."""
    cells = frame[column]
    if cells.dtype.kind in "mM":
        return (cells - cells.min()).dt.total_seconds()
    return as_ratings(frame, column) if holds_ratings(cells) else tidy_groups(cells)[0]


def faulty_cells(frame: pd.DataFrame, column: str) -> Iterator[str]:
    """Yield a message for each of the first cells that `as_ratings` would refuse."""
    readable = _readable(frame[column])
    context = readable.index[readable][:20]
    for row in readable.index[~readable][:_MAX_FAULTS]:
        try:
            as_ratings(frame.loc[context.insert(0, row)], column)
        except InputError as error:
            yield str(error)
