"""A Sphinx extension that mends two faults of jupyter-book's pages."""

from html import escape
from typing import Any


def _mend(_app: Any, page: str, _template: str, context: dict[str, Any], _tree: Any) -> None:
    # The unused live-code scripts come twice, which is a JavaScript error, and point to a CDN.
    context["script_files"] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename}{script.attributes}".lower()
    ]
    # The theme puts these titles, which may be a user's text, into the page as they are.
    for name in ("root_title", "pagetitle", *(["docstitle"] if page == "search" else [])):
        context[name] = escape(context.get(name, ""))


def setup(app: Any) -> dict[str, bool]:
    app.connect("html-page-context", _mend, priority=900)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
