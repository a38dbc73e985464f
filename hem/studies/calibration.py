"""How often the audit is right on simulated talks, whose truth is known."""

import pandas as pd

from hem.datasets.simulated import simulate_talks
from hem.datasets.talks import Talks
from hem.io.cache import cached
from hem.ratings.verdicts import HIGHER, is_found
from hem.studies.bias import audit_labels, reference_rows

GAP, N_TALKS = 0.15, 2000


def _gaps(talks: Talks, seed: int) -> pd.DataFrame:
    return audit_labels(talks, seed=seed, n_resamples=999).gaps


@cached
def calibration(runs: int, seed: int = 0) -> pd.Series:
    """Return three rates over fresh corpora of 2,000 talks.

    `coverage`: intervals that hold the planted gap of 0.15. `power`: such gaps that are reported.
    `false_alarms`: audits that report any gap where none is planted.
    """
    covered, found, alarms = [], [], []
    for run in range(2 * seed * runs, 2 * (seed + 1) * runs, 2):
        biased = simulate_talks(N_TALKS, gender_bias=GAP, race_bias=GAP, random_state=run)
        rows = reference_rows(biased, _gaps(biased, run))
        rows = rows[rows["outcome"].isin(biased.positive)]
        covered.append(((rows["low"] <= GAP) & (rows["high"] >= GAP)).mean())
        found.append((rows["verdict"] == HIGHER).mean())
        fair = simulate_talks(N_TALKS, gender_bias=0, race_bias=0, random_state=run + 1)
        alarms.append(is_found(_gaps(fair, run)["verdict"]).any())
    return pd.DataFrame({"coverage": covered, "power": found, "false_alarms": alarms}).mean()
