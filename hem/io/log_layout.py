"""Which column of a log is which, from its header."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

import pandas as pd
import pyarrow as pa

from hem.errors import InputError, setting
from hem.io.log_sources import Source
from hem.io.tables import column_key, find_column, first_few
from hem.io.text_lists import TextLists, survey_lists

USUAL_NAMES = {
    "query": ["query", "queryid", "qid", "requestid", "sessionid", "session", "userid", "user"],
    "item": ["item", "itemid", "items", "itemids", "recommendations", "ranking", "list"],
    "rank": ["rank", "position", "pos"],
    "relevance": ["relevance", "score", "scores", "distance", "distances"],
}
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""


@dataclass
class Layout:
    """The columns' roles. In a list of structs, `item`, `rank` and `relevance` are its fields."""

    queries: list[str]
    item: str = ""
    rank: str | None = None
    relevance: str | None = None
    lists: str | None = None
    """The column of lists, in a log that has one."""
    text: TextLists | None = None
    positions: dict[str, int] = field(default_factory=dict)
    """The rank that each column of a wide log stands for."""

    @property
    def is_long(self) -> bool:
        """Whether the log has a row for each item shown."""
        return not (self.lists or self.positions)


def named(names: Iterable[str], source: str, role: str, name: str) -> str:
    """Return the column called `name`, or say which setting names another."""
    frame = pd.DataFrame(columns=list(names))
    frame.attrs["source"] = source
    try:
        return find_column(frame, name)
    except InputError as error:
        raise InputError(f"{error} Name the right one with {setting(role)}.") from None


def _find(names: Iterable[str], source: str, role: str, chosen: str | None) -> str | None:
    """Return the chosen column, or the one with the role's usual name, or None."""
    if chosen is not None:
        return named(names, source, role, chosen)
    keys = {column_key(name): name for name in names}
    found = [keys[name] for name in USUAL_NAMES[role] if name in keys]
    if len(found) > 1 and role not in (*keys, "relevance"):
        raise InputError(
            f"In {source}, the {role} could be any of the columns {first_few(found)}. "
            f"Name one with {setting(role)}."
        )
    return found[0] if found else None


def is_list(kind: pa.DataType) -> bool:
    """Return whether a column holds lists, of any of Arrow's kinds."""
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def find_layout(
    source: Source,
    *,
    query: str | Sequence[str] | None,
    item: str | None,
    rank: str | None,
    relevance: str | None,
    per: str | None,
) -> Layout:
    """Recognise a log's shape: long, wide, or with a column of lists."""
    names, where = source.schema.names, source.name
    types = {column.name: column.type for column in source.schema}
    if len(types) < len(names):
        raise InputError(f"{where} has two columns of the same name. Rename one of them.")
    chosen = [query] if query is None or isinstance(query, str) else query
    queries = [name for name in (_find(names, where, "query", name) for name in chosen) if name]

    plain = [name for name in names if not is_list(types[name])]
    structs = [n for n in names if n not in plain and pa.types.is_struct(types[n].value_type)]
    if structs and rank not in plain and not _find(plain, where, "rank", None):
        return _of_structs(source, structs, queries, item, rank, relevance)
    scores = _find(names, where, "relevance", relevance)
    if rank := _find(plain, where, "rank", rank):
        item = _find(plain, where, "item", item) or named(plain, where, "item", "item")
        return Layout(queries, item, rank, scores)

    others = [n for n in names if n not in (*queries, *source.partitions, scores, per)]
    positions = _position_columns(names, item)
    if item is not None:
        column = None if positions and item not in names else named(names, where, "item", item)
    else:
        column = _find(others, where, "item", None)
        if column and positions:
            if queries or column != others[0]:
                raise InputError(
                    f'In {source.name}, the items could be in "{column}" or in '
                    f"{first_few(positions)}. Name the column with {setting('item')} or, of "
                    "numbered ones, what stands before the number."
                )
            queries, column = [column], None  # Lists that are shown beside an item.
        elif len(others) == 1 and not positions:
            column = others[0]
    if column is None and positions and not relevance:
        return Layout(queries, positions=positions)
    if column is None:
        raise InputError(
            f"{source.name} does not look like a log. Its columns are: {first_few(names, 20)}. A "
            "log has the columns query, item, and rank or score; or a column for each position "
            "(1, 2, 3, …); or a column of lists called items. Name yours with "
            f"{setting('query')}, {setting('item')}, and {setting('rank')} or "
            f"{setting('relevance')}."
        )
    if is_list(types[column]):
        beside = scores if scores and is_list(types[scores]) else None
        return Layout(queries, column, relevance=beside, lists=column)
    key = column_key(column)
    if not scores or key.endswith("s") or key in USUAL_NAMES["item"][2:]:
        is_usual = key in USUAL_NAMES["item"][2:]
        if text := survey_lists(source, column, queries, is_usual=is_usual):
            beside = scores if relevance or column_key(scores).endswith("s") else None
            return Layout(queries, column, relevance=beside, lists=column, text=text)
    if not scores:
        raise InputError(
            f'{source.name} has no column "rank". Its columns are: {first_few(names, 20)}. Name '
            f"the ranks with {setting('rank')}, or a score to rank by with {setting('relevance')}. "
            "If each row is a whole list, write it as a|b|c."
        )
    return Layout(queries, column, relevance=scores)


def _of_structs(
    source: Source,
    columns: list[str],
    queries: list[str],
    item: str | None,
    rank: str | None,
    relevance: str | None,
) -> Layout:
    """Spark's ALS names its fields after the training data, so their types tell them apart."""
    chosen = item if item in columns else None
    lists = _find(columns, source.name, "item", chosen)
    lists = lists or named(columns, source.name, "item", "items" if columns[1:] else columns[0])
    fields = {part.name: part.type for part in source.schema.field(lists).type.value_type}
    where = f'Column "{lists}" of {source.name}'
    rank, scores = _find(fields, where, "rank", rank), _find(fields, where, "relevance", relevance)
    floats = [name for name, kind in fields.items() if pa.types.is_floating(kind)]
    scores = scores or (floats[0] if len(floats) == 1 else None)
    rest = [name for name in fields if name not in (rank, scores)]
    if len(rest) != 1:
        item = _find(fields, where, "item", None if chosen else item)
        rest = [item or named(fields, where, "item", "item")]
    return Layout(queries, rest[0], rank, scores, lists)


def _position_columns(names: list[str], stem: str | None) -> dict[str, int]:
    """Return the position that each column of a wide log stands for."""
    words = {word: number for number, word in enumerate(_ORDINALS.split(), 1)}
    present = set(map(column_key, names))
    absent = [word for word in words if word not in present and "first" in present]
    families: dict[str, dict[str, int]] = {}
    for name in names:
        key = column_key(name)
        # A misspelt ordinal spoils its family, so that the log is refused and not cut short.
        if key in words or key.startswith("twenty") or get_close_matches(key, absent, cutoff=0.9):
            families.setdefault("", {})[name] = words.get(key, -1)
        elif numbered := re.fullmatch(r"([^0-9(]*)([0-9]+)(?:st|nd|rd|th)?", key):
            families.setdefault(numbered[1], {})[name] = int(numbered[2])
    # Any other numbers are years, say, or the first list of a file with no header.
    families = {
        name: family
        for name, family in families.items()
        if sorted(family.values()) in ([*range(len(family))], [*range(1, len(family) + 1)])
    }
    if stem is not None:
        return families.get(column_key(stem), {})
    several = {name: family for name, family in families.items() if len(family) > 1}
    if len(several) == 1:
        return several.popitem()[1]
    return (several or families).get("item", {})
