"""What `hem check` says about a folder."""

from pathlib import Path

import pandas as pd

from hem.datasets.description import Settings
from hem.datasets.folder import inspect_folder
from hem.datasets.talks import Talks
from hem.studies.cohort import with_hem, without_exposed_groups
from hem.studies.support import CHAPTERS, features, lacks
from hem.wording import count, listing

_LOPSIDED = 0.25


def check_folder(folder: Path) -> dict[str, list[str]]:
    """Read every file. Return the "Problems", or else how it is read and its "Chapters"."""
    talks, findings = inspect_folder(folder, read_files=True)
    if talks is not None:
        with findings.collecting():
            kept = without_exposed_groups(talks)
            kept.audit(**kept.controls, n_resamples=99)  # Whatever it refuses would stop the book.
            reading, notes = _reading(kept, findings.settings), [*kept.notes, *_ties(kept)]
            return {"Read as": reading, "Notes": notes, "Chapters": _chapters(kept)}
    return {"Problems": findings.problems, "Notes": findings.notes}


def _ties(talks: Talks) -> list[str]:
    return [
        f"Ties make the median split of {rating} uneven: {rate:.0%} get the label."
        for rating, rate in talks.labels.mean().items()
        if abs(rate - 0.5) > _LOPSIDED and talks.shares[rating].nunique() > 2
    ]


def _reading(talks: Talks, settings: Settings) -> list[str]:
    people = count(talks.table["speaker"].nunique(), "person", "people")
    lines = [f"{count(len(talks), talks.noun, talks.plural)} by {people}"]
    lines += [f"{role}: {listing(columns)}" for role, columns in settings.named.items()]
    for attribute, reference in talks.attributes.items():
        sizes = talks.table.groupby(attribute)["speaker"].nunique().sort_values(ascending=False)
        groups = listing(f"{name} ({count(n, 'person', 'people')})" for name, n in sizes.items())
        lines.append(f"attribute {attribute}: {groups}; reference group {reference}")
    return [
        *lines,
        f"ratings are {'counts of votes' if talks.votes else 'scores'}",
        f"{count(len(talks.transcripts()), 'transcript')}, "
        f"{count(len(talks.recordings()), 'recording')} of action units",
    ]


def _chapters(talks: Talks) -> list[str]:
    """Scoring takes long, so each file is taken to give a value of its own."""
    files = {"hem_tr": talks.transcripts(), "hem_ges": talks.recordings()}
    scores = {metric: {talk: n for n, talk in enumerate(ids)} for metric, ids in files.items()}
    hoped, certain = with_hem(talks, pd.DataFrame(scores)), features(with_hem(talks, talks.hem))
    verdicts = dict.fromkeys(CHAPTERS, "yes")
    for name in set(CHAPTERS) - certain:
        reason = lacks(name, hoped)
        verdicts[name] = f"no. {reason}" if reason else "yes, if the files are long enough to score"
    return [f"{name:<11} {verdict}" for name, verdict in verdicts.items()]
