"""New lists whose attention, summed over the queries, meets the groups' fair shares."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hem.errors import InputError
from hem.exposure.candidates import Candidates, read_candidates
from hem.exposure.catalogue import Catalogue, check_comparable, read_catalogue
from hem.exposure.fair import Target, fair_shares
from hem.exposure.weights import Weights, list_length, position_weights
from hem.wording import count

MAX_GROUPS = 30
MAX_PLACES = 200
_VISIBLE_GAP = 0.005
"""The time for one list grows with the cube of the places to fill."""


@dataclass(frozen=True, repr=False, eq=False)
class Reranking:
    """What `rerank` did.

    Attributes
    ----------
    log
        The new log.
    groups
        Each group's `fair_share`, and its share `before` and `after`.
    ndcg_before, ndcg_after
        Mean NDCG of the lists, with the relevance as the gain.
    reachable
        Whether the candidates allow the target, up to the step that one list makes. If they do
        not, the new log is as close to it as they allow.
    """

    log: pd.DataFrame
    groups: pd.DataFrame
    ndcg_before: float
    ndcg_after: float
    reachable: bool
    lists_changed: int
    source: str
    notes: list[str]

    @property
    def gap_before(self) -> float:
        """The largest distance of a group's share from its fair share, in the old log."""
        return float((self.groups["before"] - self.groups["fair_share"]).abs().max())

    @property
    def gap_after(self) -> float:
        """The same in the new log."""
        return float((self.groups["after"] - self.groups["fair_share"]).abs().max())

    @property
    def ndcg_kept(self) -> float:
        """NDCG after, over NDCG before."""
        return self.ndcg_after / self.ndcg_before if self.ndcg_before else np.nan

    def summary(self) -> list[str]:
        """Return the outcome as plain sentences."""
        step = ", up to the step that one list makes" if self.gap_after > _VISIBLE_GAP else ""
        return [
            f"The target can be reached{step}."
            if self.reachable
            else "The target cannot be reached with these candidates, so the new lists come as "
            "close as they can. Longer candidate lists, cut with --top, give more room.",
            f"Changing {count(self.lists_changed, 'list')} takes the largest gap from "
            f"{100 * self.gap_before:.2f} to {100 * self.gap_after:.2f} percentage points, "
            f"and keeps {self.ndcg_kept:.2%} of the NDCG.",
        ]

    def table(self) -> pd.DataFrame:
        """Return each group's shares as percentages, for a person to read."""
        shares = self.groups[["fair_share", "before", "after"]].map("{:.2%}".format)
        names = self.groups[["attribute", "group"]]
        return names.join(shares.rename(columns={"fair_share": "fair"}))

    def plot(self, ax: Any = None) -> Any:
        """Draw each group's gap before and after."""
        from hem.plots.reranking import plot_reranking

        return plot_reranking(self.groups, ax=ax)

    def __repr__(self) -> str:
        return "\n".join(self.summary() + self.notes)


def rerank(
    log: Any,
    items: Any,
    *,
    by: str | Sequence[str],
    merit: str | None = None,
    target: Target | None = None,
    top: int | None = None,
    weights: Weights = "linear",
    relevance: str | None = None,
    query: str | None = None,
    item: str | None = None,
    rank: str | None = None,
    encoding: str | None = None,
    details: bool = False,
    random_state: int | None = 0,
) -> Any:
    """Return a log with the greatest mean NDCG in which each group gets its fair share.

    The target binds the sum over all lists, not each list, so the changes fall where they cost
    least. A list keeps its ranks, and items that the catalogue lacks keep their places.

    Parameters
    ----------
    log, items, by, merit, target, weights, query, item, rank, encoding
        As for `audit_exposure`. With several attributes, the groups of each meet their shares.
    top
        Treat the lists as candidates, and fill only this many places from each.
    relevance
        The log's column of relevance, by default `relevance` or `score`. Without one, an item's
        relevance falls in equal steps down its list.
    details
        Return a `Reranking`, which also has the shares before and after, the NDCG kept and
        whether the target can be reached. Without it, what needs attention is a warning.

    Returns
    -------
    A long pandas frame. It keeps all the columns of a long log, with new ranks.

    Examples
    --------
    >>> from hem.datasets.cooltube import load_cooltube
    >>> rerank(*load_cooltube(), by="gender", details=True).groups["after"].tolist()
    [0.5, 0.5]
    """
    catalogue = read_catalogue(items, by=by, merit=merit, item=item, encoding=encoding)
    check_comparable(catalogue)
    groups, members, cell = _cells(catalogue, fair_shares(catalogue, target))
    columns = {"query": query, "item": item, "rank": rank}
    found = read_candidates(log, catalogue, relevance=relevance, encoding=encoding, **columns)

    table = position_weights(weights, list_length(found.position, top))
    shown, known = found.position < len(table), found.code >= 0
    if (places := int(np.bincount(found.query, shown).max())) > MAX_PLACES:
        raise InputError(
            f"{found.source} has a list with {places:,} places to fill; the limit is {MAX_PLACES}. "
            "Say with --top how many places users see, and the rest become candidates."
        )
    weight = np.append(table, 0)[np.minimum(found.position, len(table))] * known
    if not weight.any():
        raise InputError("No item of the catalogue stands in a place that gets attention.")
    discount = shown / np.log2(found.position + 2)
    gain = _gains(found, discount)
    filler, reachable = _fill(
        found, gain, discount, weight, cell, members - groups["fair_share"].to_numpy(), random_state
    )

    def shares(rows: np.ndarray) -> np.ndarray:
        return np.bincount(cell[found.code[rows]], weight, len(members)) @ members / weight.sum()

    slots = np.arange(len(gain))
    rated = max(np.count_nonzero(np.bincount(found.query, gain)), 1)
    result = Reranking(
        log=found.new_log(slots[shown], filler[shown]),
        groups=groups.assign(before=shares(slots), after=shares(filler)),
        ndcg_before=float((gain * discount).sum() / rated),
        ndcg_after=float((gain[filler] * discount).sum() / rated),
        reachable=reachable,
        lists_changed=int(np.count_nonzero(np.bincount(found.query, shown & (filler != slots)))),
        source=found.source,
        notes=[*catalogue.notes, *found.warnings, *found.notes],
    )
    if details:
        return result
    for message in found.warnings + result.summary()[:1] * (not reachable):
        warnings.warn(message, stacklevel=2)
    return result.log


def _cells(catalogue: Catalogue, fair: np.ndarray) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Return the groups, which of them each combination is in, and each item's combination."""
    columns = {attribute: column.cat for attribute, column in catalogue.groups.items()}
    rows = [
        (attribute, group, share)
        for attribute, column in columns.items()
        for group, share in zip(column.categories, np.bincount(column.codes, fair), strict=True)
    ]
    if not 0 < len(rows) <= MAX_GROUPS:
        raise InputError(
            f"Re-ranking balances 2 to {MAX_GROUPS} groups, not {len(rows)}. "
            "Choose their columns with --by, and merge small groups."
        )
    cell = catalogue.groups.groupby(list(columns)).ngroup().to_numpy()
    _, example = np.unique(cell, return_index=True)
    members = [np.eye(len(c.categories))[c.codes.to_numpy()[example]] for c in columns.values()]
    groups = pd.DataFrame(rows, columns=["attribute", "group", "fair_share"])
    return groups, np.hstack(members), cell


def _gains(found: Candidates, discount: np.ndarray) -> np.ndarray:
    """Return each row's relevance over the best DCG that its list could have."""
    relevance, query = found.relevance, found.query
    in_order = not ((np.diff(relevance) > 0) & (np.diff(query) == 0)).any()
    best = relevance if in_order else relevance[np.lexsort((-relevance, query))]
    ideal = np.bincount(query, best * discount)
    return relevance / np.where(ideal > 0, ideal, np.inf)[query]


def _fill(
    found: Candidates,
    gain: np.ndarray,
    discount: np.ndarray,
    weight: np.ndarray,
    cell: np.ndarray,
    excess: np.ndarray,
    random_state: int | None,
) -> tuple[np.ndarray, bool]:
    """Return the row that takes each row's place, and whether the target can be reached."""
    from hem.exposure.assignment import Lists
    from hem.exposure.pricing import balance

    free = np.flatnonzero(found.code >= 0)
    size = np.bincount(found.query[free])
    slots = np.bincount(found.query[free], discount[free] > 0).astype(np.int64)
    # Among equally relevant items, the earlier one stays ahead.
    nudged = gain[free] - 1e-10 * found.position[free]
    # In these units, the mean over the lists of a group's excess is its gap in share.
    scaled = weight[free] * len(size) / weight.sum()
    cells = cell[found.code[free]]
    lists = Lists(np.cumsum(size) - size, size, slots, nudged, cells, discount[free], scaled)
    chosen, reachable = balance(lists, excess, np.random.default_rng(random_state))
    filler = np.arange(len(gain))
    filler[free] = free[chosen]
    return filler, reachable
