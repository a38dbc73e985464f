import pytest

from hem import audit_ratings
from hem.datasets.skating import load_skating


def test_skating_has_the_reference_values_and_no_names(ted):
    rows = load_skating()
    roles = {"outcomes": "points", "groups": "nation", "speaker": "performance"}
    roles |= {"rater": "judge", "rater_group": "judge_country"}
    own = rows["nation"] == rows["judge_country"]
    assert (len(rows), rows["performance"].nunique(), rows["judge"].nunique()) == (2250, 250, 48)
    assert own.sum() == 138
    assert set(rows.select_dtypes(exclude="number")) == {"nation", "judge_country"}
    effect = audit_ratings(rows, **roles).own_group.at["points", "effect"]
    assert effect == pytest.approx(3.745, abs=1e-3)
