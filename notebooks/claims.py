# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The claims, tested
#
# The paper makes its case mostly with figures. Which of its claims survive a test that they could
# have failed?

# %% tags=["parameters", "remove-cell"]
dataset = "simulated"
seed = 0
vectors = ""
effort = "quick"
epsilon = 0.017
strength = 5.0

# %% tags=["remove-input"]
from hem.book.chapter import Chapter, md
from hem.book.sentences import describe_verdicts, quoted, summarise_claims
from hem.plots.claims import plot_equivalence, plot_shapes
from hem.plots.gaps import plot_adjusted_gaps, plot_reference_gaps
from hem.plots.prediction import plot_loss_trial
from hem.plots.theme import HEM_NAMES
from hem.ratings.verdicts import MARGIN
from hem.studies.adjustment import NOTHING, TOPICS, explained, stepwise_gaps, topics
from hem.studies.bias import audit_sides, good_to_bad, reference_rows
from hem.studies.claims import scorecard, shown_card, verdicts_by_trim
from hem.studies.loss_claims import loss_contrasts
from hem.studies.prediction import loss_trial, obstacle
from hem.studies.rules import SHAPE_MARGIN, SPD_MARGIN, tally
from hem.studies.shape import hem_differences, shapes
from hem.studies.table_three import matching_cells, rebuilt_table_3, setting_means
from hem.wording import count, listing, signed, with_interval

training = {"epsilon": epsilon, "strength": strength, "effort": effort, "seed": seed}
chapter = Chapter("claims", dataset=dataset, vectors=vectors, **training)
talks = chapter.load()

# %% tags=["remove-input"]
card = scorecard(talks, **training)
about = dict(list(card.groupby("about")))
has_hem = not talks.hem.empty
no_hem = "This claim is about HEM, which needs transcripts or recordings of action units."
chapter.answer(summarise_claims(card))
chapter.record(verdicts=card.query("about != 'loss'").set_index("claim")["verdict"])
chapter.record_estimates(scorecard=card.drop(columns="about"))

# %% [markdown]
# ## The rules
#
# Each verdict follows from an interval by a fixed rule. A claim that an effect exists **fails** if its
# 95% interval leaves no room for more than a negligible effect in the claimed direction. Otherwise it
# **holds** if the interval lies wholly on the claimed side of zero. Anything else is **inconclusive**: the data cannot
# decide. A claim about gaps uses [the audit's verdicts](bias.ipynb), which allow for the number of
# labels.

# %% tags=["remove-input"]
chapter.say(
    f"Negligible means under {SHAPE_MARGIN} standard deviations for a slope or a bend, under {MARGIN} "
    f"standard deviations for a difference between groups, and under {SPD_MARGIN} for a change in SPD. "
    "These margins are our judgement. The intervals are all shown, so you can apply your own."
)

# %% [markdown]
# ## Do ratings rise with HEM, and level off?
#
# The paper describes good ratings as concave or increasing in HEM, and bad ones as convex or
# decreasing. Those are two claims, and we test each. With rating $s$ and HEM $z$ both standardised,
# the *slope* is $b$ in $s = a + bz$, and the *bend* is $c$ in $s = a + bz + cz^2$.
#
# A test for each rating would give many chances of a lucky hit. So the verdict rests on one *overall*
# rating: the mean of the standardised ratings, with the bad ones turned round. "Other things equal"
# adds the covariates and the common keywords to the regression, as far as the data has them.

# %% tags=["remove-input"]
if has_hem:
    fitted = shapes(talks)
    held = [
        *map(md, talks.covariates),
        *([count(n, "keyword")] if (n := topics(talks).shape[1]) else []),
    ]
    chapter.figure(
        plot_shapes(fitted),
        caption="Slope and bend of each rating, with 95% intervals. "
        + ("Filled dots are as measured, and hollow ones hold other things equal. " if held else "")
        + "The paper expects good ratings to the right in the first panel and to the left in the second, and bad ones the other way round.",
        alt="Two panels of dots with intervals: the slope and the bend of each rating against each metric.",
    )
    chapter.say(
        (f"Held equal: {listing(held)}.\n\n" if held else "") + describe_verdicts(about["shape"])
    )
    chapter.record(shapes=fitted)
else:
    chapter.missing(no_hem)

# %% [markdown]
# ## Do the gaps remain at equal HEM?
#
# We regress each label on membership of the reference group, and hold more and more equal: first each
# metric with its square, then the covariates, then the keywords. If something explains a gap, the gap
# shrinks when it is added.

# %%
steps = stepwise_gaps(talks, seed=seed)
shares_explained = explained(steps)

# %% tags=["remove-input"]
chapter.figure(
    plot_adjusted_gaps(steps),
    caption="Each reference group's gap, with its 95% interval, as more is held equal from the top row down. A filled dot is a reported gap.",
    alt="A panel for each label, with a row for each set of controls.",
)
chapter.say(describe_verdicts(about["gaps"]))
if shares_explained.shape[1] > 1:
    chapter.table(
        shares_explained.drop(columns=NOTHING)
        .map(lambda share: f"{share:z.0%}".replace("-", "−"))
        .rename_axis(columns=None),
        caption="The share of the reported gaps that is gone after each step. Below zero, the gaps grew.",
    )
    if TOPICS in shares_explained:
        added = shares_explained[TOPICS] - shares_explained.iloc[:, -2]
        parts = [
            f"{signed(100 * share, 0)} percentage points for {md(attribute)}"
            for attribute, share in added.items()
        ]
        chapter.say(
            f"On top of the earlier steps, keywords change that share by {listing(parts)}. A gap that "
            "subjects explain is not thereby fair: raters may undervalue a subject because of who speaks about it."
        )
chapter.say(
    "None of this proves prejudice. These are observations, and whatever we did not measure may lie behind what is left."
)
chapter.record(adjusted_gaps=steps, explained=shares_explained)

# %% [markdown]
# ## The ratings behind the labels
#
# A label keeps only which side of the median a rating is on. Here are the gaps in the ratings
# themselves, and in all of them, not only the studied ones.

# %%
rating_gaps = reference_rows(talks, audit_sides(talks, talks.shares, seed=seed))

# %% tags=["remove-input"]
chapter.figure(
    plot_reference_gaps(
        rating_gaps, unit="Gap in the share of the votes" if talks.votes else "Gap in the score"
    ),
    caption=f"The gaps in {count(len(talks.ratings), 'rating')}, with 95% intervals. A filled dot is a reported gap.",
    alt="A panel for each attribute, with a row for each rating.",
)
if talks.votes:
    mirrors = [
        f"{quoted(rows.nsmallest(2, 'gap')['outcome'])} for “{md(rows['group'].iloc[0])}”"
        for _, rows in rating_gaps.query("verdict == 'lower'").groupby("attribute", sort=False)
    ]
    chapter.say(
        "Shares compete for the same votes: more of one is less of another. A group can get a larger share of "
        "several ratings, good and bad alike, only because everyone else gets more of a few others."
        + (f" The reported gaps furthest below zero are {'; '.join(mirrors)}." if mirrors else "")
    )
if talks.votes and talks.positive and talks.negative:
    ratios = reference_rows(talks, audit_sides(talks, good_to_bad(talks).to_frame(), seed=seed))
    lines = [
        f"- {md(r.attribute)} “{md(r.group)}”: {with_interval(r.gap, r.low, r.high, 2)}, **{r.verdict}**."
        for r in ratios.itertuples()
    ]
    chapter.say(
        "The logarithm of good votes over bad votes is free of that trap, since no other rating can move it. "
        "Its gap says who is rated better on balance:\n\n" + "\n".join(lines)
    )
    chapter.record(log_ratio=ratios[["attribute", "gap", "low", "high", "verdict"]])
chapter.record(rating_gaps=rating_gaps[["outcome", "attribute", "gap", "low", "high", "verdict"]])

# %% [markdown]
# ## Is HEM distributed alike across groups?
#
# Finding no significant difference does not show that there is none. An *equivalence test* turns the
# burden round: the claim holds only if the whole 90% interval lies within the margin, for the centre
# and for the spread of each metric. It fails if an interval lies wholly outside.

# %% tags=["remove-input"]
if has_hem:
    differences = hem_differences(talks)
    chapter.figure(
        plot_equivalence(differences, margin=MARGIN),
        caption=f"Differences in HEM, with 90% intervals. The grey band is the margin of ±{MARGIN} standard deviations.",
        alt="A row for each attribute, metric and aspect, with its difference and interval on a grey band.",
    )
    chapter.say(describe_verdicts(about["alike"]))
    unequal = differences.query("aspect == 'centre' and (low > 0 or high < 0)")
    if len(unequal):
        names = [f"{HEM_NAMES[r.metric]} by {md(r.attribute)}" for r in unequal.itertuples()]
        chapter.say(f"The interval for the centre excludes zero for {listing(names)}.")
    chapter.record(hem_differences=differences)
else:
    chapter.missing(no_hem)

# %% [markdown]
# ## Does the HEM loss make predictions fairer?
#
# Any penalty that pulls predictions together lowers SPD, since a model that says the same about
# everyone has none. To credit HEM, [the loss](prediction.ipynb) must beat three controls on the same
# folds: no penalty; the same penalty with HEM values dealt out at random; and plain weight decay,
# raised until the accuracy is the same. SPD here is the mean over labels and attributes.

# %% tags=["remove-input"]
if "loss" in about:
    trial = loss_trial(talks, **training)
    chapter.figure(
        plot_loss_trial(trial, list(talks.attributes)),
        caption=f"Each loss at ε = {epsilon:g} and λ = {strength:g} beside its controls, over {trial['seed'].nunique()} seeds. "
        "If HEM mattered, the real values would give a lower SPD than all three.",
        alt="Accuracy and SPD of each loss with real HEM, with none, with shuffled HEM and with weight decay.",
    )
    chapter.say(
        describe_verdicts(about["loss"])
        + "\n\nThe intervals are paired over seeds. They cover the luck of splits and training, and not the luck of who is in the data."
        + (
            " The network is the one that the paper describes, without the unpublished gesture features. "
            "The authors' own had a second hidden layer, and the next section looks at its predictions."
            if talks.kind == "ted"
            else ""
        )
    )
    chapter.record_estimates(loss_contrasts=loss_contrasts(talks, trial))
else:
    chapter.missing(obstacle(talks) if has_hem else no_hem)

# %% [markdown] tags=["ted"]
# ## Table 3, from the authors' own predictions
#
# The authors published the test predictions behind their Table 3, so anyone can rebuild it. The paper
# states that SPD compares male speakers with all others, and White speakers with all others. Their
# code compares female with male speakers, and Black with White speakers. We compute both.

# %% tags=["remove-input", "ted"]
if talks.kind == "ted":
    rebuilt = rebuilt_table_3()
    means, matches = setting_means(rebuilt), matching_cells(rebuilt)
    headers = {"printed": "printed", "stated": "as stated", "actual": "as in the code"}
    for attribute in talks.attributes:
        columns = {f"{source}_{attribute}": header for source, header in headers.items()}
        chapter.table(
            means[["accuracy", *columns]].rename(columns=columns).rename_axis(["ε", "λ"]),
            caption=f"SPD by {attribute}, as means over the six labels. Of the {len(rebuilt)} printed values, "
            f"{matches.at[attribute, 'stated']} match the stated groups and {matches.at[attribute, 'actual']} the code's groups.",
        )
    stated = means[["stated_gender", "stated_race"]]
    lower = stated.iloc[1:] < stated.iloc[0]
    chapter.say(
        describe_verdicts(about["table"])
        + f"\n\nUnder the stated groups, the published HEM models have the lower mean SPD in {lower.sum().sum()} of "
        f"{lower.size} comparisons with the plain model. Each is one model on one test set, which is why the section above repeats the experiment."
    )
    chapter.record(table_3=rebuilt, matching_cells=matches.rename_axis("attribute"))

# %% [markdown] tags=["ted"]
# ## Does the outlier rule matter?
#
# [The paper's cohort](data.ipynb) drops the top 1% of all fourteen ratings. We repeat every test of
# the data with the top 1% of only the six studied ratings dropped, and with nothing dropped.

# %% tags=["remove-input", "ted"]
if talks.kind == "ted":
    by_trim = verdicts_by_trim(seed=seed)
    changing = by_trim[by_trim.nunique(axis=1) > 1]
    chapter.say(
        describe_verdicts(about["outliers"])
        + f"\n\nThe other {len(by_trim) - len(changing)} verdicts are the same under all three rules."
    )
    if len(changing):
        chapter.table(
            changing, caption="The verdicts that depend on the outlier rule. Trust these least."
        )
    chapter.record(verdicts_by_trim=by_trim)

# %% [markdown]
# ## The scorecard

# %% tags=["remove-input"]
chapter.table(
    shown_card(card), caption=f"Every claim, with our estimate and its interval: {tally(card)}."
)

# %% [markdown]
# A claim that fails here fails on this data, under these rules. One that is inconclusive may well be
# true.
#
# ## Try it

# %% tags=["remove-input"]
chapter.try_it(**({"epsilon": 0.2, "strength": 10.0} if has_hem else {}))
