"""Ids of items and queries: how they are matched, numbered and hashed."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hem.io.tables import DEFUSED

_ODD = np.uint64(0x9E3779B97F4A7C15)  # Multiplying by it mixes bits, and loses none.
_DENSE = 8  # Whole ids up to this many times their number are addressed directly, not hashed.


def id_keys(ids: pd.Index) -> pd.Index:
    """Return ids as the text by which they are matched: 7, 7.0 and " 7" agree, "007" differs."""
    if ids.dtype.kind == "f" or ids.dtype == object:
        ids = pd.Index([_plain(value) for value in ids], object)
    keys = ids.astype("str").str.strip().str.replace(DEFUSED, r"\1", regex=True)
    keys = keys.str.replace(r"^(-?[0-9]+)\.0$", r"\1", regex=True)  # As pandas saves ragged ids.
    return keys if keys.str.isascii().all() else keys.str.normalize("NFC").str.replace("\xa0", " ")


def _plain(value: object) -> object:
    if isinstance(value, bytes):
        return value.hex()
    return int(value) if isinstance(value, float) and value.is_integer() else value


def numbered(ids: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Return a number for each id, and the distinct ids that the numbers stand for."""
    if pa.types.is_signed_integer(ids.type) and len(ids):
        values = np.asarray(ids, np.int64)
        # Read as unsigned, a negative id is huge, so one pass checks both ends.
        if (largest := int(values.view(np.uint64).max())) < _DENSE * len(values):
            seen = np.zeros(largest + 1, bool)
            seen[values] = True
            codes = (
                values.astype(np.int32)
                if seen.all()
                else (seen.cumsum(dtype=np.int32) - 1).take(values)
            )
            return codes, pa.array(np.flatnonzero(seen), ids.type)
    if pa.types.is_dictionary(ids.type):
        ids = ids.cast(ids.type.value_type)
    encoded = pc.dictionary_encode(ids).combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary


def located(ids: pa.ChunkedArray, listed: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """Return each id's place in `listed` followed by the other ids, sorted, and those others."""
    codes, distinct = numbered(ids)
    shown = pd.Index(distinct.to_pandas())
    if shown.dtype.kind == "f" and (shown.to_numpy() % 1 == 0).all():
        shown = shown.astype(np.int64)
    if shown.dtype.kind not in "iu":
        shown = id_keys(shown)
    if shown.dtype.kind in "iu" and listed.dtype.kind in "iu":
        places = listed.join(shown, how="right", return_indexers=True)[1]  # Linear if sorted.
        places = np.arange(len(shown)) if places is None else places.copy()
    else:
        places = id_keys(listed).get_indexer(shown.astype("str"))
    numbers, others = pd.factorize(shown[places < 0], sort=True)
    places[places < 0] = len(listed) + numbers
    return places.astype(np.int32)[codes], others


def hashed(columns: list[pa.ChunkedArray]) -> np.ndarray:
    """Return a hash of each row."""
    total = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        if pa.types.is_integer(column.type):
            own = np.asarray(column.to_numpy(), np.int64).view(np.uint64)
        else:
            codes, distinct = numbered(column)
            own = pd.util.hash_array(distinct.to_numpy(zero_copy_only=False))[codes]
        total += own
        total *= _ODD
        total ^= total >> np.uint64(32)
    return total


def lots(columns: list[pa.ChunkedArray]) -> np.ndarray:
    """Return a hash of each row that is the same in any format, to decide by lot."""
    texts = [
        column if "binary" in str(column.type) else column.cast(pa.string()) for column in columns
    ]
    return pd.util.hash_array(hashed(texts))  # Its order alone would favour some values.
