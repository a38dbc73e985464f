# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # When we know who rated
#
# Do ratings differ because of who was rated, or because of who did the rating? A total of anonymous
# votes cannot say. But where several known raters judge the same performance, whatever differs
# between their marks is theirs. This chapter measures how strict each rater is, and how well the
# raters agree.

# %% tags=["parameters"]
dataset = "simulated"
seed = 0
vectors = ""

# %%
import numpy as np
import pandas as pd
import seaborn as sns
import statsmodels.api as sm

import hem
from hem.io.downloads import pinned
from hem.plots.theme import BLUE, GREY, INK, panels

talks = hem.load_cohort(dataset, random_state=seed, vectors=vectors)
rows, roles, title = talks.rows, talks.roles, talks.title

# %% tags=["remove-input"]
from hem.book.chapter import Chapter

chapter = Chapter("raters", talks, dataset=dataset, seed=seed, vectors=vectors)

# %% [markdown] tags=["ted"]
# TED's voters are unknown, so this chapter turns to figure skating at the 2018 Winter Olympics,
# where nine judges marked each performance. BuzzFeed News collected the marks and
# [published them](https://github.com/BuzzFeedNews/2018-02-olympic-figure-skating-analysis) under
# CC BY 4.0. A judge's *points* are what a performance would have scored on that judge's marks alone.
# What is rated here is a performance, so below each one counts as a "person". A group is a nation.
# We name no judge, skater or nation.

# %% tags=["ted"]
if dataset == "ted":
    files = {name: pd.read_csv(file.fetch()) for name, file in pinned("skating").items()}
    marks = files["judge-scores"].merge(files["judge-goe"], how="left")
    marks = marks.merge(files["judged-aspects"], on="aspect_id")
    element, component = marks["base_value"] + marks["judge_goe"], marks["factor"] * marks["score"]
    marks["points"] = element.where(marks["section"] == "elements", component)

    rows = marks.groupby(["performance_id", "judge"], as_index=False)["points"].sum()
    rows = rows.merge(files["performances"], on="performance_id").merge(
        files["judges"], left_on=["program", "judge"], right_on=["program", "clean_role"]
    )
    rows["performance"] = rows["performance_id"].factorize()[0]
    rows["judge"] = rows["clean_judge_name"].factorize()[0]  # Numbers take the place of names.
    rows = rows[["performance", "judge", "nation", "judge_country", "points"]]

    title = "Figure skating at the 2018 Olympics"
    roles = {"outcomes": ["points"], "groups": ["nation"], "speaker": "performance"}
    roles |= {"rater": "judge", "rater_group": "judge_country"}

# %% [markdown] tags=["needs-simulated"]
# The simulated talks have no raters, so this chapter simulates a panel. Two groups are equally
# skilled, and four raters score each person. The stricter raters happen to see more of one group,
# and every rater adds a little for people of the rater's own group.

# %% tags=["needs-simulated"]
rng, regions = np.random.default_rng(seed), np.array(["north", "south"])
skill, south = rng.normal(size=300), rng.integers(0, 2, 300)
strict = np.sort(rng.normal(0, 0.6, 30))
affinity = np.outer(2 * south - 1, strict) + rng.gumbel(size=(300, 30))
i, j = np.repeat(np.arange(300), 4), np.argsort(-affinity)[:, :4].ravel()  # Person and rater.
score = 5 + skill[i] - strict[j] + 0.3 * (south[i] == j % 2) + rng.normal(0, 0.7, len(i))

rows = pd.DataFrame({"person": i, "rater": j, "score": score, "true_skill": skill[i]})
rows = rows.assign(region=regions[south[i]], rater_region=regions[j % 2])
roles = {"outcomes": ["score"], "groups": ["region"], "speaker": "person"}
roles |= {"rater": "rater", "rater_group": "rater_region"}
title = "A simulated panel"

# %%
audit = hem.audit_ratings(rows, **roles, random_state=seed)

# The worked examples take the first outcome that several raters mark.
outcome = audit.agreement["alpha"].first_valid_index()
rows = rows.reset_index(drop=True)
y = rows[outcome].dropna()
person = rows.groupby(roles["speaker"]).ngroup()[y.index]
rater = rows.groupby(roles["rater"], dropna=False).ngroup()[y.index]
print(f"{title}: {rater.nunique():,} raters gave {len(y):,} marks.")

# %% [markdown]
# ## Do the raters agree?
#
# *Krippendorff's alpha* compares two distances: between two ratings of the same person, and between
# any two ratings at all.
#
# $$
# \alpha = 1 - \frac{\text{mean } (y - y')^2 \text{ within a person}}{\text{mean } (y - y')^2 \text{ overall}}
# $$
#
# It is 1 if raters always agree, and 0 if their marks say nothing about the person. A mean squared
# difference is twice a variance, so:

# %%
several = y[y.groupby(person).transform("size") > 1]
alpha = 1 - several.groupby(person).transform("var").mean() / several.var()

assert np.isclose(alpha, audit.agreement.at[outcome, "alpha"])

# %% [markdown]
# Raters can disagree in two ways. One may be stricter with everyone, which can be corrected. Or they
# may differ about a particular person, which cannot. The audit tells the two apart by taking the
# rating of person $i$ by rater $j$ as a sum:
#
# $$
# y_{ij} = \text{mean} + \text{merit}_i - \text{severity}_j + \text{noise}_{ij}.
# $$
#
# Each part has a variance, and the {term}`ICC` is the person's share of the three together.

# %% caption="Where the variation in one rating comes from: the person, the rater, or neither."
audit.agreement

# %% [markdown] tags=["ted"]
# The performances come from short and long programmes of four disciplines, whose totals lie far
# apart, and an element's base value is the same for every judge. Both raise the agreement, so it
# says little about how well judges separate two close rivals.

# %% [markdown]
# ## How strict is each rater?
#
# A rater with a low mean may only have seen weaker people. {term}`Rater severity` is how far a
# rater marks below the others *on the same people*. It is pulled towards zero for a rater who gave
# few ratings, since so few can be low by luck.

# %% caption="Each rater's severity, with its 95% interval. Raters are in order, and have no names." alt="A dot and an interval for each rater, from the mildest to the strictest."
audit.plot_raters(outcome)

# %%
severity = audit.raters.loc[audit.raters["outcome"] == outcome, "severity"]
strictness = (
    f"Of the {rater.nunique():,} raters in “{title}”, the strictest gives {np.ptp(severity):.2g} less "
    f"in “{outcome}” than the mildest, for the same performance."
)
print(strictness)

# %% [markdown]
# A person's *corrected score* takes their raters' severity out, and is likewise pulled towards the
# mean where it rests on few ratings. `audit.corrected` has one for each person, which a book does
# not show.

# %% [markdown] tags=["needs-simulated"]
# In a simulation we can check that it comes closer to the truth than the plain mean does.

# %% tags=["needs-simulated"] caption="The correlation of two kinds of score with the true skill."
means = rows.groupby("person")[[outcome, "true_skill"]].mean()
scores = pd.DataFrame({"plain mean": means[outcome], "corrected": audit.corrected[outcome]})
scores.corrwith(means["true_skill"]).rename("correlation").rename_axis("score")

# %% [markdown] tags=["needs-own-raters"]
# ## A gap, or the luck of the draw?
#
# If the stricter raters see more of one group, that group's mean is lower although nobody holds
# anything against it. A {term}`gap` *net of raters* compares people who had equally strict raters.
# It cannot show a prejudice that belongs to the choice of raters, and it needs raters who saw more
# than one group.

# %% tags=["needs-own-raters"] caption="Each group's gap as the plain means give it, and net of the raters. Where the two differ, who rated matters."
plain = hem.audit_ratings(rows, **roles | {"rater": "", "rater_group": ""}, random_state=seed)
plain, net = plain.readable(), audit.readable()
pd.DataFrame(
    {
        "group": net["attribute"] + ": " + net["group"],
        "plain gap": plain["gap (95% interval)"],
        "plain verdict": plain["verdict"],
        "net of raters": net["gap (95% interval)"],
        "verdict": net["verdict"],
    }
)[(net["outcome"] == outcome) & audit.gaps["rate"].notna()].reset_index(drop=True)

# %% [markdown] tags=["needs-rater-groups"]
# ## Do raters favour their own?
#
# Add to the sum a term that is 1 where rater and person are of one group. Its coefficient is the
# *own-group effect*: what such a rater gives, beyond their usual severity, over what the others gave
# the same person. Merit cannot explain it, since that is the same for all of that person's raters.
# Where people seldom have raters of both kinds, the audit has to compare different people instead.

# %% tags=["needs-rater-groups"] caption="What raters add for their own group, in units of the rating, with its 95% interval."
audit.own_group[["effect", "low", "high"]]

# %% [markdown] tags=["needs-built-in"]
# By hand, take each person's mean out of everything, and fit the rest by least squares.

# %% tags=["needs-built-in"]
own = rows[roles["groups"][0]] == rows[roles["rater_group"]]
terms = pd.get_dummies(rater, drop_first=True).assign(own=own, y=y).astype(float)
terms -= terms.groupby(person).transform("mean")
fit = sm.OLS(terms.pop("y"), terms).fit()

assert np.isclose(fit.params["own"], audit.own_group.at[outcome, "effect"], rtol=1e-3)

# %% tags=["needs-built-in", "hide-input"] caption="Each rating less the mean that the other raters gave the same person. Favour shows as a shift of one curve." alt="Two distributions, for raters of the person's own group and for other raters."
others = (y.groupby(person).transform("sum") - y) / (y.groupby(person).transform("size") - 1)
colours = {"own group": BLUE, "another group": GREY}
whose = own.map({True: "own group", False: "another group"}).rename("The rater is of the")
figure, (ax,) = panels(1, height=2.4)
sns.kdeplot(x=y - others, hue=whose, palette=colours, common_norm=False, fill=True, ax=ax)
ax.axvline(0, color=INK, linewidth=0.8)
ax.set(xlabel=f"{outcome}, less the other raters' mean", ylabel="Density")

# %% [markdown] tags=["ted"]
# A skater's own judge may like the style that their country trains, so even this is no proof of
# intent. The sport also drops the highest and the lowest mark for each element and component, so
# the effect on a result is far smaller than on one judge's points.

# %% [markdown]
# ## What raters cannot show
#
# Raters are measured against each other. A prejudice that all of them share moves every mark alike,
# so it looks like merit here, and shows only as a gap. And agreement is not accuracy: a panel can
# be wrong together.
#
# ## Try it
#
# Simulate another panel. For ratings of your own, give `hem audit` the flag `--rater`.

# %% tags=["remove-input"]
favour = audit.rater_summary()[len(audit.agreement) :]
chapter.answer([strictness, *favour[:1]])
chapter.record(agreement=audit.agreement, own_group=audit.own_group)
chapter.try_it(dataset="simulated", seed=1, vectors="")
