"""Tables for the eye."""

from collections.abc import Iterable
from html import escape

import pandas as pd

from hem.wording import Sentences, cell_text

_ROOM = {"hem-over-phone": 42, "hem-over-page": 84}
"""Characters that fit across. The style sheet stacks the cells of a table that needs more."""


class Shown:
    """A result, which prints as its `summary()` and any `notes`. A notebook adds `readable()`."""

    def summary(self) -> list[str]:
        raise NotImplementedError

    def readable(self) -> pd.DataFrame:
        return pd.DataFrame()

    def __repr__(self) -> str:
        return repr(self._sentences())

    def _repr_html_(self) -> str:
        table = self.readable()
        return self._sentences()._repr_html_() + ("" if table.empty else html_table(table))

    def _sentences(self) -> Sentences:
        return Sentences([*self.summary(), *getattr(self, "notes", [])])


def html_table(frame: pd.DataFrame | pd.Series, *, digits: int = 3) -> str:
    """Return a table as escaped HTML. The index shows unless it only numbers the rows."""
    if isinstance(frame, pd.Series):
        frame = frame.astype(object).to_frame("" if frame.name is None else frame.name)
    names = [", ".join(map(str, c)) if isinstance(c, tuple) else str(c) for c in frame.columns]
    columns = [column for _, column in frame.items()]
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        names = [*(str(name or "") for name in frame.index.names), *names]
        columns = [*map(frame.index.get_level_values, range(frame.index.nlevels)), *columns]
    names = [name.replace("_", " ") if name.islower() else name for name in names]
    texts = [[cell_text(v, digits=digits) for v in column.astype(object)] for column in columns]
    needed = sum(_narrowest([name, *cells]) for name, cells in zip(names, texts, strict=True))
    styles = " ".join(style for style, room in _ROOM.items() if needed > room)
    labels = list(map(escape, names))
    head = "".join(f"<th>{label}</th>" for label in labels)
    rows = (
        "".join(f'<td data-label="{n}">{escape(t)}</td>' for n, t in zip(labels, row, strict=True))
        for row in zip(*texts, strict=True)
    )
    body = "".join(f"<tr>{row}</tr>\n" for row in rows)
    # MathJax would otherwise typeset a user's "$a$" or "\(a\)".
    return (
        f'<div class="hem-scroll tex2jax_ignore mathjax_ignore"><table class="hem-table {styles}">'
        f"<thead><tr>{head}</tr></thead>\n<tbody>{body}</tbody></table></div>"
    )


def _narrowest(cells: Iterable[str]) -> int:
    """Return the width at which a column breaks no word, and no text into over four lines."""
    return 2 + max(max([len(text) // 4, *map(len, text.split())]) for text in cells)
