"""A real browser for the pages."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a file offline. Any console message, dialog or request fails the test."""
    context, faults = browser.new_context(offline=True, has_touch=True), []

    def opened(path, width=1200):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.on(
            "request",
            lambda r: r.url.startswith((path.as_uri(), "data:", "blob:")) or faults.append(r),
        )
        page.goto(path.as_uri())
        return page

    yield opened
    context.close()
    assert faults == []
