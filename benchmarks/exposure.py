"""Attention scores and the audit, beside plain pandas, LensKit and FairRankTune.

All logs are simulated, with lists of ten.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import HEM, Figure, best_time, process, python, sized, versus
from hem import InputError, attention_scores, audit_exposure, gini
from hem.datasets.simulated_log import simulate_log
from hem.io.resources import resource

SEED = 2718
ITEMS = 10_000
GROUPBY = "pandas groupby, for the scores alone"


def run() -> Iterator[Figure]:
    """Yield the figures."""
    log, items = simulate_log(sized(100_000), items=ITEMS, penalty=0.4, random_state=SEED)
    audit_exposure(log, items, by="label")  # Compiles, or loads what was compiled.
    yield from against_peers(log[: len(log) // 10], items)
    yield from in_memory(log, items)
    yield from large_catalogues()
    yield from commands(log.drop(columns="relevance"), items)
    yield from calibration(sized(50_000) // 100)


def rows_in(log: pd.DataFrame) -> str:
    return f"{len(log):,} rows"


def copies(log: pd.DataFrame, number: int) -> Iterator[pd.DataFrame]:
    """Yield a log again and again, with new query ids."""
    step = log["query"].max() + 1
    return (log.assign(query=log["query"] + turn * step) for turn in range(number))


def scores_alone(log: pd.DataFrame, items: pd.DataFrame) -> tuple[pd.Series, float]:
    audit = audit_exposure(log, items, by="label", uncertainty=False)
    return audit.groups["score"], audit.inequality["gini"]


def ranked_by_hand(log: pd.DataFrame, items: pd.DataFrame) -> tuple[pd.Series, float]:
    ranks = log.groupby("query", sort=False)["relevance"].rank(method="first", ascending=False)
    return by_hand(log.assign(rank=ranks), items)


def by_hand(log: pd.DataFrame, items: pd.DataFrame) -> tuple[pd.Series, float]:
    weight = log["rank"].max() + 1 - log["rank"]
    score = weight.groupby(log["item"], sort=False).sum().reindex(items["item"], fill_value=0)
    return score.groupby(items["label"].to_numpy()).sum(), gini(score)


def against_peers(log: pd.DataFrame, items: pd.DataFrame) -> Iterator[Figure]:
    """Time each peer's part of the job, on data that is already in the form that it takes."""
    from FairRankTune import Metrics

    calls = {"`attention_scores`": attention_scores, "`audit_exposure`": audit_exposure}
    ours = {name: best_time(partial(call, log, items, by="label")) for name, call in calls.items()}

    def beside(peer: str, call: Callable[[], object]) -> Iterator[Figure]:
        seconds = best_time(call, 2)
        return (versus(name, rows_in(log), own, peer, seconds) for name, own in ours.items())

    table = log["item"].to_numpy().reshape(-1, log["rank"].max())
    wide, labels = pd.DataFrame(table.T), dict(zip(items["item"], items["label"], strict=True))
    yield from beside("FairRankTune `EXP`", lambda: Metrics.EXP(wide, labels, "MinMaxRatio"))
    if not find_spec("lenskit"):
        print("LensKit is left out: pip install --no-deps lenskit==2025.8.1", file=sys.stderr)
        return
    from lenskit.data import ItemList
    from lenskit.metrics import ExposureGini

    lists = [ItemList(item_ids=row, ordered=True) for row in table]
    metric = ExposureGini(items=len(items))

    def theirs() -> object:
        return metric.global_aggregate([metric.compute_list_data(x, None) for x in lists])

    yield from beside("LensKit `ExposureGini`", theirs)


def in_memory(log: pd.DataFrame, items: pd.DataFrame) -> Iterator[Figure]:
    large = pd.concat(copies(log, 10), ignore_index=True)
    group_scores = partial(attention_scores, by="label")
    quick = {
        "`attention_scores`": group_scores,
        "`audit_exposure`, `uncertainty=False`": scores_alone,
    }
    for rows in (log[: len(log) // 100], log, large):
        assert scores_alone(rows, items)[0].tolist() == by_hand(rows, items)[0].tolist()
        theirs = best_time(partial(by_hand, rows, items))
        goal = 1 if rows is large else None
        for name, call in quick.items():
            seconds = best_time(partial(call, rows, items))
            yield versus(name, rows_in(rows), seconds, GROUPBY, theirs, at_least=goal)
        seconds = best_time(partial(audit_exposure, rows, items, by="label"))
        yield default_audit("", rows, seconds, theirs, judged=rows is large)

    def case(name: str, rows: pd.DataFrame, table: pd.DataFrame, **options: str) -> Figure:
        seconds = best_time(partial(audit_exposure, rows, table, **{"by": "label"} | options), 2)
        baseline = best_time(lambda: by_hand(rows, table), 2) if "rank" in rows else theirs
        return default_audit(f", {name}", rows, seconds, baseline, judged=not options)

    named = [table.assign(item="v" + table["item"].astype("str")) for table in (large, items)]
    seconds, baseline = (best_time(partial(call, *named), 2) for call in (group_scores, by_hand))
    size = f"{rows_in(large)}, text ids"
    yield versus("`attention_scores`", size, seconds, GROUPBY, baseline, at_least=1)
    yield case("text ids", *named)
    del named
    yield case("rows in random order", large.sample(frac=1, random_state=SEED), items)
    unranked = large.drop(columns="rank")
    yield case("scores without ranks, against a groupby that has the ranks", unranked, items)
    unranked = unranked.sample(frac=1, random_state=SEED)
    calls = (partial(audit_exposure, by="label"), ranked_by_hand)
    seconds, baseline = (best_time(partial(call, unranked, items), 1) for call in calls)
    name = "`audit_exposure`, scores without ranks, in random order"
    yield versus(name, rows_in(large), seconds, "pandas rank and groupby", baseline)
    del unranked
    yield case("`owner=`", large, items.assign(artist=items["item"] // 8), owner="artist")
    several = items.assign(tags=items["label"] + "|" + items["region"])
    yield case("`split=`", large, several, by="tags", split="|")
    yield case("`per=` 30 days", large.assign(day=large["query"] % 30), items, per="day")


def default_audit(
    case: str, log: pd.DataFrame, seconds: float, groupby: float, *, judged: bool
) -> Figure:
    figure = versus(f"`audit_exposure`{case}", rows_in(log), seconds, GROUPBY, groupby)
    if judged:
        figure.target, figure.met = "at most 10× as long", seconds <= 10 * groupby
    return figure


def large_catalogues() -> Iterator[Figure]:
    """The log grows with the catalogue: two rows for each item."""
    times = []
    for size in (sized(1_000_000), sized(5_000_000)):
        rng, row = np.random.default_rng(SEED), np.arange(2 * size)
        shown = (size * rng.random(len(row)) ** 2).astype(int)
        log = pd.DataFrame({"query": row // 10, "item": shown, "rank": row % 10 + 1})
        items = pd.DataFrame({"item": np.arange(size), "label": rng.choice(["a", "b"], size)})
        times.append(best_time(partial(audit_exposure, log, items, by="label"), 3))
        figure = Figure("`audit_exposure`", f"{size:,} items, {rows_in(log)}", times[-1])
        if len(times) > 1:
            figure.result = f"{times[1] / times[0]:.1f}× the time for a fifth"
            figure.target, figure.met = "at most 6×", times[1] <= 6 * times[0]
        yield figure


def commands(log: pd.DataFrame, items: pd.DataFrame) -> Iterator[Figure]:
    """Whole processes, beside a script that reads the file and sums the scores."""
    folder = resource("data/cooltube")
    files = [folder / "log.csv", "--items", folder / "artists.csv", "--by", "gender"]
    pandas, _ = python("import pandas", 3)
    seconds, peak = process([HEM, "exposure", *files], 3)
    figure = versus("`hem exposure`", "50 rows", seconds, "`import pandas`", pandas, peak_mb=peak)
    figure.target, figure.met = "at most 3× as long", seconds <= 3 * pandas
    yield figure

    pace = 0.0  # Seconds for a million rows of the Parquet file before.
    for kind, number in (
        ("csv", 1),
        ("jsonl", 1),
        ("parquet", 1),
        ("parquet", 10),
        ("parquet", 100),
    ):
        with tempfile.TemporaryDirectory() as scratch:
            path, catalogue = Path(scratch, f"log.{kind}"), Path(scratch, "items.csv")
            items.to_csv(catalogue, index=False)
            read = save(log, path, number)
            seconds, peak = process([HEM, "exposure", path, "--items", catalogue, "--by", "label"])
            size = f"{number * len(log):,} rows"
            figure = Figure(f"`hem exposure` on {path.suffix}", size, seconds, peak_mb=peak)
            if number <= 10:
                script = (
                    f"import pandas as pd; d = {read}; (11 - d['rank']).groupby(d['item']).sum()"
                )
                figure.baseline, figure.baseline_seconds = GROUPBY, python(script)[0]
            else:
                figure.result = f"{seconds / number:.2f} s for a million rows, against {pace:.2f}"
                figure.target = "2 GB; linear in the rows, to within 25%"
                figure.met = peak <= 2000 and seconds / number <= 1.25 * pace
            pace = seconds / number
        yield figure


def save(log: pd.DataFrame, path: Path, number: int) -> str:
    """Write a log, and return the fastest call of pandas that reads it."""
    if path.suffix == ".csv":
        log.to_csv(path, index=False)
        return f"pd.read_csv({str(path)!r}, engine='pyarrow', usecols=['item', 'rank'])"
    if path.suffix == ".jsonl":
        log.to_json(path, orient="records", lines=True)
        return f"pd.read_json({str(path)!r}, lines=True, engine='pyarrow')"
    with pq.ParquetWriter(path, pa.table(log).schema) as writer:
        for copy in copies(log, number):
            writer.write_table(pa.table(copy))
    return f"pd.read_parquet({str(path)!r}, columns=['item', 'rank'])"


def plain(seed: int) -> bool | None:
    return audit_exposure(*simulate_log(300, random_state=seed), by="label", owner="").unfair


def with_owners(seed: int, owner: str | None = "artist") -> bool | None:
    log, items = simulate_log(300, items=320, owners=40, random_state=seed)
    try:
        return audit_exposure(log, items, by="label", owner=owner).unfair
    except InputError:  # The question about the owner is no verdict.
        return False


def with_genres(seed: int) -> bool | None:
    log, items = simulate_log(300, random_state=seed)
    rng = np.random.default_rng([seed, 1])
    genres = [rng.choice(8, size, replace=False) for size in rng.integers(1, 4, len(items))]
    return audit_exposure(log, items.assign(genres=genres), by="genres", owner="").unfair


def finds(seed: int, penalty: float) -> bool:
    audit = audit_exposure(*simulate_log(300, penalty=penalty, random_state=seed), by="label")
    return audit.groups["verdict"].iloc[1] == "too little"


def calibration(logs: int) -> Iterator[Figure]:
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        yield from error_rates(pool, logs)


def error_rates(pool: Executor, logs: int) -> Iterator[Figure]:
    def rate(trial: Callable[[int], bool | None], number: int) -> float:
        return float(np.mean(list(pool.map(trial, range(SEED, SEED + number), chunksize=10))))

    worlds = {
        "300 items": plain,
        "40 artists of 8 songs, with `owner=`": with_owners,
        "40 artists of 8 songs, undeclared": partial(with_owners, owner=None),
        "300 items in 1 to 3 of 8 genres": with_genres,
    }
    for name, trial in worlds.items():
        alarms = rate(trial, logs)
        yield Figure(
            "Exposure audits that report unfairness where there is none",
            f"{logs:,} logs of {name}",
            result=f"{alarms:.1%}",
            target="at most 7%",
            met=alarms <= 0.07,
        )
    for penalty in (0.4, 0.8):
        yield Figure(
            f"Exposure audits that find a penalty of {penalty} standard deviations of appeal",
            f"{max(logs // 10, 1):,} logs of 300 items",
            result=f"{rate(partial(finds, penalty=penalty), max(logs // 10, 1)):.0%}",
        )
