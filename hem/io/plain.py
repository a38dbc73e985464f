"""Results as the plain values that JSON can hold."""

from collections.abc import Mapping
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd


def plain(value: Any) -> Any:
    """Return `value` with frames as records, series as dicts, and NaN as None."""
    if isinstance(value, pd.DataFrame):
        value = (value.reset_index() if any(value.index.names) else value).to_dict("records")
    if isinstance(value, Mapping | pd.Series):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray | pd.Index):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if value is pd.NA or (isinstance(value, float) and not isfinite(value)) else value
