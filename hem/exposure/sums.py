"""The aggregation, written once for every engine. Only sums come back from it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from hem.errors import InputError
from hem.exposure.engines import Frame, attach, collect, whole_lists
from hem.exposure.shapes import Log
from hem.exposure.weights import MAX_LENGTH, Weights, list_length, position_weights, positions_of

_BLOCK = 2**16  # Rows at a time, so that they stay in the processor's cache.


@dataclass(frozen=True)
class ItemSums:
    """Each item's `score` and `appearances`, and the `position` and `weight` of each rank."""

    items: pd.DataFrame
    ranks: pd.DataFrame
    weights: np.ndarray
    rows: int


def item_sums(log: Log, weights: Weights, top: int | None) -> ItemSums:
    """Add up the weight of every row by item. Rows below the first `top` places are left out."""
    if log.frame.implementation.is_pandas():
        return _item_sums_in_memory(log.frame.to_native(), log.source, weights, top)
    counts = collect(log.frame.group_by("rank").agg(rows=nw.len()), log.source)
    numbers = pd.to_numeric(counts["rank"], errors="coerce")
    if (text := counts["rank"][numbers.isna()].dropna()).size:
        raise InputError(f'{log.source} has the rank "{text.iloc[0]}", which is not a number.')
    ranks, table = _rank_table(counts["rank"], numbers.to_numpy(float), log.source, weights, top)
    by_item = attach(log.frame, ranks, "rank").group_by("item")
    items = collect(by_item.agg(score=nw.col("weight").sum(), appearances=nw.len()), log.source)
    if items["item"].hasnans:
        raise InputError(f"{log.source} has rows with a blank item. Fill them in, or delete them.")
    items = items.astype({"appearances": np.int64}).set_index("item")
    return ItemSums(items, ranks, table, int(counts["rows"].sum()))


def _rank_table(
    ranks: pd.Series, numbers: np.ndarray, source: str, weights: Weights, top: int | None
) -> tuple[pd.DataFrame, np.ndarray]:
    positions = positions_of(numbers, source)
    table = position_weights(weights, list_length(positions, top))
    lookup = pd.DataFrame({"rank": ranks, "position": positions})[positions < len(table)]
    return lookup.assign(weight=table[lookup["position"]]).reset_index(drop=True), table


def _item_sums_in_memory(
    log: pd.DataFrame, source: str, weights: Weights, top: int | None
) -> ItemSums:
    """The same sums for pandas, by direct addressing: its joins cost five times more."""
    numbers = log["rank"].to_numpy()
    if numbers.dtype.kind == "f" or not len(numbers):
        positions_of(numbers, source)
    ends = np.array([numbers.min(), numbers.max()])
    if ends[0] < 0 or ends[1] > MAX_LENGTH:
        positions_of(ends, source)
    numbers = numbers.astype(np.intp, copy=False)
    every = np.arange(int(ends[0]), int(ends[1]) + 1)
    ranks, table = _rank_table(pd.Series(every), every, source, weights, top)
    codes, ids = _codes(log["item"])
    # The real part adds up the score and the imaginary part counts, so one pass does both.
    worth = np.zeros(every[-1] + 1, complex)
    worth[ranks["rank"]] = ranks["weight"] + 1j
    totals = np.zeros(len(ids), complex)
    for start in range(0, len(codes), _BLOCK):
        block = slice(start, start + _BLOCK)
        np.add.at(totals, codes[block], worth.take(numbers[block]))
    columns = {"score": totals.real, "appearances": totals.imag.astype(np.int64)}
    items = pd.DataFrame(columns, index=ids.rename("item"))
    return ItemSums(items[totals.imag > 0], ranks, table, len(log))


def _codes(items: pd.Series) -> tuple[np.ndarray, pd.Index]:
    if isinstance(items.dtype, pd.CategoricalDtype):
        return items.cat.codes.to_numpy(), items.cat.categories
    if items.dtype.kind == "i":
        values = items.to_numpy(np.int64)
        # Read as unsigned, a negative id is huge, so one pass checks both ends.
        if (largest := int(values.view(np.uint64).max())) <= len(values):
            return values, pd.RangeIndex(largest + 1)
    if items.dtype == "str":
        encoded = _encoded(pa.chunked_array(items))
        return encoded.indices.to_numpy(), pd.Index(encoded.dictionary.to_pandas())
    return pd.factorize(items)


def _encoded(ids: pa.ChunkedArray) -> pa.DictionaryArray:
    """Hashing text is most of the work, so each core takes a part."""
    step = max(-(-len(ids) // pa.cpu_count()), _BLOCK)
    parts = [ids.slice(start, step) for start in range(0, len(ids), step)]
    with ThreadPoolExecutor() as pool:
        encoded = list(pool.map(pa.ChunkedArray.dictionary_encode, parts))
    return pa.chunked_array([chunk for part in encoded for chunk in part.chunks]).combine_chunks()


def list_sums(log: Log, sums: ItemSums, members: pd.DataFrame) -> list[pd.DataFrame]:
    """Return, for each attribute, the sums over lists that the intervals and NDKL need.

    Parameters
    ----------
    members
        The log's `item` ids that are in the catalogue, with their place `code` in it, and then a
        column of group numbers for each attribute.

    Returns
    -------
    Frames with a row for each `group`, list `size` and `place` in the list (from 1). With s the
    score of a group in a list and t the list's whole score, `square` adds up to Σ s², and
    `cross` to Σ s·t. A row that is its group's m-th in a list adds m ln m − (m − 1) ln(m − 1) to
    `entropy`. The rest count faults: rows that ties push above their place (`tied`), lists that
    start below the top (`late`), and rows without a query (`orphan`).
    """
    attributes = [column for column in members if column not in ("item", "code")]
    found: dict[str, list[pd.DataFrame]] = {attribute: [] for attribute in attributes}
    stride = int(members["code"].max()) + 1
    for piece in whole_lists(log.frame, sums.rows, log.source):
        rows = attach(attach(piece, sums.ranks, "rank"), members, "item")
        # Tied items stand in the catalogue's order, so that the order of the rows cannot matter.
        rows = rows.with_columns(order=nw.col("position") * stride + nw.col("code")).with_columns(
            # Not a count of `order` itself, which narwhals would overwrite before pandas sorts.
            place=nw.col("weight").cum_count().over("query", order_by="order"),
            size=nw.len().over("query"),
            total=nw.col("weight").sum().over("query"),
        )
        for attribute in attributes:
            found[attribute].append(collect(_group_sums(rows, attribute), log.source))
    keys = ["group", "size", "place"]
    return [
        pd.concat(parts).astype(float).groupby(keys).sum().reset_index() for parts in found.values()
    ]


def _group_sums(rows: Frame, attribute: str) -> Frame:
    weight, turn = nw.col("weight"), nw.col("turn").cast(nw.Float64)
    rows = rows.with_columns(
        turn=weight.cum_count().over("query", attribute, order_by="place"),
        so_far=weight.cum_sum().over("query", attribute, order_by="place"),
    )
    terms = {
        "square": weight * (2 * nw.col("so_far") - weight),
        "cross": weight * nw.col("total"),
        "entropy": turn * turn.log() - (turn - 1) * (turn - 1).clip(1.0).log(),
        "tied": (nw.col("position") + 1 < nw.col("place")).cast(nw.Int32),
        "late": ((nw.col("position") > 0) & (nw.col("place") == 1)).cast(nw.Int32),
        "orphan": nw.col("query").is_null().cast(nw.Int32),
    }
    rows = rows.select("size", "place", group=nw.col(attribute), **terms)
    return rows.group_by("group", "size", "place").agg(nw.col(*terms).sum(), rows=nw.len())
