"""Attention scores of items and of groups."""

from collections.abc import Sequence
from typing import Any, Unpack

import pandas as pd

from hem.exposure.catalogue import UNKNOWN
from hem.exposure.inputs import Reading, Split, read_catalogue, read_log
from hem.exposure.sums import attention
from hem.exposure.weights import Weights, log_weights


def attention_scores(
    log: Any,
    items: Any = None,
    *,
    by: str | Sequence[str] | None = None,
    split: Split = None,
    weights: Weights = "linear",
    top: int | None = None,
    **reading: Unpack[Reading],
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
    catalogue = read_catalogue(items, by, split, reading)
    rows = read_log(log, catalogue, **reading, whole=False)
    _, ids, [score], _ = attention(rows, log_weights(rows, weights, top))
    if not catalogue.attributes:
        return pd.Series(score, ids, name="score")
    attribute, known = catalogue.intersection(), len(catalogue.ids)
    totals = pd.Series(attribute.totals(score[:known]), attribute.groups, name="score")
    if len(ids) > known:
        totals[UNKNOWN] = score[known:].sum()
    return totals.rename_axis(attribute.name)
