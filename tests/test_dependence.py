import numpy as np
import pandas as pd
import pytest

from benchmarks.rating_designs import Study, independent_rows, is_asked
from hem import InputError, audit_ratings
from hem.ratings.verdicts import is_found

ROLES = {"outcomes": "y0", "groups": "gender"}


@pytest.mark.parametrize("rows", [60, 300, 2000])
def test_ordinary_columns_seldom_bring_a_question(rows):
    tables = (independent_rows(seed, rows) for seed in range(40))
    assert sum(is_asked(table, outcomes="score", groups="gender") for table in tables) <= 2


@pytest.mark.parametrize("as_number", [False, True])
def test_people_are_found_under_any_header(as_number):
    table = Study(40, per_person=(8, 8)).table(0).drop(columns="by")
    if as_number:
        table["who"] = table["who"].str[1:].astype(int)
    with pytest.raises(InputError, match=r'speaker="who".*speaker=""'):
        audit_ratings(table, **ROLES)
    assert not is_asked(table, speaker="", **ROLES)


def test_people_named_in_two_columns_are_found():
    table = Study(60, per_person=(6, 6)).table(0)
    number = np.random.default_rng(0).permutation(60)[table["who"].str[1:].astype(int)]
    named = table.drop(columns=["who", "by"]).assign(school=number // 6, no=number % 6)
    with pytest.raises(InputError, match=r'speaker=\["school", "no"\]'):
        audit_ratings(named, **ROLES)
    by_two = audit_ratings(named, speaker=["school", "no"], **ROLES).gaps
    assert by_two.equals(audit_ratings(table, speaker="who", rater="", **ROLES).gaps)


def test_a_group_typed_once_gives_its_person_away():
    table = Study().table(0).drop(columns="by")
    table["gender"] = table["gender"].mask(table["who"].duplicated())
    with pytest.raises(InputError, match='speaker="who"'):
        audit_ratings(table, **ROLES)


@pytest.mark.parametrize(("each", "confounding"), [(1, 0.6), (3, 0.6), (3, 1)])
def test_raters_who_are_tied_to_the_groups_are_asked_about(each, confounding):
    table = Study(300, per_person=(each, each), confounding=confounding).table(0)
    table["by"] = table["by"].str[1:].astype(int)
    with pytest.raises(InputError, match='rater="by"'):
        audit_ratings(table, speaker="who", **ROLES)


def test_raters_who_are_not_tied_to_the_groups_seldom_are():
    assert sum(is_asked(Study().table(seed), speaker="who", **ROLES) for seed in range(30)) <= 2


def test_lists_and_blank_columns_are_passed_over():
    table = independent_rows(0).assign(tags=lambda t: [[i % 3] for i in t.index], blank=None)
    assert not is_asked(table, outcomes="score", groups="gender")


def test_five_numbered_raters_with_a_rating_a_person_are_mostly_asked_about():
    study, numbers = Study(300, raters=5, per_person=(1, 1), confounding=0.6), [2, 5, 1, 4, 3]
    tables = (study.table(seed) for seed in range(20))
    numbered = (t.assign(by=np.take(numbers, t["by"].str[1:].astype(int))) for t in tables)
    assert sum(is_asked(table, **ROLES) for table in numbered) >= 16


@pytest.mark.parametrize("names", [[0, 1], [1, 2], ["Ann", "Bo"], [1, 2, 3], [2, 3, 1]])
def test_two_or_three_undeclared_raters_seldom_raise_a_false_alarm(names):
    study, alarms = Study(300, raters=len(names), per_person=(1, 1), confounding=0.6), 0
    for table in map(study.table, range(100, 160)):
        table["by"] = np.take(names, table["by"].str[1:].astype(int))
        if not is_asked(table, **ROLES):
            alarms += is_found(audit_ratings(table, **ROLES).gaps["verdict"]).any()
    assert alarms <= 0.07 * 60


@pytest.mark.parametrize("scale", [(0, 1), (1, 5)])
def test_other_scores_and_a_grade_are_no_raters(scale):
    def scorecard(seed):
        rng, woman = np.random.default_rng(seed), np.arange(1000) % 2
        merit = rng.normal(np.mean(scale) - 0.4 * woman)
        marks = pd.DataFrame(rng.normal(merit[:, None], 0.7, (1000, 4)).round().clip(*scale))
        return marks.add_prefix("y").assign(gender=woman, grade="grade " + marks[0].astype(str))

    assert sum(is_asked(scorecard(seed), **ROLES) for seed in range(60)) <= 3
