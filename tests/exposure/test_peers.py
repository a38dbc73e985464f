"""Agreement with LensKit, FairRankTune and PySAL, where the definitions coincide."""

import pandas as pd
import pytest

from hem import atkinson, attention_scores, audit_exposure, gini, theil
from hem.datasets.simulated_log import simulate_log


@pytest.fixture(scope="module")
def simulated():
    return simulate_log(200, items=150, shares=(0.5, 0.3, 0.2), penalty=0.5)


def test_the_peers_figures_for_cooltube(cooltube):
    assert gini(attention_scores(*cooltube, weights="uniform")) == pytest.approx(0.374)
    assert gini(attention_scores(*cooltube, weights="geometric")) == pytest.approx(0.38301105)
    per_artist = attention_scores(*cooltube, by="gender", weights="logarithmic") / 10
    assert per_artist.to_dict() == pytest.approx({"woman": 1.39288952, "man": 1.55556960})


@pytest.mark.parametrize(
    ("name", "weights"), [("ListGini", "uniform"), ("ExposureGini", "geometric")]
)
def test_lenskit(simulated, name, weights):
    lenskit = pytest.importorskip("lenskit", reason="pip install --no-deps lenskit==2025.8.1")
    log, items = simulated
    lists = lenskit.data.ItemListCollection.from_df(
        log.rename(columns={"item": "item_id"}), "query"
    )
    metric = getattr(lenskit.metrics, name)(items=len(items))
    theirs = metric.global_aggregate([metric.compute_list_data(x, None) for x in lists.lists()])
    assert gini(attention_scores(log, items, weights=weights)) == pytest.approx(theirs, rel=1e-5)


def test_fairranktune(simulated, long):
    metrics = pytest.importorskip("FairRankTune").Metrics
    log, items = simulated
    labels = dict(zip(items["item"], items["label"], strict=True))
    _, theirs = metrics.EXP(log.pivot(index="rank", columns="query")["item"], labels, "MinMaxRatio")
    ours = attention_scores(log, items, by="label", weights="logarithmic")
    assert (ours / items["label"].value_counts()).to_dict() == pytest.approx(theirs)

    # Their NDKL takes one list, and its own mix as the target.
    order = items.sort_values("appeal")["item"].tolist()
    ndkl = audit_exposure(long(order), items, by="label").attributes["ndkl"].item()
    assert ndkl == pytest.approx(metrics.NDKL(pd.DataFrame(order), labels), abs=1e-5)


def test_pysal(simulated):
    inequality = pytest.importorskip("inequality")
    scores, labels = attention_scores(*simulated).to_numpy(), simulated[1]["label"].to_numpy(str)
    assert gini(scores) == pytest.approx(inequality.gini.Gini(scores).g)
    assert theil(scores) == pytest.approx(inequality.theil.Theil(scores).T)
    parts = inequality.theil.TheilD(scores, labels)
    ours = audit_exposure(*simulated, by="label").attributes.iloc[0]
    assert (ours["theil_between"], ours["theil_within"]) == pytest.approx(
        (parts.bg.item(), parts.wg.item())
    )
    assert atkinson(scores + 1) == pytest.approx(inequality.atkinson.Atkinson(scores + 1, 0.5).A)
