"""Published pickles, read without running their code."""

import datetime
import io
import pickle
from collections import OrderedDict
from typing import Any

import numpy as np

from hem.errors import InputError

_ALLOWED: dict[tuple[str, str], Any] = {
    ("collections", "OrderedDict"): OrderedDict,
    ("datetime", "datetime"): datetime.datetime,
    ("numpy", "dtype"): np.dtype,
    ("numpy", "ndarray"): np.ndarray,
    # NumPy has moved these two; an object's own recipe says where they are now.
    ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("numpy.core.multiarray", "scalar"): np.float64(0).__reduce__()[0],
    # A torch tensor holds a second pickle, which nothing here needs.
    ("torch._utils", "_rebuild_tensor_v2"): lambda *_: None,
    ("torch.storage", "_load_from_bytes"): lambda *_: None,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}, which is not allowed")
        return _ALLOWED[module, name]


def load_pickle(content: bytes, name: str) -> Any:
    """Return the plain data and arrays in a Python 2 or 3 pickle, and refuse all else."""
    try:
        return _Unpickler(io.BytesIO(content), encoding="latin1").load()
    except (pickle.UnpicklingError, EOFError) as error:
        raise InputError(f"{name} is not the published file: {error}. Fetch it again.") from error
