"""Executed chapters into a site, with jupyter-book."""

import shutil
import subprocess
import sys
import tempfile
from html import escape
from pathlib import Path

import yaml

from hem.book.parameters import OPENING
from hem.book.tidying import in_own_words
from hem.datasets.talks import Talks
from hem.errors import InputError
from hem.io.resources import resource

_JUPYTER_BOOK = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
_SIMULATED = "The talks in this edition are simulated. It says nothing about real people."


def build_site(edition: Path, talks: Talks, *, whole: bool) -> str:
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
