"""What is left of a gap when HEM, covariates and topics are held equal."""

import pandas as pd

from hem.datasets.talks import Talks
from hem.groups import group_key
from hem.io.cache import cached
from hem.ratings.audit import audit_ratings
from hem.ratings.verdicts import is_found
from hem.studies.bias import audit_sides, reference_rows
from hem.studies.cohort import labels_of

NOTHING, HEM, COVARIATES, TOPICS = "nothing", "HEM", "+ covariates", "+ keywords"
_TALKS_A_TOPIC = 10
_MAX_TOPICS = 200


def topics(talks: Talks) -> pd.DataFrame:
    """Return a column of 0 and 1 for each common keyword: at most one for every ten talks."""
    if "keywords" not in talks.table:
        return pd.DataFrame(index=talks.table.index)
    keywords = talks.table["keywords"].fillna("").str.split(";").explode().map(group_key)
    uses = keywords[keywords != ""].value_counts().sort_index()
    most = min(len(talks) // _TALKS_A_TOPIC, _MAX_TOPICS)
    common = keywords[keywords.isin(uses[uses >= _TALKS_A_TOPIC].nlargest(most).index)]
    flags = pd.get_dummies(common, prefix="keyword").groupby(level=0).max()
    return flags.reindex(talks.table.index, fill_value=False).astype(float)


def confounders(talks: Talks) -> pd.DataFrame:
    """Return the covariates and the common keywords."""
    return talks.table[list(talks.covariates)].join(topics(talks))


@cached
def stepwise_gaps(talks: Talks, *, seed: int = 0) -> pd.DataFrame:
    """Return each reference group's gap in each label, as ever more is `held_equal`.

    The steps are those of NOTHING, HEM, COVARIATES and TOPICS that the data has.
    """
    labels, sides, held = labels_of(talks), talks.sides, confounders(talks)
    table = pd.concat([labels, sides, talks.hem, held, talks.table["speaker"]], axis=1)
    steps = {
        HEM: [] if not talks.hem.empty else None,
        COVARIATES: list(talks.covariates) or None,
        TOPICS: list(held) if held.shape[1] > len(talks.covariates) else None,
    }
    found = {NOTHING: audit_sides(talks, labels, seed=seed)}
    for step, covariates in steps.items():
        if covariates is not None:
            gaps = audit_ratings(
                table,
                outcomes=list(labels),
                groups=list(sides),
                quality=list(talks.hem),
                covariates=covariates,
                speaker="speaker",
                n_resamples=99,  # Only the regressions are used.
            ).gaps
            adjusted = gaps.filter(like="adjusted_").rename(columns=lambda c: c.split("_")[1])
            found[step] = gaps[["outcome", "attribute", "group"]].join(adjusted)
    stacked = pd.concat(found, names=["held_equal", None]).reset_index("held_equal")
    columns = ["held_equal", "outcome", "attribute", "group", "gap", "low", "high", "verdict"]
    return reference_rows(talks, stacked[columns].reset_index(drop=True))


def explained(steps: pd.DataFrame) -> pd.DataFrame:
    """Return the share of each attribute's gaps that is gone by each step.

    Only labels with a reported gap count, each turned so that its unadjusted gap is positive.
    """
    start = steps[(steps["held_equal"] == NOTHING) & is_found(steps["verdict"])]
    rows = steps.merge(start[["outcome", "attribute", "gap"]], on=["outcome", "attribute"])
    rows["left"] = rows["gap_x"].where(rows["gap_y"] > 0, -rows["gap_x"])
    left = rows.pivot_table("left", "attribute", "held_equal", sort=False)
    return left if left.empty else 1 - left.div(left[NOTHING], axis=0)
