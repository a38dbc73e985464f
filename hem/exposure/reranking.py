"""New lists whose attention, summed over the queries, meets the groups' fair shares."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Unpack, overload

import numpy as np
import pandas as pd
import polars as pl
from scipy.sparse import coo_array

from hem.exposure.candidates import Batch, Candidates
from hem.exposure.fair import Target
from hem.exposure.inputs import LIST, PLACE, RANK, SCORE, Reading, Split, read_catalogue
from hem.exposure.result import points
from hem.exposure.weights import Weights
from hem.groups import MISSING
from hem.io.writing import check_outside, check_writable, write_table
from hem.plots.tables import Shown
from hem.wording import Sentences, count, listing

_VISIBLE_GAP = 0.005


@dataclass(frozen=True, repr=False, eq=False)
class Reranking(Shown):
    """What `rerank` did. The manual lists the columns of its tables.

    Attributes
    ----------
    log, groups, lists
        The new log, which is empty with `out`; the groups' shares; and each list's NDCG.
    reachable
        Whether the candidates allow the target, up to the step that one list makes. If they do
        not, the new log is as close to it as they allow.
    weights, relevance, target
        The attention of each place, the log's column of gains, and the fair shares in words.
    """

    log: pd.DataFrame
    groups: pd.DataFrame
    lists: pd.DataFrame
    reachable: bool
    weights: np.ndarray
    relevance: str | None
    target: str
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
    def ndcg_before(self) -> float:
        """The old lists' mean NDCG, which is 1 for lists in order of relevance."""
        return float(self.lists["ndcg_before"].mean())

    @property
    def ndcg_after(self) -> float:
        """The same for the new lists."""
        return float(self.lists["ndcg_after"].mean())

    @property
    def ndcg_kept(self) -> float:
        """NDCG after over NDCG before, and at most 1: a gain from sorting is not something kept."""
        return min(self.ndcg_after / self.ndcg_before, 1.0) if self.ndcg_before else np.nan

    @property
    def lists_changed(self) -> int:
        """How many lists differ in any place."""
        return int((self.lists["places_changed"] > 0).sum())

    def summary(self) -> Sentences:
        """Return the outcome as plain sentences."""
        step = ", up to the step that one list makes" if self.gap_after > _VISIBLE_GAP else ""
        change = (
            f"Changing {count(self.lists_changed, 'list')} takes the largest gap from "
            f"{100 * self.gap_before:.2f} to {100 * self.gap_after:.2f} percentage points"
        )
        if self.ndcg_before < 0.9999:
            change += (
                f'. The old lists were not in order of "{self.relevance}", and the new ones are '
                f"sorted too, so NDCG goes from {self.ndcg_before:.4f} to {self.ndcg_after:.4f}, "
                "where the best order has 1"
            )
        elif self.ndcg_before > 0:
            change += f", and keeps {self.ndcg_kept:.2%} of the NDCG"
        reached = f"The target can be reached{step}."
        return Sentences([reached if self.reachable else self._out_of_reach(), f"{change}."])

    def _out_of_reach(self) -> str:
        short = (self.groups["fair_share"] - self.groups["after"]).nlargest(3)
        names = self.groups["group"][short.index[short >= short.max() / 10]].map('"{}"'.format)
        return (
            "The target cannot be reached with these candidates. The new lists come as close as "
            f"they can, and leave {listing(names)} short. More candidates for the same places "
            "would give more room."
        )

    def evenness(self) -> Sentences:
        """Return sentences on how the change is spread over the lists."""
        lost = (self.lists["ndcg_before"] - self.lists["ndcg_after"]).clip(lower=0).fillna(0)
        sentences = [
            f"Half of the {count(len(self.lists), 'list')} lose at "
            f"most {lost.median():.1%} of the best NDCG, nine in ten at most "
            f"{lost.quantile(0.9):.1%}, and the hardest hit loses {lost.max():.1%}."
        ]
        groups = self.groups[self.groups["group"] != MISSING]
        raised = groups.loc[(groups["after"] - groups["before"]).idxmax()]
        if raised["after"] > raised["before"]:
            same = raised["absent_after"] == raised["absent_before"]
            old = "as before" if same else f"against {raised['absent_before']:.0%} of the old ones"
            sentences.append(
                f'The group that gains most is {raised["attribute"]} "{raised["group"]}". '
                f"{raised['absent_after']:.0%} of the new lists show none of its items, {old}."
            )
        return Sentences(sentences)

    def readable(self) -> pd.DataFrame:
        """Return each group's shares, and the part of the lists that show none of its items."""
        groups = self.groups
        shares = groups[["fair_share", "before", "after"]].map("{:.2%}".format)
        absent = "{:.0%} → {:.0%}".format
        return groups[["attribute", "group"]].assign(
            **shares.rename(columns={"fair_share": "fair"}),
            change=(groups["after"] - groups["before"]).map(points),
            lists_without=list(map(absent, groups["absent_before"], groups["absent_after"])),
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw each group's gap before and after."""
        from hem.plots.exposure import plot_reranking

        return plot_reranking(self.groups, ax=ax)


@overload
def rerank(log: Any, items: Any, *, details: Literal[True], **options: Any) -> Reranking: ...
@overload
def rerank(
    log: Any, items: Any, *, details: Literal[False] = False, **options: Any
) -> pd.DataFrame: ...
def rerank(  # type: ignore[misc]
    log: Any,
    items: Any,
    *,
    by: str | Sequence[str],
    split: Split = None,
    merit: str | None = None,
    target: Target | None = None,
    top: int | None = None,
    weights: Weights = "linear",
    out: str | Path | None = None,
    details: bool = False,
    random_state: int | None = 0,
    **reading: Unpack[Reading],
) -> pd.DataFrame | Reranking:
    """Return a log with the greatest mean NDCG in which each group gets its fair share.

    The target binds the sum over all lists, not each list, so the changes fall where they cost
    least. A list keeps its ranks, and items that the catalogue lacks keep their places.

    Parameters
    ----------
    log, items, by, split, merit, target, weights, query, item, rank, encoding
        As for `audit_exposure`. With several attributes, the groups of each meet their shares.
    top
        Treat the lists as candidates, and fill only this many places from each.
    relevance
        The log's column of relevance, by default `relevance` or `score`. A minus, as in
        ``"-distance"``, says that less is better. Without a column, an item's relevance falls in
        equal steps down its list.
    out
        Write the new log to this file, a batch at a time, and keep none of it in memory.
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
    if out is not None:
        check_writable(out)
        inputs = [*(log if isinstance(log, list | tuple) else [log]), items]
        check_outside(out, [path for path in inputs if isinstance(path, str | Path)])
    catalogue = read_catalogue(items, by, split, reading, merit)
    candidates = Candidates(log, catalogue, weights, top, reading)
    groups, solution = candidates.solve(target, random_state)

    changes, source, new = _Changes(candidates), candidates.log, pd.DataFrame()
    tables = changes.apply(solution.chosen)
    if out is not None:
        write_table((table.to_arrow() for table in tables), out)
    else:
        new = pl.concat(tables).to_pandas(integer_object_nulls=True)
        if isinstance(log, pd.DataFrame) and not source.layout.lists:
            new = new.astype(
                log.select_dtypes(exclude=["object", "str"]).filter(new.columns).dtypes
            )
    basis = f'attention in proportion to "{merit}"' if merit else "the same attention"
    meaning = "The log has no relevance column, so NDCG measures closeness to its order."
    if source.relevance:
        meaning = f'NDCG is by the log\'s own "{source.relevance}", not by what users then liked.'
    result = Reranking(
        log=new,
        groups=groups.assign(**changes.of_groups()),
        lists=pd.concat(changes.lists, ignore_index=True),
        reachable=solution.reachable,
        weights=candidates.weight,
        relevance=source.relevance,
        target=f"Each item is due {basis}"
        + (", scaled so that the groups have the shares that were set." if target else "."),
        source=source.source,
        notes=[*candidates.warnings, *candidates.notes, meaning],
    )
    if details:
        return result
    for message in candidates.warnings + result.summary()[:1] * (not result.reachable):
        warnings.warn(message, stacklevel=2)
    return result.log


class _Changes:
    """Fills the slots of each batch, and keeps the accounts before and after."""

    def __init__(self, candidates: Candidates) -> None:
        self.candidates = candidates
        self.attention, self.present = np.zeros((2, 2, candidates.members.shape[1]))
        self.lists: list[pd.DataFrame] = []

    def apply(self, chosen: np.ndarray) -> Iterator[pl.DataFrame]:
        """Yield the new log. `chosen` counts through the shortlists of all batches."""
        log, passed = self.candidates.log, 0
        for batch in self.candidates:
            filler, free = batch.shown.copy(), batch.cell[batch.shown] >= 0
            own, chosen = np.split(chosen, [free.sum()])
            filler[free] = batch.shortlisted[own - passed]
            passed += len(batch.shortlisted)
            lists = pd.DataFrame({"query": batch.heads[:, 0].to_pandas()})
            for turn, (when, filling) in enumerate(
                {"before": batch.shown, "after": filler}.items()
            ):
                lists[f"ndcg_{when}"] = self._count(turn, batch, filling)
            changed = batch.query[filler != batch.shown]
            self.lists.append(lists.assign(places_changed=np.bincount(changed, None, len(lists))))
            ranks = pl.Series(log.layout.rank or "rank", batch.position + log.first_rank)
            rows = batch.rows[filler].drop(LIST, PLACE, RANK, SCORE, strict=False)
            yield rows.with_columns(ranks)

    def _count(self, turn: int, batch: Batch, rows: np.ndarray) -> np.ndarray:
        """Add up the attention that these rows get in the batch's slots, and return the NDCGs."""
        members, lists = self.candidates.members, len(batch.sizes)
        weight, cell = self.candidates.weight[batch.position], batch.cell[rows]
        known, shape = cell >= 0, (lists, len(members))
        given = coo_array((weight[known], (batch.query[known], cell[known])), shape) @ members
        self.attention[turn] += given.sum(axis=0)
        self.present[turn] += np.count_nonzero(given, axis=0)
        gains = batch.gain[rows] * self.candidates.discount[batch.position]
        return np.where(batch.rated, np.bincount(batch.query, gains, lists), np.nan)

    def of_groups(self) -> dict[str, np.ndarray]:
        total = self.attention[1, : len(self.candidates.catalogue.attributes[0].groups)].sum()
        before, after = 1 - self.present / sum(map(len, self.lists))
        return {"after": self.attention[1] / total, "absent_before": before, "absent_after": after}
