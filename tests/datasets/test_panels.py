import numpy as np
import pytest

from hem import audit_ratings
from hem.datasets.panels import load_skating, simulate_panel


def test_skating_has_the_reference_values_and_no_names(ted):
    rows, roles, _ = load_skating()
    own = rows["nation"] == rows["judge_country"]
    assert (len(rows), rows["performance"].nunique(), rows["judge"].nunique()) == (2250, 250, 48)
    assert own.sum() == 138
    assert set(rows.select_dtypes(exclude="number")) == {"nation", "judge_country"}
    effect = audit_ratings(rows, **roles).own_group.at["points", "effect"]
    assert effect == pytest.approx(3.745, abs=1e-3)


def test_the_simulated_gap_is_the_raters_alone():
    rows = simulate_panel(20_000, own_group=0.5).rows
    means = rows.groupby("region")[["score", "true_skill"]].mean().diff().loc["south"]
    assert means["score"] < -0.4
    assert means["true_skill"] == pytest.approx(0, abs=0.05)
    rest = rows["score"] - rows["true_skill"] + rows["true_severity"]
    slope, _ = np.polyfit(rows["region"] == rows["rater_region"], rest, 1)
    assert slope == pytest.approx(0.5, abs=0.02)
