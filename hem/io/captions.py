"""Transcripts from plain text, SubRip, WebVTT and Whisper's JSON."""

import html
import json
import re
from itertools import accumulate, pairwise
from pathlib import Path

import webvtt

from hem.errors import InputError
from hem.io.text import read_text

TRANSCRIPT_SUFFIXES = (".txt", ".srt", ".vtt", ".json")
MAX_TRANSCRIPT_MB = 50

_TIME = r"(?:\d+:)?\d\d?:\d\d?(?:[.,:]\d{1,3})?"
_TIMING = re.compile(rf"{_TIME}\s*-->\s*{_TIME}")
# SubRip saved as .txt may stand under a title.
_CAPTIONS = re.compile(rf"WEBVTT|((?:[^\r\n]*+[\r\n]\s*+){{0,3}}\d+\s+)?{_TIMING.pattern}")
_TAG = re.compile(r"<rt>[^<]*|</?[A-Za-z\d][^<>]*>|\{\\[^{}]*\}")
_BRACKETS = re.compile(r"\([^()]{0,300}\)|\[[^\[\]]{0,300}\]|（[^（）]{0,20}）")
_SOUND_WORDS = 4
_MOST_ROWS = 8
_ROLLING_SHARE = 1 / 3


def read_transcript(path: str | Path, *, encoding: str | None = None) -> list[str]:
    """Return the spoken lines of a .txt, .srt, .vtt or Whisper .json file.

    Timings, tags and notes such as "(Laughter)" are dropped. Rolling captions, which show each
    line several times, give it once.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "talk.srt")
    ...     _ = path.write_text("1\\n00:00:01,000 --> 00:00:02,000\\n<i>Hello</i> (Applause)\\n")
    ...     read_transcript(path)
    ['Hello']
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in TRANSCRIPT_SUFFIXES:
        raise InputError(
            f"{path} is not a transcript that can be read. "
            f"Save it as one of: {', '.join(TRANSCRIPT_SUFFIXES)}."
        )
    if path.is_file() and path.stat().st_size > MAX_TRANSCRIPT_MB * 1e6:
        raise InputError(f"{path} is over {MAX_TRANSCRIPT_MB} MB. Split it into single talks.")
    text = read_text(path, encoding=encoding).strip("\ufeff\0\x1a \t\r\n")
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Save the transcript as plain text.")
    if not text:
        raise InputError(f"{path} is empty.")
    if suffix == ".json":
        lines = _whisper_lines(text, path)
    elif suffix != ".txt" or _CAPTIONS.match(text):
        lines = _said_once(_cues(text, path))
    else:
        lines = text.splitlines()
    spoken = without_sounds("\n".join(lines))
    return [" ".join(line.split()) for line in spoken.splitlines() if line.strip()]


def without_sounds(text: str) -> str:
    """Drop whatever is in square brackets, and asides of up to four words in round ones.

    Examples
    --------
    >>> without_sounds("[Music] Yes (Audience laughs) (and I do mean this)").split()
    ['Yes', '(and', 'I', 'do', 'mean', 'this)']
    """

    def kept(match: re.Match[str]) -> str:
        is_speech = match[0][0] == "(" and len(match[0][1:-1].split()) > _SOUND_WORDS
        return match[0] if is_speech else " "

    return _BRACKETS.sub(kept, text)


def _whisper_lines(text: str, path: Path) -> list[str]:
    try:
        content = json.loads(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error
    if isinstance(content, dict):
        # Whisper writes "segments", whisper.cpp "transcription", and the short form only "text".
        content = content.get("segments") or content.get("transcription") or [content]
    parts = content if isinstance(content, list) else [content]
    if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in parts):
        raise InputError(f'{path} is not Whisper\'s JSON: it needs "segments", each with a "text".')
    return [part["text"] for part in parts]


def _cues(text: str, path: Path) -> list[list[str]]:
    """Return the lines of each cue, with their tags."""
    lines = re.split(r"\r*\n|\r", text)
    for number, line in enumerate(lines, 1):
        # The parser would pass over such a cue in silence, as a player does.
        if re.match(r"\s*\d+:\S*\s*-+>", line) and not _TIMING.match(line.strip()):
            raise InputError(
                f'{path}, line {number}: "{line.strip()[:60]}" is not a timing such as '
                "00:01:02.000 --> 00:01:04.500. Correct it."
            )
    is_webvtt = text.startswith("WEBVTT")
    body = _webvtt_body(lines[1:]) if is_webvtt else _subrip_body(lines)
    cues = [cue.lines for cue in webvtt.from_string("\n".join(["WEBVTT", *body])).captions]
    if not cues:
        raise InputError(
            f"{path} has no captions: no line is a timing such as 00:01:02.000 --> 00:01:04.500. "
            "If it is plain text, end its name in .txt."
        )
    return cues


# The order of the cues is all that matters here, so every timing becomes this well-formed one.
_ANY_TIMING = "00:00.000 --> 00:01.000"


def _webvtt_body(lines: list[str]) -> list[str]:
    body = []
    padded = ["-", *lines, "", "", ""]
    for before, line, following in zip(padded, padded[1:], padded[2:], strict=False):
        if _TIMING.match(line.strip()):
            body += ["", _ANY_TIMING]
        elif (line.strip().isdigit() or not before) and _TIMING.match(following.strip()):
            continue  # The cue's number or name.
        # A line of spaces does not end a cue, and YouTube opens cues with one.
        elif line or (body and body[-1] != _ANY_TIMING) or following.startswith("NOTE"):
            body.append(line.replace("-->", "--&gt;"))
    return body


def _subrip_body(lines: list[str]) -> list[str]:
    """SubRip has nothing but cues, so text after a stray blank line is still speech."""
    return _webvtt_body([line for line in lines if line.strip()])


def _said_once(cues: list[list[str]]) -> list[str]:
    """Return the cues' lines, without those that a rolling caption carries over.

    A speaker may repeat a line too, so repeats go only where they are the file's habit.
    """
    shown = [
        (cue, lines)
        for cue in cues
        if (lines := [w for line in cue if (w := html.unescape(_TAG.sub("", line)).split())])
    ]
    carried, changes = [0], False
    for (last_cue, last), (cue, lines) in pairwise(shown):
        # When a cue of several lines comes twice, its first line has rolled off.
        carried.append(_carried(last[1:] if cue == last_cue and last[1:] else last, lines))
        changes |= carried[-1] > 0 and cue != last_cue
    is_rolling = changes and sum(map(bool, carried)) >= _ROLLING_SHARE * (len(shown) - 1)
    said = []
    for (_, lines), repeated in zip(shown, carried, strict=False):
        for words, start in zip(lines, accumulate(map(len, lines), initial=0), strict=False):
            said.append(" ".join(words[max(repeated - start, 0) if is_rolling else 0 :]))
    return said


def _carried(last: list[list[str]], lines: list[list[str]]) -> int:
    """Return how many of a cue's first words repeat the closing lines of the cue before."""
    words = [word for line in lines for word in line]
    for first in range(max(len(last) - _MOST_ROWS, 0), len(last)):
        closing = [word for line in last[first:] for word in line]
        if words[: len(closing)] == closing:
            return len(closing)
    return 0
