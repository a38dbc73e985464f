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

# %% tags=["parameters"]
dataset = "simulated"
seed = 0
vectors = ""
effort = "quick"
epsilon = 0.017
strength = 5.0

# %%
import pandas as pd

import hem
from hem.studies.claims import MARGINS, judge, scorecard, tally
from hem.studies.prediction import LOSSES, evaluation_of, network_scores, repeats_for

talks = hem.load_cohort(dataset, random_state=seed, vectors=vectors)

# %% tags=["remove-input"]
from hem.book.chapter import Chapter

setting = {"effort": effort, "epsilon": epsilon, "strength": strength}
chapter = Chapter("conclusion", talks, dataset=dataset, seed=seed, vectors=vectors, **setting)

# %% [markdown]
# ## The gaps
#
# These are the first findings of [the chapter on gaps](bias.ipynb), which come largest first.

# %%
held_equal = talks.controls if talks.kind == "folder" else {}  # As dataset.yml asks.
audit = talks.audit(**held_equal, random_state=seed)
large = audit.gaps["rate"].notna()  # A withheld group goes unnamed too.
print(*audit.summary()[:5], sep="\n\n")

# %% tags=["needs-folder"] caption="Each group's gap, with its 95% interval. Of very many, these are the hundred clearest."
clearest = audit.gaps.loc[large, "p"].fillna(1).nsmallest(100).index
table = audit.readable().loc[clearest.sort_values()].reset_index(drop=True)
table.drop(columns=table.filter(like="adjusted").columns)

# %% [markdown] tags=["needs-claims"]
# ## The paper's claims
#
# [The scorecard](claims.ipynb) gives the reason for each verdict.

# %% tags=["needs-claims"]
card = scorecard(talks, epsilon=epsilon, strength=strength, effort=effort, seed=seed)
print(tally(card))

# %% tags=["needs-claims"] caption="The paper's claims, by verdict."
card.sort_values("verdict", kind="stable", ignore_index=True)[["claim", "verdict"]]

# %% [markdown] tags=["needs-claims"]
# A claim can hold for another reason than the one that the paper gives. If a loss narrows the gaps
# because of HEM, it must narrow them more than it does with the HEM values dealt out at random.
# That is one of [our stricter tests](#stricter), which are no part of the tally.

# %% tags=["needs-claims"] caption="Each loss against the same loss with shuffled HEM. The 95% interval is in brackets."
evaluation, against_shuffled = evaluation_of(talks, repeats_for(talks, effort), seed), []
for loss, name in LOSSES.items():
    options = {"loss": loss, "epsilon": epsilon, "strength": strength}
    real = network_scores(talks, evaluation, **options)
    shuffled = network_scores(talks, evaluation, shuffled=True, **options)
    change = evaluation.difference(real, shuffled).loc["spd"]
    judged = judge({"Against shuffled HEM, SPD changes by": change}, most=0, margin=MARGINS["spd"])
    against_shuffled.append([f"{name} does better with HEM than with shuffled HEM", *judged])
against_shuffled = pd.DataFrame(against_shuffled, columns=["claim", "verdict", "reason"])
against_shuffled

# %% [markdown] tags=["needs-claims"]
# An effect that is real need not be large. [The chapter on quality](quality.ipynb) says how much
# of the ratings HEM explains, and [the frontier](frontier.ipynb) sets the HEM loss beside models that
# aim at parity directly.

# %% [markdown] tags=["ted"]
# ## Recommendations
#
# A recommender has hits, so some group always gets more than its share. What needs explaining is a
# gap beyond that luck. [Cooltube](cooltube.ipynb) shows how to tell the two apart and how to repair
# the lists, and [TED's related talks](related.ipynb) puts a real recommender to that test.

# %% [markdown]
# ## Limits
#
# **No cause.** All of this is observation. A gap can come from prejudice, from differences in what
# was rated or in who rated it, or from who got the chance to be rated.
#
# **One idea of fairness.** Parity asks for equal rates. Where true rates differ, it cannot be had
# together with equal error rates, and choosing between them is not a statistical question.
#
# **Coarse groups.** A few categories cannot describe people, and "everyone else" is not one group.

# %% [markdown] tags=["needs-hem"]
# **One idea of quality.** HEM counts variety. It does not know whether an argument is sound, and a
# calm face or a narrow subject is no fault.
#
# **Borrowed instruments.** {term}`Word vectors <Word vector>` carry the associations of the text that
# they learnt from, and a face tracker may follow some faces better than others. HEM inherits both.

# %% [markdown] tags=["ted"]
# **TED is not the world.** Its speakers are invited and coached, its videos are edited, and its
# voters chose to vote. Gender and race are as crowd workers perceived them.
#
# **One input is missing.** The action units of the TED videos were never published. We use the
# authors' HEM<sub>ges</sub>, and train the network without their gesture features.
#
# We could check this paper only because its authors published their data, code and predictions. Few
# papers allow it, and that is to their credit.

# %% [markdown]
# ## Ethics
#
# **Use these tools to examine a process, not to judge a person.** If a gap matters, change how people
# are rated. A model that hides it in its predictions leaves the causes where they are.
#
# **Sensitive attributes need consent and care.** Some laws forbid using them in a decision about a
# person, even to correct a gap. Ask before you collect them. This book names no one who was rated,
# and withholds the ratings of any group of under five people.

# %% [markdown] tags=["needs-hem"]
# **A HEM score should not decide who is hired or invited.** Facial movement varies with culture, with
# disability and with the camera, and some laws restrict the analysis of faces at work or in education.

# %% [markdown]
# ## Try it

# %% tags=["remove-input"]
takeaway = audit.summary()[1:2]

# %% tags=["remove-input", "needs-claims"]
takeaway.append(tally(card))
chapter.record_estimates(tally=card["verdict"].value_counts(), against_shuffled=against_shuffled)

# %% tags=["remove-input"]
columns = ["outcome", "attribute", "group", "gap", "low", "high", "verdict"]
chapter.answer([*takeaway, "None of this says why ratings differ, or what any person is worth."])
chapter.record(gaps=audit.gaps.loc[large, columns])
chapter.try_it()
