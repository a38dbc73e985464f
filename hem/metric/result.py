"""What `score_files` returns, and how it reads to a speaker."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from hem.errors import setting
from hem.metric.places import MIN_PEERS
from hem.wording import Sentences, count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = {
    "talk": "str",
    "hem_tr": "float",
    "standard_error": "float",
    "words": "Int64",
    "content_words": "Int64",
    "coverage": "float",
    "vectors": "str",
    "hem_ges": "float",
    "hem_ges_q95": "float",
    "windows": "Int64",
    "windows_skipped": "Int64",
    "frames_dropped": "Int64",
    "face": "str",
    "faces": "Int64",
    "action_units": "Int64",
    "comparable": "boolean",
    "moment_a": "float",
    "moment_b": "float",
    "reason": "str",
    "error": "str",
    "frames": "Int64",
    "voice": "str",
    "voices": "str",
}
TED = "the TED corpus"
LIMITS = (
    "Variety explains only a few per cent of the differences in how TED talks were rated. "
    "It is no measure of a person's worth, and no ground for hiring anyone."
)
_NAMES = {"hem_tr": "Variety in words (HEM_tr)", "hem_ges": "Variety in the face (HEM_ges)"}


@dataclass
class ScoredTalk:
    """What one talk's files gave: values of `COLUMNS`, and what those rest on.

    `errors` are about bad files, `reasons` about undefined values, and `notes` about choices made.
    """

    talk: str
    values: dict[str, Any] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, metric: str, values: dict[str, Any]) -> None:
        """Take a metric's value and its diagnostics."""
        self.values |= values
        self.reasons += [f"no {metric}: {values['reason']}."] if values["reason"] else []


def score_table(talks: Iterable[ScoredTalk]) -> pd.DataFrame:
    """Return a row for each talk, with all of `COLUMNS`."""
    rows = [
        t.values | {"talk": t.talk, "reason": " ".join(t.reasons), "error": " ".join(t.errors)}
        for t in talks
    ]
    return pd.DataFrame(rows, columns=list(COLUMNS), dtype=object).replace("", None).astype(COLUMNS)


@dataclass(frozen=True, repr=False)
class TalkScores:
    """The scores of some talks, and where they stand.

    Attributes
    ----------
    table
        A row for each talk, with the columns that the manual lists.
    talks
        Each row's notes and errors, and what its scores rest on.
    peers, compared_with
        The talks that percentiles refer to, and their name. It is "" for the batch itself.
    notes
        Remarks on the files that are no talk.
    """

    table: pd.DataFrame
    talks: list[ScoredTalk]
    peers: pd.DataFrame
    compared_with: str = ""
    notes: list[str] = field(default_factory=list)

    def readable(self) -> pd.DataFrame:
        """Return the main columns for the eye, without those that no talk has."""
        table = self.table
        shown = table[["talk"]]
        if table["words"].notna().any():
            # Volumes can be tiny, and three decimals would show them as zero.
            shown["HEM_tr"] = table["hem_tr"].map("{:#.4g}".format, na_action="ignore")
            shown["std. error"] = table["standard_error"].map("{:#.2g}".format, na_action="ignore")
            shown = shown.assign(**self._standing("hem_tr", "tr"), words=table["words"])
            shown["coverage"] = table["coverage"].map("{:.0%}".format, na_action="ignore")
        if table["windows"].notna().any():
            shown[["HEM_ges", "95th pct"]] = table[["hem_ges", "hem_ges_q95"]]
            shown = shown.assign(**self._standing("hem_ges", "ges"))
            shown[["windows", "skipped"]] = table[["windows", "windows_skipped"]]
            if (table["faces"] > 1).any():
                shown["face"] = table["face"]
            if not table["comparable"].all():
                shown["17 units"] = table["comparable"]
        return shown if shown.shape[1] > 1 else shown.iloc[:0]

    def _standing(self, metric: str, label: str) -> dict[str, pd.Series]:
        columns = {}
        if self.table[metric].count() > 1:
            columns[f"{label} rank"] = self.table[f"{metric}_rank"]
        if (percentiles := self.table[f"{metric}_percentile"]).notna().any():
            columns[f"{label} percentile"] = percentiles.round().astype("Int64")
        return columns

    def summary(self) -> Sentences:
        """Say what the ranks and percentiles mean, or how to get them."""
        if len(self.table) == 1:
            lines = [line for metric in _NAMES for line in self.standing(0, metric)]
            return Sentences([*lines, LIMITS] if lines else [])
        lines = []
        for metric, name in _NAMES.items():
            scored, placed = self.table[[metric, f"{metric}_percentile"]].count()
            if scored:
                advice = f" {self._advice(metric)}" if placed < scored else ""
                found = (
                    f"a score for {count(scored, 'talk')}, and a percentile for {placed or 'none'}"
                )
                lines.append(f"{name}: {found}.{advice}")
        meaning = (
            "Rank 1 is the most varied, but length moves the scores. A percentile allows for that: "
            f"it is the percentage of talks of like length {self._among} that score lower."
        )
        return Sentences([*lines, meaning, LIMITS] if lines else [])

    def standing(self, row: int, metric: str) -> Sentences:
        """Say what one talk scores in `hem_tr` or `hem_ges`, where that stands, and how surely."""
        talk = self.table.iloc[row]
        if pd.isna(talk[metric]):
            return Sentences()
        value = f"{_NAMES[metric]} is {talk[metric]:#.3g}"
        if metric == "hem_tr" and pd.notna(talk["standard_error"]):
            value += f", give or take {1.96 * talk['standard_error']:#.2g}"
        lines = [f"{value}."]
        percentile, low, high = (talk[f"{metric}_percentile{end}"] for end in ("", "_low", "_high"))
        if pd.isna(percentile):
            lines.append(f"The number alone is neither high nor low. {self._advice(metric)}")
        else:
            side = "above" if low > 50 else "below" if high < 50 else "not clearly above or below"
            lines.append(
                f"That is more varied than {percentile:.0f}% of {talk[f'{metric}_peers']:,} talks "
                f"of like length {self._among}. Allowing for chance, the figure lies between "
                f"{low:.0f}% and {high:.0f}%, so the talk is {side} the middle."
            )
        if self.table[metric].count() > 1:
            lines.append(f"By score alone, it is number {talk[f'{metric}_rank']} in this batch.")
        return Sentences(lines)

    @property
    def _among(self) -> str:
        return f"in {self.compared_with}" if self.compared_with else "in this batch"

    def _advice(self, metric: str) -> str:
        kind = "transcripts" if metric == "hem_tr" else "recordings"
        offers_ted = metric == "hem_tr" and self.compared_with != TED
        ted = f", or use {setting('compare', 'ted')}" if offers_ted else ""
        lack = f", which {self.compared_with} lacks" if self.compared_with else ""
        return (
            f"A percentile needs {MIN_PEERS} other {kind} of like length{lack}. "
            f"Give a folder of them as {setting('compare', 'FOLDER')}{ted}."
        )

    def plot(self, row: int | None = None) -> "Figure":
        """Draw the talks' scores, or one talk's, among those that they are compared with."""
        from hem.plots.scores import plot_places

        talks = self.table if row is None else self.table.iloc[[row]]
        return plot_places(talks, self.peers, self._among)

    def __repr__(self) -> str:
        return f"{self.readable().to_string(index=False)}\n{self.summary()!r}"

    def _repr_html_(self) -> str:
        from hem.plots.tables import html_table

        return self.summary()._repr_html_() + html_table(self.readable())
