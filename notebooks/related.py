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
# recommender decides which talks they see. Does TED's give each group of speakers its share?

# %% tags=["parameters", "remove-cell"]
dataset = "simulated"
seed = 0

# %% tags=["remove-input"]
from hem.book.chapter import Chapter

chapter = Chapter("related", dataset=dataset, seed=seed)
if dataset != "ted":
    chapter.stop(
        "This chapter audits TED's own recommendations, which this dataset does not have. "
        "Run it with `-p dataset ted`."
    )

# %% tags=["remove-input"]
from hem import audit_exposure, rerank
from hem.datasets.ted import related_talks
from hem.exposure import readable
from hem.plots import exposure as plots
from hem.studies import related
from hem.wording import count, listing

log, talks = related_talks(), related.labelled_talks()
bases = related.under_bases(log, talks, seed)
race, gender = (bases[bases["attribute"] == a].set_index("basis") for a in ("race", "gender"))
words = {
    "too little": "a shortfall that chance does not explain",
    "too much": "an excess that chance does not explain",
    "within chance": "within what chance would give",
    "mixed": "a mixed result",
}
chapter.answer(
    " ".join(
        f"Speakers not perceived as {reference} give {rows.at['equal', 'fair_share']:.1%} of the talks and get "
        f"{rows.at['equal', 'share']:.1%} of the attention, which is {words[rows.at['equal', 'verdict']]}. "
        f"Against talks of the same age, it is {words[rows.at['age', 'verdict']]}."
        for reference, rows in {"White": race, "male": gender}.items()
    )
)

# %% [markdown]
# ## A real recommender's log
#
# Beside each talk, TED's site listed related talks in ranked order. The archive of talk pages keeps
# those lists, so each page is a query, and the talks beside it are the recommendations. We score
# them as in the chapter before: $N - p$ for a talk at position $p$. Gender and race are as crowd
# workers perceived them (see [the data](data.ipynb)).

# %%
log, talks = related_talks(), related.labelled_talks()
audit = audit_exposure(
    log, talks.table, by=["gender", "race"], intersections=False, random_state=seed
)

# %% tags=["remove-input"]
unknown = audit.items[~audit.items["known"]]
chapter.say(
    f"There are {log['query'].nunique():,} lists of up to $N = {len(audit.weights)}$ talks, with {len(log):,} recommendations in all. "
    f"The catalogue is the {len(talks):,} talks with labels, outliers included. Another {count(len(unknown), 'talk')} without labels "
    f"fill {unknown['appearances'].sum():,} slots, and are in no share below. "
    + audit.summary()[0].replace("items", "talks")
)
theil = audit.inequality["theil"]
between = [
    f"{row.theil_between / theil:.2%} ({row.attribute})" for row in audit.attributes.itertuples()
]
chapter.figure(
    plots.plot_lorenz(audit),
    caption=f"Lorenz curves of the talks and of the groups. Differences between groups are {listing(between)} of Theil's index.",
    alt="The Lorenz curve of single talks, and those by gender and by race, below the diagonal.",
)
chapter.record(
    lists=log["query"].nunique(),
    rows=len(log),
    inequality=audit.inequality,
    groups=audit.groups,
    attributes=audit.attributes,
)

# %% [markdown]
# ## With an equal share for every talk
#
# If every talk is due the same attention, a group is due its share of the catalogue.

# %% tags=["remove-input"]
chapter.figure(
    plots.plot_gaps(audit),
    caption="Each group's gap. The line says how well the lists measure it, and the grey band what uneven popularity alone would give. Among so many groups, a dot just outside its band can still be chance.",
    alt="A dot and an interval for each group of gender and race, on a grey band for the range of chance.",
)
chapter.table(
    readable.verdict_table(audit.groups),
    caption="The same in figures. Gaps are in percentage points, and p allows for the number of groups.",
)
judged = audit.judged
clear = int(
    ((judged["low"] > judged["fair_share"]) | (judged["high"] < judged["fair_share"])).sum()
)
chapter.say(
    f"The intervals alone would flag {clear} of the {len(judged)} groups, and the test against chance flags {len(audit.found)}. "
    + " ".join(audit.findings())
)

# %% [markdown]
# ## With other ideas of a fair share
#
# Equal shares are not the only defensible choice. A platform might hold that a talk is due attention
# in proportion to its **views**, to its **ratings** (its share of the three positive votes), or to
# its **age**, the time for which it could be linked to. The test then deals the groups out only among
# talks that are alike in that respect, so its band need not centre on 0. As in
# [the chapter on bias](bias.ipynb), we now pool everyone outside the reference group.

# %%
bases = related.under_bases(log, talks, seed)

# %% tags=["remove-input"]
chapter.figure(
    plots.plot_gap_series(
        bases,
        [
            f"{row.group}, {'equal shares' if row.basis == 'equal' else 'by ' + row.basis}"
            for row in bases.itertuples()
        ],
    ),
    caption="The same attention, against four ideas of what is fair.",
    alt="Eight gaps with intervals and bands: two groups under four kinds of fair share.",
)
shown = readable.verdict_table(bases).drop(columns=["attribute", "95% interval"])
shown.insert(1, "due by", bases["basis"])
chapter.table(
    shown,
    caption="“Mixed” means that a group is on one side of its fair share, and on the other side of what like talks get. Each p allows for the groups, but not for our having tried four ideas.",
)
catalogue = related.catalogue(talks)
scores = audit.known.set_index("item")["score"]
follows = catalogue[["views", "liked", "age_days"]].corrwith(scores, method="spearman")
years = catalogue.groupby("race")["age_days"].median() / 365.25
chapter.say(
    f"A talk's attention has a rank correlation of {follows['views']:.2f} with its views, {follows['liked']:.2f} with its ratings and {follows['age_days']:.2f} with its age. "
    f"The median talk of a White speaker is {years['White']:.1f} years old, and that of other speakers {years['not White']:.1f}. "
    + (
        "Among talks of like age, the test no longer finds a shortfall by race. So the shortfall may come from a recommender that favours older talks, "
        "in a catalogue whose older talks are more often by White speakers. That would explain it, and still leave those speakers less seen."
        if race.loc["equal", "verdict"] == "too little"
        and race.loc["age", "verdict"] == "within chance"
        else f"Among talks of like age, the attention to speakers who are not White is {words[race.loc['age', 'verdict']]}."
    )
)
lowered = [
    rows
    for rows in (gender, race)
    if rows.loc["ratings", "fair_share"] < rows.loc["equal", "fair_share"]
]
chapter.say(
    "Here the two halves of the book meet. With ratings as merit, the fair share goes "
    + listing(
        f"from {rows.loc['equal', 'fair_share']:.1%} to {rows.loc['ratings', 'fair_share']:.1%} for speakers who are {rows.loc['equal', 'group']}"
        for rows in (gender, race)
    )
    + ". "
    + (
        "Whatever bias is in the ratings becomes the yardstick, and a recommender that passed it on would be called fair."
        if lowered
        else "Ratings as merit cost neither group any of its due."
    )
)
chapter.record(bases=bases, attention_follows=follows)

# %% [markdown]
# ## It depends on the page
#
# Totals hide what one viewer meets. We split the lists by the speaker of the page that they stand on.

# %%
by_page = related.shares_by_page(log, talks)

# %% tags=["remove-input"]
chapter.table(
    by_page.map(readable.percent).set_axis(
        [
            "share of the talks",
            "attention on the group's own pages",
            "attention on the other pages",
        ],
        axis=1,
    ),
    caption="Each group's share of the attention, by whose talk the viewer is watching.",
)
ratios = by_page["own"] / by_page["reference"]
chapter.say(
    "Speakers who are "
    + listing(f"{group} get {ratio:.1f} times" for group, ratio in ratios.items()).replace(
        " and not", " and those who are not"
    )
    + " as much of the attention on their own group's pages as on the others."
    + (
        " Like is recommended beside like. Shared topics, and further talks by the same speaker, would both have that effect."
        if (ratios > 1).all()
        else ""
    )
)
chapter.record(by_page=by_page)

# %% [markdown]
# ## What a repair would cost
#
# We reorder each list, adding and dropping nothing, until both attributes meet their equal shares.

# %%
repaired = rerank(log, talks.sides, by=["gender", "race"], details=True, random_state=seed)

# %% tags=["remove-input"]
chapter.figure(
    plots.plot_reranking(repaired),
    caption="The gaps before and after re-ranking.",
    alt="For each group, a line from its gap before to its gap after.",
)
chapter.say(
    " ".join(repaired.summary())
    + " TED's relevance scores are not public, so NDCG here measures how close the lists stay to TED's order."
)
chapter.record_estimates(
    reranked=repaired.groups, ndcg_kept=repaired.ndcg_kept, lists_changed=repaired.lists_changed
)

# %% [markdown]
# ## What these lists cannot show
#
# They are one snapshot, and every page counts once, however many people opened it. The test treats
# talks as separate, although some share a speaker or a topic, so its p-values are somewhat too
# small. Views are partly a result of being recommended, which makes them a doubtful merit. And
# nothing here says how the lists were made, or that gender or race had any part in it.
#
# ## Try it

# %% tags=["remove-input"]
chapter.try_it(seed=seed + 1)
