"""What `hem check` says about a folder."""

from dataclasses import dataclass, field
from pathlib import Path

from hem.datasets.folder import inspect_folder
from hem.datasets.talks import Talks
from hem.studies.cohort import labels_of, without_exposed_groups
from hem.studies.description import group_counts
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
            columns = listing(f'{role} is "{name}"' for role, name in findings.columns.items())
            reading = [columns, *_reading(kept)]
            return FolderReport([], [*kept.notes, *_ties(kept)], reading, _chapters(kept))
    return FolderReport(findings.problems, findings.notes)


def _ties(talks: Talks) -> list[str]:
    return [
        f"Ties make the median split of {rating} uneven: {rate:.0%} get the label."
        for rating, rate in labels_of(talks).mean().items()
        if abs(rate - 0.5) > _LOPSIDED
    ]


def _reading(talks: Talks) -> list[str]:
    people = count(talks.table["speaker"].nunique(), "person", "people")
    lines = [f"{count(len(talks), talks.noun, talks.plural)} by {people}"]
    for attribute, reference in talks.attributes.items():
        groups = [
            f"{row.Index} ({row.n:,}{'; ' + row.note if row.note else ''})"
            for row in group_counts(talks).loc[attribute].itertuples()
        ]
        lines.append(f"attribute {attribute}: {listing(groups)}; reference group {reference}")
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
    text, faces = bool(talks.transcripts()), bool(talks.recordings())
    hem = text or faces or not talks.hem.empty
    inputs = hem or bool(talks.covariates) or "views" in talks.table or "keywords" in talks.table
    either = "transcripts/ or action_units/"
    needs = {
        "data": (True, ""),
        "verbal": (text, "no: needs transcripts/"),
        "gesture": (faces, "no: needs action_units/"),
        "quality": (hem, f"no: needs {either}"),
        "bias": (True, ""),
        "prediction": (hem, f"no: needs {either}"),
        "claims": (hem, f"in part: the claims about HEM need {either}"),
        "frontier": (inputs, "no: needs something to predict from, such as covariates or keywords"),
    }
    return [f"{name:<11} {'yes' if has else lack}" for name, (has, lack) in needs.items()]
