"""A whole edition: every chapter run on one dataset, its results and its site."""

import hashlib
import json
import logging
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import nbformat
import yaml
from nbformat import NotebookNode
from papermill import inspect_notebook

from hem.book.chapter import md
from hem.book.parameters import OPENING, Parameters, chapter_names, check_parameters, notebook_path
from hem.book.running import Run, run_all
from hem.book.tidying import computed_cell, in_own_words, tidy
from hem.datasets.talks import Talks
from hem.errors import InputError
from hem.io.resources import resource
from hem.io.writing import publishing
from hem.studies.cohort import lacks, load_cohort

_log = logging.getLogger("hem")
_TURN = {"frontier": -3, "prediction": -2, "verbal": -1, "claims": 1, "conclusion": 2, OPENING: 3}
"""The slowest chapters start first. Those that find others' results in the cache start last."""
_HEADLINES = ("bias", "quality", "claims", "frontier", "related", "raters", "cooltube")
"""The opening page has a finding from each of the first five of these that the edition has."""
_SENTENCE_END = re.compile(r"(?<=[.?!]) (?=[^a-z])")
_JUPYTER_BOOK = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
_SIMULATED = "The talks in this edition are simulated. It says nothing about real people."


def build_edition(
    out: Path, parameters: Mapping[str, Any], *, only: Sequence[str] = (), strict: bool = False
) -> Path:
    """Write `html/`, `notebooks/` and `results.json` into `out`, and return the opening page.

    With `only`, the other chapters that `out` has are kept. `strict` fails on Sphinx's warnings.
    """
    given = check_parameters({"dataset": "simulated", "seed": 0, "effort": "quick", **parameters})
    runs = {name: _run_of(name, given) for name in only or chapter_names()}
    with publishing(out, owner="book", expected=["results.json", "html/index.html"]) as draft:
        notebooks, records = _kept_chapters(out, only, given)
        _log.info("Loading the data")
        # Here, bad input is refused early, and the chapters find the metrics in the cache.
        talks = load_cohort(given["dataset"], given["seed"], given.get("vectors", ""))
        if talks.kind == "folder" and not only:
            del runs["related"]
            if not given.get("log"):
                del runs["cooltube"]
        for name in list(runs):
            if reason := lacks(name, talks):
                records[name] = {"exact": {}, "estimated": {}, "stopped": md(reason)}
                del runs[name]

        _log.info("Running the chapters")
        order = sorted(runs, key=lambda name: _TURN.get(name, 0))
        for name, notebook in zip(order, run_all([runs[n] for n in order]), strict=True):
            records[name] = tidy(notebook, talks)
            notebooks[name] = notebook
        records = {name: records[name] for name in chapter_names() if name in records}
        if OPENING in notebooks:
            _complete_opening(notebooks[OPENING], records, talks)
        (draft / "notebooks").mkdir()
        for name, notebook in notebooks.items():
            nbformat.write(notebook, draft / "notebooks" / f"{name}.ipynb")
        _write_results(draft / "results.json", records, talks, given)

        _log.info("Building the site")
        whole = talks.kind != "folder" and list(records) == chapter_names()
        if warnings := _build_site(draft, talks, whole=whole):
            if strict:
                raise InputError(f"The site has warnings:\n{warnings}")
            _log.warning(warnings)
    return out / "html" / "index.html"


def _run_of(name: str, given: Mapping[str, Any]) -> Run:
    path = notebook_path(name)
    taken = inspect_notebook(path)
    return Run(f'Chapter "{name}"', path, {key: given[key] for key in given if key in taken})


def _kept_chapters(out: Path, only: Sequence[str], given: dict[str, Any]) -> tuple[dict, dict]:
    """Return the notebooks and the records in `out` that a run of `only` leaves as they are."""
    if not only or not (out / "results.json").exists():
        return {}, {}
    try:
        earlier = json.loads((out / "results.json").read_bytes())
        records = {name: found for name, found in earlier["chapters"].items() if name not in only}
        ran = [name for name in records if "stopped" not in records[name]]
        notebooks = {name: nbformat.read(out / "notebooks" / f"{name}.ipynb", 4) for name in ran}
        before, now = Parameters(**check_parameters(earlier["parameters"])), Parameters(**given)
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"The edition in {out} is damaged ({error}). Build it whole.") from error
    for name in records:
        for key in ("dataset", *inspect_notebook(notebook_path(name))):
            if (old := getattr(before, key)) != (new := getattr(now, key)):
                raise InputError(
                    f'The chapter "{name}" in {out} was run with {key} {old!r}, and not {new!r}. '
                    "Give the same parameters, name another folder, or build the whole edition."
                )
    return notebooks, records


def _complete_opening(opening: NotebookNode, records: Mapping[str, Any], talks: Talks) -> None:
    """Fill in the opening page's cells that are tagged `title`, `findings` and `left-out`."""
    findings = [
        f"- {_SENTENCE_END.split(answer)[0]} [{_heading(name, talks)}](/chapters/{name}.ipynb)"
        for name in _HEADLINES
        if (answer := records.get(name, {}).get("answer"))
    ]
    stopped = {name: record["stopped"] for name, record in records.items() if "stopped" in record}
    left_out = "".join(f"\n- **{_heading(name, talks)}**: {why}" for name, why in stopped.items())
    for cell in opening.cells:
        tags = cell.metadata.get("tags", [])
        if "title" in tags and talks.kind == "folder":
            cell.source = f"# {md(talks.title)}"
        if "findings" in tags:
            cell.update(computed_cell("findings", "\n".join(findings[:5])))
        if "left-out" in tags:
            text = f"This data cannot support these chapters:\n{left_out}" if stopped else ""
            cell.update(computed_cell("left-out", text))


def _heading(name: str, talks: Talks) -> str:
    first_cell = nbformat.read(notebook_path(name), 4).cells[0].source
    return in_own_words(re.findall(r"^# (.*)", first_cell, re.M)[0], talks)


def _write_results(path: Path, records: dict, talks: Talks, given: dict[str, Any]) -> None:
    scripts = b"".join(map(Path.read_bytes, sorted(resource("notebooks").glob("*.py"))))
    results = {
        "format": 1,
        "title": talks.title,
        "simulated": talks.kind == "simulated",
        "parameters": given,
        "notebooks": hashlib.sha256(scripts).hexdigest()[:16],
        "chapters": records,
    }
    text = json.dumps(results, indent=1, ensure_ascii=False, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8")


def _build_site(edition: Path, talks: Talks, *, whole: bool) -> str:
    """Build an edition's `html/` from its `notebooks/`, and return Sphinx's warnings.

    With `whole`, it has the manual and the pages about the two texts too.
    """
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        shutil.copytree(edition / "notebooks", work / "book/chapters")
        for name in ("book/_static", "book/pages", "docs"):
            shutil.copytree(resource(name), work / name)
        for name in ("_toc.yml", "book/_toc.yml"):
            shutil.copy(resource(name), work / name)
        if not (edition / "notebooks" / f"{OPENING}.ipynb").exists():
            (work / "book/index.md").write_text("# Selected chapters\n\n```{tableofcontents}\n```")
        glossary = work / "book/pages/glossary.md"
        glossary.write_text(in_own_words(glossary.read_text("utf-8"), talks), "utf-8")
        (work / "_config.yml").write_text(yaml.safe_dump(_configuration(talks, whole)))
        command = [*_JUPYTER_BOOK, "build", "book", "--nitpick", "--quiet"]
        done = subprocess.run(command, cwd=work, capture_output=True, text=True)
        if done.returncode:
            raise InputError(f"jupyter-book could not build the site:\n{done.stderr[-2000:]}")
        shutil.move(work / "_build/html", edition / "html")
    return done.stderr.strip()


def _configuration(talks: Talks, whole: bool) -> dict:
    configuration = yaml.safe_load(resource("_config.yml").read_bytes())
    sphinx = configuration["sphinx"]["config"]
    sphinx["suppress_warnings"] = ["etoc.ref"]  # An edition may lack pages that _toc.yml names.
    if not whole:
        configuration["exclude_patterns"] = ["docs", "pages/background.md", "pages/map.md"]
    if talks.kind == "simulated":
        configuration["html"]["announcement"] = _SIMULATED
    if talks.kind == "folder":
        configuration |= {"title": talks.title, "author": ""}
        sphinx["html_theme_options"]["logo"] = {"text": escape(talks.title), "alt_text": "Home"}
    return configuration
