"""What an audit must leave out, so that the ratings of under five people follow from nothing in it.

Withholding a small group's rate is not enough where the other groups and the total are shown.
"""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, eye_array, vstack

from hem.groups import MIN_GROUP, indicator, pair_codes, per_code


class Cells:
    """The combinations of groups among some rows, and who is in each.

    Parameters
    ----------
    groups
        Codes, with a column for each attribute.
    """

    def __init__(self, groups: np.ndarray, person: np.ndarray) -> None:
        self.of_row = np.zeros(len(groups), dtype=np.int64)
        for codes in groups.T:
            self.of_row = pd.factorize(self.of_row * (int(codes.max()) + 1) + codes, sort=True)[0]
        self.margins = [indicator(per_code(self.of_row, codes)).tocsr() for codes in groups.T]
        self.member = pair_codes(self.of_row, person)
        cell, who = per_code(self.member, self.of_row), per_code(self.member, person)
        self.members = csr_array((np.ones(len(cell)), (cell, who)))
        self.sizes = np.bincount(cell)

    def _people(self, sets: csr_array) -> np.ndarray:
        return np.diff((sets @ self.members).indptr)

    def exposed(self, unknown: np.ndarray) -> np.ndarray:
        """Return the cells of each set of under five people whose total follows by subtraction.

        The reader knows the total of everyone, of each group of five or more, and of each cell
        that is not `unknown`. The sets that are tried are each small cell, each group's small
        cells, and each attribute's small groups.
        """
        small = unknown & (self.sizes < MIN_GROUP)
        if not small.any():
            return small
        shown = [self._people(margin) >= MIN_GROUP for margin in self.margins]
        withheld = [~large @ margin for large, margin in zip(shown, self.margins, strict=True)]
        groups = vstack([*self.margins, csr_array(np.ones((1, len(small))))], format="csr")
        known = groups[np.concatenate([*shown, [True]])].multiply(unknown).tocsr()
        sets = vstack([eye_array(len(small)), groups, csr_array(np.array(withheld))], format="csr")
        sets = sets.multiply(small).tocsr()
        sets = sets[(self._people(sets) > 0) & (self._people(sets) < MIN_GROUP)]
        # A set's total follows if its indicator lies in the span of the known totals'.
        weights, axes = np.linalg.eigh((known @ known.T).toarray())
        basis = axes[:, weights > 1e-8] / np.sqrt(weights[weights > 1e-8])
        overlap, found = (sets @ known.T).tocsr(), np.zeros(len(small))
        for start in range(0, sets.shape[0], 5000):
            part = slice(start, start + 5000)
            reached = ((overlap[part] @ basis) ** 2).sum(axis=1)
            found += (reached > sets[part].sum(axis=1) - 1e-6) @ sets[part]
        return found > 0

    def hidden(self) -> np.ndarray:
        """Return the cells to withhold from a table of them all: small ones, and their cover."""
        hidden, margins = self.sizes < MIN_GROUP, vstack(self.margins, format="csr")
        while not hidden.all() and self.exposed(hidden).any():
            # Cover first the groups in which one cell alone is hidden, with their smallest cell.
            touching = (margins @ hidden > 0) @ margins
            lone = ((margins @ hidden) == 1) @ margins
            order = np.lexsort((self.sizes, -lone, touching == 0, hidden))
            hidden[order[0]] = True
        return hidden


def safe_rows(groups: np.ndarray, person: np.ndarray) -> np.ndarray:
    """Return which rows can stay, if each group of five or more and the total are to be shown.

    Examples
    --------
    >>> int(safe_rows(np.array([[0]] * 5 + [[1]] * 5 + [[2]]), np.arange(11)).sum())
    10
    """
    safe = np.ones(len(person), dtype=bool)
    while safe.any():
        cells = Cells(groups[safe], person[safe])
        exposed = cells.exposed(np.ones(len(cells.sizes), dtype=bool))
        if not exposed.any():
            break
        safe[safe] = ~exposed[cells.of_row]
    return safe
