"""The one evaluation that every model gets: repeated cross-validation, grouped by speaker."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.stats import rankdata

from hem.errors import InputError
from hem.groups import MIN_GROUP, indicator
from hem.models.base import speaker_codes
from hem.ratings.parity import cv_prob, noise_floor, spd

Name = TypeVar("Name")

RESAMPLES = 1000


class Split(NamedTuple):
    """The rows of one fold, and a seed for whatever is random in it."""

    train: NDArray[np.intp]
    test: NDArray[np.intp]
    seed: int


def _deal(speakers: NDArray, strata: NDArray, folds: int, rng: np.random.Generator) -> NDArray:
    """Deal speakers out like cards, one group after another, so that every fold has its share."""
    first_talks = np.unique(speakers, return_index=True)[1]
    order = np.lexsort((rng.random(len(first_talks)), strata[first_talks]))
    return (np.argsort(order) % folds)[speakers]


def _auc(truth: NDArray, scores: NDArray) -> NDArray:
    """Return, for each column, the chance that a true 1 scores above a true 0. Ties count half."""
    ones = truth.sum(axis=0)
    wins = (rankdata(scores, axis=0) * truth).sum(axis=0) - ones * (ones + 1) / 2
    return wins / (ones * (len(truth) - ones))


def _gap_among(values: NDArray, among: NDArray, inside: NDArray) -> NDArray:
    """Return each column's SPD over the rows that its column of `among` selects."""
    own, rest = ((values & among)[s].sum(axis=0) / among[s].sum(axis=0) for s in (inside, ~inside))
    return np.abs(own - rest)


def _bootstrap(number: int, seed: int | list[int]) -> NDArray:
    """Return how often each of `number` things is drawn: once each, then in each resample."""
    draws = np.random.default_rng(seed).multinomial(number, np.full(number, 1 / number), RESAMPLES)
    return np.vstack([np.ones(number), draws], dtype=np.float32)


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
            rows = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n_folds)]
            self.splits.append([Split(*both, int(rng.integers(2**31))) for both in rows])

    def predict(self, models: Callable[[Split], Mapping[Name, NDArray]]) -> dict[Name, NDArray]:
        """Return each model's out-of-fold scores, shaped (repeats, talks, labels).

        `models` fits on a split's training rows, and returns scores for its test rows by name.
        """
        runs = []
        for splits in self.splits:
            folds = [models(split) for split in splits]
            order = np.argsort(np.concatenate([split.test for split in splits]))
            runs.append(
                {name: np.concatenate([f[name] for f in folds])[order] for name in folds[0]}
            )
        shape = (-1, *self.truth.shape)
        return {name: np.stack([run[name] for run in runs]).reshape(shape) for name in runs[0]}

    def measures(self, scores: NDArray) -> pd.DataFrame:
        """Return the measures that the manual lists, for each repeat and label."""
        tables = [self._measure(*run) for run in zip(scores, self.splits, strict=True)]
        return pd.concat(dict(enumerate(tables)), names=["repeat", "label"])

    def summary(self, scores: NDArray) -> pd.Series:
        """Return the means of `measures`, with 95% intervals for accuracy and pooled SPD.

        The intervals resample speakers, with the predictions fixed. A plain bootstrap of SPD
        fails near 0, so its interval is the estimate ± the 95th percentile of the mean size of
        the signed gaps' errors, which bounds the error of the mean SPD.
        """
        means = self._with_intervals(self.measures(scores).mean().to_frame().T, scores, (1, 2))
        accuracies = self._means((scores > 0) == self.truth)[1:].mean(axis=(1, 2))
        low, high = np.quantile(accuracies, [0.025, 0.975])
        return means.assign(accuracy_low=low, accuracy_high=high).iloc[0].rename(None)

    def by_label(self, scores: NDArray) -> pd.DataFrame:
        """Return each label's measures as means over repeats, with intervals for pooled SPD."""
        means = self.measures(scores).groupby("label", sort=False).mean()
        return self._with_intervals(means, scores, 1)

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
        found = {"accuracy": self._means((scores > 0) == self.truth)}
        found |= {name: np.abs(gaps) for name, gaps in self._gaps(scores).items()}
        found["cv_prob"] = self._variation(scores > 0)
        drawn = _bootstrap(len(scores), [self.random_state, 1])
        for name, values in found.items():
            by_repeat = np.ma.masked_invalid(values).mean(axis=2).filled(np.nan)
            found[name] = (by_repeat * drawn).mean(axis=1)
        table = pd.DataFrame(found)
        return table.assign(spd=table.filter(regex="^spd_").mean(axis=1))

    def _with_intervals(self, means: pd.DataFrame, scores: NDArray, axis: Any) -> pd.DataFrame:
        for name, gaps in self._gaps(scores).items():
            reach = pd.DataFrame(np.abs(gaps[1:] - gaps[0]).mean(axis)).quantile(0.95).to_numpy()
            means[f"{name}_low"] = (means[name] - reach).clip(lower=0)
            means[f"{name}_high"] = (means[name] + reach).clip(upper=1)
        return means

    def _gaps(self, scores: NDArray) -> dict[str, NDArray]:
        rates = partial(self._means, scores > 0)
        return {f"spd_{name}": rates(rows) - rates(~rows) for name, rows in self.in_group.items()}

    @np.errstate(invalid="ignore", divide="ignore")
    def _variation(self, predicted: NDArray) -> NDArray:
        """Return CV_prob, a group at a time. A resample may miss a small group."""
        count, total, squares = np.zeros((3, RESAMPLES + 1, *predicted.shape[::2]))
        for group in np.unique(self.groups[self._in_large_group]):
            rates = self._means(predicted, self.groups == group)
            count += ~np.isnan(rates)
            total += np.nan_to_num(rates)
            squares += np.nan_to_num(rates) ** 2
        variance = (squares - total**2 / count).clip(min=0) / (count - 1)
        return np.where(count > 1, np.sqrt(variance) * count / total, np.nan)

    @cached_property
    def _draws(self) -> NDArray:
        return _bootstrap(self.speakers.max() + 1, self.random_state).T.copy()

    @np.errstate(invalid="ignore")
    def _means(self, flags: NDArray, rows: NDArray | slice = slice(None)) -> NDArray:
        """Return the rates among these rows, shaped (the sample and resamples, repeats, labels)."""
        people, owner = np.unique(self.speakers[rows], return_inverse=True)
        totals = indicator(owner) @ np.column_stack([*flags[:, rows], np.ones(len(owner))])
        sums = (totals.T.astype(np.float32) @ self._draws[people]).astype(
            float
        )  # Exact, as counts.
        return (sums[:-1] / sums[-1]).T.reshape(-1, *flags.shape[::2])

    @np.errstate(invalid="ignore")
    def _measure(self, scores: NDArray, splits: list[Split]) -> pd.DataFrame:
        predicted, truth = scores > 0, self.truth
        rate, large = predicted.mean(axis=0), self._in_large_group
        variation = partial(cv_prob, predicted[large], groups=self.groups[large])
        table = {
            "accuracy": (predicted == truth).mean(axis=0),
            "auc": np.nan if scores.dtype == bool else _auc(truth, scores),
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
