"""Files and folders, sorted into talks by their stems."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from hem.errors import InputError, did_you_mean
from hem.groups import group_key
from hem.io.captions import TRANSCRIPT_SUFFIXES

_SUFFIXES = (*TRANSCRIPT_SUFFIXES, ".csv", ".tsv", ".xlsx", ".parquet")
_SIDE_FILES = ("_of_details.txt", ".info.json")  # OpenFace and yt-dlp write these too.
_WANTED = (
    f"Give transcripts or tables of action units ({', '.join(_SUFFIXES)}). "
    "OpenFace makes those from a video: FeatureExtraction -f VIDEO -aus"
)


class TalkFiles(NamedTuple):
    """A talk's transcripts, the preferred first, its other files, and those that the user named."""

    talk: str
    transcripts: list[Path]
    tables: list[Path]
    named: set[Path]


def printable(text: str) -> str:
    """Spell out those bytes of a file's name that are not UTF-8, so that it can be written."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def find_talks(paths: Iterable[str | Path]) -> list[TalkFiles]:
    """Return the talks in these files and folders. Folders are searched to any depth."""
    stems: dict[str, dict[Path, Path]] = defaultdict(dict)
    given = dict.fromkeys(map(Path, paths))
    for path in given:
        # pathlib would fail on a name that is too long, and that must cost only its own row.
        for file in _files_in(path) if os.path.isdir(path) else [path]:  # noqa: PTH112
            stems[normalize("NFC", printable(file.stem))].setdefault(file.resolve(), file)
    _pair_loosely(stems)
    talks = []
    for stem, found in stems.items():
        files = list(found.values())
        texts = [f for suffix in TRANSCRIPT_SUFFIXES for f in files if f.suffix.lower() == suffix]
        tables = [file for file in files if file not in texts]
        talks.append(TalkFiles(stem, texts, tables, given.keys() & files))
    return talks


def without_language(stem: str) -> str:
    """Drop the language that caption downloads put before the suffix, as in abc.en-GB.vtt."""
    return re.sub(r"\.[a-z]{2,3}(-\w+)?$", "", stem)


def _pair_loosely(stems: dict[str, dict[Path, Path]]) -> None:
    """Join a lone transcript to the one lone recording that it differs from in case or language."""
    texts, faces = defaultdict(list), defaultdict(list)
    for stem, files in stems.items():
        are_texts = [file.suffix.lower() in TRANSCRIPT_SUFFIXES for file in files.values()]
        if all(are_texts):
            texts[group_key(without_language(stem))].append(stem)
        elif not any(are_texts):
            faces[group_key(stem)].append(stem)
    for key, found in texts.items():
        if len(found) == len(faces[key]) == 1:
            stems[faces[key][0]] |= stems.pop(found[0])


def check_kind(file: Path) -> Path:
    """Return the path, unless it is missing, or is neither a transcript nor a recording."""
    if not file.is_file():
        nearby = [other.name for other in islice(file.parent.glob("*"), 1000)]
        raise InputError(f"There is no file or folder {file}.{did_you_mean(file.name, nearby)}")
    if file.suffix.lower() not in _SUFFIXES:
        raise InputError(f"Cannot score {file}. {_WANTED}")
    return file


def _files_in(folder: Path) -> list[Path]:
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.suffix.lower() in _SUFFIXES
        and not any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
        and not file.name.endswith(_SIDE_FILES)
        and file.is_file()
    ]
    if not files:
        raise InputError(f"{folder} holds nothing to score. {_WANTED}")
    return files
