"""Simulated tables of ratings with a known gap, for the benchmark and the tests."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import hem
from hem.ratings.verdicts import is_found


@dataclass(frozen=True)
class Study:
    """Women's ratings are `gap` higher. Each outcome is an independent draw on the same rows."""

    people: int = 120
    women: float = 0.5
    raters: int = 12
    per_person: tuple[int, int] = (3, 3)
    person_sd: float = 0.7
    severity_sd: float = 0.5
    lean_sd: float = 0.0
    confounding: float = 0.0
    """How much more often the stricter half of the raters is given a woman, from 0 to 1."""
    rate: float | None = None
    """Makes the outcome a yes or a no, with this rate for men."""
    declared: tuple[str, ...] = ("speaker", "rater")

    def table(self, seed: int, gap: float = 0, outcomes: int = 1) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        woman = np.arange(self.people) < self.women * self.people
        strict = np.arange(self.raters) < self.raters / 2
        chance = np.where(woman[:, None] == strict, 1 + self.confounding, 1 - self.confounding)
        preferred = np.argsort(rng.exponential(size=chance.shape) / chance.clip(min=1e-12), axis=1)
        counts = rng.integers(*self.per_person, size=self.people, endpoint=True)
        person, place = np.nonzero(np.arange(self.raters) < counts[:, None])
        rater, x = preferred[person, place], woman[person, None]

        def draw(n: int, sd: float) -> np.ndarray:
            return rng.normal(0, sd, (n, outcomes))

        severity = draw(self.raters, self.severity_sd) + strict[:, None] * (self.confounding > 0)
        y = draw(self.people, self.person_sd)[person] - severity[rater]
        y += draw(self.raters, self.lean_sd)[rater] * (x - 0.5)
        if self.rate is None:
            y += gap * x + draw(len(y), 0.7)
        else:
            y = rng.random(y.shape) < self.rate * (1 + np.tanh(y)) + gap * x
        names = {"who": [f"p{i}" for i in person], "by": [f"r{i}" for i in rater]}
        table = pd.DataFrame(names | {"gender": np.where(woman[person], "f", "m")})
        return table.join(pd.DataFrame(y * 1.0).add_prefix("y"))

    def audit(self, table: pd.DataFrame, **options: Any) -> Any:
        roles = {"speaker": "who", "rater": "by"}
        roles = {role: name if role in self.declared else "" for role, name in roles.items()}
        outcomes = [name for name in table if name.startswith("y")]
        options = {"outcomes": outcomes, "groups": "gender", "n_resamples": 999} | roles | options
        return hem.audit_ratings(table, **options)

    def rates(self, audits: int, outcomes: int = 50) -> tuple[float, float]:
        """Return the share of false alarms among single comparisons, and that of covered gaps."""
        gap, alarms, covered = 0.03 if self.rate else 0.3, [], []
        for seed in range(audits):
            fair, biased = (
                self.audit(self.table(2 * seed + bool(g), g, outcomes)).gaps.query("group == 'f'")
                for g in (0, gap)
            )
            alarms += list((fair["p"] < 0.05) & ((fair["low"] > 0) | (fair["high"] < 0)))
            covered += list((biased["low"] <= gap) & (biased["high"] >= gap))
        return float(np.mean(alarms)), float(np.mean(covered))


STUDIES = {
    "people with many rows": Study(40, per_person=(8, 8), severity_sd=0, declared=("speaker",)),
    "confounded raters": Study(confounding=0.6),
    "confounded raters, one each": Study(300, per_person=(1, 1), confounding=0.6),
    "unequal numbers of raters": Study(per_person=(1, 8)),
    "rare yes or no": Study(600, per_person=(1, 1), severity_sd=0, rate=0.05, declared=()),
    "rare yes or no, with raters": Study(400, per_person=(1, 4), rate=0.05),
    "raters who differ in their lean": Study(200, lean_sd=0.5),
    "five raters who differ in their lean": Study(raters=5, per_person=(5, 5), lean_sd=0.4),
    "three raters who differ in their lean": Study(raters=3, lean_sd=0.4),
    "a small group": Study(women=0.1),
    "many raters with few ratings": Study(100, raters=100),
}


def independent_rows(seed: int, rows: int = 300) -> pd.DataFrame:
    """Return a row for each person, with a true gap and the other columns that such tables have."""
    rng = np.random.default_rng(seed)
    woman, team, years = rng.random(rows) < 0.4, rng.integers(6, size=rows), rng.poisson(8, rows)
    years += 2 * ~woman
    merit = rng.normal(size=rows) + 0.1 * years + rng.normal(0, 0.4, 6)[team] - 0.3 * woman
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "gender": np.where(woman, "f", "m"),
            "title": np.where(woman, "Ms", "Mr"),
            "first name": [f"n{i}" for i in 2 * rng.integers(40, size=rows) + woman],
            "team": [f"t{i}" for i in team],
            "city": [f"c{i}" for i in rng.integers(25, size=rows)],
            "day": pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(60, size=rows), "D"),
            "years": years,
            "age": years + rng.integers(22, 30, rows),
            "second score": (merit + rng.normal(2, 1, rows)).round().clip(1, 5),
            "hired": np.where(merit + rng.normal(0, 0.5, rows) > 1.5, "yes", "no"),
            "score": merit,
        }
    )


def is_asked(table: pd.DataFrame, **options: Any) -> bool:
    """Return whether the audit stops to ask about a column."""
    try:
        hem.audit_ratings(table, n_resamples=99, **options)
    except hem.InputError as error:
        assert "more alike than chance allows" in str(error)
        return True
    return False


def undeclared_alarms(people: int, names: list[Any], seeds: range) -> float:
    """Return how often raters who are tied to the groups, and not declared, pass for a gap."""
    study, alarms = Study(people, raters=len(names), per_person=(1, 1), confounding=0.6), 0
    for table in map(study.table, seeds):
        table["by"] = np.take(names, table["by"].str[1:].astype(int))
        if not is_asked(table, outcomes="y0", groups="gender"):
            gaps = hem.audit_ratings(table, outcomes="y0", groups="gender").gaps
            alarms += is_found(gaps["verdict"]).any()
    return alarms / len(seeds)
