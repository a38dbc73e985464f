# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Gaps between groups
#
# Are some groups rated differently from others? This chapter measures one gap by hand and asks
# whether chance could have made it. Then it audits every group on every rating.

# %% tags=["parameters"]
dataset = "simulated"
seed = 0
vectors = ""

# %%
import numpy as np
import pandas as pd
import seaborn as sns

import hem
from hem.plots.theme import GREY, HEM_NAMES, INK, palette, panels
from hem.ratings.intervals import means_by
from hem.ratings.parity import cv_prob
from hem.wording import Sentences, listing

talks = hem.load_cohort(dataset, random_state=seed, vectors=vectors)

# %% tags=["remove-input"]
from hem.book.chapter import Chapter

chapter = Chapter("bias", talks, dataset=dataset, seed=seed, vectors=vectors)

# %% [markdown]
# (spd)=
# ## One gap, by hand
#
# The {term}`gap` of a group $G$ in an outcome $Y$ is the group's mean minus everyone else's:
#
# $$
# \text{gap} = E(Y \mid G) - E(Y \mid \text{not } G).
# $$
#
# For a yes or a no, such as a {term}`label`, the mean is how often the answer is yes, and the size
# of the gap is the *statistical parity difference*, {term}`SPD`. Take the first outcome and the
# first {term}`reference group`, and let each person count once, however often they were rated.

# %%
outcome = talks.studied[0]
attribute, reference = next(iter(talks.attributes.items()))
rows = talks.shown_rows.dropna(subset=outcome)
rows = rows.assign(inside=rows[attribute] == reference)
people = rows.groupby(["speaker", "inside"])[outcome].mean().reset_index("inside")

y, inside = people[outcome].to_numpy(), people["inside"].to_numpy()
gap = y[inside].mean() - y[~inside].mean()

one = hem.audit_ratings(people, outcomes=outcome, groups="inside", speaker="", rater="")
assert np.isclose(gap, one.gaps.set_index("group").at["True", "gap"])
print(f"On {outcome}, the plain gap of {attribute} “{reference}” is {gap:+.3f}.")

# %% [markdown]
# Two groups never get quite the same mean. To see what chance alone gives, deal the group out to
# the people at random, many times, and measure the gap each time. That is a
# {term}`permutation test`.

# %% caption="The gaps that chance gives, and the real one as a line. The further the line lies outside the heap, the less chance can explain it." alt="A histogram of the gaps after random deals, with a vertical line at the observed gap."
rng = np.random.default_rng(seed)
deals = (rng.permutation(inside) for _ in range(2000))
chance = [y[dealt].mean() - y[~dealt].mean() for dealt in deals]

ax = sns.histplot(chance, bins=25, color=GREY)
ax.axvline(gap, color=INK)
ax.set(xlabel=f"Gap in {outcome}", ylabel="Random deals")

# %% [markdown]
# ## Every group, on every outcome
#
# Look at enough gaps, and one will seem clear by luck. An audit allows for all that it looks at, so
# that where nothing differs it reports any gap at all at most one time in twenty. It has to be told
# what each column means. `talks.roles` holds that, and `hem audit` takes the same as flags.

# %%
audit = hem.audit_ratings(talks.rows, **talks.roles, random_state=seed)
findings = audit.summary()
print(findings[0])

# %% [markdown] tags=["ted"]
# Among these roles is `unit="row"`. It asks for rates by talk, as the paper gives them, where an
# audit would otherwise count each speaker once, as we did by hand. The intervals and tests still
# treat one speaker's talks as related.

# %% caption="Each group's gap, with its 95% interval. An interval that is far from zero is a clear gap, and a wide one means few people." alt="For each outcome and group, a dot at the gap and a line for its interval."
audit.plot()

# %% [markdown]
# A gap that is not reported has one of two verdicts. It is *no sizeable gap* if its whole
# {term}`interval` lies within 0.2 {term}`standard deviations <standard deviation>` of zero. For a
# yes or a no, the ratio of the two rates, the {term}`impact ratio`, must also lie surely between 0.8
# and 1.25. Otherwise there is *too little data to tell*, and a sizeable gap is still possible. Here
# are the first findings, which start with the largest gap.

# %%
Sentences(findings[1:7])


# %%
def with_gap(gaps, verdict="verdict"):
    found = gaps[gaps[verdict].isin(["higher", "lower"])]
    return (found["attribute"] + " “" + found["group"] + "”").unique()


reported = with_gap(audit.gaps)
overall = f"Groups with a clear gap on some outcome: {listing(reported)}."
print(overall)

# %%
top = audit.gaps.dropna(subset="rate").sort_values(["p_corrected", "p", "gap"]).iloc[0]
who = f"people in the {top['attribute']} group “{top['group']}”"
others = "everyone else" if top["against"] == "everyone else" else f"the group “{top['against']}”"
lead = "The clearest gap between groups"
lead = lead if len(reported) else "Chance could explain every gap between groups, even the clearest"

# %% tags=["needs-votes"]
clearest = (
    f"{lead}: {top['rate']:.0%} of the {talks.plural} by {who} rank in the upper half for "
    f"the rating “{top['outcome']}”, against {top['other_rate']:.0%} for {others}."
)
print(clearest)

# %% tags=["needs-scores"]
size = (
    f"{100 * abs(top['gap']):.1f} percentage points" if top["binary"] else f"{abs(top['gap']):.3g}"
)
clearest = (
    f"{lead}: on average, “{top['outcome']}” is {size} {'higher' if top['gap'] > 0 else 'lower'} "
    f"for {who} than for {others}."
    if np.isfinite(top["gap"])
    else findings[1]
)
print(clearest)

# %% [markdown]
# (figure-4)=
# ## The reference group against everyone else
#
# The paper's method joins all other groups into one. That gives larger groups and narrower
# intervals, but it can hide groups that fare very differently.

# %%
sides = talks.audit(sides=True, random_state=seed)
references = sides.gaps["group"] == sides.gaps["attribute"].map(talks.attributes)

# %% tags=["hide-input"] caption="Each side's plain rate or mean, with its 95% interval. With no gap, the two dots of an attribute would stand one above the other." ted_caption="Figure 4 of the paper, recomputed." alt="A panel for each outcome, with a dot and an interval for each reference group and for everyone else."
height = 0.5 + 0.45 * len(talks.attributes)
figure, axes = panels(len(talks.studied), height=height, sharex=talks.votes, sharey=True)
for ax, (name, part) in zip(axes, sides.gaps.groupby("outcome", sort=False), strict=True):
    for place, row in enumerate(part.itertuples()):
        colour = palette(part.loc[part["attribute"] == row.attribute, "group"])[row.group]
        ax.plot([row.rate_low, row.rate_high], [place, place], color=colour)
        ax.plot(row.rate, place, "o", color=colour)
    ax.set_yticks(range(len(part)), (part["attribute"] + ": " + part["group"]).str[:28])
    ax.set(title=name[:22], ylim=(len(part) - 0.5, -0.5))
figure.supxlabel("Rate of the label" if talks.votes else "Mean")

# %% caption="Each reference group's gap. An interval speaks for its own row, while the verdict allows for all rows."
sides.readable()[references].filter(
    ["outcome", "attribute", "group", "gap (95% interval)", "verdict"]
).reset_index(drop=True)

# %% [markdown] tags=["ted"]
# The paper gives these rates only as bars. Its caption says that men get the three positive labels
# more often, with no such gap in the negative ones, and that White speakers get all six more often.
# [The claims chapter](claims.ipynb) holds each statement against the table above.

# %% [markdown] tags=["needs-simulated"]
# In a simulation the truth is known, so the intervals can be checked.

# %% tags=["needs-simulated"]
found = sides.gaps[references]
planted = found["attribute"].map(talks.planted).where(found["outcome"].isin(talks.positive), 0)
held = planted.between(found["low"], found["high"]).sum()
print(f"{held} of the {len(found)} intervals hold the planted gap, where 95 in 100 should.")

# %% [markdown] tags=["needs-folder", "needs-covariates"]
# ## At equal covariates
#
# Groups may differ in something else that moves a rating. An {term}`adjusted gap` compares people
# who are alike in the {term}`covariates <covariate>` that `dataset.yml` names. If a covariate is
# itself a result of unequal treatment, holding it equal hides that part of the gap.

# %% tags=["needs-folder", "needs-covariates"] caption="The clearest gaps as they are, and at equal covariates."
adjusted = talks.audit(**talks.controls, n_resamples=99)  # A regression needs no random deals.
shown = audit.gaps.dropna(subset="rate").nsmallest(40, "p").index.sort_values()
table = adjusted.readable().filter(regex="outcome|attribute|group|gap|adjusted")
table.loc[shown].reset_index(drop=True)

# %% tags=["needs-folder", "needs-covariates"]
left = listing(with_gap(adjusted.gaps, "adjusted_verdict"))
at_equal = f"At equal {listing(talks.covariates)}, those with a clear gap are: {left}."
overall = f"{overall} {at_equal}"
print(at_equal)

# %% [markdown] tags=["needs-combinations"]
# ## Combinations of groups
#
# Looking at one attribute at a time can hide a gap too: two groups may each fare well enough, while
# those who are in both fare badly. Here the sides of the first two attributes are combined.

# %% tags=["needs-combinations"] caption="Each combination's gap to everyone else, with its 95% interval."
two = list(talks.attributes)[:2]
combined = talks.audit(sides=True, groups=two, intersections=True, random_state=seed)
cells = combined.readable()[~combined.gaps["attribute"].isin(two)]
cells.pivot(index="outcome", columns="group", values="gap (95% interval)").loc[talks.studied]

# %% [markdown] tags=["needs-rates"]
# ## One number for all groups
#
# {term}`CV_prob` sums up a yes-or-no outcome over every combination of groups. It is the standard
# deviation of their rates $p_g$ over the mean of their rates, and 0 means that all rates are equal:
#
# $$
# \text{CV}_{prob} = \frac{\operatorname{sd}_g(p_g)}{\operatorname{mean}_g(p_g)}.
# $$

# %% tags=["needs-votes"]
cells = talks.table.groupby(list(talks.attributes)).ngroup()
rates = talks.labels[outcome].groupby(cells).mean()

assert np.isclose(rates.std() / rates.mean(), cv_prob(talks.labels[outcome], groups=cells))

# %% [markdown] tags=["needs-rates"]
# A small group has an extreme rate by chance alone, which inflates that number. So the audit leaves
# out combinations of under five people, and its corrected value takes out what chance adds to the
# rest.

# %% tags=["needs-rates"] caption="The spread of each outcome's rate over the combinations of groups."
audit.dispersion.rename(columns={"cv_prob": "CV_prob", "corrected": "corrected for chance"})

# %% [markdown] tags=["needs-hem"]
# (figure-5)=
# ## At equal HEM
#
# A gap might reflect a real difference in quality. The paper's answer is to cut {term}`HEM` into
# five bins of equal width, and to compare within each: if that kind of quality explained a gap, the
# two curves of a panel would coincide. Each talk counts once here, and there is room for the first
# two attributes and six outcomes.

# %% tags=["needs-hem"]
bins = talks.hem_bins
outcomes = (talks.labels if talks.votes else talks.shares)[talks.studied[:6]]
by_bin = {
    (name, metric): means_by(
        outcomes.where(talks.shown(bins[metric], within=talks.sides[name]), axis=0),
        [talks.sides[name].rename("side"), bins[metric].rename("bin")],
        speakers=talks.table["speaker"],
    )
    for name in list(talks.attributes)[:2]
    for metric in bins
}

# %% tags=["needs-hem", "hide-input"] caption="Each side's rate or mean within bins of HEM, with 95% intervals. A bin has no dot if it would reveal the ratings of under five people." ted_caption="Figure 5 of the paper, recomputed: its parts A to D, from top to bottom." alt="For each attribute and kind of HEM, a panel for each outcome with one curve for each side."
for (name, metric), means in by_bin.items():
    figure, axes = panels(outcomes.shape[1], columns=3, height=1.4, sharey=talks.votes)
    colours = palette(means["side"])
    for ax, (title, part) in zip(axes, means.groupby("outcome", sort=False), strict=True):
        for shift, (side, colour) in zip((-0.08, 0.08), colours.items(), strict=False):
            curve = part[part["side"] == side].set_index("bin").reindex(range(5))
            errors = curve[["low", "high"]].sub(curve["mean"], axis=0).abs().T
            ax.errorbar(
                curve.index + shift, curve["mean"], errors, fmt=".-", color=colour, label=side
            )
        ax.set(title=title[:18], xticks=range(5))
    figure.legend(*ax.get_legend_handles_labels(), title=name, loc="outside upper center", ncols=2)
    figure.supxlabel(f"{HEM_NAMES[metric]} bin, from least to most varied")
    figure.supylabel("Rate of the label" if talks.votes else "Mean")

# %% tags=["needs-hem"]
pairs = pd.concat(by_bin, names=["attribute", "metric"]).dropna()
pairs = pairs.groupby(["attribute", "metric", "outcome", "bin"]).agg(
    {"side": "size", "low": "max", "high": "min"}
)
apart = pairs.query("side == 2").eval("low > high")
print(f"The two intervals are apart in {apart.sum()} of the {len(apart)} places that have both.")

# %% [markdown] tags=["ted"]
# The paper's figure shows far narrower bars. Its code divides the spread of 100 bootstrap means by
# √100, which makes them about a tenth as wide as a sample of this size allows.

# %% [markdown] tags=["needs-hem"]
# Cutting the data into bins leaves little in each, so an overlap is no proof of equality.

# %% [markdown] tags=["needs-claims"]
# [The claims chapter](claims.ipynb) asks the same question of all the bins at once.

# %% [markdown]
# ## What a gap cannot show
#
# A gap shows that ratings differ. It does not show why, and it does not prove prejudice: groups may
# differ in their subjects, in who rates them, and in qualities that nobody measured. Only an
# experiment, in which the same performance is credited to different people, could settle that.
#
# ## Try it
#
# Simulate data with no planted gap, and see whether the audit keeps quiet.

# %% tags=["remove-input", "needs-hem"]
chapter.record(intervals_apart=apart.sum(), intervals_compared=len(apart))

# %% tags=["remove-input"]
chapter.answer([clearest, overall])
columns = ["outcome", "attribute", "group", "n", "rate", "gap", "low", "high", "verdict"]
large = audit.gaps[audit.gaps["rate"].notna()]
chapter.record(gaps=sides.gaps[columns], all_groups=large[columns], dispersion=audit.dispersion)
chapter.try_it(dataset="simulated:0", vectors="")
