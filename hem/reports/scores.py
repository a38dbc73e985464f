"""The pages that tell a speaker what was measured, where the talk stands, and why."""

import logging
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
from markupsafe import Markup

from hem.errors import InputError, as_flags
from hem.io.publishing import publishing
from hem.io.talk_files import find_talks
from hem.metric.moments import clock, largest_changes, minute_distances, timeline
from hem.metric.places import LENGTHS
from hem.metric.result import LIMITS, TalkScores
from hem.plots.scores import plot_minutes, plot_overlap, plot_timeline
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
    sections = [(talk.talk, _section(scores, row)) for row, talk in enumerate(scores.talks)]
    if len(sections) == 1:
        _write_talk(path, scores, 0, sections[0][1])
    else:
        _write_index(path, scores, [f"#talk-{row + 1}" for row in range(len(sections))], sections)


def _write_folder(folder: Path, scores: TalkScores) -> None:
    (folder / "talks").mkdir()
    pages = [f"talks/{_page_name(talk.talk)}" for talk in scores.talks]
    for row, page in enumerate(pages):
        _write_talk(folder / page, scores, row, _section(scores, row))
    _write_index(folder / "index.html", scores, list(map(quote, pages)), [])


def _page_name(talk: str) -> str:
    """Return a name that every file system takes, and that differs for "A" and "a"."""
    stem = re.sub(r"\W+", "-", talk)[:40]
    return f"{stem}-{zlib.crc32(talk.encode()):08x}.html"


def _write_talk(page: Path, scores: TalkScores, row: int, section: Markup) -> None:
    title = f"How varied is “{scores.talks[row].talk}”?"
    _write(page, title, scores.table.iloc[[row]], batch=None, sections=[("", section)])


def _write_index(
    page: Path, scores: TalkScores, targets: list[str], sections: list[tuple[str, Markup]]
) -> None:
    batch = {
        "summary": [as_flags(line) for line in scores.summary() if line != LIMITS],
        "table": scores.readable().filter(regex="talk|HEM|rank|percentile"),
        "places": scores.plot() if scores.table[list(LENGTHS)].notna().any(axis=None) else None,
        "links": list(zip(scores.table["talk"], targets, strict=True)),
    }
    _write(page, "How varied are these talks?", scores.table, batch=batch, sections=sections)


def _write(page: Path, title: str, rows: pd.DataFrame, **content: object) -> None:
    has = rows[list(LENGTHS)].notna().any()
    write_page(page, "scores.html", title=title, has=has, limits=LIMITS, **content)


def _section(scores: TalkScores, row: int) -> Markup:
    logging.getLogger("hem").info(f"Drew {row:,} of {len(scores.talks):,} talks")
    talk, values = scores.talks[row], scores.table.iloc[row]
    words: dict[str, Any] = {}
    face: dict[str, Any] = {}
    if topics := talk.values.get("topics"):
        names = [f"{number}. {', '.join(top[:3])}" for number, top in enumerate(topics, 1)]
        overlap = pd.DataFrame(talk.values["overlap"], names, names)
        words = {"topics": topics, "alike": _nearest_pairs(-overlap)}
        words["overlap"] = plot_overlap(overlap) if words["alike"] else None
    if windows := talk.values.get("patterns"):
        distances = minute_distances(windows)
        face = {
            "alike": _nearest_pairs(distances),
            "minutes": plot_minutes(distances) if len(distances) > 2 else None,
            "timeline": plot_timeline(timeline(windows)),
            "changes": largest_changes(windows),
            "times": [clock(values[key]) for key in ("moment_a", "moment_b")],
            "length": windows.length,
        }
    is_placed = values.filter(like="_percentile").notna().any()
    section = render(
        "score_talk.html",
        standing=[as_flags(" ".join(scores.standing(row, metric))) for metric in LENGTHS],
        problems=list(map(as_flags, talk.errors + talk.reasons)),
        notes=list(map(as_flags, talk.notes)),
        places=scores.plot(row) if is_placed else None,
        row=values,
        words=words,
        face=face,
    )
    return Markup(section)


def _nearest_pairs(distances: pd.DataFrame, top: int = 3) -> list[tuple[str, str]]:
    rows, columns = np.triu_indices(len(distances), 1)
    nearest = np.argsort(distances.to_numpy()[rows, columns], kind="stable")[:top]
    return list(zip(distances.index[rows[nearest]], distances.index[columns[nearest]], strict=True))
