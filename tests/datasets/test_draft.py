"""`hem init` drafts dataset.yml, which also migrates folders that relied on guesses."""

import shutil

import numpy as np
import pandas as pd
import pytest

from benchmarks.folders import conference, interviews, podcasts
from hem import InputError, load_cohort, load_talks
from hem.datasets import draft
from hem.datasets.folder_files import Folder
from hem.studies.checking import check_folder

SIXTY = range(60)
BASE = {"id": SIXTY, "gender": ["f", "m"] * 30, "score": [1, 2, 3, 4, 5] * 12}


def complete_description(path):
    return draft.complete_description(Folder(path))


@pytest.fixture
def drafted(tmp_path):
    def load(**columns):
        pd.DataFrame(columns).to_csv(tmp_path / "talks.csv", index=False)
        (tmp_path / "dataset.yml").unlink(missing_ok=True)
        complete_description(tmp_path)
        return load_talks(tmp_path)

    return load


@pytest.mark.parametrize("write", [interviews, podcasts, conference])
def test_a_folder_that_relied_on_guesses_is_migrated(write, tmp_path, run_hem):
    """These folders' own dataset.yml names the roles that version 0.1 guessed for them."""
    folder = write(tmp_path / "data", 24)
    expected, path = load_talks(folder), folder / "dataset.yml"
    old = "".join(line for line in path.read_text().splitlines(True) if line[:4] in "title noun:")
    path.write_text(f"# Mine.\n{old}speaker:\n")
    assert "hem init" in run_hem("check", folder)[1]
    assert run_hem("init", folder)[0] == 0
    migrated, text = load_talks(folder), path.read_text()
    pd.testing.assert_frame_equal(migrated.table, expected.table, check_like=True)
    for role in ("title", "attributes", "positive", "negative", "votes", "covariates", "design"):
        assert getattr(migrated, role) == getattr(expected, role)
    assert text.startswith(f"# Mine.\n{old}")
    assert "left as it is" in run_hem("init", folder)[1]
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("columns", "kept"),
    [
        ({"duration": SIXTY}, lambda talks: talks.covariates == ("duration",)),
        ({"plays": SIXTY, "topic": "a"}, lambda talks: {"views", "keywords"} < set(talks.table)),
        ({"host": [i % 20 for i in SIXTY]}, lambda talks: talks.table["speaker"].nunique() == 20),
        ({"total votes": 9}, lambda talks: set(talks.table["total_count"]) == {9}),
        ({"id": [i % 20 for i in SIXTY], "judge": SIXTY}, lambda talks: len(talks) == 20),
        ({"count": 3}, lambda talks: list(talks.table.index) == [f"v{i}" for i in SIXTY]),
    ],
)
def test_a_partial_dataset_yml_stops_until_it_is_completed(tmp_path, columns, kept):
    """`kept` is what version 0.1 gave for the same folder."""
    table = {"code": [f"v{i}" for i in SIXTY], "gender": BASE["gender"], "score": BASE["score"]}
    pd.DataFrame(table | columns).to_csv(tmp_path / "talks.csv", index=False)
    (tmp_path / "dataset.yml").write_text("attributes: gender\npositive: score\n")
    with pytest.raises(InputError, match="hem init"):
        load_talks(tmp_path)
    complete_description(tmp_path)
    assert kept(load_talks(tmp_path))


def test_a_guess_that_the_user_deletes_is_not_asked_about_again(drafted, tmp_path):
    assert drafted(**BASE, minutes=SIXTY).covariates == ("minutes",)
    path = tmp_path / "dataset.yml"
    path.write_text(path.read_text().replace("covariates: [minutes]", ""))
    assert load_talks(tmp_path).covariates == ()


def test_the_example_opens_with_the_dataset_yml_of_version_0_1(tmp_path, run_hem):
    assert run_hem("init", tmp_path)[0] == 0
    assert [line.split()[0] for line in check_folder(tmp_path)["Chapters"] if " no. " in line] == [
        "raters"
    ]
    old = (
        "title: A simulated example\nnoun: talk\nid: talk\nspeaker: speaker\n# rater: judge\n"
        "attributes:\n  gender: male\n  age_band:\npositive: [engaging, original]\n"
        "negative: [boring]\nvotes: false\ncovariates: [length]\nlanguage: en\nvectors: simulated\n"
    )
    (tmp_path / "dataset.yml").write_text(old)
    talks, rows = load_talks(tmp_path), pd.read_csv(tmp_path / "talks.csv", index_col="talk")
    pd.testing.assert_frame_equal(talks.table, rows, check_like=True, check_dtype=False)
    assert (talks.positive, talks.attributes["gender"]) == (("engaging", "original"), "male")
    assert run_hem("init", tmp_path)[0] == 0
    assert (tmp_path / "dataset.yml").read_text() == old


def test_every_column_is_listed_and_odd_headers_stay_text(drafted, tmp_path):
    odd = ["a: b #c", "[x], 'y'", 'né "z"', "007", "no"]
    talks = drafted(**BASE, **dict.fromkeys(odd[:4], BASE["score"]), no=SIXTY)
    assert talks.studied == ["score", *odd[:4]]
    listed = (tmp_path / "dataset.yml").read_text("utf-8").partition("Every column")[2]
    assert all(f"#   {name} " in listed for name in [*BASE, *odd])


def test_a_file_that_cannot_be_added_to_is_kept(drafted, tmp_path):
    drafted(**BASE)
    (tmp_path / "dataset.yml").write_text("{title: Mine}")
    with pytest.raises(InputError, match=r"(?s)Add these yourself.*attributes: \[gender\]"):
        complete_description(tmp_path)
    assert (tmp_path / "dataset.yml").read_text() == "{title: Mine}"


def test_real_tables_are_right_or_ask(shared, tmp_path):
    for name in ("evals", "resume"):
        (tmp_path / name).mkdir()
        shutil.copy(shared / f"data/ratings/{name}.csv", tmp_path / name)
        complete_description(tmp_path / name)
    men = load_cohort(tmp_path / "evals").audit().gaps.set_index("group").loc["male"]
    assert men[["gap", "low", "high"]].tolist() == pytest.approx([0.207, 0.006, 0.407], abs=2e-3)
    with pytest.raises(InputError, match='speaker: "job_ad_id"'):
        load_talks(tmp_path / "resume")
    with (tmp_path / "resume/dataset.yml").open("a") as file:
        file.write("speaker: job_ad_id")
    talks = load_cohort(tmp_path / "resume")
    assert (talks.studied, len(talks)) == (["received_callback"], 4870)
    black = talks.audit().gaps.set_index("group").loc["black", ["gap", "low", "high"]]
    assert black.tolist() == pytest.approx([-0.0320, -0.0442, -0.0199], abs=5e-4)


def test_marks_out_of_150_are_scores_and_long_tails_are_votes(drafted):
    rng, women = np.random.default_rng(0), np.arange(200) % 2
    marks = rng.normal([[110], [120]] - np.outer([15, 45], women), 15).clip(0, 150).astype(int)
    marks[:, 1] = 9
    people = {"id": range(200), "gender": np.take(["m", "f"], women)}
    gaps = drafted(**people, written=marks[0], oral=marks[1]).audit().gaps
    assert gaps.query("group == 'f'")["verdict"].tolist() == ["lower", "lower"]
    funny, moving = rng.lognormal(4, 1, (2, 200)).astype(int)
    assert drafted(**people, funny=funny, moving=moving).votes


def test_a_row_number_does_not_hide_repeated_raters(drafted):
    columns = BASE | {"interview": [i // 5 for i in SIXTY], "rater": list("abcde") * 12}
    columns |= {"score": [i % 7 for i in SIXTY], "gender": ["f"] * 30 + ["m"] * 30}
    talks = drafted(**columns, rater_gender=["f", "m", "m", "f", "m"] * 12)
    assert (len(talks), talks.studied, list(talks.attributes)) == (12, ["score"], ["gender"])


def test_coded_attributes_bookkeeping_and_constants_are_no_ratings(drafted):
    talks = drafted(id=SIXTY, female=[0, 1] * 30, zip=SIXTY, done=1, not_boring=BASE["score"])
    assert (list(talks.attributes), talks.positive, talks.negative) == (
        ["female"],
        ("not_boring",),
        (),
    )


@pytest.mark.parametrize(
    ("more", "people"),
    [
        ({"host": ["Ann"] * 30 + ["Bo"] * 30}, 60),
        ({"Bewerbung": [f"B{i % 20}" for i in SIXTY], "rater": list("abc") * 20}, 20),
        ({"country": [f"c{i % 15}" for i in SIXTY], "Interview No": [1, 2, 3] * 20}, 60),
    ],
)
def test_a_person_keeps_their_groups(drafted, more, people):
    assert drafted(**BASE, **more).table["speaker"].nunique() == people


@pytest.mark.parametrize("name", ["Overall experience", "The speaker used words I could follow"])
@pytest.mark.parametrize("covariate", ["Dauer", "Years of relevant work experience"])
def test_a_question_is_a_rating(drafted, name, covariate):
    talks = drafted(**BASE, **dict.fromkeys([name, covariate], BASE["score"]))
    assert (talks.studied, talks.covariates) == (["score", name], (covariate,))


def test_judges_columns_are_ratings_where_nothing_else_is(drafted):
    columns = BASE | {"Judge 1": BASE["score"], "Judge 2": BASE["score"][::-1]}
    assert drafted(**columns).studied == ["score"]
    del columns["score"]
    assert drafted(**columns).studied == ["Judge 1", "Judge 2"]


def test_worded_answers_ask_for_their_order(drafted):
    with pytest.raises(InputError, match="`levels:`"):
        drafted(id=SIXTY, gender=BASE["gender"], decision=["Mixed", "Strong", "Weak"] * 20)


def test_raters_marks_are_scores_whatever_they_are_called(drafted):
    columns = {"id": [i // 3 for i in SIXTY], "judge": list("abc") * 20}
    columns |= {"gender": ["f"] * 30 + ["m"] * 30, "likes": BASE["score"]}
    assert not drafted(**columns, dislikes=[1, 2, 4, 3] * 15).votes


def test_row_numbers_do_not_stop_a_folder(tmp_path):
    rows = pd.DataFrame(BASE).drop(columns="id").set_axis(range(1, 61))
    rows.to_csv(tmp_path / "talks.csv", index_label="Nr")
    (tmp_path / "dataset.yml").write_text("attributes: gender\npositive: score\n")
    assert list(load_talks(tmp_path).table.index) == [str(number) for number in rows.index]


def test_two_tables_are_joined_by_the_talk_and_not_by_a_number_of_the_rating(tmp_path):
    talks = pd.DataFrame({"talk": [f"t{i}" for i in SIXTY], "gender": BASE["gender"]})
    talks.to_csv(tmp_path / "talks.csv", index=False)
    ratings = talks[["talk"]].assign(id=SIXTY, score=BASE["score"])
    ratings.to_csv(tmp_path / "ratings.csv", index=False)
    complete_description(tmp_path)
    assert load_talks(tmp_path).table.at["t3", "score"] == 4


@pytest.mark.parametrize("raters", [1, 3])
@pytest.mark.parametrize(("header", "people"), [("Employee ID", 30), ("host", 30), ("Name", 60)])
def test_candidates_may_be_the_talks_of_fewer_people(tmp_path, header, people, raters):
    """Version 0.1 took "Candidate" for the id, and the other column for the speaker."""
    names = 58 if header == "Name" else 30  # Two pairs of namesakes.
    rows = pd.DataFrame(BASE | {header: [f"p{i % names}" for i in SIXTY]})
    rows = pd.concat(rows.assign(rater=rater) for rater in range(raters))
    rows = rows.rename(columns={"id": "Candidate"}).drop(columns=["rater"] if raters == 1 else [])
    rows.to_csv(tmp_path / "talks.csv", index=False)
    (tmp_path / "dataset.yml").write_text("attributes: gender\npositive: score\n")
    if people < 60:
        with pytest.raises(InputError, match=f"`speaker: {header}`.*hem init"):
            load_talks(tmp_path)
        complete_description(tmp_path)
    talks = load_talks(tmp_path)
    assert (len(talks), talks.table["speaker"].nunique()) == (60, people)


def test_a_speaker_with_one_talk_each_is_named_but_stops_no_folder(drafted, tmp_path):
    assert drafted(**BASE, host=[f"p{i}" for i in SIXTY]).design["speaker"] == "host"
    (tmp_path / "dataset.yml").write_text("attributes: gender\npositive: score\n")
    assert len(load_talks(tmp_path)) == 60


def test_a_column_of_very_many_codes_is_no_rating(drafted):
    rows = {name: list(values) * 20 for name, values in BASE.items()} | {"id": range(1200)}
    codes = np.random.default_rng(0).permutation(1200) + 40_000
    assert drafted(**rows, ticket=codes).studied == ["score"]
