# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Variety in words
#
# Can one number say how varied the content of a transcript is, and how far can it be trusted?

# %% tags=["parameters", "remove-cell"]
dataset = "simulated"
seed = 0
effort = "quick"
vectors = ""

# %% tags=["remove-input"]
from hem import load_talks
from hem.book.chapter import Chapter, md
from hem.plots.topics import (
    plot_against,
    plot_agreement,
    plot_restarts,
    plot_similarity,
    plot_volume,
)
from hem.studies.scoring import vectors_of, verbal_scores
from hem.studies.stability import MIN_TALKS, SAMPLE, at_quantile, closeness, sample_of, spearman
from hem.studies.verbal import (
    ANOTHER_SEED,
    FIRST_HALF,
    ONE_FIT,
    RANDOM_VECTORS,
    recorded_agreement,
    sensitivity,
    worked_example,
)
from hem.wording import count, signed

chapter = Chapter("verbal", dataset=dataset, seed=seed, effort=effort, vectors=vectors)
talks = chapter.load()
if talks.kind == "ted":
    talks = load_talks("ted")  # The metric needs no ratings, so no outlier rule applies here.
noun, plural = md(talks.noun), md(talks.plural)
if not talks.transcripts():
    chapter.stop("This chapter needs transcripts, in a folder called `transcripts`.")

# %% tags=["remove-input"]
word_vectors = vectors_of(talks, vectors)
scores = verbal_scores(talks, word_vectors, seed)
values = scores["hem_tr"].dropna()
reasons = scores["reason"][scores["hem_tr"].isna()]
if values.nunique() < MIN_TALKS:
    example = (
        f" One of the others is left out with this reason: {md(reasons.iloc[0])}."
        if len(reasons)
        else ""
    )
    chapter.stop(
        f"This chapter needs {MIN_TALKS} different transcripts that can be scored, "
        f"and there are {values.nunique()}.{example}"
    )

# %% tags=["remove-input"]
sample = sample_of(values, SAMPLE[effort], seed)
agreement = sensitivity(talks, sample, word_vectors, seed)
rho = agreement["rho"]
against = scores[["words"]].rename(columns={"words": "Words in the transcript"})
with_length = spearman(values, scores["words"])
if talks.kind == "ted":
    against.insert(0, "Published HEM_tr", talks.table["hem_tr"])
    with_truth = spearman(values, talks.table["hem_tr"])
    second = (
        f"With the vectors of this run it agrees with the published values at {with_truth:.2f}, "
        f"and its correlation with the length of the text is {signed(with_length, 2)}."
    )
elif talks.kind == "simulated":
    against.insert(0, "Planted variety", talks.table["true_variety_tr"])
    with_truth = spearman(values, talks.table["true_variety_tr"])
    second = f"Its rank correlation with the variety that was planted is {with_truth:.2f}."
else:
    with_truth = float("nan")
    second = (
        f"Its rank correlation with the length of the text is {signed(with_length, 2)}."
        if scores["words"].nunique() > 1
        else "All transcripts have one length, so length plays no part in the order."
    )
chapter.answer(
    f"HEM_tr ranks the {plural} {closeness(rho[ANOTHER_SEED])} under another seed (rank correlation "
    f"{rho[ANOTHER_SEED]:.2f}, against {rho[ONE_FIT]:.2f} for a single fit as in the paper). {second}"
)
chapter.record(transcripts=len(scores), scored=len(values), coverage=scores["coverage"].mean())
# Topics rest on near ties, which another processor may round the other way.
chapter.record_estimates(with_truth=with_truth, with_length=with_length, agreement=rho)

# %% [markdown]
# ## The idea: topics span a volume
#
# The paper pictures each topic as an arrow in a space of meanings. Topics that mean much the same
# point the same way, and enclose little. Topics that differ open up a volume.

# %% tags=["remove-input"]
chapter.figure(
    plot_volume(),
    caption="Two topics of length 1. The product of the two eigenvalues is the square of the shaded area. HEM_tr is the same in five dimensions.",
    alt="Three parallelograms, whose area grows as the angle between two arrows opens.",
)

# %% [markdown]
# Section 4.1 of the paper finds the arrows in three steps.
#
# 1. Latent Dirichlet allocation (LDA) finds $K = 10$ topics within one transcript. A topic gives
#    each word $w$ a probability $p_i(w)$.
# 2. A topic's arrow is the weighted sum of the word vectors $v(w)$ of its $n = 10$ likeliest words.
# 3. The arrows are the rows of a matrix $T$. The metric is the product of the $k = 5$ largest
#    eigenvalues of their similarity matrix $U$.
#
# $$
# \begin{aligned}
# T_i &= \sum_{j=1}^{n} p_i(w_j)\, v(w_j) \\
# U &= T T^\top \\
# \mathrm{HEM}_{\mathrm{tr}} &= \prod_{i=1}^{k} \operatorname{eig}_i(U)
# \end{aligned}
# $$
#
# The authors' code also scales each $T_i$ to length 1, and so do we. LDA needs documents, and
# theirs are caption lines. Ours are runs of five content words, so that a transcript scores the
# same however its lines are broken. A content word has five or more letters, is not on a short list of stop
# words, and is reduced to its dictionary form.
#
# ## One transcript, step by step

# %% tags=["remove-cell"]
candidates, among = values, ""

# %% tags=["remove-cell", "ted"]
if talks.kind == "ted":  # The topics of a personal story could point to who told it.
    candidates = values[talks.table["keywords"].str.contains("ocean", na=False)]
    among = " among those about the oceans"

# %%
middle = at_quantile(candidates, 0.5)
score = worked_example(talks, middle, word_vectors, seed)
fit = score.typical_fit()

# %% tags=["remove-input"]
row = score.row()
chapter.say(
    f"We take the {noun} with the median value{among}. Of its {row['words']:,} words, "
    f"{row['content_words']:,} are content words, and the vectors cover {row['coverage']:.0%} of those. "
    + (
        "This run's vectors are simulated, like the words."
        if word_vectors.name == "simulated"
        else f"**This run's vectors are {md(word_vectors.name)}.** The paper's are GloVe's, with 300 dimensions."
    )
    + (
        " To keep what was said out of this book, its topics' words are not shown. `hem score --report` lists them."
        if talks.kind == "folder"
        else ""
    )
)
if talks.kind != "folder":
    chapter.table(fit.table(), caption="Step 1: the topics of one fit.")
chapter.figure(
    plot_similarity(fit),
    caption="Steps 2 and 3. Dark cells off the diagonal are topics that are alike. The five coloured eigenvalues are multiplied.",
    alt="A heat map of the similarity of ten topics, and a bar for each of its eigenvalues.",
)

# %% [markdown]
# ## One fit is partly luck
#
# LDA starts from a random guess, and each start ends in other topics. The published values rest on
# one fit each. We average twenty, and their spread gives a standard error.

# %%
places = {"lower quartile": 0.25, "median": 0.5, "upper quartile": 0.75}
examples = {
    name: worked_example(talks, at_quantile(values, q), word_vectors, seed)
    for name, q in places.items()
}

# %% tags=["remove-input"]
chapter.figure(
    plot_restarts({name: example.volumes for name, example in examples.items()}),
    caption=f"Twenty fits each of the {talks.plural} at the three quartiles. Where the rows overlap, one fit can put them in the wrong order.",
    alt="Three rows of dots, one dot for each fit, with a line at each row's mean.",
)
chapter.say(
    f"The median standard error is {(scores['standard_error'] / values).median():.0%} of the value. "
    + (
        f"There is no value for {count(len(reasons), noun, plural)} of {len(scores):,}, whose "
        "text is too short or is not covered by the vectors."
        if len(reasons)
        else f"All {len(scores):,} transcripts could be scored."
    )
)

# %% [markdown]
# ## Which choices matter?
#
# Later chapters use the metric to put rows in order and into bins. So we change one choice at a
# time, and ask how much of the order is left. A rank correlation of 1 means all of it.

# %%
agreement = sensitivity(talks, sample, word_vectors, seed)

# %% tags=["remove-input"]
chapter.figure(
    plot_agreement(agreement, "hem_tr"),
    caption=f"The order of {count(len(sample), talks.noun, talks.plural)} under each change, with 95% intervals. The further left, the more the choice matters.",
    alt="A dot with an interval for the rank correlation under each changed setting.",
)
settings = rho.drop([ANOTHER_SEED, ONE_FIT, RANDOM_VECTORS, FIRST_HALF]).dropna()
chapter.say(
    f"Among the formula's own settings, “{settings.idxmin()}” changes the order most "
    f"({signed(settings.min(), 2)}) and “{settings.idxmax()}” least ({signed(settings.max(), 2)}). "
    f"Random vectors, which know nothing of meaning, rank the {plural} "
    f"{closeness(rho[RANDOM_VECTORS])} ({signed(rho[RANDOM_VECTORS], 2)})"
    + (
        ", so here much of the order comes from how words repeat, and not from what they mean."
        if rho[RANDOM_VECTORS] >= 0.7
        else ", so here the choice of vectors shapes the order."
    )
)

# %% [markdown]
# ## What does it follow?

# %% tags=["remove-input"]
varying = against.loc[:, against.nunique() > 1]
if varying.shape[1]:
    chapter.figure(
        plot_against(values, varying, "hem_tr", "HEM_tr of this run"),
        caption=f"Each dot is one of {count(len(values), talks.noun, talks.plural)}.",
        alt="A scatter plot of the computed metric against each quantity that it is compared with.",
    )
if scores["words"].nunique() == 1:
    chapter.say("All transcripts have the same length, so this run cannot show what length does.")
elif abs(with_length) < 0.2:
    chapter.say(f"Length explains little of the order here ({signed(with_length, 2)}).")
else:
    chapter.say(
        f"**Longer transcripts score {'lower' if with_length < 0 else 'higher'}** "
        f"({signed(with_length, 2)}). Two {plural} with the same HEM_tr but different lengths "
        "need not be equally varied."
    )

# %% tags=["remove-input", "ted"]
if talks.kind == "ted":
    published = talks.table["hem_tr"].reindex(values.index)
    published_with_length = spearman(published, scores["words"])
    chapter.say(
        f"The published values have a rank correlation of {signed(published_with_length, 2)} with "
        "length. The other chapters of this edition use those values, not ours, so that they test "
        "the paper on its own numbers."
    )
    chapter.record(published_with_length=published_with_length)

# %% [markdown]
# ## The vectors are part of the metric

# %% tags=["remove-input"]
recorded = recorded_agreement()
chapter.say(
    f"""
    **A recorded result, not computed by this run.** The project's benchmark scored
    {recorded["talks"]:,} transcripts of the paper's corpus, none of which was used to settle the
    topic model's constants. With {recorded["vectors"]}, the values agree with the published ones at
    **{recorded["glove_with_published"]:.2f}**, and with another seed at {recorded["glove_between_seeds"]:.2f}.
    For scale, two single fits agree with each other at {recorded["glove_between_single_fits"]:.2f},
    and each published value is a single fit.

    With the encoder {md(recorded["encoder"])} the agreement with the published values is
    {recorded["encoder_with_published"]:.2f}, and with GloVe's values {recorded["encoder_with_glove"]:.2f}.
    Compare values only where they come from the same vectors.
    """
)

# %% [markdown]
# ## What it cannot show
#
# HEM<sub>tr</sub> measures how far apart the words of a transcript's topics lie. It does not see
# an argument, a joke or a mistake, and a list of unrelated words would score well. Whether it has
# to do with quality is the question of [a later chapter](quality.ipynb).
#
# ## Try it
#
# Run this chapter with the paper's own vectors, which are a download of about 380 MB:

# %% tags=["remove-input"]
chapter.try_it(vectors="glove-wiki-gigaword-300")
