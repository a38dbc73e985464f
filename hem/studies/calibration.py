"""How often the audit is right on simulated talks, whose truth is known."""

import pandas as pd

from hem.datasets.simulated import simulate_talks
from hem.ratings.verdicts import HIGHER, is_found

GAP, N_TALKS = 0.15, 2000


def calibration(runs: int) -> pd.Series:
    """Return three rates over fresh corpora of 2,000 talks.

    `coverage`: intervals that hold the planted gap of 0.15. `power`: such gaps that are reported.
    `false_alarms`: audits that report any gap where none is planted.
    """
    covered, found, alarms = [], [], []
    for run in range(0, 2 * runs, 2):
        biased = simulate_talks(N_TALKS, gender_bias=GAP, race_bias=GAP, random_state=run)
        rows = biased.audit(n_resamples=999, random_state=run).gaps
        is_reference = rows["group"] == rows["attribute"].map(biased.attributes)
        rows = rows[is_reference & rows["outcome"].isin(biased.positive)]
        covered.append(((rows["low"] <= GAP) & (rows["high"] >= GAP)).mean())
        found.append((rows["verdict"] == HIGHER).mean())
        fair = simulate_talks(N_TALKS, gender_bias=0, race_bias=0, random_state=run + 1)
        alarms.append(is_found(fair.audit(n_resamples=999, random_state=run).gaps["verdict"]).any())
    return pd.DataFrame({"coverage": covered, "power": found, "false_alarms": alarms}).mean()
