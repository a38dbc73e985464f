"""What `score_files` returns, and how it reads to a speaker."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from hem.errors import setting
from hem.metric.places import LENGTHS, LIKE_LENGTH, MIN_PEERS
from hem.metric.volume import TypicalFit
from hem.metric.windows import Windows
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
LIMITS = (
    "Variety explains only a few per cent of the differences in how TED talks were rated. "
    "It is no measure of a person's worth, and no ground for hiring anyone."
)
_NAMES = {"hem_tr": "Variety in words (HEM_tr)", "hem_ges": "Variety in the face (HEM_ges)"}


@dataclass
class ScoredTalk:
    """What one talk's files gave.

    Attributes
    ----------
    values
        Those of `COLUMNS` that it has.
    errors, reasons, notes
        What is wrong with a file, why a metric is undefined, and which choices were made.
    topics, windows
        What the scores rest on, if it was asked for.
    """

    talk: str
    values: dict[str, Any] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    topics: TypicalFit | None = None
    windows: Windows | None = None

    def add(self, metric: str, values: Mapping[str, Any]) -> None:
        """Take a metric's value and its diagnostics."""
        self.values |= values
        if values["reason"]:
            self.reasons.append(f"no {metric}: {values['reason']}.")

    def row(self) -> dict[str, Any]:
        """Return its row of the table."""
        texts = {"reason": " ".join(self.reasons) or None, "error": " ".join(self.errors) or None}
        return {**self.values, "talk": self.talk, **texts}


def score_table(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Return talks' rows as a frame with all of `COLUMNS`."""
    return pd.DataFrame(list(rows), columns=list(COLUMNS), dtype=object).astype(COLUMNS)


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
            scored = self.table.dropna(subset=metric)
            if scored.empty:
                continue
            lines.append(f"{name} is scored for {count(len(scored), 'talk')}.")
            lengths = scored[LENGTHS[metric]]
            if len(scored) > 1:
                unlike = ", but length moves the score, and these differ in length"
                unlike = unlike if lengths.max() > LIKE_LENGTH * lengths.min() else ""
                lines[-1] += f" Rank 1 is the most varied{unlike}."
            placed = scored[f"{metric}_percentile"].count()
            if placed:
                lines.append(
                    f"A percentile is the percentage of talks of like length {self._among} that "
                    "are less varied."
                )
            if placed < len(scored):
                whom = count(len(scored) - placed, "talk")
                lines.append(f"There is no percentile for {whom}. {self._advice(metric)}")
        return Sentences([*lines, LIMITS] if lines else [])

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
        rivals = self.table[metric].notna()
        if metric == "hem_ges":
            rivals &= self.table["action_units"] == talk["action_units"]
        if rivals.sum() > 1:
            lines.append(
                f"It is number {talk[f'{metric}_rank']:,} of the {rivals.sum():,} that were scored "
                "together, from the most varied down and whatever their length."
            )
        return Sentences(lines)

    @property
    def _among(self) -> str:
        return f"in {self.compared_with}" if self.compared_with else "in this batch"

    def _advice(self, metric: str) -> str:
        kind = "transcripts" if metric == "hem_tr" else "recordings"
        ted = metric == "hem_tr" and self.compared_with != "the TED corpus"
        needs = f"{MIN_PEERS} other {kind} of like length"
        lack = f", and there are fewer {self._among}" if self.compared_with else ""
        ways = f"give a folder of them as {setting('compare', 'FOLDER')}"
        ways = f"use {setting('compare', 'ted')}, or {ways}" if ted else ways
        return f"A percentile needs {needs}{lack}: {ways}."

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
