"""Group names as people type them, made fit for counting."""

import unicodedata
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

MISSING = "(missing)"
MIN_GROUP = 5  # Ratings of fewer people than this are never shown.
SMALL_GROUP = 30  # A group of fewer people than this is flagged.


def group_key(name: object) -> str:
    """Return the form in which two spellings of one name are equal."""
    key = " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())
    return key.rstrip(".") or key


def group_codes(values: pd.Series) -> tuple[np.ndarray, pd.Index, list[str]]:
    """Return a code for each row, the groups' sorted names, and a note on each merge.

    Names that differ only in case, spaces or a final full stop are one, in its commonest spelling.
    """
    codes, uniques = pd.factorize(values)
    tidy = list(map(str, uniques.tolist()))
    spellings: dict[str, list[str]] = {}
    if uniques.dtype.kind not in "iu":
        # A column of codes turns to floats as soon as one cell is blank.
        tidy = [str(int(v) if isinstance(v, float) and v % 1 == 0 else v) for v in uniques.tolist()]
        keys = ["" if key in ("n/a", "#n/a", MISSING) else key for key in map(group_key, tidy)]
        for _, typed, key in sorted(zip(-np.bincount(codes[codes >= 0]), tidy, keys, strict=True)):
            spellings.setdefault(key, []).append(typed)
        tidy = [" ".join(spellings[key][0].split()) if key else MISSING for key in keys]
    merged = [[f'"{s}"' for s in found] for key, found in spellings.items() if key and found[1:]]
    notes = [f"In {values.name}, {', '.join(m)} count as one group, {m[0]}." for m in merged]
    blank = [MISSING] if (codes < 0).any() else []
    lookup, names = pd.factorize(pd.Index(tidy + blank, dtype="str"), sort=True)
    return lookup[codes], names, notes


def tidy_groups(values: pd.Series) -> tuple[pd.Series, list[str]]:
    """Return each row's group by name, and the notes of `group_codes`."""
    codes, names, notes = group_codes(values)
    return pd.Series(names.take(codes), index=values.index, name=values.name), notes


def pair_codes(first: np.ndarray, second: np.ndarray, *, sort: bool = False) -> np.ndarray:
    """Return a code from 0 for each combination of two codes, sorted or in order of appearance."""
    if not sort and np.bincount(first).max(initial=0) == 1:  # As where each row is another person.
        return np.arange(len(first))
    return pd.factorize(first.astype(np.int64) * (int(second.max(initial=0)) + 1) + second, sort)[0]


def cell_codes(columns: np.ndarray) -> np.ndarray:
    """Return a code from 0 for each distinct row of an array of codes, in sorted order."""
    return reduce(partial(pair_codes, sort=True), columns.T, np.zeros(len(columns), dtype=int))


def per_code(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the value that goes with each code, where all of a code's rows have the same."""
    found = np.zeros(int(codes.max(initial=-1)) + 1, dtype=values.dtype)
    found[codes] = values
    return found


def person_codes(columns: pd.Series | pd.DataFrame) -> tuple[np.ndarray, pd.Index]:
    """Return a code for each row's person, and the name of each code.

    Several columns name a person together. Codes follow the order of the names. A row without a
    name is a person of its own; those come last and have no name. Whole numbers stay numbers.
    """
    frame = pd.DataFrame(columns)
    parts = [group_codes(column)[:2] for _, column in frame.items()]
    named = np.any([np.asarray(names != MISSING)[part] for part, names in parts], axis=0)
    codes = np.zeros(len(frame), dtype=np.int64)
    codes[named] = cell_codes(np.transpose([part[named] for part, _ in parts]))
    rows = per_code(codes[named], np.flatnonzero(named))
    codes[~named] = len(rows) + np.arange((~named).sum())
    labels = [
        pd.Index(column.iloc[rows]) if column.dtype.kind in "iu" else names.take(part[rows])
        for (part, names), (_, column) in zip(parts, frame.items(), strict=True)
    ]
    index = pd.MultiIndex.from_arrays(labels) if len(labels) > 1 else labels[0]
    return codes, index.set_names(list(frame.columns))


def indicator(codes: np.ndarray, size: int | None = None) -> csc_array:
    """Return the sparse matrix that sums the rows of an array by their code."""
    shape = (int(codes.max(initial=-1)) + 1 if size is None else size, len(codes))
    return csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), shape=shape)


def intersect(table: pd.DataFrame, attributes: Sequence[str]) -> pd.Series:
    """Return each row's combination of groups, such as "female × Asian"."""
    joined = reduce(lambda a, b: a + " × " + b, (table[name].astype("str") for name in attributes))
    return joined.rename(" × ".join(attributes))
