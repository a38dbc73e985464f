"""A log in any of its three shapes, brought to one: a row for each query, item and rank."""

import os
import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import narwhals as nw
import pandas as pd

from hem.errors import InputError
from hem.exposure import engines
from hem.exposure.engines import Frame
from hem.exposure.text_lists import (
    BAR,
    SPACES,
    check_one_separator,
    is_bracketed,
    separator_of,
    split_lists,
)
from hem.io.logs import FILE, open_log
from hem.io.numbers import as_numbers, place
from hem.io.tables import column_key, find_column, first_few

_USUAL_NAMES = {
    "query": ["query", "queryid", "qid", "requestid", "sessionid", "session", "userid", "user"],
    "item": ["item", "itemid", "items", "itemids", "recommendations", "ranking", "list"],
    "rank": ["rank", "position", "pos"],
    "relevance": ["relevance", "score"],
}
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
# Quotes in a database's array, pairs of id and score, and NumPy's np.int64(7).
_NESTED = r"""\s*(\{.*"|[\[(]\s*([\[({]|np\.\w+\())"""


@dataclass(frozen=True)
class Log:
    """A long log on its own engine. `names` has the user's name for each column that it had."""

    frame: Frame
    source: str
    names: dict[str, Any] = field(default_factory=dict)


def load_log(log: Any, encoding: str | None = None) -> tuple[Any, str]:
    """Return a frame and its name for messages, opening it first if it is a path or several."""
    paths = log if isinstance(log, list | tuple) else [log]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        return open_log(paths, encoding=encoding)
    return log, log.attrs.get("source", "The log") if isinstance(log, pd.DataFrame) else "The log"


def column_for(role: str, header: pd.DataFrame, chosen: str | None) -> Any:
    """Return the chosen column, or the one with the role's usual name, or None."""
    if chosen is not None:
        return find_column(header, chosen)
    keys = {column_key(name): name for name in header.columns}
    found = [keys[name] for name in _USUAL_NAMES[role] if name in keys]
    if len(found) > 1 and role not in keys:
        raise InputError(
            f"In {header.attrs['source']}, the {role} could be any of the columns "
            f"{first_few(found)}. Name one with --{role}."
        )
    return found[0] if found else None


def header_of(names: Any, source: str) -> pd.DataFrame:
    """Return an empty frame in which `find_column` can look for these names."""
    header = pd.DataFrame(columns=list(names))
    header.attrs["source"] = source
    return header


def long_log(
    native: Any,
    source: str,
    *,
    query: str | None = None,
    item: str | None = None,
    rank: str | None = None,
) -> Log:
    """Recognise a log's shape and return it with the columns `query`, `item` and `rank`.

    A log with a rank column is long. Without one, it has a column of lists, or is wide: its
    headers number the positions (``1, 2, …`` or ``pos_1, pos_2, …``). In those two shapes each
    row is a list of its own. A long log may lack the query, which scores alone do not need.
    """
    frame, plain = engines.as_frame(native)
    header = header_of(plain, source)
    query_name = column_for("query", header, query)
    rank_name = column_for("rank", header, rank)

    if rank_name is not None:
        item_name = column_for("item", header, item) or require(header, "item")
        found = {"query": query_name, "item": item_name, "rank": rank_name}
        names = {role: name for role, name in found.items() if name is not None}
        if isinstance(native, pd.DataFrame):
            return Log(nw.from_native(_checked(native, names, source)).lazy(), source, names)
        return Log(frame.select(**{r: nw.col(plain[n]) for r, n in names.items()}), source, names)

    positions = _position_columns(plain, item)
    query_name, item_name = _list_columns(header, positions, query_name, item)
    labelled = _with_queries(frame, plain.get(query_name))
    if item_name is not None:
        if isinstance(native, pd.DataFrame) and native.index.names[0] == FILE:
            check_one_separator(native[item_name])
        sample = engines.head(frame.drop_nulls(plain[item_name]), 1000, source)
        lists = labelled.select("query", item=nw.col(plain[item_name])).drop_nulls("item")
        repeating = query_name is not None and sample[plain[query_name]].duplicated().mean() >= 0.5
        rows = _from_lists(lists, sample[plain[item_name]].rename(item_name), header, repeating)
    elif positions:
        rows = _from_wide(labelled, {plain[name]: str(n) for name, n in positions.items()})
    else:
        raise InputError(
            f"{source} does not look like a log. Its columns are: {first_few(plain, 20)}. A log "
            "has the columns query, item and rank; or a column for each position (1, 2, 3, …); or "
            "a column of lists called items. Name yours with --query, --item and --rank."
        )
    rows = rows.drop_nulls("item")
    if rows.collect_schema()["item"] == nw.String:
        rows = rows.filter(nw.col("item").str.strip_chars() != "")
    return Log(rows.select("query", "item", "rank"), source)


def require(header: pd.DataFrame, role: str) -> str:
    """Return the column called `role`, or say how to name it."""
    try:
        return find_column(header, role)
    except InputError as error:
        raise InputError(f"{error} Name the {role}'s column with --{role}.") from None


def _checked(table: pd.DataFrame, names: dict[str, Any], source: str) -> pd.DataFrame:
    """Return the long columns of a pandas log, where a fault can still be traced to its row."""
    table = table.copy(deep=False)
    table.attrs["source"] = source
    rows = table[list(names.values())].set_axis(list(names), axis=1)
    if rows["rank"].dtype.kind not in "iu":
        rows["rank"] = as_numbers(table, names["rank"])
    for role, name in names.items():
        if rows[role].hasnans:
            raise InputError(
                f'{place(table, rows[role].isna().idxmax())}: column "{name}" is blank. '
                f"Fill in the {role}, or delete the row."
            )
    if (
        rows["rank"].dtype.kind == "f"
        and (odd := (rows["rank"] % 1 != 0) | (rows["rank"] < 0)).any()
    ):
        raise InputError(
            f"{place(table, odd.idxmax())}: {rows['rank'][odd].iloc[0]:g} in column "
            f'"{names["rank"]}" is no rank. A rank is a whole number, from 0 or 1.'
        )
    return rows.reset_index(drop=True)


def _position_columns(names: Any, stem: str | None) -> dict[Any, int]:
    """Return the position that each column of a wide log stands for."""
    words = {word: number for number, word in enumerate(_ORDINALS.split(), 1)}
    present = set(map(column_key, names))
    absent = [word for word in words if word not in present and "first" in present]
    families: dict[str, dict[Any, int]] = {}
    for name in names:
        key = column_key(name)
        if key in words:
            families.setdefault("", {})[name] = words[key]
        elif key.startswith("twenty") or get_close_matches(key, absent, cutoff=0.9):
            families.setdefault("", {})[
                name
            ] = -1  # To refuse the log, and not cut its lists short.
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


def _list_columns(
    header: pd.DataFrame, positions: dict[Any, int], query: Any, item: str | None
) -> tuple[Any, Any]:
    """Return the columns of the queries and of the lists. A wide log has none of lists."""
    if item is not None:
        return query, None if positions and item not in header else find_column(header, item)
    others = [name for name in header if name != query]
    named = column_for("item", header[others], None)
    if named is None or not positions:
        return query, others[0] if len(others) == 1 else named
    if query is None and named == others[0]:  # Lists that are shown beside an item.
        return named, None
    raise InputError(
        f'In {header.attrs["source"]}, the items could be in "{named}" or in '
        f"{first_few(positions)}. Name the column with --item or, of numbered ones, what stands "
        "before the number."
    )


def _with_queries(frame: Frame, label: str | None) -> Frame:
    """Number the lists. In pandas they keep their labels, which a new log can then show."""
    if label is None or not frame.implementation.is_pandas():
        return engines.numbered(frame)
    table = frame.to_native().reset_index(drop=True)
    labels = table[label]
    if not labels.is_unique or labels.hasnans:
        labels = labels.astype("str").fillna("")
        turn = labels.groupby(labels).cumcount() + 1
        labels = labels.where(turn == 1, labels + " #" + turn.astype("str"))
    return nw.from_native(table.assign(query=labels)).lazy()


def _from_wide(frame: Frame, ranks: dict[str, str]) -> Frame:
    schema = frame.collect_schema()
    kinds = {schema[column] for column in ranks}
    cells = nw.col(*ranks)
    if len(kinds) > 1 and not frame.implementation.is_pandas():
        cells = cells.cast(nw.Int64 if all(kind.is_numeric() for kind in kinds) else nw.String)
    wide = frame.select("query", cells)
    rows = wide.unpivot(list(ranks), index="query", variable_name="column", value_name="item")
    lookup = pd.DataFrame({"column": list(ranks), "rank": map(int, ranks.values())})
    return engines.attach(rows, lookup, "column")


def _from_lists(frame: Frame, sample: pd.Series, header: pd.DataFrame, repeating: bool) -> Frame:
    is_list, source = pd.api.types.is_list_like, header.attrs["source"]
    if not any(map(is_list, sample)):
        _check_text_lists(sample.astype("str"), header, repeating)
        return split_lists(frame, sample.astype("str"), source)
    if any(isinstance(c, dict) or not is_list(c) or any(map(is_list, c)) for c in sample):
        raise InputError(
            f'In {source}, each cell of "{sample.name}" must be a list of plain ids, such as '
            '["a", "b"]. To keep more about each item, write a long log.'
        )
    return engines.exploded(frame)


def _check_text_lists(sample: pd.Series, header: pd.DataFrame, repeating: bool) -> None:
    """Titles hold spaces and commas too, so a long log short of its rank could pass for lists."""
    name = sample.name
    separator, key = separator_of(sample), column_key(name)
    if is_bracketed(sample):
        if sample.str.match(_NESTED).any():
            raise InputError(
                f'In {header.attrs["source"]}, the lists in "{name}" hold more than plain ids. '
                'Write each list as a|b|c or ["a", "b", "c"].'
            )
        return
    is_single = key in ("item", "itemid")
    is_plural = not is_single and (key.endswith("s") or key in _USUAL_NAMES["item"])
    if separator == SPACES:
        has_words = sample.str.contains(r"(?:^|\s)[^\s\d]+(?:\s|$)").any()
        is_list = not is_single and not repeating and (is_plural or not has_words)
    else:
        is_usual = key in _USUAL_NAMES["item"]
        is_list = separator == BAR or (not is_single and (is_usual or not repeating))
    if separator is None or not is_list:
        try:
            require(header, "rank")
        except InputError as error:
            raise InputError(f"{error} If each row is a whole list, write it as a|b|c.") from None
