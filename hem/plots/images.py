"""Figures inside HTML."""

import base64
import io
from html import escape

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hem.plots.theme import figure_of, themed


@themed
def html_image(drawn: Figure | Axes, alt: str) -> str:
    """Return an `img` element that holds the figure, and close the figure."""
    figure, buffer = figure_of(drawn), io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130, metadata={"Software": None})
    plt.close(figure)
    data = base64.b64encode(buffer.getvalue()).decode()
    return f'<img alt="{escape(alt)}" src="data:image/png;base64,{data}">'
