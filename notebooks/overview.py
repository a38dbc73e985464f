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
# When people rate a talk, do they rate the performance or the person?

# %% [markdown] tags=["needs-folder", "needs-hem"]
# [A paper of 2020](https://arxiv.org/abs/2012.06157) measures quality by how varied a person's words
# and gestures are. It calls that measure {term}`HEM`, and uses it to find and to reduce bias. This book
# applies its method to these talks, and tests whether its claims hold for them.

# %% [markdown] tags=["needs-built-in"]
# The paper [*Removing Racial and Gender Bias in TED Talk Ratings by Awareness of Verbal and Gesture
# Quality*](https://arxiv.org/abs/2012.06157) (2020) measures quality by how varied a person's words
# and gestures are. It calls that measure {term}`HEM`, and uses it to find and to reduce bias. This book
# recomputes the paper, and tests what it claims.

# %% [markdown] tags=["ted"]
# A second part asks the like of recommenders: who gets shown at all? Here is what we found.

# %% [markdown] tags=["findings"]
# In an edition, the main findings stand here.

# %% tags=["parameters", "hide-input"]
dataset = "simulated"
seed = 0
vectors = ""
effort = "quick"
epsilon = 0.017
strength = 5.0

# %% tags=["hide-input"]
import hem
from hem.plots.theme import palette, panels, short

talks = hem.load_cohort(dataset, random_state=seed, vectors=vectors)

# %% tags=["remove-input"]
from hem.book.chapter import Chapter

setting = {"effort": effort, "epsilon": epsilon, "strength": strength}
chapter = Chapter("overview", talks, dataset=dataset, seed=seed, vectors=vectors, **setting)

# %% tags=["hide-input"] caption="Each group's gap in the rating where the groups differ most clearly. The line is its 95% interval, and a pale bar may be chance." alt="For each attribute, a bar with its 95% interval for each group."
gaps = talks.audit(random_state=seed).gaps.dropna(subset="rate")
gaps["clarity"] = (gaps["gap"].abs() / (gaps["high"] - gaps["low"])).fillna(0)
by_attribute = gaps.groupby("attribute", sort=False)

height = 0.3 + 0.22 * by_attribute["group"].nunique().max()
figure, axes = panels(by_attribute.ngroups, height=height)
for ax, (attribute, rows) in zip(axes, by_attribute, strict=False):
    outcome, colours = rows.at[rows["clarity"].idxmax(), "outcome"], palette(rows["group"])
    rows = rows[rows["outcome"] == outcome].dropna(subset="gap")
    for place, row in enumerate(rows.itertuples()):
        alpha = 1 if row.verdict in ("higher", "lower") else 0.35
        ax.barh(place, row.gap, color=colours[row.group], alpha=alpha)
        ax.hlines(place, row.low, row.high, color="black", linewidth=1)
    ax.set_yticks(range(len(rows)), [short(group, 16) for group in rows["group"]])
    ax.set_title(f"“{short(outcome, 14)}”, by {short(attribute, 10)}")
    ax.axvline(0, color="black", linewidth=0.8)
    ax.yaxis.set(inverted=True)
figure.supxlabel("Less  ←  the group's gap  →  more")

# %% [markdown] tags=["left-out"]
# An edition lists here the chapters that its data cannot support.

# %% [markdown]
# Every number was computed when this edition was built, and each chapter shows its code. In a hurry,
# read [the conclusion](/chapters/conclusion.ipynb). To learn, start with
# [the data](/chapters/data.ipynb), and keep [the glossary](/pages/glossary.md) at hand.

# %% tags=["remove-input"]
chapter.record(talks=len(talks))
