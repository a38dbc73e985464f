# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The claims, tested
#
# The paper makes its case mostly with figures. Which of its claims survive a test that they could
# have failed? We give the scorecard first, and then the evidence behind each verdict.

# %% tags=["parameters"]
dataset = "simulated"
seed = 0
vectors = ""
effort = "quick"
epsilon = 0.017
strength = 5.0

# %%
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from IPython.display import display

import hem
from hem.datasets.ted import table_3
from hem.groups import group_key
from hem.io.downloads import load_pickle, pinned
from hem.plots.theme import HEM_COLOURS, palette, panels, short
from hem.ratings.parity import spd
from hem.studies.claims import (
    MARGINS,
    gap_claims,
    hem_differences,
    judge,
    overall_rating,
    reference_gaps,
    scorecard,
    shape_claims,
    shapes,
    tally,
)
from hem.studies.prediction import LOSSES, evaluation_of, network_scores, repeats_for
from hem.wording import with_interval

talks = hem.load_cohort(dataset, random_state=seed, vectors=vectors)
varied = {"hem_tr": "words", "hem_ges": "gestures"}
colours = {varied[metric]: colour for metric, colour in HEM_COLOURS.items()}

# %% tags=["remove-input"]
from hem.book.chapter import Chapter

setting = {"effort": effort, "epsilon": epsilon, "strength": strength}
chapter = Chapter("claims", talks, dataset=dataset, seed=seed, vectors=vectors, **setting)

# %% [markdown]
# (scorecard)=
# ## The scorecard
#
# Each verdict follows by a fixed rule from an {term}`interval`, which allows for the luck of which
# people are in the data. A claim that an effect exists **fails** if its interval leaves no room for
# more than a negligible effect of the kind claimed. Otherwise it **holds** if the interval lies
# wholly on the claimed side of zero. Anything else is **inconclusive**: the claim may well be true,
# but this data cannot decide.

# %% caption="The paper's own claims, and where it makes each. Intervals are in brackets."
card = scorecard(talks, epsilon=epsilon, strength=strength, effort=effort, seed=seed)
card

# %% [markdown]
# What counts as negligible is our judgement. The intervals are all shown, so you can apply your own.
# [Our stricter versions](#stricter) of the claims follow the evidence.

# %%
print(
    f"Negligible is under {MARGINS['slope']} standard deviations for a slope or a bend, under "
    f"{MARGINS['HEM']} for a difference in HEM, under {MARGINS['spd']} for a change in SPD and under "
    f"{MARGINS['cv_prob']} for one in CV_prob. Accuracy may fall by {MARGINS['accuracy']}, which is "
    "the cost that the paper calls small."
)

# %% [markdown]
# ## Do ratings rise with HEM, and level off?
#
# The paper describes good ratings as rising with HEM, and as levelling off where there is too much
# of it. We test each half. With the rating $s$ and HEM $z$ both in
# {term}`standard deviations <Standard deviation>`, the {term}`slope` is $b$ in $s = a + bz$, and the
# {term}`bend` is $c$ in $s = a + bz + cz^2$. A bend below zero is a curve that levels off.
#
# A test for each rating would give many chances of a lucky hit, so the verdicts rest on
# [the overall rating](quality.ipynb). Here are its slope and bend against the first metric:

# %%
metric = talks.hem.columns[0]
z = (talks.hem[metric] - talks.hem[metric].mean()) / talks.hem[metric].std()
data = pd.DataFrame({"s": overall_rating(talks), "z": z}).dropna()
slope = smf.ols("s ~ z", data).fit().params["z"]
bend = smf.ols("s ~ z + I(z**2)", data).fit().params["I(z ** 2)"]

fitted = shapes(talks)
assert np.allclose(
    [slope, bend], fitted.query("metric == @metric & rating == '(overall)'")["value"]
)

# %% [markdown]
# That still leaves two tests for each metric. So the intervals are widened until all of them
# together are right 95 times in 100, by Bonferroni's rule. A bend that just passes a test of its own
# may not pass this one. They also allow for the fact that a bend rests on the few people whose HEM is
# extreme.


# %% tags=["hide-input"]
def plot_estimates(table, *, x, y, col, hue, xlabel, colours=None, sharex=True):
    """Draw each row's `x` as a dot, on a line from its `low` to its `high`."""
    names, series = pd.Index(table[y].unique()), table[hue].unique()
    colours, offsets = colours or palette(series), np.linspace(-0.5, 0.5, len(series) + 2)[1:-1]
    height = 0.6 + len(names) * (0.16 + 0.09 * len(series))
    figure, axes = panels(table[col].nunique(), height=height, sharex=sharex, sharey=True)
    for ax, (title, panel) in zip(axes, table.groupby(col, sort=False), strict=True):
        dots = []
        for name, offset in zip(series, offsets, strict=True):
            rows = panel[panel[hue] == name]
            places = names.get_indexer(rows[y]) + offset
            ax.hlines(places, rows["low"], rows["high"], color=colours[name])
            dots += ax.plot(rows[x], places, "o", color=colours[name], markersize=5)
        ax.axvline(0, color="black", linewidth=0.8)
        ax.set_yticks(range(len(names)), [short(name, 20) for name in names])
        ax.set(title=short(title, 22), ylim=(len(names) - 0.4, -0.6))
        ax.locator_params(axis="x", nbins=4)
    figure.legend(dots, [short(name, 24) for name in series], loc="outside upper center", ncols=2)
    figure.supxlabel(xlabel)
    return figure


# %% caption="The slope and the bend of each rating, as measured. The paper expects a good rating to lie right of zero in the first panel and left of it in the second, and a bad one the other way round." alt="Two panels of dots with intervals: the slope and the bend of each rating against each metric."
layout = {"y": "rating", "col": "term", "hue": "metric", "colours": colours, "sharex": False}
unit = "Standard deviations of the rating"
plot_estimates(fitted.replace({"metric": varied}), x="value", xlabel=unit, **layout)

# %% [markdown]
# ## Do the gaps remain at equal HEM?
#
# The verdicts on gaps are those of [the audit](bias.ipynb), which allows for the number of ratings.
# As in the paper, each {term}`reference group` is compared with everyone else. A regression then
# holds more and more equal: first each metric with its square, then the covariates, then the
# common keywords. If something explains a {term}`gap`, the gap shrinks when it is added.


# %%
def topics(talks):
    """Return a column of 0 and 1 for each common keyword: at most one for every ten talks."""
    if "keywords" not in talks.table:
        return talks.table[[]]
    keywords = talks.table["keywords"].fillna("").str.split(";").explode().map(group_key)
    uses = keywords[keywords != ""].value_counts().sort_index()
    common = uses[uses >= 10].nlargest(min(len(talks) // 10, 200)).index
    flags = pd.get_dummies(keywords[keywords.isin(common)], prefix="keyword").groupby(level=0).max()
    return flags.reindex(talks.table.index, fill_value=False).astype(float)


def stepwise_gaps(talks, seed):
    keywords, controls = topics(talks), talks.controls
    quality, covariates = [*talks.hem, *controls["quality"]], controls["covariates"]
    held = {"nothing": {}, "HEM": {"quality": list(talks.hem)}}
    if talks.covariates:
        held["+ covariates"] = {"quality": quality, "covariates": covariates}
    if keywords.shape[1]:
        held["+ keywords"] = {"quality": quality, "covariates": [*covariates, *keywords]}
    gaps = {step: reference_gaps(talks, keywords, random_state=seed, **held[step]) for step in held}
    return pd.concat(gaps, names=["held_equal", None]).reset_index(0).reset_index(drop=True)


steps = stepwise_gaps(talks, seed)

# %% caption="Each reference group's gap with its 95% interval, as more is held equal from the top row down." alt="A panel for each rating, with a row for each set of things that are held equal."
by_side = steps.assign(side=steps["attribute"] + ": " + steps["group"])
own = palette(talks.attributes.values())
sides = {f"{attribute}: {group}": own[group] for attribute, group in talks.attributes.items()}
unit = "Reference group minus everyone else"
plot_estimates(
    by_side, x="gap", y="held_equal", col="outcome", hue="side", xlabel=unit, colours=sides
)

# %% caption="The share of the reported gaps that is gone after each step. Below zero, the gaps grew. An attribute with no reported gap has no value."
gaps = steps.pivot(index=["attribute", "outcome"], columns="held_equal", values="gap")
reported = steps.query("held_equal == 'nothing' and verdict in ['higher', 'lower']")
gaps = gaps.loc[pd.MultiIndex.from_frame(reported[["attribute", "outcome"]])]

left = gaps.mul(np.sign(gaps["nothing"]), axis=0).groupby("attribute").mean()
explained = 1 - left.div(left["nothing"], axis=0)
explained = explained.reindex(list(talks.attributes), columns=steps["held_equal"].unique())
explained.drop(columns="nothing")

# %% [markdown]
# None of this proves prejudice: whatever we did not measure may lie behind what is left. Nor is a gap
# fair because a subject explains it, since raters may undervalue a subject because of who speaks
# about it.

# %% [markdown] tags=["needs-votes"]
# ## The votes behind the labels
#
# A {term}`label` keeps only which side of the median a rating is on. Here are the gaps in each
# rating's {term}`share` of the votes, and in all the ratings, not only the studied ones.

# %% tags=["needs-votes"] caption="The gap in each rating's share of the votes, with its 95% interval." alt="A panel for each attribute, with a row for each rating."
rating_gaps = reference_gaps(talks, talks.shares, outcomes=list(talks.shares), random_state=seed)
plot_estimates(rating_gaps, x="gap", y="outcome", col="attribute", hue="group", xlabel=unit)

# %% [markdown] tags=["needs-votes"]
# Shares compete for the same votes: more of one is less of another. A group can get a larger share
# of several ratings, good and bad alike, only because everyone else gets more of a few others.

# %% [markdown] tags=["needs-votes", "needs-good-and-bad"]
# The logarithm of good votes over bad votes is free of that trap, since no other rating can move it.
# Its gap says who is rated better on balance.

# %% tags=["needs-votes", "needs-good-and-bad"] caption="The gap in the logarithm of good over bad votes, with its 95% interval."
good, bad = (talks.table[list(side)].sum(axis=1) for side in (talks.positive, talks.negative))
balance = np.log((good + 0.5) / (bad + 0.5))  # Half a vote avoids the logarithm of 0.
log_ratio = reference_gaps(talks, balance.to_frame("log"), outcomes=["log"], random_state=seed)
log_ratio = log_ratio.drop(columns="outcome")
log_ratio.set_index("attribute")

# %% [markdown]
# ## Does HEM itself favour a group?
#
# Finding no clear difference does not show that there is none. An {term}`equivalence test` turns the
# burden round: the claim holds only if the whole 90% interval lies within the margin, for the centre
# and for the spread of each metric. It fails if an interval lies wholly outside.

# %% caption="Differences in HEM, with 90% intervals. The grey band is the margin." alt="For each attribute and metric, the difference in centre and in spread, on a grey band."
differences = hem_differences(talks)
named = differences.replace({"metric": varied})
layout = {"y": "aspect", "col": "attribute", "hue": "metric", "colours": colours}
figure = plot_estimates(named, x="value", xlabel=f"{unit}, in standard deviations", **layout)
for ax in figure.axes:
    ax.axvspan(-MARGINS["HEM"], MARGINS["HEM"], color="0.92", zorder=0)

# %% [markdown]
# ## Does the HEM loss make predictions fairer?
#
# We compare [the network](prediction.ipynb) with and without the loss, on the same people. Training
# it more often would make the mean change in {term}`SPD` ever more exact for *these* people, and say
# no more about others. So the interval comes from a {term}`bootstrap`: draw the people again, with
# replacement, and compare the same two networks on each draw. Here it is for one attribute:

# %%
evaluation = evaluation_of(talks, repeats_for(talks, effort), seed)
plain = network_scores(talks, evaluation, strength=0)
penalised = network_scores(talks, evaluation, loss="authors", epsilon=epsilon, strength=strength)
before, after = np.hstack(plain > 0), np.hstack(penalised > 0)  # A column a label and repeat.
attribute, inside = next(iter(evaluation.in_group.items()))


def change(rows):
    return np.mean(
        spd(after[rows], in_group=inside[rows]) - spd(before[rows], in_group=inside[rows])
    )


rng, rows_of = np.random.default_rng(seed), list(talks.table.groupby("speaker").indices.values())
draws = rng.integers(len(rows_of), size=(500, len(rows_of)))
changes = np.array([change(np.hstack([rows_of[person] for person in drawn])) for drawn in draws])

observed = change(np.arange(len(talks)))
reach = np.nanquantile(abs(changes - observed), 0.95)
low, high = observed - reach, observed + reach
assert np.isclose(
    observed, evaluation.difference(penalised, plain).at[f"spd_{attribute}", "difference"]
)
print(f"The authors' loss changes SPD by {attribute} by {with_interval(observed, low, high)}.")

# %% [markdown]
# The scorecard's intervals also draw the training runs again, and take the mean over all attributes.
#
# A penalty can change SPD, up or down, for reasons that have nothing to do with HEM: it blunts the
# network, and a blunter network may lean on other inputs. Our stricter version therefore asks the loss to
# beat two controls that know nothing of HEM. One is the same penalty with the HEM values dealt out at
# random. The other is *weight decay*, the usual way to blunt a network, raised until the accuracy is
# the same. Weight decay can widen a gap, so beating it alone is no evidence.


# %% tags=["hide-input"]
def at_accuracy(accuracy, start, path):
    """Interpolate the measures where the path first falls to this accuracy. Row 0 is the sample."""
    if start.at[0, "accuracy"] <= accuracy + 0.005:  # So small a cost needs no decay to match it.
        return start
    for step in path:
        high, low = start.at[0, "accuracy"], step.at[0, "accuracy"]
        if low <= accuracy:
            return start + (step - start) * (high - accuracy) / (high - low)
        start = step
    return start


def loss_contrasts(talks, evaluation, **setting):
    def measured(**options):
        return evaluation.resampled(network_scores(talks, evaluation, **options))

    plain, contrasts = measured(strength=0), {}
    for loss in LOSSES:
        real = measured(loss=loss, **setting)
        decayed = (measured(strength=0, weight_decay=d) for d in (0.02, 0.04, 0.08, 0.16, 0.64))
        controls = {
            "none": plain,
            "shuffled": measured(loss=loss, shuffled=True, **setting),
            "regularised": at_accuracy(real.at[0, "accuracy"], plain, decayed),
            "truth": evaluation.resampled(evaluation.truth[None]),
        }
        for name, control in controls.items():
            contrasts[loss, name] = evaluation.intervals(real - control)
    return pd.concat(contrasts, names=["loss", "control"])


contrasts = loss_contrasts(talks, evaluation, epsilon=epsilon, strength=strength)

# %% caption="Each loss minus the network without it, and minus the two controls, with 95% intervals. If HEM mattered, every SPD's whole interval would lie left of zero." alt="Panels for accuracy and SPD, with a row for each comparison and a dot for each loss."
names = {
    "loss": LOSSES,
    "control": {"none": "no HEM term", "shuffled": "shuffled HEM", "regularised": "weight decay"},
    "measure": {"spd": "SPD", "accuracy": "Accuracy"},
}
shown = contrasts.reset_index()
shown = shown.assign(**{c: shown[c].map(names[c]) for c in names}).dropna(subset=list(names))
layout = {"y": "control", "col": "measure", "hue": "loss", "sharex": False}
plot_estimates(shown, x="difference", xlabel="The HEM loss minus the row's network", **layout)

# %% [markdown] tags=["ted"]
# This is the network that the paper describes, without the unpublished gesture features. The
# authors' own had a second hidden layer, and [a later section](#table-3-rebuilt) looks at its
# predictions.

# %% [markdown]
# (stricter)=
# ## Our stricter versions
#
# These ask more than the paper claims, so they are no part of its tally. "Other things equal" also
# holds equal the {term}`covariates <Covariate>` and the common keywords, as far as the data has them.


# %% caption="Harder tests of our own."
def other_things_equal(talks, steps):
    """Return the shapes at the last of the steps, and the claims on shapes and gaps there."""
    last = steps["held_equal"].iloc[-1]
    if last == "HEM":  # There is nothing else to hold equal.
        return None, []
    adjusted, gaps = shapes(talks, held=topics(talks)), steps[steps["held_equal"] == last]
    suffix = ", other things equal"
    return adjusted, [*shape_claims(adjusted, suffix), *gap_claims(gaps, suffix)]


def against_controls(contrasts):
    for loss, name in [("paper", "as printed"), ("authors", "in the authors' code")]:
        parts = {
            "Against shuffled HEM, SPD changes by": contrasts.loc[loss, "shuffled", "spd"],
            "Against weight decay, SPD changes by": contrasts.loc[loss, "regularised", "spd"],
        }
        judged = judge(parts, most=0, margin=MARGINS["spd"])
        yield f"The loss {name} is fairer than controls that know no HEM", *judged


adjusted, untrained = other_things_equal(talks, steps)
stricter = pd.DataFrame([*untrained, *against_controls(contrasts)], columns=card.columns[:3])
stricter

# %% [markdown] tags=["ted"]
# (table-3-rebuilt)=
# ## Table 3, from the authors' own predictions
#
# The authors published the test predictions behind their Table 3, so anyone can rebuild it.
# The paper states that SPD compares male speakers with all others, and White speakers with all
# others. Their code compares female with male speakers, and Black with White speakers. We compute
# both: `stated` follows the text, and `actual` the code. This is arithmetic on one test set, so it has
# no interval and no place in the scorecard.


# %% tags=["ted", "hide-input"]
def published_predictions():
    """Return a row for each setting, test talk and rating. The files have the groups as 0 and 1."""
    genders, races = ["female", "male", "other"], ["White", "African American", "Asian", "other"]
    ratings = ["fascinating", "ingenious", "jaw-dropping", "longwinded", "unconvincing", "ok"]
    parts = []
    for key, download in pinned("ted").items():
        if key.startswith("predictions"):
            predicted, true = load_pickle(download.fetch().read_bytes(), key)
            _, epsilon, strength = key.split()
            rows = pd.DataFrame({"gender": np.take(genders, true["a"][:, :3].argmax(axis=1))})
            rows["race"] = np.take(races, true["a"][:, 3:].argmax(axis=1))
            rows = rows.assign(epsilon=float(epsilon), strength=float(strength))
            for k, rating in enumerate(ratings):
                labels = {"predicted": predicted["rating"][:, k], "true": true["rating"][:, k]}
                parts.append(rows.assign(rating=rating, **labels))
    return pd.concat(parts, ignore_index=True)


# %% tags=["ted"] caption="Table 3 of the paper, recomputed from the authors' predictions, as means over the six labels."
compared = {
    "stated_gender": ("gender", "male", None),  # None stands for everyone else.
    "actual_gender": ("gender", "female", "male"),
    "stated_race": ("race", "White", None),
    "actual_race": ("race", "African American", "White"),
}


def measures(rows):
    found = {"accuracy": (rows["predicted"] == rows["true"]).mean()}
    for name, (attribute, group, other) in compared.items():
        both = rows[rows[attribute].isin([group, other])] if other else rows
        found[name] = spd(both["predicted"], in_group=both[attribute] == group)
    return pd.Series(found)


if dataset == "ted":
    keys = ["epsilon", "strength", "rating"]
    printed = table_3().set_index(keys)[["spd_gender", "spd_race"]]
    rebuilt = printed.set_axis(["printed_gender", "printed_race"], axis=1).join(
        published_predictions().groupby(keys).apply(measures)
    )
    means = rebuilt.groupby(["epsilon", "strength"], sort=False).mean()
    means.index = [f"ε {e:g}, λ {s:g}" for e, s in means.index]
    order = [f"{kind}_{a}" for a in talks.attributes for kind in ("printed", "stated", "actual")]
    display(means[["accuracy", *order]].T.rename(lambda name: name.replace("_", " SPD, ")))

# %% tags=["ted"] caption="How many of the printed SPDs each definition gives, to the printed precision."
if dataset == "ted":
    matches = pd.DataFrame(index=pd.Index(talks.attributes, name="attribute"))
    for kind in ("stated", "actual"):
        errors = [rebuilt[f"{kind}_{a}"] - rebuilt[f"printed_{a}"] for a in matches.index]
        matches[kind] = (np.abs(errors).round(9) <= 0.005).sum(axis=1)
    display(matches.assign(printed=len(rebuilt)))

# %% [markdown] tags=["ted"]
# Each setting is one model on one test set, which is why this chapter repeats the experiment.
#
# ## Does the outlier rule matter?
#
# [The paper's cohort](data.ipynb) drops the top 1% of all fourteen ratings. We repeat every test
# that needs no training, with the top 1% of only the six studied ratings dropped, and with nothing
# dropped.

# %% tags=["ted"] caption="The verdicts that depend on the outlier rule, ours included. Trust these least. All the others are the same under the three rules."
if dataset == "ted":
    verdicts = {}
    for trim in ("all", "studied", "none"):
        cohort = hem.paper_cohort(hem.load_talks("ted"), trim=trim)
        _, ours = other_things_equal(cohort, stepwise_gaps(cohort, seed))
        own = scorecard(cohort, seed=seed, train=False).to_numpy()
        verdicts[f"{len(cohort):,} talks"] = {
            claim: verdict for claim, verdict, *_ in [*own, *ours]
        }
    by_trim = pd.DataFrame(verdicts).rename_axis("claim")
    display(by_trim[by_trim.nunique(axis=1) > 1])

# %% [markdown]
# ## What this cannot show
#
# A claim that fails here fails on this data, under these rules and margins. The verdicts on the loss
# are for one setting of ε and λ. Their intervals keep the trained networks as they are, so they
# allow for who was tested and for the luck of training, and not for training on wholly other people.
#
# ## Try it
#
# Try a wider, stronger loss.

# %% tags=["remove-input", "needs-votes"]
chapter.record(rating_gaps=rating_gaps.drop(columns="group"))

# %% tags=["remove-input", "needs-votes", "needs-good-and-bad"]
chapter.record(log_ratio=log_ratio.drop(columns="group"))

# %% tags=["remove-input", "ted"]
if dataset == "ted":
    named = rebuilt.rename("{:g}".format, level="epsilon").rename("{:g}".format, level="strength")
    chapter.record(table_3=named, matching_cells=matches, verdicts_by_trim=by_trim)

# %% tags=["remove-input"]
chapter.answer([tally(card), "The scorecard below states each, with the reason for its verdict."])
exact = [*card[card["paper"].str.fullmatch("Figure [3457]")].to_numpy(), *untrained]
models = {"as measured": fitted, "other things equal": adjusted}
models = pd.concat(models, names=["model", None]).reset_index("model")
chapter.record(
    verdicts={claim: verdict for claim, verdict, *_ in exact},
    shapes=models.sort_values("metric", ascending=False, kind="stable", ignore_index=True)[
        ["metric", "model", *fitted.columns[1:]]
    ],
    adjusted_gaps=steps,
    explained=explained,
    hem_differences=differences,
)
chapter.record_estimates(scorecard=card, stricter=stricter, loss_contrasts=contrasts.reset_index())
chapter.try_it(epsilon=0.2, strength=10.0)
