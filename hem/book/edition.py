"""A whole edition: every chapter run on one dataset, its results and its site."""

import json
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from hem.book.chapter import md
from hem.book.parameters import Parameters, check_parameters
from hem.book.results import FORMAT, notebooks_digest
from hem.book.running import Progress, Run, parameters_of, run_all
from hem.book.site import OPENING, build_site, chapter_names
from hem.book.tidying import computed_cell, in_own_words, numbered, records_of, tidy
from hem.datasets.talks import Talks
from hem.errors import InputError, did_you_mean
from hem.io.publishing import publishing
from hem.io.resources import resource
from hem.studies.cohort import load_cohort
from hem.studies.support import lacks
from hem.wording import count

_SLOWEST = ("frontier", "prediction", "verbal")
"""These start first."""
_REUSING = ("claims", "conclusion", OPENING)
"""These start last, when the results that they share with other chapters are in the cache."""
_HEADLINES = ("bias", "quality", "claims", "frontier", "related", "raters", "cooltube")
"""The opening page has a finding from each of the first five of these that the edition has."""
_SENTENCE_END = re.compile(r"(?<=[.?!]) (?=[^a-z])")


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
        Run just these chapters, and keep the others that `out` has.
    strict
        Treat Sphinx's warnings as errors.
    """
    given = check_parameters({"dataset": "simulated", "seed": 0, "effort": "quick", **parameters})
    for name in only:
        notebook_path(name)
    with publishing(out, owner="book", expected=["results.json", "html/index.html"]) as draft:
        notebooks, records = _kept_chapters(out, only, given) if only else ({}, {})
        progress("Loading the data")
        # Here, bad input is refused early, and the chapters find the metrics in the cache.
        talks = load_cohort(given["dataset"], given["seed"], given.get("vectors", ""))
        names = []
        for name in dict.fromkeys(only or _chapters_for(talks, given)):
            if reason := lacks(name, talks):
                records[name] = {"exact": {}, "estimated": {}, "stopped": md(reason)}
            else:
                names.append(name)
        for name, notebook in _run(names, given, progress).items():
            records[name] = records_of(notebook)
            notebooks[name] = tidy(notebook, noun=talks.noun, plural=talks.plural)
        records = {name: records[name] for name in chapter_names() if name in records}
        if OPENING in notebooks:
            _complete_opening(notebooks[OPENING], records, talks)
        (draft / "notebooks").mkdir()
        for name, notebook in notebooks.items():
            nbformat.write(numbered(notebook), draft / "notebooks" / f"{name}.ipynb")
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
            whole = talks.kind != "folder" and list(records) == chapter_names()
            html, warnings = build_site(draft / "notebooks", talks, Path(work), whole=whole)
            if warnings and strict:
                raise InputError(f"The site has warnings:\n{warnings}")
            if warnings:
                progress(warnings)
            shutil.move(html, draft / "html")
    return out / "html" / "index.html"


def _chapters_for(talks: Talks, parameters: Mapping[str, Any]) -> list[str]:
    foreign = {"related"} if parameters.get("log") else {"related", "cooltube"}
    return [name for name in chapter_names() if talks.kind != "folder" or name not in foreign]


def _kept_chapters(
    out: Path, rerun: Sequence[str], given: Mapping[str, Any]
) -> tuple[dict[str, NotebookNode], dict[str, Any]]:
    """Return the notebooks and records of the other chapters of the edition in `out`."""
    if not (out / "results.json").exists():
        return {}, {}
    try:
        earlier = json.loads((out / "results.json").read_text(encoding="utf-8"))
        records = {name: found for name, found in earlier["chapters"].items() if name not in rerun}
        paths = {name: out / "notebooks" / f"{name}.ipynb" for name in records}
        notebooks = {n: nbformat.read(paths[n], 4) for n in records if "stopped" not in records[n]}
        before, now = (Parameters(**check_parameters(p)) for p in (earlier["parameters"], given))
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"The edition in {out} is damaged ({error}). Build it whole.") from error
    for name in records:
        for key in ("dataset", *parameters_of(notebook_path(name))):
            if (old := getattr(before, key)) != (new := getattr(now, key)):
                raise InputError(
                    f'The chapter "{name}" in {out} was run with {key} {old!r}, and not {new!r}. '
                    "Give the same parameters, name another folder, or build the whole edition."
                )
    return notebooks, records


def _run(
    names: Sequence[str], parameters: Mapping[str, Any], progress: Progress
) -> dict[str, NotebookNode]:
    def run(name: str) -> Run:
        taken = parameters_of(notebook_path(name))
        own = {key: value for key, value in parameters.items() if key in taken}
        return Run(f'Chapter "{name}"', notebook_path(name), own)

    rest = [name for name in names if name not in (*_SLOWEST, *_REUSING)]
    order = [name for name in (*_SLOWEST, *rest, *_REUSING) if name in names]
    progress(f"Running {count(len(order), 'chapter')}")
    return dict(zip(order, run_all(list(map(run, order)), progress), strict=True))


def _complete_opening(opening: NotebookNode, records: Mapping[str, Any], talks: Talks) -> None:
    """Fill in the opening page's cells that are tagged `title`, `findings` and `left-out`."""

    def heading(name: str) -> str:
        first = nbformat.read(notebook_path(name), 4).cells[0].source
        title = re.findall(r"^# (.*)", first, re.M)[0]
        return in_own_words(title, md(talks.noun), md(talks.plural))

    answers = {
        name: answer for name in _HEADLINES if (answer := records.get(name, {}).get("answer"))
    }
    findings = [
        f"- {_SENTENCE_END.split(answer)[0]} [{heading(name)}](/chapters/{name}.ipynb)"
        for name, answer in list(answers.items())[:5]
    ]
    left_out = [
        f"- **{heading(name)}**: {record['stopped']}"
        for name, record in records.items()
        if "stopped" in record
    ]
    texts = {
        "findings": findings,
        "left-out": left_out and ["This data cannot support these chapters:\n", *left_out],
    }
    for place, cell in enumerate(opening.cells):
        tags = cell.metadata.get("tags", [])
        for tag in texts.keys() & tags:
            opening.cells[place] = computed_cell("\n".join(texts[tag]), tag)
        if "title" in tags and talks.kind == "folder":
            cell.source = f"# {md(talks.title)}"
