"""TED's lists of related talks, audited as a recommender's log."""

import pandas as pd

from hem.datasets.talks import Talks
from hem.datasets.ted import load_ted
from hem.exposure.audit import audit_exposure
from hem.exposure.scores import attention_scores
from hem.groups import MISSING

BASES = {"equal": None, "views": "views", "ratings": "liked", "age": "age_days"}
"""What a talk's fair share may follow, and the column of `catalogue` that holds it."""


def labelled_talks() -> Talks:
    """Return the TED talks whose speakers' gender and race were labelled, outliers too."""
    talks = load_ted()
    return talks.subset(talks.table["gender"] != MISSING)


def catalogue(talks: Talks) -> pd.DataFrame:
    """Return each attribute as two sides, with the columns that could stand for merit."""
    liked = talks.shares[list(talks.positive)].sum(axis=1)
    return talks.sides.join(talks.table[["views", "age_days"]]).assign(liked=liked)


def under_bases(log: pd.DataFrame, talks: Talks, seed: int) -> pd.DataFrame:
    """Return the audit of everyone outside each reference group, for each idea of a fair share."""
    items, by = catalogue(talks), list(talks.attributes)
    audits = {
        basis: audit_exposure(
            log, items, by=by, merit=merit, intersections=False, random_state=seed
        ).judged
        for basis, merit in BASES.items()
    }
    rows = pd.concat(audits, names=["basis", "row"]).reset_index("basis")
    rows = rows[rows["group"] != rows["attribute"].map(talks.attributes)]
    return rows.sort_values("attribute", kind="stable").reset_index(drop=True)


def shares_by_page(log: pd.DataFrame, talks: Talks) -> pd.DataFrame:
    """Return the attention that goes outside the reference group, by the group of the page."""
    rows = {}
    for attribute, sides in talks.sides.items():
        rest = talks.rest(attribute)
        shares = {}
        for name, pages in (("own", sides == rest), ("reference", sides != rest)):
            lists = log[log["query"].isin(sides.index[pages])]
            scores = attention_scores(lists, talks.sides, by=attribute)[sides.unique()]
            shares[name] = scores[rest] / scores.sum()
        rows[rest] = {"catalogue": (sides == rest).mean(), **shares}
    return pd.DataFrame(rows).T.rename_axis("group")
