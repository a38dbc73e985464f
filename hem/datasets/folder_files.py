"""A user's folder as it lies on disk: its dataset.yml, tables, transcripts and recordings."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import pandas as pd

from hem.datasets.description import Settings
from hem.datasets.talks import OnDemand, RawInput
from hem.errors import InputError
from hem.io.action_units import read_action_units
from hem.io.captions import TRANSCRIPT_SUFFIXES, read_transcript
from hem.io.settings import parse_settings
from hem.io.tables import TABLE_SUFFIXES, column_key, read_table, table_suffix
from hem.io.talk_files import talks_by_file
from hem.io.text import read_text
from hem.wording import count, first_few, listing


class Folder:
    """A folder's `tables`, all their `cells` stacked, and the `settings` that apply to them.

    `file` is its dataset.yml, which may not exist. That holds `text`, which says `written`.
    """

    def __init__(self, path: Path) -> None:
        if not path.is_dir():
            raise InputError(f'There is no folder "{path}". `hem init` writes one to start from.')
        described = (p for p in _files(path, (".yml", ".yaml")) if _stem(p) == "dataset")
        self.path, self.file = path, next(described, path / "dataset.yml")
        self.text = read_text(self.file) if self.file.exists() else ""
        self.written = parse_settings(self.text, Settings, self.file)
        files = [path / name for name in self.written.table] or _usual_tables(path)
        tables = [read_table(file, encoding=self.written.encoding) for file in files]
        spelt = {column_key(name): name for rows in tables[::-1] for name in rows}
        self.tables = [rows.rename(columns=lambda name: spelt[column_key(name)]) for rows in tables]
        self.cells = pd.concat(self.tables, ignore_index=True)
        self.source = self.cells.attrs["source"] = listing(rows.attrs["source"] for rows in tables)
        self.settings = self.written.found_in(self.cells)
        for rows in self.tables:
            for name in rows.filter(self.settings.of("id")):
                rows[name] = rows[name].convert_dtypes().astype("str").str.strip()  # 7.0 is "7".

    def raw_input(self, ids: pd.Index, notes: list[str]) -> RawInput:
        """Return the loaders of these talks' files, and note the files that are not used."""
        voice, fps, encoding = self.settings.voice, self.settings.fps, self.settings.encoding
        texts = self._match("transcripts", TRANSCRIPT_SUFFIXES, ids, notes)
        faces = self._match("action_units", (".csv", ".tsv"), ids, notes)
        read_words = partial(read_transcript, voice=voice, encoding=encoding)
        read_face = partial(read_action_units, fps=fps, encoding=encoding)
        files = [*texts.values(), *faces.values()]
        return RawInput(
            digest=cache(lambda: ascii([*map(_stamp, files), voice, fps, encoding])),
            transcripts=lambda: OnDemand(texts, lambda talk: read_words(texts[talk])),
            recordings=lambda: OnDemand(faces, lambda talk: read_face(faces[talk])),
        )

    def _match(
        self, name: str, suffixes: Sequence[str], ids: pd.Index, notes: list[str]
    ) -> dict[str, Path]:
        """Return id → file for the subfolder `name`. Of several files, the earliest suffix wins."""
        inside = {column_key(p.name.replace("-", "")): p for p in self.path.iterdir() if p.is_dir()}
        if (subfolder := inside.get(column_key(name))) is None:
            return {}
        files = sorted(_files(subfolder, suffixes), key=lambda p: suffixes.index(table_suffix(p)))
        matched: dict[str, Path] = {}
        for path, talk in talks_by_file(files, ids).items():
            matched.setdefault(talk, path)
        if not matched:
            raise InputError(
                f"No file in {subfolder} belongs to a row. Name {'/'.join(suffixes)} files after "
                f"the ids ({first_few(ids, 3)}), or another column as `id` in dataset.yml. "
                f"Its files are: {first_few(path.name for path in subfolder.iterdir()) or 'none'}."
            )
        if unused := len(files) - len(matched):
            notes.append(
                f"Not used: {count(unused, 'file')} in {name}, for no id or one with another."
            )
        return matched


def _usual_tables(folder: Path) -> list[Path]:
    files = _files(folder, [s for s in TABLE_SUFFIXES if s not in (".txt", ".json")])
    if not files:
        raise InputError(f"{folder} has no table. Add one, such as talks.csv or talks.xlsx.")
    usual = files if len(files) == 1 else [p for p in files if _stem(p) in ("talks", "ratings")]
    if not usual or len(set(map(_stem, usual))) < len(usual):
        raise InputError(
            f"{folder} has several tables: {first_few(path.name for path in files)}. "
            "Name the one to use as `table` in dataset.yml."
        )
    return sorted(usual, key=_stem, reverse=True)


def _files(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    """Return a folder's files of these kinds, without what Excel and macOS leave behind."""
    files = (path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    return sorted(path for path in files if table_suffix(path) in suffixes and path.is_file())


def _stem(path: Path) -> str:
    return path.name.lower().partition(table_suffix(path))[0]


def _stamp(path: Path) -> tuple[Path, int, int, int]:
    state = path.stat()
    return path.resolve(), state.st_size, state.st_mtime_ns, state.st_ctime_ns
