"""The door: a log and its items, however they were given, read and checked."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hem.errors import InputError, setting
from hem.exposure.catalogue import Attribute, Catalogue
from hem.groups import MISSING, tidy_groups
from hem.io.items import group_lists, id_keys, places_of, read_items
from hem.io.log_shapes import named
from hem.io.logs import LIST, MAX_RANK, PLACE, RANK, SCORE, SLICE, TIMES, Log, Reading
from hem.io.numbers import as_numbers, place
from hem.io.tables import column_key
from hem.wording import count, first_few

__all__ = ["LIST", "MAX_RANK", "PLACE", "RANK", "SCORE", "SLICE", "TIMES"]
__all__ += ["Log", "Reading", "Split", "id_keys", "places_of", "read_catalogue", "read_log"]

Split = str | Mapping[str, str] | None
"""What stands between an item's groups: one mark for all the columns, or one for each."""


def read_log(log: Any, catalogue: Catalogue, **reading: Any) -> Log:
    """Return a log to add up. One that is on Spark is counted there."""
    if not hasattr(log, "sparkSession"):
        return Log(log, catalogue.ids, **reading)
    from hem.io.log_spark import SparkLog

    return SparkLog(log, catalogue.ids, **reading)


def read_catalogue(
    items: Any,
    by: str | Sequence[str] | None,
    split: Split,
    reading: Reading,
    merit: str | None = None,
    owner: str | None = None,
) -> Catalogue:
    """Return the catalogue in a file, a frame or a plain list of ids. Without one, it is empty."""
    if items is None:
        if by or merit or owner:
            raise InputError(
                "Groups, owners and merit are columns of the items. Give their table with "
                f"{setting('items')}."
            )
        return Catalogue(pd.Index([], np.int64))
    table, ids = read_items(items, reading.get("item"), reading.get("encoding"))
    source = table.attrs["source"].replace("The table", "the table")
    find = partial(named, table, table.attrs["source"])
    columns = [find("by", name) for name in ([by] if isinstance(by, str) else by or [])]
    marks = split.items() if isinstance(split, Mapping) else [(name, split) for name in columns]
    separators = {find("split", name): mark for name, mark in marks}
    attributes, notes = [], []
    for column in dict.fromkeys(columns):
        cells = group_lists(table[column], separators.get(column), source)
        names, merged = tidy_groups(cells.rename(column))
        if not names.index.is_unique:  # A stray separator adds no group.
            names = names[(names != MISSING) | (names == MISSING).groupby(level=0).transform("all")]
        attributes.append(Attribute.of(names))
        notes += merged
        if len(blank := ids[names.index[names == MISSING].unique()].sort_values()):
            notes.append(
                f"The {column} is blank for {count(len(blank), 'item')} "
                f"({first_few(blank, 3)}). Such items form the group {MISSING}."
            )
    if owner is None:
        owner = next((name for name in table if column_key(name) == "owner"), None)
    merit, rows = merit and find("merit", merit), table.reset_index(drop=True)
    return Catalogue(
        ids.rename("item"),
        attributes,
        _merit(table, merit) if merit else None,
        rows[find("owner", owner)].astype("str") if owner else None,
        rows.drop(columns=[*columns, merit, ids.name], errors="ignore") if owner is None else None,
        source,
        notes,
    )


def _merit(table: pd.DataFrame, column: str) -> np.ndarray:
    merit = as_numbers(table, column).to_numpy()
    if (wrong := ~(merit >= 0)).any():
        raise InputError(
            f'{place(table, table.index[wrong][0])}: the merit in column "{column}" is blank or '
            "negative. Give every item a merit of 0 or more."
        )
    if not merit.any():
        raise InputError(f'The merit in column "{column}" is 0 for every item. Choose another.')
    return merit
