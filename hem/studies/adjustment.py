"""What is left of a gap when HEM, covariates and topics are held equal."""

from functools import partial
from typing import Any

import pandas as pd

from hem.datasets.talks import Talks
from hem.groups import group_key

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


def stepwise_gaps(talks: Talks, *, seed: int = 0) -> pd.DataFrame:
    """Return each reference group's gap in each outcome, as ever more is `held_equal`.

    The steps are those of NOTHING, HEM, COVARIATES and TOPICS that the data has.
    """
    keywords, controls = topics(talks), talks.controls
    quality, covariates = [*talks.hem, *controls["quality"]], controls["covariates"]
    steps: dict[str, dict[str, Any]] = {HEM: {"quality": list(talks.hem)}}
    if talks.covariates:
        steps[COVARIATES] = {"quality": quality, "covariates": covariates}
    if keywords.shape[1]:
        steps[TOPICS] = {"quality": quality, "covariates": [*covariates, *keywords]}
    keys, ends = ["outcome", "attribute", "group"], ["gap", "low", "high", "verdict"]
    audit = partial(talks.audit, keywords, sides=True, random_state=seed)
    found = {NOTHING: audit().gaps[keys + ends]}
    for step, held in steps.items():
        # Adjusted gaps come from regressions, so the permutations can be few.
        gaps = audit(**held, n_resamples=99).gaps
        found[step] = gaps[keys].assign(**{end: gaps[f"adjusted_{end}"] for end in ends})
    gaps = pd.concat(found, names=["held_equal", None]).reset_index("held_equal")
    return gaps[gaps["group"] == gaps["attribute"].map(talks.attributes)].reset_index(drop=True)
