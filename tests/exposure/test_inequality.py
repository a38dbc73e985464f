import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hem import InputError, atkinson, attention_scores, gini, lorenz, theil

VALUES = st.lists(st.integers(0, 1000), min_size=1, max_size=30).filter(any)


def test_cooltube_inequality(cooltube):
    scores = attention_scores(*cooltube)
    assert gini(scores) == pytest.approx(0.4073333, abs=1e-7)
    assert gini(attention_scores(cooltube[0])) == pytest.approx(0.3761404, abs=1e-7)
    assert theil(scores) == pytest.approx(0.2844210, abs=1e-7)


@given(VALUES)
def test_gini_is_the_mean_difference_and_twice_the_area_above_the_lorenz_curve(values):
    pairs = sum(abs(a - b) for a in values for b in values)
    assert gini(values) == pytest.approx(pairs / (2 * len(values) * sum(values)), abs=1e-12)
    curve = lorenz(values)
    area = np.trapezoid(curve["share"], curve["population"])
    assert gini(values) == pytest.approx(1 - 2 * area, abs=1e-12)


def test_a_lorenz_curve_of_groups_starts_with_the_poorest_per_member():
    curve = lorenz([6, 4], sizes=[3, 1])
    assert curve.to_dict("list") == {"population": [0, 0.75, 1], "share": [0, 0.6, 1]}


def test_atkinson_compares_a_mean_with_the_arithmetic_one():
    assert atkinson([1, 4], 1) == pytest.approx(1 - 2 / 2.5)
    assert atkinson([1, 4], 2) == pytest.approx(1 - 1.6 / 2.5)
    assert atkinson([0, 4], 1) == 1


@pytest.mark.parametrize("measure", [gini, theil, atkinson])
def test_nothing_to_share_is_undefined_and_a_debt_is_refused(measure):
    for values in ([], [0, 0]):
        with pytest.warns(RuntimeWarning, match="undefined"):
            assert np.isnan(measure(values))
    with pytest.raises(InputError, match="0 or more"):
        measure([1, -1])
