"""Attention scores, the audit and re-ranking, beside LensKit, FairRankTune and plain pandas.

All logs are simulated, with lists of ten unless a row says otherwise.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from joblib import Parallel, delayed

from benchmarks.harness import HEM, Figure, best_time, process, python, versus
from hem import attention_scores, audit_exposure, gini, rerank
from hem.datasets.simulated_log import simulate_log
from hem.io.resources import resource

SEED = 2718
ITEMS = 10_000


def run(queries: int = 100_000, logs: int = 1000) -> Iterator[Figure]:
    """Yield the figures, for a usual log of `queries` lists."""
    log, items = simulate_log(queries, items=ITEMS, penalty=0.4, random_state=SEED)
    yield from small_file()
    yield from scores(log, items)
    yield from on_disk(log, items)
    yield from gaps_closed(queries // 10)
    yield from against_detconstsort(queries // 10)
    yield from calibration(logs)


def lists_in(log: pd.DataFrame) -> str:
    return f"{log['query'].nunique():,} queries"


def copies(log: pd.DataFrame, number: int) -> Iterator[pd.DataFrame]:
    """Yield a log again and again, with new query ids."""
    step = log["query"].max() + 1
    return (log.assign(query=log["query"] + turn * step) for turn in range(number))


def small_file() -> Iterator[Figure]:
    folder = resource("data/cooltube")
    files = [folder / "log.csv", "--items", folder / "artists.csv", "--by", "gender"]
    pandas, _ = python("import pandas", 5)
    seconds, peak = process([HEM, "exposure", *files], 5)
    figure = versus(
        "`hem exposure`", "10 queries", seconds, "`import pandas`", pandas, peak_mb=peak
    )
    figure.target, figure.met = "at most 3× as long", seconds <= 3 * pandas
    yield figure
    with tempfile.TemporaryDirectory() as out:
        seconds, peak = process([HEM, "rerank", *files, "-o", Path(out, "new.csv")], 2)
    yield versus("`hem rerank`", "10 queries", seconds, "`import pandas`", pandas, peak_mb=peak)


def ours(log: pd.DataFrame, items: pd.DataFrame) -> tuple[pd.Series, float]:
    audit = audit_exposure(log, items, by="label", uncertainty=False)
    return audit.groups["score"], audit.inequality["gini"]


def by_hand(log: pd.DataFrame, items: pd.DataFrame) -> tuple[pd.Series, float]:
    weight = log["rank"].max() + 1 - log["rank"]
    score = weight.groupby(log["item"], sort=False).sum().reindex(items["item"], fill_value=0)
    return score.groupby(items["label"].to_numpy()).sum(), gini(score)


def scores(log: pd.DataFrame, items: pd.DataFrame) -> Iterator[Figure]:
    feature = "Scores, group exposure and Gini"
    seconds = best_time(lambda: ours(log, items))
    for peer, theirs in peer_times(log, items):
        yield versus(feature, lists_in(log), seconds, peer, theirs, at_least=50)

    large = pd.concat(copies(log, 10), ignore_index=True)
    named = [table.assign(item="v" + table["item"].astype("str")) for table in (large, items)]
    cases = [(log[: len(log) // 100], items, ""), (log, items, ""), (large, items, "")]
    for rows, catalogue, kind in [*cases, (*named, ", text ids")]:
        assert ours(rows, catalogue)[0].tolist() == by_hand(rows, catalogue)[0].tolist()
        mine, theirs = (
            best_time(lambda f=f, rows=rows, catalogue=catalogue: f(rows, catalogue))
            for f in (ours, by_hand)
        )
        goal = 1 if len(rows) == len(large) else None
        yield versus(feature, lists_in(rows) + kind, mine, "pandas groupby", theirs, at_least=goal)
    for rows, _, _ in cases:
        repeats = 1 if rows is large else 2
        seconds = best_time(lambda rows=rows: audit_exposure(rows, items, by="label"), repeats)
        yield Figure("`audit_exposure`: intervals, NDKL and the test too", lists_in(rows), seconds)


def peer_times(log: pd.DataFrame, items: pd.DataFrame) -> Iterator[tuple[str, float]]:
    """Time each peer's part of the job, on data that is already in the form that it takes."""
    from FairRankTune import Metrics

    table = log["item"].to_numpy().reshape(-1, log["rank"].max())
    wide, labels = pd.DataFrame(table.T), dict(zip(items["item"], items["label"], strict=True))
    yield "FairRankTune `EXP`", best_time(lambda: Metrics.EXP(wide, labels, "MinMaxRatio"), 1)
    if not find_spec("lenskit"):
        print("LensKit is left out: pip install --no-deps lenskit==2025.8.1", file=sys.stderr)
        return
    from lenskit.data import ItemList
    from lenskit.metrics import ExposureGini

    lists = [ItemList(item_ids=row, ordered=True) for row in table]
    metric = ExposureGini(items=len(items))
    yield (
        "LensKit `ExposureGini`",
        best_time(
            lambda: metric.global_aggregate([metric.compute_list_data(x, None) for x in lists]), 1
        ),
    )


def on_disk(log: pd.DataFrame, items: pd.DataFrame, times: tuple = (10, 100)) -> Iterator[Figure]:
    """Audit Parquet files that hold the log ten and a hundred times."""
    per_row = []
    for number in times:
        with tempfile.TemporaryDirectory() as folder:
            path, catalogue = Path(folder, "log.parquet"), Path(folder, "items.csv")
            items.to_csv(catalogue, index=False)
            rows = log.drop(columns="relevance")
            with pq.ParquetWriter(path, pa.table(rows).schema) as writer:
                for copy in copies(rows, number):
                    writer.write_table(pa.table(copy))
            seconds, peak = process([HEM, "exposure", path, "--items", catalogue, "--by", "label"])
        per_row.append(seconds / (number * len(log)))
        yield Figure(
            "`hem exposure` on Parquet, with intervals",
            f"{number * len(log):,} rows",
            seconds,
            peak_mb=peak,
            result=f"{1e6 * per_row[-1]:.2f} s for a million rows",
            target="2 GB; linear in the rows, to within 25%",
            met=peak <= 2000 and per_row[-1] <= 1.25 * per_row[0],
        )


def gaps_closed(queries: int) -> Iterator[Figure]:
    cases = {
        "two groups": ((0.6, 0.4), ["label"]),
        "three groups": ((0.5, 0.3, 0.2), ["label"]),
        "two attributes": ((0.6, 0.4), ["label", "region"]),
    }
    rerank(*simulate_log(10), by="label", details=True)  # Compiles, or loads what was compiled.
    for name, (shares, by) in cases.items():
        log, items = simulate_log(queries, shares=shares, penalty=0.4, random_state=SEED)
        for rows, kind, goal in ((log, "", 0.99), (log.iloc[:, :3], ", ranks only", 0.9)):
            start = time.perf_counter()
            result = rerank(rows, items, by=by, details=True)
            seconds, closed = time.perf_counter() - start, 1 - result.gap_after / result.gap_before
            yield Figure(
                f"`rerank`, {name}{kind}",
                lists_in(log),
                seconds,
                result=f"{closed:.2%} of a {100 * result.gap_before:.1f}-point gap removed; "
                f"{result.ndcg_kept:.2%} of NDCG kept",
                target=f"{goal:.0%} removed",
                met=closed >= goal,
            )
    log, items = simulate_log(10 * queries, penalty=0.4, random_state=SEED)
    yield Figure(
        "`rerank`, two groups",
        lists_in(log),
        best_time(lambda: rerank(log, items, by="label", details=True), 1),
    )


def against_detconstsort(queries: int, candidates: int = 30, top: int = 10) -> Iterator[Figure]:
    """Choose from longer lists. Our target is the shares that DetConstSort ends up with."""
    from FairRankTune.Rankers import DETCONSTSORT

    log, items = simulate_log(queries, length=candidates, penalty=0.4, random_state=SEED)
    ids, relevance = (log[name].to_numpy().reshape(queries, -1) for name in ("item", "relevance"))
    labels = dict(zip(items["item"], items["label"], strict=True))
    fair = items["label"].value_counts(normalize=True).to_dict()
    frames = [(pd.DataFrame(a), pd.DataFrame(b)) for a, b in zip(ids, relevance, strict=True)]
    start = time.perf_counter()
    lists = [DETCONSTSORT(ranking, labels, gains, fair, top) for ranking, gains in frames]
    their_seconds = time.perf_counter() - start

    discount = 1 / np.log2(np.arange(top) + 2)
    gains = np.array([gain.to_numpy().ravel() for *_, gain in lists])
    their_ndcg = np.mean(gains @ discount / (relevance[:, :top] @ discount))
    shown = pd.DataFrame({"items": [ranking.to_numpy().ravel() for ranking, *_ in lists]})
    totals = attention_scores(shown, items, by="label")
    share = totals["b"] / totals.sum()

    def mine(target: float):
        return rerank(log, items, by="label", top=top, target={"b": target}, details=True)

    equal = mine(share).ndcg_after
    size = f"{queries:,} queries, {top} of {candidates}"
    peer = "FairRankTune `DETCONSTSORT`"
    yield versus("`rerank`", size, best_time(lambda: mine(share)), peer, their_seconds, at_least=10)
    yield Figure(
        "`rerank`, NDCG at the gap that DetConstSort leaves",
        size,
        result=f"{equal:.4f} against {their_ndcg:.4f}, at {100 * abs(share - fair['b']):.1f} "
        f"points; {mine(fair['b']).ndcg_after:.4f} with no gap",
        target="no lower",
        met=bool(equal >= their_ndcg),
    )


def alarm(seed: int, penalty: float) -> bool:
    """Whether the audit reports anything or, with a penalty, reports the group that has it."""
    audit = audit_exposure(*simulate_log(300, penalty=penalty, random_state=seed), by="label")
    return audit.groups["verdict"].iloc[1] == "too little" if penalty else bool(audit.unfair)


def calibration(logs: int) -> Iterator[Figure]:
    def alarms(number: int, penalty: float) -> float:
        jobs = (delayed(alarm)(seed, penalty) for seed in range(SEED, SEED + number))
        return float(np.mean(Parallel(n_jobs=-1)(jobs)))

    rate = alarms(logs, 0)
    yield Figure(
        "Exposure audits that report unfairness where there is none",
        f"{logs:,} logs of 300 items",
        result=f"{rate:.1%}",
        target="at most 7%",
        met=rate <= 0.07,
    )
    for penalty in (0.4, 0.8):
        yield Figure(
            f"Exposure audits that find a penalty of {penalty} standard deviations of appeal",
            f"{logs // 20:,} logs of 300 items",
            result=f"{alarms(logs // 20, penalty):.0%}",
        )
