"""Real Chromium, which reaches only what a test points it at."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_PATIENCE_MS = 120_000


@contextmanager
def chromium():
    """Keep it for one module at most: Playwright holds the thread's event loop meanwhile."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("chromium isn't on PATH. On Debian: apt-get install chromium")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_FLAGS)


class Tab:
    """A page in a profile of its own, with all that it asked for and complained of."""

    def __init__(self, browser):
        self.context = browser.new_context()
        self.context.set_default_timeout(_PATIENCE_MS)
        self.page, self.requests, self.complaints = self.context.new_page(), [], []
        self.context.on("request", lambda request: self.requests.append(request.url))
        self.context.on("weberror", lambda error: self.complaints.append(str(error.error)))
        self.context.on("console", lambda m: m.type == "error" and self.complaints.append(m.text))

    def close(self):
        self.context.close()
