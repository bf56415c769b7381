"""Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.needs import missing

_PATIENCE_MS = 20_000


@contextmanager
def chromium():
    """Keep it to one module: while it is open, the thread can run no other event loop."""
    program = shutil.which("chromium") or missing("chromium")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@contextmanager
def watched_page(browser, origin=None, **options):
    """A page that must end with no script error, no breach of its security policy, and no request beyond `origin`."""
    faults = []

    def on_message(message):
        if message.type == "error" and "Failed to load resource" not in message.text:  # a refusal's status
            faults.append(message.text)

    def on_request(request):
        if not (origin and request.url.startswith(f"{origin}/")):
            faults.append(request.url)

    with browser.new_context(**{"viewport": {"width": 1280, "height": 860}, **options}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", on_request)
        page.on("console", on_message)
        yield page
    assert faults == []
