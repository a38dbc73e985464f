import numpy as np
import pandas as pd
import pytest

from hem import InputError
from hem.ratings.labels import median_labels
from hem.ratings.parity import cv_prob, noise_floor, spd


def test_spd_is_the_size_of_each_labels_gap():
    labels, inside = [[0, 1], [0, 1], [1, 1], [0, 0]], [True, True, False, False]
    assert spd(labels, in_group=inside).tolist() == [0.5, 0.5]


def test_undefined_measures_are_nan():
    assert np.isnan(spd([1, 0], in_group=[True, True]))
    assert np.isnan(noise_floor(in_group=[True, True]))
    assert np.isnan(cv_prob([1, 0], groups=["a", "a"]))
    assert np.isnan(cv_prob([0, 0], groups=["a", "b"]))


def test_noise_floor_is_the_mean_spd_of_a_coin():
    inside = np.arange(400) < 100
    coins = np.random.default_rng(0).random((400, 5000)) < 0.3
    expected = spd(coins, in_group=inside).mean()
    assert noise_floor(in_group=inside, rate=0.3) == pytest.approx(expected, rel=0.03)


def test_the_correction_recovers_the_true_variance_of_the_rates():
    truth = np.array([0.2, 0.35, 0.5, 0.65, 0.8])
    groups = np.repeat(np.arange(5), 30)
    labels = np.random.default_rng(0).random((150, 4000)) < truth[groups, None]

    def variance(**options):
        return np.mean((cv_prob(labels, groups=groups, **options) * labels.mean(axis=0)) ** 2)

    assert variance(corrected=True) == pytest.approx(truth.var(ddof=1), rel=0.02)
    assert variance() > 1.08 * truth.var(ddof=1)


def test_ties_never_make_a_constant_label():
    labels = median_labels(
        pd.DataFrame({"rare": [0, 0, 0, 1], "common": [0, 1, 1, 1], "tied": [1, 3, 3, 5]})
    )
    assert labels.to_dict("list") == {
        "rare": [0, 0, 0, 1],
        "common": [0, 1, 1, 1],
        "tied": [0, 1, 1, 1],
    }
    with pytest.raises(InputError, match="same in every row"):
        median_labels(pd.DataFrame({"flat": [3, 3, 3]}))


def test_the_correction_by_hand():
    # Rates 0.75 and 0.25 of four: variance 1/8, less 0.1875 / 3 for sampling, over a mean of 0.5.
    labels, groups = [1, 1, 1, 0, 1, 0, 0, 0], list("aaaabbbb")
    assert cv_prob(labels, groups=groups, corrected=True) == pytest.approx(0.25 / 0.5)
