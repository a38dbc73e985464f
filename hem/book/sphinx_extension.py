"""A Sphinx extension that takes the unused live-code scripts out of every page."""

from typing import Any


def _drop_thebe(_app: Any, _page: str, _template: str, context: dict[str, Any], _tree: Any) -> None:
    """jupyter-book adds them twice, which is a JavaScript error, and they point to a CDN."""
    context["script_files"] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename}{script.attributes}".lower()
    ]


def setup(app: Any) -> dict[str, bool]:
    app.connect("html-page-context", _drop_thebe, priority=900)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
