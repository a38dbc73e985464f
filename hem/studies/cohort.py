"""The talks that an edition analyses."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from hem.datasets.cohort import paper_cohort
from hem.datasets.loading import load_talks
from hem.datasets.talks import HEM_COLUMNS, Talks
from hem.errors import InputError
from hem.groups import MIN_GROUP
from hem.ratings.labels import median_labels
from hem.wording import count


def load_cohort(dataset: str | Path, seed: int = 0, vectors: str = "") -> Talks:
    """Return the talks to analyse, with whichever HEM values the dataset can give.

    TED gives the paper's cohort and its published values. Other datasets are scored from their
    raw input; a talk that has none, or too little, has NaN.
    """
    talks = load_talks(dataset, random_state=seed)
    if talks.kind == "ted":
        return paper_cohort(talks)
    return _with_measured_hem(without_exposed_groups(talks), vectors, seed)


def labels_of(talks: Talks) -> pd.DataFrame:
    """Return the studied ratings, split at these talks' medians."""
    return median_labels(talks.shares[talks.studied])


def without_exposed_groups(talks: Talks) -> Talks:
    """Leave out tiny groups whose withheld ratings would follow from the others' by subtraction.

    An attribute with under two groups that can be shown is left out instead.
    """
    for attribute, reference in talks.attributes.items():
        groups = talks.table[attribute]
        shown = talks.shown(groups)
        if groups[shown].nunique() < 2 or not shown[groups == reference].any():
            lack = "its reference group" if groups[shown].nunique() > 1 else "all groups but one"
            reason = f"In {attribute}, there are under {MIN_GROUP} people in {lack}"
            others = {name: group for name, group in talks.attributes.items() if name != attribute}
            if not others:
                raise InputError(f"Too little data to tell anything. {reason}.")
            notes = (*talks.notes, f"{reason}, so that attribute is left out.")
            return without_exposed_groups(replace(talks, attributes=others, notes=notes))
        if 0 < talks.table.loc[~shown, "speaker"].nunique() < MIN_GROUP:
            note = (
                f"Left out: {count(int((~shown).sum()), talks.noun, talks.plural)} in a group of "
                f"{attribute} with under {MIN_GROUP} people, whose ratings the totals would reveal."
            )
            return without_exposed_groups(replace(talks.subset(shown), notes=(*talks.notes, note)))
    return talks


def _with_measured_hem(talks: Talks, vectors: str, seed: int) -> Talks:
    table = talks.table
    if talks.transcripts() or talks.recordings():
        from hem.studies.scoring import score_talks

        scores = score_talks(talks, vectors=vectors, random_state=seed).reindex(columns=HEM_COLUMNS)
        table = table.assign(**scores.dropna(axis="columns", how="all"))
    # A metric needs enough talks, and some spread, before it can be scaled and binned.
    unusable = [c for c in HEM_COLUMNS if c in table and table[c].nunique() < 2 * MIN_GROUP]
    return replace(talks, table=table.drop(columns=unusable))
