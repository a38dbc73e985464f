"""The functions of the chapter on the price of parity, which turn talks into features and bars."""

import ast
from dataclasses import replace

import numpy as np
import pytest

from hem import simulate_talks
from hem.io.resources import resource


@pytest.fixture(scope="module")
def chapter():
    """The chapter's imports, constants and functions, with none of its analysis run."""

    def defines(node):
        targets = getattr(node, "targets", [getattr(node, "target", None)])
        constant = getattr(targets[0], "id", "").isupper()
        return constant or isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef)

    module = ast.parse(resource("notebooks/frontier.py").read_text("utf-8"))
    module.body = [node for node in module.body if defines(node)]
    exec(compile(module, "frontier.py", "exec"), names := {"DEFAULT": ""})
    return names


@pytest.fixture(scope="module")
def talks():
    return simulate_talks(300)


@pytest.fixture
def matrix(chapter):
    def of(talks, rows, names=None, **columns):
        found = chapter["features_of"](replace(talks, table=talks.table.assign(**columns)), False)
        return chapter["matrix"]({name: found[name] for name in names or found}, np.arange(rows))

    return of


def test_nothing_about_one_test_talk_reaches_the_features_of_another(talks, matrix):
    table = talks.table.copy()
    table.loc[table.index[201:], ["views", "words", "keywords"]] = [1, 10**6, "new;newer"]
    table.loc[:, talks.studied] = 0
    before, after = (matrix(replace(talks, table=t), 200)[0] for t in (talks.table, table))
    used = np.abs(before[:201]).any(axis=0), np.abs(after[:201]).any(axis=0)
    np.testing.assert_allclose(before[:201, used[0]], after[:201, used[1]], atol=1e-6)


def test_the_vocabulary_comes_from_the_training_rows(talks, matrix):
    keywords = ["a", "b"] * 50 + ["c; C ;d"] * 200
    assert matrix(talks, 100, ["keywords"], keywords=keywords)[0].shape == (300, 2)
    assert matrix(talks, 300, ["keywords"], keywords=keywords)[0].shape == (300, 4)


def test_a_few_covariates_are_a_block_each_and_a_code_stays_narrow(talks, matrix):
    two = replace(talks, covariates=("length", "age_days"))
    blocks = matrix(two, 300, ["views", "covariates"])[1]
    assert blocks == ["views", "covariates: 1", "covariates: 2"]
    coded, codes = replace(talks, covariates=("code",)), [f"c{n}" for n in range(300)]
    assert matrix(coded, 300, ["covariates"], code=codes)[1] == ["covariates"] * 50


def test_the_bars_withhold_a_tiny_group(talks, chapter):
    race = ["tiny"] * 2 + ["a", "b", "b"] * 99 + ["b"]
    chapter["talks"] = replace(talks, table=talks.table.assign(race=race))
    scores = (np.array(race) == "b")[None, :, None]
    rates = {bar["name"]: bar["rates"] for bar in chapter["bars"](scores, "race")}
    assert rates["b"] == [1] and rates["tiny"] is None
