"""Runs the benchmark modules, each in a process of its own, and writes docs/performance.md."""

import importlib
import json
import os
import platform
import re
import subprocess
import sys
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import Figure

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "_build" / "benchmarks"
SECTIONS = {
    "ratings": "Auditing ratings",
    "exposure": "Auditing exposure",
    "reranking": "Re-ranking",
    "models": "ParityClassifier",
    "network": "The HEM loss and network",
    "metric": "Scoring",
    "readers": "Reading files",
    "folders": "Dataset folders",
    "editions": "Start-up and editions",
}
INTRODUCTION = """# Performance

`make bench` measures all of this and writes this page. Each baseline ran beside ours, in the same
run. A short time is the best of a few tries, and a long one a single try. A row that names a
command times the whole process. "Ratio" is the baseline's time over ours, and "Peak" the memory
of a whole process. Inputs are generated unless a row names a dataset.

Machine: {machine}.
"""


def measure(name: str) -> None:
    figures = []
    for figure in importlib.import_module(f"benchmarks.{name}").run():
        print(row(figure), flush=True)
        figures.append(asdict(figure))
    if not os.environ.get("BENCH_SMOKE"):
        (RESULTS / f"{name}.json").write_text(json.dumps(figures, default=bool))


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def row(figure: Figure) -> str:
    ours = [duration(figure.seconds), figure.result]
    baseline = [figure.baseline, duration(figure.baseline_seconds)]
    ratio = figure.seconds and figure.baseline_seconds and figure.baseline_seconds / figure.seconds
    verdict = {None: "", True: "met", False: "**missed**"}[figure.met]
    cells = [
        figure.feature,
        figure.size,
        "; ".join(filter(None, ours)),
        ": ".join(filter(None, baseline)),
        f"{ratio:,.{0 if ratio >= 10 else 1 if ratio >= 1 else 2}f}×" if ratio else "",
        f"{figure.peak_mb:,.0f} MB" if figure.peak_mb else "",
        ": ".join(filter(None, [figure.target, verdict])),
    ]
    return f"| {' | '.join(cells)} |"


def machine() -> str:
    about = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", about.read_text()) if about.exists() else None
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "pandas", "torch"))
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{platform.system()}; Python {platform.python_version()}, {libraries}"
    )


def page() -> str:
    lines = [INTRODUCTION.format(machine=machine())]
    for name, title in SECTIONS.items():
        lines += [f"## {title}\n", "| What | Input | Ours | Baseline | Ratio | Peak | Target |"]
        lines.append("|---" * 7 + "|")
        lines += [
            row(Figure(**found)) for found in json.loads((RESULTS / f"{name}.json").read_text())
        ]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    RESULTS.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or SECTIONS:
        code = f"from benchmarks.__main__ import measure; measure({name!r})"
        subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
    if all((RESULTS / f"{name}.json").exists() for name in SECTIONS):
        (ROOT / "docs" / "performance.md").write_text(page(), encoding="utf-8")
