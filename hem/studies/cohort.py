"""The talks that an edition analyses."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from hem.datasets.cohort import paper_cohort
from hem.datasets.loading import load_talks
from hem.datasets.talks import HEM_COLUMNS, Talks
from hem.errors import InputError
from hem.groups import MIN_GROUP, publishable


def load_cohort(dataset: str | Path, random_state: int = 0, vectors: str = "") -> Talks:
    """Return the talks to analyse, with whichever HEM values the dataset can give.

    TED gives the paper's cohort and its published values. Other datasets are scored from their
    raw input; a talk that has none, or too little, has NaN.
    """
    talks = load_talks(dataset, random_state=random_state)
    if talks.kind == "ted":
        return paper_cohort(talks)
    return _with_measured_hem(without_exposed_groups(talks), vectors, random_state)


def labels_of(talks: Talks) -> pd.DataFrame:
    """Return the studied ratings, split at these talks' medians."""
    return talks.labels


def without_exposed_groups(talks: Talks) -> Talks:
    """Leave out tiny groups whose withheld ratings would follow from the others' by subtraction."""
    groups, notes = publishable(talks.table[list(talks.attributes)], talks.table["speaker"])
    if groups.empty:
        raise InputError(f"There is too little data to tell anything. {' '.join(notes)}")
    kept = talks.subset(groups.index)
    attributes = {attribute: talks.attributes[attribute] for attribute in groups}
    for attribute, reference in attributes.items():
        if not kept.shown(groups[attribute])[groups[attribute] == reference].any():
            raise InputError(
                f'The reference group "{reference}" of {attribute} has under {MIN_GROUP} people. '
                "Name a larger one in dataset.yml."
            )
    return replace(kept, attributes=attributes, notes=(*talks.notes, *notes))


def _with_measured_hem(talks: Talks, vectors: str, seed: int) -> Talks:
    table = talks.table
    if talks.transcripts() or talks.recordings():
        from hem.studies.scoring import score_talks

        scores = score_talks(talks, vectors=vectors, random_state=seed).reindex(columns=HEM_COLUMNS)
        table = table.assign(**scores.dropna(axis="columns", how="all"))
    # A metric needs enough talks, and some spread, before it can be scaled and binned.
    unusable = [c for c in HEM_COLUMNS if c in table and table[c].nunique() < 2 * MIN_GROUP]
    return replace(talks, table=table.drop(columns=unusable))
