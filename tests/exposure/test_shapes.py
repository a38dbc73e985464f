import pandas as pd
import pytest

from hem import InputError, attention_scores
from hem.io import logs


def scores(tmp_path, text, items=None, **options):
    path = tmp_path / "log.csv"
    path.write_text(text, encoding="utf-8")
    return attention_scores(path, items, **options).to_dict()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("query,0,1,2\nq,a,b,c\nr,b\n", {}),
        ("query,first,second,third\nq,a,b,c\nr,b,,\n", {}),
        ("user,item_1,score_1,item_2,score_2,item_3\nq,a,9,b,8,c\nq,b,7,,,\n", {}),
        ("query,rec1,rec2,rec3,p1,p2\nq,a,b,c,1,1\nr,b,,,1,1\n", {"item": "rec"}),
        ("query,artists\nq,a b c\nr,b\n", {}),
        ('query,items\nq,"a, b, c"\nr,b\ns,\n', {}),
        ('query,item\nq,"[""a"", ""b"", ""c""]"\nq,"[""b""]"\nr,[]\n', {}),
        ("Song;Place\na;1,0\nb;2,0\nc;3,0\nb;1,0\n", {"item": "song", "rank": "place"}),
    ],
)
def test_logs_as_people_lay_them_out(tmp_path, text, options):
    assert scores(tmp_path, text, **options) == {"a": 3, "b": 5, "c": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,5,7\n2,1,6,7\n", "does not look like a log"),
        ("query,item\nq,Blue Moon\nr,Red Sun\n", 'no column "rank"'),
        ("query,song\nq,Blue Moon\nq,Red Sun\nr,Red Sun\nr,Blue Moon\n", 'no column "rank"'),
        ("user,session,item,rank\nu,s,a,1\n", "Name one with --query"),
    ],
)
def test_a_log_that_could_be_misread_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        scores(tmp_path, text)


@pytest.mark.parametrize("limit", [0, 2**20])
def test_small_and_large_files_take_the_same_liberties(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(logs, "IN_MEMORY_BYTES", limit)
    text = '\ufeffMay\nQuery;Item;Rank;Note\nq;007;1;"two\nlines"\n;;;\nq; Zoë\xa0M;2\nr;NA;1;\n'
    assert scores(tmp_path, text, ["007", "Zoë M", "NA"]) == {"007": 2, "Zoë M": 1, "NA": 2}


def test_blank_cells_do_not_turn_whole_ids_into_fractions():
    wide = pd.DataFrame({"query": ["q", "r"], 1: [7, 8], 2: [8, None]})
    assert attention_scores(wide).to_dict() == {7: 2, 8: 3}
