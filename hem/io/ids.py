"""Ids of items and queries: how they are matched, numbered and hashed."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hem.io.tables import DEFUSED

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


def numbered(ids: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Return a number for each id, and the distinct ids that the numbers stand for."""
    if pa.types.is_dictionary(ids.type):
        whole = pa.chunked_array(ids).combine_chunks()
        codes, used = numbered(whole.indices)
        return codes, whole.dictionary.take(used)
    if pa.types.is_signed_integer(ids.type) and len(ids):
        values = np.asarray(ids, np.int64)
        # Read as unsigned, a negative id is huge, so one pass checks both ends.
        if (largest := int(values.view(np.uint64).max())) < _DENSE * len(values):
            seen = np.zeros(largest + 1, bool)
            seen[values] = True
            distinct, numbers = np.flatnonzero(seen), np.empty(largest + 1, np.int32)
            numbers[distinct] = np.arange(len(distinct))
            codes = values.astype(np.int32) if len(distinct) > largest else numbers.take(values)
            return codes, pa.array(distinct, ids.type)
    encoded = pc.dictionary_encode(pa.chunked_array(ids)).combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary


def merged(ids: pa.ChunkedArray) -> tuple[np.ndarray, pd.Index]:
    """Return each id's place among the distinct ones, sorted, with spellings of one id merged."""
    codes, distinct = numbered(ids)
    index = pd.Index(distinct.to_pandas())
    if index.dtype.kind == "f" and (index.to_numpy() % 1 == 0).all():
        index = index.astype(np.int64)
    if index.dtype.kind in "iu" and index.is_monotonic_increasing:
        return codes, index
    places, names = pd.factorize(index if index.dtype.kind in "iu" else id_keys(index), sort=True)
    return places.astype(np.int32)[codes], names


def hashed(table: pa.Table) -> np.ndarray:
    """Return a hash of each row."""
    total = np.zeros(len(table), np.uint64)
    for column in table.columns:
        if pa.types.is_integer(column.type):
            total = pd.util.hash_array(total + column.to_numpy().astype(np.uint64))
        else:
            codes, distinct = numbered(column)
            own = pd.util.hash_array(distinct.to_numpy(zero_copy_only=False), categorize=False)
            total = pd.util.hash_array(total + own[codes])
    return total
