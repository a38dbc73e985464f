# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Whom does TED recommend?
#
# The first half of this book asks how viewers rate a talk once they have seen it. Before that, a
# recommender decides which talks they see. This chapter asks whether TED's gives each group of
# speakers its share, how the answer depends on what “its share” means, and what a repair would cost.

# %% tags=["parameters"]
dataset = "simulated"
seed = 0

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import statsmodels.formula.api as smf

import hem
from hem.datasets.ted import related_talks
from hem.plots.theme import GREY, palette

talks = hem.load_talks(dataset)

# %% tags=["remove-input"]
from hem.book.chapter import Chapter

chapter = Chapter("related", talks, dataset=dataset, seed=seed)

# %% [markdown]
# ## A real recommender's log
#
# Beside each talk, TED's site listed related talks in ranked order. The archive of talk pages keeps
# those lists, so each page is a query, and the talks beside it are the recommendations. We score
# them as in [the chapter before](cooltube.ipynb): $N - p$ for a talk at position $p$.
#
# Gender and race are as crowd workers perceived them (see [the data](data.ipynb)). The catalogue is
# every talk that they labelled, outliers included. Other talks are in no share.

# %%
log = related_talks()
talks = talks.subset(talks.table["gender"] != "(missing)")

N = log["rank"].max() + 1
score = (N - log["rank"]).groupby(log["item"]).sum().reindex(talks.table.index, fill_value=0)
assert np.array_equal(score, hem.attention_scores(log, talks.table)[score.index])

print(
    f"There are {log['query'].nunique():,} lists of up to {N} talks, and {len(log):,} "
    f"recommendations. The catalogue has {len(talks):,} talks by "
    f"{talks.table['speaker'].nunique():,} speakers."
)

# %% [markdown]
# ## With an equal share for every talk
#
# If every talk is due the same attention, a group is due its share of the catalogue. The
# {term}`permutation test <Permutation test>` asks whether its gap is more than uneven popularity
# would give. One speaker's talks are not separate evidence: they share a group, and may be
# recommended beside each other. So the speaker is passed as the talks' `owner`, and the test deals
# groups to whole speakers, among those with as many talks. A gap that arises because one group's
# speakers return more often is therefore inside the range of chance, which need not centre on 0.

# %%
design = {
    "by": ["gender", "race"],
    "owner": "speaker",
    "intersections": False,
    "random_state": seed,
}
audit = hem.audit_exposure(log, talks.table, **design)
audit.summary()

# %% caption="Each group's gap. The line says how well the lists measure it, and the grey band what uneven popularity alone would give. Among so many groups, a dot just outside its band can still be chance." alt="A dot and an interval for each group of gender and race, on a grey band for the range of chance."
audit.plot()
# %% caption="The same in figures. Low and high bound the share, and p allows for the number of groups."
audit.judged.set_index(["attribute", "group"])[
    ["share", "low", "high", "fair_share", "p", "verdict"]
]

# %% [markdown]
# The {term}`Theil index` says how much of all the inequality between talks lies between groups.

# %%
for row in audit.attributes.itertuples():
    part = row.theil_between / audit.inequality["theil"]
    print(f"Differences by {row.attribute} make up {part:.2%} of it.")

# %% [markdown]
# ## With other ideas of a fair share
#
# Equal shares are not the only defensible choice. A platform might hold that a talk is due attention
# in proportion to its **views**, to its **ratings** (its share of the three positive votes), or to
# its **age**, the time for which it could be linked to. The test then compares a group with speakers
# who are alike in that respect. As in
# [the chapter on bias](bias.ipynb), we now pool everyone outside the reference group.

# %% caption="The same attention, against four ideas of what is fair. \u201cMixed\u201d means that a group is on one side of its fair share, and on the other side of what like talks get. Each p allows for the groups, but not for our having tried four ideas."
catalogue = talks.sides.join(talks.table[["speaker", "views", "age_days"]])
catalogue["liked"] = talks.shares[list(talks.positive)].sum(axis=1)
merits = {"equal": None, "views": "views", "ratings": "liked", "age": "age_days"}

bases = pd.concat(
    hem.audit_exposure(log, catalogue, merit=merit, **design).judged.assign(basis=basis)
    for basis, merit in merits.items()
)
bases = bases[bases["group"] != bases["attribute"].map(talks.attributes)]
bases = bases.sort_values("attribute", kind="stable", ignore_index=True)
bases[["group", "basis", "share", "fair_share", "p", "verdict"]]

# %% tags=["hide-input"] caption="The same gaps, with their 95% intervals as lines and the range of chance as grey bands." alt="Eight gaps with intervals and bands: two groups under four kinds of fair share."
_, ax = plt.subplots(figsize=(5.2, 3.2))
names = bases["group"] + ", " + bases["basis"]
colours = bases["group"].map(palette(talks.sides.stack().unique()))
gaps = 100 * bases[["low", "share", "high"]].sub(bases["fair_share"], axis=0)
ax.hlines(names, 100 * bases["chance_low"], 100 * bases["chance_high"], "#DDDDDD", linewidth=13)
ax.hlines(names, gaps["low"], gaps["high"], colours)
ax.scatter(gaps["share"], names, c=colours, s=18, zorder=3)
ax.axvline(0, color=GREY, linewidth=0.8)
ax.set(xlabel="Share minus fair share (percentage points)", ylim=(len(names) - 0.5, -0.5))
# %% [markdown]
# Here the two halves of the book meet. Compare a group's fair share by ratings with its equal share.
# If it is lower, then the ratings' own gap, with whatever bias is in it, has become the yardstick,
# and a recommender that passed that gap on would be called fair.
#
# ## Does a talk's age account for a gap?
#
# A gap that is within chance among talks of like age has not been shown to come from age: the test
# may just have less power. Age can account for a gap only if attention depends on age, and the
# groups differ in age. The figure shows the first, and compares the groups at like age.

# %% caption="Mean attention to a talk, in five equally large bands of age. The lines are 95% intervals that treat talks as separate." alt="Mean attention score against a talk's age, with a line for White speakers and one for the others."
table = catalogue.assign(score=score, years=catalogue["age_days"] / 365.25)
table["band"] = table.groupby(pd.qcut(table["years"], 5))["years"].transform("median")
colours = palette(table["race"].unique())
ax = sns.lineplot(
    table, x="band", y="score", hue="race", palette=colours, marker="o", err_style="bars", seed=seed
)
ax.set(xlabel="Age of the talk (years)", ylabel="Attention score", ylim=(0, None))
# %% [markdown]
# Regressions put numbers on it, with intervals that allow for speakers with several talks. The first
# gives the groups' difference in age, and the second their plain difference in attention. The third
# holds the speaker's number of talks equal, as the test above does, though its interval does not
# allow for the number of groups. The last holds a smooth curve in age equal. What it takes from the plain difference is
# the part that goes with age. That does not show that age is the cause, and a group is no better
# seen for its gap having an explanation.

# %% caption="Each group minus its reference group, with 95% intervals."
questions = {
    "age, in years": "years ~ outside",
    "attention": "score ~ outside",
    "attention at as many talks": "score ~ outside + C(given)",
    "attention at like age": "score ~ outside + bs(years, df=5)",
}
table["given"] = table.groupby("speaker")["score"].transform("size")
clusters = {"cov_type": "cluster", "cov_kwds": {"groups": pd.factorize(table["speaker"])[0]}}
rows = {}
for attribute, reference in talks.attributes.items():
    data = table.assign(outside=(table[attribute] != reference).astype(float))
    for question, formula in questions.items():
        fit = smf.ols(formula, data).fit(**clusters)
        rows[talks.rest(attribute), question] = [
            fit.params["outside"],
            *fit.conf_int().loc["outside"],
        ]
by_age = pd.DataFrame(rows, ["difference", "low", "high"]).T.rename_axis(["group", "in"])
by_age

# %%
follows = catalogue[["views", "liked", "age_days"]].corrwith(score, method="spearman")
print(
    f"A talk's attention has a rank correlation of {follows['age_days']:.2f} with its age, "
    f"{follows['views']:.2f} with its views and {follows['liked']:.2f} with its ratings."
)
relative = by_age.loc[talks.rest("race"), "difference"] / score.mean()
age_finding = (
    f"The difference by race is {relative['attention']:+.0%} of an average talk's attention, "
    f"and {relative['attention at like age']:+.0%} among talks of like age."
).replace("-", "−")
print(age_finding)

# %% [markdown]
# ## It depends on the page
#
# Totals hide what one viewer meets. We split the lists by the speaker of the page that they stand on.
# If a group gets more on its own pages than on the others, like is recommended beside like. Shared
# topics would have that effect, and so would further talks by the same speaker, which the last column
# leaves out.

# %% caption="Each group's share of the catalogue, and of the attention by whose talk the viewer is watching."
pairs = log.join(catalogue, on="item", how="inner").join(catalogue.add_suffix("_page"), on="query")
pairs["weight"] = N - pairs["rank"]
rows = {}
for attribute in talks.attributes:
    group, page = talks.rest(attribute), pairs[f"{attribute}_page"]
    pages = {
        "own": page == group,
        "reference": page == talks.attributes[attribute],
        "own_by_others": (page == group) & (pairs["speaker"] != pairs["speaker_page"]),
    }
    rows[group] = {"catalogue": (catalogue[attribute] == group).mean()} | {
        name: np.average(pairs[attribute][on] == group, weights=pairs["weight"][on])
        for name, on in pages.items()
    }
by_page = pd.DataFrame(rows).T.rename_axis("group")
headers = [
    "of the talks",
    "on its own pages",
    "on the other pages",
    "on its own, other speakers only",
]
by_page.set_axis(headers, axis=1)

# %% [markdown]
# ## What a repair would cost
#
# We reorder each list, adding and dropping nothing, until both attributes meet their equal shares.
# TED's relevance scores are not public, so {term}`NDCG` here measures how close the lists stay to
# TED's order.

# %%
repaired = hem.rerank(log, talks.sides, by=["gender", "race"], details=True, random_state=seed)
print(*repaired.summary(), *repaired.evenness())

# %% caption="The gaps before and after re-ranking." alt="For each group, a line from its gap before to its gap after."
repaired.plot()
# %% [markdown]
# ## What these lists cannot show
#
# They are one snapshot, and every page counts once, however many people opened it. The test keeps a
# speaker's talks together, but not talks on one topic, so its p-values may be somewhat too small.
# Views are partly a result of being recommended, which makes them a doubtful merit. And nothing here
# says how the lists were made, or that gender or race had any part in it.
#
# ## Try it

# %% tags=["remove-input"]
chapter.answer(
    [
        f"Speakers not perceived as {talks.attributes[row.attribute]} give {row.fair_share:.1%} of "
        f"TED's talks and get {row.share:.1%} of its recommendations' attention, which is "
        f"{row.verdict} for speakers with as many talks."
        for row in bases[bases["basis"] == "equal"].itertuples()
    ]
    + [age_finding]
)
chapter.record(
    lists=log["query"].nunique(),
    rows=len(log),
    inequality=audit.inequality,
    groups=audit.groups,
    attributes=audit.attributes,
    bases=bases,
    attention_follows=follows,
    by_age=by_age,
    by_page=by_page,
)
chapter.record_estimates(
    reranked=repaired.groups, ndcg_kept=repaired.ndcg_kept, lists_changed=repaired.lists_changed
)
chapter.try_it(seed=seed + 1)
