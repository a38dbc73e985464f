"""The reader's tutorial, and the edition that it builds: every notebook on simulated talks."""

import json
import re
from pathlib import Path
from urllib.parse import unquote, urlparse

import nbformat
import pandas as pd
import pytest

from hem.book.site import chapter_names

INSPECT = """() => ({
    links: [...document.querySelectorAll('a[href]')].map(a => a.href),
    ids: [...document.querySelectorAll('[id]')].map(e => e.id),
    badImages: [...document.images].filter(i => !i.naturalWidth || !i.alt).length,
    badMaths: document.querySelectorAll('mjx-merror, .math:not(:has(mjx-container))').length,
    clippedMaths: [...document.querySelectorAll('div.math, div.math mjx-container')]
        .filter(e => e.scrollWidth > e.clientWidth + 2).length,
    brokenWords: [...document.querySelectorAll('article :is(h1, h2, th, td, th > p, td > p)')]
        .flatMap(e => [...e.childNodes].filter(node => node.nodeType == Node.TEXT_NODE))
        .flatMap(node => [...node.data.matchAll(/[a-z0-9]+/gi)].filter(word => {
            const range = new Range();
            range.setStart(node, word.index);
            range.setEnd(node, word.index + word[0].length);
            return range.getClientRects().length > 1;
        })).length,
    overflow: document.documentElement.scrollWidth - innerWidth,
    text: document.querySelector('article').innerText,
})"""
LAYOUT_FAULTS = ("badImages", "badMaths", "clippedMaths", "brokenWords", "overflow")


@pytest.fixture(scope="module")
def tutorial(follow_tutorial):
    return follow_tutorial("reader")


@pytest.fixture(scope="module")
def edition(tutorial):
    return tutorial[0] / "edition"


def test_every_chapter_runs_and_the_site_has_no_warning(tutorial, edition):
    chapters = json.loads((edition / "results.json").read_text("utf-8"))["chapters"]
    assert list(chapters) == chapter_names()
    assert [name for name, found in chapters.items() if "stopped" in found] == ["related"]
    from_hem_book, _ = tutorial[2].split("Input Notebook:")  # There papermill takes over.
    assert "Building the site" in from_hem_book
    assert not re.search("WARNING|Warning|ERROR", from_hem_book)


def test_the_planted_gaps_are_found_and_no_others(edition):
    gaps = pd.DataFrame(
        json.loads((edition / "results.json").read_text("utf-8"))["chapters"]["bias"]["exact"][
            "gaps"
        ]
    )
    found = gaps[gaps["verdict"] == "higher"]
    assert set(found["group"]) == {"male", "White"}
    assert set(found["outcome"]) <= {"fascinating", "ingenious", "jaw-dropping"}


def test_another_dataset_changes_the_sentences(edition):
    def outputs(path):
        return str([cell.get("outputs") for cell in nbformat.read(path, 4).cells])

    assert "more often" in outputs(edition / "notebooks/bias.ipynb")
    assert "more often than everyone" not in outputs(edition / "fair.ipynb")


def test_the_study_gathers_a_row_for_each_run(edition):
    table = pd.read_csv(edition / "study/study.csv", index_col="dataset")
    gap = table["gaps.fascinating.gender.male.gap"]
    assert gap["simulated"] - gap["simulated:0"] == pytest.approx(0.15, abs=0.05)
    assert "data:image/png" in (edition / "study/study.html").read_text("utf-8")


def test_every_page_works_offline_on_a_phone(edition, browser):
    page, faults, pages = browser.new_page(viewport={"width": 390, "height": 800}), [], {}
    page.route(re.compile("^https?:"), lambda route: route.abort())
    page.on("requestfailed", lambda request: faults.append(request.url))
    page.on("pageerror", lambda error: faults.append(f"{page.url}: {error}"))
    site = edition / "html"
    for path in [
        site / "index.html",
        *(p for d in ("chapters", "pages", "docs") for p in site.glob(f"{d}/*.html")),
    ]:
        page.goto(path.as_uri())
        page.evaluate("() => window.MathJax?.startup?.promise?.then(() => null)")
        pages[path] = found = page.evaluate(INSPECT)
        faults += [(path.name, key) for key in LAYOUT_FAULTS if found[key] > 0]
        assert "The talks in this edition are simulated" in page.content()
        if path.parent.name == "chapters":
            assert not re.search(
                r"Warning|\bnan\b|<[\w.]+ (object )?at 0x|dtype|np\.float", found["text"]
            ), path
    assert len(pages) > 25
    for path, found in pages.items():
        for link in (urlparse(link) for link in found["links"] if link.startswith("file:")):
            target = Path(unquote(link.path))
            anchors = pages.get(target, {}).get("ids")
            if not target.exists() or (
                link.fragment and anchors and unquote(link.fragment) not in anchors
            ):
                faults.append((path.name, link.geturl()))
    assert faults == []
