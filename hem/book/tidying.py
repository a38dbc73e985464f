"""An executed notebook made into a page: the same content gives the same file."""

from typing import Any

from nbformat import NotebookNode

from hem.book.chapter import RECORD

TED_ONLY = "ted"
"""The tag of cells that other editions leave out."""


def records_of(notebook: NotebookNode) -> dict[str, Any]:
    """Return what a chapter recorded: its `answer` or why it `stopped`, `exact` and `estimated`."""
    found: dict[str, Any] = {"exact": {}, "estimated": {}}
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            for kind, value in output.get("data", {}).get(RECORD, {}).items():
                found[kind] = found[kind] | value if isinstance(value, dict) else value
    return found


def tidy(notebook: NotebookNode, *, ted: bool) -> NotebookNode:
    """Drop, in place, records, timings, progress and whatever follows a chapter's early end."""
    cells: list[NotebookNode] = []
    for cell in notebook.cells:
        tags = cell.metadata.get("tags", [])
        if TED_ONLY in tags and not ted:
            continue
        tags = [*tags, "remove-cell"] if "injected-parameters" in tags else tags
        cell.metadata = NotebookNode(tags=tags) if tags else NotebookNode()
        cell.id = f"cell-{len(cells)}"
        cells.append(cell)
        if cell.cell_type == "code":
            # A failing cell has raised by now, so an error here is `Chapter.stop`.
            stopped = any(output.output_type == "error" for output in cell.outputs)
            cell.outputs = [output for output in cell.outputs if _is_shown(output)]
            if stopped:
                break
    notebook.cells = cells
    notebook.metadata = NotebookNode(
        kernelspec=notebook.metadata.kernelspec,
        language_info={"name": "python", "pygments_lexer": "ipython3"},
    )
    return notebook


def _is_shown(output: NotebookNode) -> bool:
    aside = output.output_type == "error" or output.get("name") == "stderr"
    return not aside and RECORD not in output.get("data", {})
