"""Numbers as people type them: decimal commas, thousands marks, typographic minus signs."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hem.errors import InputError

NOT_AVAILABLE = r"(?i:na|n/a|#n/a|nan|null|#null!|\.[a-z]?|)"
"""What R, Excel, databases, SPSS and Stata write for a missing number."""

GROUPED = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"
AMBIGUOUS = (
    "is ambiguous: its mark may set off decimals or thousands. "
    "Remove the thousands marks, or add a fourth decimal."
)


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


def refusal(frame: pd.DataFrame, column: str, cell: object, problem: str) -> InputError:
    """Return the error about the first row in which a column holds `cell`."""
    row = frame.index[int(np.argmax(frame[column].astype("str") == str(cell)))]
    return InputError(f'{place(frame, row)}: "{cell}" in column "{column}" {problem}')


def as_numbers(frame: pd.DataFrame, column: str) -> pd.Series:
    """Return a column as floats. Blank cells, NA, n/a and a lone dot are NaN, and 85% is 0.85.

    The whole column decides between a decimal point and a decimal comma. Where it cannot, as
    with ``1,234`` alone or ``1.200`` beside ``850``, it is refused.

    Examples
    --------
    >>> as_numbers(pd.DataFrame({"views": ["1.234,5", "0,25", None]}), "views").tolist()
    [1234.5, 0.25, nan]
    """
    cells = frame[column]
    if pd.api.types.is_numeric_dtype(cells):
        numbers = cells.astype(float)
        if (infinite := np.isinf(numbers)).any():
            raise refusal(frame, column, cells[infinite].iloc[0], "is not a finite number.")
        return numbers
    cells = cells if cells.dtype == "str" else cells.astype("str")
    with suppress(pa.ArrowInvalid):  # Plain numbers, as machines write them, need no more.
        text = pa.array(cells.array)
        plain = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
        if not np.isinf(plain).any() and not _may_be_thousands(text, plain):
            return pd.Series(plain, cells.index, name=column, copy=True)
    codes, spellings = pd.factorize(cells)
    numbers = _as_typed(frame, column, spellings.to_series())
    return pd.Series(np.append(numbers, np.nan)[codes], cells.index, name=column)


def _as_typed(frame: pd.DataFrame, column: str, spellings: pd.Series) -> pd.Series:
    text = spellings.str.normalize("NFKC").str.strip().str.replace("−", "-")
    text = text.mask(text.str.fullmatch(NOT_AVAILABLE))
    unit = 100 if text.dropna().str.endswith("%").all() else 1
    text = text.str.removesuffix("%").str.rstrip() if unit == 100 else text
    point, comma = _parse(text, ".", ","), _parse(text, ",", ".")
    not_point, not_comma = text.notna() & point.isna(), text.notna() & comma.isna()
    if (neither := not_point & not_comma).any():
        raise refusal(frame, column, neither.idxmax(), "is not a number. Correct it.")
    if not_point.any() and not_comma.any():
        odd = not_point if not_point.sum() <= not_comma.sum() else not_comma
        problem = "has another decimal mark than the rest. Use one throughout."
        raise refusal(frame, column, odd.idxmax(), problem)
    if not_point.any():
        return comma / unit
    unclear = text.notna() & (point != comma)
    if not _may_be_thousands(pa.array(text), point.to_numpy()):
        unclear &= text.str.contains(",")
    if unclear.any() and not not_comma.any():
        raise refusal(frame, column, unclear.idxmax(), AMBIGUOUS)
    return point / unit


def _may_be_thousands(text: pa.Array, values: np.ndarray) -> bool:
    """Return whether cells such as 1.200 stand beside whole numbers as decimals would not.

    Whatever writes 3 for 3.000 writes 1.2 for 1.200, and its whole numbers lie among the rest.
    """
    if ((np.abs(values) < 1) & (values != 0)).any():
        return False
    has_dot = pc.match_substring(text, ".").fill_null(False)
    dotted, is_dotted = text.filter(has_dot), np.asarray(has_dot)
    whole = values[~is_dotted & ~np.isnan(values)]
    if not (len(whole) and pc.all(pc.match_substring_regex(dotted, GROUPED)).as_py()):
        return False
    lies_apart = np.abs(whole).max() > 3 * np.median(np.abs(values[is_dotted]))
    return bool(lies_apart or pc.any(pc.ends_with(dotted, "0")).as_py())
