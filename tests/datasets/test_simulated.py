import pandas as pd
import pytest

from hem import InputError, load_talks, simulate_talks


@pytest.mark.parametrize(("gender", "race"), [(0.15, 0.15), (0, 0), (0.3, -0.1)])
def test_the_planted_gap_is_the_true_gap(gender, race):
    talks = simulate_talks(60_000, gender_bias=gender, race_bias=race)
    for attribute, planted in {"gender": gender, "race": race}.items():
        inside = talks.table[attribute] == talks.attributes[attribute]
        gaps = (talks.labels[inside].mean() - talks.labels[~inside].mean()).tolist()
        assert gaps == pytest.approx([planted] * 3 + [0] * 3, abs=0.017)


def test_quality_drives_the_ratings():
    talks = load_talks("simulated")
    correlations = talks.shares.corrwith(talks.table["true_quality"])
    assert (correlations[list(talks.positive)] > 0.4).all()
    assert (correlations[list(talks.negative)] < -0.4).all()
    assert talks.shares.sum(axis=1).tolist() == pytest.approx([1] * len(talks))


def test_the_seed_decides_the_corpus():
    pd.testing.assert_frame_equal(load_talks("simulated").table, load_talks("simulated").table)
    assert (
        load_talks("simulated", random_state=1).fingerprint != load_talks("simulated").fingerprint
    )


def test_the_name_sets_the_gap():
    assert load_talks("simulated:0.3").planted == {"gender": 0.3, "race": 0.3}
    with pytest.raises(InputError, match="between"):
        load_talks("simulated:0.9")
    with pytest.raises(InputError, match='Did you mean "simulated"'):
        load_talks("simulted")
