"""A whole edition: every chapter run on one dataset, its results and its site."""

import json
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from hem.book.chapter import md
from hem.book.parameters import check_parameters
from hem.book.results import FORMAT, notebooks_digest
from hem.book.running import Progress, Run, parameters_of, run_all
from hem.book.site import OPENING, build_site, chapter_names
from hem.book.tidying import records_of, tidy
from hem.datasets.talks import Talks
from hem.errors import InputError, did_you_mean
from hem.io.publishing import publishing
from hem.io.resources import resource
from hem.studies.cohort import load_cohort

_SLOWEST = ("frontier", "verbal", "claims", "prediction")
"""These start first, in an order that keeps two kernels from computing the same result at once."""
_SUMMARIES = (OPENING, "conclusion")
"""These run last, when the results that they share with other chapters are in the cache."""


def notebook_path(name: str) -> Path:
    """Return the notebook of a chapter."""
    if name not in (names := chapter_names()):
        choices = f"The chapters are: {', '.join(names)}.{did_you_mean(name, names)}"
        raise InputError(f'There is no chapter "{name}". {choices}')
    return resource("notebooks") / f"{name}.ipynb"


def build_edition(
    out: Path,
    parameters: Mapping[str, Any],
    *,
    only: Sequence[str] = (),
    strict: bool = False,
    progress: Progress = lambda _: None,
) -> Path:
    """Write `html/`, `notebooks/` and `results.json` into `out`, and return the opening page.

    A failure leaves an earlier edition there whole.

    Parameters
    ----------
    parameters
        For the notebooks. Each takes those that it has.
    only
        Run just these chapters.
    strict
        Treat Sphinx's warnings as errors.
    """
    given = check_parameters({"dataset": "simulated", "seed": 0, "effort": "quick", **parameters})
    for name in only:
        notebook_path(name)
    with publishing(out, expected=["results.json", "html/index.html"]) as draft:
        progress("Loading the data")
        # Here, bad input is refused early, and the chapters find the metrics in the cache.
        talks = load_cohort(given["dataset"], given["seed"], given.get("vectors", ""))
        names = [name for name in chapter_names() if name in (only or _chapters_for(talks, given))]
        progress(f"Running {len(names)} chapters")
        notebooks = _run(names, given, progress)
        records = {name: records_of(notebooks[name]) for name in names}
        (draft / "notebooks").mkdir()
        for name in names:
            tidy(notebooks[name], ted=talks.kind == "ted")
        if OPENING in names:
            _complete_opening(notebooks, records, talks)
        for name in names:
            nbformat.write(notebooks[name], draft / "notebooks" / f"{name}.ipynb")
        results = {
            "format": FORMAT,
            "title": talks.title,
            "simulated": talks.kind == "simulated",
            "parameters": given,
            "notebooks": notebooks_digest(),
            "chapters": records,
        }
        text = json.dumps(results, indent=1, ensure_ascii=False, allow_nan=False)
        (draft / "results.json").write_text(text + "\n", encoding="utf-8")

        progress("Building the site")
        with tempfile.TemporaryDirectory() as work:
            whole = talks.kind != "folder" and not only
            html, warnings = build_site(draft / "notebooks", talks, Path(work), whole=whole)
            if warnings and strict:
                raise InputError(f"The site has warnings:\n{warnings}")
            if warnings and not only:  # A selection's links to other chapters lead nowhere.
                progress(warnings)
            shutil.move(html, draft / "html")
    return out / "html" / "index.html"


def _chapters_for(talks: Talks, parameters: Mapping[str, Any]) -> set[str]:
    if talks.kind != "folder":
        return set(chapter_names())
    return set(chapter_names()) - {"related"} - (set() if parameters.get("log") else {"cooltube"})


def _run(
    names: Sequence[str], parameters: Mapping[str, Any], progress: Progress
) -> dict[str, NotebookNode]:
    def run(name: str) -> Run:
        taken = parameters_of(notebook_path(name))
        own = {key: value for key, value in parameters.items() if key in taken}
        return Run(f'Chapter "{name}"', notebook_path(name), own)

    notebooks: dict[str, NotebookNode] = {}
    slowest_first = [name for name in dict.fromkeys([*_SLOWEST, *names]) if name in names]
    for last in (False, True):
        wave = [name for name in slowest_first if (name in _SUMMARIES) == last]
        notebooks |= zip(wave, run_all([run(name) for name in wave], progress), strict=True)
    return notebooks


def _complete_opening(
    notebooks: Mapping[str, NotebookNode], records: Mapping[str, Any], talks: Talks
) -> None:
    """Fill in the opening page's cells that are tagged `title` and `findings`."""
    findings = [
        f"**[{_heading(notebooks[name])}](/chapters/{name}.ipynb).** {' '.join(text.split())}"
        for name, record in records.items()
        if name not in _SUMMARIES and (text := record.get("stopped") or record.get("answer"))
    ]
    for cell in notebooks[OPENING].cells:
        tags = cell.metadata.get("tags", [])
        if "findings" in tags:
            cell.source = "\n\n".join(findings)
        if "title" in tags and talks.kind == "folder":
            cell.source = f"# {md(talks.title)}"


def _heading(notebook: NotebookNode) -> str:
    opening = next(cell for cell in notebook.cells if cell.cell_type == "markdown")
    return str(opening.source.splitlines()[0].removeprefix("# ").rstrip("?."))
