"""Tables for the eye."""

import pandas as pd

from hem.wording import cell_text


def html_table(frame: pd.DataFrame, *, digits: int = 3) -> str:
    """Return a frame as escaped HTML. The index shows only if it has a name."""
    shown = frame.reset_index() if any(frame.index.names) else frame
    text = shown.astype(object).map(cell_text, digits=digits)
    table = text.to_html(index=False, border=0, classes="hem-table", justify="left")
    # MathJax would otherwise typeset a user's "$a$" or "\(a\)".
    return f'<div class="hem-scroll tex2jax_ignore mathjax_ignore">{table}</div>'
