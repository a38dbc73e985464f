"""The door: a log and its items, however they were given, read and checked."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hem.errors import InputError, setting
from hem.exposure.catalogue import Attribute, Catalogue
from hem.groups import MISSING, merge_notes, tidy_groups
from hem.io.items import group_lists, read_items
from hem.io.log_layout import named
from hem.io.logs import Log, read_log
from hem.io.numbers import as_numbers, place
from hem.io.tables import column_key, first_few
from hem.wording import count

Split = str | Mapping[str, str] | None
"""What stands between an item's groups: one mark for all the columns, or one for each."""


def read_inputs(
    log: Any, items: Any, described: dict[str, Any], top: int | None, **reading: Any
) -> tuple[Log, Catalogue]:
    """Return a log and its catalogue, which without `items` is the items shown."""
    if items is None:
        if any(described.values()):
            raise InputError(
                "Groups, owners and merit are columns of the items. Give their table with "
                f"{setting('items')}."
            )
        rows = read_log(log, scored=False, **reading)
        note = "With no catalogue, items never shown are left out."
        shown = np.full(len(rows.ids), top is None)
        for lists in rows if top else ():
            shown[lists.item[lists.position < top]] = True
        return rows, Catalogue(rows.ids[shown].rename("item"), notes=(note,))
    common = {name: reading.get(name) for name in ("item", "encoding")}
    catalogue = read_catalogue(items, **described, **common)
    return read_log(log, scored=False, listed=catalogue.ids, **reading), catalogue


def read_catalogue(
    items: Any,
    *,
    by: str | Sequence[str] | None = None,
    merit: str | None = None,
    split: Split = None,
    owner: str | None = None,
    item: str | None = None,
    encoding: str | None = None,
) -> Catalogue:
    """Return the catalogue in a file, a frame or a plain list of ids."""
    table, ids = read_items(items, item, encoding)
    source = table.attrs["source"].replace("The table", "the table")
    find = partial(named, table.columns, table.attrs["source"])
    columns = [find("by", name) for name in ([by] if isinstance(by, str) else by or [])]
    if isinstance(split, Mapping):
        marks: Mapping[str, str | None] = {
            find("split", name): mark for name, mark in split.items()
        }
    else:
        marks = dict.fromkeys(columns, split)
    attributes, notes = [], []
    for column in dict.fromkeys(columns):
        lists = group_lists(table[column], marks.get(column), source)
        cells = table[column].reset_index(drop=True) if lists is None else lists
        names, merged = tidy_groups(cells.rename(column))
        if lists is not None:  # A stray separator adds no group.
            names = names[(names != MISSING) | (names == MISSING).groupby(level=0).transform("all")]
        attributes.append(Attribute.of(names))
        notes += merge_notes(column, merged)
        if len(blank := ids[names.index[names == MISSING].unique()].sort_values()):
            notes.append(
                f"The {column} is blank for {count(len(blank), 'item')} "
                f"({first_few(blank, 3)}). Such items form the group {MISSING}."
            )
    if owner is None:
        owner = next((name for name in table if column_key(name) == "owner"), None)
    owner = owner and find("owner", owner)
    merit = merit and find("merit", merit)
    others = table.drop(columns=[*columns, *[merit] * bool(merit)]).reset_index(drop=True)
    return Catalogue(
        ids,
        attributes,
        _merit(table, merit) if merit else None,
        table[owner].astype("str").reset_index(drop=True) if owner else None,
        others if owner is None else pd.DataFrame(),
        source,
        tuple(notes),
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
