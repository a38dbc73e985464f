"""A log in memory, list by list and in rank order, ready to be re-ranked."""

from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from hem.errors import InputError
from hem.exposure import engines
from hem.exposure.catalogue import Catalogue, id_keys
from hem.exposure.shapes import column_for, load_log, long_log, require
from hem.exposure.weights import positions_of
from hem.io.numbers import as_numbers, place
from hem.wording import count

MAX_ROWS = 50_000_000
MAX_CANDIDATES = 1000


@dataclass(frozen=True)
class Candidates:
    """The arrays run over the rows, sorted. `row` leads back into `table`, the user's own log."""

    source: str
    table: pd.DataFrame
    rank_column: Any
    ranks: np.ndarray
    row: np.ndarray
    query: np.ndarray
    position: np.ndarray
    code: np.ndarray
    """The item's place in the catalogue, or −1."""
    relevance: np.ndarray
    warnings: list[str]
    notes: list[str]

    def new_log(self, slots: np.ndarray, fillers: np.ndarray) -> pd.DataFrame:
        """Return the log in which each filler has the rank of its slot. Lists keep their order."""
        first_row = np.minimum.reduceat(self.row, np.flatnonzero(np.diff(self.query, prepend=-1)))
        order = np.argsort(first_row[self.query[slots]], kind="stable")
        slots, fillers = slots[order], fillers[order]
        log = self.table.take(self.row[fillers]).reset_index(drop=True)
        log[self.rank_column] = self.ranks[self.row[slots]].astype(np.int64)
        log.attrs = {}
        return log


def read_candidates(
    log: Any, catalogue: Catalogue, *, relevance: str | None, encoding: str | None, **columns: Any
) -> Candidates:
    """Bring a log of any shape and engine into memory, and drop repeats within a list."""
    table, source = _in_memory(*load_log(log, encoding))
    long = long_log(table, source, **columns)
    rows = long.frame.to_native()
    if "query" not in rows:
        require(table, "query")
    _check_size(len(rows), source)
    relevance = column_for("relevance", table, relevance) if long.names or relevance else None
    if relevance is not None and not long.names:
        raise InputError(f"Relevance needs a long log, with a row for each item; {source} is not.")

    ranks = rows["rank"].to_numpy()
    position = positions_of(ranks, source)
    query = pd.factorize(rows["query"], sort=True)[0]  # So that the rows' order cannot matter.
    if (longest := np.bincount(query).max()) > MAX_CANDIDATES:
        raise InputError(
            f"{source} has a list of {longest:,} items; the limit is {MAX_CANDIDATES:,}. "
            "Keep the best candidates, and check that each list has its own query id."
        )
    spelling, ids = pd.factorize(rows["item"])
    same = spelling if ids.dtype.kind in "iu" else pd.factorize(id_keys(ids))[0][spelling]
    order = np.argsort(query * (position.max() + 1) + position, kind="stable")
    keys = (query * len(ids) + same)[order]
    if repeats := int((np.diff(np.sort(keys)) == 0).sum()):
        tied = (np.diff(query[order]) == 0) & (np.diff(position[order]) == 0)
        if long.names and _differ(table, order[:-1][tied], order[1:][tied]):
            shared = rows["query"].iloc[order[tied.argmax()]]
            raise InputError(
                f'In {source}, items repeat within a query, and "{shared}" has two different rows '
                "of one rank. If several lists share an id, name a better column with --query."
            )
        order = order[~pd.Index(keys).duplicated()]
    query, position = query[order], position[order]
    tied = (np.diff(query) == 0) & (np.diff(position) == 0)
    code = catalogue.locate(ids, source)[spelling[order]]

    warnings, notes = [], []
    if repeats:
        warnings.append(f"Dropped {count(repeats, 'row')} that repeated an item within its list.")
    if tied.any():
        warnings.append("Some lists have tied ranks. Check that each list has its own query id.")
    if unknown := int((code < 0).sum()):
        notes.append(f"Left in place: {count(unknown, 'row')} with an item not in the catalogue.")
    if relevance is None:
        values = np.cumsum(np.bincount(query))[query] - np.arange(len(query), dtype=float)
        notes.append("The log has no relevance column, so NDCG measures closeness to its order.")
    else:
        values = _relevance(table, relevance)[order]
        notes.append(f'Relevance is column "{relevance}".')
        if values.min() < 0:
            notes.append(f"NDCG needs gains of 0 or more, so {-values.min():g} was added to it.")
            values -= values.min()
    original, rank_column = (table, long.names["rank"]) if long.names else (rows, "rank")
    return Candidates(
        source, original, rank_column, ranks, order, query, position, code, values, warnings, notes
    )


def _differ(table: pd.DataFrame, first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether any of these pairs of rows is more than one row that was logged twice."""
    left, right = (table.take(rows).astype("str").fillna("").to_numpy() for rows in (first, second))
    return bool((left != right).any())


def _check_size(rows: int, source: str) -> None:
    if rows > MAX_ROWS:
        raise InputError(
            f"{source} has {rows:,} rows, and re-ranking holds up to {MAX_ROWS:,} in memory. "
            "Re-rank it in parts, such as a day at a time: if each meets the target, so do all."
        )


def _in_memory(native: Any, source: str) -> tuple[pd.DataFrame, str]:
    if isinstance(native, pd.DataFrame):
        table = native.copy(deep=False)
    else:
        frame, names = engines.as_frame(native)
        _check_size(int(engines.collect(frame.select(nw.len()), source).iloc[0, 0]), source)
        table = engines.collect(frame, source).set_axis(list(names), axis=1)
        table.index += 1
    table.attrs["source"] = source
    return table, source


def _relevance(table: pd.DataFrame, column: str) -> np.ndarray:
    values = as_numbers(table, column)
    if values.hasnans:
        raise InputError(
            f'{place(table, values.isna().idxmax())}: the relevance in column "{column}" is blank. '
            "Fill it in, or delete the row."
        )
    return values.to_numpy()
