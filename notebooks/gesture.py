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
# Can one number say how varied the movements of a face are, and how far can it be trusted?

# %% tags=["parameters", "remove-cell"]
dataset = "simulated"
seed = 0
effort = "quick"
vectors = ""

# %% tags=["remove-input"]
from hem import gesture_heterogeneity
from hem.book.chapter import Chapter, md
from hem.datasets.simulated_raw import recording
from hem.metric.gesture import largest_changes
from hem.metric.windows import cut_windows
from hem.plots.faces import clock, plot_embedding, plot_moments, plot_timeline, plot_trial
from hem.plots.topics import plot_against, plot_agreement
from hem.studies.gesture import (
    REPEATS,
    embedding,
    failure_trial,
    length_trial,
    two_speakers,
    window_sensitivity,
)
from hem.studies.scoring import gesture_scores
from hem.studies.stability import MIN_TALKS, SAMPLE, at_quantile, closeness, sample_of, spearman
from hem.wording import count, signed

chapter = Chapter("gesture", dataset=dataset, seed=seed, effort=effort, vectors=vectors)
talks = chapter.load()
noun, plural = md(talks.noun), md(talks.plural)
recorded = bool(talks.recordings())
if not recorded and talks.kind != "ted":
    chapter.stop("This chapter needs a face tracker's output, in a folder called `action_units`.")

# %% tags=["remove-input"]
scores = gesture_scores(talks) if recorded else talks.table
values = scores["hem_ges"].dropna()
if values.nunique() < MIN_TALKS:
    reasons = scores["reason"][scores["hem_ges"].isna()]
    example = (
        f" One of the others is left out with this reason: {md(reasons.iloc[0])}."
        if len(reasons)
        else ""
    )
    chapter.stop(
        f"This chapter needs {MIN_TALKS} different recordings that can be scored, "
        f"and there are {values.nunique()}.{example}"
    )

# %% tags=["remove-input"]
lengths = length_trial(REPEATS[effort], seed)
failures = failure_trial(REPEATS[effort], seed)
shortest, longest = lengths["minutes"].min(), lengths["minutes"].max()
growth = lengths[lengths["minutes"] == longest].groupby("summary")["change"].median()
harm = failures.groupby(["share", "handling"])["change"].median()[0.03]
duration = scores["windows"] if recorded else scores["length"] / 60
against = duration.to_frame("Usable windows" if recorded else "Length in minutes")
with_length = spearman(values, duration)
if talks.kind == "simulated":
    against.insert(0, "Planted variety", talks.table["true_variety_ges"])
    with_truth = spearman(values, talks.table["true_variety_ges"])
    first = f"HEM_ges has a rank correlation of {with_truth:.2f} with the variety that was planted."
    chapter.record(with_truth=with_truth)
else:
    first = f"HEM_ges runs from {values.min():.1f} to {values.max():.1f} over {count(len(values), noun, plural)}"
    first += (
        f", and its rank correlation with their length is {signed(with_length, 2)}."
        if duration.nunique() > 1
        else "."
    )
chapter.answer(
    f"{first} As a maximum it is fragile: in simulation, the same manner scores {growth['maximum']:.0%} "
    f"more over {longest} minutes than over {shortest}, and if 3% of the frames fail, they move "
    f"it by {harm['kept']:.0%} unless they are left out."
)
chapter.record(scored=len(values), median=values.median(), with_length=with_length)
chapter.record_estimates(growth_with_length=growth, change_with_failed_frames=harm)

# %% [markdown]
# ## The idea: a face has habits
#
# A face tracker such as OpenFace gives the intensity of 17 *action units* in each frame of a video.
# Each is one small movement, such as raising the inner brows or dropping the jaw. Section 4.2 of
# the paper looks at which of them move *together*.
#
# 1. Cut the recording into windows of 10 seconds, one every 5 seconds.
# 2. In window $i$, correlate each pair of action units. That gives a point $p_i$ with
#    $\binom{17}{2} = 136$ coordinates.
# 3. The metric is the distance between the two points that lie furthest apart.
#
# $$
# \mathrm{HEM}_{\mathrm{ges}} = \max_{i,j} \lVert p_i - p_j \rVert_2 .
# $$
#
# A unit that stays still for a whole window has no correlation there, and we count it as 0.
#
# ## One recording, step by step

# %% tags=["remove-input"]
if recorded:
    frames = talks.recordings()[at_quantile(values, 0.5)]
    chapter.say(f"We take the {noun} with the median value.")
else:
    frames = recording(0.5, seed, seconds=180, fps=30)
    chapter.missing(
        "The authors published each talk's HEM_ges, but not the action units behind it, so the "
        "values cannot be recomputed. **The recordings in this chapter are simulated.**"
    )

# %%
windows = cut_windows(frames)
result = gesture_heterogeneity(frames, details=True)

# %% tags=["remove-input"]
chapter.say(
    f"Its {len(frames):,} frames give {count(result['windows'], 'usable window')}. The two most "
    f"different start at {clock(result['moment_a'])} and {clock(result['moment_b'])}, and their "
    f"distance is HEM_ges = **{result['hem_ges']:.2f}**."
)
origin = "" if talks.kind == "folder" else "Simulated. "
chapter.figure(
    plot_moments(windows),
    caption=f"{origin}The correlations in the two most different windows. Red units move together, and blue ones in opposite ways.",
    alt="Two heat maps of the correlations between action units.",
)
chapter.table(largest_changes(windows), caption="The correlations that change most.", digits=2)
chapter.figure(
    plot_timeline(windows),
    caption=f"{origin}Each window's distance from the first of those two. The highest point is HEM_ges.",
    alt="A line over time, with dots at the two most different windows.",
)

# %% [markdown]
# ## Two people, side by side
#
# t-SNE lays the points $p_i$ out on a plane, and keeps neighbours together. Here are ten minutes
# each of two simulated people. One keeps to a single manner, and one drifts between two.

# %%
speakers = two_speakers(seed)
places = embedding(speakers, seed)

# %% tags=["remove-input"]
chapter.figure(
    plot_embedding(places, speakers),
    caption=(
        "Figure 2 of the paper, on simulated recordings. " if talks.kind == "ted" else "Simulated. "
    )
    + "Each mark is a window. t-SNE does not keep distances, so the values in the legend come from all 136 coordinates.",
    alt="A scatter plot with a cloud of windows for each of two people.",
)

# %% [markdown]
# ## A maximum grows with length
#
# More windows are more chances of an extreme pair. To see by how much, we let steady simulated
# people go on in an unchanging way, and score ever longer stretches. Chance weighs most for them,
# since their windows differ little otherwise. Beside the maximum stands the 95th percentile of
# the same distances.

# %%
lengths = length_trial(REPEATS[effort], seed)

# %% tags=["remove-input"]
chapter.figure(
    plot_trial(lengths, "Minutes of recording"),
    caption=f"The change from the first {shortest} minutes: the median and the middle half of {REPEATS[effort]} simulated people.",
    alt="Two lines over the length of the recording, for the maximum and the 95th percentile.",
)
chapter.say(
    f"From {shortest} to {longest} minutes the maximum changes by "
    f"{signed(100 * growth['maximum'], 1)}%, and the 95th percentile by "
    f"{signed(100 * growth['95th percentile'], 1)}%. `hem score` prints both."
)
varying = against.loc[:, against.nunique() > 1]
if varying.shape[1]:
    chapter.figure(
        plot_against(values, varying, "hem_ges", "HEM_ges" if recorded else "Published HEM_ges"),
        caption=f"Each dot is one of this edition's {count(len(values), talks.noun, talks.plural)}.",
        alt="A scatter plot of the metric against each quantity that it is compared with.",
    )
if duration.nunique() == 1:
    chapter.say(
        f"This edition's {plural} all have the same number of windows, so length plays no part in their order."
    )
elif abs(with_length) < 0.2:
    chapter.say(
        f"Among this edition's {plural}, length explains little of the order ({signed(with_length, 2)})."
    )
else:
    chapter.say(
        f"Among this edition's {plural}, **longer ones score {'higher' if with_length > 0 else 'lower'}** ({signed(with_length, 2)})."
    )

# %% [markdown]
# ## Failed frames
#
# When OpenFace loses the face, it writes zeros, and its smoothing leaks them into the frame on
# each side. All units then drop together, which looks like a strong pattern. We leave out those
# frames and the ones tracked with a confidence under 0.7, and skip a window that has lost over
# half of its frames.

# %%
failures = failure_trial(REPEATS[effort], seed)

# %% tags=["remove-input"]
chapter.figure(
    plot_trial(failures, "Share of frames that fail"),
    caption=f"How far HEM_ges moves, up or down, when frames fail at random: the median and the middle half of {REPEATS[effort]} simulated recordings.",
    alt="Two lines over the share of failed frames, for leaving them out and for keeping them.",
)
chapter.say(
    f"With 3% of the frames failed, the typical value moves by {harm['left out']:.1%} if they are "
    f"left out, and by {harm['kept']:.1%} if they are kept. The paper does not say what it does with them."
)
if recorded:
    whole = (scores["windows"] + scores["windows_skipped"]).sum()
    chapter.say(
        f"This edition skips {scores['windows_skipped'].sum():,} of {whole:,} windows, and has a "
        f"value for {len(values):,} of {count(len(scores), 'recording')}."
        + (
            ""
            if scores["comparable"].all()
            else " **Some recordings have other action units than OpenFace's 17.** Their values lie on another scale."
        )
    )

# %% tags=["remove-input"]
if recorded:
    sample = sample_of(values, SAMPLE[effort], seed)
    agreement = window_sensitivity(talks, sample).dropna(subset="rho")
    chapter.figure(
        plot_agreement(agreement, "hem_ges"),
        caption=f"The other choices: the order of {count(len(sample), talks.noun, talks.plural)} under each change, with 95% intervals.",
        alt="A dot with an interval for the rank correlation under each changed setting.",
    )
    weakest = agreement["rho"].idxmin()
    chapter.say(
        f"Of the other choices, “{weakest}” matters most. It ranks the {plural} "
        f"{closeness(agreement['rho'].min())} ({signed(agreement['rho'].min(), 2)})."
    )
    chapter.record_estimates(agreement=agreement["rho"])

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
# Run this chapter with other simulated people:

# %% tags=["remove-input"]
chapter.try_it(seed=seed + 1)
