"""Executed chapters into a site, with jupyter-book."""

import re
import shutil
import subprocess
import sys
from collections.abc import Collection
from html import escape
from pathlib import Path
from typing import Any

import nbformat
import yaml

from hem.book.chapter import md
from hem.book.tidying import in_own_words
from hem.datasets.talks import Talks
from hem.errors import InputError
from hem.io.resources import resource

OPENING = "overview"
_GLOSSARY = "pages/glossary"
_SIMULATED = "The talks in this edition are simulated. It says nothing about real people."
_LOCAL_LINK = re.compile(r"\[([^\[\]]*)\]\((?!https?:)[^()]*?([\w-]+)\.(?:ipynb|md)(?:#[^()]*)?\)")


def _settings(name: str) -> Any:
    return yaml.safe_load(resource(name).read_text(encoding="utf-8"))


def _files(contents: dict[str, Any]) -> list[str]:
    return [entry["file"] for part in contents["parts"] for entry in part["chapters"]]


def chapter_names() -> list[str]:
    """Return the notebooks in the order of the table of contents."""
    files = _files(_settings("_toc.yml"))
    return [OPENING, *(Path(file).name for file in files if file.startswith("chapters/"))]


def _contents(chapters: Collection[str], *, whole: bool) -> dict[str, Any]:
    def is_kept(file: str) -> bool:
        if file.startswith("chapters/"):
            return Path(file).name in chapters
        return whole or file == _GLOSSARY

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
    for folder in ("book/_static", "book/pages", "docs"):
        shutil.copytree(resource(folder), work / folder)
    book = work / "book"
    shutil.copy(resource("book/_toc.yml"), book)
    shutil.copytree(notebooks, book / "chapters")
    contents = _contents([path.stem for path in notebooks.iterdir()], whole=whole)
    for name, content in {"_config.yml": _configuration(talks), "_toc.yml": contents}.items():
        (work / name).write_text(yaml.safe_dump(content), encoding="utf-8")
    if not (notebooks / f"{OPENING}.ipynb").exists():
        (book / "index.md").write_text("# Selected chapters\n\n```{tableofcontents}\n```\n")
    glossary = book / f"{_GLOSSARY}.md"
    terms = in_own_words(glossary.read_text(encoding="utf-8"), md(talks.noun), md(talks.plural))
    glossary.write_text(terms, encoding="utf-8")
    absent = {
        Path(file).name for file in set(_files(_settings("_toc.yml"))) - set(_files(contents))
    }
    _unlink(absent, book)
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
    options = ["build", "book", "--nitpick", "--quiet"]
    done = subprocess.run([*command, *options], cwd=work, capture_output=True, text=True)
    if done.returncode:
        raise InputError(f"jupyter-book could not build the site:\n{done.stderr[-2000:]}")
    return work / "_build" / "html", done.stderr.strip()


def _unlink(absent: Collection[str], book: Path) -> None:
    """Make plain text of the links to pages that this edition lacks."""

    def unlinked(text: str) -> str:
        return _LOCAL_LINK.sub(lambda link: link[1] if link[2] in absent else link[0], text)

    for path in book.glob("pages/*.md"):
        path.write_text(unlinked(path.read_text(encoding="utf-8")), encoding="utf-8")
    for path in book.glob("chapters/*.ipynb"):
        notebook = nbformat.read(path, 4)
        for cell in notebook.cells:
            cell.source = unlinked(cell.source) if cell.cell_type == "markdown" else cell.source
        nbformat.write(notebook, path)
