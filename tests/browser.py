"""The system's Chromium, kept to loopback."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_FLAGS = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@contextmanager
def chromium_page(**options):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "install Chromium, with `apt-get install chromium` for example"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_FLAGS)
        page = browser.new_page(**{"viewport": {"width": 1400, "height": 900}, **options})
        page.set_default_timeout(90_000)
        yield page
        browser.close()
