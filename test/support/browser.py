"""Helpers for tests in a real Chromium browser."""

from contextlib import contextmanager

from support.executables import require_executable


@contextmanager
def open_browser_page(**options):
    """Yield a page created with `options`. Fail on any script error, and on any request that leaves the machine."""
    executable = require_executable("chromium", "chromium-browser", "google-chrome")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        page, errors, requests = browser.new_page(**options), [], []
        page.set_default_timeout(60_000)
        page.on("pageerror", errors.append)
        page.on("request", lambda request: requests.append(request.url))
        yield page
        browser.close()
    assert not errors
    assert all(url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:")) for url in requests), requests


def has_horizontal_overflow(page):
    """Return whether the content of `page` is wider than its viewport."""
    return page.evaluate("document.documentElement.scrollWidth > window.innerWidth")
