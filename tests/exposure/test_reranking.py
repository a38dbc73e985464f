import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment, linprog
from scipy.sparse import block_diag, vstack
from sklearn.metrics import ndcg_score

from hem import InputError, attention_scores, rerank
from hem.datasets.simulated_log import simulate_log
from hem.exposure import pricing
from hem.exposure.assignment import Lists, best_orders

TEN = pd.DataFrame({"item": range(10), "label": list("aaaabbbccc")})


def gap(log, items, by, top=None):
    """The largest gap, measured without the re-ranker's own accounts."""
    gaps = []
    for attribute in by:
        scores = attention_scores(log, items, by=attribute, top=top)
        gaps.append((scores / scores.sum() - items[attribute].value_counts(normalize=True)).abs())
    return pd.concat(gaps).max()


@pytest.mark.parametrize("relevance", [True, False])
@pytest.mark.parametrize(
    ("shares", "by", "top"),
    [
        ((0.6, 0.4), ["label"], None),
        ((0.6, 0.4), ["label"], 5),
        ((0.5, 0.3, 0.2), ["label"], None),
        ((0.6, 0.4), ["label", "region"], None),
    ],
)
def test_the_gap_closes(shares, by, top, relevance):
    log, items = simulate_log(1000, shares=shares, penalty=0.4)
    log = log if relevance else log.drop(columns="relevance")
    result = rerank(log, items, by=by, top=top, details=True)
    assert result.reachable
    assert result.gap_before == pytest.approx(gap(log, items, by, top))
    assert result.gap_after == pytest.approx(gap(result.log, items, by), abs=1e-12)
    assert result.gap_after <= 0.01 * result.gap_before


@given(st.integers(0, 999), st.integers(1, 7), st.integers(0, 6))
def test_each_list_gets_the_order_that_scipys_solver_finds(seed, slots, spare):
    rng, size = np.random.default_rng(seed), slots + spare
    gain, discount, weight = rng.random((3, size))
    cell, price = rng.integers(0, 3, size), rng.normal(size=3)
    lists = Lists(np.array([0]), np.array([size]), np.array([slots]), gain, cell, discount, weight)
    ndcg, attention = best_orders(lists, np.array([0]), price, np.arange(size))
    worth = np.outer(discount[:slots], gain) + np.outer(weight[:slots], price[cell])
    best = worth[linear_sum_assignment(worth, maximize=True)].sum()
    assert ndcg[0] + attention[0] @ price == pytest.approx(best)


def test_the_ndcg_lost_is_within_two_percent_of_the_least_that_a_linear_programme_allows():
    queries, length = 600, 5
    log, items = simulate_log(queries, length=length, penalty=0.3)
    relevance = log["relevance"].to_numpy().reshape(queries, length)
    discount = 1 / np.log2(np.arange(length) + 2)
    worth = (relevance / (relevance @ discount)[:, None])[:, :, None] * discount / queries
    in_b = (items["label"] == "b").to_numpy()
    attention = np.outer(in_b[log["item"]], length - np.arange(length)).reshape(1, -1)
    eye, ones = np.eye(length), np.ones(length)
    once = block_diag([np.vstack([np.kron(eye, ones), np.kron(ones, eye)])] * queries)
    due = np.append(np.ones(once.shape[0]), in_b.mean() * 15 * queries)
    best = -linprog(-worth.ravel(), A_eq=vstack([once, attention]), b_eq=due).fun

    result = rerank(log, items, by="label", details=True)
    new = result.log["relevance"].to_numpy().reshape(queries, length)
    assert result.ndcg_after == pytest.approx(ndcg_score(new, np.tile(discount, (queries, 1))))
    assert 1 - result.ndcg_after == pytest.approx(1 - best, rel=0.02)


@given(
    st.lists(st.lists(st.integers(0, 11), min_size=1, max_size=6, unique=True), max_size=6),
    st.sampled_from([None, 2]),
)
def test_no_item_is_invented_or_repeated_and_unknown_ones_stay(long, lists, top):
    log = long([0, 5], *lists)
    result = rerank(log, TEN, by="label", top=top, details=True)
    new, slots = result.log, log[log["rank"] <= (top or 9)]
    assert not new.duplicated(["query", "item"]).any()
    assert len(new.merge(log, on=["query", "item"])) == len(new)
    assert new[["query", "rank"]].values.tolist() == slots[["query", "rank"]].values.tolist()
    assert new[new["item"] > 9].values.tolist() == slots[slots["item"] > 9].values.tolist()


def test_a_target_out_of_reach_is_reported_and_approached(long):
    log = long(*[[0, 1, 2, 4]] * 500)
    items = TEN[:7]
    result = rerank(log, items, by="label", target={"b": 0.9}, details=True)
    assert not result.reachable
    assert result.log["item"].tolist() == [4, 0, 1, 2] * 500
    with pytest.warns(UserWarning, match="cannot be reached"):
        rerank(log, items, by="label", target={"b": 0.9})


def test_a_long_log_needs_about_one_solution_for_each_list(monkeypatch):
    solved = []

    def counted(lists, which, *others):
        solved.append(len(which))
        return best_orders(lists, which, *others)

    monkeypatch.setattr(pricing, "best_orders", counted)
    for seed in range(3):
        log, items = simulate_log(30_000, penalty=0.4, random_state=seed)
        assert rerank(log, items, by="label", details=True).gap_after < 1e-5
    assert sum(solved) < 2 * 90_000


def test_a_list_too_long_to_solve_is_refused_unless_it_is_cut():
    log, items = simulate_log(2, length=201)
    with pytest.raises(InputError, match=r"201 places .* --top"):
        rerank(log, items, by="label")
    assert len(rerank(log, items, by="label", top=10)) == 20


def test_a_fair_log_is_left_alone(long):
    log = long(*[[0, 4, 5, 1]] * 50)
    pd.testing.assert_frame_equal(rerank(log, TEN[:7], by="label", target={"b": 0.5}), log)


def test_other_columns_travel_with_their_items():
    log, items = simulate_log(50, penalty=0.3)
    log = log.assign(rank=log["rank"] - 1, note=log["item"].map("={}".format))
    new = rerank(log, items, by="label")
    assert list(new) == list(log)
    assert new["item"].tolist() != log["item"].tolist()
    assert new["rank"].tolist() == log["rank"].tolist()
    assert len(new.merge(log, on=["query", "item", "relevance", "note"])) == len(log)


def test_the_order_of_rows_does_not_matter():
    log, items = simulate_log(500, penalty=0.3)
    first, second = (rerank(rows, items, by="label") for rows in (log, log[::-1]))
    assert len(first.merge(second)) == len(log)


def test_a_repeat_in_a_list_is_dropped_with_a_warning(long):
    with pytest.warns(UserWarning, match="Dropped 1 row"):
        new = rerank(long([0, 4, 0], [4, 0]), TEN[:7], by="label", target={"b": 0.5})
    assert len(new) == 4


@pytest.mark.parametrize(
    ("change", "message"),
    [({"score": [1, None]}, "row 1: the relevance"), ({"score": ["1", "high"]}, "not a number")],
)
def test_bad_relevance_is_refused(long, change, message):
    with pytest.raises(InputError, match=message):
        rerank(long([0, 5]).assign(**change), TEN, by="label")
