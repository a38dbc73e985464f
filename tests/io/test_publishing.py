import json

import pytest

from hem import InputError
from hem.io.publishing import MANIFEST, publishing


def publish(out, **files):
    with publishing(out, owner="book") as draft:
        (draft / "html").mkdir()
        for name, text in files.items():
            (draft / "html" / name).write_text(text)


def content(out):
    return {p.name: p.read_text() for p in out.rglob("*") if p.is_file() and p.name != MANIFEST}


def test_only_our_own_files_are_replaced_or_deleted(tmp_path):
    publish(tmp_path, a="old", stale="old")
    (tmp_path / "html/CNAME").write_text("mine")
    publish(tmp_path, a="new")
    assert content(tmp_path) == {"a": "new", "CNAME": "mine"}
    with pytest.raises(InputError, match="CNAME is in the way"):
        publish(tmp_path, a="newer", CNAME="ours")
    assert content(tmp_path) == {"a": "new", "CNAME": "mine"}


def test_a_failure_leaves_the_earlier_files_and_no_draft(tmp_path):
    publish(tmp_path, a="old")
    with pytest.raises(KeyboardInterrupt), publishing(tmp_path, owner="book") as draft:
        (draft / "b").write_text("half")
        raise KeyboardInterrupt
    assert content(tmp_path) == {"a": "old"}


def test_an_edited_list_of_files_deletes_nothing_outside(tmp_path):
    (tmp_path / "precious").write_text("mine")
    publish(tmp_path / "out", a="old")
    (tmp_path / "out" / MANIFEST).write_text(json.dumps({"book": ["html/a", "../precious"]}))
    publish(tmp_path / "out", a="new")
    assert content(tmp_path) == {"a": "new", "precious": "mine"}
