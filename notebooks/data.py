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
# Who is in the data, and how do their ratings become labels? This chapter counts the groups that
# the book compares, and turns each rating into the yes or no that the paper's method works on.

# %% tags=["parameters"]
dataset = "simulated"
seed = 0
vectors = ""

# %%
import pandas as pd
import seaborn as sns

import hem
from hem.plots.theme import GREY, INK, panels
from hem.wording import Sentences, count, listing

talks = hem.load_cohort(dataset, random_state=seed, vectors=vectors)

# %% tags=["remove-input"]
from hem.book.chapter import Chapter

chapter = Chapter("data", talks, dataset=dataset, seed=seed, vectors=vectors)

# %% [markdown] tags=["needs-folder"]
# "The paper", here and later, is [one of 2020](https://arxiv.org/abs/2012.06157) on bias in ratings,
# whose method this book applies to your data.

# %% [markdown] tags=["ted"]
# ## From every talk to the paper's cohort
#
# The talks appeared on TED's site between 2006 and 2017, when a viewer could describe a talk with
# words from a fixed list of fourteen. The authors of the paper published the vote counts, their
# {term}`HEM` values and their predictions, and that is what makes this book possible.
#
# The paper analyses its talks "after removal of outliers", and does not give the rule. This one
# reproduces its counts: keep the talks that have both HEM values, then cut the top 1% of
# HEM<sub>ges</sub>, of each rating's {term}`share` in alphabetical order, and of HEM<sub>tr</sub>.

# %% tags=["ted"]
everything = hem.load_talks(dataset, random_state=seed)
kept = everything.shares.join(everything.hem).dropna()
path = {"all talks": len(everything), "with both HEM values": len(kept)}
for column in ["hem_ges", *sorted(everything.ratings), "hem_tr"]:
    kept = kept[kept[column] < kept[column].quantile(0.99)]
    path[column] = len(kept)

assert kept.index.equals(hem.paper_cohort(everything).table.index)
removed = 1 - len(kept) / path["with both HEM values"]
print(f"The cuts leave {len(kept):,} talks. They remove {removed:.0%} of those with both values.")

# %% tags=["ted", "hide-input"] caption="The talks that are left after each step. Each cut is small, but they add up." alt="A bar for the number of talks left after each step of the outlier rule."
figure, (ax,) = panels(1, height=3.6)
steps = [*list(path)[:2], *(f"top 1% of {column} cut" for column in list(path)[2:])]
sns.barplot(x=list(path.values()), y=steps, color=GREY, ax=ax)
ax.bar_label(ax.containers[0], fmt="{:,.0f}", padding=3)
ax.set(xlabel="Talks left", xlim=(0, 1.15 * len(everything)))

# %% [markdown] tags=["ted"]
# The cuts select on the very ratings that are studied. [The claims chapter](claims.ipynb) checks
# whether that matters.

# %% [markdown]
# (table-1)=
# ## The groups
#
# A {term}`sensitive attribute` sorts people into groups that should be treated alike. Each
# attribute has one {term}`reference group`, which the paper's method compares with everyone else.
# One person can have several talks, so both are counted. The book shows no group of under five
# people, here or later.

# %%
sizes = pd.concat(
    {
        attribute: talks.table.groupby(attribute)["speaker"]
        .agg(n="size", people="nunique")
        .sort_values("n", ascending=False, kind="stable")
        for attribute in talks.attributes
    },
    names=["attribute", "group"],
)
sizes = sizes[sizes["people"] >= 5]
shown = sizes.assign(share=sizes["n"] / len(talks)).rename(columns={"n": talks.plural})

# %% tags=["ted"]
printed = {
    "gender": {"male": 1307, "female": 659, "other": 14},
    "race": {"White": 1573, "African American": 147, "Asian": 173, "other": 87},
}
shown.insert(1, "in the paper", [printed[attribute][group] for attribute, group in shown.index])

# %% caption="The size of each group. The smaller a group, the less can be said about it." ted_caption="Table 1 of the paper, recomputed, with its published counts."
shown

# %%
references = (
    f"“{group}” for {attribute} ({shown.at[(attribute, group), 'share']:.0%})"
    for attribute, group in talks.attributes.items()
)
people = count(talks.table["speaker"].nunique(), "person", "people")
about = (
    f"The book analyses {count(len(talks), talks.noun, talks.plural)} by {people}. "
    f"The reference group is {listing(references)}."
)
Sentences([about, *talks.notes])

# %% [markdown] tags=["ted"]
# **Gender and race are as crowd workers perceived them**, on Amazon Mechanical Turk. They are not
# how the speakers describe themselves, and "other" includes talks for which the workers gave no
# answer. Perception is what could sway a viewer's vote, but it is no fact about a person, so this
# book shows groups and never names a speaker. The answers are given talk by talk, so one
# speaker can stand in two groups.

# %% [markdown] tags=["needs-simulated"]
# The simulation plants a gap: a talk of a reference group gets each positive label this much more
# often. Negative labels have no planted gap.

# %% tags=["needs-simulated"] caption="The true gaps, which later chapters should find."
pd.Series(talks.planted, name="planted gap").rename_axis("attribute")

# %% [markdown]
# (figure-9)=
# ## From ratings to labels

# %% [markdown] tags=["needs-votes"]
# The more people vote, the more votes of every kind a talk gets. So each count is divided by the
# talk's total, which gives its {term}`share`.

# %% tags=["needs-votes"]
rating = talks.studied[0]
assert (talks.table[rating] / talks.table["total_count"]).equals(talks.shares[rating])

# %% [markdown] tags=["needs-scores"]
# The ratings here are scores. [Gaps between groups](bias.ipynb) compares them as they are, and
# only the paper's models need them as a yes or a no. Where several raters scored a talk, this
# chapter takes their mean.

# %% [markdown]
# A {term}`label` says whether a talk is in the upper half:
#
# $$
# Y_{i,r} = \begin{cases} 1 & \text{if } s_{i,r} \ge \operatorname{median}_j s_{j,r} \\ 0 & \text{otherwise,} \end{cases}
# $$
#
# where $s_{i,r}$ is the value of talk $i$ for rating $r$. If half of the values tie at the bottom,
# that would make every label 1, so the lowest value always gets a 0.

# %%
values = talks.shares[talks.studied]
rounding = 1e-12 * values.abs().max()  # Equal means must tie, whatever their last digit.
labels = (values >= values.median() - rounding) & (values > values.min() + rounding)

assert labels.astype(int).equals(talks.labels)

# %% tags=["hide-input"] caption="The ratings before they become labels. The dashed line is the median, and what lies to its right gets a 1." ted_caption="Figure 9 of the paper, recomputed." alt="A histogram of each studied rating, with a line at its median."
figure, axes = panels(len(talks.studied), height=1.5)
for ax, rating in zip(axes, talks.studied, strict=True):
    sns.histplot(values[rating], bins=min(30, 5 + len(talks) // 20), color=GREY, ax=ax)
    ax.axvline(values[rating].median(), color=INK, linestyle="--")
    ax.set(title=rating, xlabel="", ylabel="")
figure.supxlabel("Share of the votes" if talks.votes else "Score")
figure.supylabel(f"Number of {talks.plural}")

# %% [markdown]
# Ties can make the two halves unequal. Always guessing the commoner value of a label is then right
# more than half of the time, and that is the {term}`accuracy` that a model has to beat.

# %% caption="Where each rating is cut, and how often its label is 1."
rates = labels.mean()
pd.DataFrame(
    {
        "median": values.median(),
        "label is 1": rates,
        "accuracy to beat": rates.clip(lower=1 - rates),
    }
).rename_axis("rating")

# %% [markdown]
# (table-2)=
# ## The variables
#
# A positive label is good to get, and a negative one is bad. A {term}`covariate` is something else
# that may move a rating, and that a comparison can hold equal.

# %% caption="The variables and their roles." ted_caption="Table 2 of the paper, as this book uses it."
inputs = {"transcript": talks.transcripts(), "facial action units": talks.recordings()}
roles = {
    "Sensitive attributes S": talks.attributes,
    "Inputs X": [name for name in inputs if inputs[name]]
    + list(talks.table.filter(["views", "keywords"])),
    "Heterogeneity h": talks.hem.columns.str.replace("hem", "HEM"),
    "Positive labels Y": talks.positive,
    "Negative labels Y": talks.negative,
    "Other ratings": [name for name in talks.ratings if name not in talks.studied],
    "Covariates": talks.covariates,
}
pd.Series(roles, name="variables").map(listing).rename_axis("role")

# %% [markdown]
# ## What the data cannot show
#
# A label is relative: it says that a rating is high for this collection, not that it is high. And
# the data holds only those who were rated. Whoever never got the chance is missing from every
# figure in this book.
#
# ## Try it
#
# Draw another simulated collection, and see how much the groups' sizes change by chance.

# %% tags=["remove-input", "ted"]
chapter.record(cohort_path=path)

# %% tags=["remove-input"]
chapter.answer(about)
chapter.record(talks=len(talks), groups=sizes, planted=talks.planted)
chapter.record(medians=values.median(), label_rates=rates)
chapter.try_it(dataset="simulated", seed=1, vectors="")
