"""Attention scores of items and of groups."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from hem.exposure.catalogue import UNKNOWN
from hem.exposure.inputs import Split, read_inputs
from hem.exposure.sums import attention, slices_of
from hem.exposure.weights import Weights, log_weights


def attention_scores(
    log: Any,
    items: Any = None,
    *,
    by: str | Sequence[str] | None = None,
    split: Split = None,
    weights: Weights = "linear",
    top: int | None = None,
    query: str | Sequence[str] | None = None,
    item: str | None = None,
    rank: str | None = None,
    relevance: str | None = None,
    encoding: str | None = None,
) -> pd.Series:
    """Return each item's score: the sum of N − p over its appearances, at position p from 0.

    A repeated item scores each time. Tied items each get their rank's weight. A gap in the ranks
    stays a gap: the items after it do not move up.

    Parameters
    ----------
    log
        A path or glob, or a pandas, Polars, Arrow, DuckDB or Spark frame: long, wide or with
        lists. Or an array of ids with a row for each list, alone or in a tuple with their scores.
    items
        The catalogue: a frame, a path or a list of ids. Items never shown then score 0, and items
        that it lacks come last.
    by
        A column of `items`, for the score of each of its groups, or several, for their
        intersections. Items that the catalogue lacks form the group "(unknown)".
    split
        What stands between an item's several groups, such as "|", or a dict of that by column.
        They share its attention equally. A column of lists needs none.
    weights
        "linear", "logarithmic", "geometric", "uniform", or your own: see `position_weights`.
    top
        N, by default the deepest position in the log. Rows below it are left out.
    query, item, rank
        The log's columns, where they have other names. Several can make up the query.
    relevance
        The score to rank by, in a log without ranks. Write "-distance" if less is better.
    encoding
        Of text files that are not in UTF-8.

    Examples
    --------
    >>> log = pd.DataFrame({"query": [1, 2], "items": [["a", "b"], ["a", "c"]]})
    >>> items = pd.DataFrame({"item": ["a", "b", "c", "d"], "label": ["x", "y", "y", "y"]})
    >>> attention_scores(log, items).to_dict()
    {'a': 4.0, 'b': 1.0, 'c': 1.0, 'd': 0.0}
    >>> attention_scores(log, items, by="label").to_dict()
    {'x': 4.0, 'y': 2.0}
    """
    columns = {"query": query, "item": item, "rank": rank, "relevance": relevance}
    described = {"by": by, "split": split}
    rows, catalogue = read_inputs(
        log, items, described, top, encoding=encoding, whole=False, **columns
    )
    table, places = log_weights(rows, weights, top), catalogue.locate(rows.ids, rows.source)
    known, unknown = (
        pd.Series(sums.score[0], sums.ids, name="score")
        for sums in attention(rows, catalogue.ids, places, table, slices_of(rows, 1))
    )
    if catalogue.attributes:
        attribute = catalogue.intersection()
        totals = attribute.totals(known.to_numpy())
        known = pd.Series(totals, attribute.groups.rename(attribute.name), name="score")
        unknown = unknown.groupby(pd.Index([UNKNOWN] * len(unknown), name=attribute.name)).sum()
    return pd.concat([known, unknown]) if len(unknown) else known
