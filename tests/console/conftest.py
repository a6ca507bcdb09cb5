import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.browser import Tab, launch

PATIENCE_MS = 20_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="package")
def browser():
    """Playwright keeps an event loop running, so it must not outlive this folder's tests."""
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def new_tab(browser):
    """Opens tabs in a new profile. A script error or a request to another host fails the test."""
    tabs = []
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    context.set_default_timeout(PATIENCE_MS)

    def open_tab(hub, signed_in=True):
        tabs.append(tab := Tab(context, hub))
        if signed_in:
            tab.sign_in()
        return tab

    yield open_tab
    context.close()
    assert [fault for tab in tabs for fault in tab.faults] == []
