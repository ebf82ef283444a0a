"""Reading a page as its reader does."""

import base64
import csv
from xml.etree import ElementTree

from playwright.sync_api import expect

expect.set_options(timeout=30_000)  # a loaded machine is slow, and a passing check does not wait


def block(page, title):
    """The table or figure with this in its title."""
    return page.locator("figure, section.table").filter(has=page.locator("h3", has_text=title))


def rows_of(table):
    """Each row's cells, by its first."""
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return {name: cells for name, *cells in table.locator("tbody tr").evaluate_all(script) if cells}


def downloaded(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.path().read_bytes()


def linked(within, kind):
    """What a Save link holds."""
    href = within.get_by_role("link", name=kind).get_attribute("href")
    return base64.b64decode(href.partition(",")[2]).decode()


def records(within):
    return list(csv.DictReader(linked(within, "CSV").splitlines()))


def words_in(svg):
    return [
        text.strip()
        for node in ElementTree.fromstring(svg).iterfind(".//{*}text")
        for text in node.itertext()
    ]


def assert_fits_the_screen(page):
    """Figures shrink to a phone's width, but never so far that their 9.5 pt text is under 9 px."""
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    scales = page.eval_on_selector_all("img", "all => all.map(i => i.width / i.naturalWidth)")
    assert min(scales, default=1) * 9.5 * 4 / 3 >= 9


def assert_everything_saves_with_its_title(page):
    blocks = page.locator("figure, section.table").all()
    assert len(blocks) == page.locator("img, table").count() > 0
    for each in blocks:
        title, svg = each.locator("h3").text_content(), linked(each, "SVG")
        assert " ".join(words_in(svg)).startswith(title) and "<script" not in svg
        headings, *rows = csv.reader(linked(each, "CSV").splitlines())
        assert not [name for name in headings if name.endswith(("_p90", "_hours", "_gates"))]
        cells = [cell for row in rows for cell in row]
        assert not [cell for cell in [*headings, *cells] if cell.startswith(("=", "@", "'-", "'+"))]
        if each.locator("table").count():
            shown = each.locator("thead th").all_text_contents()
            saved = [name.removeprefix("'") for name in headings if not name.endswith(", unit")]
            assert all(a.startswith(b) for a, b in zip(saved, shown, strict=True))
            assert r"\caption{" + title.split()[0] in linked(each, "LaTeX")
