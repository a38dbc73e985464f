"""A Sphinx extension that gathers the book's sources, and mends faults of jupyter-book's pages."""

import json
import shutil
from html import escape
from pathlib import Path
from typing import Any

import sklearn.base  # noqa: F401  SciPy cannot load later, beside the API page's mocked torch.
from sphinx.addnodes import pending_xref

_OUTPUT_STYLES = Path(__file__).parents[1] / "reports" / "templates" / "outputs.css"
# A browser shows a linked notebook as raw JSON, and ignores `download` on a link to a local file.
_DOWNLOAD = """<script>addEventListener("DOMContentLoaded", () => {
  for (const link of document.querySelectorAll("a.btn-download-source-button")) {
    link.href = URL.createObjectURL(new Blob([%s], {type: "application/x-ipynb+json"}));
    link.download = "%s.ipynb";
    link.removeAttribute("target");
  }
})</script>"""


def _gather(app: Any, config: Any) -> None:
    """Sphinx reads one folder, and Windows has no symbolic links, so the rest is copied in."""
    book = Path(app.srcdir)
    config.external_toc_path = (book.parent / "_toc.yml").as_posix()
    shutil.copytree(book.parent / "docs", book / "docs", dirs_exist_ok=True)
    if (opening := book / "chapters" / "overview.ipynb").exists():
        shutil.copy(opening, book / "index.ipynb")
    config.html_static_path.append(str(_OUTPUT_STYLES))
    app.add_css_file(_OUTPUT_STYLES.name)


def _unlink(app: Any, tree: Any) -> None:
    """A link to a page that the table of contents names, and this edition lacks, becomes text."""
    named = {Path(page).name for page in app.config.external_site_map}
    absent = named - {Path(page).name for page in app.env.found_docs}
    for link in list(tree.findall(pending_xref)):
        if link["reftype"] == "myst" and Path(link["reftarget"]).stem in absent:
            link.replace_self(link.children)


def _mend(app: Any, page: str, _template: str, context: dict[str, Any], _tree: Any) -> None:
    # The theme puts these titles, which may be a user's text, into the page as they are.
    for name in ("root_title", "pagetitle", *(["docstitle"] if page == "search" else [])):
        context[name] = escape(context.get(name, ""))
    if context.get("page_source_suffix") == ".ipynb":
        notebook = json.loads(Path(app.env.doc2path(page)).read_bytes())
        for cell in notebook["cells"]:
            cell.get("outputs", []).clear()
        name = "overview" if page == "index" else Path(page).name
        content = json.dumps(json.dumps(notebook)).replace("<", "\\u003c")
        context["metatags"] += _DOWNLOAD % (content, name)


def setup(app: Any) -> None:
    app.connect("config-inited", _gather)
    app.connect("doctree-read", _unlink)
    app.connect("html-page-context", _mend, priority=900)
