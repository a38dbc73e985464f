"""One notebook over a grid of parameters, gathered into a table and a page of plots."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from inspect import signature
from itertools import cycle, pairwise, product
from math import prod
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from papermill import inspect_notebook
from pydantic import BaseModel

from hem.book.parameters import check_parameters, notebook_path
from hem.book.running import Run, run_all
from hem.book.tidying import records_of
from hem.datasets.simulated import simulate_talks
from hem.errors import InputError, no_such
from hem.io.settings import Names, parse_settings
from hem.io.text import read_text
from hem.io.writing import publishing, write_table
from hem.plots.theme import GREY, axes_or_new, palette, themed
from hem.reports.page import write_page

MAX_RUNS, MAX_PLOTS, MAX_PRINTED = 500, 60, 8
PLANTED_GAP = signature(simulate_talks).parameters["gender_bias"].default


class Study(BaseModel, extra="forbid"):
    notebook: str
    grid: dict[str, Names]
    results: Names = []


def run_study(path: Path, out: Path) -> tuple[pd.DataFrame, list[str]]:
    """Run the grid that a YAML file describes, and write `study.csv` and `study.html` into `out`.

    Return the table, with a row for each run, and the names of its main columns.
    """
    study = parse_settings(read_text(path), Study, path)
    grid = _grid(study, path)
    varied = [name for name, values in study.grid.items() if len(values) > 1] or list(grid)[:1]
    notebook = notebook_path(study.notebook)
    runs = [Run(_label(row, varied), notebook, row) for row in grid.to_dict("records")]
    with publishing(out, owner="study", expected=["study.csv", "study.html"]) as draft:
        records = [records_of(executed) for executed in run_all(runs)]
        found = pd.DataFrame([dict(flatten(r["estimated"] | r["exact"])) for r in records])
        if found.empty:
            raise InputError(f"{study.notebook} recorded nothing. {records[0].get('stopped', '')}")
        found = found.drop(columns=list(grid), errors="ignore")
        chosen = _chosen(list(found), study.results or ["*"], path)
        table = grid.join(found[chosen])
        write_table(table, draft / "study.csv")
        estimates = _estimates(found, chosen)
        shown = {name: grid[varied].join(estimates[name]) for name in list(estimates)[:MAX_PLOTS]}
        write_page(
            draft / "study.html",
            "study.html",
            title=f"A study of the chapter “{study.notebook}”",
            simulated=any(d.startswith("simulated") for d in grid.get("dataset", ["simulated"])),
            results=((name, _plot(name, rows, varied), rows) for name, rows in shown.items()),
            more=len(estimates) - len(shown),
        )
    return table, varied + (chosen if study.results else list(shown)[:MAX_PRINTED])


def flatten(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each single value of a chapter's results under its dotted name."""
    if isinstance(value, list):
        value = _by_name(value)
    if isinstance(value, dict):
        for key, item in value.items():
            yield from flatten(item, f"{name}.{key}" if name else str(key))
    else:
        yield name, value


def _by_name(rows: list[Any]) -> dict[Any, Any]:
    """Name a table's rows by the fewest leading columns that tell them apart."""
    for length in range(1, len(rows[0]) if rows and isinstance(rows[0], dict) else 0):
        named = {}
        for row in rows:
            cells = list(row.items())
            words = [v if isinstance(v, str) else f"{key}={v}" for key, v in cells[:length]]
            named[".".join(words)] = dict(cells[length:])
        if len(named) == len(rows):
            return named
    return dict(enumerate(rows))


def _grid(study: Study, path: Path) -> pd.DataFrame:
    taken = inspect_notebook(notebook_path(study.notebook))
    for name in study.grid:
        if name not in taken:
            chapter = f'{path}: the chapter "{study.notebook}"'
            raise InputError(no_such("parameter", name, taken, chapter))
    if not 0 < (size := prod(map(len, study.grid.values()))) <= MAX_RUNS:
        raise InputError(f"{path} asks for {size:,} runs. A study has 1 to {MAX_RUNS}.")
    rows = [dict(zip(study.grid, values, strict=True)) for values in product(*study.grid.values())]
    return pd.DataFrame(map(check_parameters, rows))


def _label(row: dict[str, Any], names: list[str]) -> str:
    return ", ".join(f"{name} {row[name]}" for name in names)


def _chosen(recorded: list[str], patterns: list[str], path: Path) -> list[str]:
    chosen = []
    for pattern in patterns:
        matches = [name for name in recorded if name == pattern or fnmatchcase(name, pattern)]
        if not matches:
            raise InputError(f"{path}: {no_such('result', pattern, recorded)}")
        chosen += matches
    return list(dict.fromkeys(chosen))


def _estimates(found: pd.DataFrame, chosen: list[str]) -> dict[str, pd.DataFrame]:
    """Return each number's `value`, with any `low`, `high` and `verdict`. What changes is first.

    The interval of `a.gap` is `a.gap_low` to `a.gap_high`, or `a.low` to `a.high` right after it.
    """
    following = dict(pairwise(found))
    estimates = {}
    ends: set[str] = set()
    for name in found[chosen].select_dtypes("number"):
        row = name[: name.rfind(".") + 1]
        stem = row if following.get(name) == f"{row}low" else f"{name}_"
        parts = {stem + part: part for part in ("low", "high", "verdict") if stem + part in found}
        estimates[name] = found[[name, *parts]].rename(columns={name: "value", **parts})
        ends.update(parts)
    names = [name for name in estimates if name not in ends]
    names.sort(key=lambda name: (found[name].nunique() < 2, "low" not in estimates[name]))
    return {name: estimates[name] for name in names}


@themed()
def _plot(name: str, runs: pd.DataFrame, varied: list[str]) -> Axes:
    """Draw a result against the first parameter, with a line for each setting of the others."""
    across, *others = varied
    x = runs[across]
    if across == "dataset" and x.str.fullmatch(r"simulated(:.*)?").all():
        across, x = "planted gap", x.map(lambda text: float(text.partition(":")[2] or PLANTED_GAP))
    lines = [_label(run, others) for run in runs.to_dict("records")]
    runs = runs.assign(x=x, line=lines, verdict=runs.get("verdict")).fillna({"verdict": ""})
    colours = palette(lines)
    ax = axes_or_new(None, 2.6)
    for line, rows in runs.sort_values("x").groupby("line", sort=False):
        ax.plot(rows["x"], rows["value"], color=colours[line], label=line)
        if "low" in rows and "high" in rows:
            ax.fill_between(rows["x"], rows["low"], rows["high"], color=colours[line], alpha=0.25)
    for (verdict, rows), marker in zip(runs.groupby("verdict"), cycle("osD^vP")):
        ax.scatter(rows["x"], rows["value"], c=rows["line"].map(colours), marker=marker)
        ax.scatter([], [], c=GREY, marker=marker, label=verdict)
    if ax.get_legend_handles_labels()[1]:
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    ax.set(xlabel=across, ylabel=name.rpartition(".")[2])
    return ax
