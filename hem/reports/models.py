"""The evaluation's numbers as tables and sentences for a reader."""

from collections.abc import Iterable

import pandas as pd

from hem.datasets import published
from hem.studies.prediction import PAPER_SETTINGS, Replication
from hem.wording import cell_text

NOTICEABLE = 0.005
"""A smaller change of accuracy or SPD is described as none."""


def change(before: float, after: float, form: str = ".3f") -> str:
    """Return how a measure moves, as a predicate.

    Examples
    --------
    >>> change(0.67, 0.64, ".0%"), change(0.124, 0.123)
    ('falls from 67% to 64%', 'hardly moves (0.124 to 0.123)')
    """
    if f"{before:{form}}" == f"{after:{form}}":
        return f"stays at {after:{form}}"
    if abs(after - before) < NOTICEABLE:
        return f"hardly moves ({before:{form}} to {after:{form}})"
    return f"{'falls' if after < before else 'rises'} from {before:{form}} to {after:{form}}"


def skill(summary: pd.Series, labels: pd.DataFrame) -> str:
    """Return how often a model is right, and say so if guessing could do as well.

    Examples
    --------
    >>> skill(pd.Series({"accuracy": 0.7, "accuracy_low": 0.6}), pd.DataFrame([0, 0, 1]))
    'right 70.0% of the time (not clearly better than guessing)'
    """
    guessing = labels.mean().combine(1 - labels.mean(), max).mean()
    doubt = "" if summary["accuracy_low"] > guessing else " (not clearly better than guessing)"
    return f"right {summary['accuracy']:.1%} of the time{doubt}"


def mean_of(measures: pd.Series | pd.DataFrame, name: str, attributes: Iterable[str]) -> float:
    """Return a measure such as "spd" as a mean over the attributes, and over any rows."""
    return float(pd.Series(measures[[f"{name}_{a}" for a in attributes]].mean()).mean())


def _with_range(summary: pd.DataFrame, name: str) -> list[str]:
    rows = summary[[name, f"{name}_low", f"{name}_high"]].map(cell_text).to_numpy()
    return [f"{value} ({low}–{high})" for value, low, high in rows]


def summary_table(summary: pd.DataFrame, attributes: Iterable[str]) -> pd.DataFrame:
    """Return accuracy, AUC and each attribute's SPD, pooled and per fold beside its floor."""
    table = {"accuracy": _with_range(summary, "accuracy"), "AUC": summary["auc"].tolist()}
    for name in attributes:
        table[f"SPD, {name}, pooled"] = _with_range(summary, f"spd_{name}")
        rows = summary[[f"fold_spd_{name}", f"fold_floor_{name}"]].map(cell_text).to_numpy()
        table[f"SPD, {name}, per fold (floor)"] = [f"{gap} ({floor})" for gap, floor in rows]
    return pd.DataFrame(table, index=summary.index)


def fairness_table(summary: pd.DataFrame, attributes: Iterable[str]) -> pd.DataFrame:
    """Return the measures of fairness other than SPD."""
    names = {"cv_prob": "CV_prob", "cv_prob_corrected": "CV_prob, corrected"}
    for name in attributes:
        names |= {
            f"odds_{name}": f"odds gap, {name}",
            f"precision_{name}": f"precision gap, {name}",
        }
    return summary[list(names)].rename(columns=names)


def table_3(replication: Replication, attributes: list[str], *, printed: bool) -> pd.DataFrame:
    """Return the paper's Table 3, with SPD per fold. `printed` adds its own figures."""
    parts = {}
    for setting in PAPER_SETTINGS:
        ours = replication.labels_at("paper", *setting)
        pairs = {"accuracy": ("accuracy", "accuracy")}
        pairs |= {f"SPD, {a}": (f"fold_spd_{a}", f"spd_{a}") for a in attributes}
        paper = published.table_3().groupby(["epsilon", "strength"]).get_group(setting)
        table = pd.DataFrame(index=ours.index)
        for title, (our_name, their_name) in pairs.items():
            table[title] = ours[our_name]
            if printed:
                table[f"{title} (paper)"] = paper.set_index("rating")[their_name]
        parts["{:g},\N{NO-BREAK SPACE}{:g}".format(*setting)] = pd.concat(
            [table, table.mean().to_frame("(mean)").T]
        )
    return pd.concat(parts, names=["ε, λ", "label"])
