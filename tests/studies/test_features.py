from dataclasses import replace

import numpy as np
import pytest

from hem import simulate_talks
from hem.studies.features import Features


@pytest.fixture(scope="module")
def talks():
    return simulate_talks(300)


def changed(talks, **columns):
    return Features(replace(talks, table=talks.table.assign(**columns)), text=False)


def test_nothing_about_one_test_talk_reaches_the_features_of_another(talks):
    train, table = np.arange(200), talks.table.copy()
    table.loc[table.index[201:], ["views", "words", "keywords"]] = [1, 10**6, "new;newer"]
    table.loc[:, talks.studied] = 0
    before, after = (
        changed(replace(talks, table=t)).matrix(train)[0] for t in (talks.table, table)
    )
    used = np.abs(before[:201]).any(axis=0), np.abs(after[:201]).any(axis=0)
    np.testing.assert_allclose(before[:201, used[0]], after[:201, used[1]], atol=1e-6)


def test_the_vocabulary_comes_from_the_training_rows(talks):
    features = changed(talks, keywords=["a", "b"] * 50 + ["c; C ;d"] * 200)
    assert features.matrix(np.arange(100), ["keywords"])[0].shape == (300, 2)
    assert features.matrix(np.arange(300), ["keywords"])[0].shape == (300, 4)


def test_a_few_covariates_are_a_block_each_and_a_code_stays_narrow(talks):
    two = replace(talks, covariates=("length", "age_days"))
    blocks = changed(two).matrix(np.arange(300), ["views", "covariates"])[1]
    assert blocks.tolist() == ["views", "covariates: 1", "covariates: 2"]
    coded = changed(replace(talks, covariates=("code",)), code=[f"c{n}" for n in range(300)])
    assert coded.matrix(np.arange(300), ["covariates"])[1].tolist() == ["covariates"] * 50
