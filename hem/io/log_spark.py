"""A log on a cluster. Plain Spark SQL counts its rows and samples its lists for the driver."""

from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as sql

from hem.io.log_shapes import filled
from hem.io.logs import TIMES, Log
from hem.io.text_lists import BRACKETS, FAULTS

SAMPLE_ROWS = 5_000_000
_HEAD_ROWS = 100_000  # These show the log's shape.
_LOTS = 2**40


def counted_log(frame: DataFrame, seed: int, **reading: Any) -> Log:
    """Return a log with a row for each item, rank and slice, and a `sample` of its whole lists."""
    first = frame.limit(_HEAD_ROWS).toArrow()
    head = Log(first, **reading)
    layout, slices = head.layout, [head.per] if head.per else []
    if layout.text:  # A faulty list is refused wherever it stands.
        faulty = _column(str(layout.lists)).rlike("|".join(f"(?:{fault})" for fault in FAULTS))
        Log(frame.where(faulty).limit(1).unionAll(frame.limit(1000)).toArrow(), **reading)
    rows, keys = _long(frame, head), head.keys
    shared = {"per": head.per, "listed": reading["listed"], "item": layout.item}

    def fetched(part: DataFrame) -> pa.Table:
        table = part.toArrow()
        if layout.text:
            ids = layout.text.tidy(table[layout.item].combine_chunks())
            table = table.drop_columns(layout.item).append_column(layout.item, ids)
        return table if layout.is_long else table.filter(filled(table[layout.item]))

    rank = layout.rank or "rank"
    counted = rows.groupBy(*map(_column, [layout.item, rank, *slices])).agg(
        sql.count("*").alias(TIMES)
    )
    counts = fetched(counted)
    log = Log(counts, rank=rank, whole=False, **shared)
    log.notes += [note for note in head.notes if "distance" in note]
    if layout.rank and not reading["whole"]:
        return log

    # Each slice gets an equal part of the sample, so that a small one is read whole.
    sizes = counts.group_by(slices).aggregate([(TIMES, "sum")]).rename_columns([*slices, TIMES])
    rows = rows.join(frame.sparkSession.createDataFrame(sizes).hint("broadcast"), slices or None)
    lot = sql.pmod(sql.xxhash64(*map(_column, keys), sql.lit(seed)), _LOTS) / _LOTS
    blank = sql.greatest(sql.lit(False), *(_column(name).isNull() for name in keys))
    drawn = rows.where(blank | (lot * sql.col(TIMES) * len(sizes) < SAMPLE_ROWS)).drop(TIMES)
    if layout.rank:
        log.sample = Log(fetched(drawn), query=keys, rank=rank, **shared)
    else:  # Ranked again here, where lists that share a query are refused.
        relevance = "-" * head.is_distance + str(layout.relevance)
        log.sample = Log(fetched(drawn.drop(rank)), query=keys, relevance=relevance, **shared)
    log.sample.counts = log.counts  # The sample may lack the first rank.
    return log


def _column(name: str) -> Column:
    return sql.col("`" + name.replace("`", "``") + "`")


def _long(frame: DataFrame, head: Log) -> DataFrame:
    """Return the keys, the item and the rank, under the names that the reader gives them."""
    layout, kept = head.layout, [_column(name) for name in head.keys]
    if layout.is_long and layout.rank:
        return frame.select(*kept, _column(layout.item), _column(layout.rank))
    if layout.is_long:
        item, score = _column(layout.item), _column(str(layout.relevance))
        number = sql.nanvl(score.try_cast("double"), sql.lit(None))
        best = number.asc() if head.is_distance else number.desc()
        place = sql.row_number().over(
            Window.partitionBy(*kept).orderBy(best, sql.xxhash64(*kept, item))
        )
        return frame.select(*kept, item, score, sql.when(number.isNotNull(), place).alias("rank"))

    if layout.wide:
        lists = sql.array(*(_column(name).cast("string") for name in layout.wide))
    else:
        lists = _column(str(layout.lists))
    if text := layout.text:
        lists = sql.regexp_replace(lists, r"^\s+|\s+$", "")
        lists = sql.split(
            sql.regexp_replace(lists, BRACKETS, "") if text.bracketed else lists, text.separator
        )
    rows = frame.select(
        sql.monotonically_increasing_id().alias(layout.label),
        *(_column(name) for name in head.keys if name != layout.label),
        lists.alias("(list)"),
    ).select(*kept, sql.posexplode("(list)").alias("(place)", "(element)"))
    element, fields = sql.col("(element)"), getattr(rows.schema["(element)"].dataType, "names", [])
    item = element[layout.item] if fields else element
    rank = element[layout.rank] if layout.rank in fields else sql.col("(place)") + 1
    return rows.select(*kept, item.alias(layout.item), rank.alias(str(layout.rank)))
