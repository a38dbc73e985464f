"""The items that could be shown, with their groups, owners and merit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import pandas as pd
from scipy import sparse

from hem.errors import InputError
from hem.io.ids import id_keys
from hem.io.tables import first_few

UNKNOWN = "(unknown)"
"""The category of items that the log shows and the catalogue lacks."""

MAX_GROUPS = 1000


@dataclass(frozen=True)
class Attribute:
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

    def crossed(self, other: "Attribute") -> "Attribute":
        """Return the combinations with another attribute's groups that some item is in."""
        cell, members = joint([self, other])
        left, right = (
            pd.DataFrame({"cell": part.row, "group": part.col, "share": part.data})
            for part in (
                members[:, : len(self.groups)].tocoo(),
                members[:, len(self.groups) :].tocoo(),
            )
        )
        pairs = left.merge(right, on="cell")
        names = self.groups[pairs["group_x"]] + " × " + other.groups[pairs["group_y"]]
        codes, groups = pd.factorize(names, sort=True)
        shares = sparse.csr_array((pairs["share_x"] * pairs["share_y"], (pairs["cell"], codes)))
        return Attribute(f"{self.name} × {other.name}", groups, cell, shares)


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


@dataclass(frozen=True)
class Catalogue:
    """Items and what is known of them. `others` has the columns that nothing uses."""

    ids: pd.Index
    attributes: Sequence[Attribute] = ()
    merit: np.ndarray | None = None
    owner: pd.Series | None = None
    others: pd.DataFrame = field(default_factory=pd.DataFrame)
    source: str = "the items"
    notes: tuple[str, ...] = ()

    def locate(self, ids: pd.Index, log: str) -> np.ndarray:
        """Return each id's place in the catalogue, or −1."""
        if ids.dtype.kind in "iu" and self.ids.dtype.kind in "iu":
            own, places = self.ids.join(ids, how="right", return_indexers=True)[:2]
            places = np.arange(len(own)) if places is None else places
        else:
            places = id_keys(self.ids).get_indexer(id_keys(ids))
        if (places < 0).all():
            raise InputError(
                f"{log} shows no item that is in {self.source}. The log has ids such as "
                f"{first_few(ids, 3)}; the items have {first_few(self.ids, 3)}. Spell them alike."
            )
        return places

    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each item's cell, and each cell's share of every attribute's groups in turn."""
        cell, members = joint(self.attributes)
        return cell, members.toarray()

    def intersection(self) -> Attribute:
        """Return the combinations of all the attributes."""
        return reduce(Attribute.crossed, self.attributes)


def check_comparable(catalogue: Catalogue) -> None:
    """Refuse an attribute with one group only, or with too many."""
    for attribute in catalogue.attributes:
        names = attribute.groups
        where = f'Column "{attribute.name}" of {catalogue.source} has'
        if len(names) == 1:
            raise InputError(f'{where} only one group, "{names[0]}". Choose one with two or more.')
        if len(names) > MAX_GROUPS:
            raise InputError(
                f"{where} {len(names):,} groups; the limit is {MAX_GROUPS:,}. Merge some."
            )
