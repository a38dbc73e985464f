import pytest

from hem import attention_scores, audit_exposure, gini
from hem.datasets.ted import related_talks


def test_teds_related_talks(ted):
    log, talks = related_talks(), ted.subset(ted.table["gender"] != "(missing)")
    shown = attention_scores(log)
    assert (len(log), log["query"].nunique(), len(shown), shown.sum()) == (12036, 2007, 2376, 42135)
    assert gini(shown) == pytest.approx(0.43944, abs=1e-5)

    audit = audit_exposure(log, talks.table, by="gender", owner="speaker")
    assert (len(audit.known), (audit.known["score"] == 0).sum()) == (2383, 129)
    assert audit.inequality["gini"] == pytest.approx(0.46630, abs=1e-5)
    groups = audit.groups.set_index("group")
    assert groups["score"][["female", "male", "other"]].tolist() == [12592, 28186, 195]
    assert groups.loc["(unknown)", "appearances"] == 310
    assert groups.loc["female", ["share", "fair_share"]].tolist() == pytest.approx(
        [0.307, 0.322], abs=5e-4
    )
    rest = audit_exposure(log, talks.sides, by="race").groups.set_index("group").loc["not White"]
    assert rest["score"] == 7250
    assert rest[["share", "fair_share"]].tolist() == pytest.approx([0.177, 0.202], abs=5e-4)
