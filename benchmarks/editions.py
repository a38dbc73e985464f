"""Start-up, single notebooks and whole editions, each as a whole process with an empty cache."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.folders import interviews, podcasts
from benchmarks.harness import HEM, Figure, process, python
from hem.io.resources import resource

BIN = Path(sys.executable).parent


def start_up() -> Iterator[Figure]:
    pandas, _ = python("import pandas", 5)
    timings = {"`import hem`": python("import hem", 5), "`hem --help`": process([HEM, "--help"], 5)}
    for feature, (seconds, peak) in timings.items():
        target = {"target": "the baseline plus 0.2 s", "met": seconds <= pandas + 0.2}
        yield Figure(feature, "", seconds, "`import pandas`", pandas, peak, **target)


def cold(feature: str, size: str, command: list, minutes: int | None = None) -> Figure:
    seconds, peak = process(command, cold=True)
    figure = Figure(feature, size, seconds, peak_mb=peak)
    if minutes:
        figure.target, figure.met = f"under {minutes} minutes", seconds < 60 * minutes
    return figure


def run() -> Iterator[Figure]:
    yield from start_up()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        notebook = [BIN / "papermill", resource("notebooks/bias.ipynb"), work / "out.ipynb"]
        yield cold("`papermill`, the chapter on gaps", "800 talks", notebook)
        book = [HEM, "book", "--out", work / "edition", "--dataset"]
        yield cold("`hem book`", "simulated, 800 talks", [*book, "simulated"], 3)
        folders = {
            "60 interviews, ratings only": interviews(work / "interviews", seed=7),
            "300 podcasts with captions": podcasts(work / "podcasts", seed=7),
        }
        for size, folder in folders.items():
            yield cold("`hem book`", size, [*book, folder])
        kept = [HEM, "book", "--out", resource("_build/edition"), "--dataset", "ted"]
        yield cold("`hem book`, effort `full`", "TED", [*kept, "-p", "effort", "full"], 40)
        site = [BIN / "jupyter-book", "build", resource("book"), "--all", "--path-output", work]
        yield cold("`jupyter-book build book`", "TED", site)
