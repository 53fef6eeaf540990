import pytest
from playwright.sync_api import sync_playwright

from tests.report.browser import QUIET_FLAGS, Tab, program


# One for each module: while Playwright runs, no other test could start an event loop.
@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_FLAGS)


@pytest.fixture
def open_tab(browser, tmp_path):
    """Opens tabs. The test fails if a page logs an error or asks for anything from outside."""
    tabs = []

    def open_(**device):
        tabs.append(Tab(browser, tmp_path, **device))
        return tabs[-1]

    yield open_
    for opened in tabs:
        opened.page.context.close()
    assert [error for opened in tabs for error in opened.errors] == []
    assert [address for opened in tabs for address in opened.outside_requests] == []


@pytest.fixture
def tab(open_tab):
    return open_tab()
