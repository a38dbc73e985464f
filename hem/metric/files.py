"""Both metrics for talks that come as files. A bad file costs only its own value."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from hem.errors import InputError, did_you_mean, setting
from hem.groups import group_key
from hem.io.action_units import NotARecordingError, read_action_units
from hem.io.cache import cached
from hem.io.captions import read_speech
from hem.io.talk_files import TalkFiles, check_kind, find_talks, printable
from hem.io.vectors import GLOVE, WordVectors, load_vectors
from hem.metric.gesture import gesture_row
from hem.metric.parallel import in_batches
from hem.metric.places import LENGTHS, places
from hem.metric.result import BATCH, COLUMNS, TED, ScoredTalk, TalkScores, score_table
from hem.metric.verbal import VerbalSettings, add_volumes, fit_talks, verbal_heterogeneity
from hem.metric.windows import Windows, cut_windows
from hem.wording import count, listing

_WINDOW_SETTINGS = ("window", "step", "face", "min_confidence", "drop_failed")
_LOW_COVERAGE = 0.9


@dataclass(frozen=True)
class _Options:
    verbal: VerbalSettings
    windows: Mapping[str, Any]
    voice: str | None
    fps: float | None
    encoding: str | None
    explain: bool


def score_files(
    paths: str | Path | Iterable[str | Path],
    vectors: Any = GLOVE,
    *,
    compare: str | Path | None = None,
    voice: str | None = None,
    fps: float | None = None,
    encoding: str | None = None,
    n_jobs: int | None = None,
    explain: bool = False,
    **settings: Any,
) -> TalkScores:
    """Return HEM_tr and HEM_ges of the talks in some files or folders, and where each stands.

    Files that share a stem are one talk. `settings` are those of `verbal_heterogeneity` and
    `gesture_heterogeneity`.

    Parameters
    ----------
    compare
        "ted", a dataset folder or any folder of talks. They are scored with the same vectors and
        settings, and each talk gets its percentile among those of like length. By default the
        talks are compared with each other.
    voice
        Whose words to score in a transcript that names its speakers: a name, or "main".
    n_jobs
        The number of processes. By default every core, if the files are large enough to repay it.
    explain
        Keep each recording's windows, as a report needs.
    """
    windows = {name: settings.pop(name) for name in _WINDOW_SETTINGS if name in settings}
    options = _Options(VerbalSettings(**settings), windows, voice, fps, encoding, explain)
    files = find_talks([paths] if isinstance(paths, str | Path) else paths)
    others = _talks_in(Path(compare)) if compare and compare != "ted" else []
    if vectors != GLOVE and any(talk.transcripts for talk in files):
        vectors = load_vectors(vectors)  # A slip in the name should not wait for the work.
    results = _score(files, vectors, options, n_jobs)
    talks = [talk for talk in results if talk.words or talk.face or talk.errors]
    notes = [note for t in results if not (t.words or t.face or t.errors) for note in t.notes]
    if not talks:
        raise InputError("None of the files is a transcript or holds action units.")
    table = score_table(talks)
    has_words, has_faces = table[list(LENGTHS)].notna().any()
    peers, name = table, BATCH
    if compare == "ted":
        peers, name = _ted(load_vectors(vectors), options.verbal) if has_words else table[:0], TED
    elif compare:
        others = [talk if has_words else replace(talk, transcripts=[]) for talk in others]
        others = [talk if has_faces else replace(talk, tables=[]) for talk in others]
        # The names of a voice and a face are the batch's own.
        theirs = replace(options, voice=voice and "main", windows=windows | {"face": None})
        peers = score_table(_score(others, vectors, replace(theirs, explain=False), n_jobs))
        name = f"the folder “{printable(Path(compare).resolve().name)}”"
        notes += [f"Left out of the comparison: {error}" for error in peers["error"].dropna()]
    table = table.join([places(table, peers, metric) for metric in LENGTHS])
    return TalkScores(table, talks, peers, name, notes)


def _talks_in(folder: Path) -> list[TalkFiles]:
    if not folder.is_dir():
        hint = did_you_mean(str(folder), ["ted"])
        raise InputError(f'There is no folder "{folder}" to compare with.{hint}')
    # Beside a dataset.yml lie the ratings, and perhaps notes or vectors.
    beside = folder if (folder / "dataset.yml").exists() else None
    return [t for t in find_talks([folder]) if (t.transcripts + t.tables)[0].parent != beside]


@cached
def _ted(vectors: WordVectors, settings: VerbalSettings) -> pd.DataFrame:
    from hem.datasets.ted import load_ted

    logging.getLogger("hem").info("Scoring the TED corpus, once for these vectors and settings")
    english = asdict(settings) | {"language": "en"}
    scores = verbal_heterogeneity(load_ted().transcripts(), vectors, details=True, **english)
    return scores.reset_index().reindex(columns=list(COLUMNS)).astype(COLUMNS)


def _score(
    talks: Sequence[TalkFiles], vectors: Any, options: _Options, n_jobs: int | None
) -> list[ScoredTalk]:
    """Workers only read and fit. The vectors, which may be a large model, stay in this process."""
    # Starting them takes about as long as 6 MB of transcripts do, or 300 MB of recordings.
    work = sum(_bytes(talk.transcripts[:1]) / 6e6 + _bytes(talk.tables) / 300e6 for talk in talks)
    n_jobs = n_jobs or (-1 if work > 1 and len(talks) > 1 else 1)
    scored: list[ScoredTalk] = []
    for batch in in_batches(partial(_read_talks, options=options), talks, len(talks), n_jobs):
        if fitted := [talk.words for talk in batch if "fit" in talk.words]:
            vectors = load_vectors(vectors)  # Only now, since the default is a download.
            add_volumes(fitted, vectors, options.verbal)
        scored += batch
        logging.getLogger("hem").info(f"Scored {len(scored):,} of {len(talks):,} talks")
    for talk in scored:
        if "hem_tr" in talk.words and (coverage := talk.words["coverage"]) < _LOW_COVERAGE:
            talk.notes.append(
                f"the vectors cover only {coverage:.0%} of its content words. "
                "Check that they suit its language."
            )
    return scored


def _bytes(files: Iterable[Path]) -> int:
    return sum(file.stat().st_size for file in files if os.access(file, os.R_OK))


def _read_talks(batch: Sequence[TalkFiles], options: _Options) -> list[ScoredTalk]:
    talks, texts = [ScoredTalk(files.talk) for files in batch], {}
    for place, (talk, files) in enumerate(zip(talks, batch, strict=True)):
        with _noting_errors(talk):
            if files.transcripts:
                texts[place] = _read_words(talk, files.transcripts, options)
        with _noting_errors(talk):
            _read_face(talk, files, options)
        talk.notes = list(map(printable, talk.notes))  # They name files.
    for place, row in zip(texts, fit_talks(texts.values(), options.verbal), strict=True):
        talks[place].words |= row
    return talks


@contextmanager
def _noting_errors(talk: ScoredTalk) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        talk.errors.append(printable(str(error)))
    except OSError as error:
        talk.errors.append(printable(f"Cannot read {error.filename}: {error.strerror}."))


def _read_words(talk: ScoredTalk, files: Sequence[Path], options: _Options) -> list[str]:
    file, *others = map(check_kind, files)
    if any(other.resolve().parent != file.resolve().parent for other in others):
        raise InputError(_one_of(files, "transcripts"))
    if others:  # Whisper writes one transcript in every format.
        talk.notes.append(f"scored {file.name}, not {listing(other.name for other in others)}.")
    speech = read_speech(file, encoding=options.encoding)
    lines = speech.lines(options.voice)
    voices = [f"{name} ({share:.0%})" for name, share in speech.shares.items()]
    talk.words["voices"] = "; ".join(voices)
    scored = f"All are scored together. {setting('voice', 'main')}, or a name, scores one."
    if options.voice and voices:
        named = (name for name in speech.shares if group_key(name) == group_key(options.voice))
        talk.words["voice"] = next(named, next(iter(speech.shares)))
        scored = f"Only {talk.words['voice']} is scored."
    if len(voices) > 1:
        talk.notes.append(f"the words are shared by {listing(voices[:20])}. {scored}")
    return lines


def _read_face(talk: ScoredTalk, files: TalkFiles, options: _Options) -> None:
    recordings = {}
    for file in map(check_kind, files.tables):
        try:
            recordings[file] = read_action_units(file, fps=options.fps, encoding=options.encoding)
        except NotARecordingError:
            if file in files.named:
                raise
            talk.notes.append(f"passed over {file}, which holds no action units.")
    if len(recordings) > 1:
        raise InputError(_one_of(recordings, "recordings"))
    for file, frames in recordings.items():
        try:
            windows = cut_windows(frames, **options.windows)
        except InputError as error:
            raise InputError(f"{file}: {error}") from error
        talk.face = gesture_row(windows) | {"patterns": windows if options.explain else None}
        talk.notes += _face_notes(windows, chosen=options.windows.get("face") is not None)


def _face_notes(windows: Windows, *, chosen: bool) -> Iterator[str]:
    if windows.faces > 1:
        why = "" if chosen else f", which is tracked longest. {setting('face')} picks another"
        yield f"of {windows.faces} faces, scored face {windows.face}{why}."
    if len(ids := windows.tracker_ids) > 1:
        yield (
            f"took the face ids {listing(ids[:20])} for one person, since they never share a "
            f"frame. {setting('face')} scores one alone."
        )
    if windows.frames_dropped:
        yield (
            f"left out {windows.frames_dropped:,} of {count(windows.frames, 'frame')}, in or "
            "beside which the face was missing, unknown or poorly tracked."
        )
    if not windows.comparable:
        yield (
            f"its {count(len(windows.units), 'action unit')} are not OpenFace 2's 17, so its "
            "HEM_ges is not comparable with values from those."
        )


def _one_of(files: Iterable[object], kind: str) -> str:
    return f"{listing(files)} are {kind} of one talk, since they share a stem. Rename all but one."
