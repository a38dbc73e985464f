"""Who gets the attention, what would be fair, and whether the difference means anything."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hem.errors import InputError
from hem.exposure.catalogue import UNKNOWN, Catalogue, check_comparable
from hem.exposure.fair import Target, base_shares, fair_shares
from hem.exposure.inequality import atkinson, gini, theil, theil_parts
from hem.exposure.lists import list_count, mean_ndkl, share_intervals
from hem.exposure.permutation import merit_strata, permutation_test
from hem.exposure.result import ALPHA, ATTRIBUTE_COLUMNS, GROUP_COLUMNS, NOT_JUDGED, ExposureAudit
from hem.exposure.scores import merged, optional_catalogue, split_known
from hem.exposure.shapes import Log, load_log, long_log
from hem.exposure.sums import ItemSums, item_sums, list_sums
from hem.exposure.weights import Weights
from hem.io.tables import first_few
from hem.wording import count

_FIGURES = ["score", "share", "fair_score", "fair_share", "appearances", "fair_appearances"]


def audit_exposure(
    log: Any,
    items: Any = None,
    *,
    by: str | Sequence[str] | None = None,
    intersections: bool = True,
    merit: str | None = None,
    target: Target | None = None,
    weights: Weights = "linear",
    top: int | None = None,
    query: str | None = None,
    item: str | None = None,
    rank: str | None = None,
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
    log, items, weights, top, query, item, rank
        As for `attention_scores`. Without `items`, the catalogue is the items shown.
    by
        Columns of `items` that hold groups.
    intersections
        With several attributes, audit their combinations too.
    merit
        A column of `items` to which fair shares are proportional. By default they are equal.
    target
        Fair shares of groups, as ``{"woman": 0.5}`` or ``{"gender": {"woman": 0.5}}``.
    encoding
        Of files that are not in UTF-8, UTF-16 or Windows-1252.
    uncertainty
        False leaves out the intervals, NDKL and the test. The log is then summed without sorting,
        which is many times faster.
    permutations
        Shuffles for the test: by default 1999, and down to 199 for a large catalogue.

    Examples
    --------
    >>> from hem.datasets.cooltube import load_cooltube
    >>> audit = audit_exposure(*load_cooltube(), by="gender")
    >>> audit.groups[["group", "score", "fair_score", "verdict"]].values.tolist()
    [['man', 82.0, 75.0, 'within chance'], ['woman', 68.0, 75.0, 'within chance']]
    """
    if permutations is not None and permutations < 99:
        raise InputError(f"The test needs 99 permutations or more, not {permutations}.")
    catalogue = optional_catalogue(items, by=by, merit=merit, item=item, encoding=encoding)
    rows = long_log(*load_log(log, encoding), query=query, item=item, rank=rank)
    sums = item_sums(rows, weights, top)
    notes = (
        list(catalogue.notes)
        if catalogue
        else ["With no catalogue, items never shown are left out."]
    )
    catalogue = catalogue or Catalogue(merged(sums.items).index, pd.DataFrame())
    check_comparable(catalogue)

    places = catalogue.locate(sums.items.index, rows.source)
    known, unknown = split_known(sums.items, catalogue, places)
    if not known["score"].any():
        raise InputError("The weights give no attention to any item in the catalogue. Change them.")
    known = _with_fair_figures(known, fair_shares(catalogue, target))
    notes += _row_notes(sums, unknown)

    groups, attributes = pd.DataFrame({"attribute": []}, dtype="str"), pd.DataFrame()
    lists = None
    if catalogue.groups.shape[1]:
        crossed = catalogue.crossed() if intersections else catalogue.groups
        parts = [_by_group(known, column) for _, column in crossed.items()]
        groups = pd.concat([table for table, _ in parts], ignore_index=True)
        attributes = pd.DataFrame([row for _, row in parts])
        if uncertainty:
            by_list = _list_sums(rows, sums, crossed, places)
            lists = list_count(by_list[0])
            notes += _list_notes(by_list[0], complete=unknown.empty)
            pairs = [(summed, table) for summed, (table, _) in zip(by_list, parts, strict=True)]
            attributes["ndkl"] = [mean_ndkl(s, t["fair_share"].to_numpy()) for s, t in pairs]
            bounds = [share_intervals(s, t["score"].to_numpy()) for s, t in pairs]
            groups["low"], groups["high"] = np.hstack(bounds)
            test = _test(known, catalogue, crossed, permutations, random_state)
            groups = _with_verdicts(groups, test)
        groups = _with_unknown(groups, unknown)

    scores = known["score"]
    listed = known.assign(known=True)
    if len(unknown):
        listed = pd.concat([listed, unknown.assign(known=False)])
    return ExposureAudit(
        items=listed.rename_axis("item").reset_index(),
        groups=groups.reindex(columns=GROUP_COLUMNS),
        attributes=attributes.reindex(columns=ATTRIBUTE_COLUMNS),
        inequality={"gini": gini(scores), "theil": theil(scores), "atkinson": atkinson(scores)},
        weights=sums.weights,
        lists=lists,
        basis=_basis(merit, target),
        source=rows.source,
        notes=notes,
    )


def _basis(merit: str | None, target: Target | None) -> str:
    base = f"in proportion to {merit}" if merit else "equal for every item"
    return f"the target's for each group, and within a group {base}" if target else base


def _with_fair_figures(sums: pd.DataFrame, fair: np.ndarray) -> pd.DataFrame:
    score, slots = sums["score"].sum(), sums["appearances"].sum()
    table = sums.assign(
        share=sums["score"] / score,
        fair_score=fair * score,
        fair_share=fair,
        fair_appearances=fair * slots,
    )[_FIGURES]
    return table.assign(shortfall=table["fair_score"] - table["score"])


def _list_sums(
    log: Log, sums: ItemSums, groups: pd.DataFrame, places: np.ndarray
) -> list[pd.DataFrame]:
    if "query" not in log.frame.collect_schema():
        raise InputError(
            f'{log.source} has no column "query" to say which rows form one list. '
            "Name it with --query."
        )
    found = places[places >= 0]
    codes = {
        f"g{n}": column.cat.codes.to_numpy(np.int32)[found]
        for n, (_, column) in enumerate(groups.items())
    }
    members = pd.DataFrame({"item": sums.items.index[places >= 0], "code": found, **codes})
    by_list = list_sums(log, sums, members)
    if by_list[0]["orphan"].any():
        raise InputError(f"{log.source} has rows with a blank query. Fill them in, or delete them.")
    return by_list


def _by_group(items: pd.DataFrame, column: pd.Series) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return an attribute's rows of the groups' table, and its row of the attributes' table."""
    codes = column.cat.codes.to_numpy()
    sums = {name: np.bincount(codes, values).astype(values.dtype) for name, values in items.items()}
    sizes = np.bincount(codes)
    names = {"attribute": column.name, "group": column.cat.categories, "verdict": NOT_JUDGED}
    table = pd.DataFrame(
        {**names, **sums, "items": sizes, "gap": sums["share"] - sums["fair_share"]}
    )
    between, within = theil_parts(items["score"], groups=codes)
    return table, {
        "attribute": column.name,
        "theil_between": between,
        "theil_within": within,
        "gini_of_totals": gini(sums["score"]),
        "gini_between": gini((sums["score"] / sizes)[codes]),
    }


def _test(
    items: pd.DataFrame,
    catalogue: Catalogue,
    groups: pd.DataFrame,
    permutations: int | None,
    random_state: int | None,
) -> pd.DataFrame:
    base, fair = base_shares(catalogue), items["fair_share"].to_numpy()
    # A target makes items of different groups unlike by design. Its factor is taken out of their
    # scores, so that they can change places, and a log that meets the target has no gap.
    share = items["share"].to_numpy() * np.divide(base, fair, np.ones(len(base)), where=fair > 0)
    share = (share / share.sum()).round(14)
    standing = pd.Series(share).rank().to_numpy() - (len(share) + 1) / 2
    return permutation_test(
        share - base,
        standing,
        [column.cat.codes.to_numpy() for _, column in groups.items()],
        strata=None if catalogue.merit is None else merit_strata(catalogue.merit),
        permutations=permutations,
        random_state=random_state,
    )


def _with_verdicts(groups: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    # Within strata of merit the shuffled gaps need not centre on 0. A group is called short only
    # if it is below both its fair share and what items of its merit get.
    direction = np.sign(groups["gap"].round(9))
    cases = {
        "within chance": test["p"] > ALPHA,
        "mixed": direction != test["side"],
        "too little": direction < 0,
    }
    verdict = np.select(list(cases.values()), list(cases), "too much")
    return groups.join(test).assign(verdict=verdict)


def _with_unknown(groups: pd.DataFrame, unknown: pd.DataFrame) -> pd.DataFrame:
    if unknown.empty:
        return groups
    row = {"group": UNKNOWN, "items": len(unknown), "verdict": NOT_JUDGED}
    row |= {name: column.sum() for name, column in unknown.items()}
    parts = [
        part
        for attribute, known in groups.groupby("attribute", sort=False)
        for part in (known, pd.DataFrame([{"attribute": attribute, **row}]))
    ]
    return pd.concat(parts, ignore_index=True)


def _row_notes(sums: ItemSums, unknown: pd.DataFrame) -> list[str]:
    notes = []
    if len(unknown):
        share = unknown["score"].sum() / sums.items["score"].sum()
        notes.append(
            f"The catalogue lacks {count(len(unknown), 'item')} of the log "
            f"({first_few(unknown.index, 3)}), with {share:.1%} of the attention. "
            f"They are reported as {UNKNOWN}, and the shares are of the rest."
        )
    if cut := sums.rows - int(sums.items["appearances"].sum()):
        notes.append(f"Left out: {count(cut, 'row')} below place {len(sums.weights)}.")
    return notes


def _list_notes(sums: pd.DataFrame, *, complete: bool) -> list[str]:
    notes = []
    if sums["tied"].any():
        notes.append(
            "Some lists have tied ranks, and each tied item gets its rank's weight. If one query "
            "id stands for several lists, scores and intervals hold, but NDKL needs an id for each."
        )
    # A list also seems to start late if its first item is unknown.
    if complete and (late := int(sums["late"].sum())):
        notes.append(
            f"Nothing stands in first place in {count(late, 'list')}. "
            "Check that the ranks do not start at 0 in some lists and at 1 in others."
        )
    return notes
