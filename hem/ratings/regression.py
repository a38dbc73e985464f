"""Least squares with thousands of raters or categories held equal, and errors clustered two ways.

Categories are absorbed by conjugate gradients on sparse matrices, so time and memory follow the
number of rows. Every outcome is a column of one solve.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import vstack
from scipy.special import stdtr

from hem.groups import MIN_GROUP, indicator, pair_codes, per_code
from hem.ratings.intervals import t_quantile


class Effect(NamedTuple):
    """A coefficient for each outcome, with its standard error and degrees of freedom."""

    value: np.ndarray
    error: np.ndarray
    degrees: np.ndarray

    def with_interval(self) -> tuple[np.ndarray, ...]:
        """Return the value, the ends of its 95% interval, and its p-value."""
        margin = t_quantile(self.degrees) * self.error
        p = 2 * stdtr(self.degrees, -np.abs(self.value) / self.error.clip(min=1e-300))
        return self.value, self.value - margin, self.value + margin, p


def solve(
    times: Callable[[np.ndarray], np.ndarray],
    target: np.ndarray,
    inverse_diagonal: np.ndarray,
    tolerance: np.ndarray | float,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """Solve `times(x) = target` for each column, by preconditioned conjugate gradients.

    SciPy's solver takes one column at a time. The system may be singular, if it is consistent.
    """
    x = np.zeros(target.shape) if start is None else start
    rest = target - times(x)
    direction, last = np.zeros(target.shape), np.ones(target.shape[1])
    for _ in range(20_000):
        guess = rest * inverse_diagonal
        left = np.einsum("ij,ij->j", rest, guess)
        if not (moving := left > tolerance).any():
            return x
        direction = np.where(moving, guess + direction * left / last, 0)
        change = times(direction)
        step = left / np.where(moving, np.einsum("ij,ij->j", direction, change), np.inf)
        x, rest = x + step * direction, rest - step * change
        last = np.where(moving, left, 1)
    raise ArithmeticError("The least-squares fit did not converge.")


class Design:
    """A regression on everything that is held equal, ready to add one cause at a time.

    It minimises the sum over people of `between` × (their mean residual)² + `within` × (the
    squares of their residuals around that mean). So `between=1` counts each person once,
    `between=0` compares within a person, and `between=None` is ordinary least squares on rows.
    Errors are clustered by `person` and `rater`, and raters are held equal too.
    """

    def __init__(
        self,
        person: np.ndarray,
        rater: np.ndarray | None,
        categories: Sequence[np.ndarray],
        numbers: np.ndarray,
        *,
        between: float | None,
        within: float = 1,
    ) -> None:
        self.person, self.rater = pd.factorize(person)[0], rater
        self.by_person, self.sizes = indicator(self.person), np.bincount(self.person)
        self.within, self.compares_within = within, between == 0
        level = self.sizes if between is None else between
        self.shift = ((level / self.sizes - within) / self.sizes)[:, None]

        factors = [*([] if rater is None else [rater]), *categories] or [0 * self.person]
        levels = [indicator(pd.factorize(factor)[0]) for factor in factors]
        self.by_level = vstack(levels, format="csc")
        self.level_pairs = (self.by_level @ self.by_level.T).tocsr()
        self.meetings = (self.by_level @ self.by_person.T).tocsr()
        counts = self.level_pairs.diagonal()[:, None]
        diagonal = within * counts + self.meetings.power(2) @ self.shift
        self.inverse = 1 / np.where(diagonal > 1e-9 * counts, diagonal, np.inf)

        # An orthonormal basis of the numbers copes with redundant ones.
        self.basis = np.empty((len(person), 0))
        if numbers.shape[1]:
            centred, spread = numbers - numbers.mean(axis=0), numbers.std(axis=0)
            absorbed = self.residuals(centred / np.where(spread > 0, spread, 1))
            weights, axes = np.linalg.eigh(absorbed.T @ self._weigh(absorbed))
            kept = weights > 1e-10 * len(self.sizes)
            self.basis = absorbed @ (axes[:, kept] / np.sqrt(weights[kept]))

    def _weigh(self, values: np.ndarray) -> np.ndarray:
        return self.within * values + (self.shift * (self.by_person @ values))[self.person]

    def _normal(self, effects: np.ndarray) -> np.ndarray:
        shared = self.meetings @ (self.shift * (self.meetings.T @ effects))
        return self.within * (self.level_pairs @ effects) + shared

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Return what is left of each column once everything is held equal."""
        values = values - values.mean(axis=0)
        tolerance = 1e-17 * np.einsum("ij,ij->j", values, values) * max(self.within, 1)
        target = self.by_level @ self._weigh(values)
        values -= self.by_level.T @ solve(self._normal, target, self.inverse, tolerance)
        if self.basis.size:
            values -= self.basis @ (self.basis.T @ self._weigh(values))
        return self._weigh(values) if self.compares_within else values

    def effect(self, residuals: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> Effect:
        """Return the gap between two sets of rows in each column of `residuals`.

        NaN where under five people on a side had a rater who saw both sides.
        """
        telling = np.ones(len(inside), dtype=bool)
        for codes in (self.rater, self.person if self.compares_within else None):
            if codes is not None:
                telling &= (np.bincount(codes, inside) * np.bincount(codes, outside) > 0)[codes]
        people = (np.count_nonzero(self.by_person @ (side & telling)) for side in (inside, outside))
        if min(people) < MIN_GROUP:
            return Effect(*np.full((3, residuals.shape[1]), np.nan))
        cause = self.residuals(inside[:, None].astype(float))
        if (neither := ~(inside | outside)).any():
            third = self.residuals(neither[:, None].astype(float))
            weighed = self._weigh(third)[:, 0]
            if (size := weighed @ third[:, 0]) > 1e-7:
                cause, residuals = (v - third * (weighed @ v) / size for v in (cause, residuals))
        return self.slope(residuals, cause, inside)

    def slope(
        self, residuals: np.ndarray, cause: np.ndarray, raw: np.ndarray | None = None
    ) -> Effect:
        """Return the coefficient of `cause`, one column of residuals, in each of `residuals`.

        `raw` is the cause before anything was held equal, which tells each rater's share.
        """
        nothing = Effect(*np.full((3, residuals.shape[1]), np.nan))
        weights, cause = self._weigh(cause)[:, 0], cause[:, 0]
        if (information := weights @ cause) < 1e-7:
            return nothing
        weights /= information
        value = weights @ residuals
        residuals = residuals - np.outer(cause, value)

        # A fit leans towards each person, which hides part of their error, as in CR2.
        share = (self.by_person @ (weights * cause)).clip(min=1e-300)
        hidden = share + self._fitted_variance(weights) * information / share
        if (free := 1 - share @ hidden) * len(share) < 2:
            return nothing
        widen = 1 / (1 - hidden.clip(max=0.9))
        scores = weights[:, None] * residuals
        own = widen @ (self.by_person @ scores) ** 2
        variance = np.maximum(own, self._pooled(residuals, weights) / free)
        people = max(min(1 / (share @ share) - 1, free * len(residuals)), 1)
        noise, fewest = own**2 / people, people
        if self.rater is not None:
            parts = weights * (cause if raw is None else raw)
            observed, expected, raters = self._leans(scores, parts, widen)
            variance = np.maximum(variance + observed - expected, variance / 2)
            noise, fewest = noise + (observed + expected) ** 2 / raters, min(people, raters)
        degrees = (variance**2 / noise.clip(min=1e-300)).clip(min=fewest)  # Satterthwaite's.
        return Effect(value, np.sqrt(variance), degrees)

    def _fitted_variance(self, weights: np.ndarray) -> np.ndarray:
        """Return the variance that fitting the controls takes from each person's score."""
        by_person = self.by_person.multiply(weights)
        by_levels = (by_person @ self.by_level.T).power(2) @ self.inverse[:, 0]
        return by_levels + ((by_person @ self.basis) ** 2).sum(axis=1)

    def _pooled(self, residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the variance if all people vary alike: a floor, as a few may agree by chance."""
        means = self.by_person @ residuals / self.sizes[:, None]
        squares = np.einsum("ij,ij->j", residuals, residuals) - self.sizes @ means**2
        inner = squares.clip(min=0) / max(len(residuals) - len(means), 1)
        outer = ((means**2).mean(axis=0) - inner * (1 / self.sizes).mean()).clip(min=0)
        return outer * ((self.by_person @ weights) ** 2).sum() + inner * (weights @ weights)

    def _leans(
        self, scores: np.ndarray, weights: np.ndarray, widen: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """Return the variance by rater, the part that people account for, and degrees of freedom.

        The difference is what raters' differing leans add: two-way clustering, corrected so that
        it holds for a few raters too.
        """
        assert self.rater is not None
        share, cell = np.bincount(self.rater, weights), pair_codes(self.person, self.rater)
        person, rater = per_code(cell, self.person), per_code(cell, self.rater)
        cells, by_person, overlap = indicator(cell) @ scores, self.by_person @ scores, share @ share
        observed = ((indicator(rater) @ cells) ** 2).sum(axis=0)
        expected = widen[person] @ (cells * (cells - 2 * share[rater, None] * by_person[person]))
        expected += overlap * (widen @ by_person**2)
        # Within people, part of a lean passes into the mean of each person rated.
        kept = 1 - (weights / self.sizes[self.person]).sum() if self.compares_within else 1
        visible = share**2 @ (1 - 2 * share + overlap) * kept**2
        scale = overlap / visible if visible > 1e-9 else 0
        return scale * observed, scale * expected, max(float(kept * (1 / overlap - 1)), 1)


def holm(p: np.ndarray, weights: np.ndarray | float = 1) -> np.ndarray:
    """Return p-values corrected for their number, by Holm's method. NaN is no test.

    A test that stands twice, as a gap and its mirror do, has a weight of a half each time.
    """
    order = np.argsort(p, axis=None)[: np.count_nonzero(~np.isnan(p))]
    left = np.cumsum(np.broadcast_to(weights, p.shape).ravel()[order][::-1])[::-1]
    corrected = np.full(p.size, np.nan)
    corrected[order] = np.maximum.accumulate(p.ravel()[order] * left.clip(min=1)).clip(max=1)
    return corrected.reshape(p.shape)
