"""Numbers as people type them: decimal commas, thousands marks, typographic minus signs."""

import numpy as np
import pandas as pd

from hem.errors import InputError

_NOT_AVAILABLE = ["", "na", "n/a", "#n/a", "nan", "null"]


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands} '’][0-9]{{3}})+)"
    return rf"[+-]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"


def _parse(text: pd.Series, decimal: str, thousands: str) -> pd.Series:
    fits = text.str.fullmatch(_pattern(decimal, thousands))
    plain = text.where(fits).str.replace(f"[{thousands} '’]", "", regex=True)
    numbers = plain.str.replace(decimal, ".").astype(float)
    return numbers.where(np.isfinite(numbers))


def place(frame: pd.DataFrame, row: object) -> str:
    """Return the file and row of a cell, to open a message."""
    if isinstance(row, tuple):
        return f"{row[0]}, row {row[1]}"
    return f"{frame.attrs.get('source', 'The table')}, row {row}"


def as_numbers(frame: pd.DataFrame, column: str) -> pd.Series:
    """Return a column as floats. Blank cells, NA and n/a become NaN, and 85% is 0.85.

    The whole column decides between a decimal point and a decimal comma. Where it cannot, as
    with ``1,234`` alone, it is refused. ``1.234`` is ambiguous only in a file separated by
    semicolons or tabs, as spreadsheets with a decimal comma write them.

    Examples
    --------
    >>> as_numbers(pd.DataFrame({"views": ["1.234,5", "0,25", None]}), "views").tolist()
    [1234.5, 0.25, nan]
    """
    cells = frame[column]

    def refusal(where: pd.Series, problem: str) -> InputError:
        first = int(np.argmax(where.to_numpy()))
        cell = f'"{cells.iloc[first]}" in column "{column}"'
        return InputError(f"{place(frame, frame.index[first])}: {cell} {problem}")

    if pd.api.types.is_numeric_dtype(cells):
        numbers = cells.astype(float)
        if np.isinf(numbers).any():
            raise refusal(np.isinf(numbers), "is not a finite number. Correct it.")
        return numbers

    text = cells.astype("str").str.normalize("NFKC").str.strip().str.replace("−", "-")
    text = text.mask(text.str.lower().isin(_NOT_AVAILABLE))
    unit = 100 if text.dropna().str.endswith("%").all() else 1
    text = text.str.removesuffix("%").str.rstrip() if unit == 100 else text
    point, comma = _parse(text, ".", ","), _parse(text, ",", ".")
    not_point, not_comma = text.notna() & point.isna(), text.notna() & comma.isna()
    if (not_point & not_comma).any():
        raise refusal(not_point & not_comma, "is not a number. Correct it.")
    if not_point.any() and not_comma.any():
        odd = not_point if not_point.sum() <= not_comma.sum() else not_comma
        raise refusal(odd, "has another decimal mark than the rest. Use one throughout.")
    if not_point.any():
        return comma / unit
    unclear = text.notna() & (point != comma)
    if frame.attrs.get("delimiter", ",") == ",":
        unclear &= text.str.contains(",")
    if unclear.any() and not not_comma.any():
        raise refusal(
            unclear,
            "is ambiguous: its mark may set off decimals or thousands. "
            "Remove the thousands marks, or add a fourth decimal.",
        )
    return point / unit
