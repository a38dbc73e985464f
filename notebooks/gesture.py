# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Variety in gestures
#
# Can one number say how varied the movements of a face are, and how far can it be trusted? This
# chapter computes the paper's number, HEM<sub>ges</sub>, by hand for one recording. It then tests
# what a longer recording, and a tracker that loses the face, do to it.

# %% tags=["parameters"]
dataset = "simulated"
seed = 0
effort = "quick"
vectors = ""

# %%
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.ticker import PercentFormatter
from scipy.spatial.distance import pdist, squareform
from sklearn.manifold import TSNE

import hem
from hem.datasets.simulated_raw import recording
from hem.plots.theme import INDIGO, OLIVE, panels
from hem.studies.scoring import rank_agreement
from hem.wording import signed

talks = hem.load_cohort(dataset, random_state=seed, vectors=vectors)

# %% tags=["remove-input"]
from hem.book.chapter import Chapter

chapter = Chapter("gesture", talks, dataset=dataset, seed=seed, effort=effort, vectors=vectors)

# %% [markdown]
# (hem-ges)=
# ## The definition of HEM<sub>ges</sub>
#
# A face tracker such as OpenFace gives the intensity of 17 {term}`action units <Action unit>` in
# each frame of a video. Each is one small movement, such as raising the inner brows or dropping the
# jaw. Section 4.2 of the paper looks at which of them move *together*.
#
# 1. Cut the recording into windows of 10 seconds, one every 5 seconds.
# 2. In window $i$, take the {term}`correlation` of each pair of action units: 1 if they rise and
#    fall together, and −1 if one rises as the other falls. The $\binom{17}{2} = 136$ numbers are the
#    window's pattern $p_i$.
# 3. The metric is the distance between the two patterns that lie furthest apart. The distance
#    $\lVert p_i - p_j \rVert_2$ is the square root of the sum of their 136 squared differences.
#
# $$
# \mathrm{HEM}_{\mathrm{ges}} = \max_{i,j} \lVert p_i - p_j \rVert_2 .
# $$
#
# A unit that stays still for a whole window has no correlation there, and we count it as 0.

# %% [markdown] tags=["ted"]
# The authors published each talk's HEM<sub>ges</sub>, but not the action units behind it, so those
# values cannot be recomputed.

# %% [markdown]
# ## One recording, step by step
#
# **This recording is simulated**, as are those of the experiments below. It is three minutes of a
# person who drifts between two manners.

# %% caption="Simulated. The first frames, and four of the 17 action units."
frames = recording(variety=0.5, seed=seed, seconds=180, fps=30)
frames[["timestamp", "AU01_r", "AU02_r", "AU12_r", "AU26_r"]].head(3)

# %% [markdown]
# ### Step 1: correlate the units in each window


# %%
def correlations(frames):
    time, units = frames["timestamp"], frames.filter(like="AU")
    starts = range(0, round(time.max()) - 10 + 1, 5)
    return {s: units[time.between(s, s + 10, "left")].corr().fillna(0) for s in starts}


def patterns(windows):
    pairs = np.triu_indices(17, k=1)
    return np.array([table.to_numpy()[pairs] for table in windows.values()])


windows = correlations(frames)
p = patterns(windows)
print(f"There are {p.shape[0]} windows, each a pattern of {p.shape[1]} correlations.")

# %% [markdown]
# ### Step 2: measure the distance between every two windows

# %% caption="Simulated. Dark cells are pairs of windows that are unlike. The chequered pattern comes from the drift from one manner to the other and back." alt="A heat map of the distances between all pairs of windows."
distances = pd.DataFrame(squareform(pdist(p)), index=list(windows), columns=list(windows))
ticks = {"xticklabels": 6, "yticklabels": 6}
ax = sns.heatmap(distances, cmap="YlGn", square=True, cbar_kws={"label": "Distance"}, **ticks)
ax.set(xlabel="Start of a window, in seconds", ylabel="Start of the other")

# %% [markdown]
# ### Step 3: take the largest

# %% caption="Simulated. The correlations in the two most different windows. Red units move together, and blue ones in opposite ways." alt="Two heat maps of the correlations between action units."
farthest = distances.stack().idxmax()
figure, axes = panels(2, height=2.0, sharey=True)
for ax, start in zip(axes, farthest, strict=True):
    image = ax.imshow(windows[start], cmap="RdBu_r", vmin=-1, vmax=1)
    ax.set(title=f"{start} to {start + 10} seconds", xlabel="Action units", xticks=[], yticks=[])
axes[0].set_ylabel("Action units")
figure.colorbar(image, ax=axes, label="Correlation")

# %%
score = hem.gesture_heterogeneity(frames)
assert np.isclose(distances.loc[farthest], score)
print(f"The distance between those two windows is the recording's score: HEM_ges = {score:.2f}.")

# %% [markdown]
# (figure-2)=
# ## Two people, side by side
#
# A pattern has too many coordinates to draw. {term}`t-SNE` lays the patterns out on a plane, and
# keeps neighbours together. Here are ten minutes each of two simulated people. One keeps to a
# single manner, and one drifts between two.

# %% ted_caption="Figure 2 of the paper, redrawn from simulated recordings." caption="Each mark is a simulated window. t-SNE does not keep distances, so the values in the legend come from all 136 coordinates." alt="A scatter plot with a cloud of windows for each of two people."
clouds = {}
for number, (name, variety) in enumerate({"steady": 0.05, "varied": 0.8}.items()):
    person = recording(variety, (seed, number), seconds=600, fps=30)
    label = f"{name}: HEM_ges = {hem.gesture_heterogeneity(person):.2f}"
    clouds[label] = pd.DataFrame(patterns(correlations(person)))
both = pd.concat(clouds)
x, y = TSNE(random_state=seed).fit_transform(both.to_numpy()).T
who = both.index.get_level_values(0)
ax = sns.scatterplot(x=x, y=y, hue=who, style=who, palette=[INDIGO, OLIVE], s=22)
ax.set(xlabel="t-SNE 1", ylabel="t-SNE 2", xticks=[], yticks=[])
ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)

# %% [markdown]
# ## All the talks

# %% caption="How HEM_ges is spread over the talks." alt="A histogram of HEM_ges."
values = talks.table["hem_ges"].dropna()
_, (ax,) = panels(1)
sns.histplot(values, bins=min(30, max(2, len(values) // 10)), color=OLIVE, ax=ax)
ax.set(xlabel="HEM_ges", ylabel=f"Number of {talks.plural}")

# %% [markdown] tags=["ted"]
# These are the published values.

# %% [markdown] tags=["needs-recordings"]
# With `details=True`, each value comes with what it rests on.

# %% tags=["needs-recordings"]
recordings = talks.recordings()
details = {talk: hem.gesture_heterogeneity(recordings[talk], details=True) for talk in recordings}
scores = pd.DataFrame(details).T.infer_objects()
total = scores[["frames", "frames_dropped", "windows", "windows_skipped", "comparable"]].sum()
print(
    f"Of {len(scores):,} recordings, {len(values):,} can be scored, and {total['comparable']:,} "
    f"have OpenFace's 17 action units; other units give values on another scale. "
    f"{total['frames_dropped']:,} of {total['frames']:,} frames are left out. "
    f"{total['windows']:,} windows are used, and {total['windows_skipped']:,} skipped."
)

# %% [markdown]
# ## A maximum grows with length
#
# More windows are more chances of an extreme pair. To see by how much, we let steady simulated
# people go on in an unchanging way, and score ever longer stretches. Chance weighs most for them,
# since their windows differ little otherwise. Beside the maximum stands the 95th percentile,
# the distance that only one pair of windows in twenty exceeds, which `hem score --format csv` gives too.

# %% caption="Simulated. The change from the first two minutes: the median, and a band for the middle half of the people." alt="Two lines over the length of the recording, for the maximum and the 95th percentile."
repeats = {"quick": 10, "full": 40}[effort]
rows = []
for repeat in range(repeats):
    steady = recording(0.1, (seed, repeat), seconds=32 * 60)
    for summary, quantile in {"maximum": None, "95th percentile": 0.95}.items():
        stretches = {m: steady[steady["timestamp"] < 60 * m] for m in (2, 4, 8, 16, 32)}
        found = {m: hem.gesture_heterogeneity(s, quantile=quantile) for m, s in stretches.items()}
        rows += [(summary, minutes, value / found[2] - 1) for minutes, value in found.items()]
lengths = pd.DataFrame(rows, columns=["summary", "minutes", "change"])
growth = lengths.query("minutes == 32").groupby("summary")["change"].median()


def plot_change(trial, x, hue, label):
    middle_half = {"estimator": "median", "errorbar": ("pi", 50)}
    ax = sns.lineplot(
        trial, x=x, y="change", hue=hue, palette=[OLIVE, INDIGO], marker="o", **middle_half
    )
    ax.set(xlabel=label, ylabel="Change in the value", xticks=trial[x].unique())
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)


plot_change(lengths, "minutes", "summary", "Minutes of recording")

# %% [markdown]
# Does that show among the talks themselves? The correlation is undefined if they are all equally long.


# %%
def against(other, label):
    both = pd.DataFrame({label: other, "HEM_ges": values}).dropna().astype(float)
    rho = both.corr("spearman").iloc[0, 1]
    _, (ax,) = panels(1, height=2.2)
    sns.scatterplot(
        both, x=label, y="HEM_ges", s=10, alpha=0.5, color=OLIVE, rasterized=True, ax=ax
    )
    ax.set_title(f"Rank correlation: {signed(rho, 2)}")
    return rho


# %% tags=["ted"] caption="Each dot is a talk, at its published HEM_ges." alt="A scatter plot of the published HEM_ges against the length of the talk."
with_length = against(talks.table["length"] / 60, "Length in minutes")

# %% tags=["needs-recordings"] caption="Each dot is a talk. A cloud that slopes means that length moves the score." alt="A scatter plot of HEM_ges against the number of usable windows."
with_windows = against(scores["windows"], "Usable windows")

# %% [markdown] tags=["needs-simulated"]
# ## Does it find the variety that was planted?
#
# Each simulated person swings some way from one manner towards another. The wider the swing, the
# more varied the face truly is.

# %% tags=["needs-simulated"] caption="Each dot is a simulated talk. A metric that works rises from left to right." alt="A scatter plot of HEM_ges against the planted variety."
with_planted = against(talks.table["true_variety_ges"], "Planted variety")

# %% [markdown]
# ## Failed frames
#
# When OpenFace loses the face, it writes zeros, and its smoothing leaks them into the frame on
# each side. All units then drop together, which looks like a strong pattern. We leave out those
# frames and the ones tracked with a confidence under 0.7, and skip a window that has lost over
# half of its frames. The paper does not say what it does with them.


# %% caption="Simulated. How far HEM_ges moves, up or down, when frames fail at random: the median, and a band for the middle half of the recordings." alt="Two lines over the share of failed frames, for keeping them and for leaving them out."
def with_failures(frames, share, seed):
    failed = np.random.default_rng(seed).permutation(len(frames)) < round(share * len(frames))
    kept = ~failed * (1 - np.convolve(failed, np.ones(3) / 3, mode="same"))
    return frames.assign(success=~failed, **frames.filter(like="AU").mul(kept, axis=0))


rows = []
for repeat in range(repeats):
    clean = recording((repeat + 0.5) / repeats, (seed, repeat), fps=30)
    truth = hem.gesture_heterogeneity(clean)
    for percent in (1, 3, 10):
        damaged = with_failures(clean, percent / 100, seed + repeat)
        for handling, drop in {"kept": False, "left out": True}.items():
            value = hem.gesture_heterogeneity(damaged, drop_failed=drop)
            rows.append((percent, handling, abs(value / truth - 1)))
failures = pd.DataFrame(rows, columns=["percent", "handling", "change"])
harm = failures.query("percent == 3").groupby("handling")["change"].median()
plot_change(failures, "percent", "handling", "Per cent of the frames that fail")

# %% [markdown] tags=["needs-recordings"]
# ## Which other choices matter?
#
# We change one choice at a time, on a random sample of the talks, and ask how much of their order
# is left. A rank correlation of 1 means all of it.

# %% tags=["needs-recordings"] caption="The order of the talks under each change: the median and the middle 95% of 200 resamples of the talks. The further left, the more the choice matters." alt="A dot with an interval for the rank correlation under each changed setting."
changes = {
    "usual": {},
    "windows of 5 s": {"window": 5, "step": 2.5},
    "windows of 20 s": {"window": 20, "step": 10},
    "a window every second": {"step": 1},
    "95th percentile, not maximum": {"quantile": 0.95},
}
size = min({"quick": 60, "full": 400}[effort], len(values))
rows = []
for talk in values.sample(size, random_state=seed).index:
    whole = recordings[talk]
    part = whole[whole["timestamp"] < whole["timestamp"].min() + 7200]  # Two hours are enough.
    row = {name: hem.gesture_heterogeneity(part, **change) for name, change in changes.items()}
    row["first half of the recording"] = hem.gesture_heterogeneity(part[: len(part) // 2])
    rows.append(row)
orders = pd.DataFrame(rows)

agreement, resampled = rank_agreement(orders, "usual")
interval = {"estimator": "median", "errorbar": ("pi", 95), "linestyle": "none", "linewidth": 1.5}
ax = sns.pointplot(resampled, orient="h", color=OLIVE, **interval)
ax.set(xlabel="Rank correlation with the usual settings")

# %% [markdown]
# ## What it cannot show
#
# The metric sees the face alone: no hands, posture or voice. Two windows decide it, so one cut to
# another camera or another person can set the value. And if a tracker follows some faces better
# than others, the metric inherits that difference. Whether it has to do with quality is the
# question of [the next chapter](quality.ipynb).
#
# ## Try it
#
# Run this chapter with other simulated people.

# %% tags=["remove-input"]
chapter.answer(
    "HEM_ges is the distance between a face's two most different moments, so chance can move it. "
    f"In simulation, the score of an unchanging manner changes by {growth['maximum']:+.0%} as the "
    "recording grows from 2 minutes to 32. If the tracker loses the face in 3% of the frames, "
    f"the score moves by {harm['kept']:.0%} when they are kept, and by "
    f"{harm['left out']:.1%} when they are left out."
)
chapter.record(scored=len(values), median=values.median())
chapter.record_estimates(growth_with_length=growth, change_with_failed_frames=harm)
chapter.try_it(seed=seed + 1)

# %% tags=["remove-input", "ted"]
chapter.record(with_length=with_length)

# %% tags=["remove-input", "needs-recordings"]
chapter.record(with_length=with_windows)
chapter.record_estimates(agreement=agreement)

# %% tags=["remove-input", "needs-simulated"]
chapter.record(with_truth=with_planted)
