"""The notebooks' sources: paired, mostly visible, and written with documented names."""

import ast
import re

import jupytext
import pytest

from hem.book.parameters import Parameters, chapter_names
from hem.io.resources import resource

SCRIPTS = sorted(resource("notebooks").glob("*.py"))
each_notebook = pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)


def tags(cell):
    return set(cell.metadata.get("tags", []))


def code(script, *, hidden):
    cells = [cell for cell in jupytext.read(script).cells if cell.cell_type == "code"]
    return "\n".join(
        c.source for c in cells if bool(tags(c) & {"remove-input", "remove-cell"}) == hidden
    )


def hem_names(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "hem":
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "hem":
            yield f"hem.{node.attr}"


def test_every_notebook_is_a_chapter():
    assert sorted(chapter_names()) == [script.stem for script in SCRIPTS]


@each_notebook
def test_the_pair_agrees_and_has_no_outputs(script):
    def content(notebook):
        kept = ("tags", "caption", "ted_caption", "alt")
        return [(c.cell_type, c.source, [c.metadata.get(k) for k in kept]) for c in notebook.cells]

    paired = jupytext.read(script.with_suffix(".ipynb"))
    assert content(paired) == content(jupytext.read(script))
    assert not any(cell.get("outputs") for cell in paired.cells)


@each_notebook
def test_parameters_have_the_shared_defaults(script):
    (cell,) = [cell for cell in jupytext.read(script).cells if "parameters" in tags(cell)]
    exec(cell.source, {}, own := {})
    assert own.items() <= Parameters().model_dump().items()


def test_over_two_thirds_of_the_code_is_on_the_page():
    shown, hidden = (
        sum(bool(line.strip()) for s in SCRIPTS for line in code(s, hidden=h).splitlines())
        for h in (False, True)
    )
    assert shown > 2 * hidden


@each_notebook
def test_visible_cells_use_only_documented_names(script):
    manual = "\n".join(page.read_text("utf-8") for page in resource("docs/api").glob("*.md"))
    documented = set(re.findall(r"^\.\. auto\w+:: ([\w.]+)", manual, re.M))
    documented |= {f"hem.plots.theme.{name}" for name in re.findall(r"`([A-Z_]+)`", manual)}
    assert set(hem_names(code(script, hidden=False))) - documented == set()


@each_notebook
def test_cells_that_are_skipped_can_be_told_by_their_source(script):
    seen = {}
    for cell in jupytext.read(script).cells:
        needs = {tag for tag in tags(cell) if tag == "ted" or tag.startswith("needs-")}
        assert cell.cell_type != "code" or seen.setdefault(cell.source.strip(), needs) == needs
