"""Debian's Chromium, headless, noting all that a page asks for and complains of."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from tests.support import needs
from tests.support.report import read_csv

# No name resolves, so not even a faulty page can reach another host.
FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
WIDE, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 700}
BOTH_WIDTHS = pytest.mark.parametrize("viewport", [WIDE, PHONE], ids=["wide", "phone"])


@contextmanager
def chromium():
    program = needs.program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@contextmanager
def opened(browser, file, **options):
    """The page must make no request but for itself, and report no error."""
    requests, complaints = [], []
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.goto(file.as_uri())
        yield page
    assert ({one.partition("#")[0] for one in requests}, complaints) == ({file.as_uri()}, [])


def column(page, number=1):
    cells = "tbody td:first-child :is(a, bdi)" if number == 1 else f"tbody td:nth-child({number})"
    return page.locator(cells).all_text_contents()


def status(page):
    return page.get_by_role("status").inner_text()


def exported(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").press("Enter")
    return read_csv(download.value.path())
