"""No number in an audit may depend on the ratings of under five people alone."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hem import audit_ratings
from hem.ratings.withholding import revealing


def safe_rows(groups, person):
    return ~revealing(np.ones((len(person), 1), dtype=bool), groups, person)[:, 0]


def test_many_rows_of_one_person_do_not_make_a_group_large():
    team = np.repeat([0, 1, 2], [5, 5, 6])[:, None]
    assert safe_rows(team, np.array([*range(10), *[10] * 6])).tolist() == [True] * 10 + [False] * 6


def test_tiny_groups_stay_if_together_they_hide_each_other():
    assert safe_rows(np.repeat(range(4), [5, 5, 3, 2])[:, None], np.arange(15)).all()


def test_two_attributes_that_differ_by_one_person_do_not_show_that_person():
    groups = np.repeat([[0, 0], [0, 1], [1, 1]], [10, 1, 10], axis=0)
    assert np.flatnonzero(~safe_rows(groups, np.arange(21))).tolist() == [10]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([1, 2, 3, 6, 12, 20]), min_size=9, max_size=9))
def test_no_small_cell_follows_from_the_published_means(sizes):
    cell = np.repeat(np.arange(9), sizes)
    table = pd.DataFrame({"a": cell // 3, "b": cell % 3, "y": np.sqrt(cell + 2)}).astype(
        {"a": str, "b": str}
    )
    gaps = audit_ratings(
        table, outcomes="y", groups=["a", "b"], intersections=True, n_resamples=99
    ).gaps.dropna(subset="rate")
    table["a × b"] = table["a"] + " × " + table["b"]
    kept = table[safe_rows(table[["a", "b"]].to_numpy(dtype=int), np.arange(len(table)))]
    known = [np.isin(range(9), cell[kept.index])]
    for row in gaps.itertuples():
        rows = kept[kept[row.attribute] == row.group]
        assert row.rate == pytest.approx(rows["y"].mean())
        known.append(np.isin(range(9), cell[rows.index]))
    rank = np.linalg.matrix_rank(np.array(known, dtype=float))
    for small in np.flatnonzero(np.array(sizes) < 5):
        assert np.linalg.matrix_rank([*known, np.eye(9)[small]]) > rank
