"""The items that could be shown, with their groups, owners and merit."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from hem.errors import InputError, setting
from hem.groups import MISSING, intersect, pair_codes, per_code, tidy_groups
from hem.io.items import group_lists, read_items
from hem.io.log_shapes import Header
from hem.io.logs import Reading
from hem.io.numbers import as_numbers, place
from hem.io.tables import column_key
from hem.wording import count, first_few

UNKNOWN = "(unknown)"  # The category of items that the log shows and the catalogue lacks.
MAX_GROUPS = 1000

Split = str | Mapping[str, str] | None
"""What stands between an item's groups: one mark for all the columns, or one for each."""


class Attribute(NamedTuple):
    """The groups of one column. An item in k groups belongs to each by 1 / k.

    Items with the same groups share a `cell`, which is their row of `members`.
    """

    name: str
    groups: pd.Index
    cell: np.ndarray
    members: sparse.csr_array

    @classmethod
    def of(cls, names: pd.Series) -> "Attribute":
        """Build it from a row for each item and group, indexed by the item's place."""
        codes, groups = pd.factorize(names, sort=True)
        if names.index.is_unique:
            return cls(str(names.name), groups, codes, sparse.eye_array(len(groups), format="csr"))
        rows = sparse.csr_array((np.ones(len(codes), bool), (names.index, codes)))
        sets = [part.tobytes() for part in np.split(rows.indices, rows.indptr[1:-1])]
        cell, _ = pd.factorize(np.array(sets, object), sort=True)
        members = rows[per_code(cell, np.arange(len(cell)))]
        shares = members / members.sum(axis=1)[:, None]
        return cls(str(names.name), groups, cell, sparse.csr_array(shares))

    @property
    def is_split(self) -> bool:
        """Whether any item has several groups."""
        return self.members.nnz > self.members.shape[0]

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Return each group's part of a value that every item has, perhaps in several rows."""
        totals = np.apply_along_axis(partial(np.bincount, self.cell), -1, values) @ self.members
        return totals if self.is_split else totals.astype(values.dtype)


def joint(attributes: Sequence[Attribute]) -> tuple[np.ndarray, sparse.csr_array]:
    """Return each item's cell over all the attributes, and the cells' shares of all the groups."""
    cell = reduce(partial(pair_codes, sort=True), (attribute.cell for attribute in attributes))
    parts = [attribute.members[per_code(cell, attribute.cell)] for attribute in attributes]
    return cell, sparse.hstack(parts, format="csr")


class Catalogue:
    """The items of a file, a frame or a plain list of ids. Without any, it is empty.

    Unless the `owner` is settled, one of the `others` of their columns could name it.
    """

    def __init__(
        self,
        items: Any,
        by: str | Sequence[str] | None,
        split: Split,
        reading: Reading,
        merit: str | None = None,
        owner: str | None = None,
    ) -> None:
        if items is None and (by or merit or owner):
            raise InputError(
                "Groups, owners and merit are columns of the items. Give their table with "
                f"{setting('items')}."
            )
        table, self.ids = read_items(items, reading.get("item"), reading.get("encoding"))
        header = Header(list(table), table.attrs["source"])
        self.source = header.source.replace("The table", "the table")
        self.notes: list[str] = []
        columns = [header.named("by", name) for name in ([by] if isinstance(by, str) else by or [])]
        given = split if isinstance(split, Mapping) else dict.fromkeys(columns, split)
        marks = {header.named("split", name): mark for name, mark in given.items()}
        self.attributes = [self._attribute(table[c], marks.get(c)) for c in dict.fromkeys(columns)]
        self.merit_column = merit and header.named("merit", merit)
        self.merit = _merit(table, self.merit_column) if self.merit_column else None
        if owner is None:
            owner = next((name for name in table if column_key(name) == "owner"), None)
        self.owner = table[header.named("owner", owner)].astype("str") if owner else None
        others = header.without(*columns, self.merit_column, str(self.ids.name))
        self.others = table[others.names if owner is None else []].reset_index(drop=True)

    def _attribute(self, cells: pd.Series, separator: str | None) -> Attribute:
        names, merged = tidy_groups(group_lists(cells, separator, self.source).rename(cells.name))
        if not names.index.is_unique:  # A stray separator adds no group.
            names = names[(names != MISSING) | (names == MISSING).groupby(level=0).transform("all")]
        self.notes += merged
        if len(blank := self.ids[names.index[names == MISSING].unique()].sort_values()):
            self.notes.append(
                f"The {cells.name} is blank for {count(len(blank), 'item')} "
                f"({first_few(blank, 3)}). Such items form the group {MISSING}."
            )
        return Attribute.of(names)

    def intersection(self) -> Attribute:
        """Return the combinations of the attributes' groups that some item is in."""
        cell, _ = joint(self.attributes)
        parts = []
        for attribute in self.attributes:
            rows, groups = attribute.members[per_code(cell, attribute.cell)].nonzero()
            parts.append(pd.Series(attribute.groups[groups], rows, name=attribute.name))
        table = pd.DataFrame(parts[0]).join(parts[1:])
        crossed = Attribute.of(intersect(table, list(table)))
        return crossed._replace(cell=crossed.cell[cell])

    def check_groups(self) -> None:
        """Refuse an attribute with one group only, or with too many."""
        for name, groups, *_ in self.attributes:
            if not 2 <= len(groups) <= MAX_GROUPS:
                has = "only one group" if len(groups) == 1 else f"{len(groups):,} groups"
                raise InputError(
                    f'Column "{name}" of {self.source} has {has} ({first_few(groups, 3)}). '
                    f"Choose one with 2 to {MAX_GROUPS:,}."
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
