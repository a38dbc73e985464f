"""One notebook over a grid of parameters, gathered into one table and one plot."""

from fnmatch import fnmatchcase
from inspect import signature
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from pydantic import BaseModel, ConfigDict

from hem.book.edition import notebook_path
from hem.book.parameters import check_parameters
from hem.book.results import flatten
from hem.book.running import Progress, Run, parameters_of, run_all
from hem.book.tidying import records_of
from hem.datasets.simulated import simulate_talks
from hem.errors import InputError, did_you_mean
from hem.io.publishing import publishing
from hem.io.settings import Names, read_settings
from hem.io.writing import write_table
from hem.plots.study import plot_study
from hem.reports.page import write_page
from hem.wording import first_few

MAX_RUNS = 500
MAX_PLOTS = 60
MAX_PRINTED = 8
PLANTED_GAP = signature(simulate_talks).parameters["gender_bias"].default


class Study(BaseModel):
    """The content of a grid file."""

    model_config = ConfigDict(extra="forbid")

    notebook: str
    grid: dict[str, Names]
    results: Names = []


def run_study(
    path: Path, out: Path, *, progress: Progress = lambda _: None
) -> tuple[pd.DataFrame, list[str]]:
    """Run the grid that a YAML file describes, and write `study.csv` and `study.html` into `out`.

    Returns
    -------
    The table, with a row for each run, and the names of its main columns: the parameters that
    vary and the results that were asked for, or else the first that change.
    """
    study = read_settings(path, Study)
    notebook = notebook_path(study.notebook)
    settings = _settings(study, parameters_of(notebook), path)
    varied = [name for name, values in study.grid.items() if len(values) > 1] or [*study.grid][:1]
    runs = [
        Run(", ".join(f"{name} {setting[name]}" for name in varied), notebook, setting)
        for setting in settings
    ]
    with publishing(out, owner="study", expected=["study.csv", "study.html"]) as draft:
        progress(f"Running {study.notebook} {len(runs)} times")
        records = [records_of(executed) for executed in run_all(runs, progress)]
        found = pd.DataFrame([dict(flatten(r["estimated"] | r["exact"])) for r in records])
        if found.empty:
            raise InputError(f"{study.notebook} recorded nothing. {records[0].get('stopped', '')}")
        found = found.drop(columns=list(study.grid), errors="ignore")
        chosen = _chosen(list(found), study.results, path)
        grid = pd.DataFrame(settings)
        table = grid.join(found[chosen])
        write_table(table, draft / "study.csv")
        companions = _companions(list(found))
        beside = {name for result in chosen for name in companions.get(result, {}).values()}
        numbers = found[[name for name in chosen if name not in beside]].select_dtypes("number")
        # What changes comes first, and of that what has an interval.
        drawn = sorted(numbers, key=lambda n: (numbers[n].nunique() < 2, n not in companions))
        shown = {name: {"value": name, **companions.get(name, {})} for name in drawn[:MAX_PLOTS]}
        write_page(
            draft / "study.html",
            "study.html",
            title=f"A study of the chapter “{study.notebook}”",
            simulated=any(s.get("dataset", "simulated").startswith("simulated") for s in settings),
            results=(_section(grid[varied], found, columns) for columns in shown.values()),
            more=len(drawn) - len(shown),
        )
    main = chosen if study.results else list(shown)[:MAX_PRINTED]
    return table, [*varied, *main]


def _companions(names: list[str]) -> dict[str, dict[str, str]]:
    """Return the names of each result's `low`, `high` and `verdict`, where it has an interval.

    That of `a.gap` is `a.gap_low` to `a.gap_high`, or else `a.low` to `a.high` right after it.
    """
    found, known = {}, set(names)
    for name, following in zip(names, [*names[1:], ""], strict=True):
        row = name[: name.rfind(".") + 1]
        stem = row if following == f"{row}low" else f"{name}_"
        if {f"{stem}low", f"{stem}high"} <= known:
            parts = {part: f"{stem}{part}" for part in ("low", "high", "verdict")}
            found[name] = {part: column for part, column in parts.items() if column in known}
    return found


def _section(
    grid: pd.DataFrame, found: pd.DataFrame, columns: dict[str, str]
) -> tuple[str, Axes, pd.DataFrame]:
    """Return a result's name, plot and table, against the first column of the grid."""
    across, *others = grid
    x = grid[across]
    if across == "dataset" and x.str.fullmatch(r"simulated(:.*)?").all():
        across, x = "planted gap", x.map(lambda name: float(name[10:] or PLANTED_GAP))
    values = pd.DataFrame({part: found[column] for part, column in columns.items()})
    lines = [", ".join(f"{name} {grid[name][run]}" for name in others) for run in grid.index]
    ax = plot_study(values.assign(x=x, line=lines), across=across)
    ax.set_ylabel(columns["value"].rpartition(".")[2])
    return columns["value"], ax, grid.join(values)


def _settings(study: Study, taken: list[str], path: Path) -> list[dict[str, Any]]:
    for name in study.grid:
        if name not in taken:
            raise InputError(
                f'{path}: the chapter "{study.notebook}" has no parameter "{name}". '
                f"Its parameters are: {', '.join(taken)}.{did_you_mean(name, taken)}"
            )
    if not 0 < (size := prod(map(len, study.grid.values()))) <= MAX_RUNS:
        raise InputError(f"{path} asks for {size:,} runs. A study has 1 to {MAX_RUNS}.")
    return [
        check_parameters(dict(zip(study.grid, values, strict=True)))
        for values in product(*study.grid.values())
    ]


def _chosen(recorded: list[str], patterns: list[str], path: Path) -> list[str]:
    chosen: list[str] = []
    for pattern in patterns or ["*"]:
        matches = [name for name in recorded if name == pattern or fnmatchcase(name, pattern)]
        if not matches:
            raise InputError(
                f'{path}: no result is called "{pattern}". The results are: '
                f"{first_few(recorded, 12)}.{did_you_mean(pattern, recorded)}"
            )
        chosen += matches
    return list(dict.fromkeys(chosen))
