"""The one evaluation that every model gets: repeated cross-validation, grouped by speaker."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.stats import rankdata

from hem.errors import InputError
from hem.groups import MIN_GROUP, indicator, person_codes
from hem.models.base import deal_folds
from hem.ratings.parity import cv_prob, noise_floor

FOLDS, RESAMPLES = 5, 1000


class Split(NamedTuple):
    """The rows of one fold, and a seed for whatever is random in it."""

    train: NDArray[np.intp]
    test: NDArray[np.intp]
    seed: int


def _gap(values: NDArray, inside: NDArray, among: Any = True) -> NDArray:
    """Return each column's mean inside minus its mean outside, among some of the rows."""
    own, rest = ((values * s).sum(0) / s.sum(0) for s in (among & inside, among & ~inside))
    return own - rest


def _bootstrap(number: int, seed: int | list[int]) -> NDArray:
    """Return how often each of `number` things is drawn: once each, then in each resample."""
    draws = np.random.default_rng(seed).multinomial(number, np.full(number, 1 / number), RESAMPLES)
    return np.vstack([np.ones(number), draws], dtype=np.float32)


class Evaluation:
    """Fixed folds, and the measures of any model's scores on them. A score above 0 predicts 1.

    `labels` has a column for each label, and `in_group` one for each attribute: whether a talk is
    in the group that SPD compares with the rest. The talks of each of the `speakers` stay together.
    CV_prob compares `groups`, by default the combinations of `in_group`. More `repeats` add splits,
    and leave the earlier ones as they were.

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
        random_state: int = 0,
    ) -> None:
        labels, in_group = pd.DataFrame(labels), pd.DataFrame(in_group)
        if not all(frame.isin([0, 1, False, True]).all(axis=None) for frame in (labels, in_group)):
            raise InputError("labels and in_group must hold only 0 and 1, or False and True.")
        self.names, self.truth = list(labels), labels.to_numpy(dtype=bool)
        self.in_group = {name: column.to_numpy(dtype=bool) for name, column in in_group.items()}
        self.sides, self.random_state = in_group.to_numpy(dtype=int), random_state
        speakers = pd.Series(np.arange(len(labels)) if speakers is None else speakers)
        self.speakers = pd.factorize(person_codes(speakers)[0])[0]
        strata = np.unique(self.sides, axis=0, return_inverse=True)[1]
        self.groups = strata if groups is None else person_codes(pd.Series(groups))[0]
        if {len(strata), len(self.speakers), len(self.groups)} != {len(labels)}:
            raise InputError("labels, in_group, speakers and groups must be equally long.")
        if self.speakers.max() + 1 < FOLDS:
            raise InputError(f"{FOLDS} folds need at least {FOLDS} different speakers.")
        people = pd.Series(self.speakers).groupby(self.groups).transform("nunique")
        self._in_large_group = people.to_numpy() >= MIN_GROUP
        self.splits: list[list[Split]] = []
        for repeat in range(repeats):
            rng = np.random.default_rng([random_state, repeat])
            fold = deal_folds(self.speakers, strata[:, None], FOLDS, rng)
            rows = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(FOLDS)]
            self.splits.append([Split(*both, int(rng.integers(2**31))) for both in rows])

    def predict(self, models: Callable[[Split], Mapping[Any, NDArray]]) -> dict[Any, NDArray]:
        """Return each model's out-of-fold scores, shaped (repeats, talks, labels).

        `models` fits on a split's training rows, and returns scores for its test rows by name.
        """
        folds = [models(split) for splits in self.splits for split in splits]
        tested = np.concatenate([split.test for splits in self.splits for split in splits])
        places = np.argsort(tested, kind="stable").reshape(len(self.truth), -1).T
        shape = (len(self.splits), *self.truth.shape)
        return {k: np.concatenate([f[k] for f in folds])[places].reshape(shape) for k in folds[0]}

    def measures(self, scores: NDArray) -> pd.DataFrame:
        """Return the measures that the manual lists, for each repeat and label."""
        tables = [self._measure(*run) for run in zip(scores, self.splits, strict=True)]
        return pd.concat(dict(enumerate(tables)), names=["repeat", "label"])

    def summary(self, scores: NDArray) -> pd.Series:
        """Return the means of `measures`, with 95% intervals for accuracy and pooled SPD."""
        means = self.measures(scores).mean().to_frame().T
        return self._with_intervals(means, scores, over=(1, 2)).iloc[0].rename(None)

    def by_label(self, scores: NDArray) -> pd.DataFrame:
        """Return what `summary` does, for each label."""
        means = self.measures(scores).groupby("label", sort=False).mean()
        return self._with_intervals(means, scores, over=1)

    def difference(self, scores: NDArray, baseline: NDArray) -> pd.DataFrame:
        """Return each `difference` in the measures of `resampled`, with a paired 95% interval."""
        return self.intervals(self.resampled(scores) - self.resampled(baseline))

    def resampled(self, scores: NDArray) -> pd.DataFrame:
        """Return `accuracy`, each `spd_A`, their mean `spd` and `cv_prob`, as means over labels.

        Row 0 is the sample itself. Each other row draws the people and the repeats again, in the
        same way for every model.
        """
        repeats, table = _bootstrap(len(scores), [self.random_state, 1]), pd.DataFrame()
        for name, drawn in (self._signed(scores) | {"cv_prob": self._variation(scores)}).items():
            by_repeat = np.ma.masked_invalid(np.abs(drawn)).mean(axis=2).filled(np.nan)
            table[name] = (by_repeat * repeats).mean(axis=1)
        return table.assign(spd=table.filter(regex="^spd_").mean(axis=1))

    def intervals(self, differences: pd.DataFrame) -> pd.DataFrame:
        """Return what `difference` does, given one result of `resampled` minus another."""
        # Models that happen to agree on a few people must not seem to agree on everyone. So an
        # interval reaches at least as far as one more person could move the measure.
        step = pd.Series({"accuracy": 1 / (self.speakers.max() + 2)})
        for name, inside in self.in_group.items():
            fewest = min(len(np.unique(self.speakers[side])) for side in (inside, ~inside))
            step[f"spd_{name}"] = 1 / (fewest + 1)
        step["spd"] = step.drop("accuracy").mean()
        step["cv_prob"] = 2 * step["spd"]  # It divides rates by their mean, of about one half.
        # A resample's noise inflates SPD and CV_prob, so plain percentiles would lean to one side.
        found = differences.iloc[0]
        reach = np.maximum((differences.iloc[1:] - found).abs().quantile(0.95), step[found.index])
        ends = {"difference": found, "low": found - reach, "high": found + reach}
        return pd.DataFrame(ends).rename_axis("measure")

    def _with_intervals(self, means: pd.DataFrame, scores: NDArray, over: Any) -> pd.DataFrame:
        for name, drawn in self._signed(scores).items():
            if name == "accuracy":
                low, high = np.quantile(drawn[1:].mean(over), [0.025, 0.975], axis=0)
            else:  # A plain bootstrap of SPD fails near 0. The signed gaps' errors bound its error.
                reach = pd.DataFrame(np.abs(drawn[1:] - drawn[0]).mean(over)).quantile(0.95)
                low, high = means[name] - reach.to_numpy(), means[name] + reach.to_numpy()
            means[f"{name}_low"], means[f"{name}_high"] = np.clip(low, 0, 1), np.clip(high, 0, 1)
        return means

    @cached_property
    def _draws(self) -> NDArray:
        return _bootstrap(self.speakers.max() + 1, self.random_state).T.copy()

    @np.errstate(invalid="ignore")
    def _rates(self, flags: NDArray, rows: NDArray | slice = slice(None)) -> NDArray:
        """Return the rates among these rows, shaped (the sample and resamples, repeats, labels)."""
        people, owner = np.unique(self.speakers[rows], return_inverse=True)
        totals = indicator(owner) @ np.column_stack([*flags[:, rows], np.ones(len(owner))])
        counts = (totals.T.astype(np.float32) @ self._draws[people]).astype(float)
        return (counts[:-1] / counts[-1]).T.reshape(-1, len(flags), len(self.names))

    def _signed(self, scores: NDArray) -> dict[str, NDArray]:
        """Return the accuracy and each attribute's signed gap, shaped as `_rates`."""
        predicted = scores > 0
        found = {"accuracy": self._rates(predicted == self.truth)}
        for name, inside in self.in_group.items():
            found[f"spd_{name}"] = self._rates(predicted, inside) - self._rates(predicted, ~inside)
        return found

    @np.errstate(invalid="ignore", divide="ignore")
    def _variation(self, scores: NDArray) -> NDArray:
        """Return CV_prob, shaped as `_rates`. Groups may be thousands, so only sums are kept."""
        predicted = scores > 0
        count, total, squares = np.zeros((3, RESAMPLES + 1, len(scores), len(self.names)))
        for group in np.unique(self.groups[self._in_large_group]):
            rates = self._rates(predicted, self.groups == group)
            count += ~np.isnan(rates)  # A resample may miss a small group.
            total += np.nan_to_num(rates)
            squares += np.nan_to_num(rates) ** 2
        variance = (squares - total**2 / count).clip(min=0) / (count - 1)
        return np.sqrt(variance) * count / total

    @np.errstate(invalid="ignore")
    def _measure(self, scores: NDArray, splits: list[Split]) -> pd.DataFrame:
        predicted, truth = scores > 0, self.truth
        rate, large = predicted.mean(axis=0), self._in_large_group
        variation = partial(cv_prob, predicted[large], groups=self.groups[large])
        auc = 0.5 + _gap(rankdata(scores, axis=0), truth) / len(truth)  # Mann and Whitney's U.
        table = {
            "accuracy": (predicted == truth).mean(axis=0),
            "auc": np.nan if scores.dtype == bool else auc,
            "cv_prob": variation(),
            "cv_prob_corrected": variation(corrected=True),
        }
        for name, inside in self.in_group.items():
            side = inside[:, None]
            gaps = [abs(_gap(predicted[s.test], side[s.test])) for s in splits]
            floors = [noise_floor(in_group=inside[s.test], rate=rate) for s in splits]
            table |= {
                f"spd_{name}": abs(_gap(predicted, side)),
                f"floor_{name}": noise_floor(in_group=inside, rate=rate),
                f"fold_spd_{name}": pd.DataFrame(gaps).mean().to_numpy(),
                f"fold_floor_{name}": pd.DataFrame(floors).mean().to_numpy(),
                f"odds_{name}": np.abs([_gap(predicted, side, y) for y in (truth, ~truth)]).max(0),
                f"precision_{name}": abs(_gap(truth, side, predicted)),
            }
        return pd.DataFrame(table, index=self.names)
