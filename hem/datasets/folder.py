"""The talks of a user's folder."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from hem.datasets.description import KNOWN, Folder, Settings
from hem.datasets.draft import require_confirmed
from hem.datasets.folder_files import raw_input
from hem.datasets.folder_table import faults, joined, typed_rows
from hem.datasets.talks import Talks
from hem.errors import InputError, as_yaml, did_you_mean
from hem.groups import MISSING, group_key
from hem.io.tables import column_key
from hem.wording import count, first_few, listing

_LIMITS = {"ids": 50_000, "ratings to study": 30, "attributes": 6, "groups in an attribute": 50}


def load_folder(path: Path) -> Talks:
    """Return a folder's talks, or raise its first problem. Raw files are read on use."""
    try:
        return read_talks(Folder(path))
    except InputError as error:
        first, *more = as_yaml(str(error)).splitlines()
        raise InputError(first + " `hem check` lists more problems." * bool(more)) from None


def read_talks(folder: Folder) -> Talks:
    """Return a folder's talks, or raise an error with a line for each problem."""
    settings, notes = folder.settings, list[str]()
    _require_roles(folder)
    require_confirmed(folder)
    if problems := list(faults(folder)):
        raise InputError("\n".join(problems))
    cells = joined(folder)
    settings.votes = _are_votes(cells, settings)
    rows = typed_rows(cells, settings, notes)
    raw = raw_input(folder, rows.index.unique(), notes)
    table = _rated(_row_per_talk(rows, settings), folder, notes)
    _require_within_limits(table, folder)
    if unused := [column for column in folder.cells if column not in settings.of()]:
        notes.append(
            f"Columns not used: {first_few(unused, 12)}. dataset.yml can give them a role."
        )
    given, design = _to_audit(rows, settings)
    vectors = folder.path / settings.vectors
    noun = settings.noun or (
        "talk" if "talk" in f"{settings.id} {folder.source}".lower() else "entry"
    )
    return Talks(
        table=table,
        kind="folder",
        title=settings.title or folder.path.resolve().name,
        attributes={name: _reference(table[name], settings) for name in settings.attributes},
        ratings=tuple(settings.ratings),
        positive=tuple(settings.positive),
        negative=tuple(settings.negative),
        raw=raw,
        votes=settings.votes,
        covariates=tuple(settings.roles.held_equal),
        quality=tuple(settings.quality),
        given=None if settings.votes else given,
        design=design,
        noun=noun,
        plural=settings.plural or re.sub("(?<=[^aeiou])y$", "ie", noun) + "s",
        vectors=str(vectors) if vectors.is_file() else settings.vectors,
        language=settings.language or "en",
        notes=tuple(notes),
    )


def _require_roles(folder: Folder) -> None:
    settings = folder.settings
    if not (settings.attributes and settings.studied):
        raise InputError(
            "dataset.yml must name the groups (`attributes`) and the ratings (`positive` and "
            f'`negative`) of {folder.source}. `hem init "{folder.path}"` drafts it.'
        )
    renamed = settings.of("id", "speaker", "count", *KNOWN)
    for name in ("talk", "speaker", *KNOWN.values()):
        if name in settings.of() and name not in renamed:
            raise InputError(f'The header "{name}" has a meaning of its own. Rename that column.')


def _require_within_limits(table: pd.DataFrame, folder: Folder) -> None:
    groups = table[list(folder.settings.attributes)].replace(MISSING, None).nunique()
    sizes = (len(table), len(folder.settings.studied), len(groups), groups.max())
    for size, (what, limit) in zip(sizes, _LIMITS.items(), strict=True):
        if size > limit:
            raise InputError(
                f"{folder.source} has {size:,} {what}, and a book's limit is {limit:,}. "
                "Choose fewer, such as bands in place of exact ages, or use `hem audit`."
            )
    _refuse(groups < 2, folder, "has under two groups")


def _are_votes(cells: pd.DataFrame, settings: Settings) -> bool:
    """Ratings are scores unless dataset.yml says otherwise. Ask where they behave like tallies."""
    if settings.votes is not None:
        return settings.votes
    values = cells[settings.ratings].drop_duplicates().apply(pd.to_numeric, errors="coerce")
    values = values.astype(float)
    whole = not ((values < 0) | (values % 1 > 0)).any(axis=None)
    spread = (values.max() > 10 * values.min().clip(lower=1)).any()
    if whole and spread and len(settings.ratings) > 1 and not (settings.total or settings.missing):
        raise InputError(
            f"The ratings ({first_few(settings.ratings, 8)}) could be scores or votes. In "
            "dataset.yml, add `votes: false` for scores, or `votes: true` for counts, which are "
            "divided by their total."
        )
    return whole and bool(settings.total)


def _row_per_talk(rows: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Return each talk's facts, and the mean of its raters' numbers."""
    rows = rows.drop(columns=settings.of("rater", "rater_group"))
    text = rows.select_dtypes(exclude="number")
    facts = text.mask(text == MISSING).groupby("talk", sort=False).first()
    facts = facts.fillna({"keywords": ""}).fillna(MISSING)
    return facts.join(rows.select_dtypes("number").groupby("talk", sort=False).mean())


def _rated(table: pd.DataFrame, folder: Folder, notes: list[str]) -> pd.DataFrame:
    """Leave out the talks that lack a studied rating, and refuse a rating that cannot be split."""
    ratings, values = folder.settings.ratings, table[folder.settings.studied]
    left_out = "Left out of all but the gaps and the raters"
    if folder.settings.votes:
        table = table.fillna(dict.fromkeys(ratings, 0))  # A blank tally is no votes.
        total = table["total_count"] = table.get("total_count", table[ratings].sum(axis=1))
        impossible = (table[ratings] < 0) | table[ratings].gt(total, axis=0)
        _refuse(impossible.any(), folder, "has a count of votes below 0 or above the total")
        values, left_out = values.fillna(0).div(total.where(total > 0), axis=0), "Left out"
    rated, lacking = values.notna().all(axis=1), listing(values.columns[values.isna().any()])
    if not rated.any():
        raise InputError(f"No id in {folder.source} has all of {lacking}. Study fewer at a time.")
    if not rated.all():
        notes.append(f"{left_out}: {count(int((~rated).sum()), 'id')} without {lacking}.")
    _refuse(values[rated].nunique() < 2, folder, "is the same in every row")
    return table[rated]


def _refuse(faulty: pd.Series, folder: Folder, problem: str) -> None:
    remedy = "Correct it, or take it out of dataset.yml."
    if names := list(faulty.index[faulty]):
        raise InputError("\n".join(f'{folder.source}: "{n}" {problem}. {remedy}' for n in names))


def _to_audit(rows: pd.DataFrame, settings: Settings) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the rows for `audit_ratings`, and its keywords that say who is who in them."""
    rows = rows.drop(columns=list(KNOWN.values()), errors="ignore")
    person = listing(
        settings.speaker or ([] if rows.index.is_unique else settings.of("id")), empty=""
    )
    if person and (settings.votes or person in rows or person == "talk"):
        person = "speaker"
    elif person:  # Under the user's own header, which the audit's sentences name.
        rows[person] = rows["speaker"]
    design: dict[str, Any] = {"speaker": person, "rater": "", "reference": settings.reference}
    if not settings.votes:  # All the attributes, even one that the rest of a book has to leave out.
        design |= {"groups": list(settings.attributes), "rater": settings.rater or ""}
        design |= {"rater_group": listing(settings.of("rater_group"), empty="")}
    return rows, design


def _reference(groups: pd.Series, settings: Settings) -> str:
    """Return the group that dataset.yml names, or else the largest."""
    sizes = groups[groups != MISSING].value_counts().sort_index()
    known = {group_key(name): str(name) for name in sizes.index}
    offered = settings.reference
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
