"""The pages that tell a speaker what was measured, where the talk stands, and why."""

import logging
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from hem.errors import InputError, as_flags
from hem.io.publishing import publishing
from hem.io.talk_files import find_talks
from hem.metric.moments import clock, minute_distances, timeline
from hem.metric.places import LENGTHS
from hem.metric.result import TalkScores
from hem.plots.scores import plot_grid, plot_timeline
from hem.reports.page import render, write_page

MAX_TALKS_IN_ONE_FILE = 100


@contextmanager
def score_report(path: Path, inputs: Sequence[Path]) -> Iterator[Callable[[TalkScores], None]]:
    """Refuse a path before any work, and yield what writes one .html file or a folder of pages."""
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.suffix.lower() in (".html", ".htm") and not path.is_dir():
        if (talks := len(find_talks(inputs))) > MAX_TALKS_IN_ONE_FILE:
            raise InputError(
                f"One file holds up to {MAX_TALKS_IN_ONE_FILE} talks, and there are {talks:,}. "
                f"For a page each, name a folder: --report {path.with_suffix('')}"
            )
        yield partial(_write_file, path)
    elif not path.is_dir() and (path.suffix or path.exists()):
        raise InputError(f"Cannot write {path}. Name a folder, or a file that ends in .html.")
    else:
        with publishing(path, owner="score", expected=["index.html"]) as draft:
            yield partial(_write_folder, draft)


def _write_file(path: Path, scores: TalkScores) -> None:
    rows = range(len(scores.talks))
    if len(rows) == 1:
        _write_talk(path, scores, 0)
    else:
        sections = [_section(scores, row, in_batch=True) for row in rows]
        _write_batch(path, scores, [f"#talk-{row}" for row in rows], sections)


def _write_folder(folder: Path, scores: TalkScores) -> None:
    (folder / "talks").mkdir()
    pages = []
    for row, name in enumerate(scores.table["talk"]):
        stem = re.sub(r"\W+", "-", name)[:40]  # The hash keeps "A" and "a" apart.
        pages.append(f"talks/{stem}-{zlib.crc32(name.encode()):08x}.html")
        _write_talk(folder / pages[-1], scores, row)
    _write_batch(folder / "index.html", scores, pages, [])


def _write_talk(page: Path, scores: TalkScores, row: int) -> None:
    title = f"How varied is “{scores.talks[row].talk}”?"
    write_page(page, "scores.html", title=title, batch=None, sections=[_section(scores, row)])


def _write_batch(page: Path, scores: TalkScores, links: list[str], sections: list[Markup]) -> None:
    summary = list(map(as_flags, scores.summary()))
    batch = {"scores": scores, "summary": summary, "links": links}
    title = "How varied are these talks?"
    write_page(page, "scores.html", title=title, batch=batch, sections=sections)


def _section(scores: TalkScores, row: int, *, in_batch: bool = False) -> Markup:
    logging.getLogger("hem").info(f"Drawing talk {row + 1:,} of {len(scores.talks):,}")
    talk, values = scores.talks[row], scores.table.iloc[row]
    summary = [scores.standing(row, m) for m in LENGTHS] if in_batch else scores.summary(row)
    section = render(
        "score_talk.html",
        id=f"talk-{row}",
        heading=talk.talk if in_batch else "",
        summary=[as_flags(line) for line in summary if line],
        notes=list(map(as_flags, talk.errors + talk.reasons + talk.notes)),
        places=scores.plot(row) if values.filter(like="_percentile").notna().any() else None,
        words=_topics(talk.words) if "topics" in talk.words else None,
        face=_moments(talk.face) if pd.notna(values["hem_ges"]) else None,
    )
    return Markup(section)


def _topics(words: dict[str, Any]) -> dict[str, Any]:
    numbers = range(1, len(words["topics"]) + 1)
    distances = pd.DataFrame(1 - words["overlap"], numbers, numbers)
    return words | _alike(distances, "Topic", "Purples_r")


def _moments(face: dict[str, Any]) -> dict[str, Any]:
    windows = face["patterns"]
    return {
        **face,
        **_alike(minute_distances(windows), "Start of the stretch", "YlGn_r"),
        "timeline": plot_timeline(timeline(windows)),
        "times": [clock(face["moment_a"]), clock(face["moment_b"])],
    }


def _alike(distances: pd.DataFrame, label: str, colours: str) -> dict[str, Any]:
    """Return the three nearest pairs, and a grid of all, if there is more than one pair."""
    if len(distances) < 3:
        return {"alike": []}
    pairs = np.transpose(np.triu_indices(len(distances), 1))
    nearest = pairs[np.argsort(distances.to_numpy()[*pairs.T], kind="stable")[:3]]
    alike = distances.index.to_numpy()[nearest].tolist()
    return {"alike": alike, "grid": plot_grid(distances, label, colours)}
