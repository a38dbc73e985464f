# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Fair prediction
#
# A model that learns from biased ratings repeats the bias. Does it help to tell the model that
# talks with like {term}`HEM` should get like predictions? We write out the paper's loss, train its
# {term}`neural network` with and without it, and measure the gaps in what it predicts.

# %% tags=["parameters"]
dataset = "simulated"
seed = 0
effort = "quick"
vectors = ""
epsilon = 0.017
strength = 5.0

# %%
from itertools import product

import numpy as np
import pandas as pd
import seaborn as sns
import torch
from scipy.spatial.distance import pdist

import hem
from hem.datasets.ted import table_3
from hem.models.loss import authors_loss
from hem.plots.theme import palette, panels, short
from hem.studies.prediction import LOSSES, evaluation_of, network_scores, paper_inputs, repeats_for

talks = hem.load_cohort(dataset, random_state=seed, vectors=vectors)

# %% tags=["remove-input"]
from hem.book.chapter import Chapter

setting = {"effort": effort, "epsilon": epsilon, "strength": strength}
chapter = Chapter("prediction", talks, dataset=dataset, seed=seed, vectors=vectors, **setting)

# %% [markdown]
# (equation-1)=
# ## The loss
#
# The network predicts all the {term}`labels <Label>` $Y$ at once, as probabilities $\hat Y$. Training
# makes a *loss* as small as it can. The usual one is the cross-entropy, BCE, which grows with each
# wrong prediction. The paper adds a penalty $P$ on pairs of talks whose HEM is close and whose
# predictions are not. This is its Equation 1:
#
# $$
# \begin{aligned}
# L &= \mathrm{BCE}(\hat Y, Y) + \lambda P \\
# P &= \binom{N}{2}^{-1} \sum_{\substack{i<j \\ \lVert h_i - h_j \rVert < \epsilon}} \lVert \hat Y_i - \hat Y_j \rVert^2
# \end{aligned}
# $$
#
# Here $h$ holds the HEM values, each scaled to run from 0 to 1. {term}`ε <Epsilon (ε)>` says what
# counts as close, and {term}`λ <Strength (λ)>` how much the penalty weighs. The paper names no norm,
# and we take the Euclidean one. Here is $P$ for four invented talks with two labels each, of which
# only the first two are close:

# %%
logits = torch.tensor([[2.0, -1.0], [0.0, 1.0], [-1.0, 0.5], [1.0, 1.0]])
h = torch.tensor([[0.10, 0.50], [0.13, 0.54], [0.90, 0.52], [0.40, 0.10]])

predicted = logits.sigmoid()
i, j = torch.combinations(torch.arange(4)).T  # Each pair, once.
close = (h[i] - h[j]).norm(dim=1) < 0.1
penalty = (close * (predicted[i] - predicted[j]).square().sum(dim=1)).mean()

assert torch.isclose(penalty, hem.hem_loss(predicted, h, epsilon=0.1))
print(f"Of {len(i)} pairs, {close.sum()} is close, and the penalty is {penalty:.4f}.")

# %% [markdown]
# The penalty never looks at a group. The hope is that if like quality gets like predictions,
# fairness follows.
#
# The code that the authors published uses another penalty. It acts on the {term}`logit` $z$ of each
# label $l$, takes each metric $m$ by itself, and is multiplied by their batch size $B = 30$. We call
# it the *authors' loss*, and run both:
#
# $$
# \begin{aligned}
# P &= B \sum_m \operatorname*{mean}_{i<j,\; l} \; w_{ijm} \, (z_{il} - z_{jl})^2 \\
# w_{ijm} &= \max\big(\epsilon - |h_{im} - h_{jm}|,\, 0\big)
# \end{aligned}
# $$

# %%
weights = (0.1 - (h[i] - h[j]).abs()).clamp(min=0)
distances = (logits[i] - logits[j]).square().mean(dim=1, keepdim=True)
by_metric = 30 * (weights * distances).mean(dim=0)

assert torch.allclose(by_metric, authors_loss(logits, h, epsilon=0.1, scale=30))

# %% [markdown]
# A penalty can only act on the pairs that it counts as close:

# %%
some = talks.hem_scaled.sample(min(len(talks), 5000), random_state=seed)  # Millions of pairs do.
close_pairs = np.mean(pdist(some) < epsilon)
print(f"At ε = {epsilon:g}, Equation 1 acts on {close_pairs:.2%} of all pairs of {talks.plural}.")

# %% [markdown]
# (figure-10)=
# ## Training
#
# The paper reports one test set. We use {term}`cross-validation`: the people are dealt into five
# folds, and each fold is predicted by a network that was trained on the other four. Here is the
# first of these, with `HEMClassifier`, which has the paper's one hidden layer of 400 units. A
# missing input gets its mean in the training folds.

# %%
evaluation = evaluation_of(talks, repeats_for(talks, effort), seed)
split, inputs = evaluation.splits[0][0], paper_inputs(talks)
inputs = inputs.fillna(inputs.iloc[split.train].mean()).dropna(axis=1)
X, y = inputs.to_numpy(), talks.labels.to_numpy()

networks = {}
for loss, name in LOSSES.items():
    network = hem.HEMClassifier(epsilon, strength, loss=loss, random_state=split.seed)
    networks[name] = network.fit(X[split.train], y[split.train], hem=talks.hem.iloc[split.train])

print(f"The network reads: {', '.join(inputs.columns.unique(0))}.")

# %% [markdown] tags=["ted"]
# The paper's input also has {term}`eigenvalues <Eigenvalue>` of the gestures. They were never
# published, so this edition trains without them.

# %% tags=["hide-input"] caption="Training in the first fold. Above, the whole loss and its prediction part; below, the penalty on its own scale, multiplied by \u03bb." ted_caption="Figure 10 of the paper, recomputed." alt="Line charts of the total loss, the prediction loss and the HEM terms at each training step."
terms = {"hem": "all of HEM", "hem_tr": "words", "hem_ges": "gestures"}
colours = palette(["total", "prediction", *terms.values()])

figure, axes = panels(4, height=2.0, sharex=True)
for top, bottom, (name, network) in zip(axes, axes[2:], networks.items(), strict=False):
    history = network.history_.rename(columns=terms)
    for ax, parts in [(top, ["total", "prediction"]), (bottom, history.columns[1:-1])]:
        for part in parts:
            sns.lineplot(history[part], color=colours[part], label=part, ax=ax)
    top.set(title=name, ylabel="Loss")
    bottom.set(xlabel="Training step", ylabel="Penalty", ylim=(0, None))

# %% [markdown]
# ## Accuracy and parity
#
# `network_scores` does the same for every fold, and again for several deals of the folds. Within a
# fold, all settings start from the same weights and see the same batches, so they differ in the loss
# alone.

# %%
plain = network_scores(talks, evaluation, strength=0)
scores = {"No HEM term": plain} | {
    name: network_scores(talks, evaluation, loss=loss, epsilon=epsilon, strength=strength)
    for loss, name in LOSSES.items()
}

for name, network in networks.items():
    assert np.allclose(
        scores[name][0, split.test], network.decision_function(X[split.test]), atol=0.01
    )

# %% [markdown]
# {term}`Accuracy` is the share of labels that are predicted rightly. The *statistical parity
# difference*, {term}`SPD`, compares how often the network predicts 1 in the {term}`reference group`
# $G$ and outside it:
#
# $$
# \mathrm{SPD} = \big| \, \text{rate in } G - \text{rate outside } G \, \big|
# $$
#
# Chance alone keeps it above 0 in a sample. The {term}`noise floor` is the SPD to expect from
# predictions that ignore the groups.

# %% caption="Means over the labels, for predictions of people whom the network has not seen. A lower SPD is fairer."
truth = np.stack([evaluation.truth] * len(evaluation.splits))
models = scores | {"True labels": truth}
summary = pd.DataFrame({name: evaluation.summary(found) for name, found in models.items()}).T

gaps = {f"spd_{attribute}": f"SPD, {attribute}" for attribute in talks.attributes}
floors = {f"floor_{attribute}": f"floor, {attribute}" for attribute in talks.attributes}
summary[["accuracy", *gaps, *floors]].rename(columns=gaps | floors).rename_axis("model")

# %% [markdown]
# Would other people have given the same differences? A {term}`bootstrap` draws the people again,
# many times, and compares two networks on each draw. A change whose interval includes zero may be
# chance.

# %% caption="What each loss changes, with 95% intervals. Here spd is the mean over labels and attributes."
changes = pd.concat(
    {name: evaluation.difference(scores[name], plain) for name in LOSSES.values()}, names=["model"]
)
changes.query("measure in ['accuracy', 'spd']")

# %% [markdown]
# (figure-6)=
# ## The gap in each label
#
# A mean can hide one label that gets fairer while another gets less fair.

# %%
by_label = pd.concat({n: evaluation.by_label(s) for n, s in models.items()}, names=["model"])

# %% tags=["hide-input"] caption="Each label's SPD with its 95% interval. Further left is fairer." ted_caption="Figure 6 A and B of the paper, recomputed." alt="For each attribute and label, the SPD of three networks and of the true labels."
# Of three values, seaborn draws the middle one as a dot and their range as a line.
style = {"estimator": "median", "errorbar": ("pi", 100), "palette": palette(models), "dodge": 0.6}
style |= {"linestyle": "none", "linewidth": 1.3}
height = 0.6 + 0.52 * len(talks.studied)
figure, axes = panels(len(talks.attributes), height=height, sharex=True, sharey=True)
for ax, attribute in zip(axes, talks.attributes, strict=True):
    ends = [f"spd_{attribute}{end}" for end in ("_low", "", "_high")]
    rows = by_label[ends].melt(ignore_index=False).reset_index()
    sns.pointplot(rows, x="value", y="label", hue="model", ax=ax, **style)
    ax.set(title=short(attribute, 22), xlabel="SPD", ylabel="")
    ax.set_yticks(range(len(talks.studied)), [short(label, 20) for label in talks.studied])
    ax.get_legend().remove()
figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2)

# %% [markdown]
# (figure-6-c-d)=
# ## All groups at once
#
# SPD compares two sides. {term}`CV_prob` takes every combination of groups, and divides the
# standard deviation of their rates by their mean. We leave out combinations of under five people,
# whose rates are mostly noise.

# %% caption="A point for each label and network. Below the dashed line, the predictions vary less between groups than the true labels do." ted_caption="Figure 6 C and D of the paper, recomputed. The paper has three labels below the line without the HEM term, and all six with it." alt="Each label's predicted CV_prob against its true one, for three networks."
variation = by_label["cv_prob"].drop("True labels").reset_index()
variation["true"] = variation["label"].map(by_label.loc["True labels", "cv_prob"])

ax = sns.scatterplot(
    variation, x="true", y="cv_prob", hue="model", style="model", palette=palette(models)
)
ax.axline((0, 0), slope=1, color="grey", linestyle="--")
ax.set(xlabel="CV_prob of the true labels", ylabel="CV_prob of the predictions")

# %% [markdown]
# (table-3)=
# ## At the paper's settings
#
# The paper reports three settings of ε and λ, of which the first has no penalty. It measures SPD
# on a test set of a fifth of its data. To match that, SPD here is measured within each fold. A
# smaller sample has more noise, so it tends to be higher than over all the folds together.

# %% caption="Equation 1 at the paper's settings, as means over the labels."
per_fold = {f"fold_{column}": title for column, title in gaps.items()}
at_setting = {"0, 0": evaluation.by_label(plain)}
for e, s in [(0.02, 4.0), (0.017, 5.0)]:
    found = network_scores(talks, evaluation, loss="paper", epsilon=e, strength=s)
    at_setting[f"{e:g}, {s:g}"] = evaluation.by_label(found)
ours = pd.concat(at_setting, names=["ε, λ"])[["accuracy", *per_fold]].rename(columns=per_fold)
ours = ours.join(
    by_label.loc["True labels", list(per_fold)].rename(columns=per_fold).add_prefix("true ")
)
ours.groupby("ε, λ", sort=False).mean()

# %% tags=["ted", "hide-input"] caption="Table 3 of the paper, recomputed for each label. The published value is in brackets."
printed = table_3().rename(columns=gaps | {f"true_{c}": f"true {t}" for c, t in gaps.items()})
printed.index = [
    [f"{r.epsilon:g}, {r.strength:g}" for r in printed.itertuples()],
    printed["rating"],
]
ours.map("{:.2f}".format) + printed.reindex_like(ours).map(" ({:.2f})".format)

# %% [markdown] tags=["ted"]
# The two are not alike in all respects. The printed table comes from one test set, the authors'
# loss and two hidden layers. Its SPDs, the true ones too, compare other groups than the paper's text
# says. [The claims chapter](claims.ipynb) rebuilds it from the authors' own predictions.

# %% [markdown]
# (grid)=
# ## A grid of settings
#
# The paper searches ε from 0.01 to 0.2 and λ from 0.2 to 10. We show that range, on one deal of the
# folds and with the authors' length of training. We choose nothing from it: the best cell of a grid
# is partly luck.

# %%
epsilons, strengths = {
    "quick": ([0.01, 0.05, 0.2], [0.2, 10]),
    "full": ([0.01, 0.02, 0.05, 0.1, 0.2], [0.2, 1, 2, 5, 10]),
}[effort]

once, cells = evaluation_of(talks, 1, seed), {}
for loss, e, s in product(LOSSES, epsilons, strengths):
    found = network_scores(talks, once, loss=loss, epsilon=e, strength=s, steps=72)
    cells[loss, f"{e:g}", f"{s:g}"] = once.measures(found)[["accuracy", *gaps]].mean()
grid = pd.DataFrame(cells).T.rename_axis(["loss", "ε", "λ"])

# %% tags=["hide-input"] caption="Accuracy and mean SPD over \u03b5 and \u03bb. Where SPD falls, see what happens to accuracy." alt="For both losses, accuracy and mean SPD against \u03bb, with a line for each \u03b5."
lines = grid.assign(spd=grid[list(gaps)].mean(axis=1))
figure, axes = panels(4, height=2.0, sharex=True, sharey="row")
for ax, (measure, loss) in zip(axes, product(["accuracy", "spd"], LOSSES), strict=False):
    rows = lines.loc[loss].reset_index()
    sns.lineplot(rows, x="λ", y=measure, hue="ε", palette="crest", marker="o", sort=False, ax=ax)
    ax.set(title=LOSSES[loss], ylabel={"accuracy": "Accuracy", "spd": "Mean SPD"}[measure])
    ax.get_legend().remove()
figure.legend(*ax.get_legend_handles_labels(), title="ε", loc="outside upper center", ncols=5)

# %% [markdown]
# ## What this cannot show
#
# A smaller gap is no proof that HEM closed it. The penalty pulls predictions together whatever the
# HEM values are, and a model that knows less may have less to be unfair with: a coin has no gap at
# all. [The claims chapter](claims.ipynb) therefore shuffles HEM and trains again, and
# [the frontier chapter](frontier.ipynb) asks how much accuracy parity really has to cost.
#
# Accuracy here means agreement with the ratings, bias and all. And the paper gives no settings
# for its optimiser. Ours are tuned to no dataset: Adam, with the weight decay and the length of
# training of the authors' code, and longer training for data larger than theirs.
#
# ## Try it
#
# Make many more pairs count as close:

# %% tags=["remove-input"]
from hem.wording import with_interval

mean_gap = summary[list(gaps)].mean(axis=1)
points = {key: with_interval(*100 * row, 1) for key, row in changes.iterrows()}
chapter.answer(
    [
        f"Without the HEM loss, the network predicts {summary.at['No HEM term', 'accuracy']:.1%} of "
        f"the labels rightly, and its mean gap between groups is {100 * mean_gap['No HEM term']:.1f} "
        f"percentage points, against {100 * mean_gap['True labels']:.1f} in the ratings themselves.",
        "With 95% intervals, the loss as the paper prints it changes that gap by "
        f"{points['Equation 1', 'spd']} points, and the loss in the authors' code by "
        f"{points[LOSSES['authors'], 'spd']}.",
    ]
)
chapter.record(close_pairs=close_pairs, true_spd=mean_gap["True labels"])
with_ends = [f"{measure}{end}" for measure in ["accuracy", *gaps] for end in ("", "_low", "_high")]
chapter.record_estimates(
    networks=summary.loc[list(scores), [*with_ends, "auc", "cv_prob"]].rename_axis("model"),
    changes=changes,
    # These two do not depend on ε and λ. A row a measure keeps them out of a study of "*accuracy".
    table_3=ours.rename_axis(columns="measure").stack().to_frame("value"),
    grid=grid.rename_axis(columns="measure").stack().to_frame("value"),
)
chapter.try_it(epsilon=0.2, strength=10)
