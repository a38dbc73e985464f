"""Transcripts from plain text, SubRip, WebVTT and JSON, as transcription tools export them."""

import html
import json
import re
from collections import Counter
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from unicodedata import normalize

from hem.errors import InputError, did_you_mean, setting
from hem.io.text import read_text
from hem.io.voices import CLOCK, Line, with_voices
from hem.speech import without_sounds

TRANSCRIPT_SUFFIXES = (".txt", ".srt", ".vtt", ".json")
MAX_TRANSCRIPT_MB = 50
UNNAMED = "(unnamed)"
"""The voice of the words that come before the first label."""

_TIME = r"[-−]?\d+(?::-?\d\d?){1,2}(?:[.,:]-?\d{1,3})?"  # Shifted captions go below zero.
_TIMING = re.compile(rf"{_TIME}\s*-->\s*{_TIME}(?:\s+[\w-]+:\S+)*")
_BROKEN_TIMING = re.compile(
    rf"-?\d+:\S*\s*[-–—=]+>|\S+ --> {CLOCK}|[\d:]{{8}},\d+\W+[\d:]{{8}},\d+$"
)
# SubRip saved as .txt may stand under a title.
_CAPTIONS = re.compile(rf"WEBVTT|((?:[^\n]*+\n\s*+){{0,3}}\d+\s+)?{_TIMING.pattern}")
_NO_CUE = re.compile(r"WEBVTT|NOTE\b|STYLE$|REGION$")
_VOICE_TAG = re.compile(r"<v(?:\.[^\s<>]*)? ([^<>]+)>")
_TAG = re.compile(r"<rt>[^<]*|</?[A-Za-z\d][^<>]*>|\{\\[^{}]*\}")
_MOST_CARRIED = 100
_ROLLING_SHARE = 1 / 3

# The keys of Whisper and WhisperX, whisper.cpp, Teams, Otter and others.
_SEGMENTS = ("segments", "transcription", "entries", "transcripts", "utterances", "chunks")
_TEXTS = ("text", "transcript")
_VOICES = ("speakerDisplayName", "speaker_name", "speaker", "speaker_id")


@dataclass(frozen=True)
class Speech:
    """The spoken lines of a transcript, each with its voice."""

    source: str
    said: list[tuple[str, str]]

    @property
    def shares(self) -> dict[str, float]:
        """Each voice's share of the words, largest first. Empty if the file names no voice."""
        words: Counter[str] = Counter()
        for voice, text in self.said:
            words[voice] += len(text.split())
        total = words.total()
        return {} if set(words) == {UNNAMED} else {v: n / total for v, n in words.most_common()}

    def lines(self, voice: str | None = None) -> list[str]:
        """Return the lines of all voices, of the named one, or of the `main`, with most words."""
        if not voice:
            return [text for _, text in self.said]
        shares, key = self.shares, " ".join(str(voice).casefold().split())
        names = [name for name in shares if name.casefold() == key]
        if not names and key == "main":
            names = [next(iter(shares), UNNAMED)]
        if not names:
            known = ", ".join(f"{name} ({share:.0%})" for name, share in shares.items())
            choices = f"Its voices are: {known}." if shares else "It has no speakers' labels."
            raise InputError(
                f"{self.source} has no {setting('voice', voice)}. "
                f"{choices}{did_you_mean(str(voice), shares)}"
            )
        return [text for name, text in self.said if name in names]


def read_transcript(
    path: str | Path, *, voice: str | None = None, encoding: str | None = None
) -> list[str]:
    """Return the spoken lines of a .txt, .srt, .vtt or .json file.

    Times, speakers' labels, tags and notes such as "(Laughter)" are dropped. Rolling captions,
    which show each word several times, give it once.

    Parameters
    ----------
    voice
        Keep only this speaker's lines, or with "main" those of the one who says most.
    encoding
        The encoding of a file that is not in UTF-8, UTF-16 or Windows-1252.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "talk.txt")
    ...     _ = path.write_text("Ana: Why bread?\\nBen: It rises. (Laughter)\\nBen: So do I.")
    ...     read_transcript(path, voice="main")
    ['It rises.', 'So do I.']
    """
    return read_speech(path, encoding=encoding).lines(voice)


def read_speech(path: str | Path, *, encoding: str | None = None) -> Speech:
    """Return what `read_transcript` reads, with the voices and their shares of the words."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in TRANSCRIPT_SUFFIXES:
        raise InputError(
            f"{path} is not a transcript that can be read. "
            f"Save it as one of: {', '.join(TRANSCRIPT_SUFFIXES)}."
        )
    if path.is_file() and path.stat().st_size > MAX_TRANSCRIPT_MB * 1e6:
        raise InputError(f"{path} is over {MAX_TRANSCRIPT_MB} MB. Split it into single talks.")
    errors = "strict"
    if suffix == ".json" and path.is_file():
        # JSON is Unicode by its standard, but whisper.cpp cuts characters in two between tokens.
        encoding, errors = encoding or json.detect_encoding(path.read_bytes()), "surrogateescape"
    text = read_text(path, encoding=encoding, errors=errors).strip("\ufeff\0\x1a \t\n")
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Save the transcript as plain text.")
    if not text:
        raise InputError(f"{path} is empty.")
    are_captions = suffix in (".srt", ".vtt") or bool(_CAPTIONS.match(text))
    if suffix == ".json":
        lines = _segments(text, path)
    elif are_captions:
        lines = _whole_words(_cue_lines(text, path))
    else:
        lines = _whole_words([Line(line, n) for n, line in enumerate(text.splitlines())])
    lines = with_voices(lines, are_captions=are_captions)
    said = []
    for voice, turn in groupby(_said_once(lines) if are_captions else lines, lambda x: x.voice):
        spoken = without_sounds(normalize("NFC", "\n".join(x.text for x in turn))).splitlines()
        said += [(voice or UNNAMED, " ".join(line.split())) for line in spoken if line.strip()]
    return Speech(str(path), said)


def _segments(text: str, path: Path) -> list[Line]:
    try:
        content = json.loads(text, strict=False)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error
    if isinstance(content, dict):  # The short form has only a "text".
        content = next((content[key] for key in _SEGMENTS if content.get(key)), [content])
    lines = []
    for n, part in enumerate(content if isinstance(content, list) else [content]):
        fields = part if isinstance(part, dict) else {}
        words = next((fields[key] for key in _TEXTS if key in fields), None)
        if not isinstance(words, str):
            raise InputError(
                f'{path} is not Whisper\'s JSON: it needs "segments", each with a "text".'
            )
        voice = next((str(fields[key]) for key in _VOICES if fields.get(key) is not None), None)
        lines.append(Line(words, n, voice))
    try:
        return [
            line._replace(text=line.text.encode(errors="surrogateescape").decode())
            for line in _whole_words(lines, capitals_too=True)
        ]
    except UnicodeError as error:
        raise InputError(
            f"{path} has stray bytes in its words. Save it as UTF-8, or name its encoding with "
            f"{setting('encoding')}."
        ) from error


def _whole_words(lines: list[Line], *, capitals_too: bool = False) -> list[Line]:
    """Trim lines. Whisper puts a space before each word, so a piece without one continues one."""
    lines = [line for line in lines if line.text.strip() or line.voice]
    is_spaced = sum(line.text[:1] == " " != line.text[1:2] for line in lines[1:]) > len(lines) / 2
    whole: list[Line] = []
    for line in lines:
        start = line.text[:1]
        continues = is_spaced and start.strip() and (capitals_too or not start.isupper())
        if continues and whole and not line.text.startswith(("[", "(")):
            whole[-1] = whole[-1]._replace(text=whole[-1].text + line.text)
        else:
            whole.append(line)
    return [Line(text.replace("\xa0", " ").strip(), cue, voice) for text, cue, voice in whole]


def _cue_lines(text: str, path: Path) -> list[Line]:
    """Return the lines of all cues. Unlike a player, pass over no text that may be speech."""
    is_webvtt = text.startswith("WEBVTT")
    # SubRip has nothing but cues, so its blank lines say nothing.
    rows = [(n, row) for n, row in enumerate(text.split("\n"), 1) if is_webvtt or row.strip()]
    if is_webvtt and not any(row for _, row in rows[1::2]):  # Line ends of CR CR LF.
        rows = rows[::2]
    cues: list[tuple[str, list[str]]] = []
    in_note = False
    texts = ["", *(row for _, row in rows), ""]
    for (number, row), before, following in zip(rows, texts, texts[2:], strict=False):
        if timing := _TIMING.match(row.strip()):
            cues.append((timing[0], [row.strip()[timing.end() :].strip()]))
            in_note = False
        elif _BROKEN_TIMING.match(row.strip()):
            raise InputError(
                f'{path}, line {number}: "{row.strip()[:60]}" is not a timing such as '
                "00:01:02.000 --> 00:01:04.500. Correct it."
            )
        elif not row or (is_webvtt and not before and _NO_CUE.match(row)):
            in_note = bool(row)
        elif cues and not in_note:
            names_next = (row.strip().isdigit() or not before) and _TIMING.match(following.strip())
            cues[-1][1].extend([] if names_next else [row])
    if not cues:
        raise InputError(
            f"{path} has no captions: no line is a timing such as 00:01:02.000 --> 00:01:04.500. "
            "If it is plain text, end its name in .txt."
        )
    lines = []
    # A cue that comes twice with one timing was said once.
    for n, (_, shown) in enumerate(dict.fromkeys((when, tuple(rows)) for when, rows in cues)):
        for row in shown:
            parts = [None, *_VOICE_TAG.split(row)]
            for voice, part in zip(parts[::2], parts[1::2], strict=True):
                words = html.unescape(_TAG.sub("", part or ""))
                lines.append(Line(words, n, voice and html.unescape(voice).strip()))
    return lines


def _said_once(lines: list[Line]) -> list[Line]:
    """Return the lines without the words that a rolling caption carries over from the one before.

    A speaker may repeat themselves too, so repeats go only where they are the file's habit.
    """
    cues = [list(cue) for _, cue in groupby(lines, lambda line: line.cue)]
    shown = [[line.text.split() for line in cue] for cue in cues]
    by_line, by_word, changes = [0], [0], False
    for last, cue in pairwise(shown):
        # When a cue of several lines comes twice, its first line has rolled off.
        kept = last[1:] if cue == last and last[1:] else last
        by_line.append(_carried(kept, cue))
        by_word.append(_carried([[word] for line in kept for word in line], cue))
        changes |= by_word[-1] > 0 and cue != last
    # Captions roll by whole lines, unless most other cues overlap by some of their words.
    others = [words for whole, words in zip(by_line, by_word, strict=True) if not whole]
    carried = by_word if sum(map(bool, others)) > len(others) / 2 else by_line
    if not changes or sum(map(bool, carried)) < _ROLLING_SHARE * (len(cues) - 1):
        return lines
    said = []
    for cue_lines, repeated in zip(cues, carried, strict=True):
        left = repeated
        for line in cue_lines:
            words = line.text.split()
            said.append(line._replace(text=" ".join(words[left:])))
            left = max(left - len(words), 0)
    return said


def _carried(last: list[list[str]], lines: list[list[str]]) -> int:
    """Return how many of a cue's first words repeat the closing pieces of the cue before."""
    words = [word for line in lines for word in line]
    for first in range(max(len(last) - _MOST_CARRIED, 0), len(last)):
        if last[first][0] == words[0]:
            closing = [word for line in last[first:] for word in line]
            if words[: len(closing)] == closing:
                return len(closing)
    return 0
