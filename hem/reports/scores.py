"""The pages that show why each talk has its scores."""

from pathlib import Path
from urllib.parse import quote

import pandas as pd
from markupsafe import Markup

from hem.errors import InputError
from hem.metric.gesture import largest_changes
from hem.metric.verbal import VerbalSettings
from hem.plots.faces import clock, plot_moments, plot_timeline
from hem.plots.topics import plot_similarity
from hem.reports.page import render, write_page
from hem.studies.scoring_files import ScoredTalk, readable_scores

MAX_TALKS_IN_ONE_FILE = 100


class ScoreReport:
    """One .html file with a section for each talk, or a folder with a page for each."""

    def __init__(self, path: Path, talks: int, settings: VerbalSettings) -> None:
        self._path, self._settings = path, settings
        self._is_folder = path.suffix.lower() not in (".html", ".htm")
        self._sections: list[tuple[str, Markup]] = []
        self._links: list[tuple[str, str]] = []
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
        if self._is_folder and not path.is_dir() and (path.suffix or path.exists()):
            raise InputError(f"Cannot write {path}. Name a folder, or a file that ends in .html.")
        if not self._is_folder and talks > MAX_TALKS_IN_ONE_FILE:
            raise InputError(
                f"One file holds up to {MAX_TALKS_IN_ONE_FILE} talks, and there are {talks:,}. "
                f"For a page each, name a folder: --report {path.with_suffix('')}"
            )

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

    def finish(self, scores: pd.DataFrame) -> Path:
        """Write the page that holds the table of all talks, and return its path."""
        page = self._path / "index.html" if self._is_folder else self._path
        links = self._links if self._is_folder or len(self._links) > 1 else []
        table = readable_scores(scores)
        self._write(page, "Heterogeneity", scores=table, links=links, sections=self._sections)
        return page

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
