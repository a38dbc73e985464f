"""A user's own dataset: a table, its dataset.yml, and optional transcripts and action units."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from hem.datasets.description import Settings
from hem.datasets.draft import require_confirmed
from hem.datasets.folder_files import description_file, raw_input, read_tables
from hem.datasets.folder_table import RESERVED, Findings, joined, typed_rows
from hem.datasets.talks import Talks
from hem.errors import InputError, did_you_mean
from hem.groups import MISSING, group_key
from hem.io.answers import holds_ratings
from hem.io.settings import read_settings
from hem.io.tables import column_key
from hem.wording import count, first_few, listing

MAX_TALKS = 50_000
MAX_RATINGS = 30
MAX_ATTRIBUTES = 6
MAX_GROUPS = 50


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
    path = description_file(folder)
    written = read_settings(path, Settings) if path.exists() else Settings()
    tables, every = read_tables(folder, written)
    source, settings = every.attrs["source"], written.found_in(every)
    _require_roles(settings, source, folder)
    require_confirmed(path, every, written)
    cells, rows = joined(tables, settings, findings), None
    if not findings.problems:
        settings.votes, findings.settings = _are_votes(cells, settings), settings
        rows = typed_rows(cells, settings, findings)
    elif not settings.id or cells.empty:
        return None
    ids = pd.Index(cells[settings.id] if rows is None else rows.index).unique()
    _limit(len(ids), MAX_TALKS, "ids", source)
    raw = raw_input(folder, ids, settings, findings, read_files)
    if rows is None:
        return None
    table = _rated(_row_per_talk(rows, settings), settings, source, findings)
    attributes = {name: _reference(table[name], settings, source) for name in settings.attributes}
    if unused := [column for column in every if column not in settings.columns]:
        findings.notes.append(
            f"Columns not used: {first_few(unused, 12)}. dataset.yml can give them a role."
        )
    given, design = _to_audit(rows, settings)
    vectors = folder / settings.vectors
    noun = settings.noun or ("talk" if "talk" in f"{settings.id} {source}".lower() else "entry")
    return Talks(
        table=table,
        kind="folder",
        title=settings.title or folder.resolve().name,
        attributes=attributes,
        ratings=tuple(settings.ratings),
        positive=tuple(settings.of("positive")),
        negative=tuple(settings.negative),
        raw=raw,
        votes=bool(settings.votes),
        covariates=tuple(settings.roles.held_equal),
        quality=tuple(settings.quality),
        given=None if settings.votes else given,
        design=design,
        noun=noun,
        plural=settings.plural or re.sub("(?<=[^aeiou])y$", "ie", noun) + "s",
        vectors=str(vectors) if vectors.is_file() else settings.vectors,
        language=settings.language,
        notes=tuple(findings.notes),
    )


def _require_roles(settings: Settings, source: str, folder: Path) -> None:
    if not (settings.attributes and settings.studied):
        raise InputError(
            f"dataset.yml must name the groups (`attributes`) and the ratings (`positive` and "
            f'`negative`) of {source}. `hem init "{folder}"` drafts it, with a list of the columns.'
        )
    named = {*settings.of("attributes", "rater", "rater_group"), *settings.ratings}
    for name in named.union(settings.roles.held_equal) & {*RESERVED, "talk"}:
        raise InputError(f'The header "{name}" has a meaning of its own. Rename that column.')
    _limit(len(settings.studied), MAX_RATINGS, "ratings to study", source)
    _limit(len(settings.attributes), MAX_ATTRIBUTES, "attributes", source)


def _limit(size: int, limit: int, what: str, source: str) -> None:
    if size > limit:
        raise InputError(
            f"{source} has {size:,} {what}, and a book's limit is {limit:,}. "
            "Choose fewer, or use `hem audit`."
        )


def _are_votes(cells: pd.DataFrame, settings: Settings) -> bool:
    """Ratings are scores unless dataset.yml says otherwise. Ask where they behave like tallies."""
    if settings.votes is not None:
        return settings.votes
    names = [name for name in settings.ratings if holds_ratings(cells[name])]
    values = pd.DataFrame({name: pd.to_numeric(cells[name], errors="coerce") for name in names})
    whole = (values.isna() | ((values >= 0) & (values % 1 == 0))).all(axis=None)
    if settings.total and whole:
        return True
    spread = (values.max() > 10 * values.min().clip(lower=1)).any()
    if whole and spread and len(names) > 1 and not settings.missing:
        raise InputError(
            f"The ratings ({first_few(settings.ratings, 8)}) could be scores or votes. In "
            "dataset.yml, add `votes: false` for scores, or `votes: true` for counts, which are "
            "divided by their total."
        )
    return False


def _row_per_talk(rows: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Return each talk's facts, and the mean of its raters' numbers."""
    rows = rows.drop(columns=settings.of("rater", "rater_group"))
    text = rows.select_dtypes(exclude="number")
    facts = text.mask(text == MISSING).groupby("talk", sort=False).first()
    facts = facts.fillna({"keywords": ""}).fillna(MISSING)
    return facts.join(rows.select_dtypes("number").groupby("talk", sort=False).mean())


def _rated(
    table: pd.DataFrame, settings: Settings, source: str, findings: Findings
) -> pd.DataFrame:
    """Leave out the talks that lack a studied rating, and refuse a rating that cannot be split."""
    studied, ratings = settings.studied, settings.ratings
    if settings.votes:
        _refuse((table[ratings] < 0).any(), source, "has a negative count of votes")
        table = table.fillna(dict.fromkeys(ratings, 0))  # A blank tally is no votes.
        if "total_count" not in table:
            table["total_count"] = table[ratings].sum(axis=1)
        too_many = table[ratings].gt(table["total_count"], axis=0)
        _refuse(too_many.any(), source, "has more votes than the total")
        values = table[studied].div(table["total_count"].where(table["total_count"] > 0), axis=0)
    else:
        values = table[studied]
    rated = values.notna().all(axis=1)
    if not rated.any():
        raise InputError(f"No id in {source} has all of {listing(studied)}. Study fewer at a time.")
    if lacking := int((~rated).sum()):
        findings.notes.append(
            f"Left out: {count(lacking, 'id')} without votes."
            if settings.votes
            else f"Left out of all but the gaps and the raters: {count(lacking, 'id')} without "
            f"{listing(values.columns[values.isna().any()])}."
        )
    _refuse(values[rated].nunique() < 2, source, "is the same in every row")
    return table[rated]


def _refuse(faulty: pd.Series, source: str, problem: str) -> None:
    remedy = "Correct it, or take it out of dataset.yml."
    if message := "\n".join(
        f'{source}: "{name}" {problem}. {remedy}' for name in faulty.index[faulty]
    ):
        raise InputError(message)


def _to_audit(rows: pd.DataFrame, settings: Settings) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the rows for `audit_ratings`, and its keywords that say who is who in them."""
    rows = rows.drop(columns=RESERVED - {"speaker"}, errors="ignore")
    person = listing(settings.speaker or [], empty="" if rows.index.is_unique else str(settings.id))
    if person and (settings.votes or person in rows or person == "talk"):
        person = "speaker"
    elif person:  # Under the user's own header, which the audit's sentences name.
        rows[person] = rows["speaker"]
    design: dict[str, Any] = {"speaker": person, "rater": "", "reference": settings.reference}
    if not settings.votes:  # All the attributes, even one that the rest of a book has to leave out.
        design |= {"groups": list(settings.attributes), "rater": settings.rater or ""}
        design |= {"rater_group": "".join(settings.of("rater_group")[:1])}
    return rows, design


def _reference(groups: pd.Series, settings: Settings, source: str) -> str:
    """Return the group that dataset.yml names, or else the largest."""
    sizes = groups[groups != MISSING].value_counts().sort_index()
    if not 2 <= len(sizes) <= MAX_GROUPS:
        raise InputError(
            f'{source} has {count(len(sizes), "group")} in "{groups.name}", and a book compares 2 '
            f"to {MAX_GROUPS}. Name other `attributes`, such as bands in place of exact ages."
        )
    known = {group_key(name): str(name) for name in sizes.index}
    offered = settings.reference or []
    if isinstance(offered, dict):
        offered = [v for k, v in offered.items() if column_key(k) == column_key(groups.name)]
    wanted = settings.attributes[str(groups.name)]
    wanted = wanted or next((name for name in offered if group_key(name) in known), "")
    if wanted and group_key(wanted) not in known:
        raise InputError(
            f'dataset.yml: "{groups.name}" has no group "{wanted}". '
            f"Its groups are: {first_few(sizes.index, 12)}.{did_you_mean(wanted, sizes.index)}"
        )
    return known[group_key(wanted)] if wanted else str(sizes.idxmax())
