"""An executed notebook made into a page: the same content gives the same file."""

import json
import re
from collections.abc import Mapping
from html import escape
from typing import Any

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_output

from hem.book.chapter import RECORD, applies, md, notation
from hem.plots.images import svg_image

_SVG = "image/svg+xml"
# Code, maths, links' targets, glossary terms and MyST targets keep their words.
_TALK = re.compile(
    r"(`[^`]*`|\$[^$]*\$|\]\([^)]*\)|^\(.*\)=$)|(?:\b(a)\s+)?\b(talks?)\b", re.I | re.M
)


def records_of(notebook: NotebookNode) -> dict[str, Any]:
    """Return what a chapter recorded: its `answer` or why it `stopped`, `exact` and `estimated`."""
    found = _emitted(notebook)
    found.pop("features", None)
    return found


def _emitted(notebook: NotebookNode) -> dict[str, Any]:
    found: dict[str, Any] = {"exact": {}, "estimated": {}}
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            for kind, value in output.get("data", {}).get(RECORD, {}).items():
                found[kind] = found[kind] | value if isinstance(value, dict) else value
    return found


def computed_cell(markdown: str, *tags: str) -> NotebookNode:
    """Return a cell that shows computed text. A rerun clears it, so it never goes stale."""
    outputs = [new_output("display_data", {"text/markdown": markdown})] if markdown else []
    source = "# An edition puts computed text here."
    return new_code_cell(source, outputs=outputs, metadata={"tags": ["remove-input", *tags]})


def tidy(notebook: NotebookNode, *, noun: str = "talk", plural: str = "talks") -> NotebookNode:
    """Make a notebook, in place, into what the book shows.

    Cells that the data does not support go, with records, timings and progress. The answer moves
    to the top, outputs get their captions, and the prose calls a talk by the dataset's own noun.
    """
    present = _emitted(notebook).get("features", [])
    given = notebook.metadata.get("papermill", {}).get("parameters", {})
    cells: list[NotebookNode] = []
    for cell in notebook.cells:
        about, tags = cell.metadata, cell.metadata.get("tags", [])
        if "injected-parameters" in tags or not applies(tags, present):
            continue
        cell.metadata = NotebookNode(tags=tags) if tags else NotebookNode()
        cells.append(cell)
        if cell.cell_type != "code":
            cell.source = in_own_words(cell.source, md(noun), md(plural))
            continue
        if "parameters" in tags:
            cell.source = _with_values(cell.source, given)
        for output in cell.outputs:
            if "answer" in output.get("data", {}).get(RECORD, {}):
                cells.insert(1, computed_cell(output.data["text/markdown"]))
        opening = about.get("ted_caption", "") if "ted" in present else ""
        caption, alt = (in_own_words(about.get(k, ""), noun, plural) for k in ("caption", "alt"))
        cell.outputs = _shown(cell.outputs, f"{opening} {caption}".strip(), alt)
    notebook.cells = cells
    notebook.metadata = NotebookNode(
        kernelspec=notebook.metadata.kernelspec,
        language_info={"name": "python", "pygments_lexer": "ipython3"},
    )
    return notebook


def numbered(notebook: NotebookNode) -> NotebookNode:
    """Give the cells, in place, ids that are the same in every run."""
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
    return notebook


def in_own_words(prose: str, noun: str, plural: str) -> str:
    """Return prose about talks as prose about something else.

    Examples
    --------
    >>> in_own_words("A talk's score. Talks are in `talks`.", "interview", "interviews")
    "An interview's score. Interviews are in `talks`."
    """

    def replace(found: re.Match[str]) -> str:
        kept, article, word = found.groups()
        if kept:
            return kept
        own = plural if word.endswith("s") else noun
        own = own[0].upper() + own[1:] if word[0].isupper() else own
        vowel = re.match(r"[aeio]|u(?!ni|s[ae])", own, re.I)
        return f"{article}{'n' if vowel else ''} {own}" if article else own

    return prose if (noun, plural) == ("talk", "talks") else _TALK.sub(replace, prose)


def _with_values(source: str, given: Mapping[str, Any]) -> str:
    """Return the parameters cell with the values of this run in place of the defaults."""
    lines = []
    for line in source.splitlines():
        name = line.partition(" = ")[0]
        value = json.dumps(given.get(name), ensure_ascii=False)
        lines.append(f"{name} = {value}" if name in given else line)
    return "\n".join(lines)


def _shown(outputs: list[NotebookNode], caption: str, alt: str) -> list[NotebookNode]:
    """Return the outputs that a page shows, with all else than Markdown as one piece of HTML."""
    drawn = any(o.output_type == "display_data" and _SVG in o.data for o in outputs)
    parts, markdown = [], []
    for output in outputs:
        data = output.get("data", {})
        if output.get("name") == "stdout":
            parts.append(f'<div class="hem-printed">{escape(output.text)}</div>')
        elif RECORD in data:
            continue
        elif "text/markdown" in data:
            markdown.append(output)
        elif "text/html" in data:
            parts.append(data["text/html"])
        elif drawn and output.output_type == "execute_result":
            continue  # What a plotting call returns says nothing.
        elif _SVG in data:
            parts.append(svg_image(data[_SVG], alt))
        elif "text/plain" in data:
            parts.append(f"<pre>{escape(data['text/plain'])}</pre>")
    if not parts:
        return markdown
    # A kernel cuts printed text into pieces at arbitrary places.
    body = "".join(parts).replace('</div><div class="hem-printed">', "")
    legend = f"<figcaption>{notation(escape(caption))}</figcaption>" if caption else ""
    html = body + legend if drawn else legend + body
    figure = f'<figure class="hem-figure tex2jax_ignore mathjax_ignore">{html}</figure>'
    return [*markdown, new_output("display_data", {"text/html": figure})]
