"""Whether rows that are taken for independent belong together, told from the data alone.

No header is read. A column matters where the rows that share one of its values have more alike
outcomes than chance allows, and the column is so tied to the groups that a gap would be misjudged.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, fdtrc

from hem.groups import MISSING, group_codes, indicator, pair_codes, per_code

MANY = 10
"""A column with this many values may name people."""
_GROWTH = 1.2
"""Dependence matters where it makes a gap's variance this many times as large."""
_MAX_PAIRED, _MAX_GROUPS, _MAX_LISTED = 16, 8, 4


class Cluster(NamedTuple):
    """A column, or a pair of them, whose rows may belong together."""

    columns: tuple[str, ...]
    codes: np.ndarray
    nested: bool
    """Whether each value keeps to one group, as a person does."""
    ordered: bool = False
    """Whether the codes are the ranks of what may be a measurement."""

    @property
    def size(self) -> int:
        return int(self.codes.max()) + 1


def _mixing(codes: np.ndarray, group: np.ndarray) -> float:
    """Return how often two rows of one value differ in their group, against any two rows."""
    codes, group = codes[group >= 0], group[group >= 0]
    sizes, cell = np.bincount(codes), pair_codes(codes, group)
    within = len(codes) - (np.bincount(cell) ** 2 / sizes[per_code(cell, codes)]).sum()
    anywhere = 1 - (np.bincount(group) ** 2).sum() / max(len(group), 1) ** 2
    return within / max(len(codes) - np.count_nonzero(sizes), 1) / anywhere if anywhere else 1


@np.errstate(invalid="ignore", divide="ignore")
def _anova(codes: np.ndarray, values: np.ndarray, fitted: int = 1) -> tuple[np.ndarray, ...]:
    """Return each column's p-value, intraclass correlation, and F on a normal scale.

    `fitted` means have been taken from the values before.
    """
    by, known = indicator(codes), ~np.isnan(values)
    values = np.where(known, values, 0)
    sizes, sums = by @ known, by @ values
    n, levels = sizes.sum(axis=0), np.count_nonzero(sizes, axis=0)
    explained = (sums**2 / sizes.clip(min=1)).sum(axis=0)
    between = (explained - sums.sum(axis=0) ** 2 / n) / (levels - fitted)
    ratio = between / ((values**2).sum(axis=0) - explained).clip(min=1e-9) * (n - levels)
    correlation = (ratio - 1) / (ratio - 1 + (n - (sizes**2).sum(axis=0) / n) / (levels - 1))
    strength = np.log(ratio) / np.sqrt(2 / (levels - 1) + 2 / (n - levels))
    return fdtrc(levels - fitted, n - levels, ratio), correlation, np.nan_to_num(strength)


def _without_trend(values: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Take out a smooth trend: outcomes rise or fall with a measurement, but not with an id."""
    basis = np.vander(ranks / ranks.max() - 0.5, 2 if ranks.max() < 5 else 3)
    return values - basis @ (np.linalg.pinv(basis) @ np.nan_to_num(values))


def lack_of_fit(ranks: np.ndarray, values: np.ndarray) -> float:
    """Return the p-value of the differences between ranks that a smooth trend leaves."""
    return float(_anova(ranks, _without_trend(values[:, None], ranks))[0][0])


def _columns(others: pd.DataFrame, groups: list[np.ndarray]) -> Iterator[Cluster]:
    """Yield each column that could hold names: text or whole numbers, of which some repeat."""
    for name, cells in others.items():
        cells = cells.astype("str") if cells.dtype == object else cells  # Lists have no hash.
        codes, values = pd.factorize(cells, sort=True)
        if not 1 < len(values) < cells.count():
            continue
        numbers = pd.to_numeric(pd.Series(values), errors="coerce").to_numpy(float, na_value=np.nan)
        if ordered := bool(np.isfinite(numbers).all()):
            if (numbers % 1).any():
                continue
            codes = np.where(codes < 0, -1, numbers.argsort().argsort()[codes])
            ordered = not 5 < numbers.max() <= len(values)  # Ids count on past a short scale.
            ordered |= (uses := np.bincount(codes[codes >= 0])).min() < uses.mean() / 4
        codes = codes + (codes < 0).any()
        yield Cluster((str(name),), codes, min(_mixing(codes, g) for g in groups) < 0.1, ordered)


def _pairs(columns: list[Cluster], groups: list[np.ndarray], y: np.ndarray) -> Iterator[Cluster]:
    """Yield the pairs that act as a full name: they keep their groups, and add to either column."""

    def adds_to(part: Cluster, codes: np.ndarray, group: np.ndarray) -> bool:
        known = pair_codes(part.codes, pd.Series(group + 1).groupby(codes).transform("max").values)
        # A column that keeps its groups by itself is the name, unless it joins many people.
        if codes.max() <= (1 + part.nested) * known.max():
            return False
        left = y - pd.DataFrame(y).groupby(known).transform("mean").to_numpy()
        return bool((_anova(codes, left, known.max() + 1)[0] < 0.001 / y.shape[1]).any())

    least = min(sorted(column.size for column in columns)[-_MAX_PAIRED:], default=0)
    for first, second in combinations([c for c in columns if c.size >= least][:_MAX_PAIRED], 2):
        # One mixed combination rules a pair out, and the first rows nearly always have one.
        start = pair_codes(first.codes[:2000], second.codes[:2000])
        for group in (group for group in groups if _mixing(start, group[:2000]) < 1e-9):
            codes = pair_codes(first.codes, second.codes)
            adding = (adds_to(part, codes, group) for part in (first, second))
            if _mixing(codes, group) < 1e-9 and all(adding):
                yield Cluster(first.columns + second.columns, codes, nested=True)


def _misleads(codes: np.ndarray, outcome: np.ndarray, sides: np.ndarray, crossed: bool) -> bool:
    """Return whether a column is so tied to a group that it would move or sharpen the gap.

    Less evidence is enough where it is `crossed` with the people, as raters are.
    """
    known = ~np.isnan(outcome)
    codes, y, x = pd.factorize(codes[known])[0], outcome[known], sides[known]
    x, y = x - x.mean(axis=0), y - y.mean()
    by, sizes = indicator(codes), np.bincount(codes)
    x_sums, y_means, spread = by @ x, by @ y / sizes, (x**2).sum(axis=0).clip(min=1e-9)
    between, shift = (1 / sizes) @ x_sums**2, np.abs(y_means @ x_sums)
    # Does a group meet some values more than chance allows, or the strict ones in particular?
    p = np.minimum(
        10 * chdtrc(len(sizes) - 1, len(y) * between / spread),
        chdtrc(1, len(y) * shift**2 / spread / max(sizes @ y_means**2, 1e-9)),
    )
    # The gap, in standard errors, that the differences between the values account for.
    moved = shift / (spread - between).clip(min=0.1 * spread) * np.sqrt(spread) / y.std()
    growth = 1 + _anova(codes, y[:, None])[1] * ((x_sums**2).sum(axis=0) / spread - 1)
    matters = (moved > (0.5 if crossed else 1)) | ((growth > _GROWTH) & (len(sizes) >= MANY))
    return bool((matters & (p * x.shape[1] < (0.05 if crossed else 0.02))).any())


def _grades(codes: np.ndarray, outcome: np.ndarray) -> bool:
    """Return whether a column only puts the outcome into bands."""
    bands = pd.Series(outcome).groupby(codes).agg(["min", "max"]).dropna()
    low, high = bands.sort_values(["min", "max"]).to_numpy().T
    return len(bands) < 2 * MANY and bool((low[1:] > high[:-1]).all())


@np.errstate(invalid="ignore")
def find_clusters(
    others: pd.DataFrame, values: ArrayLike, groups: pd.DataFrame, person: np.ndarray | None = None
) -> list[Cluster]:
    """Return the columns of `others` whose rows belong together so that it matters, clearest first.

    `values` are the outcomes and `groups` the attributes' group names, each with a row for each
    row of `others`. Where each row's `person` is known, that is no finding.
    """
    if others.empty:
        return []
    outcomes = np.asarray(values, dtype=float).reshape(len(others), -1)
    residuals, attributes, sides = pd.DataFrame(outcomes), [], []
    for codes, names, _ in (group_codes(cells) for _, cells in groups.items()):
        residuals = residuals - residuals.groupby(codes).transform("mean")
        attributes.append(np.where(np.asarray(names == MISSING)[codes], -1, codes))
        largest = np.argsort(-np.bincount(codes), kind="stable")
        sides += [codes == code for code in largest[: 1 if len(names) == 2 else _MAX_GROUPS]]
    # Clipped, so that one outlier is not taken for a cluster.
    standard = (residuals / residuals.std().where(residuals.std() > 1e-12)).clip(-4, 4).to_numpy()

    tested = list(_columns(others, attributes))
    tested += list(_pairs(tested, attributes, standard)) if person is None else []
    found: list[tuple[float, Cluster]] = []
    for column in tested:
        codes, y, x, crossed = column.codes, standard, np.transpose(sides).astype(float), False
        if person is not None:  # A person counts once for each value.
            cell = pair_codes(person, codes)
            crossed = cell.max() + 1 == len(cell) > 1.5 * (person.max() + 1)
            y, x = (pd.DataFrame(v).groupby(cell).mean().to_numpy() for v in (y, x))
            codes = per_code(cell, codes)
        if column.size < 3 and not crossed:
            continue
        measured = column.ordered and not crossed
        p, correlation, strength = _anova(codes, _without_trend(y, codes) if measured else y)
        p[measured & (correlation < 0.03)] = 1  # No trend fits exactly, as a large table shows.
        alpha = 0.03 / sum(c.nested for c in tested) if column.nested else 0.01 / len(tested)
        growth = 1 + correlation * ((np.bincount(codes) ** 2).sum() / len(codes) - 1)
        for k in np.argsort(-strength)[: min((p * np.isfinite(p).sum() < alpha).sum(), 3)]:
            matters = (
                growth[k] > _GROWTH if column.nested else _misleads(codes, y[:, k], x, crossed)
            )
            if matters and not _grades(column.codes, outcomes[:, k]):
                found.append((round(strength[k], 6), column))
                break
    found.sort(key=lambda pair: (not pair[1].nested, -pair[0]))
    clusters = [column for _, column in found]
    return [c for c in clusters if c is clusters[0] or _adds(c, clusters[0])][:_MAX_LISTED]


def _adds(column: Cluster, clearest: Cluster) -> bool:
    """Return whether a column is more than a fact about the clearest, as age is about a person."""
    follows = pair_codes(clearest.codes, column.codes).max() + 1 == clearest.size > column.size
    is_part = column.nested and column.columns[0] in clearest.columns
    return len(column.columns) == 1 and (is_part or not follows)


def alike(clusters: list[Cluster], rows: str) -> str:
    """Return the sentence that names the clusters, to open a question about them."""
    names = (" with ".join(f'"{n}"' for n in c.columns) + f" ({c.size:,} values)" for c in clusters)
    return (
        f"The {rows} that share a value of {' or '.join(names)} are more alike than chance allows, "
        "in a way that could change the verdict."
    )
