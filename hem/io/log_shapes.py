"""Which column of a log is which, and how every shape becomes a row for each item shown."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

import polars as pl

from hem.errors import InputError, did_you_mean, setting
from hem.io.log_sources import Batch, Source
from hem.io.tables import ROW, column_key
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
    lists: Sequence[str] = ()
    """Where a row is a whole list: the column that holds it, or the column of each position."""
    text: TextLists | None = None
    label: str = "query"
    """The column that is added to tell such lists apart."""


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


def find_layout(
    source: Source,
    query: str | Sequence[str] | None,
    item: str | None,
    rank: str | None,
    relevance: str | None,
    within: list[str],
) -> Layout:
    """Recognise a log's shape: long, wide, or with a column of lists. `within` hold no items."""
    names, where = source.schema.names(), source.name
    for name in filter(re.compile(r"\*|\^.*\$").fullmatch, names):  # To Polars, a pattern.
        raise InputError(f'{where} has a column called "{name}". Rename it.')
    chosen: Sequence[str | None] = [query] if isinstance(query, str) else query or [None]
    queries = [name for name in (_find(names, where, "query", name) for name in chosen) if name]
    inner = {n: t.inner for n, t in source.schema.items() if isinstance(t, pl.List | pl.Array)}
    structs = {n: t.to_schema() for n, t in inner.items() if isinstance(t, pl.Struct)}
    plain = [name for name in names if name not in inner]

    if structs and rank not in plain and not _find(plain, where, "rank"):
        lists = _only(list(structs), where, item)
        # Spark's ALS names its fields after the training data, so their types tell them apart.
        fields, where = structs[lists], f'Column "{lists}" of {where}'
        floats = [name for name, kind in fields.items() if kind.is_float()]
        rank = _find(fields, where, "rank", rank) or "rank"
        scores = _find(fields, where, "relevance", relevance)
        scores = scores or (floats[0] if len(floats) == 1 else None)
        rest = [name for name in fields if name not in (rank, scores)]
        item = _only(rest, where, None if item == lists else item)
        label = queries[0] if len(queries) == 1 else "query"
        return Layout(queries, item, rank, scores, [lists], label=label)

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
        return Layout(queries, lists=wide)
    if not column and len(others) != 1:
        raise InputError(
            f"{where} does not look like a log. Its columns are: {first_few(names, 20)}. A log has "
            "the columns query, item, and rank or score; or a column for each position (1, 2, 3, "
            f"…); or a column of lists called items. Name yours with {setting('query')}, "
            f"{setting('item')}, and {setting('rank')} or {setting('relevance')}."
        )
    column = column or others[0]
    if column in inner:
        return Layout(queries, relevance=scores if scores in inner else None, lists=[column])
    key = column_key(column)
    may_be_lists = not scores or key.endswith("s") or key in _LISTS
    if may_be_lists and (text := survey_lists(source, column, queries, key in _LISTS)):
        beside = scores if relevance or column_key(scores).endswith("s") else None
        return Layout(queries, relevance=beside, lists=[column], text=text)
    if not scores:
        raise InputError(
            f'{where} has no column "rank". Its columns are: {first_few(names, 20)}. Name the '
            f"ranks with {setting('rank')}, or a score to rank by with {setting('relevance')}. "
            "If each row is a whole list, write it as a|b|c."
        )
    return Layout(queries, column, None, scores)


def _only(names: list[str], source: str, item: str | None) -> str:
    """Return the one column that could hold the items, or else the one that is named so."""
    found = names[0] if len(names) == 1 else _find(names, source, "item", item)
    return found or named(names, source, "item")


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


def unpacked(source: Source, layout: Layout, within: list[str], whole: bool) -> Iterator[Batch]:
    """Yield a log of lists as a long one, with the columns `within`. `whole` names the lists."""
    scores = [name for name in source.schema if name == layout.relevance]
    labels = _labels(source, layout.queries, within) if whole and layout.queries else None
    done = 0
    for rows, file in source.read([*layout.lists, *scores, *within]):
        arrays = (pl.col(n).arr.to_list() for n, kind in rows.schema.items() if kind == pl.Array)
        rows = rows.with_columns(arrays)
        if text := layout.text:
            spaced = text._replace(separator=r"[\s,]+") if text.bracketed else text  # As NumPy's.
            rows = rows.with_columns(text.split(layout.lists[0]), *map(spaced.split, scores))
        lists = rows.select(pl.concat_list(layout.lists).alias("item"), *scores, *within, ROW)
        size = pl.col("item").list.len()
        for name in scores:
            lists = lists.with_columns(pl.concat_list(name))  # A lone number is a list of one.
            problem = f'"{layout.lists[0]}" and "{name}" hold lists of different lengths.'
            Batch(lists, file).refuse(pl.col(name).list.len().ne_missing(size), problem)
        numbers = pl.int_range(len(rows), eager=True) + done
        label = numbers + 1 if labels is None else labels[numbers]
        long = lists.select(label.alias(layout.label), pl.all())
        long = long.filter(size > 0).with_columns(pl.int_ranges(1, size + 1).alias("(place)"))
        long = long.explode("item", "(place)", *scores)
        long = long.unnest("item") if long["item"].dtype == pl.Struct else long
        long = (
            long.drop("(place)")
            if layout.rank in long.columns
            else long.rename({"(place)": "rank"})
        )
        yield Batch(filled(long, layout), file)
        done += len(rows)


def filled(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Return the places of unpacked lists that hold an item."""
    items = layout.text.unescaped(rows[layout.item]) if layout.text else rows[layout.item]
    if items.dtype == pl.String:
        items = items.str.strip_chars().replace("", None)
    items = items.fill_nan(None) if items.dtype.is_float() else items
    return rows.with_columns(items).drop_nulls(layout.item)


def _labels(source: Source, queries: list[str], within: list[str]) -> pl.Series:
    """Return a query for each list that no other has, so that a long log can tell them apart."""
    keys = list(dict.fromkeys(queries + within))
    table = pl.concat(batch.rows for batch in source.read(keys))
    first = table[queries[0]]
    if len(queries) == 1 and not first.has_nulls() and table.n_unique(keys) == len(table):
        return first
    name = pl.concat_str(queries, separator=" ", ignore_nulls=True)
    turn = pl.int_range(1, pl.len() + 1).over(keys)
    label = pl.when(turn > 1).then(pl.format("{} #{}", name, turn)).otherwise(name)
    return table.select(label).to_series()
