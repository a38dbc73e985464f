"""Attention scores of items and of groups."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hem.errors import InputError
from hem.exposure.catalogue import UNKNOWN, Catalogue, id_keys, read_catalogue
from hem.exposure.shapes import load_log, long_log
from hem.exposure.sums import item_sums
from hem.exposure.weights import Weights
from hem.groups import intersect


def attention_scores(
    log: Any,
    items: Any = None,
    *,
    by: str | Sequence[str] | None = None,
    weights: Weights = "linear",
    top: int | None = None,
    query: str | None = None,
    item: str | None = None,
    rank: str | None = None,
) -> pd.Series:
    """Return each item's score: the sum of N − p over its appearances, at position p from 0.

    A repeated item scores each time. Tied items each get their rank's weight. A gap in the ranks
    stays a gap: the items after it do not move up.

    Parameters
    ----------
    log
        A pandas, Polars, DuckDB or Spark frame, or a path or glob: long, wide or with lists.
    items
        The catalogue: a frame, a path or a list of ids. Items never shown then score 0, and items
        that it lacks come last.
    by
        A column of `items`, for the score of each of its groups, or several, for their
        intersections. Items that the catalogue lacks form the group "(unknown)".
    weights
        "linear", "logarithmic", "geometric", "uniform", or your own: see `position_weights`.
    top
        N, by default the deepest position in the log. Rows below it are left out.
    query, item, rank
        The log's columns, where they have other names.

    Examples
    --------
    >>> log = pd.DataFrame({"query": [1, 2], "items": [["a", "b"], ["a", "c"]]})
    >>> items = pd.DataFrame({"item": ["a", "b", "c", "d"], "label": ["x", "y", "y", "y"]})
    >>> attention_scores(log, items).to_dict()
    {'a': 4.0, 'b': 1.0, 'c': 1.0, 'd': 0.0}
    >>> attention_scores(log, items, by="label").to_dict()
    {'x': 4.0, 'y': 2.0}
    """
    catalogue = optional_catalogue(items, by=by, item=item)
    rows = long_log(*load_log(log), query=query, item=item, rank=rank)
    shown = item_sums(rows, weights, top).items
    if catalogue is None:
        return merged(shown)["score"]
    known, unknown = split_known(shown, catalogue, catalogue.locate(shown.index, rows.source))
    if not catalogue.groups.shape[1]:
        return pd.concat([known["score"], unknown["score"]]) if len(unknown) else known["score"]
    groups = intersect(catalogue.groups, list(catalogue.groups))
    scores = known["score"].reset_index(drop=True).groupby(groups).sum()
    if len(unknown):
        scores[UNKNOWN] = scores.get(UNKNOWN, 0) + unknown["score"].sum()
    return scores


def optional_catalogue(items: Any, **options: Any) -> Catalogue | None:
    """Return the catalogue, or None if there is none and nothing asks for one."""
    if items is not None:
        return read_catalogue(items, **options)
    if options.get("by") or options.get("merit"):
        raise InputError(
            "Groups and merit are columns of the items. Give their table with --items."
        )
    return None


def merged(shown: pd.DataFrame) -> pd.DataFrame:
    """Return the sums in the order of their ids, with two spellings of one id added up."""
    if shown.index.dtype.kind in "iu":
        return shown.sort_index()
    keys = id_keys(shown.index)
    if shown.index.inferred_type in ("integer", "floating", "mixed-integer-float"):
        return shown.set_axis(pd.to_numeric(keys).rename("item")).sort_index()
    return shown.groupby(keys.rename("item")).sum()


def split_known(
    shown: pd.DataFrame, catalogue: Catalogue, places: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the sums of every item in the catalogue, zeros too, and those of the other items."""
    found = places >= 0
    sums = {
        name: np.bincount(places[found], column[found], len(catalogue.ids)).astype(column.dtype)
        for name, column in shown.items()
    }
    return pd.DataFrame(sums, index=catalogue.ids), merged(shown[~found])
