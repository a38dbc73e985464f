"""Who gets the attention, what would be fair, and whether the difference means anything."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from hem.errors import InputError, setting
from hem.exposure.catalogue import MAX_GROUPS, UNKNOWN, Attribute, check_comparable
from hem.exposure.fair import Target, fair_shares
from hem.exposure.inequality import atkinson, gini, lorenz, theil
from hem.exposure.inputs import Split, read_inputs
from hem.exposure.result import ATTRIBUTE_COLUMNS, GROUP_COLUMNS, NOT_JUDGED, ExposureAudit
from hem.exposure.sums import ItemSums, ListSums, attention, list_sums, slices_of
from hem.exposure.verdicts import judge
from hem.exposure.weights import Weights, log_weights
from hem.io.tables import first_few
from hem.wording import count


def audit_exposure(
    log: Any,
    items: Any = None,
    *,
    by: str | Sequence[str] | None = None,
    split: Split = None,
    owner: str | None = None,
    per: str | None = None,
    intersections: bool = True,
    merit: str | None = None,
    target: Target | None = None,
    weights: Weights = "linear",
    top: int | None = None,
    query: str | Sequence[str] | None = None,
    item: str | None = None,
    rank: str | None = None,
    relevance: str | None = None,
    encoding: str | None = None,
    uncertainty: bool = True,
    permutations: int | None = None,
    random_state: int | None = 0,
) -> ExposureAudit:
    """Compare the attention that each item and group gets with what it is due.

    The fair score is the fair share of all the score, and the fair number of appearances that
    share of all the slots. Items that the catalogue lacks are reported apart, and are in no share.

    Parameters
    ----------
    log, items, split, weights, top, query, item, rank, relevance, encoding
        As for `attention_scores`. Without `items`, the catalogue is the items shown.
    by
        Columns of `items` that hold groups.
    owner
        The column of `items` that says whose they are, such as a song's artist. One owner's items
        rise and fall together, so the test deals groups to whole owners. "" says that each item
        stands alone. If it is not given and some column acts like one, the audit asks.
    per
        A column of the log, such as the day or the model. Each of its values is audited, and
        p is adjusted for all of them.
    intersections
        With several attributes, audit their combinations too.
    merit
        A column of `items` to which fair shares are proportional. By default they are equal.
    target
        Fair shares of groups, as ``{"woman": 0.5}`` or ``{"gender": {"woman": 0.5}}``.
    uncertainty
        False leaves out the intervals, NDKL and the test. A long log then needs no query.
    permutations
        The fewest deals for the test: by default 1999, and down to 199 for a large catalogue.

    Examples
    --------
    >>> from hem.datasets.cooltube import load_cooltube
    >>> audit = audit_exposure(*load_cooltube(), by="gender")
    >>> audit.groups[["group", "score", "fair_score", "verdict"]].values.tolist()
    [['man', 82.0, 75.0, 'within chance'], ['woman', 68.0, 75.0, 'within chance']]
    """
    if permutations is not None and permutations < 99:
        raise InputError(f"The test needs 99 permutations or more, not {permutations}.")
    if per and not by:
        raise InputError(
            f"{setting('per')} compares groups. Name their column with {setting('by')}."
        )
    uncertainty = uncertainty and bool(by)
    described = {"by": by, "split": split, "owner": owner, "merit": merit}
    columns = {"query": query, "item": item, "rank": rank, "relevance": relevance, "per": per}
    rows, catalogue = read_inputs(
        log, items, described, top, encoding=encoding, whole=uncertainty, **columns
    )
    check_comparable(catalogue)
    table = log_weights(rows, weights, top)
    slices = slices_of(rows, max(len(rows.ids), len(catalogue.ids)))
    places = catalogue.locate(rows.ids, rows.source)
    known, unknown = attention(rows, catalogue.ids, places, table, slices)
    if not (attended := known.score.any(axis=1)).all():
        where = f' where {rows.per} is "{slices[attended.argmin()]}"' if per else ""
        raise InputError(
            f"No item of the catalogue gets any attention{where}. Check the ids and "
            f"{setting('weights')}."
        )
    fair = fair_shares(catalogue, target)
    attributes = list(catalogue.attributes)
    if intersections and len(attributes) > 1:
        crossed = catalogue.intersection()
        attributes += [crossed] * (len(crossed.groups) <= MAX_GROUPS)

    groups = measures = pd.DataFrame({"attribute": pd.Series(dtype="str")})
    notes, lists = [*catalogue.notes, *rows.notes], None
    if attributes:
        by_list = list_sums(rows, table, slices, places, attributes, fair) if uncertainty else []
        parts = [
            _by_group(attribute, known, fair, summed, number)
            for number in range(len(slices))
            for attribute, summed in zip_longest(attributes, by_list)
        ]
        groups = pd.concat([part for part, _ in parts], ignore_index=True)
        measures = pd.DataFrame([row for _, row in parts])
        if uncertainty:
            lists = int(by_list[0].lists.sum())
            groups = judge(
                groups, known.score, fair, catalogue, attributes, permutations, random_state
            )
            notes += _list_notes(tied=rows.tied, late=int(by_list[0].late.sum()))
        groups = _with_unknown(groups, unknown)

    pooled = _figures(known.score.sum(axis=0), known.appearances.sum(axis=0), fair)
    listed = pd.DataFrame(pooled, known.ids, copy=False).assign(known=True)
    if len(unknown.ids):
        rest = {"score": unknown.score.sum(axis=0), "appearances": unknown.appearances.sum(axis=0)}
        listed = pd.concat([listed, pd.DataFrame(rest, unknown.ids).assign(known=False)])
        share = unknown.score.sum() / listed["score"].sum()
        notes.append(
            f"The catalogue lacks {count(len(unknown.ids), 'item')} of the log "
            f"({first_few(unknown.ids, 3)}), with {share:.1%} of the attention. "
            f"They are reported as {UNKNOWN}, and the shares are of the rest."
        )
    if cut := int(rows.counts.sum() - listed["appearances"].sum()):
        notes.append(f"Left out: {count(cut, 'row')} below place {len(table)}.")
    label = f"per {rows.per}" if rows.per in [*GROUP_COLUMNS, *ATTRIBUTE_COLUMNS] else rows.per
    base = f"in proportion to {merit}" if merit else "equal for every item"
    return ExposureAudit(
        items=listed.rename_axis("item").reset_index(),
        groups=_labelled(groups, GROUP_COLUMNS, label, slices),
        attributes=_labelled(measures, ATTRIBUTE_COLUMNS, label, slices),
        inequality={index.__name__: index(pooled["score"]) for index in (gini, theil, atkinson)},
        weights=table,
        lists=lists,
        per=label,
        owner=None if catalogue.owner is None else str(catalogue.owner.name),
        split=[attribute.name for attribute in catalogue.attributes if attribute.is_split],
        basis=f"the target's for each group, and within a group {base}" if target else base,
        source=rows.source,
        notes=notes,
    )


def _figures(score: np.ndarray, seen: np.ndarray, fair: np.ndarray) -> dict[str, np.ndarray]:
    """Return what some items or groups get, beside what they are due."""
    return {
        "score": score,
        "share": score / score.sum(),
        "fair_score": fair * score.sum(),
        "fair_share": fair,
        "appearances": seen,
        "fair_appearances": fair * seen.sum(),
        "shortfall": fair * score.sum() - score,
    }


def _by_group(
    attribute: Attribute, items: ItemSums, fair: np.ndarray, lists: ListSums | None, part: int
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return an attribute's rows of the groups' table, and its own row, for one slice."""
    score, names = items.score[part], {"slice": part, "attribute": attribute.name}
    got, seen, due = map(attribute.totals, (score, items.appearances[part], fair))
    figures = _figures(got, seen, due.round(15))
    sizes, share = attribute.totals(np.ones(len(score), int)), figures["share"]
    margin = lists.margins(part, figures["score"]) if lists else np.nan
    figures |= {"low": np.maximum(share - margin, 0), "high": np.minimum(share + margin, 1)}
    figures |= {"items": sizes, "gap": share - figures["fair_share"]}
    between = max(share @ np.log(np.where(share > 0, share * len(score) / sizes, 1)), 0)
    population, held = lorenz(share, sizes=sizes).to_numpy().T
    table = pd.DataFrame({**names, **figures, "group": attribute.groups, "verdict": NOT_JUDGED})
    return table, names | {
        "ndkl": lists.ndkl[part] if lists else np.nan,
        "theil_between": between,
        "theil_within": max(theil(score) - between, 0),
        "gini_of_totals": gini(share),
        "gini_between": max(1 - 2 * np.trapezoid(held, population), 0),
    }


def _with_unknown(groups: pd.DataFrame, unknown: ItemSums) -> pd.DataFrame:
    """Add a row after each attribute's groups, in the slices that show unknown items."""
    sums = {"score": unknown.score, "appearances": unknown.appearances}
    totals = pd.DataFrame(
        {n: v.sum(axis=1) for n, v in (sums | {"items": sums["appearances"] > 0}).items()}
    )
    last = groups[["slice", "attribute"]].drop_duplicates(keep="last").join(totals, on="slice")
    rows = last[last["items"] > 0].assign(group=UNKNOWN, verdict=NOT_JUDGED)
    return pd.concat([groups, rows]).sort_index(kind="stable").reset_index(drop=True)


def _labelled(
    table: pd.DataFrame, columns: list[str], label: str | None, slices: pd.Index
) -> pd.DataFrame:
    shown = table.reindex(columns=columns)
    if label:
        shown.insert(0, label, slices[table["slice"]])
    return shown


def _list_notes(*, tied: bool, late: int) -> list[str]:
    notes = []
    if tied:
        notes.append(
            "Some lists have tied ranks, and each tied item gets its rank's weight. If one query "
            "id stands for several lists, scores and intervals hold, but NDKL needs them told "
            f"apart: {setting('query')} takes several columns."
        )
    if late:
        notes.append(
            f"Nothing stands in first place in {count(late, 'list')}. "
            "Check that the ranks do not start at 0 in some lists and at 1 in others."
        )
    return notes
