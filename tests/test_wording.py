from hem.errors import as_flags, as_yaml, did_you_mean, no_such, setting
from hem.wording import cell_text, count, listing, signed, with_interval


def test_lists_and_counts():
    assert [listing("abc"[:n]) for n in range(4)] == ["none", "a", "a and b", "a, b and c"]
    assert (count(1, "talk"), count(1980, "talk")) == ("1 talk", "1,980 talks")


def test_numbers():
    assert (signed(-0.0312), signed(-0.0001)) == ("−0.031", "+0.000")
    assert with_interval(0.1, -0.02, 0.22, digits=2) == "+0.10 (−0.02 to +0.22)"
    cells = [cell_text(value) for value in (-0.12345, 1980, True, float("nan"))]
    assert cells == ["−0.123", "1,980", "yes", "–"]


def test_a_setting_is_spelt_for_python_the_shell_and_yaml():
    advice = f"Add {setting('speaker', 'prof id')} or {setting('rater')}."
    assert advice == 'Add `speaker="prof id"` or `rater=`.'
    assert as_flags(advice) == 'Add --speaker "prof id" or --rater.'
    assert as_yaml(advice) == 'Add `speaker: "prof id"` or `rater:`.'


def test_an_unknown_name_gets_the_choices_and_the_closest():
    assert no_such("column", "gendre", ["talk", "gender"]) == (
        'There is no column "gendre". The columns are: talk, gender. Did you mean "gender"?'
    )
    assert did_you_mean("xyz", ["talk"]) == ""
