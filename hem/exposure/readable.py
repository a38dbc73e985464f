"""The results' tables, rounded and headed for a person to read."""

import pandas as pd

from hem.wording import cell_text, signed

_DUES = ["score", "fair_score", "shortfall", "appearances", "fair_appearances"]


def percent(share: float) -> str:
    """Return a share as a percentage, or a dash if it is undefined."""
    return "–" if pd.isna(share) else f"{share:.1%}"


def points(gap: float) -> str:
    """Return a difference of shares in percentage points, with its sign."""
    return "–" if pd.isna(gap) else signed(100 * gap, 1)


def _names(rows: pd.DataFrame) -> list[str]:
    """Return the columns that say what a row is of: the item, or any slice and the group."""
    return list(rows.loc[:, :"group"]) if "group" in rows else ["item"]


def dues_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Return what each item or group gets, beside what it is due."""
    names, figures = _names(rows), [*["items"] * ("items" in rows), *_DUES]
    table = rows[[*names, *figures]]
    whole = [
        c for c in figures if (table[c].dropna() % 1 == 0).all() or table[c].abs().mean() > 100
    ]
    table = table.round(dict.fromkeys(whole, 0))
    table = table.astype(dict.fromkeys(names, "str") | dict.fromkeys(whole, "Int64"))
    return table.rename(columns=lambda name: name.replace("_", " "))


def verdict_table(groups: pd.DataFrame) -> pd.DataFrame:
    """Return each group's share with both kinds of uncertainty. Gaps are in percentage points."""
    judged = groups.dropna(subset="fair_share").reset_index(drop=True)
    rows = [
        {
            "share": percent(row.share),
            "95% interval": "–" if pd.isna(row.low) else f"{row.low:.1%} to {row.high:.1%}",
            "fair": percent(row.fair_share),
            "gap": points(row.gap),
            "by chance": f"{points(row.chance_low)} to {points(row.chance_high)}",
            "p": cell_text(row.p) if row.p >= 0.001 else "<0.001",
            "verdict": row.verdict,
        }
        for row in judged.itertuples()
    ]
    return judged[_names(groups)].astype("str").join(pd.DataFrame(rows))
