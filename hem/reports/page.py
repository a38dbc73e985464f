"""The frame of every report: one HTML file with its plots inside."""

from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hem.io.writing import replacing
from hem.plots.tables import html_table
from hem.plots.theme import svg, svg_image


def render(template: str, **context: Any) -> str:
    """Fill a template from `hem/reports/templates`, escaping every value.

    Templates can use `{{ frame | table }}` and `{{ axes | image("alt text") }}`.
    """
    templates = Environment(
        loader=PackageLoader("hem.reports"), autoescape=True, undefined=StrictUndefined
    )
    templates.filters["table"] = lambda frame, digits=3: Markup(html_table(frame, digits=digits))
    templates.filters["image"] = _image
    return templates.get_template(template).render(**context)


def write_page(path: str | Path, template: str, *, title: str, **context: Any) -> None:
    """Write a report from a template that extends `base.html` and fills its `content` block."""
    page = render(template, title=title, **context)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _image(drawn: Any, alt: str) -> Markup:
    figure = drawn.get_figure(root=True)
    plt.close(figure)
    return Markup(svg_image(svg(figure), alt))
