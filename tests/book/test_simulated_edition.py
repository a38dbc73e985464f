"""The reader's tutorial, and the edition that it builds: every notebook on simulated talks."""

import json
import os
import re
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path
from urllib.parse import unquote, urlparse

import nbformat
import pandas as pd
import pytest

from hem import InputError
from hem.book.edition import build_edition
from hem.book.parameters import chapter_names
from hem.book.running import Run, run_all
from hem.book.study import flatten
from hem.book.tidying import records_of


@pytest.fixture(scope="module")
def tutorial(follow_tutorial):
    return follow_tutorial("reader")


@pytest.fixture(scope="module")
def edition(tutorial):
    return tutorial[0] / "edition"


def chapters(edition):
    return json.loads((edition / "results.json").read_text("utf-8"))["chapters"]


def reported(record):
    gaps = pd.DataFrame(record["exact"]["gaps"]).query("verdict == 'higher'")
    return set(zip(gaps["group"], gaps["outcome"], strict=True))


def test_every_chapter_runs_and_the_site_has_no_warning(tutorial, edition):
    assert list(chapters(edition)) == chapter_names()
    assert [name for name, found in chapters(edition).items() if "stopped" in found] == ["related"]
    from_hem_book, _ = tutorial[2].split("Input Notebook:")  # There papermill takes over.
    assert re.search(r"Ran \d+ of 12 notebooks \(\d+ s\)", from_hem_book)
    assert not re.search("WARNING|Warning|ERROR", from_hem_book)


def test_the_planted_gaps_are_found_and_no_other(edition):
    """With 800 talks, each of the six passes the corrected test about nine times in ten."""
    planted = set(product(["male", "White"], ["fascinating", "ingenious", "jaw-dropping"]))
    bias = chapters(edition)["bias"]
    assert reported(bias) <= planted
    assert len(reported(bias)) >= 5
    gaps = pd.DataFrame(bias["exact"]["gaps"]).set_index(["group", "outcome"]).loc[list(planted)]
    assert (gaps["low"].between(0, 0.15) & (gaps["high"] > 0.15)).all()


def test_another_dataset_changes_the_answer(edition):
    fair = records_of(nbformat.read(edition / "fair.ipynb", 4))
    assert reported(fair) == set()
    assert fair["answer"] != chapters(edition)["bias"]["answer"]
    assert json.dumps(chapters(edition)["bias"]["answer"], ensure_ascii=False)[1:-1] not in (
        edition / "fair.ipynb"
    ).read_text("utf-8")


def test_the_visible_cells_alone_give_each_chapters_numbers(edition, tmp_path):
    """The hidden cells run only after all visible ones, to read off what those computed."""
    whole = {name: found for name, found in chapters(edition).items() if "stopped" not in found}
    runs = []
    for name in whole:
        notebook = nbformat.read(edition / "notebooks" / f"{name}.ipynb", 4)
        notebook.cells.sort(key=lambda cell: "remove-input" in cell.metadata.get("tags", []))
        nbformat.write(notebook, tmp_path / f"{name}.ipynb")
        runs.append(Run(name, tmp_path / f"{name}.ipynb", {}))
    alone = dict(zip(whole, map(records_of, run_all(runs)), strict=True))
    for name in whole:
        expected, found = (dict(flatten(records[name]["exact"])) for records in (whole, alone))
        for key, value in expected.items():
            close = pytest.approx(value, rel=1e-4, abs=1e-7) if isinstance(value, float) else value
            assert found[key] == close, (name, key)
    assert [r.get("answer") for r in alone.values()] == [r.get("answer") for r in whole.values()]


def test_the_study_shows_where_the_verdict_turns(edition):
    table = pd.read_csv(edition / "study/study.csv", index_col="dataset")
    gap, verdict = (table[f"gaps.fascinating.gender.male.{part}"] for part in ("gap", "verdict"))
    assert gap["simulated"] - gap["simulated:0"] == pytest.approx(0.15, abs=0.05)
    assert (verdict["simulated"], verdict["simulated:0"] != "higher") == ("higher", True)
    page = (edition / "study/study.html").read_text("utf-8")
    assert re.findall("<h2>(.*)</h2>", page)[0] == "gaps.fascinating.gender.male.gap"
    assert 'data-label="verdict">higher' in page


def test_only_renews_its_chapters_and_keeps_the_rest(edition, tmp_path):
    out = shutil.copytree(edition, tmp_path / "edition")
    with pytest.raises(InputError, match="was run with seed 0, and not 1"):
        build_edition(out, {"seed": 1}, only=["data"])
    (out / "notebooks/data.ipynb").unlink()
    build_edition(out, {}, only=["data"], strict=True)
    assert chapters(out) == chapters(edition)
    for pattern in ("notebooks/*", "html/chapters/*", "html/docs/*"):
        assert {p.name for p in out.glob(pattern)} == {p.name for p in edition.glob(pattern)}


def test_every_page_works_offline_on_a_phone_and_on_paper(edition, inspect_pages):
    site = edition / "html"
    paths = [
        p for d in (".", "chapters", "pages", "docs", "docs/api") for p in site.glob(f"{d}/*.html")
    ]
    paths = [p for p in paths if p.stem not in ("search", "genindex", "py-modindex")]
    pages, faults = inspect_pages([*paths, edition / "study/study.html"])
    assert len(pages) > 35
    for path in paths:
        assert "The talks in this edition are simulated" in path.read_text("utf-8")
        debris = r"Warning|\bnan\b|<[\w.]+ (?:object )?at 0x|dtype|np\.float|<Axes|Text\("
        faults += [(path.name, text) for text in re.findall(debris, pages[path]["outputs"])]
        for link in (urlparse(link) for link in pages[path]["links"] if link.startswith("file:")):
            target = Path(unquote(link.path))
            anchors = pages.get(target, {}).get("ids")
            if not target.exists() or (
                link.fragment and anchors and unquote(link.fragment) not in anchors
            ):
                faults.append((path.name, link.geturl()))
    assert faults == []


def test_the_api_pages_give_real_signatures(edition):
    text = "".join(p.read_text("utf-8") for p in edition.glob("html/docs/api/*.html"))
    signatures = re.sub("<[^>]*>", "", text)
    assert re.search(r"HEMClassifier\(.*epsilon=0\.017", signatures)
    assert re.search(r"ParityClassifier\(.*tolerance=0\.01", signatures)


def test_a_downloaded_notebook_runs_by_its_own_try_it_line(edition, browser, tmp_path):
    page = browser.new_page()
    page.goto((edition / "html/chapters/data.html").as_uri())
    with page.expect_download() as started:
        page.evaluate("document.querySelector('a.btn-download-source-button').click()")
    started.value.save_as(tmp_path / started.value.suggested_filename)
    line = page.inner_text(".highlight-bash pre")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(line, shell=True, cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    assert "answer" in records_of(nbformat.read(tmp_path / "out.ipynb", 4))
