"""HEM on the paper's scale: from 0 to 1, in five bins of equal width."""

from typing import TypeVar

import numpy as np
import pandas as pd

Values = TypeVar("Values", pd.Series, pd.DataFrame)

N_BINS = 5


def min_max(values: Values) -> Values:
    """Return (x − min) / (max − min), for each column. NaN if all values are equal.

    Examples
    --------
    >>> min_max(pd.Series([2, 4, 10])).tolist()
    [0.0, 0.25, 1.0]
    """
    return (values - values.min()) / (values.max() - values.min())


def hem_bins(values: Values) -> Values:
    """Return each value's bin, from 0 for [0, 0.2) to 4 for [0.8, 1], after min-max scaling.

    Examples
    --------
    >>> hem_bins(pd.Series([0, 1.9, 2, 10])).tolist()
    [0, 0, 1, 4]
    """
    return np.floor(min_max(values) * N_BINS).clip(upper=N_BINS - 1).astype("Int64")
