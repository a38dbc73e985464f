"""The result of an exposure audit, and what it means in words."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from hem.exposure.inequality import lorenz
from hem.groups import MISSING
from hem.plots.tables import Shown
from hem.wording import Sentences, cell_text, count, signed

_DUES = ["items", "score", "fair_score", "shortfall", "appearances", "fair_appearances"]
_ASIDE = 0.01  # A second look at the same data needs stronger evidence than the first.
_NAMED = 5  # Groups that a summary names.


@dataclass(frozen=True, repr=False, eq=False)
class ExposureAudit(Shown):
    """What `audit_exposure` found. The manual lists the columns of its tables.

    `items` and `groups` have what each gets and is due, and a group also has an interval, a test
    and a verdict. `attributes` has NDKL and the inequality between each attribute's groups, and
    `inequality` that between the items.

    `weights` are the positions', and `lists` is the number of lists if the groups' uncertainty was
    asked for. `per` and `owner` name the columns of slices and of owners. `basis` gives the fair
    shares in words, and `notes` has remarks on the input.
    """

    items: pd.DataFrame
    groups: pd.DataFrame
    attributes: pd.DataFrame
    inequality: dict[str, float]
    weights: np.ndarray
    lists: int | None
    per: str | None
    owner: str | None
    basis: list[str]
    source: str
    notes: list[str]

    @property
    def unfair(self) -> bool | None:
        """Whether any group's gap is more than uneven popularity would give. None if untested."""
        return not self.found.empty if self.lists else None

    @property
    def known(self) -> pd.DataFrame:
        """The rows of `items` that are in the catalogue."""
        return self.items[self.items["known"]]

    @property
    def found(self) -> pd.DataFrame:
        """The rows of `groups` whose gap is beyond chance, the clearest first."""
        beyond = self.groups["verdict"].isin(["too little", "too much"])
        return self.groups[beyond].sort_values(["p", "gap"], kind="stable")

    @property
    def judged(self) -> pd.DataFrame:
        """The rows of `groups` that have a fair share."""
        return self.groups[self.groups["fair_share"].notna()]

    def summary(self) -> Sentences:
        """Return the findings as plain sentences."""
        scores = self.known["score"]
        top, unseen = -(-len(scores) // 10), int((scores == 0).sum())
        none = f", and {unseen:,} {'gets' if unseen == 1 else 'get'} none" if unseen else ""
        sentences = [
            f"The top {top:,} of {count(len(scores), 'item')} {'gets' if top == 1 else 'get'} "
            f"{scores.nlargest(top).sum() / scores.sum():.0%} of the attention{none} "
            f"(Gini {self.inequality['gini']:.3f}).",
            *self.basis,
        ]
        if self.lists and self.owner:
            sentences.append(f"The test takes the items of one {self.owner} together.")
        return Sentences(sentences + (self.findings() if self.lists else []))

    def findings(self) -> Sentences:
        """Return the verdict on the groups as plain sentences."""
        if self.unfair:
            kinds = self.found.groupby(["attribute", "group", "verdict"], sort=False)
            named = [self._finding(rows) for _, rows in islice(kinds, _NAMED)]
            rest = kinds.ngroups - _NAMED
            return Sentences(named + [f"The table marks {count(rest, 'more group')}."] * (rest > 0))
        groups = self.judged.sort_values("gap", kind="stable")
        worst = groups[groups["group"] != MISSING].iloc[0]
        sentences = ["No named group is as much as 0.05 percentage points short of its share."]
        if worst.gap <= -5e-4:
            sentences = [
                "No group's gap is more than uneven popularity would give.",
                f"The largest shortfall: {self._standing(worst)}. Chance alone gives such a group "
                f"a gap of {_chance(worst)} percentage points, so a bias of that size could go "
                "unseen.",
            ]
        peers = "owners of like size or merit" if self.owner else "items of like merit"
        for _, row in groups[groups["verdict"] == "mixed"].head(_NAMED).iterrows():
            side = "more" if row.gap < (row.chance_low + row.chance_high) / 2 else "less"
            sentences += [f"Mixed: {self._standing(row)}, but {peers} get {side} ({_p(row.p)})."]
        if (row := groups.iloc[groups["p_typical"].fillna(1).argmin()]).p_typical <= _ASIDE:
            sentences.append(
                f"Totals can hide the typical item: ranked by attention, the items of "
                f'{row.attribute} "{row.group}" do differ from the others{self._where(row)} '
                f"({_p(row.p_typical)})."
            )
        return Sentences(sentences)

    def _finding(self, rows: pd.DataFrame) -> str:
        row = rows.iloc[rows["gap"].abs().argmax()]
        slices = self.groups[self.per].nunique() if self.per else 0
        often = f" for {len(rows):,} of {slices:,} values of {self.per}" if slices else ""
        return (
            f"{row.verdict.capitalize()} attention{often}: {self._standing(row)}, a gap that "
            f"uneven popularity does not explain ({_p(row.p)})."
        )

    def _standing(self, row: pd.Series) -> str:
        shares = f"{row.share:.1%} against a fair {row.fair_share:.1%}"
        return f'{row.attribute} "{row.group}" gets {shares}{self._where(row)}'

    def _where(self, row: pd.Series) -> str:
        return f" where {self.per} is {row[self.per]}" if self.per else ""

    def plot(self, ax: Any = None) -> Any:
        """Draw each group's gap with its uncertainty, or without those the Lorenz curves."""
        from hem.plots.exposure import plot_gaps

        has_gaps = self.lists or self.per
        return plot_gaps(self.judged, self.per, ax) if has_gaps else self.plot_lorenz(ax)

    def plot_lorenz(self, ax: Any = None) -> Any:
        """Draw the Lorenz curve of the items, and of each attribute's groups by their size."""
        from hem.plots.exposure import plot_lorenz

        curves = {"single items": lorenz(self.known["score"])}
        for attribute, rows in self.judged.groupby("attribute", sort=False):
            if " × " not in attribute:
                groups = rows.groupby("group").agg({"score": "sum", "items": "first"})
                curves[f"by {attribute}"] = lorenz(groups["score"], sizes=groups["items"])
        return plot_lorenz(curves, ax=ax)

    def dues_table(self, items: pd.DataFrame | None = None) -> pd.DataFrame:
        """Return what each group, or each of some `items`, gets and is due, rounded."""
        rows = self.groups if items is None else items
        names = rows.loc[:, : "group" if items is None else "item"].astype("str")
        figures = rows.filter(_DUES)
        sizes = figures.assign(shortfall=figures["fair_score"] + figures["score"]).fillna(0)
        whole = sizes.columns[(sizes % 1 == 0).all() | (sizes.mean() > 100)]
        figures = figures.round(dict.fromkeys(whole, 0)).astype(dict.fromkeys(whole, "Int64"))
        return names.join(figures).rename(columns=lambda name: name.replace("_", " "))

    def readable(self) -> pd.DataFrame:
        """Return each group's share with both kinds of uncertainty. Gaps are in points."""
        if not self.lists:
            return self.dues_table()
        rows = [
            {
                "share": f"{row.share:.1%}",
                "95% interval": "–" if pd.isna(row.low) else f"{row.low:.1%} to {row.high:.1%}",
                "fair": f"{row.fair_share:.1%}",
                "gap": points(row.gap),
                "by chance": _chance(row),
                "p": cell_text(row.p) if row.p >= 0.001 else "<0.001",
                "verdict": row.verdict,
            }
            for row in self.judged.itertuples()
        ]
        names = self.judged.loc[:, :"group"].astype("str").reset_index(drop=True)
        return names.join(pd.DataFrame(rows))


def points(gap: float) -> str:
    """Return a difference of shares in percentage points, with its sign."""
    return signed(100 * gap, 1)


def _p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {cell_text(p)}"


def _chance(row: Any) -> str:
    return f"{points(row.chance_low)} to {points(row.chance_high)}"
