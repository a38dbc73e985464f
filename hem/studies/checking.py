"""What `hem check` says about a folder."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from hem.datasets.description import Settings
from hem.datasets.folder import inspect_folder
from hem.datasets.talks import Talks
from hem.studies.cohort import with_hem, without_exposed_groups
from hem.studies.support import CHAPTERS, features, lacks
from hem.wording import count, listing

_LOPSIDED = 0.25


@dataclass
class FolderReport:
    """A folder's problems or, if it has none, how it is read and what it supports."""

    problems: list[str]
    notes: list[str]
    reading: list[str] = field(default_factory=list)
    chapters: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        sections = {
            count(len(self.problems), "problem").capitalize(): self.problems,
            "Read as": self.reading,
            "Notes": self.notes,
            "Chapters": self.chapters,
        }
        parts = [
            "\n".join([f"{title}:", *(f"  {line}" for line in lines)])
            for title, lines in sections.items()
            if lines
        ]
        return "\n\n".join(parts if self.problems else [*parts, "No problems found."])


def check_folder(folder: Path) -> FolderReport:
    """Read every file of a folder, and report on it."""
    talks, findings = inspect_folder(folder, read_files=True)
    if talks is not None:
        with findings.collecting():
            kept = without_exposed_groups(talks)
            kept.audit(**kept.controls, n_resamples=99)  # Whatever it refuses would stop the book.
            notes = [*kept.notes, *_ties(kept)]
            return FolderReport([], notes, _reading(kept, findings.settings), _chapters(kept))
    return FolderReport(findings.problems, findings.notes)


def _ties(talks: Talks) -> list[str]:
    return [
        f"Ties make the median split of {rating} uneven: {rate:.0%} get the label."
        for rating, rate in talks.labels.mean().items()
        if abs(rate - 0.5) > _LOPSIDED and talks.shares[rating].nunique() > 2
    ]


def _reading(talks: Talks, settings: Settings) -> list[str]:
    people = count(talks.table["speaker"].nunique(), "person", "people")
    columns = (f'{role} is "{listing(names)}"' for role, names in settings.who_and_what.items())
    lines = [listing(columns, empty="each row is another person")]
    lines += [f"{count(len(talks), talks.noun, talks.plural)} by {people}"]
    for attribute, reference in talks.attributes.items():
        sizes = talks.table.groupby(attribute)["speaker"].nunique().sort_values(ascending=False)
        groups = listing(f"{name} ({count(n, 'person', 'people')})" for name, n in sizes.items())
        lines.append(f"attribute {attribute}: {groups}; reference group {reference}")
    return [
        *lines,
        f"ratings are {'counts of votes' if talks.votes else 'scores'}",
        f"more is better: {listing(talks.positive)}",
        f"more is worse: {listing(talks.negative)}",
        f"covariates: {listing(talks.covariates)}",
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
