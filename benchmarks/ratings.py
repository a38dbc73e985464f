"""The audit of ratings, beside fairlearn's MetricFrame, and how often it is right."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from fairlearn.metrics import MetricFrame, selection_rate

import hem
from benchmarks.harness import HEM, Figure, best_time, process, python, versus
from hem.studies.calibration import GAP, N_TALKS, calibration
from hem.studies.cohort import labels_of

RESAMPLES = 1000


def generated(rows: int) -> pd.DataFrame:
    talks = hem.simulate_talks(rows, random_state=rows)
    return labels_of(talks).join(talks.table[["gender", "race", "speaker", "true_quality"]])


def beside_fairlearn(rows: int) -> Figure:
    table = generated(rows)
    options = {"outcomes": "fascinating", "groups": "gender", "n_resamples": RESAMPLES}
    ours = best_time(lambda: hem.audit_ratings(table, **options), 7)
    theirs = best_time(
        lambda: MetricFrame(
            metrics=selection_rate,
            y_true=table["fascinating"],
            y_pred=table["fascinating"],
            sensitive_features=table["gender"],
            n_boot=RESAMPLES,
            ci_quantiles=[0.025, 0.975],
            random_state=0,
        ),
        1,
    )
    size = f"{rows:,} rows, {RESAMPLES:,} resamples"
    return versus("`audit_ratings`", size, ours, "`MetricFrame`", theirs, at_least=200)


def command(folder: Path) -> Iterator[Figure]:
    pandas, _ = python("import pandas", 5)
    for rows in (200, 20_000, 200_000):
        generated(rows).to_csv(path := folder / f"{rows}.csv")
        line = [HEM, "audit", path, "--outcome", "fascinating", "--group", "gender"]
        seconds, peak = process(line, 3)
        limit = 1 / 3 if rows == 200 else None
        size = f"{rows:,} rows"
        yield versus(
            "`hem audit`", size, seconds, "`import pandas`", pandas, at_least=limit, peak_mb=peak
        )
        everything = ["--outcome", "ok", "--group", "race", "--intersections"]
        everything += ["--quality", "true_quality", "--report", folder / "report.html"]
        seconds, peak = process([*line, *everything])
        yield Figure(
            "`hem audit`, adjusted, with intersections and a report", size, seconds, peak_mb=peak
        )


def reliability(runs: int = 1000) -> Iterator[Figure]:
    rates, size = calibration(runs), f"{runs:,} simulations of {N_TALKS:,} talks"
    for name, feature, target, low, high in (
        ("coverage", "95% intervals that hold the planted gap", "92 to 98%", 0.92, 0.98),
        ("false_alarms", "Audits that report any gap where there is none", "7% or less", 0, 0.07),
        ("power", f"Gaps of {GAP} that are found", "90% or more", 0.9, 1),
    ):
        met = bool(low <= rates[name] <= high)
        yield Figure(feature, size, result=f"{rates[name]:.1%}", target=target, met=met)


def run() -> Iterator[Figure]:
    yield from map(beside_fairlearn, (200, 2000, 20_000))
    with tempfile.TemporaryDirectory() as folder:
        yield from command(Path(folder))
    yield from reliability()
