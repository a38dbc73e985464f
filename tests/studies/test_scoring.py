from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hem import gesture_heterogeneity, simulate_talks, verbal_heterogeneity
from hem.datasets.simulated_raw import recording, transcript
from hem.datasets.talks import RawInput
from hem.studies import scoring

TALKS = simulate_talks(12)
A, B, C = TALKS.table.index[:3]


def with_raw(name, texts=(), faces=()):
    return replace(TALKS, raw=RawInput(lambda: name, lambda: dict(texts), lambda: dict(faces)))


def test_each_talk_gets_its_own_values_and_nan_without_input():
    talks = with_raw("mixed", {A: transcript(0.5), C: ["Hi"]}, {B: recording(0.5)})
    scores = scoring.score_talks(talks, random_state=3)
    alone = verbal_heterogeneity({A: transcript(0.5)}, "simulated", random_state=3)
    assert scores["hem_tr"].dropna().to_dict() == alone.to_dict()
    assert scores["hem_ges"].dropna().to_dict() == {B: gesture_heterogeneity(recording(0.5))}


def test_bins_are_of_equal_width_and_the_last_holds_the_maximum():
    table = TALKS.table[:5].assign(hem_tr=[10, 11.9, 12, 20, np.nan], hem_ges=3.0)
    talks = replace(TALKS, table=table)
    np.testing.assert_allclose(talks.hem_scaled["hem_tr"], [0, 0.19, 0.2, 1, np.nan])
    assert talks.hem_bins["hem_tr"].dropna().tolist() == [0, 0, 1, 4]
    assert talks.hem_bins["hem_ges"].isna().all()


def test_recordings_alone_need_no_vectors():
    talks = replace(with_raw("faces", faces={A: recording(0.5)}), vectors="missing.txt")
    assert scoring.score_talks(talks)["hem_ges"].count() == 1
    assert scoring.document_vectors(talks) is None


def test_new_ratings_reuse_the_scores_and_another_corpus_does_not(monkeypatch):
    first = scoring.score_talks(TALKS)
    assert not first.equals(scoring.score_talks(simulate_talks(13).subset(first.index)))
    monkeypatch.delattr(scoring, "verbal_heterogeneity")
    monkeypatch.delattr(scoring, "Windows")
    assert scoring.score_talks(replace(TALKS, table=TALKS.table.assign(views=1))).equals(first)


def test_eigenvalues_are_padded_with_zeros():
    faces = {
        A: recording(0.5, seconds=15),
        B: recording(0.5, seconds=25),
        C: recording(0, seconds=3),
    }
    padded = scoring.gesture_eigenvalues(with_raw("lengths", faces=faces))
    assert (padded > 0).sum(axis=1).to_dict() == {A: 4, B: 8}
    first = faces[A].query("timestamp < 10").filter(like="AU").corr()
    np.testing.assert_allclose(padded.loc[A, :1], np.linalg.svd(first, compute_uv=False)[:2])
    assert (padded.loc[A, 4:] == 0).all()
    assert scoring.gesture_eigenvalues(with_raw("nothing")) is None


def test_doc2vec_is_repeatable_and_puts_like_with_like():
    random = np.random.default_rng(0)
    themes = [" ".join(transcript(0, seed)).split() for seed in (0, 3)]
    ids = TALKS.table.index
    texts = {talk: random.choice(themes[n % 2], 400).tolist() for n, talk in enumerate(ids)}
    vectors, again = (scoring.document_vectors(with_raw(name, texts)) for name in "ab")
    assert vectors.equals(again)
    assert scoring.document_vectors(with_raw("wordless", {A: ["so"]})).shape == (0, 200)
    vectors = vectors.reset_index(drop=True)
    nearest = (vectors.T.corr() - np.eye(12)).idxmax()
    assert (nearest % 2 == nearest.index % 2).all()


def test_rank_agreement_is_spearmans_and_varies_over_resamples():
    scores = pd.DataFrame({"usual": range(10), "swapped": [*range(8), 9, 8]})
    found, resampled = scoring.rank_agreement(scores, "usual")
    assert found.to_dict() == pytest.approx({"swapped": 1 - 6 * 2 / (10 * 99)})
    assert resampled["swapped"].min() < found["swapped"] < resampled["swapped"].max()
