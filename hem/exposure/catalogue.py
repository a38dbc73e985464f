"""The items that could be shown, with their groups and their merit."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from hem.errors import InputError
from hem.groups import MISSING, intersect, merge_notes, tidy_groups
from hem.io.numbers import as_numbers, place
from hem.io.tables import DEFUSED, column_key, find_column, first_few, read_table
from hem.wording import count

UNKNOWN = "(unknown)"
"""The category of items that the log shows and the catalogue lacks."""

MAX_GROUPS = 1000


@dataclass(frozen=True)
class Catalogue:
    """Items, with a categorical column of `groups` for each attribute."""

    ids: pd.Index
    groups: pd.DataFrame
    merit: np.ndarray | None = None
    source: str = "the items"
    notes: tuple[str, ...] = ()

    def locate(self, ids: pd.Index, log: str) -> np.ndarray:
        """Return each id's place in the catalogue, or −1."""
        if ids.dtype.kind in "iu" and self.ids.dtype.kind in "iu":
            places = self.ids.get_indexer(ids)
        else:
            places = id_keys(self.ids).get_indexer(id_keys(ids))
        if (places < 0).all():
            raise InputError(
                f"{log} shows no item that is in {self.source}. The log has ids such as "
                f"{first_few(ids, 3)}; the items have {first_few(self.ids, 3)}. Spell them alike."
            )
        return places

    def crossed(self) -> pd.DataFrame:
        """Return the groups, and their intersection if there are several attributes."""
        if self.groups.shape[1] < 2:
            return self.groups
        cells = intersect(self.groups, list(self.groups)).astype("category")
        few = len(cells.cat.categories) <= MAX_GROUPS
        return pd.concat([self.groups, cells], axis=1) if few else self.groups


def id_keys(ids: pd.Index) -> pd.Index:
    """Return ids as the text by which they are matched: 7, 7.0 and " 7" agree, "007" differs."""
    if ids.dtype.kind == "f" or ids.dtype == object:
        ids = pd.Index(
            [int(i) if isinstance(i, float) and i.is_integer() else i for i in ids], object
        )
    keys = ids.astype("str").str.strip().str.replace(DEFUSED, r"\1", regex=True)
    keys = keys.str.replace(r"^([0-9]+)\.0$", r"\1", regex=True)  # As pandas saves a ragged column.
    return keys if keys.str.isascii().all() else keys.str.normalize("NFC").str.replace("\xa0", " ")


def read_catalogue(
    items: Any,
    *,
    by: str | Sequence[str] | None = None,
    merit: str | None = None,
    item: str | None = None,
    encoding: str | None = None,
) -> Catalogue:
    """Return the catalogue in a file, a frame or a plain list of ids.

    The ids are in the column that `item` names, or in `item`, `item_id` or `id`, or in the index.
    """
    table = _table(items, encoding)
    source = table.attrs.setdefault("source", "The table of items")
    ids = _ids(table, item)
    names = [by] if isinstance(by, str) else list(by or [])
    groups, notes = {}, []
    for attribute in dict.fromkeys(find_column(table, name) for name in names):
        tidy, merged = tidy_groups(table[attribute].reset_index(drop=True))
        groups[attribute] = tidy.astype("category")
        notes += merge_notes(attribute, merged)
        if len(blank := ids[tidy == MISSING]):
            notes.append(
                f"The {attribute} is blank for {count(len(blank), 'item')} "
                f"({first_few(blank, 3)}). Such items form the group {MISSING}."
            )
    worth = None if merit is None else _merit(table, find_column(table, merit))
    frame = pd.DataFrame(groups, index=range(len(ids)))
    return Catalogue(ids, frame, worth, source.replace("The table", "the table"), tuple(notes))


def check_comparable(catalogue: Catalogue) -> None:
    """Refuse an attribute with one group only, or with too many."""
    for attribute, column in catalogue.groups.items():
        names = column.cat.categories
        where = f'Column "{attribute}" of {catalogue.source} has'
        if len(names) == 1:
            raise InputError(f'{where} only one group, "{names[0]}". Choose one with two or more.')
        if len(names) > MAX_GROUPS:
            raise InputError(
                f"{where} {len(names):,} groups; the limit is {MAX_GROUPS:,}. Merge some."
            )


def _table(items: Any, encoding: str | None) -> pd.DataFrame:
    if isinstance(items, str | os.PathLike):
        return read_table(os.fspath(items), encoding=encoding)
    if isinstance(items, pd.DataFrame):
        return items.copy(deep=False)
    frame = nw.from_native(items, pass_through=True)
    if isinstance(frame, nw.DataFrame | nw.LazyFrame):
        return frame.lazy().collect(backend="pyarrow").to_pandas()
    return pd.DataFrame({"item": list(items)})


def id_column(table: pd.DataFrame, chosen: str | None) -> str | None:
    """Return the column that holds the items' ids, or None if the index does."""
    columns = {column_key(name): name for name in table.columns}
    for key in (column_key(chosen or "item"), "item", "itemid", "id"):
        if key in columns:
            return columns[key]
    name = table.index.name
    if name == "row" or (name is None and table.index.dtype.kind == "i"):
        try:
            find_column(table, chosen or "item")
        except InputError as error:
            raise InputError(f'{error} Call the column of ids "item".') from None
    return None


def _ids(table: pd.DataFrame, chosen: str | None) -> pd.Index:
    if not len(table):
        raise InputError(f"{table.attrs['source']} has no rows.")
    column = id_column(table, chosen)
    ids = pd.Index(table.index if column is None else table[column], name="item")
    if ids.hasnans:
        raise InputError(
            f"{place(table, table.index[ids.isna()][0])}: the item is blank. Fill it in."
        )
    repeated = (ids if ids.dtype.kind in "iu" else id_keys(ids)).duplicated()
    if repeated.any():
        raise InputError(
            f'{place(table, table.index[repeated][0])}: item "{ids[repeated][0]}" is listed twice. '
            "Keep one row for each item."
        )
    return ids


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
