"""Both metrics for talks that come as files. A bad file costs only its own value."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from hem.errors import InputError, setting
from hem.groups import group_key
from hem.io.action_units import NotARecordingError, read_action_units
from hem.io.cache import cached
from hem.io.captions import read_speech
from hem.io.talk_files import TalkFiles, check_kind, find_talks, printable
from hem.io.vectors import GLOVE, WordVectors, load_vectors
from hem.metric.gesture import gesture_row
from hem.metric.parallel import in_order
from hem.metric.places import LENGTHS, places
from hem.metric.result import ScoredTalk, TalkScores, score_table
from hem.metric.volume import RESTARTS, Fit, VerbalScore, VerbalSettings, fit_talk, score_fits
from hem.metric.windows import MIN_CONFIDENCE, Windows, cut_windows
from hem.wording import count, listing

if TYPE_CHECKING:
    from hem.datasets.talks import Talks

_LOW_COVERAGE = 0.9
_VOICES_LISTED = 12
# What one core gets through in about the time that starting workers takes.
_SERIAL_TRANSCRIPT_BYTES = 6e6
_SERIAL_RECORDING_BYTES = 300e6


@dataclass(frozen=True)
class _Options:
    """How to read and score files. `windows` holds the keywords of `cut_windows`."""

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
    face: int | str | None = None,
    language: str = "en",
    n_topics: int = 10,
    n_words: int = 10,
    n_eigenvalues: int = 5,
    restarts: int = RESTARTS,
    window: float = 10,
    step: float = 5,
    min_confidence: float = MIN_CONFIDENCE,
    fps: float | None = None,
    encoding: str | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    explain: bool = False,
) -> TalkScores:
    """Return HEM_tr and HEM_ges of the talks in some files or folders, and where each stands.

    Files that share a stem are one talk. The keywords that are not listed here are those of
    `verbal_heterogeneity`, `gesture_heterogeneity` and the two readers.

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
        Keep each talk's topics and windows, as a report needs.
    """
    options = _Options(
        VerbalSettings(n_topics, n_words, n_eigenvalues, restarts, True, language, random_state),
        {"window": window, "step": step, "face": face, "min_confidence": min_confidence},
        voice,
        fps,
        encoding,
        explain,
    )
    files = find_talks([paths] if isinstance(paths, str | Path) else paths)
    others = None if compare is None else _open_comparison(compare)
    if vectors != GLOVE and any(talk.transcripts for talk in files):
        vectors = load_vectors(vectors)  # A slip in the name should not wait for the work.
    results = _score(files, vectors, options, n_jobs)
    talks = [talk for talk in results if talk.values or talk.errors]
    notes = [note for talk in results if not (talk.values or talk.errors) for note in talk.notes]
    if not talks:
        raise InputError("None of the files is a transcript or holds action units.")
    peers = table = score_table(talk.row() for talk in talks)
    name = ""
    if others is not None:
        peers = _peers(others, table, vectors, options, n_jobs)
        name = "the TED corpus" if compare == "ted" else _name_of(Path(compare or ""))
        if failed := peers["error"].dropna().tolist():
            notes.append(f"Left out of {name}: {count(len(failed), 'talk')}, such as: {failed[0]}")
    table = table.join([places(table, peers, metric) for metric in LENGTHS])
    return TalkScores(table, talks, peers, name, notes)


def _name_of(dataset: Path) -> str:
    return (
        f"the folder {printable(dataset.resolve().name)}" if dataset.is_dir() else "simulated data"
    )


def _open_comparison(compare: str | Path) -> "Talks | list[TalkFiles]":
    folder = Path(compare)
    if compare != "ted" and folder.is_dir() and not (folder / "dataset.yml").exists():
        return find_talks([folder])
    from hem.datasets.loading import load_talks

    return load_talks(compare)


def _peers(
    others: "Talks | list[TalkFiles]",
    batch: pd.DataFrame,
    vectors: Any,
    options: _Options,
    n_jobs: int | None,
) -> pd.DataFrame:
    """Score the talks to compare with, in those metrics that the batch has."""
    # The names of a voice and a face are the batch's own.
    windows, voice = {**options.windows, "face": None}, options.voice and "main"
    options = replace(options, windows=windows, voice=voice, explain=False)
    space = load_vectors(vectors) if batch["hem_tr"].notna().any() else None
    faces = bool(batch["hem_ges"].notna().any())
    if not isinstance(others, list):
        return _dataset_scores(others, space, faces, options, n_jobs or 1)
    wanted = [talk.only(transcripts=space is not None, tables=faces) for talk in others]
    stamps = [talk.stamps() for talk in wanted]
    return _folder_scores(wanted, stamps, space, options, n_jobs)


@cached
def _folder_scores(
    talks: Sequence[TalkFiles],
    stamps: object,
    vectors: WordVectors | None,
    options: _Options,
    n_jobs: int | None,
) -> pd.DataFrame:
    """`stamps` only keys the cache, so that an edited file is scored again."""
    return score_table(talk.row() for talk in _score(talks, vectors, options, n_jobs))


@cached
def _dataset_scores(
    talks: "Talks", vectors: WordVectors | None, faces: bool, options: _Options, n_jobs: int
) -> pd.DataFrame:
    rows: dict[str, dict[str, Any]] = {talk: {"talk": talk} for talk in talks.table.index}
    if vectors is not None:
        texts, settings = talks.transcripts(), replace(options.verbal, language=talks.language)
        fits = in_order(partial(fit_talk, settings=settings), texts.values(), n_jobs)
        for talk, score in zip(texts, score_fits(fits, vectors, settings), strict=True):
            rows[talk] |= score.row()
    for talk, frames in talks.recordings().items() if faces else ():
        rows[talk] |= gesture_row(cut_windows(frames, **options.windows))
    return score_table(rows.values())


def _score(
    talks: Sequence[TalkFiles], vectors: Any, options: _Options, n_jobs: int | None
) -> list[ScoredTalk]:
    """Workers only read and fit. The vectors, which may be a large model, stay in this process."""
    n_jobs, scored = n_jobs or (-1 if _is_large(talks) else 1), []
    with closing(in_order(partial(_read_talk, options=options), talks, n_jobs)) as results:
        for result, fit in results:
            if fit and fit.topics:
                vectors = load_vectors(vectors)  # Only now, since the default is a download.
                _add_words(result, next(score_fits([fit], vectors, options.verbal)), options)
                result.values["vectors"] = vectors.name
            elif fit:
                _add_words(result, VerbalScore(fit, reason=fit.reason), options)
            for sentences in (result.errors, result.notes):  # They name files.
                sentences[:] = map(printable, sentences)
            scored.append(result)
            logging.getLogger("hem").info(f"Scored {len(scored):,} of {len(talks):,} talks")
    return scored


def _add_words(result: ScoredTalk, score: VerbalScore, options: _Options) -> None:
    result.add("HEM_tr", score.row())
    if score.reason:
        return
    if options.explain:
        result.topics = score.typical_fit()
    if score.coverage < _LOW_COVERAGE:
        result.notes.append(
            f"the vectors cover only {score.coverage:.0%} of its content words. "
            "Check that they suit its language."
        )


def _is_large(talks: Sequence[TalkFiles]) -> bool:
    work = sum(
        file.stat().st_size / limit
        for talk in talks
        for files, limit in (
            (talk.transcripts[:1], _SERIAL_TRANSCRIPT_BYTES),
            (talk.tables, _SERIAL_RECORDING_BYTES),
        )
        for file in files
        if os.access(file, os.R_OK)
    )
    return len(talks) > 1 and work > 1


def _read_talk(files: TalkFiles, options: _Options) -> tuple[ScoredTalk, Fit | None]:
    result, fit = ScoredTalk(files.talk), None
    for read in (_read_words, _read_face):
        try:
            fit = read(result, files, options) or fit
        except InputError as error:
            result.errors.append(str(error))
        except OSError as error:
            result.errors.append(f"Cannot read {error.filename or files.talk}: {error.strerror}.")
    return result, fit


def _read_words(result: ScoredTalk, files: TalkFiles, options: _Options) -> Fit | None:
    if not files.transcripts:
        return None
    for file in files.transcripts:
        check_kind(file)
    file, *others = files.transcripts
    if any(other.resolve().parent != file.resolve().parent for other in others):
        raise InputError(_one_of(files.transcripts, "transcripts"))
    if others:  # Whisper writes one transcript in every format.
        result.notes.append(f"scored {file.name}, not {listing(other.name for other in others)}.")
    speech = read_speech(file, encoding=options.encoding)
    lines = speech.lines(options.voice)
    if speech.shares:
        _add_voices(result, speech.shares, options.voice)
    return fit_talk(lines, options.verbal)


def _add_voices(result: ScoredTalk, shares: Mapping[str, float], asked: str | None) -> None:
    voices = [f"{name} ({share:.0%})" for name, share in shares.items()]
    result.values["voices"] = "; ".join(voices)
    if asked:
        named = (name for name in shares if group_key(name) == group_key(asked))
        result.values["voice"] = next(named, next(iter(shares)))
    if len(voices) > _VOICES_LISTED:
        voices[_VOICES_LISTED:] = [count(len(voices) - _VOICES_LISTED, "other")]
    if len(shares) > 1:
        advice = f"All are scored together; {setting('voice', 'main')}, or a name, scores one."
        scored = f"Only {result.values['voice']} is scored." if asked else advice
        result.notes.append(f"the words are shared by {listing(voices)}. {scored}")


def _read_face(result: ScoredTalk, files: TalkFiles, options: _Options) -> None:
    recordings = {}
    for file in files.tables:
        check_kind(file)
        try:
            recordings[file] = read_action_units(file, fps=options.fps, encoding=options.encoding)
        except NotARecordingError:
            if file in files.named:
                raise
            result.notes.append(f"passed over {file}, which holds no action units.")
    if len(recordings) > 1:
        raise InputError(_one_of(recordings, "recordings"))
    for file, frames in recordings.items():
        try:
            windows = cut_windows(frames, **options.windows)
        except InputError as error:
            raise InputError(f"{file}: {error}") from error
        result.add("HEM_ges", row := gesture_row(windows))
        result.notes += _face_notes(windows, row, chosen=options.windows["face"] is not None)
        if options.explain and not row["reason"]:
            result.windows = windows


def _face_notes(windows: Windows, row: Mapping[str, Any], *, chosen: bool) -> Iterator[str]:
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
    if not row["comparable"]:
        yield (
            f"its {count(len(windows.units), 'action unit')} are not OpenFace 2's 17, so its "
            "HEM_ges is not comparable with values from those."
        )


def _one_of(files: Iterable[object], kind: str) -> str:
    return f"{listing(files)} are {kind} of one talk, since they share a stem. Rename all but one."
