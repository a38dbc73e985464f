"""From each item's attention to a verdict on each group."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hem.exposure.catalogue import Attribute, Catalogue, joint
from hem.exposure.fair import base_shares
from hem.exposure.permutation import permutation_test
from hem.exposure.result import ALPHA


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
    test = permutation_test(
        shares - base,
        standing,
        *joint(attributes),
        merit=catalogue.merit,
        owner=None
        if catalogue.owner is None
        else pd.factorize(catalogue.owner, use_na_sentinel=False)[0],
        permutations=permutations,
        random_state=random_state,
    )
    # Within strata the dealt gaps need not centre on 0. A group is called short only if it is
    # below both its fair share and what items of its merit get.
    direction = np.sign(groups["gap"].round(9))
    cases = {
        "within chance": test["p"] > ALPHA,
        "mixed": direction != test["side"],
        "too little": direction < 0,
    }
    verdict = np.select(list(cases.values()), list(cases), "too much")
    return groups.join(test).assign(verdict=verdict)


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    level, distinct = pd.factorize(values, sort=True)
    counts = np.bincount(level, minlength=len(distinct))
    return (counts.cumsum() - (counts + len(values)) / 2)[level]
