"""A user's own dataset: a table, and optional transcripts, action units and dataset.yml."""

from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path

import pandas as pd

from hem.datasets.description import Settings
from hem.datasets.folder_files import content_digest, match_files, visible_files
from hem.datasets.folder_table import Findings, reference_group, row_per_talk
from hem.datasets.roles import Roles, are_votes, find_roles, missing_columns
from hem.datasets.talks import OnDemand, RawInput, Talks
from hem.errors import InputError
from hem.groups import MISSING
from hem.io.action_units import read_action_units
from hem.io.captions import TRANSCRIPT_SUFFIXES, read_transcript
from hem.io.settings import read_settings
from hem.io.tables import TABLE_SUFFIXES, column_key, first_few, read_table
from hem.wording import count, listing

MAX_TALKS = 50_000
MAX_RATINGS = 30
MAX_ATTRIBUTES = 6

_RENAMED = {"speaker": "speaker", "views": "views", "keywords": "keywords", "total": "total_count"}
_RENAMED |= {"hem_tr": "hem_tr", "hem_ges": "hem_ges"}


def load_folder(folder: Path) -> Talks:
    """Return a folder's talks, or raise its first problem. Raw files are read on use."""
    talks, findings = inspect_folder(folder)
    if talks is None:
        more = len(findings.problems) - 1
        hint = f" `hem check` lists {count(more, 'more problem')}." if more else ""
        raise InputError(findings.problems[0] + hint)
    return talks


def inspect_folder(folder: Path, *, read_files: bool = False) -> tuple[Talks | None, Findings]:
    """Return the talks, or None if there are problems, and all that was found.

    With `read_files`, every transcript and recording is read too.
    """
    findings, talks = Findings(), None
    with findings.collecting():
        talks = _read(folder, findings, read_files)
    return (None if findings.problems else talks), findings


def _read(folder: Path, findings: Findings, read_files: bool) -> Talks | None:
    if not folder.is_dir():
        raise InputError(f'There is no folder "{folder}". `hem init` writes one to start from.')
    described = [p for p in visible_files(folder, (".yml", ".yaml")) if p.stem.lower() == "dataset"]
    settings = read_settings(described[0], Settings) if described else Settings()
    tables = [read_table(path, encoding=settings.encoding) for path in _tables(folder, settings)]
    spelt = {column_key(name): name for rows in tables[::-1] for name in rows}
    tables = [rows.rename(columns=lambda name: spelt[column_key(name)]) for rows in tables]
    cells = pd.concat(tables, ignore_index=True)
    source = cells.attrs["source"] = listing(rows.attrs["source"] for rows in tables)
    if problems := missing_columns(cells, settings):
        raise InputError("\n".join(problems))
    roles = find_roles(cells, settings)
    findings.columns = roles.single
    table = _joined([row_per_talk(rows, roles, findings) for rows in tables], source)
    _check_size(table, roles, source)
    raw = _raw_input(folder, table.index, settings, findings)
    if read_files:
        for files in (raw.transcripts(), raw.recordings()):
            for talk in files:
                with findings.collecting():
                    files[talk]

    table = table.fillna(dict.fromkeys(roles.attributes, MISSING))
    plural = settings.plural or f"{settings.noun}s"
    votes = False
    if all(column in table for column in roles.ratings):
        with findings.collecting():
            votes = are_votes(table[roles.ratings], roles, settings)
            table = _rated(_standard(table, roles), roles, votes, source, findings)
    references = {}
    for attribute, wanted in roles.attributes.items():
        with findings.collecting():
            references[attribute] = reference_group(table[attribute], wanted, source)
    if roles.unused:
        findings.notes.append(
            f"Columns not used: {first_few(roles.unused, 12)}. dataset.yml can give them a role."
        )
    if findings.problems:
        return None
    vectors = folder / settings.vectors
    return Talks(
        table=table,
        kind="folder",
        title=settings.title or folder.resolve().name,
        attributes=references,
        ratings=tuple(roles.ratings),
        positive=tuple(roles.positive),
        negative=tuple(roles.negative),
        raw=raw,
        votes=votes,
        covariates=tuple(roles.covariates),
        noun=settings.noun,
        plural=plural,
        vectors=str(vectors) if vectors.is_file() else settings.vectors,
        language=settings.language,
        notes=tuple(findings.notes),
    )


def _tables(folder: Path, settings: Settings) -> list[Path]:
    if settings.table:
        return [folder / name for name in settings.table]
    files = visible_files(folder, [suffix for suffix in TABLE_SUFFIXES if suffix != ".txt"])
    if not files:
        raise InputError(f"{folder} has no table. Add one, such as talks.csv or talks.xlsx.")
    usual = (
        files if len(files) == 1 else [p for p in files if p.stem.lower() in ("talks", "ratings")]
    )
    if not usual or len({path.stem.lower() for path in usual}) < len(usual):
        raise InputError(
            f"{folder} has several tables: {first_few(path.name for path in files)}. "
            "Name the one to use as `table` in dataset.yml."
        )
    return usual[::-1]


def _joined(tables: list[pd.DataFrame], source: str) -> pd.DataFrame:
    for other in tables[1:]:
        if len(unknown := other.index.difference(tables[0].index)):
            raise InputError(
                f"{source} do not have the same ids: the first lacks {first_few(unknown)}. "
                "Make them agree. A spreadsheet may have dropped leading zeros."
            )
    table = pd.concat(tables, axis=1)
    if len(twice := table.columns[table.columns.duplicated()]):
        raise InputError(f'{source} both have the column "{twice[0]}". Keep it in one of them.')
    return table


def _check_size(table: pd.DataFrame, roles: Roles, source: str) -> None:
    if not len(table):
        raise InputError(f"{source} has no row with an id.")
    sizes = {
        "ids": (len(table), MAX_TALKS),
        "ratings to study": (len(roles.positive + roles.negative), MAX_RATINGS),
        "attributes": (len(roles.attributes), MAX_ATTRIBUTES),
    }
    for what, (size, limit) in sizes.items():
        if size > limit:
            raise InputError(
                f"{source} has {size:,} {what}, and a book's limit is {limit:,}. "
                "Choose fewer, or use `hem audit`."
            )


def _raw_input(folder: Path, ids: pd.Index, settings: Settings, findings: Findings) -> RawInput:
    texts = match_files(folder, "transcripts", TRANSCRIPT_SUFFIXES, ids, findings)
    faces = match_files(folder, "action_units", (".csv", ".tsv"), ids, findings)
    read_text = partial(read_transcript, encoding=settings.encoding)
    read_face = partial(read_action_units, fps=settings.fps, encoding=settings.encoding)
    files = [*texts.values(), *faces.values()]
    return RawInput(
        digest=cache(lambda: f"{content_digest(files)} {settings.fps} {settings.encoding}"),
        transcripts=lambda: OnDemand(texts, lambda talk: read_text(texts[talk])),
        recordings=lambda: OnDemand(faces, lambda talk: read_face(faces[talk])),
    )


def _standard(table: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """Give the columns that `Talks` knows by name those names."""
    for name in {*roles.attributes, *roles.ratings, *roles.covariates} & {*_RENAMED.values()}:
        raise InputError(f'A rating, attribute or covariate cannot be called "{name}". Rename it.')
    names = {column: _RENAMED[role] for role, column in roles.single.items() if role in _RENAMED}
    table = table.rename(columns=names)
    alone = "only " + table.index.to_series()  # Apart from any speaker with the id for a name.
    table["speaker"] = table["speaker"].fillna(alone) if "speaker" in table else alone
    categories = table[table.columns.intersection(roles.covariates)].select_dtypes(exclude="number")
    return table.fillna(dict.fromkeys(categories, MISSING) | {"keywords": ""})


def _rated(
    table: pd.DataFrame, roles: Roles, votes: bool, source: str, findings: Findings
) -> pd.DataFrame:
    """Leave out the talks that lack a studied rating, and refuse a rating that cannot be split."""
    studied = roles.positive + roles.negative
    _refuse(table[studied].isna().all(), source, "has no values")
    if votes:
        _refuse((table[roles.ratings] < 0).any(), source, "has a negative count of votes")
        table = table.fillna(dict.fromkeys(roles.ratings, 0))  # A blank tally is no votes.
        if "total_count" not in table:
            table["total_count"] = table[roles.ratings].sum(axis=1)
        too_many = table[roles.ratings].gt(table["total_count"], axis=0)
        _refuse(too_many.any(), source, "has more votes than the total")
    rated = table["total_count"] > 0 if votes else table[studied].notna().all(axis=1)
    if not rated.all():
        lack = "votes" if votes else listing(table[studied].columns[table[studied].isna().any()])
        findings.notes.append(f"Left out: {count(int((~rated).sum()), 'id')} without {lack}.")
    table = table[rated]
    values = table[studied].div(table["total_count"], axis=0) if votes else table[studied]
    _refuse(values.nunique() < 2, source, "is the same in every row, so it has no median split")
    return table


def _refuse(faulty: pd.Series, source: str, problem: str) -> None:
    names: Iterable[str] = faulty.index[faulty]
    remedy = "Correct it, or name other ratings in dataset.yml."
    if message := "\n".join(f'{source}: "{name}" {problem}. {remedy}' for name in names):
        raise InputError(message)
