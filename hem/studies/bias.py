"""Ratings by group and by HEM: sections 4.4 and 4.5 of the paper."""

from typing import Any

import numpy as np
import pandas as pd

from hem.datasets.talks import Talks
from hem.groups import intersect
from hem.metric.binning import N_BINS, hem_bins
from hem.ratings.audit import RatingAudit, audit_ratings
from hem.ratings.intervals import means_by
from hem.studies.cohort import labels_of


def audit_values(
    talks: Talks, values: pd.DataFrame, groups: pd.DataFrame, *, seed: int = 0, **options: Any
) -> RatingAudit:
    """Audit columns that have a row for each talk, with talks clustered by speaker."""
    table = pd.concat([values, groups, talks.table["speaker"]], axis=1)
    options |= {"speaker": "speaker", "random_state": seed}
    return audit_ratings(table, outcomes=list(values), groups=list(groups), **options)


def audit_labels(talks: Talks, **options: Any) -> RatingAudit:
    """Audit the labels of every group of every attribute."""
    return audit_values(talks, labels_of(talks), talks.table[list(talks.attributes)], **options)


def audit_sides(talks: Talks, values: pd.DataFrame, *, seed: int = 0) -> pd.DataFrame:
    """Return the gaps between each reference group and everyone else, as the paper compares."""
    return audit_values(talks, values, talks.sides, seed=seed).gaps


def audit_intersections(talks: Talks, *, seed: int = 0) -> pd.DataFrame | None:
    """Return the gaps of the combined sides, unless there are none or one is too small to show."""
    combined = intersect(talks.sides, list(talks.attributes))
    if len(talks.attributes) < 2 or not talks.shown(combined).all():
        return None
    return audit_values(talks, labels_of(talks), combined.to_frame(), seed=seed).gaps


def reference_rows(talks: Talks, gaps: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of an audit that are about a reference group."""
    return gaps[gaps["group"] == gaps["attribute"].map(talks.attributes)]


def good_to_bad(talks: Talks) -> pd.Series:
    """Return the log of positive over negative votes, which no other rating's share can move."""
    good, bad = (talks.table[list(side)].sum(axis=1) for side in (talks.positive, talks.negative))
    return np.log((good + 0.5) / (bad + 0.5)).rename("log(good / bad)")  # Half a vote avoids log 0.


def bin_counts(talks: Talks) -> pd.DataFrame:
    """Return the number of talks in each bin of each metric."""
    counts = hem_bins(talks.hem).apply(pd.Series.value_counts)
    return counts.reindex(range(N_BINS)).fillna(0).astype(int)


def ratings_by_bin(talks: Talks) -> pd.DataFrame:
    """Return each studied rating's mean share or score in each bin of each metric."""
    shares, speakers = talks.shares[talks.studied], talks.table["speaker"]
    return pd.concat(
        means_by(shares, [bins.rename("bin")], speakers=speakers).assign(metric=metric)
        for metric, bins in hem_bins(talks.hem).items()
    )


def rates_by_bin(talks: Talks, attribute: str, metric: str) -> pd.DataFrame:
    """Return each label's rate on both sides of an attribute, in each bin of a metric."""
    by = [talks.sides[attribute].rename("group"), hem_bins(talks.hem[metric]).rename("bin")]
    return means_by(labels_of(talks), by, speakers=talks.table["speaker"])


def separated_bins(rates: pd.DataFrame) -> tuple[int, int]:
    """Return how many pairs of intervals in `rates_by_bin` do not overlap, and how many exist."""
    pairs = (
        rates.dropna()
        .groupby(["outcome", "bin"])
        .agg(n=("n", "size"), low=("low", "max"), high=("high", "min"))
    )
    pairs = pairs[pairs["n"] == 2]
    return int((pairs["low"] > pairs["high"]).sum()), len(pairs)
