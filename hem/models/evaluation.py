"""The one evaluation that every model gets: repeated cross-validation, grouped by speaker."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.stats import rankdata

from hem.errors import InputError
from hem.groups import MIN_GROUP
from hem.models.base import speaker_codes
from hem.ratings.parity import cv_prob, noise_floor, spd

Name = TypeVar("Name")

RESAMPLES = 1000


@dataclass(frozen=True)
class Split:
    """The rows of one fold, and a seed for whatever is random in it."""

    train: NDArray[np.intp]
    test: NDArray[np.intp]
    seed: int


def _deal(speakers: NDArray, strata: NDArray, folds: int, rng: np.random.Generator) -> NDArray:
    """Deal speakers out like cards, one group after another, so that every fold has its share."""
    first_talks = np.unique(speakers, return_index=True)[1]
    order = np.lexsort((rng.random(len(first_talks)), strata[first_talks]))
    return (np.argsort(order) % folds)[speakers]


def auc(truth: NDArray, scores: NDArray) -> NDArray:
    """Return, for each column, the chance that a true 1 scores above a true 0. Ties count half.

    Examples
    --------
    >>> float(auc(np.array([0, 0, 1, 1]), np.array([0.1, 0.6, 0.5, 0.9])))
    0.75
    """
    ones = truth.sum(axis=0)
    wins = (rankdata(scores, axis=0) * truth).sum(axis=0) - ones * (ones + 1) / 2
    with np.errstate(invalid="ignore"):
        return wins / (ones * (len(truth) - ones))


def _gap_among(values: NDArray, among: NDArray, inside: NDArray) -> NDArray:
    """Return each column's SPD over the rows that its column of `among` selects."""
    columns = zip(values.T, among.T, strict=True)
    return np.array([spd(column[rows], in_group=inside[rows]) for column, rows in columns])


def _around(name: str, gap: Any, reach: Any) -> dict[str, Any]:
    return {f"{name}_low": np.maximum(gap - reach, 0), f"{name}_high": np.minimum(gap + reach, 1)}


def _bootstrap(number: int, seed: int | list[int]) -> NDArray:
    """Return how often each of `number` things is drawn: once each, then in each resample."""
    draws = np.random.default_rng(seed).multinomial(number, np.full(number, 1 / number), RESAMPLES)
    return np.vstack([np.ones(number), draws])


def _mean(values: NDArray, axis: int) -> NDArray:
    """Return the mean of what is defined, without NumPy's warning where nothing is."""
    return np.ma.masked_invalid(values).mean(axis=axis).filled(np.nan)


class Evaluation:
    """Fixed folds, and the measures of any model's predictions on them.

    A model gives a score for each talk and label, and predicts 1 where it is above 0. A model
    that has only decisions gives them as booleans, and gets no AUC.

    Parameters
    ----------
    labels : frame of shape (talks, labels)
    in_group : frame of shape (talks, attributes)
        Whether each talk is in the attribute's reference group. SPD compares it with the rest.
    speakers : array of shape (talks,), optional
        A speaker's talks share a fold, and are resampled together.
    groups : array of shape (talks,), optional
        The groups that CV_prob compares. By default, the combinations of `in_group`.
    repeats, n_folds, random_state
        More repeats add splits, and leave the earlier ones as they were.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 1))
    >>> evaluation = Evaluation(X > 0, in_group=pd.DataFrame({"age": np.arange(200) < 80}))
    >>> scores = evaluation.predict(lambda split: {"oracle": X[split.test]})
    >>> evaluation.summary(scores["oracle"])[["accuracy", "auc", "odds_age"]].tolist()
    [1.0, 1.0, 0.0]
    """

    def __init__(
        self,
        labels: Any,
        *,
        in_group: Any,
        speakers: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        repeats: int = 1,
        n_folds: int = 5,
        random_state: int = 0,
    ) -> None:
        labels, in_group = pd.DataFrame(labels), pd.DataFrame(in_group)
        if not all(frame.isin([0, 1, False, True]).all(axis=None) for frame in (labels, in_group)):
            raise InputError("labels and in_group must hold only 0 and 1, or False and True.")
        self.names = list(labels)
        self.truth = labels.to_numpy(dtype=bool)
        self.in_group = {name: column.to_numpy(dtype=bool) for name, column in in_group.items()}
        self.sides = in_group.to_numpy(dtype=int)
        self.speakers = speaker_codes(np.arange(len(labels)) if speakers is None else speakers)
        strata = np.unique(self.sides, axis=0, return_inverse=True)[1]
        self.groups = strata if groups is None else speaker_codes(groups)
        if {len(strata), len(self.speakers), len(self.groups)} != {len(labels)}:
            raise InputError("labels, in_group, speakers and groups must be equally long.")
        if self.speakers.max() + 1 < n_folds:
            raise InputError(f"{n_folds} folds need at least {n_folds} different speakers.")
        people = pd.Series(self.speakers).groupby(self.groups).transform("nunique")
        self._in_large_group = people.to_numpy() >= MIN_GROUP
        self.random_state = random_state
        self.splits: list[list[Split]] = []
        for repeat in range(repeats):
            rng = np.random.default_rng([random_state, repeat])
            fold = _deal(self.speakers, strata, n_folds, rng)
            self.splits.append(
                [
                    Split(np.flatnonzero(fold != k), np.flatnonzero(fold == k), int(seed))
                    for k, seed in enumerate(rng.integers(2**31, size=n_folds))
                ]
            )

    def predict(self, models: Callable[[Split], Mapping[Name, NDArray]]) -> dict[Name, NDArray]:
        """Return each model's out-of-fold scores, shaped (repeats, talks, labels).

        `models` fits on a split's training rows, and returns scores for its test rows by name.
        A model that some split leaves out is dropped.
        """
        results = [[models(split) for split in splits] for splits in self.splits]
        names = [n for n in results[0][0] if all(n in fold for run in results for fold in run)]
        orders = [np.argsort(np.concatenate([s.test for s in splits])) for splits in self.splits]
        return {
            name: np.stack(
                [
                    np.concatenate([fold[name] for fold in run])[order].reshape(self.truth.shape)
                    for run, order in zip(results, orders, strict=True)
                ]
            )
            for name in names
        }

    def measures(self, scores: NDArray) -> pd.DataFrame:
        """Return the measures for each repeat and label.

        The columns are `accuracy`, `auc`, `cv_prob` (over groups of five or more people),
        `cv_prob_corrected`, and for each attribute A:

        - `spd_A` and `floor_A`: SPD of the pooled predictions, and its noise floor;
        - `fold_spd_A` and `fold_floor_A`: the same within a fold, as a mean over folds;
        - `odds_A`: the larger of the gaps in true and in false positive rate (equalised odds);
        - `precision_A`: the gap in the share of predicted 1s that are right.
        """
        tables = [self._measure(*run) for run in zip(scores, self.splits, strict=True)]
        return pd.concat(dict(enumerate(tables)), names=["repeat", "label"])

    def summary(self, scores: NDArray) -> pd.Series:
        """Return the means of `measures`, with 95% intervals for accuracy and pooled SPD.

        The intervals resample speakers, with the predictions fixed. A plain bootstrap of SPD
        fails near 0, so its interval is the estimate ± the 95th percentile of the mean size of
        the signed gaps' errors, which bounds the error of the mean SPD.
        """
        means = self.measures(scores).mean().to_dict()
        predicted = scores > 0
        right = (predicted == self.truth).mean(axis=(0, 2))
        accuracies = self._means(right[:, None], np.ones(len(right), dtype=bool))[1:]
        means["accuracy_low"], means["accuracy_high"] = np.quantile(accuracies, [0.025, 0.975])
        for name in self.in_group:
            reach = pd.Series(self._gap_errors(predicted, name).mean(axis=1)).quantile(0.95)
            means |= _around(f"spd_{name}", means[f"spd_{name}"], reach)
        return pd.Series(means)

    def by_label(self, scores: NDArray) -> pd.DataFrame:
        """Return each label's measures as means over repeats, with intervals for pooled SPD."""
        means = self.measures(scores).groupby("label", sort=False).mean()
        for name in self.in_group:
            reach = pd.DataFrame(self._gap_errors(scores > 0, name)).quantile(0.95).to_numpy()
            means = means.assign(**_around(f"spd_{name}", means[f"spd_{name}"], reach))
        return means

    def difference(self, scores: NDArray, baseline: NDArray) -> pd.DataFrame:
        """Return one model's measures minus another's, with paired 95% intervals.

        It has a row for each measure of `resampled`, with `difference`, `low` and `high`.
        """
        return self.intervals(self.resampled(scores) - self.resampled(baseline))

    def intervals(self, differences: pd.DataFrame) -> pd.DataFrame:
        """Return what `difference` does, given one result of `resampled` minus another.

        An interval reaches at least as far as one more person could move the measure. Otherwise
        two models that happen to agree on a few people would seem to agree on everyone.
        """
        sides = {
            f"spd_{name}": min(len(np.unique(self.speakers[side])) for side in (inside, ~inside))
            for name, inside in self.in_group.items()
        }
        step = 1 / (pd.Series(sides | {"accuracy": self.speakers.max() + 1}) + 1)
        step["spd"] = step[list(sides)].mean()
        step["cv_prob"] = 2 * step["spd"]  # It divides rates by their mean, of about one half.
        # A resample's noise inflates SPD and CV_prob, so plain percentiles would lean to one side.
        found, errors = differences.iloc[0], (differences.iloc[1:] - differences.iloc[0]).abs()
        reach = np.maximum(errors.quantile(0.95), step[differences.columns])
        ends = {"difference": found, "low": found - reach, "high": found + reach}
        return pd.DataFrame(ends).rename_axis("measure")

    def resampled(self, scores: NDArray) -> pd.DataFrame:
        """Return `accuracy`, each `spd_A`, their mean `spd` and `cv_prob`, as means over labels.

        Row 0 is the sample itself. Each other row draws the people again, and the repeats too, so
        it varies with who was sampled and with the luck of training. Every model gets the same
        draws, which makes the difference of two results a paired bootstrap.
        """
        predicted, repeats = np.hstack(list(scores > 0)), len(scores)
        right = predicted == np.tile(self.truth, repeats)
        found = {"accuracy": self._means(right, np.ones(len(right), dtype=bool))}
        for name, inside in self.in_group.items():
            gaps = self._means(predicted, inside) - self._means(predicted, ~inside)
            found[f"spd_{name}"] = np.abs(gaps)
        found["cv_prob"] = self._variation(predicted)
        shares = _bootstrap(repeats, [self.random_state, 1]) / repeats
        by_repeat = {k: _mean(v.reshape(len(v), repeats, -1), axis=2) for k, v in found.items()}
        table = pd.DataFrame({k: (v * shares).sum(axis=1) for k, v in by_repeat.items()})
        return table.assign(spd=table.filter(regex="^spd_").mean(axis=1))

    def _variation(self, predicted: NDArray) -> NDArray:
        """Return each column's CV_prob in each resample. A resample may miss a small group."""
        groups = np.unique(self.groups[self._in_large_group])
        count, total, squares = np.zeros((3, len(self._draws), predicted.shape[1]))
        for group in groups:
            rates = self._means(predicted, self.groups == group)
            count += ~np.isnan(rates)
            total += np.nan_to_num(rates)
            squares += np.nan_to_num(rates) ** 2
        with np.errstate(invalid="ignore", divide="ignore"):
            variance = (squares - total**2 / count).clip(min=0) / (count - 1)
            return np.where(count > 1, np.sqrt(variance) * count / total, np.nan)

    def _gap_errors(self, predicted: NDArray, attribute: str) -> NDArray:
        """Return how far each resample moves each label's signed gap, as a mean over repeats."""
        columns, inside = np.hstack(list(predicted)), self.in_group[attribute]
        gaps = self._means(columns, inside) - self._means(columns, ~inside)
        return np.abs(gaps[1:] - gaps[0]).reshape(RESAMPLES, len(predicted), -1).mean(axis=1)

    @cached_property
    def _draws(self) -> NDArray:
        return _bootstrap(self.speakers.max() + 1, self.random_state)

    def _means(self, values: NDArray, rows: NDArray) -> NDArray:
        """Return the columns' means over these rows, in the sample and then in each resample."""
        people, owner = np.unique(self.speakers[rows], return_inverse=True)
        owns = sparse.csr_array(
            (np.ones(len(owner)), (owner, np.flatnonzero(rows))), shape=(len(people), len(rows))
        )
        draws = self._draws[:, people]
        with np.errstate(invalid="ignore"):
            return draws @ (owns @ values) / (draws @ owns.sum(axis=1))[:, None]

    def _measure(self, scores: NDArray, splits: list[Split]) -> pd.DataFrame:
        predicted, truth = scores > 0, self.truth
        rate, large = predicted.mean(axis=0), self._in_large_group
        variation = partial(cv_prob, predicted[large], groups=self.groups[large])
        table = {
            "accuracy": (predicted == truth).mean(axis=0),
            "auc": np.nan if scores.dtype == bool else auc(truth, scores),
            "cv_prob": variation() if large.any() else np.nan,
            "cv_prob_corrected": variation(corrected=True) if large.any() else np.nan,
        }
        for name, inside in self.in_group.items():
            gaps = [spd(predicted[s.test], in_group=inside[s.test]) for s in splits]
            floors = [noise_floor(in_group=inside[s.test], rate=rate) for s in splits]
            table |= {
                f"spd_{name}": spd(predicted, in_group=inside),
                f"floor_{name}": noise_floor(in_group=inside, rate=rate),
                f"fold_spd_{name}": pd.DataFrame(gaps).mean().to_numpy(),
                f"fold_floor_{name}": pd.DataFrame(floors).mean().to_numpy(),
                f"odds_{name}": np.maximum(
                    _gap_among(predicted, truth, inside), _gap_among(predicted, ~truth, inside)
                ),
                f"precision_{name}": _gap_among(truth, predicted, inside),
            }
        return pd.DataFrame(table, index=self.names)
