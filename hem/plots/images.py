"""Figures as SVG, alone or inside HTML."""

import base64
import io
import warnings
from html import escape

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hem.plots.theme import figure_of, themed


def ignore_missing_glyphs() -> None:
    """matplotlib only measures an SVG's text. The browser has the fonts to draw it."""
    warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")


@themed
def svg(figure: Figure) -> str:
    """Return a figure as SVG, the same for the same content."""
    buffer = io.StringIO()
    with warnings.catch_warnings():
        ignore_missing_glyphs()
        figure.savefig(buffer, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def svg_image(drawing: str, alt: str) -> str:
    """Return an `img` element that holds an SVG drawing."""
    data = base64.b64encode(drawing.encode()).decode()
    return f'<img class="hem-image" alt="{escape(alt)}" src="data:image/svg+xml;base64,{data}">'


def html_image(drawn: Figure | Axes, alt: str) -> str:
    """Return an `img` element that holds the figure, and close the figure."""
    figure = figure_of(drawn)
    image = svg_image(svg(figure), alt)
    plt.close(figure)
    return image
