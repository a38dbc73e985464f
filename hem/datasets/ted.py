"""The TED talks that the HEM paper studies."""

import pandas as pd

from hem.datasets.talks import RawInput, Talks
from hem.datasets.ted_files import ARCHIVE_DIGEST, NEGATIVE, POSITIVE, RATINGS, converted
from hem.io.resources import resource


def load_ted() -> Talks:
    """Return all 2,480 talks with their published HEM values, before any outlier rule.

    Gender and race are as crowd workers perceived them, and "(missing)" where they did not look.
    """
    return Talks(
        table=converted("talks"),
        kind="ted",
        title="TED talks",
        attributes={"gender": "male", "race": "White"},
        ratings=RATINGS,
        positive=POSITIVE,
        negative=NEGATIVE,
        covariates=("length", "words", "age_days"),
        raw=RawInput(
            digest=lambda: ARCHIVE_DIGEST,
            transcripts=lambda: dict(converted("archive")["lines"].items()),
            doc2vec=lambda: converted("doc2vec"),
        ),
    )


def related_talks() -> pd.DataFrame:
    """Return TED's own recommendations as a log: `query`, `item`, and `rank` from 0."""
    items = converted("archive")["related"].explode().dropna()
    log = items.astype("str").rename("item").rename_axis("query").reset_index()
    return log.assign(rank=log.groupby("query").cumcount())


def published_predictions() -> pd.DataFrame:
    """Return the authors' test predictions behind Table 3, a row a setting, talk and rating."""
    return converted("predictions")


def table_3() -> pd.DataFrame:
    """Return Table 3 as the paper prints it, a row for each setting and rating."""
    return pd.read_csv(resource("data/table_3.csv"))
