"""The steps of the cooltube chapter, for any log."""

from typing import Any

import narwhals as nw
import pandas as pd

from hem.datasets.cooltube import load_cooltube
from hem.datasets.simulated_log import simulate_log
from hem.errors import InputError
from hem.exposure import engines
from hem.exposure.audit import audit_exposure
from hem.exposure.catalogue import UNKNOWN, id_column, id_keys
from hem.exposure.inequality import gini
from hem.exposure.result import ExposureAudit
from hem.exposure.scores import attention_scores
from hem.exposure.shapes import load_log, long_log
from hem.exposure.sums import item_sums
from hem.exposure.weights import SCHEMES
from hem.groups import tidy_groups
from hem.io.tables import read_table

MAX_GROUPS = 8
MAX_ATTRIBUTES = 3


def chapter_input(log: str, items: str) -> tuple[Any, pd.DataFrame | None, list[str]]:
    """Return the log, the items and their attributes: cooltube's, unless a log is named.

    The attributes are the first three columns of the items that have 2 to 8 groups.
    """
    if not log:
        if items:
            raise InputError('The parameter "items" needs a "log" to go with it.')
        return *load_cooltube(), ["gender", "nationality"]
    if not items:
        return log, None, []
    table = read_table(items)
    others = table.drop(columns=[id_column(table, None)])
    most = min(MAX_GROUPS, len(table) - 1)
    by = [c for c in others if 2 <= tidy_groups(others[c].astype("str"))[0].nunique() <= most]
    return log, table, by[:MAX_ATTRIBUTES]


def first_lists(log: Any, lists: int = 10, places: int = 10) -> pd.DataFrame:
    """Return the top of the first lists, with a row a query and a column a position."""
    rows = long_log(*load_log(log))
    positions = item_sums(rows, "linear", None).ranks
    frame = engines.attach(rows.frame, positions[positions["position"] < places], "rank")
    if frame.implementation.is_pandas():
        queries = frame.to_native()[["query"]].drop_duplicates().head(lists)
    else:
        queries = engines.head(frame.select("query").unique().sort("query"), lists, rows.source)
    top = engines.collect(engines.attach(frame, queries, "query"), rows.source)
    top["item"] = id_keys(pd.Index(top["item"]))
    table = top.groupby(["query", "position"])["item"].agg(", ".join).unstack(fill_value="")
    table = table.reindex(queries["query"]).rename(index=str, columns="position {}".format)
    return table.rename_axis(index="query", columns=None)


def appearances_by_position(log: Any, item: Any) -> pd.Series:
    """Return how often an item stands at each position, from 0, at which it does."""
    rows = long_log(*load_log(log))
    sums = item_sums(rows, "linear", None)
    spellings = sums.items.index[id_keys(sums.items.index) == id_keys(pd.Index([item]))[0]]
    shown = engines.attach(rows.frame, pd.DataFrame({"item": spellings}), "item")
    counts = engines.attach(shown, sums.ranks, "rank").group_by("position").agg(times=nw.len())
    return engines.collect(counts, rows.source).set_index("position")["times"].sort_index()


def readings(audit: ExposureAudit, by: list[str]) -> pd.DataFrame:
    """Return each group's total, and its score for each of its items."""
    groups = audit.judged[audit.judged["attribute"].isin(by)].set_index(["attribute", "group"])
    table = groups[["items", "score"]].astype(int).rename(columns={"score": "total score"})
    return table.assign(**{"score per item": groups["score"] / groups["items"]})


def under_weights(log: Any, items: Any, by: list[str]) -> pd.DataFrame:
    """Return the items' Gini index and each group's share, with a column for each weighting."""
    columns = {}
    for weights in SCHEMES:
        scores = attention_scores(log, items, weights=weights)
        column = {"Gini of the items": gini(scores if items is None else scores.iloc[: len(items)])}
        for attribute in by:
            totals = attention_scores(log, items, by=attribute, weights=weights)
            totals = totals.drop(UNKNOWN, errors="ignore")
            column |= {f"share of {attribute}: {g}": s for g, s in (totals / totals.sum()).items()}
        columns[weights] = column
    return pd.DataFrame(columns).rename_axis("measure")


def growing_log(seed: int, sizes: tuple[int, ...] = (10, 100, 1000, 10_000)) -> pd.DataFrame:
    """Return one group's audit on ever more lists of a simulated recommender with no bias."""
    log, items = simulate_log(max(sizes), items=100, length=5, random_state=seed)
    audits = (
        audit_exposure(log[log["query"] < size], items, by="label", random_state=seed)
        for size in sizes
    )
    return pd.concat([audit.groups.tail(1).assign(lists=audit.lists) for audit in audits])
