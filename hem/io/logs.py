"""The one reader of recommendation logs: any source and shape, into rows and whole lists."""

import logging
import shutil
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict
from uuid import uuid4

import numpy as np
import pandas as pd
import polars as pl

from hem.errors import InputError, setting
from hem.io.items import places_of
from hem.io.log_shapes import find_layout, named, unpacked
from hem.io.log_sources import Batch, open_source
from hem.io.numbers import as_numbers
from hem.io.tables import ROW, column_key
from hem.wording import count

MAX_RANK = 10_000
BATCH_ROWS = 2**22
MEMORY_BYTES = 2**29
"""What a log holds in memory. The rest goes to temporary files."""
SAMPLE_ROWS, SAMPLE_LISTS = 1_000_000, 5_000
"""A sample's rows. It takes up to 20 times as many, for this many lists of each slice."""

LIST, PLACE, RANK, SCORE, SLICE = "(list)", "(place)", "(rank)", "(score)", "(slice)"
TIMES = "(times)"
"""In a log that was counted beforehand, the column that says how many rows each stands for."""

_PADDING = ["-1", "-1.0", "[PAD]"]  # What FAISS and implicit, and RecBole, fill short lists with.
_BLANK = 'column "{}" is blank. Fill it in, or delete the row.'


class Reading(TypedDict, total=False):
    """How to read a log, as `attention_scores` describes it."""

    query: str | Sequence[str] | None
    item: str | None
    rank: str | None
    relevance: str | None
    encoding: str | None


class Log:
    """A log of any source, shape and size.

    Parameters
    ----------
    listed
        The catalogue's ids, which are never taken for padding.
    per
        A column to slice by. Like a folder's partitions, it tells the lists of one query apart.
    keep
        Keep the relevance and all the columns of a long log, and drop `repeats` within a list.
    whole
        False says that a log with ranks need not be put into lists, and so needs no query.

    Attributes
    ----------
    rows
        A row for each item shown, with the columns in use and its `RANK`.
    counts
        The number of rows (`TIMES`) of each `SLICE` and `RANK`.
    is_distance
        Whether less relevance is better, so that `lists` negates it.
    """

    def __init__(
        self,
        log: Any,
        listed: pd.Index,
        *,
        query: str | Sequence[str] | None = None,
        item: str | None = None,
        rank: str | None = None,
        relevance: str | None = None,
        encoding: str | None = None,
        per: str | None = None,
        keep: bool = False,
        whole: bool = True,
    ) -> None:
        source = open_source(log, encoding)
        names, self.source, self.listed = source.schema.names(), source.name, listed
        minus = str(relevance).startswith("-") and relevance not in names
        declared = str(relevance)[1:] if minus else relevance or None
        self.per = per and named(names, self.source, "per", per)
        within = list(dict.fromkeys(filter(None, [*source.partitions, self.per])))
        layout = find_layout(source, query, item, rank, declared, within)
        if layout.label in within:
            layout = layout._replace(label="(query)")
        if layout.rank and (not keep or relevance == ""):
            layout = layout._replace(relevance=None)
        self.layout, self.relevance, self.keys = layout, layout.relevance, within
        if whole or not layout.rank:
            queries = [layout.label] if layout.lists else layout.queries
            queries = queries or [named(names, self.source, "query")]
            self.keys = list(dict.fromkeys(queries + within))
        self.is_distance = bool(self.relevance) and (
            minus or column_key(self.relevance) in ("distance", "distances")
        )
        self.tied, self.repeats, self._held, self._padded = False, 0, 0, 0

        used = {*self.keys, layout.item, layout.rank, layout.relevance, TIMES}
        columns = [name for name in names if keep or name in used]
        batches = unpacked(source, layout, within, whole) if layout.lists else source.read(columns)
        parts = [self._spooled(rows) for batch in batches if len(rows := self._checked(batch))]
        if not parts:
            raise InputError(f"{self.source} has no recommendations.")
        self.rows = pl.concat(parts, how="vertical_relaxed")
        if not (layout.rank or declared or self.is_distance):
            self._ask_about_direction()
        if keep or not layout.rank:
            self._lists = list(map(self._spooled, self._in_lists()))
            self.rows = pl.concat(self._lists)
        if layout.rank and self.relevance:
            # Relevance that the order ignores rises as often as it falls, give or take chance.
            rises, falls = self._steps()
            self.is_distance |= bool(rises > 2 * falls + 3 * np.sqrt(falls) + 1)
        self.rows = self.rows if TIMES in names else self.rows.with_columns(pl.lit(1).alias(TIMES))
        self.counts = self.totals(RANK, pl.col(TIMES).cast(pl.Int64))
        self.first_rank = int(self.counts[RANK].gt(0).all())

    @property
    def notes(self) -> list[str]:
        """What was left out, or read otherwise than usual."""
        padding = f"Left out: {count(self._padded, 'place')} padded with -1 or [PAD]."
        distance = f'"{self.relevance}" is a distance: less of it counts as better.'
        return [padding] * bool(self._padded) + [distance] * self.is_distance

    def totals(self, column: str, *values: pl.Expr) -> pl.DataFrame:
        """Return the sums of some values for each `SLICE` and each value of a column."""
        keys = [column, SLICE] if self.per else [column]  # One key is much faster than two.
        sums = self.rows.select(*keys, *values).group_by(keys).sum().collect(engine="streaming")
        return sums if self.per else sums.with_columns(pl.lit("").alias(SLICE))

    def lists(self) -> Iterator[pl.DataFrame]:
        """Yield a log that was kept, in frames of whole lists whose rows are in order of rank.

        `LIST` numbers the lists of a frame, `PLACE` is an item's in the catalogue or else −1, and
        more `SCORE` is better.
        """
        negated = [-pl.col(SCORE)] if self.is_distance else []
        for part in self._lists:
            yield part.with_columns(negated).collect()

    def sample(self, seed: int | None) -> pl.DataFrame:
        """Return some lists of each slice, as `lists` does. Their names alone decide which."""
        rows, parts = self.rows, self.sampled_parts()
        if parts["part"].lt(1).any():
            part = pl.col(SLICE).replace_strict(*parts) if self.per else parts["part"][0]
            rows = rows.filter(self._hash(self.keys, seed or 0) / 2.0**64 < part)
        return self._in_order(rows.collect(engine="streaming"))

    def sampled_parts(self) -> pl.DataFrame:
        """Return the part of each slice that a sample takes. A small slice is read whole."""
        by_rows = SAMPLE_ROWS / self.counts[SLICE].n_unique() / pl.col(TIMES).sum()
        by_lists = SAMPLE_LISTS / pl.col(TIMES).max()
        return self.counts.group_by(SLICE).agg(part=by_lists.clip(by_rows, 20 * by_rows))

    @cached_property
    def _folder(self) -> str:
        folder = tempfile.mkdtemp(prefix="hem-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder

    def _spooled(self, rows: pl.DataFrame) -> pl.LazyFrame:
        """Keep rows to read again: in memory while there is room, and else in a file."""
        has_room = self._held < MEMORY_BYTES
        self._held += int(rows.estimated_size())
        if has_room:
            return rows.lazy()
        rows.write_ipc(path := Path(self._folder, uuid4().hex), compression="lz4")
        return pl.scan_ipc(path, glob=False, hive_partitioning=False)

    def _checked(self, batch: Batch) -> pl.DataFrame:
        layout, (rows, file) = self.layout, batch
        for name in dict.fromkeys([layout.item, *self.keys]):
            if rows[name].dtype.is_nested():
                raise InputError(f'In {file}, "{name}" must hold plain ids.')
            if rows[name].has_nulls():
                batch.refuse(pl.col(name).is_null(), _BLANK.format(name))
            rows = rows.with_columns(_plain_ids(rows[name]))
        items = rows[layout.item]
        odd = items.filter(items == -1 if items.dtype.is_numeric() else items.is_in(_PADDING))
        if len(odd) and len(padding := odd.filter(places_of(odd, self.listed) < 0)):
            is_padding = items.is_in(padding.unique().implode())
            self._padded += int((is_padding.cast(int) * rows.get_column(TIMES, default=1)).sum())
            rows = rows.filter(~is_padding)
        batch = Batch(rows, file)
        if layout.rank:
            rows = rows.with_columns(_ranks(batch, layout.rank).alias(RANK))
        if layout.relevance:
            rows = rows.with_columns(_numbers(batch, layout.relevance).cast(float).alias(SCORE))
        logging.getLogger("hem").info(f"Read {len(rows):,} more rows of {file}")
        return (rows.with_columns(rows[self.per].alias(SLICE)) if self.per else rows).drop(ROW)

    def _in_lists(self) -> Iterator[pl.DataFrame]:
        """Deal the lists into buckets that fit in memory, and sort each."""
        buckets, self._held = defaultdict(list), 0
        number = int(self.rows.select(pl.len()).collect().item()) // BATCH_ROWS + 1
        for piece in self.rows.collect_batches(chunk_size=BATCH_ROWS):
            piece = piece.with_columns((piece[self.keys].hash_rows() % number).alias(LIST))
            for key, part in piece.partition_by(LIST, as_dict=True).items():
                buckets[key].append(self._spooled(part))
        self._held = 0
        for key in sorted(buckets):
            yield self._without_repeats(self._in_order(pl.concat(buckets.pop(key)).collect()))

    def _in_order(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Sort the rows by list and rank, or by score, which then gives them ranks."""
        item, ranked = self.layout.item, RANK in rows
        level = pl.col(RANK) if ranked else pl.col(SCORE) * (1 if self.is_distance else -1)
        lists = pl.Series(LIST, pd.factorize(rows[self.keys].hash_rows().to_numpy())[0])
        rows = rows.with_columns(lists).sort(LIST, level)
        if rows.select(((pl.col(LIST).diff() == 0) & (level.diff() == 0)).any()).item():
            # Lots decide ties. They favour no item, and depend on neither order nor format.
            rows = rows.sort(LIST, level, self._hash(sorted({*self.keys, item}), 0))
            self.tied = ranked
        if not ranked:
            sizes = np.bincount(lists)
            ranks = np.arange(1, len(rows) + 1) - (sizes.cumsum() - sizes).repeat(sizes)
            rows = rows.with_columns(pl.Series(RANK, ranks))
        return rows.with_columns(pl.Series(PLACE, places_of(rows[item], self.listed)))

    def _without_repeats(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Keep an item's first row in a list, unless repeats show that lists share a query."""
        advice = f"Name what tells lists apart with {setting('query')}."
        if (longest := np.bincount(rows[LIST]).max()) > MAX_RANK:
            raise InputError(
                f"{self.source} has a list of {longest:,} items, over {MAX_RANK:,}. {advice}"
            )
        pairs = rows[LIST, self.layout.item].hash_rows()
        if np.diff(np.sort(pairs)).all():
            return rows
        if not self.layout.rank:
            raise InputError(
                f"{self.source} has no ranks, and a query with an item twice. {advice}"
            )
        if len(tied := rows.unique().filter(pl.struct(LIST, RANK).is_duplicated()).sort(LIST)):
            raise InputError(
                f'In {self.source}, items repeat within a query, and "{tied[self.keys[0]][0]}" has '
                f"two different rows of one rank, as if several lists share an id. {advice}"
            )
        self.repeats += len(rows) - pairs.n_unique()
        return rows.filter(pairs.is_first_distinct())

    def _steps(self) -> tuple[int, int]:
        """Return how often the score rises, and falls, from one row of a list to the next."""
        within = pl.all_horizontal(pl.col(name) == pl.col(name).shift() for name in self.keys)
        step = pl.col(SCORE).diff()
        steps = {"rises": (within & (step > 0)).sum(), "falls": (within & (step < 0)).sum()}
        return self.rows.select(**steps).collect(engine="streaming").row(0)

    def _ask_about_direction(self) -> None:
        name, (rises, falls) = self.relevance, self._steps()
        if rises >= 10 and not falls:
            raise InputError(
                f'In {self.source}, "{name}" rises down every list, as a distance does. Say '
                f"{setting('relevance', f'-{name}')} if less is better, or "
                f"{setting('relevance', name)} if more is."
            )

    def _hash(self, names: list[str], seed: int) -> pl.Expr:
        """Return a hash of some ids that is the same for a number and its text."""
        types = self.rows.collect_schema()
        texts = (pl.col(n) if types[n] == pl.Binary else pl.col(n).cast(pl.String) for n in names)
        return pl.struct(*texts).hash(seed)


def _plain_ids(ids: pl.Series) -> pl.Series:
    """Return ids as whole numbers or text. A blank elsewhere may have made floats of them."""
    if ids.dtype.is_float() and (ids % 1 == 0).all():
        return ids.cast(pl.Int64)
    return ids.cast(pl.String) if ids.dtype in (pl.Categorical, pl.Enum) else ids


def _numbers(batch: Batch, column: str) -> pl.Series:
    cells = batch.rows[column]
    if cells.dtype.is_integer() and not cells.has_nulls():
        return cells
    if not (cells.dtype.is_float() and cells.is_finite().all()):
        frame = batch.rows.select(pl.col(column).cast(pl.String), ROW).to_pandas().set_index(ROW)
        frame.attrs["source"] = batch.source
        cells = pl.Series(as_numbers(frame, column), nan_to_null=True)
    batch.refuse(pl.lit(cells.is_null()), _BLANK.format(column))
    return cells


def _ranks(batch: Batch, column: str) -> pl.Series:
    numbers = _numbers(batch, column)
    if numbers.dtype.is_float() or not numbers.is_between(0, MAX_RANK).all():
        wrong = numbers != numbers.clip(0, MAX_RANK).round()
        batch.refuse(
            pl.lit(wrong),
            f'{numbers[int(np.argmax(wrong))]:.12g} in column "{column}" is no rank. A rank is a '
            f"place in a list: a whole number from 0 or 1 up to {MAX_RANK:,}. If it is a score, "
            f"name it with {setting('relevance')}.",
        )
    return numbers.cast(pl.Int64)
