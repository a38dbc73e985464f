import base64
import re

import pytest

PHONE, A4 = {"width": 390, "height": 800}, {"width": 718, "height": 1047}  # Less 1 cm of margin.

INSPECT = """() => ({
    links: [...document.querySelectorAll('a[href]')].map(a => a.href),
    ids: [...document.querySelectorAll('[id]')].map(e => e.id),
    drawings: [...document.querySelectorAll('img.hem-image')].map(i => [i.src, i.width]),
    badImages: [...document.images].filter(i => !i.naturalWidth || !i.alt).length,
    badMaths: document.querySelectorAll('mjx-merror, .math:not(:has(mjx-container))').length,
    clippedMaths: [...document.querySelectorAll('div.math, div.math mjx-container')]
        .filter(e => e.scrollWidth > e.clientWidth + 2).length,
    clippedTables: [...document.querySelectorAll('.hem-scroll')]
        .filter(e => e.scrollWidth > e.clientWidth + 2).length,
    brokenWords: [...document.querySelectorAll(':is(h1, h2, th, td, th > p, td > p)')]
        .flatMap(e => [...e.childNodes].filter(node => node.nodeType == Node.TEXT_NODE))
        .flatMap(node => [...node.data.matchAll(/[a-z0-9]+/gi)].filter(word => {
            const range = new Range();
            range.setStart(node, word.index);
            range.setEnd(node, word.index + word[0].length);
            return range.getClientRects().length > 1;
        })).length,
    overflow: document.documentElement.scrollWidth - innerWidth,
    outputs: [...document.querySelectorAll('.cell_output')].map(e => e.innerText).join(' '),
})"""
FAULTS = ("badImages", "badMaths", "clippedMaths", "clippedTables", "brokenWords", "overflow")


def smallest_text(source, pixels):
    """Return the size, in pixels on the page, of the smallest text of an SVG drawing."""
    drawing = base64.b64decode(source.partition(",")[2]).decode()
    width = float(re.search(r'viewBox="0 0 ([\d.]+)', drawing)[1])
    sizes = re.findall(r'<text style="font(?:-size)?: (?:\w+ )*([\d.]+)px', drawing)
    return min(map(float, sizes)) * pixels / width


@pytest.fixture
def inspect_pages(browser):
    """Open pages offline, on a phone and on A4. Returns their content, and the faults found."""

    def inspect(paths):
        page, faults, pages = browser.new_page(), [], {}
        page.route(re.compile("^https?:"), lambda route: route.abort())
        page.on("requestfailed", lambda request: faults.append(request.url))
        page.on("pageerror", lambda error: faults.append(f"{page.url}: {error}"))
        for path in paths:
            for media, size in {"print": A4, "screen": PHONE}.items():
                page.set_viewport_size(size)
                page.emulate_media(media=media)
                page.goto(path.as_uri())
                page.evaluate("() => window.MathJax?.startup?.promise?.then(() => null)")
                pages[path] = found = page.evaluate(INSPECT)
                faults += [(path.name, media, key) for key in FAULTS if found[key] > 0]
                if any(smallest_text(*drawing) < 7.5 for drawing in found["drawings"]):
                    faults.append((path.name, media, "tiny text"))
        return pages, faults

    return inspect
