import jupytext
import pytest

from hem.book.parameters import Parameters
from hem.book.site import chapter_names
from hem.io.resources import resource

SCRIPTS = sorted(resource("notebooks").glob("*.py"))


def content(notebook):
    return [(cell.cell_type, cell.source, cell.metadata.get("tags")) for cell in notebook.cells]


def test_every_notebook_is_a_chapter():
    assert sorted(chapter_names()) == [script.stem for script in SCRIPTS]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_the_pair_agrees_and_has_no_outputs(script):
    paired = jupytext.read(script.with_suffix(".ipynb"))
    assert content(paired) == content(jupytext.read(script))
    assert not any(cell.get("outputs") for cell in paired.cells)


def test_a_parameter_has_one_name_and_one_default():
    defaults = {}
    for script in SCRIPTS:
        (cell,) = [
            c for c in jupytext.read(script).cells if "parameters" in c.metadata.get("tags", [])
        ]
        exec(cell.source, {}, own := {})
        assert {name: defaults.setdefault(name, value) for name, value in own.items()} == own
    assert set(defaults) == set(Parameters.model_fields)
    assert (defaults["dataset"], defaults["effort"]) == ("simulated", "quick")
