import pandas as pd
import pytest

from benchmarks.folders import conference, interviews, podcasts
from hem import InputError, load_talks
from hem.studies.checking import check_folder
from hem.studies.cohort import labels_of, without_exposed_groups

ROWS = [f"{i:03},{'female' if i % 3 else 'male'},{1 + i % 5}" for i in range(30)]


@pytest.fixture
def folder(tmp_path):
    def write(rows=ROWS, header="talk,gender,score", settings=None, **files):
        (tmp_path / "talks.csv").write_text("\n".join([header, *rows]))
        if settings is not None:
            (tmp_path / "dataset.yml").write_text(settings)
        for name, text in files.items():
            (tmp_path / "transcripts").mkdir(exist_ok=True)
            (tmp_path / "transcripts" / name).write_text(text)
        return tmp_path

    return write


def test_names_alone_give_the_roles(folder):
    talks = load_talks(folder())
    assert talks.table.index[:2].tolist() == ["000", "001"]
    assert (talks.attributes, talks.positive, talks.votes) == (
        {"gender": "female"},
        ("score",),
        False,
    )
    assert talks.table["speaker"].nunique() == 30


def test_a_table_from_a_german_excel_equals_the_clean_one(folder, tmp_path_factory):
    clean = load_talks(folder([f"{row}.5" for row in ROWS]))
    saved = tmp_path_factory.mktemp("saved")
    rows = [f"{row.replace(',', ';')},5" for row in ROWS]
    rows[1] = rows[1].replace("female", "FEMALE ")
    text = "\r\n".join(["Übersicht;;", " Talk ;gender;score", *rows, ";;"])
    (saved / "Übersicht.CSV").write_bytes(text.encode("cp1252"))
    (saved / "~$Übersicht.xlsx").write_bytes(b"lock")
    talks = load_talks(saved)
    pd.testing.assert_frame_equal(talks.table, clean.table)
    assert '"FEMALE"' in talks.notes[0]


def test_raters_rows_are_averaged(tmp_path):
    talks = load_talks(interviews(tmp_path / "data"))
    rows = pd.read_csv(tmp_path / "data/scores.csv", dtype={"Candidate": str})
    assert len(talks) == 60
    assert talks.table["fit"].to_dict() == rows.groupby("Candidate")["fit"].mean().to_dict()
    assert (list(talks.attributes), talks.studied) == (["Age band"], ["fit", "expertise"])


def test_a_second_table_of_ratings_is_joined(folder):
    path = folder([row.rpartition(",")[0] for row in ROWS], "talk,gender")
    votes = [
        f"{i:03},{judge},{'yes' if i < limit else 'No'}"
        for i in range(29)
        for judge, limit in (("a", 10), ("b", 20))
    ]
    (path / "ratings.csv").write_text("\n".join(["talk,judge,hired", *votes]))
    talks = load_talks(path)
    assert talks.table["hired"].tolist() == [1] * 10 + [0.5] * 10 + [0] * 9
    assert talks.notes == ("Left out: 1 id without hired.",)


def test_votes_become_shares_and_no_outlier_is_removed(tmp_path):
    talks = load_talks(conference(tmp_path / "data", 20))
    rows = pd.read_csv(tmp_path / "data/talks.csv", index_col="id")
    assert talks.shares["useful"].tolist() == (rows["useful"] / rows["total_count"]).tolist()
    assert (talks.positive, talks.negative, talks.covariates) == (
        ("useful", "lively"),
        ("boring",),
        ("minutes",),
    )
    assert list(talks.attributes) == ["venue", "seniority"]
    assert len(talks.transcripts()) == len(talks.recordings()) == 20
    assert talks.table["keywords"].iloc[0] == rows["tags"].iloc[0].replace(", ", ";")


def test_a_host_with_several_episodes_is_one_person(tmp_path):
    talks = load_talks(podcasts(tmp_path / "data", 40))
    assert (
        talks.table["speaker"].nunique()
        == pd.read_csv(tmp_path / "data/episodes.csv")["host"].nunique()
        < 40
    )


def test_numbers_that_could_be_votes_or_scores_need_a_setting(folder):
    rows = [f"{row},{20 + i}" for i, row in enumerate(ROWS)]
    with pytest.raises(InputError, match="votes: false"):
        load_talks(folder(rows, "talk,gender,funny,clear"))
    shares = load_talks(folder(rows, "talk,gender,funny,clear", "votes: yes")).shares
    assert shares.iloc[0].tolist() == [1 / 21, 20 / 21]


def test_settings_name_columns_and_keep_text_as_text(folder):
    rows = [f"{i},{'no' if i < 10 else 'NO.2'},{i % 4},{i}" for i in range(30)]
    settings = "title: 007\nid: Nr\nattributes:\n  - Land: No\nnegative: Fehler\n"
    talks = load_talks(folder(rows, "nr,land,fehler,extra", settings))
    assert (talks.title, talks.attributes, talks.negative, talks.positive) == (
        "007",
        {"land": "no"},
        ("fehler",),
        (),
    )
    assert "extra" in talks.notes[0]


def test_files_match_by_stem_and_a_changed_file_changes_the_fingerprint(folder):
    path = folder(**{"000.txt": "one", "001.en.TXT": "two", "nobody.txt": "three"})
    talks = load_talks(path)
    assert dict(talks.transcripts()) == {"000": ["one"], "001": ["two"]}
    assert talks.notes == ("Not used: 1 file in transcripts named after no id.",)
    before = talks.fingerprint
    assert load_talks(path).fingerprint == before
    (path / "transcripts/000.txt").write_text("uno")
    assert load_talks(path).fingerprint != before


def test_ties_at_either_end_still_split(folder):
    for rare, common in ((1, 5), (5, 1)):
        rows = [f"{i},{'ab'[i % 2]},{rare if i < 6 else common}" for i in range(30)]
        assert labels_of(load_talks(folder(rows)))["score"].sum() == (6 if rare == 5 else 24)
    assert "20% get the label" in str(check_folder(folder(rows)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rows": [], "header": ""}, "talks.csv is empty"),
        ({"rows": [*ROWS, "003,male,2"]}, 'row 32 repeats the id "003" of row 5'),
        ({"rows": [*ROWS, ",male,2"]}, 'row 32 has no "talk"'),
        ({"rows": [*ROWS, "x,male,good"]}, 'row 32: "good" in column "score" is not a number'),
        ({"rows": [row.replace("female", "Male") for row in ROWS]}, "only one group"),
        ({"rows": [row[:-1] + "3" for row in ROWS]}, '"score" is the same in every row'),
        ({"rows": [row[:-2] for row in ROWS], "header": "talk,gender"}, "looks like a rating"),
        ({"settings": "attributes: gendre"}, 'no column "gendre".*Did you mean "gender"'),
        ({"settings": "attributes: {gender: man}"}, 'no group "man"'),
        ({"settings": "positiv: [score]"}, 'no setting "positiv".*Did you mean "positive"'),
        ({"settings": "positive: score\nnegative: score"}, "two roles"),
        ({"settings": "title: a\ntitle: b"}, 'line 2: "title" stands twice'),
        ({"settings": "noun: a\ntitle: a: b"}, "line 2"),
        ({"7.txt": "words"}, "No file in .* belongs to a row"),
    ],
)
def test_bad_input_gets_one_message(folder, run_hem, tmp_path_factory, change, message):
    path = folder(**change)
    with pytest.raises(InputError, match=message):
        load_talks(path)
    out = tmp_path_factory.mktemp("out") / "book"
    status, _, errors = run_hem("book", "--dataset", path, "--out", out)
    assert (status, errors.count("Error:"), out.exists()) == (1, 1, False)


def test_check_lists_all_problems_at_once(folder, run_hem):
    rows = [*ROWS, "003,male,2", "x,male,good", "y,male,?"]
    status, out, _ = run_hem("check", folder(rows, **{"000.json": "{", "001.txt": "fine"}))
    assert status == 1
    assert out.startswith("4 problems")
    assert all(part in out for part in ("row 32", "row 33", "row 34", "000.json"))


def test_raters_who_disagree_about_a_fact_are_a_problem(folder):
    rows = [f"{row},a" for row in ROWS] + ["000,female,3,b", "001,,3,b", "002,female,3,A"]
    problems = check_folder(folder(rows, "talk,gender,score,rater")).problems
    assert len(problems) == 2
    assert "row 34 repeats" in problems[0]
    assert 'row 32: "gender" is "female"' in problems[1]


def test_init_writes_a_dataset_with_every_chapter_and_overwrites_nothing(tmp_path, run_hem):
    assert run_hem("init", tmp_path)[0] == 0
    report = check_folder(tmp_path)
    assert report.problems == []
    assert all(line.endswith("yes") for line in report.chapters)
    (tmp_path / "talks.csv").write_text("mine")
    assert "not empty" in run_hem("init", tmp_path)[2]
    assert (tmp_path / "talks.csv").read_text() == "mine"


def test_a_tiny_group_cannot_be_had_by_subtraction(folder):
    rows = [f"{row},{'rare' if i < 2 else 'usual'}" for i, row in enumerate([*ROWS, "x,other,5"])]
    kept = without_exposed_groups(load_talks(folder(rows, "talk,gender,score,religion")))
    assert (len(kept), list(kept.attributes)) == (30, ["gender"])
    assert len(kept.notes) == 2


def table_of(**columns):
    frame = pd.DataFrame(columns)
    return frame.to_csv(header=False, index=False).splitlines(), ",".join(frame)


SIXTY = range(60)
BASE = {"id": SIXTY, "gender": ["f", "m"] * 30, "score": [1, 2, 3, 4, 5] * 12}


@pytest.mark.parametrize("name", ["likes", "review_count", "Jahr"])
def test_a_score_beside_a_count_is_never_divided_by_it(folder, name):
    with pytest.raises(InputError, match="or a mix"):
        load_talks(folder(*table_of(**BASE, **{name: [1990 + i for i in SIXTY]})))


def test_a_row_number_does_not_hide_repeated_raters(folder):
    columns = BASE | {"interview": [i // 5 for i in SIXTY], "rater": list("abcde") * 12}
    columns["score"] = [i % 7 for i in SIXTY]
    columns |= {"gender": ["f"] * 30 + ["m"] * 30, "rater_gender": ["f", "m", "m", "f", "m"] * 12}
    talks = load_talks(folder(*table_of(**columns)))
    assert (len(talks), talks.studied, list(talks.attributes)) == (12, ["score"], ["gender"])
    columns["Bewerber"] = columns.pop("interview")
    with pytest.raises(InputError, match="who or what was rated"):
        load_talks(folder(*table_of(Timestamp=columns.pop("id"), **columns)))


def test_coded_attributes_and_bookkeeping_are_no_ratings(folder):
    columns = {"id": SIXTY, "female": [0, 1] * 30, "zip": SIXTY, "not_boring": BASE["score"]}
    talks = load_talks(folder(*table_of(**columns)))
    assert (list(talks.attributes), talks.positive, talks.negative) == (
        ["female"],
        ("not_boring",),
        (),
    )


def test_a_first_column_of_scores_is_no_id(folder):
    with pytest.raises(InputError, match="who or what was rated"):
        load_talks(
            folder(*table_of(score=SIXTY, gender=BASE["gender"], hired=["yes", "no", "no"] * 20))
        )


def test_a_host_is_not_taken_for_the_guests(folder):
    hosts = ["Ann"] * 30 + ["Bo"] * 30
    with pytest.raises(InputError, match='"gender" differs between the rows of one "host"'):
        load_talks(folder(*table_of(**BASE, host=hosts)))
    named = load_talks(folder(*table_of(**BASE, host=hosts, name=[f"guest {i}" for i in SIXTY])))
    assert named.table["speaker"].nunique() == 60


def test_two_tables_match_headers_loosely_and_ids_exactly(folder):
    path = folder([row.rpartition(",")[0] for row in ROWS], "talk,gender")
    (path / "ratings.csv").write_text("Talk,score\n" + "".join(f"{i:03},{i}\n" for i in range(30)))
    assert load_talks(path).table.at["007", "score"] == 7
    (path / "ratings.csv").write_text("Talk,score\n" + "".join(f"{i},{i}\n" for i in range(30)))
    with pytest.raises(InputError, match="leading zeros"):
        load_talks(path)


def test_parquet_keywords_may_be_numbers_or_lists(tmp_path):
    for topics, expected in (([7] * 60, "7"), ([["a", "b"]] * 60, "a;b")):
        pd.DataFrame(BASE | {"topic": topics}).to_parquet(tmp_path / "talks.parquet")
        assert set(load_talks(tmp_path).table["keywords"]) == {expected}


def test_rows_with_running_ids_still_belong_to_their_person(folder):
    columns = BASE | {"Bewerbung": [f"B{i % 20}" for i in SIXTY], "rater": list("abc") * 20}
    assert load_talks(folder(*table_of(**columns))).table["speaker"].nunique() == 20


def test_equal_means_get_equal_labels(folder):
    pairs = [(1, 1), (4.1, 4.3), (4.2, 4.2), (4.2, 4.2), (5, 5)] * 6
    rows = [f"{i},{k},{'fm'[i % 2]},{v}" for i, p in enumerate(pairs) for k, v in enumerate(p)]
    labels = labels_of(load_talks(folder(rows, "talk,rater,gender,score")))
    assert labels["score"].tolist() == [0, 1, 1, 1, 1] * 6


def test_anonymous_raters_are_not_one_rater(folder):
    rows = [f"{row},{rater}" for row in ROWS for rater in ("a", "", "")]
    assert len(load_talks(folder(rows, "talk,gender,score,rater"))) == 30


@pytest.mark.parametrize("name", ["Overall experience", "The speaker used words I could follow"])
@pytest.mark.parametrize("covariate", ["Dauer", "Years of relevant work experience"])
def test_a_question_is_a_rating(folder, name, covariate):
    talks = load_talks(folder(*table_of(**BASE, **dict.fromkeys([name, covariate], BASE["score"]))))
    assert (talks.studied, talks.covariates) == (["score", name], (covariate,))


def test_judges_columns_are_ratings_where_nothing_else_is(folder):
    columns = BASE | {"Judge 1": BASE["score"], "Judge 2": BASE["score"][::-1]}
    assert load_talks(folder(*table_of(**columns))).studied == ["score"]
    del columns["score"]
    assert load_talks(folder(*table_of(**columns))).studied == ["Judge 1", "Judge 2"]


def test_a_country_a_round_or_an_object_is_no_person(tmp_path):
    extra = {"country": [f"c{i % 12}" for i in SIXTY], "Interview No": [1, 2, 3] * 20}
    rows = pd.DataFrame(BASE | extra | {"more": [{"a": 1}] * 60})
    rows.to_json(tmp_path / "talks.jsonl", orient="records", lines=True)
    assert load_talks(tmp_path).table["speaker"].nunique() == 60


def test_large_scores_are_not_taken_for_votes(folder):
    base = {"id": SIXTY, "gender": BASE["gender"]}
    scores, counts = [400 + 5 * i for i in SIXTY], [1 + i**2 for i in SIXTY]
    assert load_talks(folder(*table_of(**base, funny=counts, moving=counts[::-1]))).votes
    with pytest.raises(InputError, match="votes: false"):
        load_talks(folder(*table_of(**base, math=scores, verbal=scores[::-1])))
