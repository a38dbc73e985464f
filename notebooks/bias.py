# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Gaps between groups
#
# Are some groups rated differently from others?

# %% tags=["parameters", "remove-cell"]
dataset = "simulated"
seed = 0
vectors = ""

# %% tags=["remove-input"]
from hem.book.chapter import Chapter, md
from hem.book.sentences import describe_attributes, describe_gaps, describe_widest
from hem.plots.gaps import plot_group_gaps, plot_rates
from hem.plots.heterogeneity import plot_rates_by_bin
from hem.plots.theme import HEM_NAMES
from hem.ratings.verdicts import is_found, readable
from hem.studies.bias import (
    audit_intersections,
    audit_labels,
    audit_sides,
    rates_by_bin,
    reference_rows,
    separated_bins,
)
from hem.studies.cohort import labels_of
from hem.wording import listing

chapter = Chapter("bias", dataset=dataset, seed=seed, vectors=vectors)
talks = chapter.load()

# %% tags=["remove-input"]
paper = talks.kind == "ted"
sides = audit_sides(talks, labels_of(talks), seed=seed)
references = reference_rows(talks, sides)
audit = audit_labels(talks, seed=seed)
several = audit.gaps.groupby("attribute")["group"].transform("nunique") > 2
widest = describe_widest(audit.gaps[several])
chapter.answer(
    describe_attributes(references, detail=False) + (widest and f" Group by group, {widest}")
)
chapter.record(
    gaps=sides[["outcome", "attribute", "group", "n", "rate", "gap", "low", "high", "verdict"]]
)

# %% [markdown]
# ## The reference group against everyone else
#
# The *gap* of a group $G$ in a label $Y$ is how much more often the group gets it:
#
# $$
# \text{gap} = P(Y = 1 \mid G) - P(Y = 1 \mid \text{not } G).
# $$
#
# Its size without the sign is the *statistical parity difference*, SPD. We report a gap when dealing
# the groups to people at random gives one so clear less than 5% of the time, allowing for all the
# labels and attributes that we look at. A gap that is not reported has one of two verdicts. It is *no
# sizeable gap* if its whole interval lies within 0.2 standard deviations of zero, which is 0.1 for a
# label that half of all get. Otherwise there is *too little data to tell*.

# %%
labels = labels_of(talks)
sides = audit_sides(talks, labels, seed=seed)

# %% tags=["remove-input"]
chapter.figure(
    plot_rates(sides),
    caption=("Figure 4 of the paper. " if paper else "")
    + "How often each side gets each label. With no gap, the two dots of a row would meet.",
    alt="For each attribute and label, the rates of the reference group and of everyone else.",
)
for _, rows in references.groupby("attribute", sort=False):
    chapter.say(describe_gaps(rows))
chapter.table(
    readable(references).drop(columns=["n", "rate or mean", "attribute"]),
    caption="Each reference group's gap. An interval speaks for its own row, while the p-value and the verdict allow for all rows.",
)
if talks.planted:
    planted = (
        references["attribute"]
        .map(talks.planted)
        .where(references["outcome"].isin(talks.positive), 0)
    )
    chapter.say(
        f"Here the truth is known. {planted.between(references['low'], references['high']).sum()} of the "
        f"{len(planted)} intervals hold the planted gap, where 95 in 100 should."
    )

# %% [markdown]
# ## Every group, and their combinations
#
# "Everyone else" can hide groups that fare very differently. So can looking at one attribute at a
# time.

# %%
audit = audit_labels(talks, seed=seed)
combined = audit_intersections(talks, seed=seed)

# %% tags=["remove-input"]
if len(audit.gaps) > len(sides):
    chapter.figure(
        plot_group_gaps(audit.gaps),
        caption="Each group against everyone else, with 95% intervals. A filled dot is a reported gap.",
        alt="A panel for each label, with each group's gap and interval.",
    )
else:
    chapter.say("Each attribute here has only two groups, so the figure above shows them all.")
people = audit.gaps.groupby(["attribute", "group"], sort=False).agg(
    small=("small", "max"), rate=("rate", "max")
)
for title, flagged in {
    "Small groups, of under 30 people, whose intervals are wide": people[
        people["small"] & people["rate"].notna()
    ],
    "Groups of under five people, whose ratings are withheld": people[people["rate"].isna()],
}.items():
    if len(flagged):
        chapter.say(f"{title}: {listing(f'{md(a)} “{md(g)}”' for a, g in flagged.index)}.")
if combined is not None:
    chapter.figure(
        plot_group_gaps(combined, coloured=False),
        caption="Each combination of groups against everyone else. A filled dot is a reported gap.",
        alt="A panel for each label, with each combination's gap and interval.",
    )
    reported = is_found(combined["verdict"]).sum()
    chapter.say(
        f"The audit reports {reported} of these {len(combined)} gaps. {describe_widest(combined)}"
    )
elif len(talks.attributes) > 1:
    chapter.missing("A combination of groups has under five people, so no combination is shown.")
chapter.record(
    all_groups=audit.gaps[["outcome", "attribute", "group", "n", "rate", "gap", "verdict"]]
)

# %% [markdown]
# One number can sum up all combinations. CV<sub>prob</sub> is the standard deviation of their rates
# over the mean of their rates, and 0 means that all get the label equally often. Small groups have
# extreme rates by chance alone, which inflates it. The corrected value takes that part out.

# %% tags=["remove-input"]
chapter.table(
    audit.dispersion.rename(
        columns={"outcome": "label", "cv_prob": "CV_prob", "corrected": "corrected for chance"}
    ),
    caption="The spread of each label's rate, over the combinations of groups that have five or more people.",
)
chapter.record(dispersion=audit.dispersion)

# %% [markdown]
# ## At equal HEM
#
# A gap might reflect a real difference in quality. The paper's answer is to compare within each bin
# of HEM: if quality explained the gap, the two curves of a panel would coincide.

# %% tags=["remove-input"]
if talks.hem.empty:
    chapter.missing("This comparison needs HEM, and so transcripts or recordings of action units.")
panel_names, apart, pairs = iter("ABCD"), 0, 0
for attribute in talks.attributes:
    for metric in talks.hem:
        rates = rates_by_bin(talks, attribute, metric)
        separate, compared = separated_bins(rates)
        apart, pairs = apart + separate, pairs + compared
        chapter.figure(
            plot_rates_by_bin(rates, metric=metric),
            caption=(f"Figure 5 {next(panel_names)} of the paper. " if paper else "")
            + f"Rates by {attribute} within bins of {HEM_NAMES[metric]}. "
            f"The two 95% intervals are apart in {separate} of the {compared} places that have both.",
            alt=f"A panel for each label, with the rates of both sides of {attribute} in each bin.",
        )
if pairs:
    chapter.say(
        f"In all, {apart} of {pairs} pairs of intervals are apart. "
        + (
            "The paper's figure shows far narrower bars. Its code divides the spread of 100 bootstrap "
            "means by √100, which makes them about a tenth as wide as a sample of this size allows. "
            if paper
            else ""
        )
        + "Cutting the data into bins leaves little in each, so overlap is no proof of equality. "
        "[The claims chapter](claims.ipynb) pools the bins in a regression."
    )
    chapter.record(intervals_apart=apart, intervals_compared=pairs)

# %% [markdown]
# ## What a gap cannot show
#
# A gap shows that ratings differ. It does not show why, and it does not prove prejudice: groups may
# differ in their subjects, in who chooses to rate them, and in qualities that HEM does not measure.
# Only an experiment, in which the same performance is credited to different people, could settle that.
#
# ## Try it

# %% tags=["remove-input"]
chapter.try_it(
    **(
        {"dataset": "simulated:0"}
        if talks.kind == "simulated" and any(talks.planted.values())
        else {}
    )
)
