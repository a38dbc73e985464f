"""What `score_files` returns, and how it reads to a speaker."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict

import pandas as pd
from numpy.typing import NDArray

from hem.errors import setting
from hem.metric.places import MIN_PEERS, Z, scored
from hem.plots.tables import Shown
from hem.wording import Sentences, count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METRICS = {"hem_tr": "words", "hem_ges": "face"}
TED = "the TED corpus"
_MEANINGS = {
    "hem_tr": "Variety in words (HEM_tr) is how far apart in meaning a talk's topics lie. It is "
    "low when the talk keeps coming back to the same few ideas.",
    "hem_ges": "Variety in the face (HEM_ges) is how differently the face moves in the two most "
    "unlike moments of a recording.",
}
_LIMITS = (
    "Neither high nor low is good in itself. Variety explains only a few per cent of the "
    "differences in how TED talks were rated. It is no measure of a person's worth, and no ground "
    "for hiring anyone."
)


class Columns(TypedDict, total=False):
    """A talk's line in the table, as the manual describes it."""

    talk: str
    hem_tr: float
    standard_error: float
    words: int
    content_words: int
    coverage: float
    vectors: str
    hem_ges: float
    hem_ges_q95: float
    windows: int
    windows_skipped: int
    frames_dropped: int
    face: str | None
    faces: int
    action_units: int
    comparable: bool
    moment_a: float
    moment_b: float
    reason: str
    error: str
    frames: int
    voice: str
    voices: str


class Row(Columns, total=False):
    """All that is known of a talk. Each step of the scoring adds its part."""

    reason_tr: str
    reason_ges: str
    notes: list[str]
    vocabulary: NDArray  # The distinct content words.
    numbers: NDArray  # Each content word's place among those.
    fit: tuple[NDArray, NDArray]  # What `fit_topics` gave.
    topics: list[list[str]]  # Those of the most typical fit.
    topic_distances: NDArray
    recording: Any  # Its `Windows`, if a report is wanted.


def score_table(rows: Iterable[Row]) -> pd.DataFrame:
    """Return the rows as a table with all the columns, in which any value can be missing."""
    dtypes = {float: "float", int: "Int64", bool: "boolean"}
    columns = {name: dtypes.get(kind, "str") for name, kind in Columns.__annotations__.items()}
    return pd.DataFrame(rows, columns=list(columns), dtype=object).replace("", None).astype(columns)


@dataclass(frozen=True, repr=False)
class TalkScores(Shown):
    """The scores of some talks, and where they stand."""

    table: pd.DataFrame  #: A row for each talk, with the columns that the manual lists.
    talks: list[Row]  #: What each row rests on.
    peers: pd.DataFrame  #: The talks that percentiles refer to.
    compared_with: str  #: The name of those.
    notes: list[str]  #: Remarks on the files that are no talk.

    def readable(self) -> pd.DataFrame:
        """Return the scores, ranks and percentiles for the eye, with the most varied first."""
        table = self.table.sort_values(["hem_tr_rank", "hem_ges_rank"], ignore_index=True)
        shown = {"talk": table["talk"], "word count": table["words"]}
        for metric, part in METRICS.items():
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
        lines = []
        for metric, talks in self._measured(row).items():
            lines.append(_MEANINGS[metric])
            if row is not None:
                lines.append(self.standing(row, metric))
            elif unplaced := len(talks) - self.table[f"{metric}_percentile"].count():
                lines.append(f"No percentile for {count(unplaced, 'talk')}. {self._advice(metric)}")
        if lines and row is None:
            lines.append(
                "Rank 1 is the most varied here, but length alone moves the scores. A percentile "
                "allows for that: 70 means more varied than 70% of the talks of like length in "
                f"{self.compared_with}. Chance could put it anywhere in the range beside it."
            )
        return Sentences([*lines, _LIMITS] if lines else [])

    def standing(self, row: int, metric: str) -> str:
        """Say what one talk scores in `hem_tr` or `hem_ges`, where that stands, and how surely."""
        talk = self.table.iloc[row]
        if pd.isna(talk[metric]):
            return ""
        score = f"For the {METRICS[metric]}, this talk scores {talk[metric]:#.3g}"
        if metric == "hem_tr" and pd.notna(talk["standard_error"]):
            score += f", give or take {Z * talk['standard_error']:#.2g}"
        if (ranked := self.table[metric].count()) > 1:
            score += f" (number {talk[f'{metric}_rank']} of the {ranked:,} in this batch)"
        percentile, low, high = talk.filter(like=f"{metric}_percentile")
        if pd.isna(percentile):
            return f"{score}. By itself, that is neither high nor low. {self._advice(metric)}"
        side = "above" if low > 50 else "below" if high < 50 else "not clearly above or below"
        return (
            f"{score}. That is more varied than {percentile:.0f}% of {talk[f'{metric}_peers']:,} "
            f"talks of like length in {self.compared_with}. Allowing for chance, the figure lies "
            f"between {low:.0f}% and {high:.0f}%, so the talk is {side} the middle."
        )

    def plot(self, row: int | None = None) -> "Figure":
        """Draw the talks' scores, or one talk's, among those that they are compared with."""
        from hem.plots.scores import plot_places

        peers = {metric: scored(self.peers, metric) for metric in METRICS}
        return plot_places(self._measured(row), peers, self.compared_with)

    def _measured(self, row: int | None) -> dict[str, pd.DataFrame]:
        talks = self.table if row is None else self.table.iloc[[row]]
        return {metric: scored(talks, metric) for metric in METRICS if talks[metric].count()}

    def _advice(self, metric: str) -> str:
        kind = "transcripts" if metric == "hem_tr" else "recordings"
        ted_helps = metric == "hem_tr" and self.compared_with != TED
        ted = f", or use {setting('compare', 'ted')}" if ted_helps else ""
        return (
            f"To place a score, it takes {MIN_PEERS} other {kind} of like length, which "
            f"{self.compared_with} lacks. Give a folder as {setting('compare', 'FOLDER')}{ted}."
        )
