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
# If the aim is equal rates for all groups, a model can aim at that directly. How much accuracy
# does it have to give up, and what else?

# %% tags=["parameters", "remove-cell"]
dataset = "simulated"
seed = 0
effort = "quick"
vectors = ""
epsilon = 0.017
strength = 5.0

# %% tags=["remove-input"]
from IPython.display import HTML

from hem.book.chapter import Chapter, md
from hem.plots.frontier import plot_costs, plot_frontier
from hem.reports.explorer import explorer_html
from hem.reports.models import change, fairness_table, mean_of, skill, summary_table
from hem.studies import frontier as names
from hem.studies.cohort import labels_of
from hem.studies.features import BLOCKS
from hem.studies.frontier import AWARE, BLIND, DEFAULT, FREE, beating, compare_models
from hem.studies.frontier_checks import (
    ENCODED,
    FRESH_TALKS,
    WORLD_TALKS,
    feature_trial,
    fresh_check,
    shuffled_check,
)
from hem.studies.prediction import LOSSES, compared_attributes
from hem.wording import listing

chapter = Chapter(
    "frontier",
    dataset=dataset,
    seed=seed,
    effort=effort,
    vectors=vectors,
    epsilon=epsilon,
    strength=strength,
)
talks = chapter.load()
if reason := names.frontier_obstacle(talks):
    chapter.stop(reason)

# %% tags=["remove-input"]
epsilon, strength = float(epsilon), float(strength)
frontier = compare_models(talks, epsilon=epsilon, strength=strength, effort=effort, seed=seed)
summary, attributes, plural = frontier.summary, compared_attributes(talks), md(talks.plural)
repeats = names.REPEATS[effort]
defaults = [(AWARE, DEFAULT), (BLIND, DEFAULT)]
free, aware, blind = (row for _, row in summary.loc[[(BLIND, FREE), *defaults]].iterrows())
free_gap, aware_gap, blind_gap = (mean_of(row, "spd", attributes) for row in (free, aware, blind))
chapter.answer(
    f"With no constraint, our model is {skill(free, labels_of(talks))}, with a mean gap "
    f"between groups (SPD) of {free_gap:.3f}. Asked for parity, it reaches {aware['accuracy']:.1%} "
    f"with a gap of {aware_gap:.3f} if it may see the attributes when it predicts, and "
    f"{blind['accuracy']:.1%} with a gap of {blind_gap:.3f} if it may not."
)
chapter.record_estimates(models=summary, feature_weights=frontier.weights)

# %% [markdown]
# ## A model that aims at parity
#
# `ParityClassifier` first estimates the probability $p(x)$ of each label, by kernel ridge
# regression on the ranks of the ratings. It then predicts 1 where
#
# $$
# p(x) - \frac12 > \sum_k \mu_k \, \frac{a_k - \pi_k}{\pi_k (1 - \pi_k)}
# $$
#
# Here $\pi_k$ is the share of group $k$, and $a_k$ says whether the row belongs to it. The
# multipliers $\mu_k$ are those that lose the least accuracy while every gap stays within the
# *tolerance*. They are set on predictions for people whom the regression has not seen.
#
# Many users may not look at a person's attributes when they decide. So by default $a_k$ is only
# the probability of the group, estimated from $x$. That model needs no attributes to predict, but
# it still leans on whatever betrays them.

# %%
frontier = compare_models(talks, epsilon=epsilon, strength=strength, effort=effort, seed=seed)
summary = frontier.summary

# %% tags=["remove-input"]
chapter.figure(
    plot_frontier(summary, attributes),
    caption="Accuracy against SPD, as means over the labels. Up and to the left is better. Our "
    "lines run from a tolerance of 0 to no constraint. The right-hand panels measure SPD within each fold.",
    alt="Scatter plots of every model's accuracy against its SPD, for each attribute.",
)
chapter.say(
    f"All models have the same folds: five, grouped by person, and dealt "
    f"{'once' if repeats == 1 else f'{repeats} times'}. We compare with fairlearn's two methods, "
    "which equalise every combination of groups. `ThresholdOptimizer` needs the attributes to "
    "predict, so it rivals only our model with them, and gets our own scores to work on. At full effort, both methods also get a logistic "
    "regression on our features, tuned inside the training folds."
    + ("" if talks.hem.empty else " The networks keep the paper's input, which has fewer features.")
)
for method, why in frontier.left_out.items():
    chapter.say(f"Fairlearn's `{method}` is left out: {why}.")

# %% tags=["remove-input"]
networks = [(names.NETWORK, names.PLAIN)]
networks += [names.network_key(loss, epsilon, strength) for loss in LOSSES]
methods = (names.LOGISTIC, names.THRESHOLDS, names.REDUCTION)
rivals = [key for key in summary.index if key[0] in methods]
main = [key for key in [*defaults, (BLIND, FREE), *rivals, *networks] if key in summary.index]
chapter.table(
    summary_table(summary.loc[main], attributes),
    caption="The main models, with 95% intervals that resample people. A method that gives only "
    "decisions has no AUC.",
)
for key, label, needs in zip(
    defaults,
    ("with the attributes", "without the attributes"),
    ({names.THRESHOLDS, names.REDUCTION}, {names.REDUCTION}),
    strict=True,
):
    if needs - set(frontier.left_out):
        ahead = [
            f"`{model}` {setting} ({summary.at[(model, setting), 'accuracy']:.1%}, mean SPD "
            f"{mean_of(summary.loc[(model, setting)], 'spd', attributes):.3f})"
            for model, setting in beating(summary, key, attributes)
        ]
        chapter.say(
            f"Among the models that predict {label}, ours is beaten on both accuracy and pooled "
            f"SPD by {listing(ahead)}."
            if ahead
            else f"No fairlearn model that predicts {label} beats ours on both accuracy and pooled SPD."
        )
if not talks.hem.empty:
    network = summary.loc[networks[1]]
    chapter.say(
        f"From the paper's network with Equation 1 to our model without the attributes, accuracy "
        f"{change(network['accuracy'], blind['accuracy'], '.1%')} and mean SPD "
        f"{change(mean_of(network, 'spd', attributes), blind_gap)}."
    )

# %% [markdown]
# ## Explore the models
#
# SPD compares the reference group with everyone else, and that is all our model is asked to
# equalise here. Smaller groups inside "everyone else" can still differ from each other. Pick a
# model and look.

# %% tags=["remove-input"]
HTML(explorer_html(frontier))

# %% [markdown]
# ## What else parity costs
#
# Where the labels' own rates differ between groups, equal predicted rates must mean unequal
# errors. The *equalised odds gap* is the larger of the gaps in true and in false positive rate.
# The *precision gap* compares how often a predicted 1 is right.

# %% tags=["remove-input"]
chapter.figure(
    plot_costs(summary, attributes),
    caption="Three measures of fairness against the tolerance, for our model with the attributes.",
    alt="Lines of SPD, the equalised odds gap and the precision gap over the tolerance.",
)
odds, precision = (
    change(mean_of(free, measure, attributes), mean_of(aware, measure, attributes))
    for measure in ("odds", "precision")
)
chapter.say(
    f"When parity is switched on, the equalised odds gap {odds}, the precision gap {precision}, "
    f"and accuracy {change(free['accuracy'], aware['accuracy'], '.1%')}. All three take the labels "
    "as the truth. If the ratings are biased, some of these errors are corrections."
)
chapter.table(
    fairness_table(summary.loc[main], attributes),
    caption="Other measures of fairness. The corrected CV_prob subtracts what sampling alone adds.",
)

# %% [markdown]
# ## Which features help
#
# No feature comes from the ratings. The model above has every block of features but the sentence
# encoder. How much each block counts is learnt inside each training fold, by marginal likelihood,
# and so are the vocabulary and the regression's penalty. Here the blocks are added in turn.
# *Style marks* are the rates of punctuation, numbers, pronouns and noted laughter or applause.

# %%
trial = feature_trial(talks, effort=effort, seed=seed)
with_attributes = trial.xs(AWARE, level="model")

# %% tags=["remove-input"]
shown = summary_table(with_attributes, attributes).rename_axis(["rows", "features"])
shown.insert(1, "accuracy without attributes", trial.xs(BLIND, level="model")["accuracy"].tolist())
chapter.table(shown, caption=f"Our model with the attributes, at {DEFAULT}, as features are added.")
ladder = with_attributes.xs(len(talks), level="talks")["accuracy"]
heaviest = [f"{BLOCKS[b]} ({w:.0%})" for b, w in frontier.weights.nlargest(3).items()]
text = f"The most weight goes to {listing(heaviest)}."
if len(ladder) > 1:
    text = f"From the first features to all, accuracy {change(ladder.iloc[0], ladder.iloc[-1], '.1%')}. {text}"
if len(part := with_attributes["accuracy"].iloc[len(ladder) :]):
    text += (
        f" The {part.index[0][0]:,} {plural} with a transcript are also evaluated by themselves."
    )
    if part.index[-1][1] == ENCODED:
        text += (
            " With a sentence encoder (all-MiniLM-L6-v2, on twelve passages of each transcript), "
            f"their accuracy {change(part.iloc[0], part.iloc[1], '.1%')}."
        )
if talks.kind == "ted" and ENCODED not in trial.index.unique("features"):
    text += " The sentence encoder is left out: it needs transformers, and `effort` set to `full`."
chapter.say(text)
chapter.record_estimates(features=trial)

# %% [markdown] tags=["ted"]
# No setting is tuned on a test fold, but the method itself was developed on these talks, and that
# flatters it a little. We also tried fixed block weights, weights for each label, normal scores
# in place of ranks, ranked covariates, and a second stage with all fourteen ratings or with the
# covariates. None gained enough to be kept.

# %% [markdown]
# ## Can the evaluation be believed?
#
# Two checks. If the ratings are dealt out at random, nothing is left to learn, and any skill
# would be a leak. And on simulated data, cross-validation can be compared with what the same model
# does on fresh rows from the same population.

# %%
shuffled = shuffled_check(talks, seed=seed)
worlds = fresh_check(effort=effort, seed=seed)
means = worlds.groupby("model").mean()

# %% tags=["remove-input"]
leak = shuffled["accuracy_low"] > shuffled["chance"]
chapter.say(
    f"With shuffled ratings, accuracy is {shuffled['accuracy']:.1%} ({shuffled['accuracy_low']:.1%} "
    f"to {shuffled['accuracy_high']:.1%}). Always guessing the commoner value gives "
    f"{shuffled['chance']:.1%}, or {shuffled['fold_chance']:.1%} if the training folds must say which that is. "
    + ("**That is above chance, and calls for a look.**" if leak else "There is no sign of a leak.")
)
headings = {
    "accuracy": "accuracy, folds",
    "fresh_accuracy": "accuracy, fresh",
    "spd": "SPD, pooled",
    "fresh_spd": "SPD, fresh",
    "fold_spd": "SPD, per fold",
    "fold_floor": "floor of a fold",
}
chapter.table(
    means[list(headings)].rename(columns=headings),
    caption=f"Simulated data: means over {len(worlds.index.unique('world'))} corpora of "
    f"{WORLD_TALKS} rows, each against {FRESH_TALKS:,} fresh rows.",
)
check = means.loc[AWARE]
side = "understates" if check["spd"] < check["fresh_spd"] else "overstates"
other = "understates" if check["fold_spd"] < check["fresh_spd"] else "overstates"
chapter.say(
    f"With the attributes, the gap on fresh rows is {check['fresh_spd']:.3f}. Pooled SPD {side} it "
    f"({check['spd']:.3f}), and SPD per fold {other} it ({check['fold_spd']:.3f}). Pooling tends "
    "to flatter a parity model: a threshold that is off in one fold is off the other way in the "
    "rest, and the errors cancel. That is how a model gets under the noise floor, and why the "
    "tables show both figures."
)
chapter.record_estimates(
    shuffled=shuffled[["accuracy", "auc", "chance", "fold_chance"]], fresh=means
)

# %% [markdown]
# ## What this cannot show
#
# Parity is a choice, and no finding. It is right if the gaps in the ratings come from bias, and it
# overrides real differences if they do not; nothing on this page tells which. Deciding by a
# person's attributes, or by a stand-in for them, may also be unlawful. And a feature such as views
# is known only afterwards, so a model that has it explains ratings and does not forecast them.
#
# ## Try it
#
# Deal the folds afresh, to see which differences are luck:

# %% tags=["remove-input"]
chapter.try_it(seed=int(seed) + 1)
