"""Whether a metric keeps talks in the same order."""

import numpy as np
import pandas as pd

SAMPLE = {"quick": 60, "full": 400}
MIN_TALKS = 10


def spearman(first: pd.Series, second: pd.Series) -> float:
    """Return the rank correlation over the talks that have both. NaN if either is constant."""
    return float(pd.concat([first, second], axis=1).astype(float).corr("spearman").iloc[0, 1])


def closeness(rho: float) -> str:
    """Put a rank correlation into words.

    Examples
    --------
    >>> closeness(0.98), closeness(0.1)
    ('almost the same', 'quite differently')
    """
    words = {
        0.95: "almost the same",
        0.7: "much the same",
        0.4: "only partly the same",
        -0.7: "quite differently",
    }
    return next((word for least, word in words.items() if rho >= least), "mostly in reverse")


def at_quantile(values: pd.Series, quantile: float) -> str:
    """Return the id of the talk whose value is at this quantile."""
    ranked = values.dropna().sort_values(kind="stable")
    return ranked.index[round(quantile * (len(ranked) - 1))]


def sample_of(values: pd.Series, size: int, seed: int) -> list[str]:
    """Return the ids of at most `size` talks that have a value, drawn at random."""
    known = values.dropna()
    return known.sample(min(size, len(known)), random_state=seed).index.tolist()


def rank_agreement(reference: pd.Series, others: pd.DataFrame) -> pd.DataFrame:
    """Return each column's Spearman correlation with the reference, and its 95% interval.

    The interval is Fisher's, with Bonett and Wright's variance (1 + ρ²/2) / (n − 3).

    Examples
    --------
    >>> found = rank_agreement(pd.Series(range(5)), pd.DataFrame({"a": [0, 1, 2, 4, 3]}))
    >>> found.loc["a"].round(2).tolist()
    [0.9, -0.17, 1.0, 5.0]
    """
    rows = {}
    for name, values in others.items():
        pairs = pd.concat([reference, values], axis=1).dropna()
        rho = spearman(reference, values)
        margin = 1.96 * np.sqrt((1 + rho**2 / 2) / (len(pairs) - 3)) if len(pairs) > 3 else np.nan
        centre = np.arctanh(np.clip(rho, -1 + 1e-12, 1 - 1e-12))
        rows[name] = (rho, np.tanh(centre - margin), np.tanh(centre + margin), len(pairs))
    return pd.DataFrame.from_dict(rows, orient="index", columns=["rho", "low", "high", "n"])
