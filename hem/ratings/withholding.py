"""What an audit must leave out, so that the ratings of under five people follow from nothing in it.

Withholding a small group's rate is not enough where the other groups and the total are shown.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array, eye_array, vstack

from hem.groups import MIN_GROUP, cell_codes, indicator, pair_codes, per_code


class Cells:
    """The combinations of groups, from a column of codes for each attribute, and who is in each.

    A member is a person in a cell, so someone who appears in two cells is two members.
    """

    def __init__(self, groups: np.ndarray, person: np.ndarray) -> None:
        self.groups, self.person, self.of_row = groups, person, cell_codes(groups)
        self.member = pair_codes(person, self.of_row)
        self.of_member = per_code(self.member, self.of_row)
        self.sizes = np.bincount(self.of_member)

    def _margins(self) -> list[csr_array]:
        return [indicator(per_code(self.of_row, codes)).tocsr() for codes in self.groups.T]

    def exposed(self, unknown: np.ndarray) -> np.ndarray:
        """Return the cells of each set of under five people whose total follows by subtraction.

        The reader knows the total of everyone, of each group of five or more, and of each cell
        that is not `unknown`. The sets that are tried are each small cell, each group's small
        cells, and each attribute's small groups.
        """
        if not (small := unknown & (self.sizes < MIN_GROUP)).any():
            return small
        members = csr_array((np.ones(len(self.person)), (self.of_row, self.person)))

        def too_few(sets: csr_array) -> np.ndarray:
            return np.diff((sets @ members).indptr) < MIN_GROUP

        groups = vstack([*self._margins(), np.ones((1, len(small)))], format="csr")
        known = groups[~too_few(groups)].multiply(unknown).tocsr()
        withheld = np.array([too_few(margin) @ margin for margin in self._margins()])
        sets = vstack([eye_array(len(small)), groups, withheld]).multiply(small).tocsr()
        sets = sets[too_few(sets) & (sets.sum(axis=1) > 0)]
        # A set's total follows if its indicator lies in the span of the known totals'.
        weights, axes = np.linalg.eigh((known @ known.T).toarray())
        basis = axes[:, weights > 1e-8] / np.sqrt(weights[weights > 1e-8])
        found = np.zeros(len(small))
        for part in (sets[start : start + 5000] for start in range(0, sets.shape[0], 5000)):
            reached = ((part @ known.T @ basis) ** 2).sum(axis=1)
            found += (reached > part.sum(axis=1) - 1e-6) @ part
        return found > 0

    def to_withhold(self, values: np.ndarray) -> np.ndarray:
        """Return what to withhold from a table of cells by outcomes: small cells, and a cover."""
        withheld = np.zeros((len(self.sizes), values.shape[1]), dtype=bool)
        for rows, columns in by_blanks(~np.isnan(values)):
            rated = Cells(self.groups[rows], self.person[rows])
            hidden = rated.sizes < MIN_GROUP
            while not hidden.all() and rated.exposed(hidden).any():
                # Cover first the groups in which one cell alone is hidden, by their smallest cell.
                margins = vstack(rated._margins(), format="csr")
                touching, lone = (margins @ hidden > 0) @ margins, (margins @ hidden == 1) @ margins
                hidden[np.lexsort((rated.sizes, -lone, touching == 0, hidden))[0]] = True
            withheld[np.ix_(per_code(rated.of_row, self.of_row[rows])[hidden], columns)] = True
        return withheld


def by_blanks(known: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows and columns of each set of columns that have the same blanks."""
    patterns: dict[bytes, list[int]] = {}
    for column in np.flatnonzero(known.any(axis=0)).tolist():
        patterns.setdefault(np.packbits(known[:, column]).tobytes(), []).append(column)
    for columns in patterns.values():
        yield np.flatnonzero(known[:, columns[0]]), np.array(columns)


def revealing(known: np.ndarray, groups: np.ndarray, person: np.ndarray) -> np.ndarray:
    """Return which `known` ratings must go, if each group of five or more is to be shown."""
    unsafe = np.zeros(known.shape, dtype=bool)
    for rows, columns in by_blanks(known):
        while len(rows):
            cells = Cells(groups[rows], person[rows])
            if not (exposed := cells.exposed(cells.sizes > 0)[cells.of_row]).any():
                break
            unsafe[np.ix_(rows[exposed], columns)] = True
            rows = rows[~exposed]
    return unsafe
