"""Both metrics for talks that come as files. A bad file costs only its own value."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd

from hem.errors import InputError
from hem.io.action_units import NotARecordingError, read_action_units
from hem.io.captions import read_transcript
from hem.io.talk_files import TalkFiles, check_kind
from hem.io.vectors import WordVectors, load_vectors
from hem.metric.gesture import gesture_row
from hem.metric.parallel import in_order
from hem.metric.verbal import Fit, VerbalScore, VerbalSettings, fit_talk, score_fit
from hem.metric.windows import Windows, cut_windows
from hem.wording import count, listing

COLUMNS = {
    "talk": "str",
    "hem_tr": "float",
    "standard_error": "float",
    "words": "Int64",
    "content_words": "Int64",
    "coverage": "float",
    "vectors": "str",
    "hem_ges": "float",
    "hem_ges_q95": "float",
    "windows": "Int64",
    "windows_skipped": "Int64",
    "frames_dropped": "Int64",
    "face": "str",
    "faces": "Int64",
    "action_units": "Int64",
    "comparable": "boolean",
    "moment_a": "float",
    "moment_b": "float",
    "reason": "str",
    "error": "str",
}

_LOW_COVERAGE = 0.9
# What one core gets through in about the time that starting workers takes.
_SERIAL_TRANSCRIPT_BYTES = 3e6
_SERIAL_RECORDING_BYTES = 300e6


@dataclass(frozen=True)
class FileOptions:
    """How to read and score files. `windows` holds the keywords of `cut_windows`."""

    verbal: VerbalSettings = field(default_factory=VerbalSettings)
    windows: Mapping[str, Any] = field(default_factory=dict)
    fps: float | None = None
    encoding: str | None = None


@dataclass
class ScoredTalk:
    """What one talk's files gave. `errors` are about bad files, and `notes` about choices made."""

    talk: str
    fit: Fit | None = None
    verbal: VerbalScore | None = None
    vectors: str | None = None
    windows: Windows | None = None
    gesture: dict[str, Any] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def is_talk(self) -> bool:
        """False if its files turned out to be something else, such as a table of ratings."""
        return bool(self.fit or self.windows or self.errors)

    @property
    def reasons(self) -> list[str]:
        """Why a metric is undefined although its file was read."""
        verbal = self.verbal.reason if self.verbal else ""
        found = {"HEM_tr": verbal, "HEM_ges": self.gesture.get("reason")}
        return [f"no {metric}: {reason}." for metric, reason in found.items() if reason]

    def row(self) -> dict[str, Any]:
        """Return the values of `COLUMNS` that this talk has."""
        return {
            **(self.verbal.row() if self.verbal else {}),
            **self.gesture,
            "talk": self.talk,
            "vectors": self.vectors,
            "reason": " ".join(self.reasons) or None,
            "error": " ".join(self.errors) or None,
        }


def score_table(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Return talks' rows as a frame with all of `COLUMNS`."""
    return pd.DataFrame(list(rows), columns=list(COLUMNS), dtype=object).astype(COLUMNS)


def readable_scores(table: pd.DataFrame) -> pd.DataFrame:
    """Return the main columns for the eye, without those of a metric that no talk has."""
    shown = table[["talk"]]
    if table["words"].notna().any():
        # Volumes can be tiny, and three decimals would show them as zero.
        shown["HEM_tr"] = table["hem_tr"].map("{:#.4g}".format, na_action="ignore")
        shown["std. error"] = table["standard_error"].map("{:#.2g}".format, na_action="ignore")
        shown["words"] = table["words"]
        shown["coverage"] = table["coverage"].map("{:.0%}".format, na_action="ignore")
    if table["windows"].notna().any():
        shown[["HEM_ges", "95th pct"]] = table[["hem_ges", "hem_ges_q95"]]
        shown[["windows", "skipped"]] = table[["windows", "windows_skipped"]]
        if (table["faces"] > 1).any():
            shown["face"] = table["face"]
        if not table["comparable"].all():
            shown["17 units"] = table["comparable"]
    return shown if shown.shape[1] > 1 else shown.iloc[:0]


def score_files(
    talks: Sequence[TalkFiles],
    vectors: str | WordVectors,
    options: FileOptions,
    *,
    n_jobs: int | None = None,
) -> Generator[ScoredTalk, None, None]:
    """Yield each talk's scores, in order. The vectors load only when a transcript needs them.

    By default, every core is used if the files are large enough to repay starting workers.
    """
    n_jobs = n_jobs or (-1 if _is_large(talks) else 1)
    # Workers only read and fit. The vectors, which may be a large model, stay in this process.
    with closing(in_order(partial(_read_talk, options=options), talks, n_jobs)) as results:
        for result in results:
            if result.fit and result.fit.topics:
                vectors = load_vectors(vectors)
                result.verbal = score_fit(result.fit, vectors, options.verbal)
                result.vectors = vectors.name
                if result.verbal.coverage < _LOW_COVERAGE and not result.verbal.reason:
                    result.notes.append(
                        f"the vectors cover only {result.verbal.coverage:.0%} of its content "
                        "words. Check that they suit its language."
                    )
            elif result.fit:
                result.verbal = VerbalScore(result.fit, reason=result.fit.reason)
            yield result


def _is_large(talks: Sequence[TalkFiles]) -> bool:
    work = sum(
        file.stat().st_size / limit
        for talk in talks
        for files, limit in (
            (talk.transcripts[:1], _SERIAL_TRANSCRIPT_BYTES),
            (talk.tables, _SERIAL_RECORDING_BYTES),
        )
        for file in files
        if file.is_file()
    )
    return len(talks) > 1 and work > 1


def _read_talk(files: TalkFiles, options: FileOptions) -> ScoredTalk:
    result = ScoredTalk(files.talk)
    for read in (_read_words, _read_face):
        try:
            read(result, files, options)
        except InputError as error:
            result.errors.append(str(error))
        except OSError as error:
            result.errors.append(f"Cannot read {error.filename or files.talk}: {error.strerror}.")
    return result


def _read_words(result: ScoredTalk, files: TalkFiles, options: FileOptions) -> None:
    if not files.transcripts:
        return
    for file in files.transcripts:
        check_kind(file)
    file, *others = files.transcripts
    if any(other.resolve().parent != file.resolve().parent for other in others):
        raise InputError(_one_of(files.transcripts, "transcripts"))
    if others:  # Whisper writes one transcript in every format.
        result.notes.append(f"scored {file.name}, not {listing(other.name for other in others)}.")
    result.fit = fit_talk(read_transcript(file, encoding=options.encoding), options.verbal)


def _read_face(result: ScoredTalk, files: TalkFiles, options: FileOptions) -> None:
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
            windows = result.windows = cut_windows(frames, **options.windows)
        except InputError as error:
            raise InputError(f"{file}: {error}") from error
        result.gesture = gesture_row(windows)
        if windows.faces > 1:
            chosen = options.windows.get("face") is not None
            why = "" if chosen else ", which is tracked longest. --face picks another"
            result.notes.append(f"of {windows.faces} faces, scored face {windows.face}{why}.")
        if not result.gesture["comparable"]:
            result.notes.append(
                f"its {count(len(windows.units), 'action unit')} are not OpenFace 2's 17, so its "
                "HEM_ges is not comparable with values from those."
            )


def _one_of(files: Iterable[object], kind: str) -> str:
    return f"{listing(files)} are {kind} of one talk, since they share a stem. Rename all but one."
