# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The price of parity
#
# If the aim is equal rates for all groups, a model can aim at that directly. How small a gap can
# it promise on new talks, how much accuracy does it give up, and what else?

# %% tags=["parameters"]
dataset = "simulated"
seed = 0
effort = "quick"
vectors = ""
epsilon = 0.017
strength = 5.0

# %%
import re
import warnings
from dataclasses import replace
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from IPython.display import HTML
from scipy.optimize import minimize_scalar
from scipy.sparse import issparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hem
from hem.models.parity import ParityWarning
from hem.models.thresholds import parity_shift
from hem.plots.theme import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PINK,
    VERMILION,
    WIDTH,
    palette,
    panels,
    short,
)
from hem.reports.page import render
from hem.studies.prediction import LOSSES, evaluation_of, network_scores
from hem.studies.scoring import document_vectors, gesture_eigenvalues
from hem.wording import listing

talks = hem.load_cohort(dataset, random_state=seed, vectors=vectors)

# %% tags=["remove-input"]
from hem.book.chapter import Chapter

chapter = Chapter(
    "frontier",
    talks,
    dataset=dataset,
    seed=seed,
    effort=effort,
    vectors=vectors,
    epsilon=epsilon,
    strength=strength,
)

# %% [markdown]
# ## A model that aims at parity
#
# `ParityClassifier` works in two steps. First it estimates $p(x)$, the probability that a talk with
# the features $x$ has a {term}`label <Label>` of 1. Any classifier can do that step. The default
# is built on *kernel ridge regression*, which predicts a talk from the talks that resemble it.
#
# The second step sets the thresholds. The most accurate rule predicts 1 where $p(x) > 1/2$. The
# most accurate rule that keeps every {term}`gap <Gap>` within a {term}`tolerance <Tolerance>`
# $\tau$ predicts 1 where
#
# $$
# \begin{gathered}
# p(x) - \frac12 > \sum_k \mu_k \, g_k, \\
# g_k = \frac{a_k - \pi_k}{\pi_k (1 - \pi_k)}
# \end{gathered}
# $$
#
# Here $\pi_k$ is the share of group $k$, and $a_k$ is 1 for its members and 0 for everyone else.
# So one side's threshold rises and the other's falls. The prices $\mu_k$ are those that minimise
#
# $$
# \begin{gathered}
# \operatorname{mean} \, \max\Big(p(x) - \frac12 - \sum_k \mu_k g_k, \; 0\Big) \\
# {} + \tau \sum_k |\mu_k|
# \end{gathered}
# $$
#
# over predictions for people whom the regression has not seen. We round off the corner of the
# maximum, so that no single talk settles a threshold.
#
# ## The features
#
# No feature comes from the ratings or the attributes. They come in blocks, such as a transcript's
# word counts or the covariates, and the model learns how much each block should count towards
# resemblance. The folded cell reads whichever blocks this dataset has.

# %% tags=["hide-input"]
BLOCKS = {
    "doc2vec": "doc2vec",
    "gestures": "gesture eigenvalues",
    "views": "views",
    "keywords": "keywords",
    "covariates": "covariates",
    "hem": "HEM",
    "tfidf": "TF-IDF",
    "words": "word counts",
    "marks": "style marks",
}
MARKS = [r"\(laughter", r"\(applause", r"\?", "!", r"\.", ",", '"', r"\d+", "--"]
MARKS += [r"\bi\b", r"\byou\b", r"\bwe\b"]


def as_numbers(table):
    """Return sizes on a log scale, and a 0/1 column for each of a category's commonest values."""
    columns = [table[[]]]
    for _, column in table.items():
        if pd.api.types.is_numeric_dtype(column):
            columns.append(column if (column < 0).any() else np.log1p(column.astype(float)))
        else:
            columns.append(pd.get_dummies(column)[column.value_counts().index[:50]])
    return pd.concat(columns, axis=1)


def counted(texts, **options):
    """Return how often each text has each term, or None if there are no terms."""
    try:
        return CountVectorizer(dtype=np.float32, **options).fit_transform(texts)
    except ValueError:
        return None


def keywords_in(cell):
    return {keyword.strip().casefold() for keyword in cell.split(";")} - {""}


def table_blocks(talks):
    """Return the blocks that come from the table of talks."""
    table = talks.table
    covariates = as_numbers(table[[name for name in talks.covariates if name != "views"]])
    if {"words", "length"} <= set(talks.covariates):
        covariates["pace"] = table["words"] / table["length"].where(table["length"] > 0)
    views = as_numbers(table.filter(["views"]))
    found = {"views": views, "covariates": covariates, "hem": talks.hem}
    if "keywords" in table:
        found["keywords"] = counted(table["keywords"].fillna(""), analyzer=keywords_in)
    return found


def raw_blocks(talks):
    """Return the blocks that come from recordings and transcripts."""
    found = {"gestures": gesture_eigenvalues(talks)}
    texts = {talk: " ".join(lines).casefold() for talk, lines in talks.transcripts().items()}
    if texts:
        found["doc2vec"] = document_vectors(talks)
        found["tfidf"] = found["words"] = counted(texts.get(talk, "") for talk in talks.table.index)
        rates = [
            [len(re.findall(mark, text)) / max(len(text), 1) for mark in MARKS]
            for text in texts.values()
        ]
        found["marks"] = np.sqrt(pd.DataFrame(rates, list(texts)))
    return found


def features_of(talks, raw=True):
    """Return the blocks that these talks have, each with a row for every talk."""
    found = table_blocks(talks) | (raw_blocks(talks) if raw else {})
    features = {}
    for name in BLOCKS:
        block = found.get(name)
        if isinstance(block, pd.DataFrame):
            block = block.reindex(talks.table.index).to_numpy(float)
        if block is not None and block.size:
            features[name] = block
    return features or {"covariates": np.zeros((len(talks), 1))}


features = features_of(talks)
print(f"The blocks here are {listing(BLOCKS[name] for name in features)}.")

# %% [markdown]
# Vocabulary, means, weights and penalties all come from the training talks alone. A talk that lacks
# a block, such as one with no transcript, gets the training talks' mean there.


# %% tags=["hide-input"]
def prepared(name, block, train):
    """Return one block's columns for all talks, with what the training talks alone have set."""
    if issparse(block):
        uses, blank = np.ravel(block[train].sum(axis=0)), block.getnnz(axis=1) == 0
        terms = np.clip((uses > 1).sum(), 1, 2000)
        block = block[:, np.argsort(-uses, kind="stable")[:terms]]
        weighting = TfidfTransformer(sublinear_tf=True, use_idf=name == "tfidf")
        block = weighting.fit(block[train]).transform(block).toarray()
        block[blank] = np.nan
    # Words and vectors share a unit already. Other columns get one, and their outliers are cut.
    unlike = name in ("gestures", "views", "covariates", "hem", "marks")
    steps = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler(with_std=unlike))
    values = steps.fit(block[train]).transform(block)
    return values.clip(-6, 6) if unlike else values


def matrix(features, train):
    """Return the blocks side by side, and each column's block. A few covariates are one each."""
    parts, blocks = [], []
    for name, block in features.items():
        parts.append(prepared(name, block, train))
        width = parts[-1].shape[1]
        if name == "covariates" and width <= 8:
            blocks += [f"{name}: {place + 1}" for place in range(width)]
        else:
            blocks += [name] * width
    return np.hstack(parts, dtype=np.float32), blocks


# %% [markdown]
# Now the model, on all the talks. It also gets the shares behind the labels, whose ranks say more
# than a 0 or a 1, and the speakers, so that it can hold out all of a person's talks together.


# %%
def fit(talks, features, train, **options):
    """Return a model of the training talks, and every talk's features."""
    X, blocks = matrix(features, train)
    model = hem.ParityClassifier(blocks=blocks, scale=False, **options).fit(
        X[train],
        talks.labels.iloc[train],
        sensitive_features=talks.sides.iloc[train],
        shares=talks.shares[talks.studied].iloc[train],
        speakers=talks.table["speaker"].iloc[train],
    )
    return model, X


# A fit warns where it falls short of parity. Its summary says the same, and we measure the gaps.
warnings.simplefilter("ignore", ParityWarning)
everyone = np.arange(len(talks))
blind, _ = fit(talks, features, everyone)
blind.summary()

# %% [markdown]
# ## The thresholds, by hand
#
# Here is the minimum above in plain NumPy, for one attribute and the label on which the
# model would treat its groups most differently.

# %%
attribute, reference = next(iter(talks.attributes.items()))
a = (talks.table[attribute] == reference).to_numpy()
ones = blind.held_out_margins_ > 0
place = np.abs(ones[a].mean(axis=0) - ones[~a].mean(axis=0)).argmax()
label, p = talks.studied[place], blind.held_out_margins_[:, place] + 0.5
g = (a - a.mean()) / (a.mean() * (1 - a.mean()))


def cost(mu, tolerance=0.01, corner=0.01):
    return corner * np.logaddexp(0, (p - 0.5 - mu * g) / corner).mean() + tolerance * abs(mu)


mu = minimize_scalar(cost, bounds=(-1, 1), options={"xatol": 1e-8}).x
assert np.isclose(cost(mu), cost(parity_shift(p - 0.5, g[:, None], 0.01)[0]), rtol=0, atol=1e-6)

before, after = p > 0.5, p - 0.5 > mu * g
print(
    f'For "{label}", the rate of {attribute} "{reference}" minus that of everyone else is '
    f"{before[a].mean() - before[~a].mean():+.3f} with one threshold, and "
    f"{after[a].mean() - after[~a].mean():+.3f} with μ = {mu:+.3f}."
)

# %% alt="Two step curves, one for each side of the attribute, of the share of talks above each probability, with a dashed line at each side's threshold." caption="Each curve is the rate of 1s that a side would get at any threshold. Parity moves the dashed thresholds until they meet their curves at about the same height." tags=["hide-input"]
sides = talks.sides[attribute].to_numpy()
colours = palette(np.unique(sides))
_, ax = plt.subplots(figsize=(WIDTH, 3))
grid = np.linspace(0, 1, 41)
for side, colour in colours.items():
    ax.plot(grid, (p[sides == side, None] > grid).mean(axis=0), color=colour, label=side)
    ax.axvline(0.5 + mu * g[sides == side][0], color=colour, linestyle="--")
ax.set(xlabel="Threshold on the probability", ylabel="Rate of predicted 1s")
ax.legend()

# %% [markdown]
# That rule reads each person's attributes when it decides, which many users may not do. So by
# default $a_k$ is only the *probability* of the group, estimated from $x$. Such a model needs no
# attributes to predict, but it still leans on whatever betrays them. We follow both kinds.
#
# ## Accuracy against parity
#
# Every model gets the same {term}`cross-validation <Cross-validation>`: five folds that keep each
# person's talks together. One fit serves all tolerances, since only the thresholds change.

# %%
BLIND, AWARE = "Ours, without attributes", "Ours, with attributes"
DEFAULT, FREE = "tolerance 0.01", "no constraint"
tolerances = {f"tolerance {t:g}": t for t in (0, 0.01, 0.02, 0.04, 0.07, 0.1)} | {FREE: 1}
repeats = {"quick": 1, "full": 3}[effort]
evaluation = evaluation_of(talks, repeats, seed)


def scores_of(model, X, sides, settings):
    keys = [(kind, setting) for kind in (BLIND, AWARE) for setting in settings]
    wanted = [(tolerances[setting], kind == AWARE) for kind, setting in keys]
    return dict(zip(keys, model.scores_at(X, wanted, sensitive_features=sides), strict=True))


def cross_validate(talks, features, evaluation, settings=(DEFAULT,)):
    def one_fold(split):
        model, X = fit(talks, features, split.train)
        return scores_of(model, X[split.test], talks.sides.iloc[split.test], settings)

    return evaluation.predict(one_fold)


scores = cross_validate(talks, features, evaluation, settings=tolerances)

# %% [markdown] tags=["needs-hem"]
# The paper's network joins them, without the {term}`HEM loss` and with each version of it, at the
# chosen setting and at a strong one. It keeps the paper's inputs, which include the attributes.

# %% tags=["needs-hem"]
scores["Network", "no HEM term"] = network_scores(talks, evaluation, strength=0)
for loss, name in LOSSES.items():
    for e, s in [(float(epsilon), float(strength)), (0.05, 10.0)]:
        scores[f"Network, {name}", f"ε = {e:g}, λ = {s:g}"] = network_scores(
            talks, evaluation, loss=loss, epsilon=e, strength=s
        )

# %% [markdown] tags=["ted"]
# So does fairlearn's `ThresholdOptimizer`, the best-known way to set such thresholds. It gets our
# own scores, reads the attributes, and equalises every combination of groups.

# %% tags=["ted", "hide-input"]
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.base import BaseEstimator


class Given(BaseEstimator):
    """Hands ready-made scores to fairlearn."""

    def fit(self, X, y):
        self.fitted_ = True
        return self

    def predict(self, X):
        return X[:, 0]


def fairlearn_fold(split):
    model, X = fit(talks, features, split.train)
    known, new = model.held_out_margins_, model.scores_at(X[split.test], [(1, False)])[0]
    decisions = [
        ThresholdOptimizer(estimator=Given(), predict_method="predict")
        .fit(known[:, [k]], y.astype(int), sensitive_features=evaluation.sides[split.train])
        .predict(new[:, [k]], sensitive_features=evaluation.sides[split.test], random_state=seed)
        for k, y in enumerate(evaluation.truth[split.train].T)
    ]
    return {("ThresholdOptimizer", "on our scores"): np.column_stack(decisions) > 0}


if dataset == "ted":
    scores |= evaluation.predict(fairlearn_fold)

# %% [markdown]
# {term}`SPD` is the size of the gap between the {term}`reference group <Reference group>` and
# everyone else. *Pooled* SPD takes all folds' predictions together, and SPD *per fold* is the mean
# of each fold's own.


# %%
def summarise(scores, names):
    """Return each model's measures, with the gaps also as means over the attributes."""
    table = pd.DataFrame({key: evaluation.summary(found) for key, found in scores.items()}).T
    for measure in ("spd", "fold_spd", "odds", "precision"):
        table[measure] = table[[f"{measure}_{name}" for name in talks.attributes]].mean(axis=1)
    return table.rename_axis(names)


scores["True labels", ""] = np.stack([evaluation.truth] * repeats)
summary = summarise(scores, ["model", "setting"])
ours = [(AWARE, DEFAULT), (BLIND, DEFAULT), (BLIND, FREE)]
others = [key for key in summary.index if key[0] not in (AWARE, BLIND)]
headings = {"accuracy": "accuracy", "accuracy_low": "low", "accuracy_high": "high"}
headings |= {"spd": "SPD, pooled", "fold_spd": "SPD, per fold"}

# %% caption="Accuracy with its 95% interval, which resamples people, and SPD as a mean over the labels and attributes."
summary.loc[ours + others, list(headings)].rename(columns=headings)

# %% alt="For each attribute, a plot of every model's accuracy against its pooled SPD. Our two models are lines, and the others are points." caption="Up and to the left is better. Our lines run from a tolerance of 0 to no constraint, with 95% intervals. Grey marks the noise floor, which a model that ignores the attribute would get by chance." tags=["hide-input"]
figure, axes = panels(len(talks.attributes), columns=2, height=3.4, sharex=True, sharey=True)
kinds = [AWARE, BLIND, *dict.fromkeys(model for model, _ in others[:-1])]
colours, markers = [BLUE, GREEN, INK, PINK, ORANGE, VERMILION], ["o-", "s-", "P", "x", "+", "^"]
for ax, name in zip(axes, talks.attributes, strict=True):
    ax.axvspan(0, summary.at[(BLIND, FREE), f"floor_{name}"], color=GREY, alpha=0.2, linewidth=0)
    for kind, colour, style in zip(kinds, colours, markers, strict=False):
        rows = summary.xs(kind)
        gaps = rows[f"spd_{name}"]
        ax.plot(gaps, rows["accuracy"], style, color=colour, markersize=5, label=kind)
        if kind in (AWARE, BLIND):
            ax.fill_between(
                gaps, rows["accuracy_low"], rows["accuracy_high"], color=colour, alpha=0.1
            )
    ax.set_title(short(name, 24))
    ax.tick_params(labelbottom=True)
    ax.locator_params(axis="x", nbins=4)
plt.setp(axes, xlabel="Pooled SPD")
plt.setp(axes[::2], ylabel="Accuracy")
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)

# %% [markdown]
# ## The gap to expect on new talks
#
# Neither SPD above is what a user of the model would see. The pooled one reuses the same talks to
# set the thresholds and to measure them, in turn, so luck can cancel. The one per fold adds the luck
# of a small fold. What matters is the gap among very many new talks. Thresholds are fitted to a
# sample, so that gap is the held-out one plus the sample's own error. `expected_gaps_` gives its
# mean size. It is cautious: where the features hold no trace of a group, a model that does not read
# the attributes has no real gap at all, and the held-out one is luck.


# %%
def expected_gaps(talks, models):
    rows = list(talks.attributes.items())
    gaps = {kind: model.expected_gaps_.reindex(rows).mean(axis=1) for kind, model in models.items()}
    return pd.DataFrame(gaps).droplevel("group").T.rename_axis(index="model", columns=None)


aware, _ = fit(talks, features, everyone, use_attributes=True)
free, _ = fit(talks, features, everyone, tolerance=1)
expected = expected_gaps(talks, {AWARE: aware, BLIND: blind, f"Ours, {FREE}": free})

# %% caption="The gap to expect on new talks from a model that is fitted to all of these, as a mean over the labels."
expected

# %% [markdown]
# Can that estimate be believed? On simulated data we can draw as many new talks as we like. In each
# of several simulated worlds, we fit and cross-validate on a few hundred talks, and then apply the
# model to thousands more.


# %%
def one_world(world, known=600, fresh=10_000):
    drawn = hem.simulate_talks(known + fresh, random_state=world)
    male = (drawn.table["gender"] == "male").to_numpy()
    # Real features betray the attributes. Without that there would be no gap to close.
    proxy = male + np.random.default_rng([world, 1]).normal(0, 0.5, len(male))
    drawn = replace(drawn, table=drawn.table.assign(proxy=proxy), covariates=("proxy",))
    sample = drawn.subset(drawn.table.index[:known])
    folds = evaluation_of(sample, 1, world)
    folded = cross_validate(sample, features_of(sample, raw=False), folds)
    inputs, truth = features_of(drawn, raw=False), drawn.labels.to_numpy()[known:]

    for kind in (AWARE, BLIND):
        model, X = fit(drawn, inputs, np.arange(known), use_attributes=kind == AWARE)
        new = model.predict(X[known:], sensitive_features=drawn.sides[known:])
        measured = folds.summary(folded[kind, DEFAULT])
        yield {
            "model": kind,
            "accuracy": measured["accuracy"],
            "fresh_accuracy": (new == truth).mean(),
            "spd": measured["spd_gender"],
            "fold_spd": measured["fold_spd_gender"],
            "expected_spd": expected_gaps(drawn, {kind: model}).at[kind, "gender"],
            "fresh_spd": abs(new[male[known:]].mean(0) - new[~male[known:]].mean(0)).mean(),
        }


seeds = np.random.default_rng(seed).integers(2**31, size={"quick": 2, "full": 12}[effort])
worlds = pd.DataFrame([row for world in seeds for row in one_world(int(world))])
fresh = worlds.groupby("model").mean()

# %% caption="Simulated data, as means over the worlds. A good estimate lies close to the last row."
names = {"accuracy": "accuracy, cross-validated", "fresh_accuracy": "accuracy, on new rows"}
names |= {"spd": "SPD, pooled", "fold_spd": "SPD, per fold", "expected_spd": "SPD, expected"}
fresh.rename(columns=names | {"fresh_spd": "SPD, on new rows"}).T.rename_axis(columns=None)

# %%
errors = worlds[["spd", "fold_spd", "expected_spd"]].sub(worlds["fresh_spd"], axis=0).mean()
print(
    f"Over {len(seeds)} simulated worlds, the gap on new rows is {worlds['fresh_spd'].mean():.3f}. "
    f"Pooled SPD is off by {errors['spd']:+.3f}, SPD per fold by {errors['fold_spd']:+.3f}, and "
    f"the expected gap by {errors['expected_spd']:+.3f}."
)

# %% [markdown]
# One more check. If the ratings are dealt to the talks at random, nothing is left to learn, and
# accuracy above that of always guessing the commoner label would point to a leak.

# %%
ratings = talks.table.filter([*talks.ratings, "total_count"])
dealt = ratings.sample(frac=1, random_state=seed).set_axis(ratings.index)
nonsense = replace(talks, table=talks.table.drop(columns=list(dealt)).join(dealt))
folds = evaluation_of(nonsense, 1, seed)
shuffled = folds.summary(cross_validate(nonsense, features, folds)[AWARE, DEFAULT])
shuffled["chance"] = np.maximum(folds.truth.mean(axis=0), 1 - folds.truth.mean(axis=0)).mean()
print(
    f"With shuffled ratings, accuracy is {shuffled['accuracy']:.1%} ({shuffled['accuracy_low']:.1%} "
    f"to {shuffled['accuracy_high']:.1%}). Guessing gives {shuffled['chance']:.1%}."
)

# %% [markdown]
# ## What the method gains, and what the features gain
#
# A model can be more accurate because of how it learns or because of what it is told. To part the
# two, we add the blocks of features in turn.

# %% [markdown] tags=["needs-transcripts"]
# {term}`doc2vec` sums up a transcript as a list of numbers. *TF-IDF* counts words, with more weight
# on rare ones. *Style marks* are the rates of punctuation, numbers, pronouns and noted reactions.

# %%
PAPER = ("doc2vec", "gestures", "views")
rungs = [PAPER, ("keywords",), ("covariates", "hem"), ("tfidf",), ("words", "marks")]


@cache
def scores_from(names):
    if set(names) == set(features):
        return scores
    chosen = {name: features[name] for name in names} or {"nothing": np.zeros((len(talks), 1))}
    return cross_validate(talks, chosen, evaluation)


ladder, used = {}, ()
for rung in rungs:
    added = tuple(name for name in rung if name in features)
    if added:
        step = ("+ " if used else "") + listing(BLOCKS[name] for name in added)
        used += added
        ladder |= {(step, kind): scores_from(used)[kind, DEFAULT] for kind in (BLIND, AWARE)}
trial = summarise(ladder, ["features", "model"])

# %% caption="Accuracy at the default tolerance, as blocks of features are added."
trial["accuracy"].unstack(sort=False).rename_axis(columns=None)

# %%
weights = blind.block_weights_.groupby(lambda block: block.partition(":")[0]).sum()
heaviest = [f"{BLOCKS[block]} ({share:.0%})" for block, share in weights.nlargest(3).items()]
print(f"The most weight goes to {listing(heaviest, empty='no block: this model has no kernel')}.")

# %% [markdown] tags=["needs-hem"]
# The first step has the paper's own inputs. So what our model gains there over the paper's network
# is due to the method, and what it gains after that is due to the features. The method includes
# learning from the ratings' ranks, where the network sees only the labels. The network reads the
# attributes, so compare it with our model that does too.

# %% caption="Each gain in accuracy, with a paired 95% interval that resamples people." tags=["needs-hem"]
network = scores[f"Network, {LOSSES['paper']}", f"ε = {float(epsilon):g}, λ = {float(strength):g}"]
on_paper = scores_from(tuple(name for name in PAPER if name in features))
steps = {}
for kind in (AWARE, BLIND):
    steps[kind, "method"] = network, on_paper[kind, DEFAULT]
    steps[kind, "features"] = on_paper[kind, DEFAULT], scores[kind, DEFAULT]
gains = {
    key: {
        "from": evaluation.summary(old)["accuracy"],
        "to": evaluation.summary(new)["accuracy"],
        **evaluation.difference(new, old).loc["accuracy"],
    }
    for key, (old, new) in steps.items()
}
gains = pd.DataFrame(gains).T.rename_axis(["model", "source"])
gains

# %% tags=["needs-hem", "remove-input"]
chapter.record_estimates(gains=gains)

# %% [markdown] tags=["ted"]
# No setting is tuned on a test fold, but the method itself was developed on these talks, and that
# flatters it a little.

# %% [markdown]
# ## What else parity costs
#
# Where the labels' own rates differ between groups, equal predicted rates must mean unequal errors.
# The {term}`equalised odds <Equalised odds>` gap is the larger of the gaps in true and in false
# positive rate. The *precision gap* compares how often a predicted 1 is right. Both take the labels
# as the truth. If the ratings are biased, some of these errors are corrections.

# %% alt="For each attribute, three lines over the tolerance: SPD, the equalised odds gap and the precision gap." caption="Three measures of fairness for our model with the attributes. Lowering one need not lower the others." tags=["hide-input"]
figure, axes = panels(len(talks.attributes), columns=2, height=2.8, sharey=True)
ticks = ["off" if t == 1 else f"{t:g}".replace("0.", ".") for t in tolerances.values()]
measures = {"spd": ("SPD", INK, "o-"), "odds": ("equalised odds gap", VERMILION, "s--")}
measures["precision"] = ("precision gap", BLUE, "^:")
for ax, name in zip(axes, talks.attributes, strict=True):
    for measure, (text, colour, style) in measures.items():
        ax.plot(ticks, summary.xs(AWARE)[f"{measure}_{name}"], style, color=colour, label=text)
    ax.set(title=short(name, 24), xlabel="Tolerance")
plt.setp(axes[::2], ylabel="Gap")
axes[0].set_ylim(bottom=0)
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)

# %% [markdown]
# A user who trusts the labels can equalise the errors instead, with `constraint="equalized_odds"`.
#
# Our model was asked to equalise each reference group with everyone else, and nothing more. Smaller
# groups inside "everyone else" can still differ. Here is every group of five people or more, for the
# label that we began with.

# %% alt="For each group, three points with intervals: its true rate, its predicted rate without the constraint, and its predicted rate with it." caption="Each group's rate of 1s, with 95% intervals over its talks. The parity model reads the attributes, and the unconstrained one does not." tags=["hide-input"]
shown = {"true labels": ("True labels", ""), FREE: (BLIND, FREE), "parity": (AWARE, DEFAULT)}
rates = pd.DataFrame({name: (scores[key][..., place] > 0).mean(0) for name, key in shown.items()})
rates = pd.concat(
    rates.set_axis(talks.table.index)
    .assign(group=f"{name}: " + talks.table[name].astype(str))[talks.shown(talks.table[name])]
    .sort_values("group")
    for name in talks.attributes
).melt("group", var_name="rate")
_, ax = plt.subplots(figsize=(WIDTH, 1.2 + 0.45 * rates["group"].nunique()))
look = {"palette": [INK, ORANGE, BLUE], "markers": ["|", "s", "o"], "linestyle": "none"}
look |= {"dodge": 0.5, "markersize": 5, "err_kws": {"linewidth": 1}}
sns.pointplot(rates, x="value", y="group", hue="rate", errorbar=("se", 1.96), ax=ax, **look)
ax.set(xlabel=f"Rate of {label}", ylabel="", xlim=(-0.03, 1.03))
sns.move_legend(ax, "lower right", bbox_to_anchor=(1, 1), ncols=3, title=None)

# %% [markdown]
# Pick any other model, setting or label, and look.


# %% tags=["hide-input"] caption="Each bar is a group's rate of predicted 1s, from 0 to 100%, and the tick is its true rate. Accuracy and SPD are means over all labels. Rates of under five people are withheld."
def bars(found, attribute):
    """Return each group's colour and its rate of every label, or None if that is withheld."""
    column = talks.table[attribute]
    ones = pd.DataFrame((found > 0).mean(axis=0), column.index)[talks.shown(column)]
    rates = {name: rows.mean().round(4).tolist() for name, rows in ones.groupby(column)}
    names = column.value_counts().index
    colours = palette(names)
    return [{"name": str(n), "colour": colours[n], "rates": rates.get(n)} for n in names]


runs = [
    {
        "model": model,
        "setting": setting,
        "accuracy": row[["accuracy", "accuracy_low", "accuracy_high"]].tolist(),
        "attributes": [
            {"name": name, "spd": row[f"spd_{name}"], "groups": bars(scores[model, setting], name)}
            for name in talks.attributes
        ],
    }
    for (model, setting), row in summary.iterrows()
]
HTML(render("explorer.html", runs=runs, labels=talks.studied, start=ours[0], truth="True labels"))

# %% [markdown]
# ## What this cannot show
#
# Parity is a choice, and no finding. It is right if the gaps in the ratings come from bias, and it
# overrides real differences if they do not; nothing on this page tells which. Deciding by a
# person's attributes, or by a stand-in for them, may also be unlawful. And a model that has a
# feature which is known only afterwards explains ratings, and does not forecast them.
#
# ## Try it
#
# Deal the folds afresh, to see which differences are luck.

# %% tags=["remove-input"]
answer = (
    f"On new {talks.plural}, a model that aims at parity can be expected to leave a gap of "
    f"{100 * expected.loc[BLIND].mean():.1f} percentage points between each reference group and "
    "everyone else, where the "
    f"same model without that aim leaves {100 * expected.iloc[-1].mean():.1f}. Its accuracy "
    f"goes from {summary.at[(BLIND, FREE), 'accuracy']:.1%} to "
    f"{summary.at[(BLIND, DEFAULT), 'accuracy']:.1%}, or to "
    f"{summary.at[(AWARE, DEFAULT), 'accuracy']:.1%} if it may read people's attributes to decide. "
    f"Guessing gets {shuffled['chance']:.0%}. Smaller groups can still differ widely."
)
if summary.at[(BLIND, FREE), "accuracy_low"] <= shuffled["chance"]:
    answer = (
        f"These data cannot show the price of parity: even with no constraint, the model's "
        f"accuracy of {summary.at[(BLIND, FREE), 'accuracy']:.1%} is not clearly above the "
        f"{shuffled['chance']:.1%} of guessing. That takes more {talks.plural}, or features that "
        f"say more about the ratings."
    )
chapter.answer(answer)
chapter.record_estimates(
    models=summary,
    expected_gaps=expected,
    features=trial,
    feature_weights=weights,
    shuffled=shuffled[["accuracy", "auc", "chance"]],
    fresh=fresh,
)
chapter.try_it(seed=int(seed) + 1)
