"""Cooltube, a made-up video site: ten lists of five, drawn from twenty artists."""

import pandas as pd

from hem.io.resources import resource


def load_cooltube() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the log (query, item, rank) and the artists (item, gender, nationality).

    Examples
    --------
    >>> log, artists = load_cooltube()
    >>> log.shape, artists.shape
    ((50, 3), (20, 3))
    """
    folder = resource("data/cooltube")
    return pd.read_csv(folder / "log.csv"), pd.read_csv(folder / "artists.csv")
