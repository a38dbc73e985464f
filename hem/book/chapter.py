"""What a notebook uses to put computed sentences, tables and figures on its page."""

import re
import shlex
import warnings
from html import escape
from inspect import cleandoc
from typing import Any, NoReturn

import pandas as pd
from IPython.display import HTML, Markdown, display
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hem.book.parameters import check_parameters
from hem.datasets.talks import Talks
from hem.io.plain import plain
from hem.plots.images import html_image
from hem.plots.tables import html_table
from hem.plots.theme import palette, use_theme
from hem.studies.cohort import load_cohort

RECORD = "application/vnd.hem.record+json"
"""The media type of outputs that the book's build collects and does not show."""


def md(text: object) -> str:
    r"""Return a user's text, such as a group's name, escaped so that Markdown shows it as it is.

    Examples
    --------
    >>> print(md("$a$ <b>"))
    \$a\$ \<b\>
    """
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(str(text).split()))


def _notation(text: str) -> str:
    """Set HEM_tr, HEM_ges and CV_prob with subscripts, also where `md` has escaped them."""
    return re.sub(r"\b(HEM|CV)\\?_(tr|ges|prob)\b", r"\1<sub>\2</sub>", text)


def _callout(title: str, style: str, text: str) -> None:
    body = _notation(cleandoc(text))
    display(Markdown(f"````{{admonition}} {title}\n:class: {style}\n\n{body}\n````"))


class Chapter:
    """One run of one notebook.

    `say`, `answer`, `missing` and `stop` take Markdown: pass users' text through `md`. Captions
    and tables take plain text. Everywhere, HEM_tr, HEM_ges and CV_prob get their subscripts.
    """

    def __init__(self, name: str, **parameters: Any) -> None:
        self.name = name
        self.parameters = check_parameters(parameters)
        use_theme()

    def load(self) -> Talks:
        """Return the talks that this run analyses, and say so if they are simulated."""
        given = self.parameters
        talks = load_cohort(given["dataset"], given.get("seed", 0), given.get("vectors", ""))
        for attribute in talks.attributes:  # Fix the colours before any figure takes a subset.
            palette([*talks.table[attribute].unique(), talks.rest(attribute)])
        if talks.kind == "simulated":
            _callout(
                "Simulated data",
                "warning",
                "The talks on this page are simulated. They test the methods against a known "
                "truth, and say nothing about real people.",
            )
        return talks

    def say(self, text: str) -> None:
        """Show computed prose."""
        display(Markdown(_notation(cleandoc(text))))

    def answer(self, text: str) -> None:
        """Show this run's answer to the chapter's question. The opening page repeats it."""
        _callout("This run's answer", "tip", text)
        self._emit("answer", _notation(cleandoc(text)))

    def missing(self, text: str) -> None:
        """Say what a section lacks in this dataset."""
        _callout("Not in this dataset", "note", text)

    def stop(self, text: str) -> NoReturn:
        """Say what the whole chapter lacks in this dataset, and end it here without an error."""
        self.missing(text)
        self._emit("stopped", text)
        warnings.filterwarnings("ignore", "To exit")  # IPython's advice is for a terminal.
        raise SystemExit(0)  # papermill takes this for success.

    def figure(self, drawn: Figure | Axes, *, caption: str, alt: str) -> None:
        """Show a figure. The caption says what to see, and `alt` what is drawn."""
        text = f"<figcaption>{_notation(escape(caption))}</figcaption>"
        display(HTML(f'<figure class="hem-figure">{html_image(drawn, alt)}{text}</figure>'))

    def table(self, frame: pd.DataFrame, *, caption: str, digits: int = 3) -> None:
        """Show a table. Its index shows only if it has a name."""
        text = f"<figcaption>{escape(caption)}</figcaption>{html_table(frame, digits=digits)}"
        display(HTML(f'<figure class="hem-figure">{_notation(text)}</figure>'))

    def record(self, **values: object) -> None:
        """Put headline numbers that do not depend on `effort` into results.json."""
        self._emit("exact", plain(values))

    def record_estimates(self, **values: object) -> None:
        """Put headline numbers that depend on `effort` into results.json."""
        self._emit("estimated", plain(values))

    def try_it(self, **changes: object) -> None:
        """Show the papermill line that reruns this chapter as it is, but for these changes."""
        given = {name: value for name, value in (self.parameters | changes).items() if value != ""}
        flags = [str(word) for name, value in given.items() for word in ("-p", name, value)]
        line = shlex.join(["papermill", f"notebooks/{self.name}.ipynb", "out.ipynb", *flags])
        display(Markdown(f"``````````bash\n{line}\n``````````"))

    def _emit(self, kind: str, value: object) -> None:
        display({RECORD: {kind: value}}, raw=True)
