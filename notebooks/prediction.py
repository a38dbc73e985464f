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
# like HEM should get like predictions?

# %% tags=["parameters", "remove-cell"]
dataset = "simulated"
seed = 0
effort = "quick"
vectors = ""
epsilon = 0.017
strength = 5.0

# %% tags=["remove-input"]
import pandas as pd

from hem.book.chapter import Chapter, md
from hem.plots.prediction import plot_grid, plot_history, plot_label_gaps, plot_variation
from hem.reports.models import NOTICEABLE, change, mean_of, skill, summary_table, table_3
from hem.studies.cohort import labels_of
from hem.studies.prediction import LOSSES, compared_attributes, loss_grid, obstacle, replicate
from hem.wording import count, listing

chapter = Chapter(
    "prediction",
    dataset=dataset,
    seed=seed,
    effort=effort,
    vectors=vectors,
    epsilon=epsilon,
    strength=strength,
)
talks = chapter.load()
if talks.hem.empty:
    chapter.stop("The HEM loss needs HEM, and so transcripts or action units. There are too few.")
if reason := obstacle(talks):
    chapter.stop(reason)

# %% tags=["remove-input"]
epsilon, strength = float(epsilon), float(strength)
result = replicate(talks, epsilon=epsilon, strength=strength, effort=effort, seed=seed)
attributes, plural, ted = compared_attributes(talks), md(talks.plural), talks.kind == "ted"
setting = f"ε = {epsilon:g} and λ = {strength:g}"
keys = {"No HEM term": ("paper", 0.0, 0.0)}
keys |= {name: (loss, epsilon, strength) for loss, name in LOSSES.items()}
summary = result.summary.loc[list(keys.values())].set_axis(pd.Index(keys, name="model"))
plain, stated, coded = (row for _, row in summary.iterrows())
gaps = [mean_of(row, "spd", attributes) for row in (plain, stated, coded)]
true_gap = mean_of(result.truth, "spd", attributes)
low, high = (plain[[f"spd_{a}_{end}" for a in attributes]].mean() for end in ("low", "high"))
unsure = abs(gaps[1] - gaps[0]) >= NOTICEABLE and low <= gaps[1] <= high
chapter.answer(
    f"Without the HEM term, the network is {skill(plain, labels_of(talks))}, and its mean "
    f"gap between groups (SPD) is {gaps[0]:.3f}, against {true_gap:.3f} in the labels. With "
    f"Equation 1 at {setting}, the gap {change(gaps[0], gaps[1])} and accuracy "
    f"{change(plain['accuracy'], stated['accuracy'], '.1%')}."
    + (" That is within the gap's own uncertainty." if unsure else "")
)
chapter.record(close_pairs=result.close, true_spd=true_gap)
chapter.record_estimates(networks=result.summary)

# %% [markdown]
# ## The loss
#
# The paper trains a network with one hidden layer of 400 units to predict all labels at once. To
# the usual cross-entropy it adds a penalty on pairs whose HEM is close and whose predicted
# probabilities $\hat Y$ are not. This is its Equation 1:
#
# $$
# \begin{aligned}
# L &= \mathrm{BCE}(\hat Y, Y) + \lambda P \\
# P &= \binom{N}{2}^{-1} \sum_{\substack{i<j \\ \lVert h_i - h_j \rVert < \epsilon}} \lVert \hat Y_i - \hat Y_j \rVert^2
# \end{aligned}
# $$
#
# Here $h$ holds the HEM values, each scaled to [0, 1]; ε says what counts as close, and λ how much
# the penalty weighs. The paper names no norm, and we take the Euclidean one. The penalty never
# looks at a group. The hope is that if like quality gets like predictions, fairness follows.
#
# The code that the authors published uses another penalty. It acts on the logits $z$ of each label $l$, takes each
# modality $m$ by itself, and is multiplied by their batch size $B = 30$. We call it the *authors'
# loss*, and run both:
#
# $$
# \begin{aligned}
# P &= B \sum_m \operatorname*{mean}_{i<j,\; l} \; w_{ijm} \, (z_{il} - z_{jl})^2 \\
# w_{ijm} &= \max\big(\epsilon - |h_{im} - h_{jm}|,\, 0\big)
# \end{aligned}
# $$
#
# The paper reports one test set. We use five folds, in which everything by one person stays
# together, and fit the scalers on the training part only. Within a fold, all settings start from
# the same weights and see the same batches.

# %%
result = replicate(talks, epsilon=epsilon, strength=strength, effort=effort, seed=seed)
histories = result.histories

# %% tags=["remove-input"]
chapter.say(
    f"The network's input: {listing(result.blocks)}. At ε = {epsilon:g}, **{result.close:.2%} of all "
    f"pairs of {plural} count as close**, and Equation 1 ignores the rest."
    + (
        " The paper's input also has eigenvalues of the gestures. They were never published, so "
        "this edition trains without them."
        if ted
        else ""
    )
)
chapter.figure(
    plot_history(histories),
    caption=("Figure 10 of the paper. " if ted else "")
    + f"Training in the first fold at {setting}. The lower panels show the penalty on its own scale.",
    alt="Line charts of the total loss, the prediction loss and the HEM terms at each training step.",
)
late = {loss: history.tail(10).mean() for loss, history in histories.items()}
parts = {loss: 1 - terms["prediction"] / terms["total"] for loss, terms in late.items()}
chapter.say(
    f"At the end of training, the penalty is {parts['paper']:.1%} of the loss under Equation 1, "
    f"and {parts['authors']:.1%} under the authors' loss."
)

# %% [markdown]
# ## Accuracy and parity
#
# The *statistical parity difference* compares how often the model predicts 1 in the reference
# group $G$ and outside it:
#
# $$
# \mathrm{SPD} = \big| \, \text{rate in } G - \text{rate outside } G \, \big|
# $$
#
# Chance alone keeps it above 0 in a sample. The *noise floor* is the SPD to expect from predictions that ignore
# the groups, and it is higher in one fold than in all folds pooled.

# %% tags=["remove-input"]
chapter.table(
    summary_table(summary, attributes),
    caption=f"Means over the labels at {setting}, with 95% intervals that resample people.",
)
by_label = {name: result.labels_at(*key) for name, key in keys.items()}
chapter.figure(
    plot_label_gaps(result.truth, by_label, attributes),
    caption=("Figure 6 A and B of the paper. " if ted else "")
    + f"Each label's pooled SPD at {setting}, with 95% intervals. Further left is fairer.",
    alt="For each attribute and label, the SPD of the true labels and of three networks.",
)
columns = [f"spd_{attribute}" for attribute in attributes]
floors = result.truth[[f"floor_{attribute}" for attribute in attributes]].to_numpy()
wider = (by_label["No HEM term"][columns] > result.truth[columns]).sum().sum()
clear = (by_label["Equation 1"][[f"{c}_low" for c in columns]].to_numpy() > floors).sum()
chapter.say(
    f"Without the HEM term, the network's gap is wider than the labels' in {wider} of "
    f"{count(floors.size, 'comparison')}. With Equation 1, the whole interval is above the noise "
    f"floor in {clear} of them. Under the authors' loss the mean gap {change(gaps[0], gaps[2])}, "
    f"and accuracy {change(plain['accuracy'], coded['accuracy'], '.1%')}."
)

# %% [markdown]
# ### At the paper's settings

# %% tags=["remove-input"]
table = table_3(result, attributes, printed=ted)
fold = f"about {len(talks) / 5:,.0f} {talks.plural}"
chapter.table(
    table,
    caption=("Table 3 of the paper, recomputed beside the printed one. " if ted else "")
    + f"Equation 1 for each label. SPD is the mean over folds of {fold}"
    + (", the size of the paper's test set." if ted else "."),
)
if ted:
    means = table.xs("(mean)", level="label")
    before, after = means.iloc[0], means.iloc[-1]
    chapter.say(
        f"From the first setting to the last, the paper's accuracy "
        f"{change(before['accuracy (paper)'], after['accuracy (paper)'], '.1%')}, and its SPD by gender "
        f"{change(before['SPD, gender (paper)'], after['SPD, gender (paper)'])}. Here accuracy "
        f"{change(before['accuracy'], after['accuracy'], '.1%')}, and SPD by gender "
        f"{change(before['SPD, gender'], after['SPD, gender'])}. The two tables are not alike in "
        "all respects. The printed one comes from the authors' loss and two hidden layers, and it "
        "compares other groups than the paper's text says. [The claims chapter](claims.ipynb) "
        "rebuilds it from the authors' predictions."
    )
chapter.record_estimates(table_3=table)

# %% [markdown]
# ## All groups at once
#
# SPD compares two sides. CV<sub>prob</sub> takes every combination of groups, and divides the
# standard deviation of their rates by their mean. We leave out combinations with under five rows,
# whose rates are mostly noise.

# %% tags=["remove-input"]
if result.truth["cv_prob"].isna().all():
    chapter.missing("Under two combinations of groups are large enough for CV_prob.")
else:
    chapter.figure(
        plot_variation(result.truth, by_label),
        caption=("Figure 6 C and D of the paper. " if ted else "")
        + "Below the dashed line, the predictions vary less between groups than the true labels do.",
        alt="For three networks, each label's predicted CV_prob against its true one.",
    )
    below = [(t["cv_prob"] < result.truth["cv_prob"]).sum() for t in by_label.values()]
    chapter.say(
        f"Of {count(len(result.truth), 'label')}, the number below the line is {below[0]} without "
        f"the HEM term, {below[1]} with Equation 1 and {below[2]} with the authors' loss."
        + (" The paper finds three without the term and all six with it." if ted else "")
    )

# %% [markdown]
# ## The grid
#
# The paper searches ε from 0.01 to 0.2 and λ from 0.2 to 10. We show that range, on one split
# into five folds, and choose nothing from it: the best cell of a grid is partly luck.

# %%
grid = loss_grid(talks, effort=effort, seed=seed)
by_loss = {loss: grid.xs(loss, level="loss") for loss in LOSSES}

# %% tags=["remove-input"]
chapter.figure(
    plot_grid(grid, attributes),
    caption="Accuracy and pooled SPD over ε and λ. Both losses share each row's colour scale.",
    alt="Heat maps of accuracy and of each attribute's SPD, for both losses.",
)
sentences = []
for loss, name in {"paper": "Equation 1", "authors": "the authors' loss"}.items():
    weakest, strongest = by_loss[loss].iloc[0], by_loss[loss].iloc[-1]
    gap = change(*(mean_of(row, "spd", attributes) for row in (weakest, strongest)))
    accuracy = change(weakest["accuracy"], strongest["accuracy"], ".1%")
    sentences.append(f"Under {name}, mean SPD {gap} while accuracy {accuracy}.")
chapter.say("Compare the weakest corner with the strongest. " + " ".join(sentences))
chapter.record_estimates(grid=grid[["accuracy", *columns]])

# %% [markdown]
# ## What this cannot show
#
# A smaller gap is no proof that HEM closed it. The penalty pulls predictions together whatever the
# HEM values are, and a model that knows less has less to be unfair with: a coin has no gap at
# all. [The claims chapter](claims.ipynb) therefore shuffles HEM and trains again, and
# [the frontier chapter](frontier.ipynb) asks how much accuracy parity really has to cost.
#
# Accuracy here means agreement with the ratings, bias and all. And the paper gives no settings
# for its optimiser. Ours are fixed for every dataset: Adam, with the weight decay and the number
# of training examples of the authors' code.
#
# ## Try it
#
# Make many more pairs count as close:

# %% tags=["remove-input"]
chapter.try_it(epsilon=0.2, strength=10)
