"""The talks that an edition analyses."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import pandas as pd

from hem.datasets.loading import load_talks
from hem.datasets.talks import HEM_COLUMNS, Talks
from hem.errors import InputError
from hem.groups import MIN_GROUP
from hem.studies.support import MIN_MEASURED
from hem.wording import count


def load_cohort(dataset: str | Path, random_state: int = 0, vectors: str = "") -> Talks:
    """Return the talks that the book analyses, with whichever HEM values the dataset can give.

    TED gives the paper's cohort and its published values. Other datasets are scored from their
    raw input, with `vectors` if not their own; a talk with none, or too little, has NaN. They lose
    any group so small that its ratings would follow by subtraction, and `notes` says so.
    """
    talks = load_talks(dataset, random_state=random_state)
    if talks.kind == "ted":
        return paper_cohort(talks)
    talks = without_exposed_groups(talks)
    if not talks.transcripts() and not talks.recordings():
        return with_hem(talks, talks.hem)
    from hem.studies.scoring import score_talks

    return with_hem(talks, score_talks(talks, vectors=vectors, random_state=random_state))


def paper_cohort(talks: Talks, *, trim: Literal["all", "studied", "none"] = "all") -> Talks:
    """Return the talks that the paper keeps.

    Of the talks with both HEM values, keep those strictly below the 99th percentile of HEM_ges,
    then of each rating's share in alphabetical order, then of HEM_tr, recomputed at each step.
    The paper trims on "all" ratings; `trim` can be the "studied" ones only, or "none" for no cut.
    """
    if tuple(talks.hem) != HEM_COLUMNS:
        raise InputError("The paper's outlier rule needs the columns hem_tr and hem_ges.")
    values = talks.shares.join(talks.hem).dropna(subset=list(HEM_COLUMNS))
    ratings = {"all": talks.ratings, "studied": talks.studied, "none": []}[trim]
    for column in ["hem_ges", *sorted(ratings), "hem_tr"] if ratings else []:
        values = values[values[column] < values[column].quantile(0.99)]
    return talks.subset(values.index)


def without_exposed_groups(talks: Talks) -> Talks:
    """Leave out tiny groups whose withheld ratings would follow from the others' by subtraction."""
    sizes = {name: talks.table.groupby(name)["speaker"].nunique() for name in talks.attributes}
    attributes = {a: r for a, r in talks.attributes.items() if (sizes[a] >= MIN_GROUP).sum() > 1}
    notes = [
        f"Left out: {name}, which has under two groups of {MIN_GROUP} people."
        for name in talks.attributes
        if name not in attributes
    ]
    if not attributes:
        raise InputError(f"There is too little data to tell anything. {' '.join(notes)}")
    kept = replace(talks, attributes=attributes)
    shown = kept.shown_rows[kept.studied].groupby("talk").count().all(axis=1)
    table = talks.table[shown.reindex(talks.table.index, fill_value=False)]
    # Among those who have every rating, a group may be smaller still.
    table = table.loc[replace(kept, table=table, given=None).shown_rows.index]
    if people := talks.table["speaker"].drop(table.index).nunique():
        notes.append(
            f"Left out: {count(people, 'person', 'people')} in groups so small that the totals "
            "would reveal their ratings."
        )
    for attribute, reference in attributes.items():
        inside = table[attribute] == reference
        if min(table["speaker"][side].nunique() for side in (inside, ~inside)) < MIN_GROUP:
            raise InputError(
                f'The reference group "{reference}" of {attribute}, and everyone else, each need '
                f"{MIN_GROUP} people with every rating. Name another, or fewer ratings."
            )
    return replace(kept, table=table, notes=(*talks.notes, *notes))


def with_hem(talks: Talks, scores: pd.DataFrame) -> Talks:
    """Return the talks with these HEM values, but for a metric that too few people have."""
    table = talks.table.assign(**scores.dropna(axis="columns", how="all"))
    for metric in table.columns.intersection(HEM_COLUMNS):
        if table[[metric, "speaker"]].dropna().nunique().min() < MIN_MEASURED:
            table = table.drop(columns=metric)
    return replace(talks, table=table)
