"""The hidden part of a notebook: the look of its outputs, and what it hands to the edition."""

import re
import shlex
import warnings
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import nbformat
import pandas as pd
from IPython.core.getipython import get_ipython
from IPython.display import Markdown, display
from matplotlib.figure import Figure
from matplotlib_inline.backend_inline import set_matplotlib_formats

from hem.book.parameters import check_parameters, notebook_path
from hem.datasets.talks import Talks
from hem.io.writing import plain
from hem.plots.tables import html_table
from hem.plots.theme import svg, use_theme
from hem.studies.cohort import features, lacks

RECORD = "application/vnd.hem.record+json"
"""The media type of outputs that the edition collects and does not show."""

_SIMULATED = (
    "The data on this page are simulated. They test the methods against a known truth, and say "
    "nothing about real people."
)


def md(text: object) -> str:
    """Return plain text, which may be a user's, so that Markdown shows it as it is."""
    line = re.sub(r"[\\`*_{}\[\]<>$#|&~]", r"\\\g<0>", " ".join(str(text).split()))
    return notation(re.sub(r"^(\d*)([-+:%(=.)](?!\d))", r"\1\\\2", line))  # Or it opens a list.


def notation(text: str) -> str:
    """Set HEM_tr, HEM_ges and CV_prob with subscripts."""
    return re.sub(r"\b(HEM|CV)\\?_(tr|ges|prob)\b", r"\1<sub>\2</sub>", text)


def answer_box(answer: str) -> str:
    return _box("This run's answer", "tip", answer)


def _box(title: str, style: str, body: str) -> str:
    return f"````{{admonition}} {title}\n:class: {style}\n\n{body}\n````"


def applies(tags: Sequence[str], present: Collection[str]) -> bool:
    """Return whether a dataset has all that a cell's tags, `ted` and `needs-X`, ask for."""
    needs = [tag.removeprefix("needs-") for tag in tags if tag.startswith("needs-") or tag == "ted"]
    return all(need in present for need in needs)


class Chapter:
    """One run of one notebook.

    It sets the look of figures and tables, skips the cells whose tags the data does not meet, and
    ends the run, without an error, if the data cannot support the chapter at all. `has` names what
    the run has besides the features of `talks`.
    """

    def __init__(
        self, name: str, talks: Talks | None = None, *, has: Iterable[str] = (), **parameters: Any
    ) -> None:
        self.name = name
        self.parameters = check_parameters(parameters)
        present = {*has, *(() if talks is None else features(talks))}
        _emit("features", sorted(present))
        if shell := get_ipython():
            _style_outputs(shell)
            _skip_cells(shell, name, present)
        if "simulated" in present:
            display(Markdown(_box("Simulated data", "warning", _SIMULATED)))
        if talks is not None and (reason := lacks(name, talks)):
            display(Markdown(_box("Not in this dataset", "note", md(reason))))
            _emit("stopped", md(reason))
            warnings.filterwarnings("ignore", "To exit")  # IPython's advice is for a terminal.
            raise SystemExit(0)  # papermill takes this for success.

    def answer(self, text: str | Sequence[str]) -> None:
        """Show this run's answer, in plain text. An edition moves it to the top of the page."""
        body = md(text if isinstance(text, str) else " ".join(text))
        display({"text/markdown": answer_box(body), RECORD: {"answer": body}}, raw=True)

    def record(self, **values: object) -> None:
        """Put headline numbers that do not depend on `effort` into results.json."""
        _emit("exact", plain(values))

    def record_estimates(self, **values: object) -> None:
        """Put headline numbers that depend on `effort` into results.json."""
        _emit("estimated", plain(values))

    def try_it(self, **changes: object) -> None:
        """Show the line that reruns this chapter, beside its notebook, with these changes."""
        given = {name: value for name, value in (self.parameters | changes).items() if value != ""}
        flags = [str(word) for name, value in given.items() for word in ("-p", name, value)]
        line = shlex.join(["papermill", f"{self.name}.ipynb", "out.ipynb", *flags])
        advice = "Download this notebook with the button at the top, and run beside it:"
        display(Markdown(f"{advice}\n\n``````````bash\n{line}\n``````````"))


def _emit(kind: str, value: object) -> None:
    display({RECORD: {kind: value}}, raw=True)


def _style_outputs(shell: Any) -> None:
    shell.run_line_magic("matplotlib", "inline")
    set_matplotlib_formats()
    use_theme()
    formatters = shell.display_formatter.formatters
    formatters["image/svg+xml"].for_type(Figure, svg)
    for table in (pd.DataFrame, pd.Series):
        formatters["text/html"].for_type(table, html_table)


def _skip_cells(shell: Any, name: str, present: Collection[str]) -> None:
    """A kernel never sees a cell's tags, so it knows the cells to skip by their source."""
    cells = nbformat.read(notebook_path(name), 4).cells
    unmet = {c.source.strip() for c in cells if not applies(c.metadata.get("tags", []), present)}
    shell.input_transformers_cleanup.append(
        lambda lines: [] if "".join(lines).strip() in unmet else lines
    )
