"""Effects with other things held equal, from least squares."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests

from hem.groups import MIN_GROUP
from hem.ratings.intervals import t_quantile


class Effect(NamedTuple):
    """A coefficient, its standard error and their degrees of freedom."""

    value: float = np.nan
    error: float = np.nan
    degrees: float = np.nan

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        margin = float(t_quantile(self.degrees, level)) * self.error
        return self.value - margin, self.value + margin

    @property
    def p(self) -> float:
        with np.errstate(invalid="ignore", divide="ignore"):
            return float(2 * stdtr(self.degrees, -np.abs(self.value) / np.float64(self.error)))


def controls(quality: pd.DataFrame, covariates: pd.DataFrame) -> pd.DataFrame:
    """Return the columns to hold equal.

    Quality enters with its square, since more of it need not be better. A covariate that is not
    a number enters with a column for each value.
    """
    centred = quality - quality.mean()
    parts = [centred, (centred**2).add_suffix("²")]
    if covariates.shape[1]:
        parts.append(pd.get_dummies(covariates, drop_first=True, dtype=float))
    return pd.concat(parts, axis=1).astype(float)


def effect(outcome: np.ndarray, cause: np.ndarray, held: np.ndarray, person: np.ndarray) -> Effect:
    """Return the coefficient of `cause` in a regression of `outcome` on it and on `held`.

    Errors are clustered by `person`, and rows with a blank are left out. NaN where the controls
    leave too little to estimate from, or where a binary cause has under five people on a side.
    """
    columns = np.column_stack([outcome, cause, held]).astype(float)
    known = ~np.isnan(columns).any(axis=1)
    columns, person = columns[known], pd.factorize(person[known])[0]
    sides = [columns[:, 1] == 1, columns[:, 1] != 1] if cause.dtype == bool else [slice(None)]
    people = min(int(np.count_nonzero(np.bincount(person[side]))) for side in sides)
    if people < MIN_GROUP:
        return Effect()

    # By Frisch and Waugh, the controls can be taken out first. That copes with redundant ones.
    columns -= columns.mean(axis=0)
    scaled = columns[:, 2:] / np.where((spread := columns[:, 2:].std(axis=0)) > 0, spread, 1)
    weights, _, rank, _ = np.linalg.lstsq(scaled, columns[:, :2], rcond=1e-9)
    left, alone = (columns[:, :2] - scaled @ weights).T
    degrees = min(people - 1, len(left) - rank - 2)
    if degrees < 2 or alone.var() <= 1e-9 * columns[:, 1].var():
        return Effect()
    fit = OLS(left, alone).fit()
    # statsmodels' own clustered error is the same, and takes ten times as long as the fit.
    influence = np.bincount(person, alone * fit.resid) / (alone @ alone)
    clustered = np.sqrt(influence @ influence * len(influence) / (len(influence) - 1))
    # A clustered error runs low for a small group, so the classical one is its floor.
    error = max(clustered, fit.bse[0]) * np.sqrt((len(left) - 1) / (len(left) - rank - 2))
    return Effect(float(fit.params[0]), float(error), degrees)


def holm(p: np.ndarray) -> np.ndarray:
    """Return p-values corrected for their number, by Holm's method. NaN is no test."""
    corrected, known = np.full(len(p), np.nan), ~np.isnan(p)
    if known.any():
        corrected[known] = multipletests(p[known], method="holm")[1]
    return corrected
