# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown] tags=["title"]
# # Fairness in ratings and recommendations

# %% [markdown]
# When an audience rates a speaker, does it rate the performance or the person? And can a model
# predict those ratings without repeating their gaps?
#
# This book works through one answer, the *HEM paper*. It proposes to measure quality by variety, in
# words and in facial gestures, with a *heterogeneity metric*, HEM. It then uses HEM as a yardstick for
# ratings and as a constraint on a predictor. We recompute each step, test what it claims, and try to
# build a better predictor. Unless it is labelled otherwise, every number was computed when this
# edition was built.

# %% tags=["parameters", "remove-cell"]
dataset = "simulated"
seed = 0
vectors = ""
effort = "quick"
epsilon = 0.017
strength = 5.0

# %% tags=["remove-input"]
from hem.book.chapter import Chapter, md
from hem.plots.pipeline import plot_pipeline
from hem.studies.claims import scorecard, shown_card
from hem.studies.rules import tally

training = {"epsilon": epsilon, "strength": strength, "effort": effort, "seed": seed}
chapter = Chapter("overview", dataset=dataset, vectors=vectors, **training)
talks = chapter.load()

# %% tags=["remove-input"]
chapter.figure(
    plot_pipeline(),
    caption=("Figure 1 of the paper, redrawn. " if talks.kind == "ted" else "")
    + "The four steps, from raw input to a prediction.",
    alt="Four boxes joined by arrows: measure HEM, relate it to ratings, compare groups at equal HEM, predict.",
)
chapter.say(
    f"This edition is about **{md(talks.title)}**: {len(talks):,} {md(talks.plural)}."
    + (
        ""
        if talks.kind == "folder"
        else " Its second part turns from who is rated well to who is shown at all. It follows a short "
        "essay on *attention scoring*, which measures how a recommender shares out its slots."
    )
)

# %% [markdown]
# ## What this run found

# %% [markdown] tags=["findings"]
# In a whole edition, each chapter's answer stands here.

# %% [markdown]
# ## The scorecard
#
# Each verdict follows from an interval, by [a stated rule](/chapters/claims.ipynb). An interval that
# excludes zero is not enough: a claim fails if its effect is negligible, and a gap's verdict also allows
# for the number of labels.

# %% tags=["remove-input"]
card = scorecard(talks, **training)
chapter.table(
    shown_card(card),
    caption=f"The paper's claims and our stricter versions, on this data: {tally(card)}.",
)
chapter.record(talks=len(talks))

# %% [markdown]
# ## How to read on
#
# Each chapter opens with its question and this run's answer, and ends with what it cannot show.
#
# - **In a hurry:** read [the gaps between groups](/chapters/bias.ipynb) and [the conclusion](/chapters/conclusion.ipynb).
# - **Sceptical:** go to [the claims](/chapters/claims.ipynb), then to [the frontier](/chapters/frontier.ipynb) of accuracy and fairness.
# - **Learning:** start with [the data](/chapters/data.ipynb), and keep [the glossary](/pages/glossary.md) at hand.
#
# Every chapter is a notebook, which the button at the top of its page downloads. Its last line is the
# command that runs it again, such as this one:

# %% tags=["remove-input"]
chapter.try_it()
