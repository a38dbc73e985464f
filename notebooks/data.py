# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The data
#
# Who is in the data, and how do their ratings become labels?

# %% tags=["parameters", "remove-cell"]
dataset = "simulated"
seed = 0
vectors = ""

# %% tags=["remove-input"]
from hem import load_talks
from hem.book.chapter import Chapter, md
from hem.datasets.published import TABLE_1
from hem.plots.dataset import plot_cohort_path, plot_rating_distributions
from hem.studies.cohort import labels_of
from hem.studies.description import cohort_path, group_counts, variables
from hem.wording import count, listing

chapter = Chapter("data", dataset=dataset, seed=seed, vectors=vectors)
talks = chapter.load()

# %% tags=["remove-input"]
counts = group_counts(talks)
plural = md(talks.plural)
majorities = [
    f"“{md(group)}” for {md(attribute)} ({counts.loc[(attribute, group), 'share']:.0%} of the {plural})"
    for attribute, group in talks.attributes.items()
]
chapter.answer(
    f"We analyse {len(talks):,} {plural} by {talks.table['speaker'].nunique():,} people. "
    f"The reference group is {listing(majorities)}."
)
chapter.record(talks=len(talks), groups=counts[["n", "people"]], planted=talks.planted)

# %% [markdown] tags=["ted"]
# ## From every talk to the paper's cohort
#
# The talks appeared on TED's site between 2006 and 2017, when a viewer could describe a talk with
# words from a fixed list of fourteen. The authors of the paper published the vote counts, their HEM
# values and their predictions, and that is what makes this book possible.
#
# The paper analyses its talks "after removal of outliers", and does not give the rule. This one
# reproduces its counts: keep the talks that have both HEM values, then cut the top 1% of
# HEM<sub>ges</sub>, of each rating's share in alphabetical order, and of HEM<sub>tr</sub>.

# %% tags=["remove-input", "ted"]
if talks.kind == "ted":
    path = cohort_path(load_talks("ted"))
    chapter.figure(
        plot_cohort_path(path),
        caption=f"The path from {path.iloc[0]:,} talks to {path.iloc[-1]:,}. Each cut is small, but there are {len(path) - 2} of them.",
        alt="A bar for the number of talks left after each step of the outlier rule.",
    )
    chapter.say(
        f"The cuts remove {1 - path.iloc[-1] / path.iloc[1]:.0%} of the usable talks, and they "
        "select on the outcome. [The claims chapter](claims.ipynb) checks whether that matters."
    )
    chapter.record(cohort_path=path)

# %% [markdown]
# ## The groups
#
# A *sensitive attribute* sorts people into groups that should be treated alike. Each attribute has
# one *reference group*, which later chapters compare with everyone else.

# %%
counts = group_counts(talks)

# %% tags=["remove-input"]
shown = counts.rename(columns={"n": talks.plural, "people": "distinct people"})
caption = "The size of each group."
if talks.kind == "ted":
    shown.insert(1, "in the paper", [TABLE_1[group] for group in shown.index])
    agreeing = (shown["in the paper"] == counts["n"]).sum()
    caption = f"Table 1 of the paper, recomputed: {agreeing} of its {len(shown)} counts agree."
chapter.table(shown, caption=caption)
if talks.kind == "ted":
    chapter.say(
        "**Gender and race are as crowd workers perceived them**, on Amazon Mechanical Turk. "
        "They are not how the speakers describe themselves, and “other” includes talks for which "
        "the workers gave no answer. Perception is what could sway a viewer's vote, but it is "
        "no fact about a person, so this book shows groups and never names a speaker."
    )
if talks.planted:
    gaps = [f"{gap:.2f} for {attribute}" for attribute, gap in talks.planted.items()]
    chapter.say(
        f"The simulation plants a gap of {listing(gaps)}: that much more often, a talk of the "
        "reference group gets a positive label. Negative labels have no planted gap."
    )
if talks.notes:
    chapter.say(
        "Loading the data made these choices:\n\n" + "".join(f"- {md(n)}\n" for n in talks.notes)
    )

# %% [markdown]
# ## From ratings to labels
#
# Vote counts grow with the audience, so each count is divided by the total of all votes. Scores
# stay as they are. A *label* then says whether a value is in the upper half:
#
# $$
# Y_{i,r} = \begin{cases} 1 & \text{if } s_{i,r} \ge \operatorname{median}_j s_{j,r} \\ 0 & \text{otherwise,} \end{cases}
# $$
#
# where $s_{i,r}$ is row $i$'s share or score for rating $r$. If half the rows tie at the lowest
# value, only those above it get a 1.

# %%
shares = talks.shares[talks.studied]
labels = labels_of(talks)

# %% tags=["remove-input"]
paper = talks.kind == "ted"
chapter.figure(
    plot_rating_distributions(
        shares, unit="Share of the votes" if talks.votes else "Score", plural=talks.plural
    ),
    caption=("Figure 9 of the paper. " if paper else "")
    + "The ratings before they become labels. The dashed line is the median.",
    alt="A histogram for each studied rating.",
)
rates = labels.mean()
chapter.say(
    f"With {count(len(rates), 'studied rating')}, each label is 1 for "
    + (
        f"{rates.min():.0%}"
        if f"{rates.min():.0%}" == f"{rates.max():.0%}"
        else f"{rates.min():.0%} to {rates.max():.0%}"
    )
    + f" of the {plural}. Always guessing the commoner value would be right "
    f"{rates.combine(1 - rates, max).mean():.0%} of the time: the accuracy that a predictor has to beat."
)
chapter.table(
    variables(talks),
    caption=("Table 2 of the paper. " if paper else "") + "The variables and their roles.",
)
chapter.record(medians=shares.median(), label_rates=rates)

# %% [markdown]
# ## What the data cannot show
#
# A label is relative: it says that a rating is high for this collection, not that it is high. And
# the data holds only those who were rated. Whoever never got the chance is missing from every
# figure in this book.
#
# ## Try it
#
# Run this chapter alone:

# %% tags=["remove-input"]
chapter.try_it()
