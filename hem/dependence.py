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
from pandas.api.types import infer_dtype
from scipy.special import chdtrc, fdtrc

from hem.errors import InputError, setting
from hem.groups import MISSING, group_codes, indicator, pair_codes, per_code
from hem.wording import listing

_MANY = 10
"""A column with this many values may name people."""
_MAX_PAIRED = 16
_MAX_GROUPS = 8
_MAX_LISTED = 4


class Cluster(NamedTuple):
    """A column, or a pair of them, whose rows are not independent."""

    columns: tuple[str, ...]
    size: int
    """The number of its values."""
    nested: bool
    """Whether each value keeps to one group, as a person does."""
    strength: float
    codes: np.ndarray

    def __str__(self) -> str:
        return " with ".join(f'"{name}"' for name in self.columns) + f" ({self.size:,} values)"


def _candidates(others: pd.DataFrame) -> Iterator[tuple[str, np.ndarray, bool]]:
    """Yield each column that could hold names: its codes, and whether it could be a measurement."""
    for name, cells in others.items():
        if cells.dtype == object and infer_dtype(cells) in ("mixed", "mixed-integer"):
            cells = cells.map(str, na_action="ignore")  # Lists and objects have no hash.
        if cells.dtype.kind == "f" and (cells % 1 > 0).any():
            continue
        codes, values = pd.factorize(cells, sort=True)
        if not 1 < len(values) < cells.count():
            continue
        numbers = pd.to_numeric(pd.Series(values), errors="coerce")
        if measured := bool(numbers.notna().all()):
            codes = np.where(codes < 0, -1, np.argsort(np.argsort(numbers.to_numpy()))[codes])
            # Ids count from 0 or 1, further than a short scale, and are used about equally often.
            uses = np.bincount(codes[codes >= 0])
            measured = not 5 < numbers.max() <= len(values) or uses.min() < uses.mean() / 2
        yield str(name), codes + (codes < 0).any(), measured


def _mixing(codes: np.ndarray, group: np.ndarray) -> float:
    """Return how often two rows of one value differ in their group, against any two rows."""
    codes, group = codes[group >= 0], group[group >= 0]
    sizes, cell = np.bincount(codes), pair_codes(codes, group)
    within = len(codes) - (np.bincount(cell) ** 2 / sizes[per_code(cell, codes)]).sum()
    anywhere = 1 - (np.bincount(group) ** 2).sum() / max(len(group), 1) ** 2
    return within / max(len(codes) - np.count_nonzero(sizes), 1) / anywhere if anywhere else 1


@np.errstate(invalid="ignore", divide="ignore")
def _analysis_of_variance(
    codes: np.ndarray, values: np.ndarray, fitted: int = 1
) -> tuple[np.ndarray, ...]:
    """Return each column's p-value, intraclass correlation, and F on a normal scale.

    `fitted` means have been taken from the values before.
    """
    by, known = indicator(codes), ~np.isnan(values)
    values = np.where(known, values, 0)
    sizes, sums = by @ known, by @ values
    n, levels = sizes.sum(axis=0), np.count_nonzero(sizes, axis=0)
    explained = (sums**2 / sizes.clip(min=1)).sum(axis=0)
    between = (explained - sums.sum(axis=0) ** 2 / n) / (levels - fitted)
    within = ((values**2).sum(axis=0) - explained).clip(min=1e-9) / (n - levels)
    usual = (n - (sizes**2).sum(axis=0) / n) / (levels - 1)
    ratio = between / within
    strength = np.log(ratio) / np.sqrt(2 / (levels - 1) + 2 / (n - levels))
    correlation = (ratio - 1) / (ratio - 1 + usual)
    return fdtrc(levels - fitted, n - levels, ratio), correlation, np.nan_to_num(strength)


def _without_trend(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Take out a smooth trend: outcomes rise or fall with a measurement, but not with an id."""
    basis = np.vander(codes / codes.max() - 0.5, 2 if codes.max() < 5 else 3)
    return values - basis @ (np.linalg.pinv(basis) @ np.nan_to_num(values))


def lack_of_fit(codes: np.ndarray, values: np.ndarray) -> float:
    """Return the p-value of the differences between ordered codes that a smooth trend leaves."""
    return float(_analysis_of_variance(codes, _without_trend(values[:, None], codes))[0][0])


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
    correlation = _analysis_of_variance(codes, y[:, None])[1]
    inflation = 1 + correlation * ((x_sums**2).sum(axis=0) / spread - 1)
    matters = (moved > (0.5 if crossed else 1)) | ((inflation > 1.5) & (len(sizes) >= _MANY))
    return bool((matters & (p * x.shape[1] < (0.05 if crossed else 0.02))).any())


def _grades(codes: np.ndarray, outcome: np.ndarray) -> bool:
    """Return whether a column only puts the outcome into bands."""
    bands = pd.Series(outcome).groupby(codes).agg(["min", "max"]).dropna()
    low, high = bands.sort_values(["min", "max"]).to_numpy().T
    return len(bands) < 2 * _MANY and bool((low[1:] > high[:-1]).all())


def _pairs(
    found: dict[str, np.ndarray], groups: list[np.ndarray], values: np.ndarray
) -> Iterator[tuple[tuple[str, ...], np.ndarray, bool]]:
    """Yield the pairs of columns that act as a full name does.

    Their combinations keep their groups, and tell more of the outcomes than either column.
    """

    def adds_to(part: np.ndarray, codes: np.ndarray, group: np.ndarray) -> bool:
        # A column that keeps its groups by itself is the name, unless it joins many people.
        if codes.max() <= (2 if _mixing(part, group) < 1e-9 else 1) * part.max():
            return False
        known = pair_codes(part, pd.Series(group + 1).groupby(codes).transform("max").to_numpy())
        left = values - pd.DataFrame(values).groupby(known).transform("mean").to_numpy()
        p = _analysis_of_variance(codes, left, fitted=known.max() + 1)[0]
        return codes.max() > known.max() and bool((p < 0.001 / len(p)).any())

    richest = sorted(found, key=lambda name: -found[name].max())[:_MAX_PAIRED]
    for pair in combinations([name for name in found if name in richest], 2):
        # One mixed combination rules a pair out, and the first rows nearly always have one.
        kept = groups
        for rows in (slice(2000), slice(None)):
            if kept:
                codes = pair_codes(*(found[name][rows] for name in pair))
                kept = [group for group in kept if _mixing(codes, group[rows]) < 1e-9]
        if kept and all(adds_to(found[name], codes, kept[0]) for name in pair):
            yield pair, codes, False


def find_clusters(
    others: pd.DataFrame,
    values: ArrayLike,
    groups: pd.DataFrame,
    *,
    person: np.ndarray | None = None,
) -> list[Cluster]:
    """Return the columns of `others` whose rows belong together so that it matters, clearest first.

    Parameters
    ----------
    others
        The columns that have no role.
    values
        The outcomes, with a row for each row of `others`.
    groups
        The attributes' group names.
    person
        Each row's person, where that is known and so is no finding.
    """
    candidates = list(_candidates(others))
    if not candidates:
        return []
    outcomes = np.asarray(values, dtype=float).reshape(len(others), -1)
    residuals, attributes, sides = pd.DataFrame(outcomes), [], []
    for _, names in groups.items():
        codes, labels, _ = group_codes(names)
        residuals = residuals - residuals.groupby(codes).transform("mean")
        attributes.append(np.where(np.asarray(labels == MISSING)[codes], -1, codes))
        largest = np.argsort(-np.bincount(codes), kind="stable")[: min(len(labels), _MAX_GROUPS)]
        sides += [codes == code for code in largest[: 1 if len(labels) == 2 else None]]
    # Clipped, so that one outlier is not taken for a cluster.
    standard = (residuals / residuals.std().where(residuals.std() > 1e-12)).clip(-4, 4).to_numpy()

    found = {name: codes for name, codes, _ in candidates}
    tested: list[tuple[tuple[str, ...], np.ndarray, bool]]
    tested = [((name,), codes, measured) for name, codes, measured in candidates]
    if person is None:
        tested += _pairs(found, attributes, standard)
    nested = [min(_mixing(codes, group) for group in attributes) < 0.1 for _, codes, _ in tested]
    clusters = []
    for (columns, codes, measured), keeps in zip(tested, nested, strict=True):
        size, y, x = int(codes.max()) + 1, standard, np.transpose(sides).astype(float)
        levels, crossed = codes, False
        if person is not None:  # A person counts once for each value.
            cell = pair_codes(person, codes)
            crossed = cell.max() + 1 == len(cell) > 1.5 * (person.max() + 1)
            y, x = (pd.DataFrame(v).groupby(cell).mean().to_numpy() for v in (y, x))
            levels = per_code(cell, codes)
        if size < 3 and not crossed:
            continue
        if measured and not crossed:
            y, x = _without_trend(y, levels), _without_trend(x, levels)
        p, correlation, strength = _analysis_of_variance(levels, y)
        alpha = (0.03 / sum(nested) if keeps else 0.01 / len(tested)) / np.isfinite(p).sum().clip(1)
        rows_together = (np.bincount(levels) ** 2).sum() / len(levels)
        for k in np.argsort(-strength)[: min((p < alpha).sum(), 3)]:
            if keeps:
                matters = 1 + correlation[k] * (rows_together - 1) > 1.2
            else:
                matters = _misleads(levels, y[:, k], x, crossed)
            if matters and not _grades(codes, outcomes[:, k]):
                clusters.append(Cluster(columns, size, keeps, strength[k], codes))
                break
    return _distinct(clusters)


def _distinct(clusters: list[Cluster]) -> list[Cluster]:
    """Drop what only repeats a clearer cluster: further pairs, and the columns it determines."""
    kept: list[Cluster] = []
    for new in sorted(
        clusters, key=lambda c: (not c.nested, -round(c.strength, 6), len(c.columns))
    ):
        coarser = any(
            pair_codes(old.codes, new.codes).max() + 1 == old.size > new.size for old in kept
        )
        if kept and len(new.columns) > 1:
            continue
        if not coarser or (new.nested and set(new.columns) < set(kept[0].columns)):
            kept.append(new)
    return kept[:_MAX_LISTED]


def alike(clusters: list[Cluster], rows: str) -> str:
    """Return the sentence that names the clusters, to open a question about them."""
    return (
        f"The {rows} that share a value of {listing(clusters).replace(') and ', ') or ')} are "
        "more alike than chance allows, in a way that could change the verdict."
    )


def require_independent(
    others: pd.DataFrame, values: ArrayLike, groups: pd.DataFrame, *, name: str, rows: str = "rows"
) -> None:
    """Ask for the setting `name` if `find_clusters` finds a column that it should have named."""
    if clusters := [c for c in find_clusters(others, values, groups) if len(c.columns) == 1]:
        raise InputError(
            f"{alike(clusters, rows)} If that column names the {name}, add "
            f"{setting(name, clusters[0].columns[0])}. If the {rows} are independent, add "
            f"{setting(name, '')}."
        )
