"""The items that could be shown, with their groups, owners and merit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from hem.errors import InputError
from hem.groups import intersect

UNKNOWN = "(unknown)"
"""The category of items that the log shows and the catalogue lacks."""

MAX_GROUPS = 1000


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
        members = rows[_examples(cell)]
        shares = members / members.sum(axis=1)[:, None]
        return cls(str(names.name), groups, cell, sparse.csr_array(shares))

    @property
    def is_split(self) -> bool:
        """Whether any item has several groups."""
        return self.members.nnz > self.members.shape[0]

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Return each group's part of a value that every item has."""
        totals = np.bincount(self.cell, values, self.members.shape[0]) @ self.members
        return totals if self.is_split else totals.astype(values.dtype)


def joint(attributes: Sequence[Attribute]) -> tuple[np.ndarray, sparse.csr_array]:
    """Return each item's cell over all the attributes, and the cells' shares of all the groups."""
    cell = attributes[0].cell
    for attribute in attributes[1:]:
        cell, _ = pd.factorize(cell * attribute.members.shape[0] + attribute.cell, sort=True)
    examples = _examples(cell)
    parts = [attribute.members[attribute.cell[examples]] for attribute in attributes]
    return cell, sparse.hstack(parts, format="csr")


def _examples(cell: np.ndarray) -> np.ndarray:
    """Return an item of each cell."""
    examples = np.empty(cell.max() + 1, int)
    examples[cell] = np.arange(len(cell))
    return examples


class Catalogue(NamedTuple):
    """Items and what is known of them. Unless the owner is settled, `others` could name one."""

    ids: pd.Index
    attributes: Sequence[Attribute] = ()
    merit: np.ndarray | None = None
    owner: pd.Series | None = None
    others: pd.DataFrame | None = None
    source: str = "the items"
    notes: Sequence[str] = ()

    def intersection(self) -> Attribute:
        """Return the combinations of the attributes' groups that some item is in."""
        cell, _ = joint(self.attributes)
        examples, parts = _examples(cell), []
        for attribute in self.attributes:
            rows, groups = attribute.members[attribute.cell[examples]].nonzero()
            parts.append(pd.Series(attribute.groups[groups], rows, name=attribute.name))
        table = pd.DataFrame(parts[0]).join(parts[1:])
        crossed = Attribute.of(intersect(table, list(table)))
        return crossed._replace(cell=crossed.cell[cell])

    def check_groups(self) -> None:
        """Refuse an attribute with one group only, or with too many."""
        for name, groups, *_ in self.attributes:
            if not 2 <= len(groups) <= MAX_GROUPS:
                has = (
                    f"{len(groups):,} groups"
                    if groups[1:].size
                    else f'only one group, "{groups[0]}"'
                )
                raise InputError(
                    f'Column "{name}" of {self.source} has {has}. '
                    f"Choose one with 2 to {MAX_GROUPS:,}."
                )
