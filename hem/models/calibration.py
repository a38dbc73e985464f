"""From held-out scores to probabilities."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from hem.models.base import spaced

_SAMPLE = 5000
"""The most rows of each outcome that a fit reads. A handful of coefficients need no more."""
_CERTAIN = 30.0


def logistic(scores: NDArray, outcome: NDArray, weights: NDArray) -> NDArray:
    """Return the coefficients of a logistic regression with a unit L2 penalty, intercept last.

    This is scikit-learn's `LogisticRegression`, whose checks would cost more than a whole fit
    of thresholds. Rows of no weight are ignored.
    """
    found = np.zeros(scores.shape[1] + 1)
    sides = [np.flatnonzero((outcome == value) & (weights > 0)) for value in (0, 1)]
    if not all(map(len, sides)):
        found[-1] = _CERTAIN if len(sides[1]) else -_CERTAIN
        return found
    samples = [side[spaced(len(side), _SAMPLE)] for side in sides]
    rows = np.concatenate(samples)
    stands_for = [len(side) / len(sample) for side, sample in zip(sides, samples, strict=True)]
    counts = weights[rows] * np.repeat(stands_for, list(map(len, samples)))
    design, outcome = np.vstack([scores[rows].T, np.ones(len(rows))]), outcome[rows]
    penalty = np.diag([*np.ones(scores.shape[1]), 1e-9])
    for _ in range(50):
        chances = 0.5 + np.tanh(found @ design / 2) / 2
        slope = design @ (counts * (outcome - chances)) - penalty @ found
        curvature = (design * (counts * chances * (1 - chances))) @ design.T + penalty
        found += (step := np.linalg.solve(curvature, slope))
        if np.abs(step).max() < 1e-2:  # Newton's next step would be about its square.
            break
    return found


def chance(scores: NDArray, coefficients: NDArray) -> NDArray:
    """Return the probabilities that the coefficients from `logistic`, or columns of them, give."""
    return 0.5 + np.tanh((scores.dot(coefficients[:-1]) + coefficients[-1]) / 2) / 2


class RisingChance:
    """The chance of a 1 as a strictly rising function of a score between −1/2 and 1/2.

    Runs of rows with like scores give their share of 1s, drawn towards their mean estimated chance
    where they are short. Runs that are out of order are merged.
    """

    def __init__(self, scores: NDArray, chances: NDArray, labels: NDArray, weights: NDArray):
        rows = spaced(len(scores), 2 * _SAMPLE)
        rows = rows[np.argsort(scores[rows])]
        runs = int(np.clip(len(rows) // 20, 1, 50))
        starts, counts = np.arange(runs) * len(rows) // runs, weights[rows]
        total, score, estimated, found = (
            np.add.reduceat(counts * values, starts)
            for values in (1, scores[rows], chances[rows], labels[rows])
        )
        trust = len(rows) / (len(rows) + 50 * runs)
        fit = isotonic_regression((estimated + trust * (found - estimated)) / total, weights=total)
        self.knots, self.levels = np.r_[-0.5, score / total, 0.5], np.r_[0, fit.x, 1]

    def __call__(self, scores: NDArray) -> NDArray:
        """Return the chances at these scores."""
        found = np.interp(scores, self.knots, self.levels)
        return found + 1e-6 * (scores + 0.5 - found)  # Merged runs keep their order.
