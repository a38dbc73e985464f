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
# HEM is meant to measure quality. If it does, ratings should follow it. Do they?

# %% tags=["parameters", "remove-cell"]
dataset = "simulated"
seed = 0
vectors = ""

# %% tags=["remove-input"]
from hem.book.chapter import Chapter, md
from hem.book.sentences import quoted
from hem.metric.binning import min_max
from hem.plots.heterogeneity import plot_bin_counts, plot_hem_by_group, plot_ratings_by_bin
from hem.plots.theme import HEM_NAMES
from hem.studies.bias import bin_counts, ratings_by_bin
from hem.studies.shape import hem_correlations, overall_slopes
from hem.wording import count, listing, signed

chapter = Chapter("quality", dataset=dataset, seed=seed, vectors=vectors)
talks = chapter.load()
if talks.hem.empty:
    chapter.stop(
        "HEM needs transcripts or recordings of action units that can be scored, and this dataset has too few."
    )

# %% tags=["remove-input"]
plural, paper = md(talks.plural), talks.kind == "ted"
slopes = overall_slopes(talks)
trends = [
    f"{'improve' if row.low > 0 else 'worsen' if row.high < 0 else 'show no clear trend'} with "
    f"{HEM_NAMES[metric]} (correlation {signed(row.value, 2)}, 95% interval {signed(row.low, 2)} to {signed(row.high, 2)})"
    for metric, row in slopes.iterrows()
]
chapter.answer(
    f"Taken together, ratings {listing(trends)}. In this sample, a straight line in "
    f"{'either metric' if len(slopes) > 1 else 'it'} accounts for at most "
    f"{slopes['value'].pow(2).max():.1%} of their variance."
)
chapter.record(overall_slopes=slopes)

# %% [markdown]
# ## Five bins
#
# The paper expects variety to help up to a point: too little bores an audience, and too much loses
# it. To see the shape, it scales each metric to run from 0 to 1 and cuts that range into five bins
# of equal width:
#
# $$
# \begin{aligned}
# h_i &= \frac{\mathrm{HEM}_i - \min \mathrm{HEM}}{\max \mathrm{HEM} - \min \mathrm{HEM}} \\
# \text{bin}_i &= \min(\lfloor 5 h_i \rfloor, 4)
# \end{aligned}
# $$

# %%
counts = bin_counts(talks)

# %% tags=["remove-input"]
chapter.figure(
    plot_bin_counts(counts, plural=talks.plural),
    caption=("Figure 8 of the paper. " if paper else "")
    + f"The number of {talks.plural} in each bin. Equal widths need not give equal counts.",
    alt="A bar for each of the five bins of each metric.",
)
sizes = [
    f"{column.min():,} to {column.max():,} for {HEM_NAMES[metric]}"
    for metric, column in counts.items()
]
chapter.say(
    f"The number of {plural} in a bin runs from {listing(sizes)}. The thinner a bin, the wider its intervals in the figures that follow."
    + (" This edition uses the HEM values that the authors published." if paper else "")
)
if unscored := int(talks.hem.isna().any(axis=1).sum()):
    chapter.say(
        f"{unscored:,} of the {len(talks):,} {plural} lack a value, and are left out wherever it is needed."
    )
chapter.record(bin_counts=counts.to_dict("list"))

# %% [markdown]
# ## Ratings in each bin
#
# If the paper is right, a good rating rises and then levels off or falls, and a bad one does the
# opposite. Each interval is a 95% interval for the bin's mean, and counts several rows of one person
# as the related evidence that they are.

# %%
means = ratings_by_bin(talks)
correlations = hem_correlations(talks)

# %% tags=["remove-input"]
chapter.figure(
    plot_ratings_by_bin(means, unit="Mean share of the votes" if talks.votes else "Mean score"),
    caption=("Figure 3 of the paper. " if paper else "")
    + "The mean rating in each bin. Compare a curve's rise or fall with the height of its intervals. "
    "A bin of under five people has no point.",
    alt="A panel for each rating, with its mean and interval in each bin of each metric.",
)
chapter.table(
    correlations.rename(columns=HEM_NAMES).rename_axis("rating"),
    caption="Spearman's rank correlation of each rating with HEM, which needs no bins.",
    digits=2,
)
agreeing = correlations.gt(0).eq(correlations.index.isin(talks.positive), axis=0)
rating, metric = correlations.abs().stack().idxmax()
chapter.say(
    f"The sign is as the paper expects in {agreeing.sum().sum()} of {count(agreeing.size, 'case')}. "
    f"The strongest is {signed(correlations.at[rating, metric], 2)}, of {quoted([rating])} with {HEM_NAMES[metric]}. "
    "Whether the curves really bend is hard to see by eye, so [the claims chapter](claims.ipynb) tests it."
)
chapter.record(
    correlations=correlations.rename_axis("rating"),
    means=means[["metric", "outcome", "bin", "n", "mean"]],
)

# %% [markdown]
# ## HEM in each group
#
# The next chapter uses HEM as a yardstick for comparing groups. That is only fair if the yardstick
# does not itself favour a group.

# %%
scaled = min_max(talks.hem)

# %% tags=["remove-input"]
chapter.figure(
    plot_hem_by_group(scaled, talks.sides),
    caption=("Figure 7 of the paper. " if paper else "")
    + "The distribution of HEM for each reference group and for everyone else. Look for a shift between the two outlines.",
    alt="Two overlaid histograms for each metric and attribute.",
)

# %% [markdown]
# Histograms that look alike do not show that two distributions are alike.
# [The claims chapter](claims.ipynb) states how large a difference would matter, and tests for it.
#
# ## What this cannot show
#
# A correlation does not say that variety earns better ratings. Length and subject may move both. And
# the less of the ratings HEM accounts for, the less it means to say that two rows with equal HEM are
# of equal quality.
#
# ## Try it

# %% tags=["remove-input"]
chapter.try_it()
