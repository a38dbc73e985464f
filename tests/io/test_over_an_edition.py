from hem.datasets.simulated_raw import transcript
from hem.io.writing import MANIFEST


def content(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path: path.read_bytes() for path in files}


def test_reports_of_scores_leave_a_real_edition_whole(run_hem, tmp_path):
    out = tmp_path / "edition"
    assert run_hem("book", "--dataset", "simulated", "--only", "data", "--out", out)[0] == 0
    edition = content(out)
    assert {"results.json", "data.html"} <= {path.name for path in edition}
    for name in ("first", "second"):
        talk = tmp_path / f"{name}.txt"
        talk.write_text("\n".join(transcript(0.5)))
        assert run_hem("score", talk, "--vectors", "simulated", "--report", out)[0] == 0
        after = content(out)
        assert edition.items() <= after.items()
        assert any(name.encode() in after[path] for path in after.keys() - edition.keys())
