"""The files of a user's folder. Transcripts and recordings belong to talks by their names."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import pandas as pd

from hem.datasets.description import Settings
from hem.datasets.folder_table import Findings
from hem.datasets.talks import OnDemand, RawInput
from hem.errors import InputError
from hem.groups import group_key
from hem.io.action_units import read_action_units
from hem.io.captions import TRANSCRIPT_SUFFIXES, read_transcript
from hem.io.tables import TABLE_SUFFIXES, column_key, read_table, table_suffix
from hem.io.talk_files import without_language
from hem.wording import count, first_few, listing


def visible_files(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    """Return a folder's files of these kinds, without what Excel and macOS leave behind."""
    files = (path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    return sorted(path for path in files if table_suffix(path) in suffixes and path.is_file())


def description_file(folder: Path) -> Path:
    """Return the path of a folder's dataset.yml, whether or not it exists."""
    files = visible_files(folder, (".yml", ".yaml"))
    return next((path for path in files if _stem(path) == "dataset"), folder / "dataset.yml")


def _stem(path: Path) -> str:
    return path.name.lower().removesuffix(".gz").removesuffix(table_suffix(path))


def read_tables(folder: Path, settings: Settings) -> tuple[list[pd.DataFrame], pd.DataFrame]:
    """Return a folder's tables with each header in one spelling, and all of them stacked."""
    tables = [read_table(path, encoding=settings.encoding) for path in _tables(folder, settings)]
    spelt = {column_key(name): name for rows in tables[::-1] for name in rows}
    tables = [rows.rename(columns=lambda name: spelt[column_key(name)]) for rows in tables]
    every = pd.concat(tables, ignore_index=True)
    every.attrs["source"] = listing(rows.attrs["source"] for rows in tables)
    return tables, every


def _tables(folder: Path, settings: Settings) -> list[Path]:
    if settings.table:
        return [folder / name for name in settings.table]
    files = visible_files(folder, [s for s in TABLE_SUFFIXES if s not in (".txt", ".json")])
    if not files:
        raise InputError(f"{folder} has no table. Add one, such as talks.csv or talks.xlsx.")
    usual = files if len(files) == 1 else [p for p in files if _stem(p) in ("talks", "ratings")]
    if not usual or len(set(map(_stem, usual))) < len(usual):
        raise InputError(
            f"{folder} has several tables: {first_few(path.name for path in files)}. "
            "Name the one to use as `table` in dataset.yml."
        )
    return sorted(usual, key=_stem, reverse=True)


def raw_input(
    folder: Path, ids: pd.Index, settings: Settings, findings: Findings, read_now: bool
) -> RawInput:
    """Return the loaders of transcripts and recordings. `read_now` tries each file once."""
    texts = _match_files(folder, "transcripts", TRANSCRIPT_SUFFIXES, ids, findings)
    faces = _match_files(folder, "action_units", (".csv", ".tsv"), ids, findings)
    read_text = partial(read_transcript, voice=settings.voice, encoding=settings.encoding)
    read_face = partial(read_action_units, fps=settings.fps, encoding=settings.encoding)
    options = f"{settings.fps} {settings.encoding} {settings.voice}"
    raw = RawInput(
        digest=cache(lambda: f"{_stamps([*texts.values(), *faces.values()])} {options}"),
        transcripts=lambda: OnDemand(texts, lambda talk: read_text(texts[talk])),
        recordings=lambda: OnDemand(faces, lambda talk: read_face(faces[talk])),
    )
    for files in (raw.transcripts(), raw.recordings()) if read_now else ():
        for talk in files:
            with findings.collecting():
                files[talk]
    return raw


def _match_files(
    folder: Path, name: str, suffixes: Sequence[str], ids: pd.Index, findings: Findings
) -> dict[str, Path]:
    """Return id → file for the subfolder `name`. Of several files, the earliest suffix wins."""
    subfolders = {column_key(p.name.replace("-", "")): p for p in folder.iterdir() if p.is_dir()}
    if (subfolder := subfolders.get(column_key(name))) is None:
        return {}
    files = visible_files(subfolder, suffixes)
    loosely = {group_key(talk): talk for talk in ids}
    matched: dict[str, Path] = {}
    strays = []
    for path in sorted(files, key=lambda path: suffixes.index(table_suffix(path))):
        stems = [path.stem, without_language(path.stem)]
        talks = (stem if stem in ids else loosely.get(group_key(stem)) for stem in stems)
        if talk := next(filter(None, talks), None):
            matched.setdefault(talk, path)
        else:
            strays.append(path.name)
    if not files:
        findings.problems.append(
            f"{subfolder} has no {'/'.join(suffixes)} file. Add some, or remove it."
        )
    elif not matched:
        findings.problems.append(
            f"No file in {subfolder} belongs to a row. A file is named after an id, such as "
            f"{ids[0]}{suffixes[0]}, and these are: {first_few(strays)}. "
            "Name the column of ids as `id` in dataset.yml."
        )
    elif strays:
        findings.notes += [f"Not used: {count(len(strays), 'file')} in {name} named after no id."]
    if doubles := len(files) - len(strays) - len(matched):
        findings.notes += [f"Not used: {count(doubles, 'file')} in {name} for an id with another."]
    return matched


def _stamps(files: Sequence[Path]) -> str:
    """Return what changes whenever one of the files does."""
    states = ((path.resolve(), path.stat()) for path in files)
    return ascii([(str(p), s.st_size, s.st_mtime_ns, s.st_ctime_ns) for p, s in states])
