"""Which column of a log is which, and how every shape becomes a row for each item shown."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hem.errors import InputError, did_you_mean, setting
from hem.io.log_sources import Batch, Source, common_type
from hem.io.tables import column_key
from hem.io.text_lists import TextLists, survey_lists
from hem.wording import first_few

_LISTS = ["items", "itemids", "recommendations", "ranking", "list"]
_USUAL = {
    "query": ["query", "queryid", "qid", "requestid", "sessionid", "session", "userid", "user"],
    "item": ["item", "itemid", *_LISTS],
    "rank": ["rank", "position", "pos"],
    "relevance": ["relevance", "score", "scores", "distance", "distances"],
}
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""


class Layout(NamedTuple):
    """The columns' roles. `item`, `rank` and `relevance` are their names once the log is long."""

    queries: list[str]
    item: str = "item"
    rank: str | None = "rank"
    relevance: str | None = None
    lists: str | None = None
    """The column of lists, of ids or of structs, in a log that has one."""
    text: TextLists | None = None
    wide: Sequence[str] = ()
    """The column of each position, in a log that has those."""
    label: str = "query"
    """In those two shapes, the column that is added to tell the lists apart."""

    @property
    def is_long(self) -> bool:
        """Whether the log has a row for each item shown."""
        return not (self.lists or self.wide)


def named(names: Iterable[Any], source: str, role: str, name: str | None = None) -> str:
    """Return the column called `name`, or else `role`, or say which setting names another."""
    names, wanted = list(names), name or role
    if found := [n for n in names if column_key(n) == column_key(wanted)]:
        return wanted if wanted in found else found[0]
    raise InputError(
        f'{source} has no column "{wanted}". Its columns are: {first_few(names, 20)}.'
        f"{did_you_mean(name, names) if name else ''} Name the right one with {setting(role)}."
    )


def _find(names: Iterable[str], source: str, role: str, chosen: str | None = None) -> str | None:
    """Return the chosen column, or the one with the role's usual name, or None."""
    if chosen is not None:
        return named(names, source, role, chosen)
    keys = {column_key(name): name for name in names}
    found = [keys[name] for name in _USUAL[role] if name in keys]
    if len(found) > 1 and role not in (*keys, "relevance"):
        raise InputError(
            f"In {source}, the {role} could be any of the columns {first_few(found)}. "
            f"Name one with {setting(role)}."
        )
    return found[0] if found else None


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def find_layout(
    source: Source,
    query: str | Sequence[str] | None,
    item: str | None,
    rank: str | None,
    relevance: str | None,
    within: list[str],
) -> Layout:
    """Recognise a log's shape: long, wide, or with a column of lists. `within` hold no items."""
    names, where = source.schema.names, source.name
    types = dict(zip(names, source.schema.types, strict=True))
    if len(types) < len(names):
        raise InputError(f"{where} has two columns of the same name. Rename one of them.")
    chosen = [query] if query is None or isinstance(query, str) else query
    queries = [name for name in (_find(names, where, "query", name) for name in chosen) if name]
    plain = [name for name in names if not _is_list(types[name])]
    structs = [n for n in names if n not in plain and pa.types.is_struct(types[n].value_type)]

    if structs and rank not in plain and not _find(plain, where, "rank"):
        lists = structs[0] if len(structs) == 1 else _find(structs, where, "item", item)
        lists = lists or named(structs, where, "item")
        # Spark's ALS names its fields after the training data, so their types tell them apart.
        fields, where = types[lists].value_type, f'Column "{lists}" of {where}'
        floats = [field.name for field in fields if pa.types.is_floating(field.type)]
        rank = _find(fields.names, where, "rank", rank) or "rank"
        scores = _find(fields.names, where, "relevance", relevance)
        scores = scores or (floats[0] if len(floats) == 1 else None)
        rest = [name for name in fields.names if name not in (rank, scores)]
        item = (
            rest[0]
            if len(rest) == 1
            else _find(rest, where, "item", None if item == lists else item)
        )
        label = queries[0] if len(queries) == 1 else "query"
        return Layout(queries, item or named(rest, where, "item"), rank, scores, lists, label=label)

    scores = _find(names, where, "relevance", relevance)
    if rank := _find(plain, where, "rank", rank):
        item = _find(plain, where, "item", item) or named(plain, where, "item")
        return Layout(queries, item, rank, scores)

    others = [name for name in names if name not in (*queries, *within, scores)]
    wide = [] if item in names else _position_columns(names, item)
    column = None if item and wide else _find(names if item else others, where, "item", item)
    if column and wide:
        raise InputError(
            f'In {where}, the items could be in "{column}" or in {first_few(wide)}. Name the '
            f"column with {setting('item')} or, of numbered ones, what stands before the number."
        )
    if wide and not relevance:
        return Layout(queries, wide=wide)
    if not column and len(others) != 1:
        raise InputError(
            f"{where} does not look like a log. Its columns are: {first_few(names, 20)}. A log has "
            "the columns query, item, and rank or score; or a column for each position (1, 2, 3, "
            f"…); or a column of lists called items. Name yours with {setting('query')}, "
            f"{setting('item')}, and {setting('rank')} or {setting('relevance')}."
        )
    column = column or others[0]
    if column not in plain:
        return Layout(queries, relevance=None if scores in plain else scores, lists=column)
    key = column_key(column)
    may_be_lists = not scores or key.endswith("s") or key in _LISTS
    if may_be_lists and (text := survey_lists(source, column, queries, key in _LISTS)):
        beside = scores if relevance or column_key(scores).endswith("s") else None
        return Layout(queries, relevance=beside, lists=column, text=text)
    if not scores:
        raise InputError(
            f'{where} has no column "rank". Its columns are: {first_few(names, 20)}. Name the '
            f"ranks with {setting('rank')}, or a score to rank by with {setting('relevance')}. "
            "If each row is a whole list, write it as a|b|c."
        )
    return Layout(queries, column, None, scores)


def _position_columns(names: list[str], stem: str | None) -> list[str]:
    """Return the columns of a wide log, from the first position down."""
    words = {word: number for number, word in enumerate(_ORDINALS.split(), 1)}
    keys = {name: column_key(name) for name in names}
    absent = set(words) - set(keys.values()) if "first" in keys.values() else set()
    families: dict[str, dict[str, int]] = {}
    for name, key in keys.items():
        # A misspelt ordinal spoils its family, so that the log is refused and not cut short.
        if key in words or key.startswith("twenty") or get_close_matches(key, absent, cutoff=0.9):
            families.setdefault("", {})[name] = words.get(key, -1)
        elif numbered := re.fullmatch(r"([^0-9]*)([0-9]+)(?:st|nd|rd|th)?", key):
            families.setdefault(numbered[1], {})[name] = int(numbered[2])
    # Any other numbers are years, say, or the first list of a file with no header.
    counting = {
        name: sorted(family, key=family.__getitem__)
        for name, family in families.items()
        if sorted(family.values()) in ([*range(len(family))], [*range(1, len(family) + 1)])
    }
    several = [name for name, family in counting.items() if len(family) > 1]
    usual = several[0] if len(several) == 1 else "item"
    return counting.get(usual if stem is None else column_key(stem), [])


def long_batches(source: Source, layout: Layout, within: list[str], keep: bool) -> Iterator[Batch]:
    """Yield the log as long, with the columns `within`. With `keep`, a long one keeps them all."""
    roles = [*layout.queries, layout.item, layout.rank, layout.relevance, layout.lists]
    needed = [name for name in source.schema.names if name in [*roles, *layout.wide, *within]]
    if layout.is_long:
        yield from source.read(source.schema.names if keep else needed)
        return
    labels = _labels(source, layout.queries, within) if keep and layout.queries else None
    done = 0
    for batch in (piece for whole in source.read(needed) for piece in whole.pieces(growth=32)):
        elements, sizes = _elements(batch.table, layout, layout.lists)
        parents = np.repeat(np.arange(len(sizes)), sizes)
        columns = {
            layout.label: parents + done + 1 if labels is None else labels.take(parents + done)
        }
        if pa.types.is_struct(elements.type):
            columns |= zip(elements.type.names, elements.flatten(), strict=True)
        else:
            columns["item"] = elements
        ranks = np.arange(1, len(parents) + 1) - (sizes.cumsum() - sizes)[parents]
        columns.setdefault(str(layout.rank), ranks)
        if layout.relevance and layout.relevance not in columns:
            columns[layout.relevance], scored = _elements(batch.table, layout, layout.relevance)
            problem = f'"{layout.lists}" and "{layout.relevance}" hold lists of different lengths.'
            batch.refuse(scored != sizes, f"{problem} Give each item one score.")
        table = pa.table(columns | {name: batch.table[name].take(parents) for name in within})
        yield Batch(table, batch.source, batch.rows[parents]).where(filled(table[layout.item]))
        done += len(sizes)


def _elements(table: pa.Table, layout: Layout, column: str | None) -> tuple[pa.Array, np.ndarray]:
    """Return the lists of a column, or of a wide log, end to end, and their lengths."""
    if column is None:
        cells, width = table.select(layout.wide), len(layout.wide)
        kind = common_type(cells.schema.types, layout.wide[0])
        stacked = pa.concat_arrays([part.cast(kind).combine_chunks() for part in cells.columns])
        by_row = np.arange(len(stacked)).reshape(width, -1).T.ravel()
        return stacked.take(by_row), np.full(len(table), width)
    lists = table[column].combine_chunks()
    if text := layout.text:
        is_array = text.bracketed and column != layout.lists  # NumPy pads its scores with spaces.
        lists = (text._replace(separator=r"[\s,]+") if is_array else text).split(lists)
    return lists.flatten(), pc.list_value_length(lists).fill_null(0).to_numpy()


def filled(items: pa.ChunkedArray) -> np.ndarray:
    """Return which places of some lists hold an item."""
    if items.type in (pa.string(), pa.large_string()):
        return pc.not_equal(pc.utf8_trim_whitespace(items), "").fill_null(False).to_numpy()
    return ~items.is_null(nan_is_null=True).to_numpy()


def _labels(source: Source, queries: list[str], within: list[str]) -> pa.Array:
    """Return a query for each list that no other has, so that a long log can tell them apart."""
    keys = list(dict.fromkeys(queries + within))
    table = pa.concat_tables(batch.table for batch in source.read(keys))
    frame = table.to_pandas(integer_object_nulls=True)
    if len(queries) == 1 and not frame.duplicated().any() and not frame[queries[0]].hasnans:
        return table[queries[0]].combine_chunks()
    frame = frame.astype("str").fillna("")
    turn = frame.groupby(keys).cumcount() + 1
    names: pd.Series = frame[queries[0]].str.cat([frame[name] for name in queries[1:]], sep=" ")
    return pa.array(names.where(turn == 1, names + " #" + turn.astype("str")))
