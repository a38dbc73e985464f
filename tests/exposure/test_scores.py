import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hem import InputError, attention_scores

LISTS = st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=6), min_size=1, max_size=8)


def test_cooltube_scores(cooltube):
    expected = [13, 16, 3, 7, 24, 11, 13, 5, 11, 10, 0, 2, 5, 6, 2, 1, 7, 5, 4, 5]
    assert attention_scores(*cooltube).to_dict() == dict(enumerate(expected, 1))
    assert attention_scores(*cooltube, by="gender").to_dict() == {"man": 82, "woman": 68}
    assert attention_scores(*cooltube, by=["gender", "nationality"]).to_dict() == {
        "man × national": 82,
        "woman × foreign": 57,
        "woman × national": 11,
    }


@given(LISTS)
def test_scores_are_the_formula_written_out_and_conserve_attention(long, lists):
    longest = max(map(len, lists))
    expected = dict.fromkeys(range(10), 0)
    for items in lists:
        for position, item in enumerate(items):
            expected[item] += longest - position
    catalogue = pd.DataFrame({"item": range(10), "odd": np.arange(10) % 2})
    assert attention_scores(long(*lists), catalogue).to_dict() == expected
    total = sum(longest - position for items in lists for position in range(len(items)))
    assert attention_scores(long(*lists), catalogue, by="odd").sum() == total


@given(LISTS, st.randoms())
def test_row_order_spelling_and_first_rank_do_not_matter(long, lists, random):
    log = long(*lists)
    other = log.sample(frac=1, random_state=random.randrange(99))
    other = other.assign(item=other["item"].map("é-{}".format), rank=other["rank"] - 1)
    assert attention_scores(other).tolist() == attention_scores(log).tolist()


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ("logarithmic", [1, 1 / np.log2(3), 0.5]),
        ("geometric", [1, 0.85, 0.7225]),
        ("geometric:0.5", [1, 0.5, 0.25]),
        ("uniform", [1, 1, 1]),
        ("5,3", [5, 3, 0]),
        ([4, 2, 1, 9], [4, 2, 1]),
        (lambda p: 1 / (p + 1), [1, 1 / 2, 1 / 3]),
    ],
)
def test_weights(long, weights, expected):
    assert attention_scores(long("abc"), weights=weights).tolist() == pytest.approx(expected)


def test_a_repeat_scores_twice_ties_score_alike_and_a_gap_stays(long):
    assert attention_scores(long("aba")).to_dict() == {"a": 4, "b": 2}
    assert attention_scores(long("abc").assign(rank=[1, 1, 3])).tolist() == [3, 3, 1]
    assert attention_scores(long("abc").assign(rank=[1, 2, 5])).tolist() == [5, 4, 1]


def test_top_sets_the_length_of_a_list(long):
    assert attention_scores(long("abc"), top=2).to_dict() == {"a": 2, "b": 1}
    assert attention_scores(long("abc"), top=10).tolist() == [10, 9, 8]


def test_unknown_items_and_missing_groups_are_categories(long):
    items = pd.DataFrame({"item": list("abd"), "kind": ["x", None, "X "]})
    scores = attention_scores(long("abcd"), items, by="kind")
    assert scores.to_dict() == {"(missing)": 3, "X": 5, "(unknown)": 2}


def test_ids_match_across_types_but_keep_their_zeros(long):
    assert attention_scores(long([7.0, 8.0]), ["7", "007"]).to_dict() == {"7": 2, "007": 0, 8: 1}
    assert attention_scores(long([-1, 10**15]), [10**15, -1]).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"rank": [1, 2.5]}, {}, "row 1: 2.5 .* is no rank"),
        ({"rank": [1, -2]}, {}, "row 1: -2 .* is no rank"),
        ({"rank": [1, 10**9]}, {}, "up to 10,000"),
        ({"rank": ["1", "top"]}, {}, 'row 1: "top" .* not a number'),
        ({"item": ["a", None]}, {}, 'row 1: column "item" is blank'),
        ({}, {"weights": "liner"}, 'Did you mean "linear"'),
        ({}, {"weights": [1, -1]}, "0 or more"),
        ({}, {"top": 0}, "`top=` must be"),
        ({}, {"by": "kind"}, "`items=`"),
        ({}, {"rank": "rnak"}, 'no column "rnak"'),
        ({}, {"items": ["a", "a"]}, "listed twice"),
        ({}, {"items": ["x"]}, "Spell them alike"),
    ],
)
def test_bad_input_gets_its_cause(long, change, options, message):
    with pytest.raises(InputError, match=message):
        attention_scores(long("ab").assign(**change), **options)


def test_an_empty_log_is_refused(long):
    with pytest.raises(InputError, match="no recommendations"):
        attention_scores(long("ab").iloc[:0])
