# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Conclusion, limits and ethics
#
# What should a reader take away, and what should nobody do with it?

# %% tags=["parameters", "remove-cell"]
dataset = "simulated"
seed = 0
vectors = ""
effort = "quick"
epsilon = 0.017
strength = 5.0

# %% tags=["remove-input"]
from hem.book.chapter import Chapter, md
from hem.book.sentences import by_verdict, describe_attributes
from hem.plots.theme import HEM_NAMES
from hem.studies.adjustment import NOTHING, stepwise_gaps
from hem.studies.claims import scorecard
from hem.studies.rules import any_of, tally
from hem.studies.shape import overall_slopes
from hem.wording import listing

training = {"epsilon": epsilon, "strength": strength, "effort": effort, "seed": seed}
chapter = Chapter("conclusion", dataset=dataset, vectors=vectors, **training)
talks = chapter.load()

# %% [markdown]
# ## What holds

# %% tags=["remove-input"]
card = scorecard(talks, **training)
steps = dict(list(stepwise_gaps(talks, seed=seed).groupby("held_equal", sort=False)))
chapter.say(
    f"Of the paper's claims and our stricter versions, tested on these {md(talks.plural)}, {tally(card)}."
)
chapter.say("**The gaps.** " + describe_attributes(steps[NOTHING], detail=False))
if len(steps) > 1:
    chapter.say(
        "**With all that we measured held equal.** "
        + describe_attributes([*steps.values()][-1], detail=False)
    )
if not talks.hem.empty:
    slopes = overall_slopes(talks)
    rising = slopes.index[slopes["low"] > 0].map(HEM_NAMES)
    chapter.say(
        f"**The yardstick.** Overall ratings clearly improve with {listing(rising, empty='no metric')}. In this "
        f"sample, a straight line in HEM accounts for at most {slopes['value'].pow(2).max():.1%} of their "
        "variance. Equal HEM is no guarantee of equal quality."
    )
if (card["about"] == "loss").any():
    lowers, owes = (
        any_of(card.query("about == 'loss'")["verdict"].iloc[start::2]) for start in (0, 1)
    )
    chapter.say(
        f"**The loss.** At ε = {epsilon:g} and λ = {strength:g}, "
        + by_verdict(
            lowers,
            holds="at least one form of the HEM loss lowers SPD. ",
            fails="neither form of the HEM loss lowers SPD by more than a negligible amount. ",
            otherwise="the data cannot tell whether the HEM loss lowers SPD. ",
        )
        + by_verdict(
            owes,
            holds="At least one form beats both shuffled HEM and weight decay, so HEM itself contributes.",
            fails="Neither form beats both shuffled HEM and weight decay, so HEM itself earns no credit.",
            otherwise="Neither form is shown to beat both shuffled HEM and weight decay, so nothing here credits HEM itself.",
        )
        + " [The frontier](frontier.ipynb) compares it with models that aim at parity directly."
    )

# %% [markdown]
# ## Limits
#
# - **No cause.** All of this is observation. A gap can come from prejudice, from differences in
#   subject or audience, or from who got the chance to be rated.
# - **One idea of quality.** HEM counts variety. It does not know whether an argument is sound, and a
#   calm face or a narrow subject is no fault.
# - **Borrowed instruments.** Word vectors carry the associations of the text that they learnt from, and
#   a face tracker may follow some faces better than others. HEM inherits both.
# - **One idea of fairness.** Parity asks for equal rates. Where true rates differ, it cannot be had
#   together with equal error rates, and choosing between them is not a statistical question.
# - **Coarse groups.** A few categories cannot describe people, and "everyone else" is not one group.

# %% [markdown] tags=["ted"]
# - **TED is not the world.** Its speakers are invited and coached, its videos are edited, and its
#   voters chose to vote. Gender and race are as crowd workers perceived them.
# - **One input is missing.** The action units of the TED videos were never published. We use the
#   authors' HEM<sub>ges</sub>, and train the network without their gesture features.
#
# We could check this paper only because its authors published their data, code and predictions. Few
# papers allow it, and that is to their credit.

# %% [markdown]
# ## Ethics
#
# **Use these tools to examine a process, not to judge a person.** A HEM score should not decide who is
# hired or invited. Facial movement varies with culture, with disability and with the camera.
#
# **A fair predictor does not make fair ratings.** It hides a gap in its output and leaves the causes
# where they are. If the gap matters, change how people are rated.
#
# **Sensitive attributes need consent and care.** Some laws forbid using them in a decision about a
# person, even to correct a gap, and some restrict the analysis of faces at work or in education. Ask
# before you collect either. This book names no one who was rated, and withholds the ratings of any group of under
# five people.
#
# ## Try it

# %% tags=["remove-input"]
chapter.try_it()
