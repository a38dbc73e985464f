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
# fair number be, and how is it computed?

# %% tags=["parameters", "remove-cell"]
log = ""
items = ""
seed = 0

# %% tags=["remove-input"]
from hem import InputError, attention_scores, audit_exposure, gini, rerank
from hem.book.chapter import Chapter, md
from hem.exposure import readable
from hem.exposure.readable import points
from hem.plots import exposure as plots
from hem.studies import attention
from hem.wording import count, listing

chapter = Chapter("cooltube", log=log, items=items, seed=seed)
lists, catalogue, by = attention.chapter_input(log, items)
audit = audit_exposure(lists, catalogue, by=by, intersections=False, random_state=seed)
cooltube = not log
noun = "artist" if cooltube else "item"

# %% tags=["remove-input"]
known = audit.known
best = known.loc[known["score"].idxmax()]
verdict = "No groups were given to compare."
if audit.unfair:
    named = [
        f"{md(row.attribute)} “{md(row.group)}” gets {row.verdict}"
        for row in audit.found.head(3).itertuples()
    ]
    verdict = f"Beyond what uneven popularity would give, {listing(named)}."
elif by:
    verdict = f"No gap by {' or '.join(map(md, by))} is more than uneven popularity would give."
chapter.answer(
    f"{'On cooltube, a made-up video site' if cooltube else 'In ' + md(audit.source)}, each of {count(len(known), noun)} "
    f"is due {best['fair_appearances']:,.1f} appearances, and they get from {known['appearances'].min():,} "
    f"to {known['appearances'].max():,} (Gini of their scores {audit.inequality['gini']:.2f}). {verdict}"
)
chapter.record(
    inequality=audit.inequality,
    fair_score=best["fair_score"],
    fair_appearances=best["fair_appearances"],
    groups=audit.groups,
    attributes=audit.attributes,
)

# %% [markdown]
# ## The log
#
# A recommender answers each *query* with a ranked list. Its log is a table with a row for each
# query, and the best match on the left.

# %% tags=["remove-input"]
if cooltube:
    chapter.say(
        "The essay “Attention Oriented Scoring” imagines a singer who wants to know whether the "
        "video site cooltube treats its artists fairly. The essay leaves its table out, so ours is "
        "the one in its author's tutorial, in the kafkanator project. Odd numbers are men, and the "
        "even numbers up to 14 are foreign."
    )
chapter.table(
    attention.first_lists(lists),
    caption="Cooltube's log. Each number is an artist."
    if cooltube
    else "The top of the first lists in the log.",
)
if audit.notes:
    chapter.say(
        "Reading the log gave these notes:\n\n" + "".join(f"- {md(n)}\n" for n in audit.notes)
    )

# %% [markdown]
# ## The attention score
#
# People look at the top of a list first, so an appearance there should count for more. In lists of
# $N$ places, an item at position $p$, counted from 0, scores $N - p$. Its *attention score* is the
# sum over the queries $q$ that show it:
#
# $$
# \mathrm{RA}_k = \sum_{q} \bigl(N - \operatorname{pos}_q(k)\bigr).
# $$

# %%
scores = attention_scores(lists, catalogue)

# %% tags=["remove-input"]
places = len(audit.weights)
times = attention.appearances_by_position(lists, best["item"])
terms = [rf"{n} \times ({places} - {p})" for p, n in times.items()]
chapter.say(
    f"Take {noun} {md(best['item'])}, with the highest score. With $N = {places}$, we count the appearances at each position and add up: "
    + " + ".join(f"${term}$" for term in terms[:10])
    + (" + …" if len(terms) > 10 else "")
    + f" = {(times * (places - times.index)).sum():,}. The function gives {scores[best['item']]:,.0f}."
)
chapter.figure(
    plots.plot_scores(audit),
    caption=f"Each {noun}'s score. {(known['shortfall'] > 1e-9).sum():,} of the {len(known):,} are below the fair score.",
    alt="The scores from the highest down, with a dashed line at the fair score.",
)

# %% [markdown]
# ## A fair number of appearances
#
# Attention is a fixed budget: one item's gain is another's loss. Give each item a *fair share*
# $f_k$, with $\sum_k f_k = 1$. Its **fair score** is that share of all the score, and its **fair
# number of appearances** that share of all the slots:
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

# %% tags=["remove-input"]
chapter.say(
    f"The log has {known['appearances'].sum():,} slots and a total score of {known['score'].sum():,.0f}, so each {noun} is due "
    f"**{best['fair_appearances']:,.1f} appearances** and a score of **{best['fair_score']:,.1f}**."
)
ends = known.sort_values("score", ascending=False, kind="stable")
chapter.table(
    readable.dues_table(ends if len(ends) <= 6 else ends.iloc[[0, 1, 2, -3, -2, -1]]).rename(
        columns={"item": noun}
    ),
    caption=f"The {noun}s with the most attention and the least. The shortfall is the fair score minus the score.",
    digits=1,
)

# %% [markdown]
# ## How unequal are the scores?
#
# Line the items up from the least shown to the most, and plot their running share of the attention:
# that is the *Lorenz curve*. The *Gini index* is twice the area between it and the diagonal.
# *Theil's index* $T$ also is 0 at equality, and it splits into a part between groups and a part
# within them. For $n$ scores $x_i$ with mean $\bar x$:
#
# $$
# \begin{aligned}
# G &= \frac{\sum_{i,j} |x_i - x_j|}{2 n^2 \bar x} \\
# T &= \frac{1}{n} \sum_i \frac{x_i}{\bar x} \ln \frac{x_i}{\bar x}
# \end{aligned}
# $$

# %%
audit = audit_exposure(lists, catalogue, by=by, intersections=False, random_state=seed)

# %% tags=["remove-input"]
chapter.figure(
    plots.plot_lorenz(audit),
    caption="The further a curve sags below the diagonal, the more unequal the attention."
    + (f" A curve by groups gives each {noun} the group's mean score." if by else ""),
    alt="Lorenz curves below the diagonal of equality.",
)
theil = audit.inequality["theil"]
text = f"Gini is {audit.inequality['gini']:.3f} and Theil {theil:.3f}."
if by and theil > 0:
    parts = [
        f"{row.theil_between / theil:.1%} between the groups of {md(row.attribute)}"
        for row in audit.attributes.itertuples()
    ]
    text += f" Of Theil's index, there is {listing(parts)}. The rest is within the groups."
if unseen := int((known["score"] == 0).sum()):
    shown_only = gini(known.loc[known["score"] > 0, "score"])
    text += (
        f" The catalogue has {count(unseen, noun)} that the log never shows. "
        f"Leaving zeros out would flatter the recommender, with a Gini of {shown_only:.3f}."
    )
chapter.say(text)

# %% [markdown]
# ## Scores of groups
#
# The score of a sensitive value $v$ is the sum of the scores of the items that have it,
# $\mathrm{SV}_v = \sum_{k \in v} \mathrm{RA}_k$. There are three ways to read these sums: as plain
# totals, for each member, and against chance.

# %% tags=["remove-input"]
if not by:
    chapter.missing("Groups need a table of `items` with a column that has two to eight values.")
else:
    readings = attention.readings(audit, by)
    chapter.table(
        readings.rename(columns={"items": f"{noun}s", "score per item": f"score per {noun}"}),
        caption="Each group's attention.",
        digits=2,
    )
    chapter.figure(
        plots.plot_lorenz_of_totals(audit),
        caption="Lorenz curves of the groups' totals"
        + (", as the essay draws them." if cooltube else ", which ignore their sizes."),
        alt="A Lorenz curve for each attribute, with a corner for each group.",
    )
    measures = audit.attributes.set_index("attribute")
    by_totals, per_item = measures["gini_of_totals"], measures["gini_between"]
    text = (
        "**As totals**, the Gini index is "
        + listing(f"{g:.3f} for {md(a)}" for a, g in by_totals.items())
        + "."
    )
    if cooltube:
        text += (
            " The essay concludes from its curves that gender is the attribute to worry about, and "
            f"asks for a recheck. The curve furthest from the diagonal is that of {by_totals.idxmax()}, "
            + (
                "so the conclusion holds."
                if by_totals.idxmax() == "gender"
                else "so its totals do not support the conclusion: it would follow if the two curves exchanged their labels."
            )
        )
    chapter.say(text)
    leaders = {
        a: rows.droplevel("attribute")
        for a, rows in readings["score per item"].groupby("attribute", sort=False)
    }
    text = f"**For each {noun}**, we allow for a large group's having a large total. " + " ".join(
        f"By {md(a)}, the mean score runs from {m.min():,.2f} (“{md(m.idxmin())}”) to {m.max():,.2f} (“{md(m.idxmax())}”), a Gini of {per_item[a]:.3f}."
        for a, m in leaders.items()
    )
    for a, m in leaders.items():
        if readings.loc[a, "total score"].idxmin() == m.idxmax() != m.idxmin():
            text += f" So “{md(m.idxmax())}”, the group with the lowest total, is in fact ahead."
    if per_item.idxmax() != by_totals.idxmax():
        text += (
            f" On this reading, {md(per_item.idxmax())} is the {'more' if len(by) == 2 else 'most'} unequal attribute"
            + (", as the essay says, though for another reason." if cooltube else ".")
        )
    chapter.say(text)

# %% [markdown]
# ## Can the log support a verdict?
#
# A group's *gap* is its share of the attention minus its fair share. It is uncertain in two ways.
#
# 1. **How well does this log measure the gap?** Other queries would have given other lists. A 95%
#    interval, with each query as one observation, answers that.
# 2. **Is the gap more than uneven popularity would give?** A few items get much of the attention,
#    and whichever group they happen to be in comes out ahead. We deal the groups to the items at
#    random, many times, and see how large the gaps get. This test gives the verdict.

# %% tags=["remove-input"]
if by:
    chapter.figure(
        plots.plot_gaps(audit),
        caption="Each group's gap. The line answers the first question, and the grey band the second. With several groups, a dot just outside its band can still be chance.",
        alt="A dot and an interval for each group's gap, on a grey band for the range that chance gives.",
    )
    chapter.table(
        readable.verdict_table(audit.groups),
        caption="The same in figures. Gaps are in percentage points, and p allows for the number of groups.",
    )
    judged = audit.judged
    covered = int(
        ((judged["low"] <= judged["fair_share"]) & (judged["fair_share"] <= judged["high"])).sum()
    )
    text = f"**Against chance**: with {count(audit.lists, 'list')}, {covered} of the {len(judged)} intervals include the fair share. "
    text += " ".join(map(md, audit.findings()))
    if covered == len(judged) and not audit.unfair:
        text += " This log supports neither of the first two readings. That is too little data to tell, and no proof of fairness."
    chapter.say(text)

# %% [markdown]
# More queries settle the first question, but hardly the second. To see it, take a *simulated*
# recommender that has favourite items and knows nothing of their groups, and let its log grow.

# %%
growing = attention.growing_log(seed)

# %% tags=["remove-input"]
chapter.figure(
    plots.plot_gap_series(growing, [f"{n:,} lists" for n in growing["lists"]]),
    caption="Simulated data with no bias: one group's gap as the log grows. The interval shrinks to a point, and the band does not.",
    alt="Four intervals that get shorter from top to bottom, on grey bands that stay wide.",
)
last = growing.iloc[-1]
excluded = not last["low"] <= last["fair_share"] <= last["high"]
chapter.say(
    f"After {last['lists']:,} lists, the gap is {points(last['gap'])} points, and its interval "
    + (
        "excludes 0. A test on the queries would cry bias, where there is none by construction."
        if excluded
        else "happens to include 0."
    )
    + f" Dealing the groups at random gives p = {last['p']:.2f}"
    + (
        ", one of the false alarms that the test allows in 5% of such logs."
        if last["p"] <= 0.05
        else "."
    )
)

# %% [markdown]
# ## Other weights
#
# $N - p$ is one guess at how people look down a list. Search engines' metrics use
# $1 / \log_2(p + 2)$. A user who goes on to the next item with probability 0.85 gives $0.85^p$.
# Uniform weights just count appearances.

# %%
weighted = attention.under_weights(lists, catalogue, by)

# %% tags=["remove-input"]
chapter.table(weighted, caption="The same log under four weightings.")
ginis, shares = weighted.iloc[0], weighted.iloc[1:]
text = f"Gini runs from {ginis.min():.3f} to {ginis.max():.3f}."
if by:
    above = shares.gt(audit.judged["fair_share"].to_numpy(), axis=0)
    flips = int((above.nunique(axis=1) > 1).sum())
    text += (
        f" No group's share moves by more than {100 * (shares.max(axis=1) - shares.min(axis=1)).max():.1f} points, and "
        + (
            f"for {count(flips, 'group')} the weights decide the sign of the gap."
            if flips
            else "every gap keeps its sign."
        )
    )
chapter.say(text)
chapter.record(weights=weighted)

# %% [markdown]
# ## Repairing the lists
#
# A platform may want to meet the fair shares whatever the cause of a gap. `rerank` reorders the
# lists so that the groups' attention, summed over all queries, meets them, and so that the lists
# keep as much relevance as they can. Relevance is measured by NDCG, which is 1 for a list in its
# best order.

# %%
try:
    repaired = rerank(lists, catalogue, by=by[0], details=True, random_state=seed) if by else None
except InputError as refusal:
    repaired = chapter.missing(md(refusal))

# %% tags=["remove-input"]
if not by:
    chapter.missing("Re-ranking needs groups to balance.")
elif repaired:
    chapter.say(
        f"We balance {md(by[0])}. " + " ".join(map(md, repaired.summary() + repaired.notes))
    )
    before, after = attention.first_lists(lists), attention.first_lists(repaired.log)
    moved = after.ne(before) if after.index.equals(before.index) else after.isna()
    chapter.table(
        after.mask(moved, after + "*"),
        caption=f"The re-ranked {'log' if cooltube else 'top of the first lists'}. A star marks an {noun} in a new place.",
    )
    chapter.table(
        readable.change_table(repaired.groups), caption="The groups' shares of the attention."
    )
    chapter.record(reranked=repaired.groups, ndcg_kept=repaired.ndcg_kept)
    if len(by) > 1:
        both = rerank(lists, catalogue, by=by, details=True, random_state=seed)
        chapter.say(
            f"Balancing {listing(map(md, by))} at once "
            + (
                f"is possible too, and keeps {both.ndcg_kept:.2%} of the NDCG."
                if both.reachable
                else f"is out of reach: reordering changes where {noun}s stand, but not how often they are shown, and the largest gap stays at {100 * both.gap_after:.1f} points."
            )
        )

# %% [markdown]
# ## What the log cannot show
#
# The weights are an assumption, and no measurement of where people looked. A gap beyond chance does
# not name its cause: the groups may differ in what users ask for. And equal shares are one idea of
# fairness among several.
#
# ## Try it
#
# Run this chapter on a log of your own, with the columns `query`, `item` and `rank`, and a table
# with a row for each `item` and a column for each attribute:

# %% tags=["remove-input"]
chapter.try_it(
    log=log or "data/cooltube/log.csv", items=items if log else "data/cooltube/artists.csv"
)
