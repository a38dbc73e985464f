import pandas as pd

from hem.groups import publishable


def test_many_rows_of_one_person_do_not_make_a_group_large():
    groups = pd.DataFrame({"team": list("aaaaabbbbbcccccc")})
    kept, notes = publishable(groups, pd.Series([*range(10), *[10] * 6]))
    assert set(kept["team"]) == {"a", "b"}
    assert "1 person" in notes[0]


def test_tiny_groups_stay_if_together_they_hide_each_other():
    groups = pd.DataFrame({"team": list("aaaaabbbbbcccdd")})
    assert len(publishable(groups, pd.Series(range(15)))[0]) == 15
