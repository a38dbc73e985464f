import pandas as pd
import pytest

from hem.plots.tables import html_table
from hem.plots.theme import palette


def test_a_colour_does_not_depend_on_earlier_calls():
    before = palette(["x", "y"])
    palette(["a", "b", "x"])
    assert palette(["y", "x"]) == before


@pytest.mark.parametrize(
    "groups",
    [["male", "m", "men", "other", "(missing)"], ["white", "a", "b", "c"], list(range(40))],
)
def test_no_two_groups_share_a_colour(groups):
    assert len(set(palette(groups).values())) == len(groups)


def test_a_table_keeps_text_as_text():
    table = html_table(pd.DataFrame({'"><b>': ["<i>"]}, index=["<u>"]))
    assert "&lt;u&gt;" in table
    assert not any(tag in table for tag in ("<b>", "<i>", "<u>"))
