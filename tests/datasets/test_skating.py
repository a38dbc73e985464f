import jupytext
import pandas as pd
import pytest

from hem import audit_ratings
from hem.io.downloads import pinned
from hem.io.resources import resource


def test_skating_has_the_reference_values_and_no_names(ted):
    cells = jupytext.read(resource("notebooks/raters.py")).cells
    (loading,) = (cell.source for cell in cells if 'pinned("skating")' in cell.source)
    names = {"dataset": "ted", "pd": pd, "pinned": pinned}
    exec(loading, names)
    rows, roles = names["rows"], names["roles"]
    own = rows["nation"] == rows["judge_country"]
    assert (len(rows), rows["performance"].nunique(), rows["judge"].nunique()) == (2250, 250, 48)
    assert own.sum() == 138
    assert set(rows.select_dtypes(exclude="number")) == {"nation", "judge_country"}
    effect = audit_ratings(rows, **roles).own_group.at["points", "effect"]
    assert effect == pytest.approx(3.745, abs=1e-3)
