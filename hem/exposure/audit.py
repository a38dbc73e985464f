"""Who gets the attention, what would be fair, and whether the difference means anything."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hem.errors import InputError, setting
from hem.exposure.catalogue import MAX_GROUPS, UNKNOWN, Attribute, check_comparable
from hem.exposure.fair import Target, fair_shares
from hem.exposure.inequality import atkinson, gini, lorenz, theil
from hem.exposure.inputs import Split, read_inputs
from hem.exposure.result import ATTRIBUTE_COLUMNS, GROUP_COLUMNS, NOT_JUDGED, ExposureAudit
from hem.exposure.sums import ListSums, in_catalogue, item_sums, list_sums, slices_of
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
    uncertainty = uncertainty and bool(by)
    described = {"by": by, "split": split, "owner": owner, "merit": merit}
    columns = {"query": query, "item": item, "rank": rank, "relevance": relevance, "per": per}
    rows, catalogue = read_inputs(
        log, items, described, encoding=encoding, whole=uncertainty, **columns
    )
    check_comparable(catalogue)
    table = log_weights(rows, weights, top)
    slices = slices_of(rows, max(len(rows.ids), len(catalogue.ids)))
    sums = item_sums(rows, table, slices)
    shown = sums.appearances.any(axis=0)
    if items is None:
        catalogue = replace(catalogue, ids=catalogue.ids[shown])
    places = catalogue.locate(rows.ids, rows.source)
    score, seen = (in_catalogue(s, places, len(catalogue.ids)) for s in vars(sums).values())
    if not (attended := score.any(axis=1)).all():
        where = f' where {rows.per} is "{slices[attended.argmin()]}"' if per else ""
        raise InputError(
            f"No item of the catalogue gets any attention{where}. Check the ids and "
            f"{setting('weights')}."
        )
    fair = fair_shares(catalogue, target)
    lacking = (places < 0) & shown
    unknown = {name: values[:, lacking] for name, values in vars(sums).items()}

    attributes = list(catalogue.attributes)
    if intersections and len(attributes) > 1:
        crossed = catalogue.intersection()
        attributes += [crossed] * (len(crossed.groups) <= MAX_GROUPS)
    parts = [
        [_by_group(attribute, *sliced, fair) for attribute in attributes]
        for sliced in zip(score, seen, strict=True)
    ]
    groups, measures = _stacked(parts)
    notes = [*catalogue.notes, *rows.notes]
    lists = None
    if uncertainty:
        by_list = list_sums(rows, table, slices, places, attributes, fair)
        lists = int(by_list[0].lists.sum())
        measures["ndkl"] = np.transpose([summed.ndkl for summed in by_list]).ravel()
        groups = _with_intervals(groups, attributes, by_list)
        groups = judge(groups, score, fair, catalogue, attributes, permutations, random_state)
        notes += _list_notes(tied=rows.tied, late=int(by_list[0].late.sum()))

    pooled = _figures(score.sum(axis=0), seen.sum(axis=0), fair)
    listed = pd.DataFrame(pooled, catalogue.ids, copy=False)
    inequality = {measure.__name__: measure(listed["score"]) for measure in (gini, theil, atkinson)}
    listed = listed.assign(known=True)
    if lacking.any():
        rest = pd.DataFrame({n: v.sum(axis=0) for n, v in unknown.items()}, rows.ids[lacking])
        notes.append(_unknown_note(rest, listed["score"].sum()))
        listed = pd.concat([listed, rest.assign(known=False)])
        groups = _with_unknown(groups, unknown)
    if cut := rows.rows - int(sums.appearances.sum()):
        notes.append(f"Left out: {count(cut, 'row')} below place {len(table)}.")

    label = None if rows.per is None else _free_name(rows.per)
    each = pd.DataFrame({"score": score.sum(axis=1), "items_shown": (seen > 0).sum(axis=1)})
    each["gini"] = list(map(gini, score)) if per else inequality["gini"]
    return ExposureAudit(
        items=listed.rename_axis("item").reset_index(),
        groups=_labelled(groups, GROUP_COLUMNS, label, slices),
        attributes=_labelled(measures, ATTRIBUTE_COLUMNS, label, slices),
        slices=_labelled(each.assign(slice=each.index), list(each), label, slices),
        inequality=inequality,
        weights=table,
        lists=lists,
        per=label,
        owner=None if catalogue.owner is None else str(catalogue.owner.name),
        split=[attribute.name for attribute in catalogue.attributes if attribute.is_split],
        basis=_basis(merit, target),
        source=rows.source,
        notes=notes,
    )


def _basis(merit: str | None, target: Target | None) -> str:
    base = f"in proportion to {merit}" if merit else "equal for every item"
    return f"the target's for each group, and within a group {base}" if target else base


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
    attribute: Attribute, score: np.ndarray, seen: np.ndarray, fair: np.ndarray
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return an attribute's rows of the groups' table, and its row of the attributes' table."""
    figures = _figures(*map(attribute.totals, (score, seen, fair)))
    sizes, share = attribute.totals(np.ones(len(score), int)), figures["share"]
    names = {"attribute": attribute.name, "group": attribute.groups, "verdict": NOT_JUDGED}
    table = pd.DataFrame({**names, **figures, "items": sizes, "gap": share - figures["fair_share"]})
    between = max(share @ np.log(np.where(share > 0, share * len(score) / sizes, 1)), 0)
    population, held = lorenz(share, sizes=sizes).to_numpy().T
    return table, {
        "attribute": attribute.name,
        "theil_between": between,
        "theil_within": max(theil(score) - between, 0),
        "gini_of_totals": gini(share),
        "gini_between": max(1 - 2 * np.trapezoid(held, population), 0),
    }


def _stacked(parts: list[list[tuple[pd.DataFrame, dict]]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    if not parts[0]:
        empty = pd.DataFrame({"attribute": pd.Series(dtype="str"), "slice": pd.Series(dtype=int)})
        return empty, empty
    numbered = [(number, *part) for number, row in enumerate(parts) for part in row]
    groups = pd.concat([table.assign(slice=n) for n, table, _ in numbered], ignore_index=True)
    return groups, pd.DataFrame([row | {"slice": n} for n, _, row in numbered])


def _with_intervals(
    groups: pd.DataFrame, attributes: list[Attribute], by_list: list[ListSums]
) -> pd.DataFrame:
    ends = np.cumsum([len(attribute.groups) for attribute in attributes])
    scores = np.hsplit(groups["score"].to_numpy().reshape(-1, ends[-1]), ends[:-1])
    margin = np.hstack(list(map(ListSums.margins, by_list, scores))).ravel()
    low, high = ((groups["share"] + sign * margin).clip(0, 1) for sign in (-1, 1))
    return groups.assign(low=low, high=high)


def _with_unknown(groups: pd.DataFrame, unknown: dict[str, np.ndarray]) -> pd.DataFrame:
    """Add a row after each attribute's groups, in the slices that show unknown items."""
    last = groups[["slice", "attribute"]].drop_duplicates(keep="last")
    sums = {name: values.sum(axis=1)[last["slice"]] for name, values in unknown.items()}
    items = (unknown["appearances"] > 0).sum(axis=1)[last["slice"]]
    rows = last.assign(group=UNKNOWN, verdict=NOT_JUDGED, items=items, **sums)[items > 0]
    return pd.concat([groups, rows]).sort_index(kind="stable").reset_index(drop=True)


def _free_name(column: str) -> str:
    return f"per {column}" if column in [*GROUP_COLUMNS, *ATTRIBUTE_COLUMNS, "gini"] else column


def _labelled(
    table: pd.DataFrame, columns: list[str], label: str | None, slices: pd.Index
) -> pd.DataFrame:
    shown = table.reindex(columns=columns)
    if label:
        shown.insert(0, label, slices[table["slice"]])
    return shown


def _unknown_note(unknown: pd.DataFrame, known: float) -> str:
    share = unknown["score"].sum() / (unknown["score"].sum() + known)
    return (
        f"The catalogue lacks {count(len(unknown), 'item')} of the log "
        f"({first_few(unknown.index, 3)}), with {share:.1%} of the attention. "
        f"They are reported as {UNKNOWN}, and the shares are of the rest."
    )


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
