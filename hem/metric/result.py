"""What `score_files` returns, where each score stands among others, and how that reads."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hem.errors import setting
from hem.plots.tables import Shown
from hem.wording import Sentences, cell_text, count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METRICS = {"hem_tr": "words", "hem_ges": "face"}
TED = "the TED corpus"
MIN_PEERS = 10
MAX_LENGTH_RATIO = 1.5
Z = 1.96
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

    face_reason: str  # The face's `reason`, until that of the words is known too.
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


def scored(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return the talks that have `hem_tr` or `hem_ges`, shortest first, in one form for both."""
    if metric == "hem_tr":
        length, error, scale = table["content_words"], table["standard_error"].fillna(0), 0
    else:  # Another number of action units gives distances on another scale.
        length, error, scale = table["windows"], 0, table["action_units"]
    talks = table[["talk"]].assign(
        value=table[metric], error=error, length=length.astype(float), scale=scale
    )
    return talks.dropna().sort_values("length")


def places(talks: pd.DataFrame, peers: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return each talk's rank among `talks`, and its percentile among `peers` of like length."""
    rows, others = {}, scored(peers, metric)
    for scale, own in scored(talks, metric).groupby("scale"):
        pool = others[others["scale"] == scale]
        names, values, lengths = (pool[name].to_numpy() for name in ("talk", "value", "length"))
        ranks = own["value"].astype("float32").rank(ascending=False, method="min")
        for talk in own.assign(rank=ranks).itertuples():
            near = _of_like_length(lengths, talk.length)
            is_itself = (names[near] == talk.talk) & (values[near] == talk.value)
            alike = values[near][~is_itself]
            rows[talk.Index] = [talk.rank, *place_among(talk.value, alike, talk.error), len(alike)]
    columns = ["rank", "percentile", "percentile_low", "percentile_high", "peers"]
    table = pd.DataFrame.from_dict(rows, "index", float, columns).reindex(talks.index)
    return table.astype({"rank": "Int64", "peers": "Int64"}).add_prefix(f"{metric}_")


def _of_like_length(lengths: np.ndarray, length: float) -> slice:
    """Return the next shorter and the next longer ones: a twentieth of all, or 15, on each side."""
    each_side = max(15, round(len(lengths) / 20))
    shorter, longer = lengths[lengths < length][-each_side:], lengths[lengths > length][:each_side]
    lowest = max(shorter.min(initial=length), length / MAX_LENGTH_RATIO)
    highest = min(longer.max(initial=length), length * MAX_LENGTH_RATIO)
    return slice(np.searchsorted(lengths, lowest), np.searchsorted(lengths, highest, "right"))


def place_among(value: float, others: np.ndarray, standard_error: float = 0) -> np.ndarray:
    """Return the percentage of the others that are lower, and the ends of its 95% interval.

    Wilson's interval for the chance of the others and the value's own are joined in squares.
    """
    if (n := len(others)) < MIN_PEERS:
        return np.full(3, np.nan)
    values = value + Z * standard_error * np.array([[-1], [0], [1]])
    lowest, share, highest = ((others < values).mean(axis=1) + (others <= values).mean(axis=1)) / 2
    centre = (share + Z**2 / (2 * n)) / (1 + Z**2 / n)
    margin = Z * np.sqrt(share * (1 - share) / n + Z**2 / (4 * n**2)) / (1 + Z**2 / n)
    low = share - np.hypot(share - (centre - margin), share - lowest)
    high = share + np.hypot(centre + margin - share, highest - share)
    return 100 * np.clip([share, low, high], 0, 1)


@dataclass(frozen=True, repr=False)
class TalkScores(Shown):
    """The scores of some talks, and where they stand."""

    table: pd.DataFrame  #: A row for each talk, with the columns that the manual lists.
    talks: list[Row]  #: What each row rests on.
    peers: pd.DataFrame  #: The talks that percentiles refer to.
    compared_with: str  #: The name of the peers.
    notes: list[str]  #: The choices made, the reasons for no score, and the errors.

    def __repr__(self) -> str:
        table = self.readable().astype(object).map(cell_text)
        return f"{table.to_string(index=False)}\n{super().__repr__()}"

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
            lines.append("Rank 1 is the most varied here, but length alone moves the scores.")
            if self.table.filter(like="percentile").notna().any(axis=None):
                lines[-1] += (
                    " A percentile allows for that: 70 means more varied than 70% of the talks of "
                    f"like length in {self.compared_with}. Chance could put it anywhere in the "
                    "range beside it."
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
        side = "above" if percentile > 50 else "below"
        if low <= 50 <= high:
            side = "not clearly above or below"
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
