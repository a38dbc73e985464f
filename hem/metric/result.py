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
TED, BATCH = "the TED corpus", "this batch"
_MEANINGS = {
    "hem_tr": "Variety in words (HEM_tr) is how far apart in meaning a talk's topics lie. It is "
    "low when the talk keeps coming back to the same few ideas.",
    "hem_ges": "Variety in the face (HEM_ges) is how differently the face moves in the two most "
    "unlike moments of a recording.",
}
_PARTS = {"hem_tr": "words", "hem_ges": "face"}
_LIMITS = (
    "Neither high nor low is good in itself. Variety explains only a few per cent of the "
    "differences in how TED talks were rated. It is no measure of a person's worth, and no ground "
    "for hiring anyone."
)


@dataclass
class ScoredTalk:
    """What a talk's words and its face gave, its bad files, and notes on the choices made."""

    talk: str
    words: dict[str, Any] = field(default_factory=dict)
    face: dict[str, Any] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def reasons(self) -> list[str]:
        """Why a value is undefined."""
        found = {"HEM_tr": self.words.get("reason"), "HEM_ges": self.face.get("reason")}
        return [f"no {metric}: {reason}." for metric, reason in found.items() if reason]


def score_table(talks: Iterable[ScoredTalk]) -> pd.DataFrame:
    """Return a row for each talk, with all of `COLUMNS`."""
    rows = [
        dict(t.words | t.face, talk=t.talk, reason=" ".join(t.reasons), error=" ".join(t.errors))
        for t in talks
    ]
    return pd.DataFrame(rows, columns=list(COLUMNS), dtype=object).replace("", None).astype(COLUMNS)


@dataclass(frozen=True, repr=False)
class TalkScores:
    """The scores of some talks, and where they stand.

    Attributes
    ----------
    table, talks
        A row for each talk, with the columns that the manual lists, and what each row rests on.
    peers, compared_with
        The talks that percentiles refer to, and their name.
    notes
        Remarks on the files that are no talk.
    """

    table: pd.DataFrame
    talks: list[ScoredTalk]
    peers: pd.DataFrame
    compared_with: str
    notes: list[str]

    def readable(self) -> pd.DataFrame:
        """Return the scores, ranks and percentiles for the eye, with the most varied first."""
        table = self.table.sort_values(["hem_tr_rank", "hem_ges_rank"], ignore_index=True)
        shown = {"talk": table["talk"], "word count": table["words"]}
        for metric, part in _PARTS.items():
            # Volumes can be tiny, and three decimals would show them as zero.
            shown[f"HEM{metric[3:]}"] = table[metric].map("{:#.3g}".format, na_action="ignore")
            shown[f"{part}: rank"] = table[f"{metric}_rank"] if table[metric].count() > 1 else None
            placed = table.filter(like=f"{metric}_percentile").dropna()
            spans = ["{:.0f} ({:.0f} to {:.0f})".format(*place) for place in placed.to_numpy()]
            shown[f"{part}: percentile"] = pd.Series(spans, placed.index, "str")
        return pd.DataFrame(shown).dropna(axis=1, how="all")

    def summary(self, row: int | None = None) -> Sentences:
        """Say what was measured, and where the talks stand, or the one in `row`."""
        row = 0 if len(self.table) == 1 else row
        lines = Sentences()
        for metric, meaning in _MEANINGS.items():
            scored, placed = self.table[[metric, f"{metric}_percentile"]].count()
            if row is not None and (standing := self.standing(row, metric)):
                lines += [meaning, standing]
            elif row is None and scored:
                lack = (
                    f" No percentile for {count(scored - placed, 'talk')}. {self._advice(metric)}"
                )
                lines.append(meaning + lack if placed < scored else meaning)
        if lines and row is None:
            lines.append("Rank 1 is the most varied here, but length alone moves the scores.")
            if self.table.filter(like="percentile").notna().any(axis=None):
                lines[-1] += (
                    " A percentile allows for that: 70 means more varied than 70% of the talks "
                    f"of like length in {self.compared_with}. Chance could put it anywhere in "
                    "the range beside it."
                )
        return Sentences([*lines, _LIMITS] if lines else [])

    def standing(self, row: int, metric: str) -> str:
        """Say what one talk scores in `hem_tr` or `hem_ges`, where that stands, and how surely."""
        talk = self.table.iloc[row]
        if pd.isna(talk[metric]):
            return ""
        score = f"For the {_PARTS[metric]}, this talk scores {talk[metric]:#.3g}"
        if metric == "hem_tr" and pd.notna(talk["standard_error"]):
            score += f", give or take {1.96 * talk['standard_error']:#.2g}"
        if (scored := self.table[metric].count()) > 1:
            score += f" (number {talk[f'{metric}_rank']} of the {scored:,} in this batch)"
        percentile, low, high = (talk[f"{metric}_percentile{end}"] for end in ("", "_low", "_high"))
        if pd.isna(percentile):
            return f"{score}. By itself, that is neither high nor low. {self._advice(metric)}"
        side = "above" if low > 50 else "below" if high < 50 else "not clearly above or below"
        return (
            f"{score}. That is more varied than {percentile:.0f}% of {talk[f'{metric}_peers']:,} "
            f"talks of like length in {self.compared_with}. Allowing for chance, the figure lies "
            f"between {low:.0f}% and {high:.0f}%, so the talk is {side} the middle."
        )

    def _advice(self, metric: str) -> str:
        kind = "transcripts" if metric == "hem_tr" else "recordings"
        is_ted = self.compared_with == TED
        lack = "" if self.compared_with == BATCH else f", which {self.compared_with} lacks"
        ted = f", or use {setting('compare', 'ted')}" if metric == "hem_tr" and not is_ted else ""
        return (
            f"To place a score, it takes {MIN_PEERS} other {kind} of like length{lack}. "
            f"Give a folder of them as {setting('compare', 'FOLDER')}{ted}."
        )

    def plot(self, row: int | None = None) -> "Figure":
        """Draw the talks' scores, or one talk's, among those that they are compared with."""
        from hem.plots.scores import plot_places

        talks = self.table if row is None else self.table.iloc[[row]]
        return plot_places(talks, self.peers, self.compared_with)

    def __repr__(self) -> str:
        return f"{self.readable().to_string(index=False)}\n{self.summary()!r}"

    def _repr_html_(self) -> str:
        from hem.plots.tables import html_table

        return self.summary()._repr_html_() + html_table(self.readable())
