"""A simulated recommender, with uneven popularity and a planted penalty of known size."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

_POOL = 3  # Items retrieved for each one that is listed.


def simulate_log(
    queries: int = 1000,
    *,
    items: int = 300,
    length: int = 10,
    shares: Sequence[float] = (0.6, 0.4),
    penalty: float = 0.0,
    skew: float = 1.0,
    owners: int | None = None,
    random_state: int | None = 0,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a log (query, item, rank, relevance) and its items (item, label, region, appeal).

    Each item has a log-normal `appeal` with spread `skew`, and a random `label` and `region`. A
    query retrieves items at random, and lists them by appeal times the user's own taste. The
    recommender takes `penalty` off the logarithm of that for items with the label "b". With
    `owners`, the items have an `artist`, who sets their label and most of their appeal.

    Examples
    --------
    >>> log, items = simulate_log(2, length=3)
    >>> log.shape
    (6, 4)
    """
    rng = np.random.default_rng(random_state)
    label = rng.choice(len(shares), items, p=shares)
    appeal = rng.normal(0, skew, items)
    artist = np.arange(items) % (owners or items)
    if owners:
        label, appeal = label[artist], 0.8 * rng.normal(0, skew, owners)[artist] + 0.6 * appeal
    pool = min(_POOL * length, items)
    # Steps that add up to no more than the catalogue never land on one item twice.
    steps = rng.integers(1, items // pool + 1, (queries, pool), dtype=np.int32)
    retrieved = (rng.integers(0, items, (queries, 1)) + steps.cumsum(axis=1)) % items
    liking = (appeal - penalty * (label == 1))[retrieved] + rng.standard_normal(retrieved.shape)
    best = np.argsort(-liking, axis=1)[:, :length]
    log = pd.DataFrame(
        {
            "query": np.repeat(np.arange(queries), best.shape[1]),
            "item": np.take_along_axis(retrieved, best, axis=1).ravel(),
            "rank": np.tile(np.arange(1, best.shape[1] + 1), queries),
            "relevance": 1 / (1 + np.exp(1 - np.take_along_axis(liking, best, axis=1).ravel())),
        }
    )
    catalogue = {
        "item": np.arange(items),
        "label": [chr(ord("a") + number) for number in label],
        "region": rng.choice(["north", "south"], items),
        "appeal": np.exp(appeal),
    }
    return log, pd.DataFrame(catalogue | ({"artist": artist} if owners else {}))
