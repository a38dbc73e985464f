import json

import pytest

from hem import InputError
from hem.io.writing import MANIFEST, publishing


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
    (tmp_path / "out" / MANIFEST).write_text(json.dumps({"html/a": "book", "../precious": "book"}))
    publish(tmp_path / "out", a="new")
    assert content(tmp_path) == {"a": "new", "precious": "mine"}


def write(out, owner, *names):
    with publishing(out, owner=owner) as draft:
        for name in names:
            (draft / name).write_text(owner)


def test_a_command_replaces_only_its_own_output(tmp_path):
    write(tmp_path, "book", "results.json", "chapter")
    write(tmp_path, "score", "index.html", "talk")
    write(tmp_path, "score", "index.html")
    assert content(tmp_path) == {"results.json": "book", "chapter": "book", "index.html": "score"}
    with pytest.raises(InputError, match="`hem book` wrote it"):
        write(tmp_path, "study", "chapter")


@pytest.mark.parametrize(
    ("owner", "mark"),
    [("book", "results.json"), ("study", "study.csv"), ("init", "dataset.yml"), ("score", "index")],
)
def test_a_folder_of_the_first_release_is_safe_and_can_be_rebuilt(tmp_path, owner, mark):
    for name in (mark, "stale"):
        (tmp_path / name).write_text("old")
    (tmp_path / MANIFEST).write_text(json.dumps([mark, "stale"]))
    other = "book" if owner == "score" else "score"
    write(tmp_path, other, "new")
    assert content(tmp_path) == {mark: "old", "stale": "old", "new": other}
    write(tmp_path, owner, mark)
    assert content(tmp_path) == {mark: owner, "new": other}


def test_publishing_again_keeps_a_private_file_private(tmp_path):
    write(tmp_path, "score", "index.html")
    (tmp_path / "index.html").chmod(0o600)
    write(tmp_path, "score", "index.html")
    assert (tmp_path / "index.html").stat().st_mode & 0o777 == 0o600
