"""One notebook over a grid of parameters, gathered into one table and one plot."""

from fnmatch import fnmatchcase
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, ConfigDict

from hem.book.edition import notebook_path
from hem.book.parameters import check_parameters
from hem.book.results import flatten
from hem.book.running import Progress, Run, parameters_of, run_all
from hem.book.tidying import records_of
from hem.errors import InputError, did_you_mean
from hem.io.publishing import publishing
from hem.io.settings import Names, read_settings
from hem.io.tables import first_few
from hem.io.writing import write_table
from hem.plots.study import MAX_PANELS, plot_study
from hem.reports.page import write_page

MAX_RUNS = 500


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
    vary and the results that the plot shows.
    """
    study = read_settings(path, Study)
    notebook = notebook_path(study.notebook)
    settings = _settings(study, parameters_of(notebook), path)
    varied = [name for name, values in study.grid.items() if len(values) > 1] or [*study.grid][:1]
    runs = [
        Run(", ".join(f"{name} {setting[name]}" for name in varied), notebook, setting)
        for setting in settings
    ]
    with publishing(out, expected=["study.csv", "study.html"]) as draft:
        progress(f"Running {study.notebook} {len(runs)} times")
        records = [records_of(executed) for executed in run_all(runs, progress)]
        found = pd.DataFrame([dict(flatten(r["estimated"] | r["exact"])) for r in records])
        if found.empty:
            raise InputError(f"{study.notebook} recorded nothing. {records[0].get('stopped', '')}")
        found = found.drop(columns=list(study.grid), errors="ignore")
        found = found[_chosen(list(found), study.results, path)]
        numbers = found.select_dtypes("number")
        changing = numbers.loc[:, numbers.nunique() > 1]
        shown = list(numbers if study.results or changing.empty else changing)[:MAX_PANELS]
        table = pd.DataFrame(settings).join(found)
        write_table(table, draft / "study.csv")
        write_page(
            draft / "study.html",
            "study.html",
            title=f"A study of the chapter “{study.notebook}”",
            simulated=any(s.get("dataset", "simulated").startswith("simulated") for s in settings),
            plot=plot_study(table, parameters=varied, results=shown) if shown else None,
            rows=table[[*study.grid, *(shown or found)]],
        )
    return table, [*varied, *shown]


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
