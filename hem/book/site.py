"""Executed chapters into a site, with jupyter-book."""

import shutil
import subprocess
import sys
from collections.abc import Collection
from html import escape
from pathlib import Path
from typing import Any

import yaml

from hem.datasets.talks import Talks
from hem.errors import InputError
from hem.io.resources import resource

OPENING = "overview"
_PAGES_FOR_ANY_DATA = {"pages/glossary"}
_SIMULATED = "The talks in this edition are simulated. It says nothing about real people."


def _settings(name: str) -> Any:
    return yaml.safe_load(resource(name).read_text(encoding="utf-8"))


def chapter_names() -> list[str]:
    """Return the notebooks in the order of the table of contents."""
    files = [entry["file"] for part in _settings("_toc.yml")["parts"] for entry in part["chapters"]]
    return [OPENING, *(Path(file).name for file in files if file.startswith("chapters/"))]


def _contents(chapters: Collection[str], *, whole: bool) -> dict[str, Any]:
    def is_kept(file: str) -> bool:
        if file.startswith("chapters/"):
            return Path(file).name in chapters
        return whole or file in _PAGES_FOR_ANY_DATA

    contents = _settings("_toc.yml")
    for part in contents["parts"]:
        part["chapters"] = [entry for entry in part["chapters"] if is_kept(entry["file"])]
    return contents | {"parts": [part for part in contents["parts"] if part["chapters"]]}


def _configuration(talks: Talks) -> dict[str, Any]:
    configuration = _settings("_config.yml")
    if talks.kind == "simulated":
        configuration["html"]["announcement"] = _SIMULATED
    if talks.kind == "folder":
        configuration |= {"title": talks.title, "author": ""}
        logo = {"text": escape(talks.title), "alt_text": "Home"}  # Shown as HTML.
        configuration["sphinx"]["config"]["html_theme_options"]["logo"] = logo
    return configuration


def build_site(notebooks: Path, talks: Talks, work: Path, *, whole: bool) -> tuple[Path, str]:
    """Build the site of a folder of executed notebooks, in the empty folder `work`.

    With `whole`, it has the manual and the pages about the two texts too.

    Returns
    -------
    The folder of HTML files, and Sphinx's warnings.
    """
    shutil.copytree(notebooks, work / "chapters")
    names = [path.stem for path in notebooks.iterdir()]
    opening = work / "chapters" / f"{OPENING}.ipynb"
    if opening.exists():
        opening.rename(work / "index.ipynb")
    else:
        (work / "index.md").write_text("# Selected chapters\n\n```{tableofcontents}\n```\n")
    for folder in ("book/_static", "book/pages", "docs"):
        shutil.copytree(resource(folder), work / Path(folder).name)
    settings = {"_config.yml": _configuration(talks), "_toc.yml": _contents(names, whole=whole)}
    for name, content in settings.items():
        (work / name).write_text(yaml.safe_dump(content), encoding="utf-8")
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
    done = subprocess.run(
        [*command, "build", ".", "--nitpick", "--quiet"], cwd=work, capture_output=True, text=True
    )
    if done.returncode:
        raise InputError(f"jupyter-book could not build the site:\n{done.stderr[-2000:]}")
    return work / "_build" / "html", done.stderr.strip()
