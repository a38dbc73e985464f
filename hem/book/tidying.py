"""An executed notebook made into a page: the same content gives the same file."""

import json
import re
from collections.abc import Callable
from html import escape
from typing import Any

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_output

from hem.book.chapter import RECORD, answer_box, applies, md, notation
from hem.datasets.talks import Talks
from hem.plots.theme import svg_image

_SVG = "image/svg+xml"
# Code, maths, links' targets, glossary terms and MyST targets keep their words.
_TALK = re.compile(r"(?im)(`[^`]*`|\$[^$]*\$|\]\([^)]*\)|^\(.*\)=$)|(?:\b(a)\s+)?\b(talks?)\b")


def records_of(notebook: NotebookNode) -> dict[str, Any]:
    """Return a chapter's `features`, its `answer` or why it `stopped`, `exact` and `estimated`."""
    found: dict[str, Any] = {"exact": {}, "estimated": {}}
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            for kind, value in output.get("data", {}).get(RECORD, {}).items():
                found[kind] = found[kind] | value if isinstance(value, dict) else value
    return found


def computed_cell(tag: str, markdown: str) -> NotebookNode:
    """Return a cell that shows computed text. A rerun clears it, so it never goes stale."""
    outputs = [new_output("display_data", {"text/markdown": markdown})] if markdown else []
    source = "# An edition puts computed text here."
    return new_code_cell(source, id=tag, outputs=outputs, metadata={"tags": ["remove-input", tag]})


def tidy(notebook: NotebookNode, talks: Talks) -> dict[str, Any]:
    """Make a notebook, in place, into what the book shows, and return the records taken from it.

    Cells that the data does not support go, with timings and progress. The answer moves to the
    top, outputs get their captions, and the prose calls a talk by the dataset's own noun.
    """
    records = records_of(notebook)
    present = records.pop("features", [])
    for cell in list(notebook.cells):
        about, tags = cell.metadata, cell.metadata.get("tags", [])
        cell.metadata = {"tags": tags} if tags else {}
        if "injected-parameters" in tags or not applies(tags, present):
            notebook.cells.remove(cell)
        elif "parameters" in tags:
            cell.source = _with_values(cell.source, notebook.metadata.papermill.parameters)
        elif cell.cell_type == "code":
            caption, alt = (in_own_words(about.get(k, ""), talks, str) for k in ("caption", "alt"))
            opening = about.get("ted_caption", "") if "ted" in present else ""
            cell.outputs = _shown(cell.outputs, f"{opening} {caption}".strip(), alt)
        else:
            cell.source = in_own_words(cell.source, talks)
    if "answer" in records:
        notebook.cells.insert(1, computed_cell("answer", answer_box(records["answer"])))
    language = {"name": "python", "pygments_lexer": "ipython3"}
    notebook.metadata = {"kernelspec": notebook.metadata.kernelspec, "language_info": language}
    return records


def in_own_words(prose: str, talks: Talks, quote: Callable[[str], str] = md) -> str:
    """Return prose with the dataset's own noun: "A talk" may become "An interview"."""

    def replace(found: re.Match[str]) -> str:
        kept, article, word = found.groups()
        if kept:
            return kept
        own = quote(talks.plural if word.endswith("s") else talks.noun)
        own = own[0].upper() + own[1:] if word[0].isupper() else own
        vowel = re.match(r"[aeio]|u(?!ni|s[ae])", own, re.I)
        return f"{article}{'n' if vowel else ''} {own}" if article else own

    return _TALK.sub(replace, prose)


def _with_values(source: str, given: dict[str, Any]) -> str:
    """Return the parameters cell with the values of this run in place of the defaults."""
    lines = {line.partition(" = ")[0]: line for line in source.splitlines()}
    for name, value in given.items():
        lines[name] = f"{name} = {json.dumps(value, ensure_ascii=False)}"
    return "\n".join(lines.values())


def _shown(outputs: list[NotebookNode], caption: str, alt: str) -> list[NotebookNode]:
    """Return the outputs that a page shows: Markdown, and all else as one piece of HTML."""
    drawn = any(o.output_type == "display_data" and _SVG in o.data for o in outputs)
    body, markdown = "", []
    for output in outputs:
        data = output.get("data", {})
        if output.get("name") == "stdout":
            body += f'<div class="hem-printed">{escape(output.text)}</div>'
        elif RECORD in data:
            continue
        elif "text/markdown" in data:
            markdown.append(output)
        elif "text/html" in data:
            body += data["text/html"]
        elif drawn and output.output_type == "execute_result":
            continue  # What a plotting call returns says nothing.
        elif _SVG in data:
            body += svg_image(data[_SVG], alt)
        elif "text/plain" in data:
            body += f"<pre>{escape(data['text/plain'])}</pre>"
    if not body:
        return markdown
    body = body.replace('</div><div class="hem-printed">', "")  # A kernel cuts text anywhere.
    legend = f"<figcaption>{notation(escape(caption))}</figcaption>" if caption else ""
    html = body + legend if drawn else legend + body
    figure = f'<figure class="hem-figure tex2jax_ignore mathjax_ignore">{html}</figure>'
    return [*markdown, new_output("display_data", {"text/html": figure})]
