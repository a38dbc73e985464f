"""A folder's transcripts and recordings, which belong to talks by their names."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import pandas as pd

from hem.datasets.description import Folder, visible_files
from hem.datasets.talks import OnDemand, RawInput
from hem.errors import InputError
from hem.groups import group_key
from hem.io.action_units import read_action_units
from hem.io.captions import TRANSCRIPT_SUFFIXES, read_transcript
from hem.io.tables import column_key
from hem.io.talk_files import without_language
from hem.wording import count, first_few


def raw_input(folder: Folder, ids: pd.Index, notes: list[str]) -> RawInput:
    """Return the loaders of these talks' files, and note the files that are not used."""
    settings = folder.settings
    texts = _match(folder.path, "transcripts", TRANSCRIPT_SUFFIXES, ids, notes)
    faces = _match(folder.path, "action_units", (".csv", ".tsv"), ids, notes)
    read_text = partial(read_transcript, voice=settings.voice, encoding=settings.encoding)
    read_face = partial(read_action_units, fps=settings.fps, encoding=settings.encoding)

    def digest() -> str:
        states = ((path.resolve(), path.stat()) for path in [*texts.values(), *faces.values()])
        stamps = [(path, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in states]
        return ascii((stamps, settings.voice, settings.fps, settings.encoding))

    return RawInput(
        digest=cache(digest),
        transcripts=lambda: OnDemand(texts, lambda talk: read_text(texts[talk])),
        recordings=lambda: OnDemand(faces, lambda talk: read_face(faces[talk])),
    )


def _match(
    folder: Path, name: str, suffixes: Sequence[str], ids: pd.Index, notes: list[str]
) -> dict[str, Path]:
    """Return id → file for the subfolder `name`. Of several files, the earliest suffix wins."""
    subfolders = {column_key(p.name.replace("-", "")): p for p in folder.iterdir() if p.is_dir()}
    if (subfolder := subfolders.get(column_key(name))) is None:
        return {}
    files = [path for suffix in suffixes for path in visible_files(subfolder, [suffix])]
    talks = {group_key(talk): talk for talk in ids} | {talk: talk for talk in ids}
    matched: dict[str, Path] = {}
    for path in files:
        stems = (path.stem, without_language(path.stem))
        if keys := [key for stem in stems for key in (stem, group_key(stem)) if key in talks]:
            matched.setdefault(talks[keys[0]], path)
    if not matched:
        raise InputError(
            f"No file in {subfolder} belongs to a row. A file is named after an id, as in "
            f"{first_few(ids, 1)}, and its {'/'.join(suffixes)} files are: "
            f"{first_few(path.name for path in files) or 'none'}. Name the column of ids as `id` "
            "in dataset.yml, or remove that folder."
        )
    if unused := len(files) - len(matched):
        notes.append(f"Not used: {count(unused, 'file')} in {name}, for no id or one with another.")
    return matched
