"""A Sphinx extension that gathers the book's sources, and mends faults of jupyter-book's pages."""

import json
import shutil
from html import escape
from pathlib import Path
from typing import Any

import sklearn.base  # noqa: F401  SciPy cannot load later, beside the API page's mocked torch.

_OUTPUT_STYLES = Path(__file__).parents[1] / "reports" / "templates" / "outputs.css"
# A browser shows a linked notebook as raw JSON, and ignores `download` on a link to a local file.
_DOWNLOAD = """<script>addEventListener("DOMContentLoaded", () => {
  for (const link of document.querySelectorAll("a.btn-download-source-button")) {
    link.href = URL.createObjectURL(new Blob([%s], {type: "application/x-ipynb+json"}));
    link.download = %s;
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


def _mend(app: Any, page: str, _template: str, context: dict[str, Any], _tree: Any) -> None:
    # The unused live-code scripts come twice, which is a JavaScript error, and point to a CDN.
    context["script_files"] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename}{script.attributes}".lower()
    ]
    # The theme puts these titles, which may be a user's text, into the page as they are.
    for name in ("root_title", "pagetitle", *(["docstitle"] if page == "search" else [])):
        context[name] = escape(context.get(name, ""))
    if context.get("page_source_suffix") == ".ipynb":
        name = "overview" if page == "index" else Path(page).name
        values = (_without_outputs(Path(app.env.doc2path(page))), f"{name}.ipynb")
        context["metatags"] += _DOWNLOAD % tuple(
            json.dumps(value).replace("<", "\\u003c") for value in values
        )


def _without_outputs(path: Path) -> str:
    notebook = json.loads(path.read_text(encoding="utf-8"))
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell |= {"outputs": [], "execution_count": None}
    return json.dumps(notebook)


def setup(app: Any) -> dict[str, bool]:
    app.connect("config-inited", _gather)
    app.connect("html-page-context", _mend, priority=900)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
