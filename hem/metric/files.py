"""Both metrics for talks that come as files. A bad file costs only its own value."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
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
from hem.metric.parallel import in_order
from hem.metric.places import LENGTHS, places
from hem.metric.result import COLUMNS, TED, ScoredTalk, TalkScores, score_table
from hem.metric.verbal import verbal_heterogeneity
from hem.metric.volume import Fit, VerbalSettings, fit_talk, score_fits
from hem.metric.windows import Windows, cut_windows
from hem.wording import count, listing

_WINDOW_SETTINGS = ("window", "step", "face", "min_confidence", "drop_failed")
_LOW_COVERAGE = 0.9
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
    metrics: Sequence[str] = tuple(LENGTHS)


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
    talks = [talk for talk in results if talk.values or talk.errors]
    notes = [note for talk in results if not (talk.values or talk.errors) for note in talk.notes]
    if not talks:
        raise InputError("None of the files is a transcript or holds action units.")
    table = score_table(talks)
    metrics = [metric for metric in LENGTHS if table[metric].count()]
    peers, name = table, ""
    if compare == "ted":
        peers = _ted(load_vectors(vectors), options.verbal) if "hem_tr" in metrics else table[:0]
        name = TED
    elif compare:
        # The names of a voice and a face are the batch's own.
        options = replace(options, voice=voice and "main", windows=windows | {"face": None})
        options = replace(options, explain=False, metrics=metrics)
        peers = score_table(_score(others, vectors, options, n_jobs))
        name = f"the folder “{printable(Path(compare).resolve().name)}”"
        notes += [f"Left out of the comparison: {error}" for error in peers["error"].dropna()]
    table = table.join([places(table, peers, metric) for metric in LENGTHS])
    return TalkScores(table, talks, peers, name, notes)


def _talks_in(folder: Path) -> list[TalkFiles]:
    if not folder.is_dir():
        hint = did_you_mean(str(folder), ["ted"])
        raise InputError(f'There is no folder "{folder}" to compare with.{hint}')
    # Beside a dataset.yml lie the ratings, and perhaps notes or vectors.
    is_dataset = (folder / "dataset.yml").exists()
    return [t for t in find_talks([folder]) if not is_dataset or t.files[0].parent != folder]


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
    n_jobs, scored = n_jobs or (-1 if _is_large(talks) else 1), []
    with closing(in_order(partial(_read_talk, options=options), talks, n_jobs)) as results:
        for result, fit in results:
            if fit and fit.topics:
                vectors = load_vectors(vectors)  # Only now, since the default is a download.
                result.values["vectors"] = vectors.name
            if fit:
                result.add("HEM_tr", row := next(score_fits([fit], vectors, options.verbal)))
                if row["coverage"] < _LOW_COVERAGE and not row["reason"]:
                    result.notes.append(
                        f"the vectors cover only {row['coverage']:.0%} of its content words. "
                        "Check that they suit its language."
                    )
            for sentences in (result.errors, result.notes):  # They name files.
                sentences[:] = map(printable, sentences)
            scored.append(result)
            logging.getLogger("hem").info(f"Scored {len(scored):,} of {len(talks):,} talks")
    return scored


def _is_large(talks: Sequence[TalkFiles]) -> bool:
    def size(files: Iterable[Path]) -> int:
        return sum(file.stat().st_size for file in files if os.access(file, os.R_OK))

    work = sum(size(talk.transcripts[:1]) for talk in talks) / _SERIAL_TRANSCRIPT_BYTES
    work += sum(size(talk.tables) for talk in talks) / _SERIAL_RECORDING_BYTES
    return len(talks) > 1 and work > 1


def _read_talk(files: TalkFiles, options: _Options) -> tuple[ScoredTalk, Fit | None]:
    result, fit = ScoredTalk(files.talk), None
    for metric in options.metrics:
        read = _read_words if metric == "hem_tr" else _read_face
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
    if len(shares) > 1:
        advice = f"All are scored together; {setting('voice', 'main')}, or a name, scores one."
        scored = f"Only {result.values['voice']} is scored." if asked else advice
        result.notes.append(f"the words are shared by {listing(voices[:20])}. {scored}")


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
        result.notes += _face_notes(windows, row, chosen=options.windows.get("face") is not None)
        if options.explain and not row["reason"]:
            result.values["patterns"] = windows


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
