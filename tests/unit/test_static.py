"""Static pages are read from wwwhost: never a file outside it, and never a script's source."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emit.inspect.parse.page import MAX_PAGE_BYTES, read_html
from emit.inspect.static import StaticFiles
from logpipe.rules.content import Kind

PUBLIC, SECRET = b"<title>Public</title>", b"<title>Secret</title>"
FILES = {
    "www/index.html": PUBLIC,
    "www/docs/index.htm": PUBLIC,
    "www/docs/café au lait.html": PUBLIC,
    "www/docs/guide.pdf": b"%PDF-1.7",
    "www/.git/index.html": SECRET,
    "www/config.php": SECRET,
    "www/parts.shtml": SECRET,
    "www/app/index.html": SECRET,
    "www/app/index.php": SECRET,
    "www/run.html": SECRET + b"<?php echo $password ?>",
    "www/include.html": SECRET + b'<!--#include virtual="/news" -->',
    "www/empty.html": b"",
    "www-old/index.html": SECRET,
    "secret.html": SECRET,
}
LINKS = {
    "current": "www",
    "www/alias.html": "index.html",
    "www/manual": "docs",
    "www/out.html": "../secret.html",
    "www/up": "..",
    "www/old": "../www-old",
    "www/source.html": "config.php",
    "www/hidden.html": ".git/index.html",
    "www/loop.html": "loop.html",
    "www/dangling.html": "nothing.html",
}
SEGMENTS = (
    *("..", "%2E%2E", "%2e%2e%2f", "..%5C", ".", "", "%00", "%FF", "up", "old", "www", "www-old"),
    *("docs", ".git", "secret.html", "index.html", "out.html", "config.php", "source.html"),
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("static")
    for name, content in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    for name, target in LINKS.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "www" / "pipe.html")
    return folder


@pytest.fixture(scope="module")
def files(folder):
    return StaticFiles(folder / "current")  # A link to the release, as deployment tools make.


@pytest.mark.parametrize(
    "url",
    ["/", "/index.html", "/docs/", "/docs/caf%C3%A9%20au%20lait.html", "/alias.html", "/manual/"],
)
def test_a_page_is_read_also_through_links_that_stay_inside(files, url):
    response = files.read(url)
    assert (response.status, response.kind, response.page) == (
        200,
        Kind.PAGE,
        read_html(PUBLIC, url),
    )


def test_a_pdf_is_a_document_with_its_files_time(files, folder):
    response = files.read("/docs/guide.pdf")
    assert response.kind is Kind.DOCUMENT
    assert response.file_time == int((folder / "www/docs/guide.pdf").stat().st_mtime)


@pytest.mark.parametrize(
    "url",
    [
        *("/../secret.html", "/%2E%2E/secret.html", "/docs/..%2F..%2Fsecret.html", "/out.html"),
        *("/up/secret.html", "/old/", "/.git/", "/hidden.html"),
        *("/config.php", "/config.php/a.html", "/config.php%00.html", "/source.html", "/app/"),
        *("/parts.shtml", "/run.html", "/include.html", "/index.html?page=2"),
        *("/loop.html", "/dangling.html", "/pipe.html", "/empty.html", f"/{'a' * 5000}.html"),
    ],
    ids=lambda url: url[:40],
)
def test_what_is_outside_hidden_a_script_or_no_file_is_not_read(files, url):
    assert files.read(url).page is None


@given(segments=st.lists(st.sampled_from(SEGMENTS), max_size=4), last=st.sampled_from(SEGMENTS))
def test_no_url_reaches_a_secret(files, segments, last):
    url = "/" + "/".join([*segments, last])
    assert files.read(url).page in (None, read_html(PUBLIC, url))


def test_a_file_names_the_urls_that_serve_it(files, folder):
    www = (folder / "www").resolve()
    assert files.urls_of(www / "docs/index.htm") == ["/docs/index.htm", "/docs/"]
    assert files.urls_of(www / "docs/café au lait.html") == ["/docs/caf%C3%A9%20au%20lait.html"]
    assert files.urls_of(www / "config.php") == files.urls_of(folder / "secret.html") == []


def test_the_stamp_shows_an_edit_that_keeps_the_files_size_and_time(tmp_path):
    page, files = tmp_path / "a.html", StaticFiles(tmp_path)
    page.write_bytes(PUBLIC)
    before, status = files.stamp("/a.html"), page.stat()
    while page.stat().st_ctime_ns == status.st_ctime_ns:  # The kernel's clock ticks coarsely.
        page.write_bytes(SECRET)
        os.utime(page, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert files.stamp("/a.html") != before


def test_only_the_start_of_a_huge_file_is_read(tmp_path):
    start = b"%PDF".ljust(MAX_PAGE_BYTES)
    (tmp_path / "a.pdf").write_bytes(start)
    (tmp_path / "b.pdf").write_bytes(start + b"more")
    first, second = map(StaticFiles(tmp_path).read, ("/a.pdf", "/b.pdf"))
    assert first.page == second.page is not None
