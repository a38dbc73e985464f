"""Lists that were saved as text, such as a|b or ["a", "b"]. The whole log decides how to split."""

import json
from collections import Counter, defaultdict
from typing import NamedTuple

import polars as pl

from hem.errors import InputError
from hem.io.log_sources import Source
from hem.io.tables import column_key

LIST_HEADERS = ["items", "itemids", "recommendations", "ranking", "list"]
BETWEEN_QUOTES = r"""["'](?:\s*,\s*|\s+)["']"""
BRACKETS = r"""^[\[({]\s*["']?|["']?,?\s*[\])}]$"""
FAULTS = {
    # Quotes in a database's array, pairs of id and score, and NumPy's np.int64(7).
    r"""^(\{.*"|[\[(]\s*([\[({]|np\.\w+\())""": "holds more than plain ids",
    r"""(?s)^\[(.*[\d'"],?\s+\.\.\.,?\s+[-\d'"]|.*\.\.\.$)""": 'was cut short with "..."',
}
_BAR, _SPACES = r"\|", r"\s+"
_MARKS = [_BAR, "\n", ";", ","]  # From the rarest within a name to the commonest.
_CELL, _BRACKETED = "", r"(?s)^(\[.*\]|\(.*\)|\{.*\})$"
_QUOTED, _BRACE, _WORD = r"""^[\[(]\s*["']""", r"^\{", r"(^|\s)[^\s\d]+(\s|$)"


class TextLists(NamedTuple):
    """How a column writes its lists."""

    separator: str
    bracketed: bool

    def split(self, column: str) -> pl.Expr:
        """Return a column's lists."""
        cells = pl.col(column).cast(pl.String).str.strip_chars()
        cells = cells.str.replace_all(BRACKETS, "") if self.bracketed else cells
        return cells.str.split(self.separator, literal=False)

    def unescaped(self, ids: pl.Series) -> pl.Series:
        r"""Return the parts of split lists as ids, with é for JSON's \u00e9."""
        ids = ids.str.strip_chars()
        if self.separator != BETWEEN_QUOTES:
            return ids
        escaped = ids.filter(ids.str.contains("\\", literal=True)).unique()
        return ids.replace({text: _unescaped(text) for text in escaped})


def survey_lists(
    source: Source, name: str, queries: list[str], has_scores: bool
) -> TextLists | None:
    """Return how a column writes its lists, or None if its cells are single items."""
    key = column_key(name)
    is_plural = key in LIST_HEADERS or key.endswith("s")
    if has_scores and not is_plural:
        return None
    files: dict[str, Counter[str]] = defaultdict(Counter)  # The cells that have each sign.
    uses: Counter[str] = Counter()
    text, lists = pl.col(name).cast(pl.String).str.strip_chars(), []
    for batch in source.read([name, *queries]):
        for pattern, fault in FAULTS.items():
            advice = 'Write each list in full, as a|b|c or ["a", "b", "c"], or save it as Parquet.'
            batch.refuse(text.str.contains(pattern), f'the list in "{name}" {fault}. {advice}')
        cells = batch.rows.select(text).to_series()
        for sign in (_CELL, _BRACKETED, _QUOTED, _BRACE, _WORD, _SPACES, *_MARKS):
            files[batch.source][sign] += int(cells.str.contains(sign).sum())
        uses.update({mark: int(cells.str.count_matches(mark).sum()) for mark in _MARKS})
        lists += [batch.rows[queries].drop_nulls().hash_rows()] if queries else []
    tally = sum(files.values(), Counter())
    separator, bracketed = _separator(tally), tally[_BRACKETED] == tally[_CELL]

    if not bracketed and 2 * tally[_BAR] < tally[_CELL]:
        # Titles hold spaces and commas too, so a long log short of its rank could pass for lists.
        is_long = bool(queries) and 2 * pl.concat(lists).n_unique() <= sum(map(len, lists))
        if separator == _SPACES:
            are_titles = is_long or (tally[_WORD] and not is_plural)
        else:
            are_titles = is_long and key not in LIST_HEADERS
        if are_titles or not separator or key in ("item", "itemid"):
            return None
    # A space alone proves nothing, as a file may hold only lists of one name.
    found = {_separator(part): file for file, part in files.items()}
    if len(unlike := [file for mark, file in found.items() if mark not in ("", _SPACES)]) > 1:
        raise InputError(
            f"{unlike[0]} and {unlike[1]} separate their lists differently. Write a|b|c in both."
        )
    if not bracketed and (tally[_QUOTED] or max(uses.values()) > 3 * uses[separator]):
        raise InputError(
            f'In {source.name}, more than one mark could separate the lists in "{name}". '
            'Write each list as ["a", "b", "c"].'
        )
    return TextLists(separator or ",", bracketed)


def _separator(tally: Counter[str]) -> str:
    """Return the rarest mark that is in over half as many cells as the commonest, or else ""."""
    bracketed = tally[_BRACKETED] == tally[_CELL]
    if bracketed and tally[_QUOTED]:
        return BETWEEN_QUOTES
    # NumPy wraps a long list, so inside brackets a line break is only a space.
    if marks := [mark for mark in _MARKS if tally[mark] and not (bracketed and mark == "\n")]:
        return next(mark for mark in marks if 2 * tally[mark] > max(tally[m] for m in marks))
    is_array = tally[_BRACE] == tally[_CELL]  # A database's arrays always have commas.
    return _SPACES if tally[_SPACES] and not is_array else ""


def _unescaped(text: str) -> str:
    try:
        return json.loads(f'"{text}"'.replace("\\'", "'"))
    except ValueError:
        return text
