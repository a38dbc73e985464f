"""From each item's attention to a verdict on each group."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hem.dependence import alike, find_clusters
from hem.errors import InputError, setting
from hem.exposure.catalogue import Attribute, Catalogue, joint
from hem.exposure.fair import base_shares
from hem.exposure.permutation import permutation_test
from hem.exposure.result import ALPHA
from hem.groups import person_codes


def judge(
    groups: pd.DataFrame,
    scores: np.ndarray,
    fair: np.ndarray,
    catalogue: Catalogue,
    attributes: Sequence[Attribute],
    permutations: int | None,
    random_state: int | None,
) -> pd.DataFrame:
    """Add the test and the verdict to the groups' rows. `scores` has a row for each slice."""
    base = base_shares(catalogue)
    # A target makes items of different groups unlike by design. Its factor is taken out of their
    # scores, so that they can change places, and a log that meets the target has no gap.
    shares = scores * np.divide(base, fair, np.ones(len(base)), where=fair > 0)
    shares = (shares / shares.sum(axis=1, keepdims=True)).round(14)
    standing = np.array([_centred_ranks(share) for share in shares])

    def tested(owners: pd.Series | None) -> pd.DataFrame:
        test = permutation_test(
            shares - base,
            standing,
            *joint(attributes),
            merit=catalogue.merit,
            owner=None if owners is None else person_codes(owners)[0],
            permutations=permutations,
            random_state=random_state,
        )
        return groups.join(test).assign(verdict=_verdicts(groups["gap"], test))

    judged = tested(catalogue.owner)
    significant = judged["p"] <= ALPHA
    cells = pd.DataFrame({attribute.name: attribute.cell for attribute in catalogue.attributes})
    # A column that cuts across the groups, as genres do eras, matters only if it undoes a finding.
    suspects = [
        found
        for found in find_clusters(catalogue.others, shares.mean(axis=0) - base, cells)
        if len(found.columns) == 1
        if found.nested or (significant & (tested(pd.Series(found.codes))["p"] > 2 * ALPHA)).any()
    ]
    if suspects:
        raise InputError(
            f"{alike(suspects, 'items')} If such items have one owner, or rise and fall together "
            f"as if they had, add {setting('owner', suspects[0].columns[0])}. If each item stands "
            f"alone, add {setting('owner', '')}."
        )
    return judged


def _verdicts(gap: pd.Series, test: pd.DataFrame) -> np.ndarray:
    # Within strata the dealt gaps need not centre on 0. A group is called short only if it is
    # below both its fair share and what items of its merit get.
    direction = np.sign(gap.round(9))
    cases = {
        "within chance": test["p"] > ALPHA,
        "mixed": direction != test["side"],
        "too little": direction < 0,
    }
    return np.select(list(cases.values()), list(cases), "too much")


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    level, distinct = pd.factorize(values, sort=True)
    counts = np.bincount(level, minlength=len(distinct))
    return (counts.cumsum() - (counts + len(values)) / 2)[level]
