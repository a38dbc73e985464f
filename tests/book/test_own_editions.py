"""Books about a user's folder, and the other two tutorials."""

import json
import re

import pandas as pd
import pytest

from benchmarks.folders import interviews
from hem.book.edition import build_edition
from hem.book.study import flatten

TITLE = "<script>alert(1)</script> {{x}} $a$ & *co*"
NAMES = {"under 35": "<script>alert(2)</script>", "35-49": "{{x}} $a$", "50+": "=1+1"}
SECRET = 4.321987


@pytest.fixture(scope="module")
def edition(tmp_path_factory):
    """Interviews with awkward names, and a group of two people with a tell-tale score."""
    work = tmp_path_factory.mktemp("own")
    folder = interviews(work / "data", text=True)
    table = pd.read_csv(folder / "scores.csv", dtype={"Candidate": str}).replace(NAMES)
    table["expertise"] = table["expertise"].mask(table["Candidate"] < "002", SECRET)
    table["Age band"] = table["Age band"].mask(table["Candidate"] < "002", "tiny")
    table.rename(columns={"fit": "<b>$fit$</b>"}).to_csv(folder / "scores.csv", index=False)
    settings = (folder / "dataset.yml").read_text().replace("[fit,", "['<b>$fit$</b>',")
    (folder / "dataset.yml").write_text(settings.replace("Simulated interviews", f"'{TITLE}'"))
    build_edition(work / "book", {"dataset": str(folder)}, strict=True)
    return work / "book"


def results(edition):
    return json.loads((edition / "results.json").read_text("utf-8"))["chapters"]


def test_the_planted_gap_is_found_and_no_other(edition):
    gaps = pd.DataFrame(results(edition)["bias"]["exact"]["all_groups"])
    assert gaps.query("verdict == 'lower'")[["outcome", "group"]].to_numpy().tolist() == [
        ["<b>$fit$</b>", "=1+1"]
    ]
    assert set(gaps.query("outcome == 'expertise'")["verdict"]) == {"too little data to tell"}


def test_a_chapter_without_its_input_is_left_out_and_listed_once(edition):
    stopped = {
        name: found["stopped"] for name, found in results(edition).items() if "stopped" in found
    }
    assert list(stopped) == ["gesture"]
    assert not list(edition.rglob("gesture.*"))
    pages = [edition / "html/index.html", *edition.glob("html/chapters/*.html")]
    reason = "files in action_units/"
    assert [path.name for path in pages if reason in path.read_text("utf-8")] == ["index.html"]


def test_only_links_to_absent_pages_become_text(edition):
    conclusion, glossary = (
        (edition / f"html/{name}.html").read_text("utf-8").partition("<article")[2]
        for name in ("chapters/conclusion", "pages/glossary")
    )
    assert re.search(r'<p>.*href="claims\.html"', conclusion)
    assert not re.search(r'href="[^"]*(cooltube|docs/)', conclusion + glossary)


def test_no_output_gives_the_ratings_of_a_tiny_group(edition):
    assert results(edition)["data"]["exact"]["talks"] == 58
    assert not [name for name, value in flatten(results(edition)) if "tiny" in f"{name}{value}"]
    for path in [*edition.glob("notebooks/*"), *edition.rglob("*.html")]:
        text = re.sub(r"base64,[^\"]*", "", path.read_text("utf-8"))
        assert not re.search(r"“tiny”|>tiny<|4\.32\d", text), path


def test_no_sentence_is_left_over_and_users_text_stays_text(edition, browser):
    page, dialogs, texts = browser.new_page(), [], {}
    page.on("dialog", lambda dialog: (dialogs.append(dialog.message), dialog.dismiss()))
    for path in [
        edition / "html/index.html",
        *edition.glob("html/*s/*.html"),
        edition / "html/search.html",
    ]:
        if not path.parent.name.startswith("_"):
            page.goto(path.as_uri())
            # Code calls things by its own names.
            page.add_style_tag(content=".cell_input, code {display: none !important}")
            texts[path.stem] = page.inner_text("body")
            assert TITLE in texts[path.stem], path
            assert TITLE in page.title(), path
    assert dialogs == []
    assert all(name in texts["data"] for name in [*NAMES.values(), "<b>$fit$</b>"])
    assert "on average, “<b>$fit$</b>” is" in texts["bias"]
    left_over = r"\b(TED|[Gg]ender|[Rr]ace|White|male|fascinating|[Cc]ooltube|talks)\b"
    assert {
        name: re.findall(left_over, text)
        for name, text in texts.items()
        if re.search(left_over, text)
    } == {}


def test_the_analysts_tutorial(follow_tutorial, inspect_pages):
    folder, out, errors = follow_tutorial("analyst")
    gaps = re.findall(r"^The (\w+) group .* has a (?:higher|lower) average “(\w+)”", out, re.M)
    assert gaps == [("gender", "engaging")]
    assert "No problems found" in out
    assert "WARNING" not in errors
    chapters = results(folder / "talks-book")
    assert [name for name, found in chapters.items() if "stopped" in found] == ["raters"]
    assert inspect_pages([folder / "audit.html", folder / "score.html"])[1] == []


def test_the_recommender_tutorial(follow_tutorial, inspect_pages):
    folder, out, _ = follow_tutorial("recommender")
    assert "NDCG" in out
    assert inspect_pages([folder / "audit.html", folder / "repair.html"])[1] == []
