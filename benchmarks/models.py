"""`ParityClassifier` beside fairlearn and OxonFair: its speed, its memory and its accuracy.

`BENCH_FULL=1` runs the slow `ExponentiatedGradient` on every split.
"""

import os
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from threadpoolctl import threadpool_limits

import hem
from benchmarks import parity_peers as peers
from benchmarks.harness import Figure, best_time, python, sized, versus
from hem.models.parity import ParityWarning
from hem.studies.prediction import evaluation_of

SPLITS = 10
REDUCTIONS = {"Adult": 0, "COMPAS": SPLITS, "German credit": SPLITS, "TED": 2}


def generated(rows: int, columns: int = 30):
    """Return features that betray the group, and a label that depends on them crookedly."""
    rng = np.random.default_rng(0)
    group = rng.random(rows) < 0.4
    X = rng.normal(size=(rows, columns))
    X[:, :3] += group[:, None]
    return X, rng.random(rows) < expit(X[:, 0] + X[:, 1] * X[:, 3] + np.abs(X[:, 4]) - 1.5), group


def thresholds(rows: int, groups: int) -> Iterator[Figure]:
    """Each library gets a fitted model that costs nothing, and is timed for its whole fit."""
    rng = np.random.default_rng(0)
    cells = rng.integers(groups, size=rows)
    chances = expit(rng.normal(0, 1.5, rows) + 2 * cells / groups - 1.5)
    scores, y = np.column_stack([1 - chances, chances]), (rng.random(rows) < chances) * 1
    model = hem.ParityClassifier(estimator=FrozenEstimator(peers.Given()), use_attributes=True)
    seconds = best_time(partial(model.fit, chances[:, None], y, sensitive_features=cells), 7)
    name, size = "`ParityClassifier.fit` on a fitted model", f"{rows:,} rows, {groups} groups"
    theirs = best_time(partial(peers.threshold_optimizer, scores, y, cells), 1)
    yield versus(name, size, seconds, "fairlearn's `ThresholdOptimizer`", theirs, at_least=2)
    if groups == 2:
        theirs = best_time(partial(peers.oxon_fair, scores, y, cells), 7)
        yield versus(name, size, seconds, "OxonFair", theirs, at_least=2)
    else:
        result = "not run: for 12 groups, OxonFair's grid of thresholds takes gigabytes"
        yield Figure(name, size, seconds, baseline="OxonFair", result=result)


def large(rows: int) -> Figure:
    code = "hem.ParityClassifier().fit(X, y, sensitive_features=group)"
    setup = f"import hem; from benchmarks.models import generated; X, y, group = generated({rows})"
    seconds, peak = python(f"{setup}; {code}")
    name, size = "`ParityClassifier.fit`, defaults, whole process", f"{rows:,} rows × 30"
    return Figure(name, size, seconds, peak_mb=peak, target="within 4 GB", met=peak < 4000)


def against_reduction(name: str) -> Iterator[Figure]:
    """All fit with one thread of BLAS, with which a logistic regression is many times faster."""
    table = peers.load(name)
    train = peers.split_of(table, 0)[0]
    train = train[: max(sized(len(train)), 600)]
    X, y, sides = table.prepared[train], table.y[train, 0], table.sides[train, 0]
    theirs = best_time(partial(peers.exponentiated_gradient, table.base, X, y, sides), 1)
    size = f"{name}, {len(X):,} × {X.shape[1]}"
    baseline = f"fairlearn's `ExponentiatedGradient` on `{type(table.base).__name__}`"
    for kind, model, given, target in [
        ("on the same model", hem.ParityClassifier(estimator=table.base), X, 5),
        ("with its defaults", hem.ParityClassifier(), table.X[train], None),
    ]:
        seconds = best_time(partial(model.fit, given, y, sensitive_features=sides), 1)
        feature = f"`ParityClassifier.fit` {kind}, without the attribute"
        yield versus(feature, size, seconds, baseline, theirs, at_least=target)


def plain_ted(repeats: int) -> Figure:
    table, evaluation = peers.load("TED"), evaluation_of(hem.load_cohort("ted"), repeats, 0)

    def model(split):
        train, test = split.train, split.test
        fitted = hem.ParityClassifier(use_attributes=True)
        fitted.fit(table.X[train], table.y[train], sensitive_features=table.sides[train])
        return {0: fitted.decision_function(table.X[test], sensitive_features=table.sides[test])}

    found = evaluation.summary(evaluation.predict(model)[0])
    gap = max(found["spd_gender"], found["spd_race"])
    return Figure(
        "`ParityClassifier`'s defaults with the attributes",
        f"TED as a plain matrix, {5 * repeats} folds",
        result=f"accuracy {found['accuracy']:.3f}, larger pooled SPD {gap:.3f}",
        target="0.73 or more, at 0.025 or less",
        met=bool(found["accuracy"] >= 0.73 and gap <= 0.025),
    )


def run() -> Iterator[Figure]:
    warnings.simplefilter("ignore", ParityWarning)
    for rows in (30_000, 300_000):
        for groups in (2, 12):
            yield from thresholds(sized(rows) * (5 if sized(rows) < 1000 else 1), groups)
    for rows in (100_000, 1_000_000):
        yield large(sized(rows))
    if not Path(os.environ.get("HEM_DATA_DIR", ""), "tabular").is_dir():
        yield Figure("The real tables", "", result="not measured: HEM_DATA_DIR has no tabular/")
        return
    for name in peers.NAMES[:3]:
        with threadpool_limits(1, user_api="blas"):
            yield from against_reduction(name)
    if os.environ.get("BENCH_SMOKE"):
        yield plain_ted(1)
        yield from peers.comparison({"German credit": 0}, range(2))
        return
    yield plain_ted(2)
    reductions = dict.fromkeys(peers.NAMES, SPLITS) if os.environ.get("BENCH_FULL") else REDUCTIONS
    yield from peers.comparison(reductions, range(SPLITS))
