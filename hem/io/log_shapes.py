"""Wide logs and columns of lists, brought to a row for each item shown."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hem.errors import InputError
from hem.io.log_layout import Layout
from hem.io.log_sources import Batch, Source, common_type

LIST = "(list)"
"""The column that numbers the lists of a log in which each row is a list of its own."""


def long_layout(layout: Layout) -> Layout:
    """Return the columns' names after `long_batches`."""
    if layout.is_long:
        return layout
    if layout.lists and layout.item != layout.lists:
        return Layout(layout.queries, layout.item, layout.rank or "rank", layout.relevance)
    return Layout(["query"], "item", "rank", layout.relevance)


def long_batches(source: Source, layout: Layout, also: list[str], *, keep: bool) -> Iterator[Batch]:
    """Yield the log as long, with the columns `also`. With `keep`, a long one keeps them all."""
    roles = [*layout.queries, layout.item, layout.rank, layout.relevance, layout.lists]
    needed = [name for name in source.schema.names if name in [*roles, *layout.positions, *also]]
    if layout.is_long:
        yield from source.read(source.schema.names if keep else needed)
        return
    long = long_layout(layout)
    query = long.queries[0] if len(long.queries) == 1 else "query"
    labels = _labels(source, layout.queries, also) if keep else None
    done = 0
    for batch in (piece for whole in source.read(needed) for piece in whole.pieces(growth=32)):
        parents, columns = (_from_wide if layout.positions else _from_lists)(batch, layout)
        numbers = pa.array(parents + done)
        front = {} if labels is None else {query: labels.take(numbers)}
        back = {name: batch.table[name].take(parents) for name in also}
        table = pa.table({**front, **columns, **back, LIST: numbers})
        rows = Batch(table, batch.source, np.asarray(batch.rows)[parents])
        yield rows.where(_filled(table[long.item]))
        done += len(batch.table)


def _filled(items: pa.ChunkedArray) -> np.ndarray:
    if items.type in (pa.string(), pa.large_string()):
        return pc.not_equal(pc.utf8_trim_whitespace(items), "").fill_null(False).to_numpy()
    return ~items.is_null(nan_is_null=True).to_numpy()


def _labels(source: Source, queries: list[str], within: list[str]) -> pa.Array:
    """Return a query for each list that no other has, so that a long log can tell them apart."""
    keys = list(dict.fromkeys(queries + within)) or source.schema.names[:1]
    table = pa.concat_tables(batch.table for batch in source.read(keys))
    if not queries:
        return pa.array(np.arange(1, len(table) + 1))
    frame = table.to_pandas(integer_object_nulls=True)
    if len(queries) == 1 and not frame.duplicated().any() and not frame[queries[0]].hasnans:
        return table[queries[0]].combine_chunks()
    frame = frame.astype("str").fillna("")
    turn = frame.groupby(keys).cumcount() + 1
    names: pd.Series = frame[queries[0]].str.cat([frame[name] for name in queries[1:]], sep=" ")
    return pa.array(names.where(turn == 1, names + " #" + turn.astype("str")))


def _from_wide(batch: Batch, layout: Layout) -> tuple[np.ndarray, dict[str, pa.Array]]:
    names = sorted(layout.positions, key=layout.positions.__getitem__)
    cells = batch.table.select(names)
    kind = common_type(set(cells.schema.types), names[0])
    items = pa.chunked_array([column.cast(kind).combine_chunks() for column in cells.columns])
    parents, places = np.divmod(np.arange(len(items)), len(names))
    ranks = pa.array(places + layout.positions[names[0]])
    return parents, {"item": items.take(places * len(cells) + parents), "rank": ranks}


def _from_lists(batch: Batch, layout: Layout) -> tuple[np.ndarray, dict[str, pa.Array]]:
    def lists_in(name: str) -> tuple[pa.Array, np.ndarray]:
        cells = batch.table[name].combine_chunks()
        if text := layout.text:  # NumPy pads its numbers with spaces.
            is_array = text.bracketed and name != layout.lists
            cells = (replace(text, separator=r"[\s,]+") if is_array else text).split(cells)
        return cells.flatten(), pc.list_value_length(cells).fill_null(0).to_numpy()

    elements, sizes = lists_in(str(layout.lists))
    parents = np.repeat(np.arange(len(sizes)), sizes)
    ranks = pa.array(np.arange(1, len(parents) + 1) - (sizes.cumsum() - sizes)[parents])
    if layout.item != layout.lists:
        fields = dict(zip(elements.type.names, elements.flatten(), strict=True))
        return parents, fields if layout.rank else fields | {"rank": ranks}
    if pa.types.is_nested(elements.type):
        raise InputError(
            f'In {batch.source}, each cell of "{layout.lists}" must be a list of plain ids, such '
            'as ["a", "b"], or of structs with an id and a score.'
        )
    columns = {"item": elements, "rank": ranks}
    if layout.relevance:
        columns[layout.relevance], scored = lists_in(layout.relevance)
        if (scored != sizes).any():
            raise batch.fault(
                scored != sizes,
                f'"{layout.lists}" and "{layout.relevance}" hold lists of different lengths. '
                "Give each item one score.",
            )
    return parents, columns
