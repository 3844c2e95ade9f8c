"""One tab of headless Chromium for all tests of the page, as drawing without a GPU is slow."""

import os
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.serve.page.steps import DESKTOP

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def tab():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None and not os.environ.get("CI"):
        pytest.skip("no chromium is on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--enable-unsafe-swiftshader", "--disable-quic"]
        )
        yield browser.new_page(
            viewport=DESKTOP, device_scale_factor=0.5, reduced_motion="reduce", locale="en-GB", has_touch=True
        )


@pytest.fixture
def page(tab):
    """Its test fails if the page asks anything of another host, or logs an error other than a reply's."""
    hosts, errors = set(), []
    listeners = {
        "request": lambda request: hosts.add(urlsplit(request.url).hostname),
        "pageerror": lambda error: errors.append(error),
        "console": lambda log: (
            log.type == "error" and "Failed to load" not in log.text and errors.append(log.text)
        ),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    tab.unroute_all(behavior="ignoreErrors")
    tab.set_viewport_size(DESKTOP)
    assert errors == []
    assert hosts - {None} == {"127.0.0.1"}
