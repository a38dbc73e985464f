"""What a dataset holds: Tables 1 and 2 of the paper, and the path to its cohort."""

import pandas as pd

from hem.datasets.cohort import cohort_steps
from hem.datasets.talks import Talks
from hem.groups import MIN_GROUP, SMALL_GROUP
from hem.wording import listing


def group_counts(talks: Talks) -> pd.DataFrame:
    """Return the number of talks and people in each group, largest first, flagging small ones."""
    counts = pd.concat(
        {
            attribute: talks.table.groupby(attribute)["speaker"]
            .agg(n="size", people="nunique")
            .sort_values("n", ascending=False, kind="stable")
            for attribute in talks.attributes
        },
        names=["attribute", "group"],
    )
    notes = pd.cut(
        counts["people"],
        [0, MIN_GROUP, SMALL_GROUP, float("inf")],
        labels=["ratings withheld", "small: wide intervals", ""],
        right=False,
    )
    return counts.assign(share=counts["n"] / len(talks), note=notes.astype(str))


def variables(talks: Talks) -> pd.DataFrame:
    """Return the role of each variable that the analysis uses."""
    inputs = {
        "transcript": talks.kind == "ted" or bool(talks.transcripts()),
        "facial action units": bool(talks.recordings()),
        **{name: name in talks.table for name in ("views", "keywords")},
    }
    roles = {
        "Sensitive attributes S": list(talks.attributes),
        "Inputs X": [name for name, present in inputs.items() if present],
        "Heterogeneity h": [name.replace("hem", "HEM") for name in talks.hem],
        "Positive labels Y": list(talks.positive),
        "Negative labels Y": list(talks.negative),
        "Other ratings": [rating for rating in talks.ratings if rating not in talks.studied],
        "Covariates": list(talks.covariates),
    }
    return pd.DataFrame({"Role": roles.keys(), "Variables": map(listing, roles.values())})


def cohort_path(talks: Talks) -> pd.Series:
    """Return how many talks are left after each step of the outlier rule."""
    return pd.Series({step: len(kept) for step, kept in cohort_steps(talks)})
