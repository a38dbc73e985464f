"""The pages that show why each talk has its scores."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pandas as pd
from markupsafe import Markup

from hem.errors import InputError
from hem.io.publishing import publishing
from hem.metric.gesture import largest_changes
from hem.metric.verbal import VerbalSettings
from hem.plots.faces import clock, plot_moments, plot_timeline
from hem.plots.topics import plot_similarity
from hem.reports.page import render, write_page
from hem.studies.scoring_files import ScoredTalk, readable_scores

MAX_TALKS_IN_ONE_FILE = 100


@contextmanager
def score_report(path: Path, talks: int, settings: VerbalSettings) -> Iterator["ScoreReport"]:
    """Yield a report: one .html file with a section for each talk, or a folder of pages."""
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.suffix.lower() in (".html", ".htm") and not path.is_dir():
        if talks > MAX_TALKS_IN_ONE_FILE:
            raise InputError(
                f"One file holds up to {MAX_TALKS_IN_ONE_FILE} talks, and there are {talks:,}. "
                f"For a page each, name a folder: --report {path.with_suffix('')}"
            )
        yield ScoreReport(path, settings)
    elif not path.is_dir() and (path.suffix or path.exists()):
        raise InputError(f"Cannot write {path}. Name a folder, or a file that ends in .html.")
    else:
        with publishing(path, expected=["index.html"]) as draft:
            yield ScoreReport(draft, settings)


class ScoreReport:
    """The pages, drawn talk by talk."""

    def __init__(self, path: Path, settings: VerbalSettings) -> None:
        self._path, self._settings, self._is_folder = path, settings, path.is_dir()
        self._sections: list[tuple[str, Markup]] = []
        self._links: list[tuple[str, str]] = []

    def add(self, talk: ScoredTalk) -> None:
        """Draw one talk, so that a large batch need not stay in memory."""
        section = Markup(render("score_talk.html", talk=talk, **self._evidence(talk)))
        if self._is_folder:
            page = self._path / "talks" / f"{talk.talk}.html"
            page.parent.mkdir(parents=True, exist_ok=True)
            self._write(page, talk.talk, sections=[("", section)])
            self._links.append((talk.talk, f"talks/{quote(page.name)}"))
        else:
            self._sections.append((talk.talk, section))
            self._links.append((talk.talk, f"#talk-{len(self._sections)}"))

    def finish(self, scores: pd.DataFrame) -> None:
        """Write the page that holds the table of all talks."""
        page = self._path / "index.html" if self._is_folder else self._path
        links = self._links if self._is_folder or len(self._links) > 1 else []
        table = readable_scores(scores)
        self._write(page, "Heterogeneity", scores=table, links=links, sections=self._sections)

    def _write(self, page: Path, title: str, **content: object) -> None:
        context = {"scores": (), "links": (), **content}
        write_page(page, "scores.html", title=title, **context)

    def _evidence(self, talk: ScoredTalk) -> dict[str, object]:
        words = face = None
        if talk.verbal and not talk.verbal.reason:
            fit = talk.verbal.typical_fit()
            plot = plot_similarity(fit, self._settings.n_eigenvalues)
            words = {"topics": fit.table(), "similarity": plot}
        if talk.windows and not talk.gesture["reason"]:
            face = {
                "timeline": plot_timeline(talk.windows),
                "moments": plot_moments(talk.windows),
                "changes": largest_changes(talk.windows),
                "times": [clock(talk.gesture[key]) for key in ("moment_a", "moment_b")],
            }
        return {"row": talk.row(), "words": words, "face": face, "settings": self._settings}
