import pytest

from hem import InputError
from hem.studies import attention


@pytest.mark.parametrize("on_disk", [False, True])
def test_the_table_and_one_artists_places(cooltube, tmp_path, on_disk):
    log = cooltube[0]
    if on_disk:
        log.to_parquet(tmp_path / "log.parquet")
        log = str(tmp_path / "log.parquet")
    table = attention.first_lists(log, lists=5, places=4)
    assert table.shape == (5, 4)
    assert table.loc["5"].tolist() == ["2", "8", "9", "10"]
    assert attention.appearances_by_position(log, "5").to_dict() == {0: 1, 1: 4, 3: 1, 4: 1}


def test_a_users_attributes_are_the_columns_with_a_few_groups(cooltube, tmp_path):
    artists = cooltube[1].assign(planet="Earth", followers=range(20))
    artists.to_csv(tmp_path / "items.csv", index=False)
    assert attention.chapter_input("log.csv", str(tmp_path / "items.csv"))[2] == [
        "gender",
        "nationality",
    ]
    with pytest.raises(InputError, match='needs a "log"'):
        attention.chapter_input("", "items.csv")


def test_a_longer_log_narrows_the_interval_and_not_the_range_of_chance():
    short, longer = attention.growing_log(0, (500, 8000)).itertuples()
    assert (longer.high - longer.low) / (short.high - short.low) == pytest.approx(1 / 4, rel=0.15)
    assert longer.chance_high / short.chance_high == pytest.approx(1, rel=0.15)
