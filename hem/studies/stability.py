"""Whether a metric keeps talks in the same order."""

import numpy as np
import pandas as pd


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
        rho = pairs.astype(float).corr("spearman").iloc[0, 1]
        margin = 1.96 * np.sqrt((1 + rho**2 / 2) / (len(pairs) - 3)) if len(pairs) > 3 else np.nan
        centre = np.arctanh(np.clip(rho, -1 + 1e-12, 1 - 1e-12))
        rows[name] = (rho, np.tanh(centre - margin), np.tanh(centre + margin), len(pairs))
    return pd.DataFrame.from_dict(rows, orient="index", columns=["rho", "low", "high", "n"])
