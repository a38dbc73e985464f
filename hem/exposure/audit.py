"""Who gets the attention, what would be fair, and whether the difference means anything."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from hem.dependence import alike, find_clusters
from hem.errors import InputError, setting
from hem.exposure.catalogue import MAX_GROUPS, UNKNOWN, Attribute, Catalogue, Split, joint
from hem.exposure.fair import Target, fair_shares, in_words
from hem.exposure.inequality import atkinson, gini, lorenz, theil
from hem.exposure.permutation import permutation_test
from hem.exposure.result import ExposureAudit
from hem.exposure.sample import Sample
from hem.exposure.scores import Attention, Weights
from hem.groups import person_codes
from hem.io.logs import TIMES, Reading
from hem.wording import count, first_few

_ALPHA = 0.05
_GROUP_COLUMNS = [
    *("attribute", "group", "items", "score", "fair_score", "shortfall"),
    *("appearances", "fair_appearances", "share", "low", "high", "fair_share"),
    *("gap", "chance_low", "chance_high", "p", "p_typical", "verdict"),
]
_MEASURES = ["attribute", "ndkl", "theil_between", "theil_within", "gini_of_totals", "gini_between"]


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
    uncertainty: bool = True,
    permutations: int | None = None,
    random_state: int | None = 0,
    **reading: Unpack[Reading],
) -> ExposureAudit:
    """Compare the attention that each item and group gets with its fair share.

    Parameters
    ----------
    log, items, split, weights, top, query, item, rank, relevance, encoding
        As for `attention_scores`. Without `items`, the catalogue is the items shown.
    by, intersections
        Columns of `items` that hold groups, and whether to audit their combinations too.
    owner
        The column of `items` that says whose they are, or "" if each item stands alone.
    per
        A column of the log, such as the day or the model, each of whose values is audited.
    merit, target
        A column of `items` to which fair shares are proportional; and the fair shares of groups,
        as ``{"woman": 0.5}`` or ``{"gender": {"woman": 0.5}}``. By default all items are equal.
    uncertainty, permutations
        False leaves out the intervals, NDKL and the test. The test has at least this many deals:
        by default 1999, and down to 199 for a large catalogue.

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
        raise InputError(f"{setting('per')} compares groups. Name theirs with {setting('by')}.")
    uncertainty = uncertainty and bool(by)
    catalogue = Catalogue(items, by, split, reading, merit, owner)
    catalogue.check_groups()
    sums = Attention(log, catalogue.ids, weights, top, per=per, whole=uncertainty, **reading)
    if items is None:
        catalogue.ids = sums.ids
        catalogue.notes.append("With no catalogue, items never shown are left out.")
    scores, fair = sums.known_scores(), fair_shares(catalogue, target)
    attributes = list(catalogue.attributes)
    if intersections and len(attributes) > 1:
        crossed = catalogue.intersection()
        attributes += [crossed] * (len(crossed.groups) <= MAX_GROUPS)

    sample = Sample(sums, random_state or 0) if uncertainty else None
    groups, measures = _by_group(sums, attributes, fair, sample)
    if sample:
        gaps = groups["gap"].dropna()
        deals = {"permutations": permutations, "random_state": random_state}
        groups = groups.join(_judge(gaps, scores, fair, catalogue, attributes, deals))
    groups = groups.reindex(columns=["slice", *_GROUP_COLUMNS]).astype({"verdict": "str"})
    groups["verdict"] = groups["verdict"].fillna("not judged")
    per = f"per {sums.log.per}" if sums.log.per in _GROUP_COLUMNS + _MEASURES else sums.log.per
    groups, measures = (
        table.rename(columns={"slice": per}) if per else table.drop(columns="slice")
        for table in (groups, measures)
    )
    listed = _figures(sums.score.sum(axis=0), sums.appearances.sum(axis=0), fair)
    listed.insert(0, "item", sums.ids)
    return ExposureAudit(
        items=listed.assign(known=listed.index < sums.known),
        groups=groups,
        attributes=measures,
        inequality={index.__name__: index(scores.sum(axis=0)) for index in (gini, theil, atkinson)},
        weights=sums.weights,
        lists=sample.lists if sample else None,
        per=per,
        owner=None if catalogue.owner is None else str(catalogue.owner.name),
        basis=in_words(catalogue, target),
        source=sums.log.source,
        notes=catalogue.notes + sums.log.notes + (sample.notes() if sample else []) + _apart(sums),
    )


def _apart(sums: Attention) -> list[str]:
    """Return notes on what is in no share."""
    notes = []
    if len(unknown := sums.ids[sums.known :]):
        share = sums.score[:, sums.known :].sum() / sums.score.sum()
        notes.append(
            f"The catalogue lacks {count(len(unknown), 'item')} of the log "
            f"({first_few(unknown, 3)}), with {share:.1%} of the attention. They are reported as "
            f"{UNKNOWN}, and the shares are of the rest."
        )
    if cut := int(sums.log.counts[TIMES].sum() - sums.appearances.sum()):
        notes.append(f"Left out: {count(cut, 'row')} below place {len(sums.weights)}.")
    return notes


def _figures(score: np.ndarray, seen: np.ndarray, fair: np.ndarray) -> pd.DataFrame:
    """Return what items or groups get and are due. Those past the end of `fair` are unknown."""
    known = len(fair)
    fair = np.append(fair, np.full(len(score) - known, np.nan))
    total = score[:known].sum()
    figures = {
        "score": score,
        "share": np.where(np.isnan(fair), np.nan, score / total),
        "fair_score": fair * total,
        "fair_share": fair,
        "appearances": seen,
        "fair_appearances": fair * seen[:known].sum(),
        "shortfall": fair * total - score,
    }
    return pd.DataFrame(figures, copy=False)


def _by_group(
    sums: Attention, attributes: list[Attribute], fair: np.ndarray, sample: Sample | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a row for each slice and group, and one for each slice and attribute."""
    tables, measures, known = [], [], len(fair)
    margins = [sample.margins(attribute) for attribute in attributes if sample]
    ndkl = [sample.ndkl(attribute, fair) for attribute in attributes if sample]
    for part, value in enumerate(sums.slices):
        score, seen = sums.score[part], sums.appearances[part]
        counted = np.concatenate([np.ones(known, int), seen[known:] > 0])
        for number, attribute in enumerate(attributes):
            got, shown, sizes = (
                np.append(attribute.totals(values[:known]), values[known:].sum())
                for values in (score, seen, counted)
            )
            table = _figures(got, shown, attribute.totals(fair).round(15))
            margin = np.append(margins[number][part], np.nan) if sample else np.nan
            table = table.assign(
                slice=value,
                attribute=attribute.name,
                group=[*attribute.groups, UNKNOWN],
                items=sizes,
                low=np.maximum(table["share"] - margin, 0),
                high=np.minimum(table["share"] + margin, 1),
                gap=table["share"] - table["fair_share"],
            )
            tables.append(table[sizes > 0])
            between = _between(table["share"].to_numpy()[:-1], sizes[:-1], theil(score[:known]))
            mean = ndkl[number][part] if sample else np.nan
            measures.append((value, attribute.name, mean, *between))
    groups = pd.concat(tables or [pd.DataFrame()], ignore_index=True)
    return groups, pd.DataFrame(measures, columns=["slice", *_MEASURES])


def _between(share: np.ndarray, sizes: np.ndarray, whole: float) -> tuple[float, ...]:
    """Return the parts of the `whole` of Theil's index between and within groups, and two Ginis."""
    between = max(share @ np.log(np.where(share > 0, share * sizes.sum() / sizes, 1)), 0)
    population, held = lorenz(share, sizes=sizes).to_numpy().T
    by_size = max(1 - 2 * np.trapezoid(held, population), 0)
    return between, max(whole - between, 0), gini(share), by_size


def _judge(
    gap: pd.Series,
    scores: np.ndarray,
    fair: np.ndarray,
    catalogue: Catalogue,
    attributes: list[Attribute],
    deals: dict[str, Any],
) -> pd.DataFrame:
    """Return the test and the verdict on each gap. `scores` has a row for each slice."""
    base = fair_shares(catalogue, None)
    # A target makes items of different groups unlike by design. Its factor is taken out of their
    # scores, so that they can change places, and a log that meets the target has no gap.
    shares = scores * np.divide(base, fair, np.ones(len(base)), where=fair > 0)
    shares = (shares / shares.sum(axis=1, keepdims=True)).round(14)
    surplus, standing = shares - base, np.array([_centred_ranks(row) for row in shares])

    def tested(owners: np.ndarray | None) -> pd.DataFrame:
        design = {"merit": catalogue.merit, "owner": owners, **deals}
        return permutation_test(surplus, standing, *joint(attributes), **design).set_axis(gap.index)

    test = tested(None if catalogue.owner is None else person_codes(catalogue.owner)[0])
    found = test["p"] <= _ALPHA
    cells = pd.DataFrame({attribute.name: attribute.cell for attribute in catalogue.attributes})

    def matters(codes: np.ndarray, nested: bool) -> bool:
        # Groups may be bands of a column, as eras are of years. Like a column that cuts across
        # the groups, such a one matters only if it undoes a finding.
        changes = np.count_nonzero(np.diff(cells.iloc[codes.argsort()], axis=0), axis=0)
        if nested and (changes > cells.max()).all():
            return True
        return found.any() and (tested(codes)["p"][found] > _ALPHA * (1 if nested else 2)).any()

    if not catalogue.others.empty:
        clusters = find_clusters(catalogue.others, surplus.mean(axis=0), cells)
        if suspects := [c for c in clusters if len(c.columns) == 1 and matters(c.codes, c.nested)]:
            raise InputError(
                f"{alike(suspects, 'items')} If such items have one owner, or rise and fall "
                f"together as if they had, add {setting('owner', suspects[0].columns[0])}. If each "
                f"item stands alone, add {setting('owner', '')}."
            )
    # Within strata the dealt gaps need not centre on 0. A group is called short only if it is
    # below both its fair share and what items of its merit get.
    side = np.sign(gap.round(9))
    cases = {"within chance": ~found, "mixed": side != test["side"], "too little": side < 0}
    return test.assign(verdict=np.select(list(cases.values()), list(cases), "too much"))


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    level, _ = pd.factorize(values, sort=True)
    counts = np.bincount(level)
    return (counts.cumsum() - (counts + len(values)) / 2)[level]
