# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Who gets the attention?
#
# A recommender decides who is seen at all. Is an item shown a fair number of times, what would a
# fair number be, and how is it computed? This chapter scores a recommender's lists, asks whether
# its groups are treated alike, and repairs the lists so that they are.

# %% tags=["parameters"]
log = ""  # A log of your own. Without one, the chapter is about cooltube.
items = ""  # Its table of items.
by = ""  # The columns with their groups, such as "gender,country".
owner = ""  # The column that says whose they are, if one owner has several.
seed = 0

# %%
from itertools import permutations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

import hem
from hem.datasets.cooltube import load_cooltube
from hem.datasets.simulated_log import simulate_log
from hem.plots.theme import GREY, INK

example, artists = load_cooltube()
lists, catalogue = (log, hem.read_table(items) if items else None) if log else (example, artists)

# Unless they are named, the attributes are the first three columns with two to eight values.
values = pd.DataFrame(catalogue).nunique()
few = values.index[values.between(2, min(8, values.max() - 1))].drop(owner, errors="ignore")
attributes = [name.strip() for name in by.split(",")] if by else list(few[:3])

# %% tags=["remove-input"]
from hem.book.chapter import Chapter

chapter = Chapter(
    "cooltube",
    has=["log" if log else "cooltube", *["groups"] * bool(attributes)],
    log=log,
    items=items,
    by=by,
    owner=owner,
    seed=seed,
)

# %% [markdown]
# (cooltube-tables)=
# ## A log
#
# A recommender answers each *query* with a ranked list, and its *log* holds those lists. The essay
# “Attention Oriented Scoring” imagines a singer who wants to know whether cooltube, a made-up video
# site, treats its artists fairly. The essay leaves its tables out, so ours are those of its author's
# tutorial, in the kafkanator project.

# %% [markdown] tags=["needs-log"]
# Each formula below is worked by hand on cooltube, and then applied to your log.

# %% caption="Cooltube's log. Each number is an artist, and position 0 is the top of the list."
example["position"] = example["rank"] - example["rank"].min()
table = example.pivot(index="query", columns="position", values="item")
table.rename(columns="position {}".format).rename_axis(columns=None)

# %% caption="Cooltube's artists, by gender and nationality."
members = artists.groupby(["gender", "nationality"])["item"]
members.agg(artists=lambda ids: ", ".join(map(str, ids))).reset_index()

# %% [markdown]
# (attention-score)=
# ## The attention score
#
# People look at the top of a list first, so an appearance there should count for more. In lists of
# $N$ places, an item at position $p$ scores $N - p$. Its {term}`attention score <Attention score>`
# is the sum over the queries $q$ that show it:
#
# $$
# \mathrm{RA}_k = \sum_{q} \bigl(N - \operatorname{pos}_q(k)\bigr).
# $$

# %%
N = table.shape[1]
by_hand = np.array([(N - np.nonzero(table.to_numpy() == k)[1]).sum() for k in artists["item"]])
assert np.array_equal(by_hand, hem.attention_scores(example, artists))

star = artists["item"][by_hand.argmax()]
terms = [f"({N} − {p})" for p in example["position"][example["item"] == star]]
print(f"Artist {star} has cooltube's highest score: {' + '.join(terms)} = {by_hand.max()}.")

# %% [markdown]
# (fair-appearances)=
# ## A fair number of appearances
#
# Attention is a fixed budget: one item's gain is another's loss. Give each item a
# {term}`fair share <Fair share>` $f_k$, with $\sum_k f_k = 1$. Its *fair score* is that share of all
# the score, and its *fair number of appearances* that share of all the slots:
#
# $$
# \begin{aligned}
# \text{fair score}_k &= f_k \sum_j \mathrm{RA}_j \\
# \text{fair appearances}_k &= f_k \times \text{slots}
# \end{aligned}
# $$
#
# The shares are a choice, and no formula makes it. Here they are equal. They can also follow a
# column of merit, or a target for each group.

# %%
share = 1 / len(artists)
dues = hem.audit_exposure(example, artists).items
assert np.allclose(dues["fair_score"], share * by_hand.sum())
assert np.allclose(dues["fair_appearances"], share * table.size)

audit = hem.audit_exposure(
    lists, catalogue, by=attributes, owner=owner or None, intersections=False, random_state=seed
)
ranked = audit.known.sort_values("score", ascending=False, kind="stable", ignore_index=True)
due = ranked.iloc[0]
fair_number = (
    f"Each of the {len(ranked):,} items is due {due['fair_appearances']:,.1f} "
    f"appearances, and they get from {ranked['appearances'].min():,} to "
    f"{ranked['appearances'].max():,}."
)
print(fair_number, *audit.notes)

# %% caption="The items with the most attention and the least. The shortfall is the fair score minus the score."
ends = ranked[(ranked.index < 3) | (ranked.index >= len(ranked) - 3)]
ends.set_index(ends["item"].astype("str"))[["score", "fair_score", "shortfall", "appearances"]]

# %% tags=["hide-input"] caption="Every item's score. What stands above the dashed line is missing below it." alt="Scores as steps from the highest down, with a dashed line at the fair score."
_, ax = plt.subplots()
drawn = ranked["score"].iloc[:: len(ranked) // 2000 + 1]
ax.stairs(drawn, [*drawn.index, len(ranked)], fill=True, color=GREY, label="score")
ax.axhline(due["fair_score"], color=INK, linestyle="--", label="fair score")
ax.set(xlabel="Items, from the most attention to the least", ylabel="Attention score")
ax.locator_params(axis="x", integer=True)
ax.legend()
# %% [markdown]
# (inequality)=
# ## How unequal are the scores?
#
# Line the items up from the least shown to the most, and plot their running share of the attention:
# that is the {term}`Lorenz curve`. The {term}`Gini index` is twice the area between it and the
# diagonal. The {term}`Theil index` $T$ also is 0 at equality, and it splits into a part between
# groups and a part within them. For $n$ scores $x_i$ with mean $\bar x$:
#
# $$
# \begin{aligned}
# G &= \frac{\sum_{i,j} |x_i - x_j|}{2 n^2 \bar x} \\
# T &= \frac{1}{n} \sum_i \frac{x_i}{\bar x} \ln \frac{x_i}{\bar x}
# \end{aligned}
# $$

# %%
x, n = by_hand / by_hand.mean(), len(by_hand)
assert np.isclose(np.abs(x[:, None] - x).sum() / (2 * n**2), hem.gini(by_hand))
assert np.isclose((x[x > 0] * np.log(x[x > 0])).sum() / n, hem.theil(by_hand))

scores = ranked["score"]
print(f"Gini is {hem.gini(scores):.3f}, and Theil {hem.theil(scores):.3f}.")
print(f"Over only the items that are ever shown, Gini is {hem.gini(scores[scores > 0]):.3f}.")

# %% [markdown]
# An item that is never shown scores 0, and must be counted. Leaving it out flatters the recommender,
# which is why an audit needs the table of items as well as the log.

# %% caption="The further the curve sags below the diagonal, the more unequal the attention." alt="The Lorenz curve of the items' scores, and the diagonal of equality."
curve = hem.lorenz(scores).iloc[:: len(scores) // 2000 + 1]
ax = sns.lineplot(curve, x="population", y="share", color=INK)
ax.plot([0, 1], [0, 1], color=GREY, linestyle="--")
ax.set(xlabel="Share of the items, least shown first", ylabel="Share of the attention")
# %% [markdown]
# (group-score)=
# ## Scores of groups
#
# The score of a group $v$, which the essay calls a sensitive value, is the sum over its items:
#
# $$
# \mathrm{SV}_v = \sum_{k \in v} \mathrm{RA}_k.
# $$

# %%
women = by_hand[artists["gender"] == "woman"].sum()
assert women == hem.attention_scores(example, artists, by="gender")["woman"]
print(f"On cooltube, women score {women} of {by_hand.sum()}.")

# %% tags=["needs-groups"] caption="Each group's attention, in all and for each of its items."
groups = audit.judged[["attribute", "group", "items", "score"]]
groups = groups.assign(score_per_item=groups["score"] / groups["items"])
groups

# %% [markdown]
# (cooltube-conclusion)=
# ## Three readings
#
# **1. The essay's.** It draws a Lorenz curve of each attribute's totals on cooltube. It concludes
# that gender is the attribute to worry about, since that curve lies further from the diagonal, and
# it asks for a recheck. Here is the recheck, from the totals that the essay itself gives.

# %%
published = {"gender": [68, 82], "nationality": [57, 93]}
for attribute, totals in published.items():
    assert sorted(hem.attention_scores(example, artists, by=attribute)) == totals
    print(f"The totals by {attribute} have a Gini index of {hem.gini(totals):.3f}.")
furthest = max(published, key=lambda attribute: hem.gini(published[attribute]))
print(f"The essay names gender. The curve furthest from the diagonal is that of {furthest}.")

# %% [markdown]
# With two curves, naming the wrong one is what follows if their labels are exchanged.

# %% [markdown] tags=["needs-groups"]
# **2. Totals.** The essay's method compares the groups' totals, as on the left below. It takes every
# group to be due the same, however many items it has. So a large group looks favoured just for being
# large.
#
# **3. For each item.** On the right, every item is given its group's mean score, so a group is due
# attention in proportion to its size. This is the reading that answers the singer: would I be seen
# more if I were in the other group? It can reverse both the order of the attributes and who is ahead.

# %% tags=["needs-groups", "hide-input"] caption="Lorenz curves of the groups under the two readings. The attribute whose curve sags most is the most unequal." alt="Two panels of Lorenz curves, with a line for each attribute and a corner for each group."
_, (left, right) = plt.subplots(1, 2, sharey=True)
for attribute, rows in groups.groupby("attribute", sort=False):
    for ax, sizes in ((left, None), (right, rows["items"])):
        curve = hem.lorenz(rows["score"], sizes=sizes)
        ax.plot(curve["population"], curve["share"], marker=".", linewidth=1, label=attribute)
for ax in (left, right):
    ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=0.7, zorder=1)
left.set(title="Totals", xlabel="Share of the groups", ylabel="Share of the attention")
right.set(title="For each item", xlabel="Share of the items")
left.legend()
# %% tags=["needs-groups"] caption="Each attribute's Gini index and its leading group, under the two readings."
leaders = groups.set_index("group").groupby("attribute")[["score", "score_per_item"]].idxmax()
measures = audit.attributes.set_index("attribute")
readings = pd.DataFrame(
    {
        "Gini of totals": measures["gini_of_totals"],
        "ahead in total": leaders["score"],
        "Gini for each item": measures["gini_between"],
        "ahead for each item": leaders["score_per_item"],
    }
)
readings

# %% tags=["needs-groups"]
print(
    f"By totals, the most unequal attribute is {readings['Gini of totals'].idxmax()}. "
    f"For each item, it is {readings['Gini for each item'].idxmax()}."
)

# %% [markdown]
# ## Can the log support any of them?
#
# A group's *gap* is its share of the attention minus its fair share. It is uncertain in two ways.
#
# 1. **How well does this log measure the gap?** Other queries would have given other lists. A 95%
#    {term}`interval <Interval>`, with each query as one observation, answers that.
# 2. **Is the gap more than uneven popularity would give?** A few items get much of the attention,
#    and whichever group they happen to be in comes out ahead. So we deal the groups to the items at
#    random, many times, and see how large the gaps get. This
#    {term}`permutation test <Permutation test>` gives the verdict.

# %%
rng = np.random.default_rng(seed)
is_woman = (artists["gender"] == "woman").to_numpy()
dealt = rng.permuted(np.tile(is_woman, (10_000, 1)), axis=1)
lead = np.abs(dealt @ by_hand - is_woman.mean() * by_hand.sum())
p = np.mean(lead >= abs(women - is_woman.mean() * by_hand.sum()))

alone = hem.audit_exposure(example, artists, by="gender", permutations=9999, random_state=seed)
assert np.isclose(p, alone.groups["p"].min(), atol=0.04)
print(f"On cooltube, {p:.0%} of random deals give a gap by gender as large as the real one.")

# %% tags=["needs-groups"] caption="Each group's gap. The line answers the first question, and the grey band the second. With several groups, a dot just outside its band can still be chance." alt="A dot and an interval for each group's gap, on a grey band for the range that chance gives."
audit.plot()
# %% tags=["needs-groups"] caption="The same in figures. Low and high bound the share, and p allows for the number of groups."
audit.judged.set_index(["attribute", "group"])[
    ["share", "low", "high", "fair_share", "p", "verdict"]
]

# %% tags=["needs-groups"]
audit.summary()

# %% [markdown]
# “Within chance” means that the log cannot tell, and is no proof of fairness. A reading whose gaps
# are all within chance describes these lists, and says nothing of the recommender.
#
# More queries settle the first question, but hardly the second. To see it, take a *simulated*
# recommender that has favourite items and knows nothing of their groups, and let its log grow.

# %%
simulated, stock = simulate_log(10_000, items=100, length=5, random_state=seed)
growing = pd.DataFrame(
    {
        f"{size:,} lists": hem.audit_exposure(
            simulated[simulated["query"] < size], stock, by="label", owner="", random_state=seed
        ).groups.iloc[-1]
        for size in (10, 100, 1000, 10_000)
    }
).T.infer_objects()

# %% tags=["hide-input"] caption="Simulated data with no bias: one group's gap as the log grows. The interval shrinks to a point, and the band of chance does not." alt="Four intervals that get shorter from top to bottom, on grey bands that stay wide."
_, ax = plt.subplots(figsize=(5.2, 2.2))
chance = 100 * growing[["chance_low", "chance_high"]]
gaps = 100 * growing[["low", "share", "high"]].sub(growing["fair_share"], axis=0)
ax.hlines(growing.index, *chance.T.to_numpy(), color="#DDDDDD", linewidth=14)
ax.hlines(growing.index, gaps["low"], gaps["high"], color=INK)
ax.plot(gaps["share"], growing.index, ".", color=INK)
ax.axvline(0, color=GREY, linewidth=0.8)
ax.set(xlabel="Share minus fair share (percentage points)", ylim=(3.5, -0.5))
# %% [markdown]
# The interval closes in on whatever gap the favourites happen to make, which is hardly ever 0. A
# test on the queries alone would therefore cry bias on any long log.
#
# ## Other weights
#
# $N - p$ is one guess at how people look down a list. Search engines' metrics use
# $1 / \log_2(p + 2)$. A user who goes on to the next item with probability 0.85 gives $0.85^p$.
# Uniform weights just count appearances. A finding that changes along a row depends on that guess.

# %% caption="The same log under four weightings."
columns = {}
for weights in ("linear", "logarithmic", "geometric", "uniform"):
    other = hem.audit_exposure(
        lists, catalogue, by=attributes, weights=weights, intersections=False, uncertainty=False
    )
    shares = {f"share of {g.attribute}: {g.group}": g.share for g in other.judged.itertuples()}
    columns[weights] = {"Gini of the items": other.inequality["gini"], **shares}
weighted = pd.DataFrame(columns).rename_axis("measure")
weighted

# %% [markdown]
# ## Repairing the lists
#
# A platform may want to meet the fair shares whatever the cause of a gap.
# {term}`Re-ranking` does so at a cost in relevance, which {term}`NDCG` measures. It adds up the
# relevance $r_p$ down a list, with less weight on later positions, and is 1 for the best order:
#
# $$
# \mathrm{NDCG} = \frac{\sum_p r_p / \log_2(p + 2)}{\text{the same for the best order}}.
# $$
#
# Cooltube's log has no relevance, so we let it fall in equal steps, as $N - p$. Now put a *price* on
# attention to women, and give each list the order with the greatest NDCG plus price times women's
# attention. A higher price buys more attention, and always where it costs the least NDCG. With lists
# this short, we can try every order.

# %% caption="Cooltube, with every list in its best order at each price."
orders = np.array(list(permutations(range(N))))
steps, discount = N - np.arange(N), 1 / np.log2(np.arange(N) + 2)
ndcg = steps[orders] @ discount / (steps @ discount)
attention = np.isin(table, artists["item"][is_woman])[:, orders] @ steps

bought = {}
for price in (0, 0.003, 0.006, 0.012, 0.024, 0.048):
    best = (ndcg + price * attention).argmax(axis=1)
    got = attention[np.arange(len(table)), best].sum()
    bought[price] = {"women's score": got, "mean NDCG": ndcg[best].mean()}

    # hem finds a price by itself, and must keep as much NDCG for the same attention.
    found = hem.rerank(
        example, artists, by="gender", target={"woman": got / by_hand.sum()}, details=True
    )
    assert np.isclose(found.ndcg_after, ndcg[best].mean(), atol=5e-4)
pd.DataFrame.from_dict(bought, orient="index").rename_axis("price").reset_index()

# %% [markdown] tags=["needs-groups"]
# `rerank` finds the prices that meet the fair shares, for any number of groups. We balance the first
# attribute, and then all of them at once. Reordering changes where items stand but not how often
# they are shown, so a target can be out of reach.

# %% tags=["needs-groups"]
places = min(len(audit.weights), 200)  # Any further items are candidates for these places.
repairs = {
    " and ".join(some): hem.rerank(
        lists, catalogue, by=some, top=places, details=True, random_state=seed
    )
    for some in (attributes[:1], attributes)
}
for balanced, repair in repairs.items():
    print(f"Balancing {balanced}:", *repair.summary())
repaired = repairs[attributes[0]]

# %% tags=["needs-groups"] caption="Each group's gap before and after balancing the first attribute." alt="For each group, a line from its gap before re-ranking to its gap after."
repaired.plot()
# %% tags=["needs-cooltube"] caption="Cooltube's re-ranked log. A star marks an artist in a new place."
new = repaired.log.pivot(index="query", columns="rank", values="item").set_axis(
    table.columns, axis=1
)
marked = new.astype("str") + np.where(new == table, "", "*")
marked.rename(columns="position {}".format).rename_axis(columns=None)

# %% [markdown]
# ## What a log cannot show
#
# The weights are an assumption, and no measurement of where people looked. A gap beyond chance does
# not name its cause: the groups may differ in what users ask for. And equal shares are one idea of
# fairness among several.
#
# ## Try it
#
# Run this chapter on a log of your own, with the columns `query`, `item` and `rank`, and a table
# with a row for each `item` and a column for each attribute.

# %% tags=["remove-input", "needs-groups"]
chapter.record(reranked=repaired.groups, ndcg_kept=repaired.ndcg_kept, readings=readings)

# %% tags=["remove-input"]
subject = f"This is {audit.source}." if log else "Cooltube is a made-up video site."
chapter.answer([subject, fair_number, *(audit.findings()[:1] if attributes else [])])
chapter.record(
    inequality=audit.inequality,
    fair_score=due["fair_score"],
    fair_appearances=due["fair_appearances"],
    groups=audit.groups,
    attributes=audit.attributes,
    weights=weighted,
)
chapter.try_it(log=log or "log.csv", items=items if log else "items.csv")
