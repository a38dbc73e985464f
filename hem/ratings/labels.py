"""Ratings as yes-or-no labels."""

import pandas as pd

from hem.errors import InputError


def median_labels(shares: pd.DataFrame) -> pd.DataFrame:
    """Return 1 where a value is at or above its column's median, and 0 elsewhere.

    Where half of a column ties at its lowest value, that rule would label everything 1, so
    only values above the median are.

    Examples
    --------
    >>> median_labels(pd.DataFrame({"a": [1, 2, 3], "b": [0, 0, 1]})).to_dict("list")
    {'a': [0, 1, 1], 'b': [0, 0, 1]}
    """
    rounding = 1e-12 * shares.abs().max()  # The mean of 4.1 and 4.3 must tie with 4.2.
    for rating, values in shares.items():
        if values.isna().any():
            raise InputError(f'The rating "{rating}" has blanks. Leave those rows out.')
        if not values.max() - values.min() > rounding[rating]:
            raise InputError(f'The rating "{rating}" is the same in every row, so it has no split.')
    upper = (shares >= shares.median() - rounding) & (shares > shares.min() + rounding)
    return upper.astype(int)
