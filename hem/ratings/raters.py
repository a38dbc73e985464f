"""What the raters do: how strict each is, whom they favour, and how well they agree.

The model is rating = mean + person + rater + noise, with people and raters drawn at random. It
knows nothing of the groups, so a corrected score never depends on one.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from hem.errors import InputError, setting
from hem.groups import MIN_GROUP, MISSING, group_key, indicator, pair_codes, per_code
from hem.ratings.intervals import long_table
from hem.ratings.regression import Design, holm, solve
from hem.ratings.table import RatingsTable, codes_of, varies_within
from hem.ratings.withholding import by_blanks
from hem.wording import first_few, listing

_AGREEMENT = ["person_variance", "rater_variance", "residual_variance", "icc", "alpha"]
_LEANS = ["outcome", "rater", "attribute", "group", "lean", "low", "high", "p_corrected"]


class Fit(NamedTuple):
    """The crossed model of some outcomes, a column each."""

    variances: np.ndarray  # Of people, raters and noise. NaN where one cannot be told from noise.
    scores: np.ndarray
    score_errors: np.ndarray
    leniency: np.ndarray
    leniency_errors: np.ndarray
    residuals: np.ndarray
    kept: np.ndarray  # For each person, the share of a rating's deviation left in its residual.


def fit_crossed(values: np.ndarray, person: np.ndarray, rater: np.ndarray) -> Fit:
    """Fit the crossed model by REML, with Fellner and Schall's updates. All codes are in use.

    The effects solve Henderson's equations. Their variances, which need an inverse matrix, come
    from its diagonal with the people eliminated, so that the cost follows the number of rows.
    """
    y = values - values.mean(axis=0)
    by_person, by_rater = indicator(person), indicator(rater)
    meetings = (by_rater @ by_person.T).tocsr()
    squared, met = meetings.power(2), meetings.T.tocsr()
    n, m = np.bincount(person)[:, None], np.bincount(rater)[:, None]
    person_sums, rater_sums, squares = by_person @ y, by_rater @ y, (y**2).sum(axis=0)
    separable = np.array([[(n > 1).sum() >= MIN_GROUP], [1 < len(m) <= len(y) - MIN_GROUP], [True]])
    least = 1e-7 * squares / len(y)
    variances = np.where(separable, squares / len(y) / 3, least)
    leniency = np.zeros(rater_sums.shape)  # With the mean in it, so that only its spread is shrunk.

    def times(pull: np.ndarray, ridge: np.ndarray, x: np.ndarray) -> np.ndarray:
        return m * x - meetings @ (pull * (met @ x)) + ridge * (x - x.mean(axis=0))

    for _ in range(200):
        person_ridge, rater_ridge = variances[2] / variances[:2]
        pull = 1 / (n + person_ridge)
        # What is known of a rater beside the others, apart from the mean that they all share.
        shared = meetings @ (1 - n * pull)
        diagonal = m - squared @ pull
        known = (diagonal - shared**2 / shared.sum(axis=0)).clip(min=0)
        rater_error = 1 / (known * len(m) / max(len(m) - 1, 1) + rater_ridge)
        target = rater_sums - meetings @ (pull * person_sums)
        system = partial(times, pull, rater_ridge)
        leniency = solve(system, target, 1 / (diagonal + rater_ridge), 1e-11 * squares, leniency)
        merit, mean = pull * (person_sums - met @ leniency), leniency.mean(axis=0)
        person_error = pull + pull**2 * (squared.T @ rater_error)
        common = (n * pull) ** 2 / (1 / rater_error).sum(axis=0)
        free = [
            (1 - ridge * error).sum(axis=0) * (1 - 1 / len(error))
            for ridge, error in ((person_ridge, person_error - common), (rater_ridge, rater_error))
        ]
        left = squares - (merit * person_sums).sum(axis=0) - (leniency * rater_sums).sum(axis=0)
        spread = np.array([(merit**2).sum(axis=0), len(m) * leniency.var(axis=0), left])
        updated = spread / np.array([*free, np.full(len(left), len(y) - 1)]).clip(min=1e-12)
        updated = np.where(separable, updated, 0).clip(min=least)
        settled = np.abs(updated - variances) < 1e-3 * variances + 1e-6 * variances.sum(axis=0)
        if settled.all():
            break
        variances = np.where(settled.all(axis=0), variances, updated)

    residuals = y - merit[person] - leniency[rater]
    if not separable[0, 0]:  # A person's one rating is all that is known of them.
        merit, person_error = by_person @ residuals / n, squared.T @ rater_error / n**2
    return Fit(
        np.where(separable, variances, np.nan),
        values.mean(axis=0) + mean + merit,
        np.sqrt(variances[2] * person_error),
        leniency - mean,
        np.sqrt(variances[2] * rater_error),
        residuals,
        1 - pull,
    )


def _alpha(values: np.ndarray, person: np.ndarray) -> pd.Series:
    """Return Krippendorff's alpha for interval data, for each column."""
    pairable = np.bincount(person)[person] > 1
    several = pd.DataFrame(values[pairable])
    own = several.groupby(person[pairable])
    return 1 - own.size() @ own.var() / len(several) / several.var()


@np.errstate(invalid="ignore", divide="ignore")
def _leans(
    fit: Fit, person: np.ndarray, rater: np.ndarray, groups: pd.Categorical
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield each group, the raters who saw five people in it and outside, and their leans.

    A lean is how much more a rater favours the group than the other raters do, on the same people.
    """
    cell = pair_codes(pair_codes(person, rater), groups.codes)
    by_cell, rater, group = indicator(cell), per_code(cell, rater), per_code(cell, groups.codes)
    residuals, kept = by_cell @ fit.residuals, by_cell @ fit.kept[person]
    for code, name in enumerate(groups.categories[: 1 if len(groups.categories) == 2 else None]):
        sides = np.array([group == code, group != code])
        seen = np.min([np.bincount(rater, side) for side in sides], axis=0)
        shown = seen[seen > 0] >= MIN_GROUP
        if name == MISSING or len(shown) < 2 or not shown.any():
            continue
        by_side = indicator(2 * rater + sides[1], 2 * len(seen))
        weight, total, square = (
            (by_side @ part).reshape(len(seen), 2, -1)[seen > 0]
            for part in (kept, residuals, residuals**2)
        )
        lean, variance = [1, -1] @ (total / weight), fit.variances[2] * (1 / weight).sum(axis=1)
        precision, raters = (1 / variance).sum(axis=0), len(lean)
        lean -= (lean / variance).sum(axis=0) / precision
        # A rater's own spread guards the test against erratic raters and rare answers.
        tested = np.maximum(variance, (square / weight**2).sum(axis=1))
        p = 2 * ndtr(-np.abs(lean) / np.sqrt(tested))
        # DerSimonian and Laird's spread of the true leans, and Morris's shrinkage and interval.
        excess = ((lean**2 / variance).sum(axis=0) - (raters - 1)).clip(min=0)
        spread = excess / (precision - (1 / variance**2).sum(axis=0) / precision)
        shrink = max(raters - 3, 0) / (raters - 1) * variance / (variance + spread)
        doubt = variance * (1 - shrink * (1 - 1 / raters))
        doubt += 2 * (shrink * lean) ** 2 / max(raters - 3, 1)
        lean, margin = lean * (1 - shrink), ndtri(0.975) * np.sqrt(doubt)
        yield name, seen >= MIN_GROUP, np.array([lean, lean - margin, lean + margin, p])[:, shown]


def _crossed_tables(data: RatingsTable, marks: pd.DataFrame) -> dict[str, pd.DataFrame]:
    raters, leans = [], []
    agreement = pd.DataFrame(np.nan, marks.columns.rename("outcome"), _AGREEMENT)
    corrected = np.full((2, data.person.max() + 1, marks.shape[1]), np.nan)
    for rows, columns in by_blanks(marks.notna().to_numpy()):
        y, outcomes = marks.to_numpy()[np.ix_(rows, columns)], marks.columns[columns]
        person, people = pd.factorize(data.person[rows])
        rater, seen = pd.factorize(data.rater[rows], sort=True)
        fit, names = fit_crossed(y, person, rater), data.raters.to_numpy()[seen, None]
        met = np.bincount(per_code(pair_codes(person, rater), rater))[:, None]
        severity = {"people": met, "severity": -fit.leniency, "severity_error": fit.leniency_errors}
        raters.append({"outcome": outcomes, "rater": names} | severity)
        for attribute, groups in data.groups.items():
            for group, shown, found in _leans(fit, person, rater, groups.array[rows]):
                cells = outcomes, names[shown], attribute, group, *found
                leans.append(dict(zip(_LEANS, cells, strict=True)))
        icc = fit.variances[0] / np.nansum(fit.variances, axis=0)
        agreement.iloc[columns] = np.transpose([*fit.variances, icc, _alpha(y, person)])
        corrected[:, people[:, None], columns] = fit.scores, fit.score_errors

    lean = pd.DataFrame(long_table(leans or [{name: [] for name in _LEANS}]))
    clearest = lean.groupby(["outcome", "rater"], sort=False)["p_corrected"].idxmin()
    lean["p_corrected"] = holm(lean["p_corrected"].to_numpy())
    each = pd.DataFrame(long_table(raters)).set_index(["outcome", "rater"])
    each = each.join(lean.loc[clearest].set_index(each.index.names)).reset_index()
    named = corrected[:, : len(data.people)]
    scores, errors = (pd.DataFrame(part, data.people, marks.columns).sort_index() for part in named)
    tables = {"raters": each, "leans": lean, "agreement": agreement}
    return tables | {"corrected": scores, "corrected_errors": errors}


def _own_group(data: RatingsTable, marks: pd.DataFrame) -> pd.DataFrame:
    """Return how much more raters give people of their own group.

    A person with several raters is compared with themselves. Otherwise the group is held equal.
    """
    sides = [frame.iloc[:, 0].array for frame in (data.groups, data.rater_groups)]
    theirs, raters = (np.array([group_key(name) for name in side.categories]) for side in sides)
    if not (set(theirs) & set(raters)) - {MISSING}:
        raise InputError(
            f"{setting('rater_group')} is compared with the first attribute, but they share no "
            f"group: {first_few(raters)} against {first_few(theirs)}."
        )
    same = (theirs[:, None] == raters)[sides[0].codes, sides[1].codes]
    known = (theirs != MISSING)[sides[0].codes] & (raters != MISSING)[sides[1].codes]
    table = pd.DataFrame(np.nan, marks.columns.rename("outcome"), ["effect", "low", "high", "p"])
    for rows, columns in by_blanks(marks.notna().to_numpy() & known[:, None]):
        part, own = data.take(rows), same[rows]
        within, rater = varies_within(part.person, own), part.rater if part.roles.rater else None
        codes = codes_of(part.categories) + ([] if within else [sides[0].codes[rows]])
        codes += [sides[1].codes[rows]] if rater is None else []
        nothing = np.empty((len(rows), 0))
        design = Design(part.person, rater, codes, nothing, between=0 if within else None)
        residuals = design.residuals(marks.to_numpy()[np.ix_(rows, columns)])
        table.iloc[columns] = np.transpose(design.effect(residuals, own, ~own).with_interval())
    return table


def rater_tables(data: RatingsTable) -> tuple[dict[str, pd.DataFrame], np.ndarray]:
    """Return `RatingAudit`'s tables about raters, and each outcome's `within` for `Design`.

    That is how much surer a difference between one person's ratings is than their mean, or 0 for
    no rater's mark. It is rounded to a power of four, so that outcomes can share a fit.
    """
    roles, outcomes = data.roles, data.outcomes.columns
    marks = data.marks() if roles.rater or roles.rater_group else pd.DataFrame()
    tables = {"own_group": _own_group(data, marks)} if roles.rater_group and marks.size else {}
    within = np.zeros(len(outcomes))
    if roles.rater and marks.size:
        tables |= _crossed_tables(data, marks)
        person, _, noise = np.nan_to_num(tables["agreement"].to_numpy().T[:3])
        ratio = person / noise + (1 / np.bincount(data.person)).mean()
        within[outcomes.isin(marks)] = 4 ** (np.log2(ratio) / 2).round().clip(max=4)
    if roles.rater and len(plain := outcomes[within == 0]):
        data.notes.append(f"Not corrected for raters, as a person has one value: {listing(plain)}.")
    return tables, within
