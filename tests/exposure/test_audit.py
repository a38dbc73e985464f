import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from hem import InputError, attention_scores, audit_exposure
from hem.datasets.simulated_log import simulate_log


def test_cooltube_audit(cooltube):
    audit = audit_exposure(*cooltube, by=["gender", "nationality"])
    assert audit.items["fair_score"].tolist() == pytest.approx([7.5] * 20)
    assert audit.items["fair_appearances"].tolist() == pytest.approx([2.5] * 20)
    assert audit.items.set_index("item").loc[11, "shortfall"] == pytest.approx(7.5)
    groups = audit.groups.set_index("group").loc[["woman", "man", "foreign", "national"]]
    assert groups["score"].tolist() == [68, 82, 57, 93]
    assert groups["shortfall"].tolist() == pytest.approx([7, -7, -4.5, 4.5])
    assert groups["fair_appearances"].tolist() == pytest.approx([25, 25, 17.5, 32.5])
    attributes = audit.attributes.iloc[:2]
    assert attributes["theil_between"].tolist() == pytest.approx([0.0043619, 0.0019537], abs=1e-7)
    assert attributes["gini_of_totals"].tolist() == pytest.approx([0.0466667, 0.12], abs=1e-7)
    assert attributes["gini_between"].tolist() == pytest.approx([7 / 150, 4.5 / 150])
    assert (audit.lists, audit.unfair) == (10, False)


@pytest.mark.parametrize(("order", "expected"), [("wxyz", 0.45237), ("wyxz", 0.28164)])
def test_ndkl_of_one_list(long, order, expected):
    items = pd.DataFrame({"item": list("wxyz"), "kind": list("aabb")})
    audit = audit_exposure(long(order), items, by="kind")
    assert audit.attributes["ndkl"].item() == pytest.approx(expected, abs=1e-5)
    assert audit.groups["low"].isna().all()


def test_ndkl_of_ragged_lists_is_the_definition_written_out(messy):
    log, items = messy
    target = items["label"].value_counts(normalize=True)
    values = []
    for _, labels in log.merge(items).sort_values("rank").groupby("query")["label"]:
        tops = [labels[:k].value_counts(normalize=True) for k in range(1, len(labels) + 1)]
        divergences = [(top * np.log(top / target)).sum() for top in tops]
        values.append(np.average(divergences, weights=1 / np.log2(np.arange(len(tops)) + 2)))
    audit = audit_exposure(log, items, by="label")
    assert audit.attributes["ndkl"].item() == pytest.approx(np.mean(values))


def test_intervals_are_those_of_a_weighted_regression_clustered_by_query(messy):
    log, items = messy
    rows = log.merge(items)
    for group in audit_exposure(log, items, by="label").judged.itertuples():
        model = sm.WLS(1.0 * (rows["label"] == group.group), np.ones(len(rows)), 7 - rows["rank"])
        fit = model.fit(cov_type="cluster", cov_kwds={"groups": rows["query"]}, use_t=True)
        assert [group.low, group.high] == pytest.approx(fit.conf_int().iloc[0].tolist())


def test_unknown_items_are_reported_and_kept_out_of_the_shares(messy):
    log, items = messy
    audit = audit_exposure(log, items, by="label")
    lacking = log[~log["item"].isin(items["item"])]
    unknown = audit.groups.set_index("group").loc["(unknown)"]
    assert (unknown["score"], unknown["verdict"]) == ((7 - lacking["rank"]).sum(), "not judged")
    assert audit.groups["score"].sum() == audit.items["score"].sum() == (7 - log["rank"]).sum()
    assert audit.groups["share"].sum() == pytest.approx(1)
    assert "The catalogue lacks" in audit.notes[0]


def test_without_uncertainty_the_sums_are_the_same_and_nothing_is_judged(messy):
    log, items = messy
    quick = audit_exposure(log.drop(columns="query"), items, by="label", uncertainty=False)
    full = audit_exposure(log, items, by="label")
    sums = ["group", "score", "fair_score", "gap"]
    pd.testing.assert_frame_equal(quick.groups[sums], full.groups[sums])
    assert (quick.unfair, quick.groups["p"].count()) == (None, 0)
    assert "chance" not in quick._repr_html_()
    assert "within chance" in full._repr_html_()


def test_the_order_of_rows_changes_no_figure(messy):
    log, items = messy
    first = audit_exposure(log, items, by=["label", "region"])
    second = audit_exposure(log[::-1], items[::-1], by=["label", "region"])
    pd.testing.assert_frame_equal(first.groups, second.groups)
    pd.testing.assert_frame_equal(first.attributes, second.attributes)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"merit": "plays"}, [1, 3, 2, 4]),
        ({"target": {"A": 0.8}}, [4, 4, 1, 1]),
        ({"target": {"kind": {"a": 0.2, "b": 0.8}}, "merit": "plays"}, [0.5, 1.5, 8 / 3, 16 / 3]),
        ({"target": {"a": 0.8, "side:l": 0.25}}, [2, 6, 0.5, 1.5]),
    ],
)
def test_fair_scores_follow_merit_and_targets(long, options, expected):
    items = pd.DataFrame(
        {"item": list("wxyz"), "kind": list("aabb"), "side": list("lrlr"), "plays": [1, 3, 2, 4]}
    )
    audit = audit_exposure(long("wxyz"), items, by=["kind", "side"], **options)
    assert audit.items["fair_score"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "gendre"}, 'Did you mean "gender"'),
        ({"by": "planet"}, "only one group"),
        ({"by": "gender", "target": {"women": 0.5}}, 'Did you mean "woman"'),
        ({"by": "gender", "target": {"woman": 50}}, "between 0 and 1"),
        ({"by": "gender", "target": {"woman": 0.5, "man": 0.3}}, "add up to 0.8"),
        ({"by": ["gender", "nationality"], "target": {"woman": 0.2, "foreign": 0.6}}, "at once"),
        ({"merit": "gender"}, "not a number"),
        ({"merit": "debt"}, "negative"),
    ],
)
def test_bad_input_gets_its_cause(cooltube, options, message):
    with pytest.raises(InputError, match=message):
        audit_exposure(cooltube[0], cooltube[1].assign(planet="Earth", debt=-1), **options)


def test_ties_and_mixed_first_ranks_are_noted(cooltube):
    log, items = cooltube
    assert not audit_exposure(log, items, by="gender").notes
    tied = log.assign(query=log["query"] // 2)
    assert "tied ranks" in audit_exposure(tied, items, by="gender").notes[0]
    mixed = log.assign(rank=log["rank"] - (log["query"] > 3))
    assert "first place in 3 lists" in audit_exposure(mixed, items, by="gender").notes[0]


def verdicts(log, items, **options):
    return audit_exposure(log, items, by="label", **options).groups["verdict"].tolist()


def test_a_planted_penalty_is_found():
    assert verdicts(*simulate_log(penalty=0.8)) == ["too much", "too little"]


def test_merit_explains_a_gap_that_it_causes_and_no_other():
    log, items = simulate_log(items=600)
    rng = np.random.default_rng(1)
    unpopular = np.log(items["appeal"]) + rng.normal(size=600) < 0
    relabelled = items.assign(label=np.where(unpopular, "b", "a"))
    assert verdicts(log, relabelled) == ["too much", "too little"]
    assert verdicts(log, relabelled, merit="appeal") == ["within chance"] * 2
    assert verdicts(*simulate_log(penalty=0.5), merit="appeal") == ["too much", "too little"]


def test_a_target_is_judged_in_place_of_the_catalogue():
    log, items = simulate_log(penalty=0.8)
    scores = attention_scores(log, items, by="label")
    assert verdicts(log, items, target={"b": scores["b"] / scores.sum()}) == ["within chance"] * 2
    assert verdicts(*simulate_log(), target={"b": 0.7}) == ["too much", "too little"]


def test_a_group_above_its_fair_share_and_below_its_peers_is_mixed(long):
    # The recommender favours high merit far beyond proportion, and "b" is the weaker half of it.
    items = pd.DataFrame({"item": range(60), "label": list("ba" * 10 + "a" * 40)})
    items["merit"] = np.repeat([2, 1], [20, 40])
    log = long(*([item] for item in np.repeat(range(60), [8, 12] * 10 + [1] * 40)))
    audit = audit_exposure(log, items, by="label", merit="merit")
    assert audit.groups["verdict"].tolist() == ["mixed", "mixed"]
    assert not audit.unfair
    assert '"b" gets 33.3% against a fair 25.0%, but items of like merit get more' in repr(audit)


def test_targets_divide_what_items_with_no_group_leave(long):
    items = pd.DataFrame({"item": list("wxyz"), "kind": ["a", "a", "b", None]})
    audit = audit_exposure(long("wxyz"), items, by="kind", target={"a": 0.5, "b": 0.5})
    assert audit.groups["fair_share"].tolist() == pytest.approx([0.25, 0.375, 0.375])
    assert "The kind is blank for 1 item (z)" in audit.notes[0]
