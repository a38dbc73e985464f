"""The transcripts and recordings of a user's folder, matched to talks by their names."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from hem.datasets.folder_table import Findings
from hem.groups import group_key
from hem.io.cache import cached
from hem.io.tables import column_key, first_few
from hem.io.talk_files import without_language
from hem.wording import count


def visible_files(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    """Return a folder's files of these kinds, without what Excel and macOS leave behind."""
    files = (path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    return sorted(path for path in files if path.suffix.lower() in suffixes and path.is_file())


def match_files(
    folder: Path, name: str, suffixes: Sequence[str], ids: pd.Index, findings: Findings
) -> dict[str, Path]:
    """Return id → file for the subfolder `name`. Of several files, the earliest suffix wins."""
    spellings = (p for p in sorted(folder.iterdir()) if p.is_dir() and _is_called(p, name))
    if (subfolder := next(spellings, None)) is None:
        return {}
    files = visible_files(subfolder, suffixes)
    loosely = {group_key(talk): talk for talk in ids}
    matched: dict[str, Path] = {}
    strays = []
    for path in sorted(files, key=lambda path: suffixes.index(path.suffix.lower())):
        stems = [path.stem, without_language(path.stem)]
        talks = (stem if stem in ids else loosely.get(group_key(stem)) for stem in stems)
        if talk := next(filter(None, talks), None):
            matched.setdefault(talk, path)
        else:
            strays.append(path.name)
    if not matched:
        findings.problems.append(
            f"No file in {subfolder} belongs to a row. A file is named after an id, such as "
            f"{ids[0]}{suffixes[0]}, and these are: {first_few(strays)}."
            if strays
            else f"{subfolder} has no {'/'.join(suffixes)} file. Add some, or remove it."
        )
    else:
        unused = {
            "named after no id": len(strays),
            "for an id that has another": len(files) - len(strays) - len(matched),
        }
        findings.notes += [
            f"Not used: {count(number, 'file')} in {name} {why}."
            for why, number in unused.items()
            if number
        ]
    return matched


def _is_called(path: Path, name: str) -> bool:
    return column_key(path.name.replace("-", "")) == column_key(name)


def content_digest(files: Sequence[Path]) -> str:
    """Return a digest of the files' names and content. Files are read again only if one changed."""
    states = [(path.resolve(), path.stat()) for path in files]
    stamps = [(str(p), s.st_size, s.st_mtime_ns, s.st_ctime_ns) for p, s in states]
    return _digest("\0".join(map(str, files)), repr(stamps))


@cached
def _digest(paths: str, _stamps: str) -> str:
    digest = hashlib.sha256()
    for path in map(Path, filter(None, paths.split("\0"))):
        with path.open("rb") as file:
            digest.update(ascii(path.name).encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
