# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # HEM and ratings
#
# {term}`HEM` measures variety: HEM<sub>tr</sub> in the words of a transcript, and HEM<sub>ges</sub>
# in the gestures of a face. The paper takes it for a measure of quality. If it is one, ratings
# should follow it. Do they? We look at the curve, put a number on it, and check whether HEM itself
# differs between groups.

# %% tags=["parameters"]
dataset = "simulated"
seed = 0
vectors = ""

# %%
import numpy as np
import pandas as pd
import seaborn as sns
import statsmodels.formula.api as smf

import hem
from hem.plots.theme import HEM_COLOURS, palette, panels, short
from hem.ratings.intervals import means_by
from hem.studies.claims import overall_rating

talks = hem.load_cohort(dataset, random_state=seed, vectors=vectors)
ratings, people = talks.shares[talks.studied], talks.table["speaker"]
varied = {"hem_tr": "words", "hem_ges": "gestures"}

# %% tags=["remove-input"]
from hem.book.chapter import Chapter

chapter = Chapter("quality", talks, dataset=dataset, seed=seed, vectors=vectors)

# %% [markdown]
# (figure-8)=
# ## Five bins
#
# The paper expects variety to help up to a point: too little is dull, and too much confuses. To see
# the shape, it scales each metric to run from 0 to 1, and cuts that range into five bins of equal
# width:
#
# $$
# \begin{aligned}
# h_i &= \frac{\mathrm{HEM}_i - \min \mathrm{HEM}}{\max \mathrm{HEM} - \min \mathrm{HEM}} \\
# \text{bin}_i &= \min(\lfloor 5 h_i \rfloor, 4)
# \end{aligned}
# $$

# %%
values = talks.hem.iloc[:, 0].dropna()
h = (values - values.min()) / (values.max() - values.min())
by_hand = np.minimum(np.floor(5 * h), 4)

assert (by_hand == talks.hem_bins.iloc[:, 0].dropna()).all()

# %% caption="How many talks fall in each bin. Equal widths need not give equal counts." ted_caption="Figure 8 of the paper, recomputed from the published HEM values." alt="A bar for each of the five bins of each metric."
bins = talks.hem_bins
counts = bins.apply(pd.Series.value_counts).reindex(range(5)).fillna(0).astype(int)

figure, axes = panels(counts.shape[1], sharey=True)
for ax, (metric, sizes) in zip(axes, counts.items(), strict=False):
    sns.barplot(x=range(5), y=sizes.tolist(), color=HEM_COLOURS[metric], ax=ax)
    ax.bar_label(ax.containers[0])
    ax.margins(y=0.1)
    ax.set(xlabel=f"Bin of variety in {varied[metric]}", ylabel=f"Number of {talks.plural}")

# %% [markdown]
# The thinner a bin, the less its mean can be trusted. Talks that have no value of a metric are left
# out wherever it is needed.
#
# (figure-3)=
# ## Ratings in each bin
#
# If the paper is right, a good rating rises and then levels off or falls, and a bad one does the
# opposite. Each bin's mean gets a 95% {term}`interval`. Several talks by one person tend to be
# rated alike, so the interval counts them as related evidence.

# %%
by_metric = {
    metric: means_by(ratings.where(talks.shown(own), axis=0), [own.rename("bin")], speakers=people)
    for metric, own in bins.items()
}
means = pd.concat(by_metric, names=["metric", None]).reset_index("metric")

# %% tags=["hide-input"] caption="The mean rating in each bin. Compare a curve's rise or fall with the height of its intervals. A bin has no point if it would reveal the ratings of under five people." ted_caption="Figure 3 of the paper, recomputed." alt="A panel for each rating, with its mean and interval in each bin of each metric."
figure, axes = panels(ratings.shape[1], height=1.7, sharex=True)
for ax, rating in zip(axes, ratings, strict=False):
    for shift, (metric, rows) in zip([-0.07, 0.07], by_metric.items(), strict=False):
        rows = rows[rows["outcome"] == rating]
        reach = [rows["mean"] - rows["low"], rows["high"] - rows["mean"]]
        style = {"color": HEM_COLOURS[metric], "marker": "o", "markersize": 4}
        ax.errorbar(rows["bin"] + shift, rows["mean"], reach, label=varied[metric], **style)
    ax.set(title=short(rating, 24), xticks=range(5))
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
figure.supxlabel("Bin, from least to most varied")
figure.supylabel("Mean rating")

# %% [markdown]
# Bins hide detail and depend on the most extreme value. Spearman's {term}`correlation` needs none:
# it is positive if talks that rank higher in HEM tend to rank higher in the rating.

# %% caption="The rank correlation of each rating with each metric. The paper expects it above zero for a good rating, and below zero for a bad one."
correlations = talks.hem.apply(ratings.corrwith, method="spearman").rename_axis("rating")
correlations.rename(columns=varied)

# %% [markdown]
# ## How much does variety explain?
#
# For a single number we need a single rating. The *overall* rating is the mean of all the ratings,
# each measured in its own {term}`standard deviations <Standard deviation>`, with the bad ones
# turned round. We fit a straight line to it. With both sides in standard deviations, the line's
# {term}`slope` is a correlation. A parabola can also bend, and its $R^2$ is the share of the
# differences between talks that it explains.

# %% caption="The overall rating against each metric: the slope with its 95% interval, and the share that a parabola explains."
fits = {}
for metric, values in talks.hem.items():
    z = (values - values.mean()) / values.std()
    data = pd.DataFrame({"rating": overall_rating(talks), "z": z, "person": people}).dropna()
    by_person = {"groups": pd.factorize(data["person"])[0]}
    line = smf.ols("rating ~ z", data).fit(cov_type="cluster", cov_kwds=by_person, use_t=True)
    parabola = smf.ols("rating ~ z + I(z**2)", data).fit()
    fits[metric] = [line.params["z"], *line.conf_int().loc["z"], max(parabola.rsquared_adj, 0)]

slopes = pd.DataFrame(fits, index=["value", "low", "high", "explained"]).T.rename_axis("metric")
slopes.rename(index=varied, columns={"value": "slope"})

# %% [markdown]
# Whether the curves really bend is hard to see by eye, so [the claims chapter](claims.ipynb) tests it.
#
# (figure-7)=
# ## HEM in each group
#
# The next chapter uses HEM as a yardstick for comparing groups. That is only fair if the yardstick
# does not itself favour a group.

# %% tags=["hide-input"] caption="The distribution of HEM in each reference group and among everyone else. Look for a shift between the two outlines." ted_caption="Figure 7 of the paper, recomputed." alt="Two overlaid histograms for each attribute and metric."
scaled = talks.hem_scaled
pairs = [(attribute, metric) for attribute in talks.attributes for metric in scaled]
edges = np.linspace(0, 1, 1 + np.clip(len(talks) // 15, 5, 20))

figure, axes = panels(len(pairs))
for ax, (attribute, metric) in zip(axes, pairs, strict=False):
    sides = talks.sides[attribute][scaled[metric].notna()]
    colours = palette(talks.sides[attribute].unique())
    for side, values in scaled[metric].groupby(sides[talks.shown(sides)]):
        style = {"stat": "density", "element": "step", "alpha": 0.2, "color": colours[side]}
        sns.histplot(x=values.to_numpy(), bins=edges, label=f" {short(side, 18)}", ax=ax, **style)
        ax.legend(title=short(attribute, 18))
    ax.set(xlabel=f"Variety in {varied[metric]}, scaled")
    ax.margins(y=0.7)

# %% [markdown]
# Histograms that look alike do not show that two distributions are alike.
# [The claims chapter](claims.ipynb) states how large a difference would matter, and tests for it.
#
# ## What this cannot show
#
# A correlation does not say that variety earns better ratings. Length and subject may move both. And
# the less of the ratings HEM explains, the less it means to say that two talks with equal HEM are
# of equal quality.
#
# ## Try it

# %% tags=["remove-input"]
from hem.wording import listing, with_interval

explained = listing(
    f"variety in {varied[m]} explains {x:.1%}" for m, x in slopes["explained"].items()
)
rising = listing(
    f"{with_interval(r.value, r.low, r.high, 2)} for {varied[r.Index]}" for r in slopes.itertuples()
)
chapter.answer(
    [
        f"{explained.capitalize()} of the differences in how {talks.plural} are rated overall.",
        f"The correlation with the overall rating, with a 95% interval, is {rising}.",
    ]
)
chapter.record(
    overall_slopes=slopes,
    bin_counts=counts.to_dict("list"),
    correlations=correlations,
    means=means.astype({"bin": str})[["metric", "outcome", "bin", "n", "mean"]],
)
chapter.try_it()
