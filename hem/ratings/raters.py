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

from hem.groups import MIN_GROUP, MISSING, indicator, pair_codes, per_code
from hem.ratings.regression import Design, holm, solve
from hem.ratings.table import RatingsTable, varies_within

_MAX_ROUNDS = 200
_AGREEMENT = ["person_variance", "rater_variance", "residual_variance", "icc", "alpha"]
_LEANS = ["outcome", "rater", "attribute", "group", "lean", "low", "high", "p_corrected"]


class Fit(NamedTuple):
    """The crossed model of some outcomes, a column each."""

    variances: np.ndarray
    """Of people, raters and noise. NaN where one cannot be told from the noise."""
    scores: np.ndarray
    score_errors: np.ndarray
    leniency: np.ndarray
    leniency_errors: np.ndarray
    residuals: np.ndarray
    kept: np.ndarray
    """For each person, the share of one rating's deviation that stays in its residual."""


def by_blanks(known: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows and columns of each set of columns that have the same blanks."""
    patterns = pd.factorize(pd.Series([np.packbits(column).tobytes() for column in known.T]))[0]
    for pattern in range(patterns.max(initial=-1) + 1):
        columns = np.flatnonzero(patterns == pattern)
        if known[:, columns[0]].any():
            yield np.flatnonzero(known[:, columns[0]]), columns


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

    for _ in range(_MAX_ROUNDS):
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


@np.errstate(invalid="ignore", divide="ignore")
def krippendorff_alpha(values: np.ndarray, person: np.ndarray) -> np.ndarray:
    """Return Krippendorff's alpha for interval data, for each column.

    Examples
    --------
    >>> krippendorff_alpha(np.array([[1.0], [1], [2], [3]]), np.array([0, 0, 1, 1])).round(3)
    array([0.727])
    """
    n, by_person = np.bincount(person)[:, None], indicator(person)
    y = (values - values.mean(axis=0)) * (n > 1)[person]
    sums, squares, pairable = by_person @ y, by_person @ y**2, n[n > 1].sum()
    observed = ((n * squares - sums**2) / (n - 1).clip(min=1)).sum(axis=0) / pairable
    return 1 - observed * (pairable - 1) / (squares.sum(axis=0) - sums.sum(axis=0) ** 2 / pairable)


@np.errstate(invalid="ignore", divide="ignore")
def _leans(
    fit: Fit, person: np.ndarray, rater: np.ndarray, groups: pd.Categorical
) -> Iterator[tuple[str, np.ndarray, dict[str, np.ndarray]]]:
    """Yield each group, the raters who saw five people in it and outside, and their leans.

    A lean is how much more a rater favours the group than the other raters do, on the same people.
    """
    cell = pair_codes(pair_codes(person, rater), groups.codes)
    by_cell, rater, group = indicator(cell), per_code(cell, rater), per_code(cell, groups.codes)
    residuals, kept = by_cell @ fit.residuals, by_cell @ fit.kept[person]
    parts = np.stack([np.ones(kept.shape), kept, residuals, residuals**2], axis=1)
    parts = parts.reshape(len(rater), -1)
    whole = (indicator(rater) @ parts).reshape(-1, 4, kept.shape[1]).swapaxes(0, 1)
    names = groups.categories
    for code in range(1 if len(names) == 2 else len(names)):
        inside = indicator(rater[group == code], whole.shape[1]) @ parts[group == code]
        inside = inside.reshape(-1, 4, kept.shape[1]).swapaxes(0, 1)
        seen = np.minimum(inside[0], whole[0] - inside[0])[:, 0]
        shown = seen[seen > 0] >= MIN_GROUP
        if names[code] == MISSING or len(shown) < 2 or not shown.any():
            continue
        (_, weight, total, square), rest = inside[:, seen > 0], (whole - inside)[:, seen > 0]
        lean = total / weight - rest[2] / rest[1]
        variance = fit.variances[2] * (1 / weight + 1 / rest[1])
        precision, raters = (1 / variance).sum(axis=0), len(lean)
        lean -= (lean / variance).sum(axis=0) / precision
        # A rater's own spread guards the test against erratic raters and rare answers.
        tested = np.maximum(variance, square / weight**2 + rest[3] / rest[1] ** 2)
        p = 2 * ndtr(-np.abs(lean) / np.sqrt(tested))
        # DerSimonian and Laird's spread of the true leans, and Morris's shrinkage and interval.
        excess = ((lean**2 / variance).sum(axis=0) - (raters - 1)).clip(min=0)
        spread = excess / (precision - (1 / variance**2).sum(axis=0) / precision)
        shrink = max(raters - 3, 0) / (raters - 1) * variance / (variance + spread)
        doubt = variance * (1 - shrink * (1 - 1 / raters))
        doubt += 2 * (shrink * lean) ** 2 / max(raters - 3, 1)
        lean, margin = lean * (1 - shrink), ndtri(0.975) * np.sqrt(doubt)
        found = {"lean": lean, "low": lean - margin, "high": lean + margin, "p_corrected": p}
        found = {name: column[shown] for name, column in found.items()}
        yield names[code], np.flatnonzero(seen >= MIN_GROUP), found


def _long(outcomes: pd.Index, raters: pd.Index, **columns: np.ndarray | str) -> pd.DataFrame:
    """Return a row for each outcome and rater, from arrays of raters by outcomes."""
    keys = {"outcome": outcomes.repeat(len(raters)), "rater": np.tile(raters, len(outcomes))}
    flat = {k: v if isinstance(v, str) else v.T.ravel() for k, v in columns.items()}
    return pd.DataFrame(keys | flat)


def rater_tables(data: RatingsTable, marks: np.ndarray) -> dict[str, pd.DataFrame]:
    """Return `RatingAudit`'s tables about raters, for the outcomes in `marks`."""
    if data.rater is None or not marks.any():
        return {}
    values = data.outcomes.loc[:, marks]
    names = data.raters.to_flat_index()
    names = names.insert(len(names), MISSING) if data.rater.max() == len(names) else names
    raters, leans, agreement, scores, errors = [], [], [], [], []
    for rows, columns in by_blanks(values.notna().to_numpy()):
        y, outcomes = values.to_numpy()[np.ix_(rows, columns)], values.columns[columns]
        person, people = pd.factorize(data.person[rows], sort=True)
        rater, seen = pd.factorize(data.rater[rows], sort=True)
        fit = fit_crossed(y, person, rater)
        met = np.bincount(per_code(pair_codes(person, rater), rater))
        severity = {"severity": -fit.leniency, "severity_error": fit.leniency_errors}
        met = np.tile(met[:, None], len(columns))
        raters.append(_long(outcomes, names[seen], people=met, **severity))
        for attribute, groups in data.groups.items():
            for group, shown, found in _leans(fit, person, rater, groups.array[rows]):
                keys = {"attribute": str(attribute), "group": group}
                leans.append(_long(outcomes, names[seen[shown]], **keys, **found))
        icc = fit.variances[0] / np.nansum(fit.variances, axis=0)
        measures = np.transpose([*fit.variances, icc, krippendorff_alpha(y, person)])
        agreement.append(pd.DataFrame(measures, index=outcomes, columns=_AGREEMENT))
        named = people < len(data.people)
        scores.append(pd.DataFrame(fit.scores[named], people[named], outcomes))
        errors.append(pd.DataFrame(fit.score_errors[named], people[named], outcomes))

    def by_name(parts: list[pd.DataFrame]) -> pd.DataFrame:
        table = pd.concat(parts, axis=1).reindex(range(len(data.people)), columns=values.columns)
        return table.set_axis(data.people).sort_index()

    lean = pd.concat(leans, ignore_index=True) if leans else pd.DataFrame(columns=_LEANS)
    lean = lean.astype(dict.fromkeys(_LEANS[4:], float))
    clearest = lean.groupby(["outcome", "rater"], sort=False)["p_corrected"].idxmin()
    lean["p_corrected"] = holm(lean["p_corrected"].to_numpy())
    return {
        "raters": pd.concat(raters).merge(lean.loc[clearest], how="left", on=["outcome", "rater"]),
        "leans": lean,
        "agreement": pd.concat(agreement).loc[values.columns].rename_axis("outcome"),
        "corrected": by_name(scores),
        "corrected_errors": by_name(errors),
    }


def own_group_effects(data: RatingsTable, marks: np.ndarray) -> dict[str, pd.DataFrame]:
    """Return how much more raters give people of their own group, as the field `own_group`.

    A person with several raters is compared with themselves. Otherwise the group is held equal.
    """
    if data.own_group is None or not marks.any():
        return {}
    values = data.outcomes.loc[:, marks]
    table = pd.DataFrame(np.nan, values.columns.rename("outcome"), ["effect", "low", "high", "p"])
    known = values.notna().to_numpy() & ~np.isnan(data.own_group)[:, None]
    for rows, columns in by_blanks(known):
        part = data.take(rows)
        assert part.own_group is not None
        own, codes = part.own_group == 1, list(part.categories.to_numpy().T)
        within = varies_within(part.person, own)
        codes += [] if within else [part.groups.iloc[:, 0].array.codes]
        codes += [part.rater_group] if part.rater is None else []
        nothing = np.empty((len(rows), 0))
        design = Design(part.person, part.rater, codes, nothing, between=0 if within else None)
        residuals = design.residuals(values.to_numpy()[np.ix_(rows, columns)])
        effect = design.effect(residuals, own, ~own).columns()
        table.iloc[columns] = np.transpose(list(effect.values()))
    return {"own_group": table}
