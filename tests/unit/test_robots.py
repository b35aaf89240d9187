"""Reading robots.txt, and keeping our line in it."""

import os
import stat

import pytest

from emit.publish.robots_line import write_sitemap_line
from logpipe.rules.robots import RobotsRules

URL = "https://www.example.com/trafficbasedsspsitemap.xml"
OURS = f"Sitemap: {URL}".encode()
OUTDATED = OURS.replace(b"https", b"http")
THEIRS = b"Sitemap: https://www.example.com/sitemap.xml\n"
BOM = b"\xef\xbb\xbf"
posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX owners and links")


@pytest.mark.parametrize(
    ("text", "blocked"),
    [
        ("", False),
        ("User-agent: *\nDisallow:", False),
        ("User-agent: *\nDisallow: /A", False),
        ("User-agent: Googlebot\nDisallow: /a", True),
        ("User-agent: Googlebot/2.1\nDisallow: /a", True),
        ("User-agent: x\ruser-agent:Bingbot 2.0 (+http://b.example)\rDisallow: /a", True),
        ("User-agent: Googlebot-Image/1.0\nDisallow: /a", False),
        ("User-agent: * (all)\nDisallow: /a", True),
        ("User-agent: bingbot\nDisallow: /a", True),
        ("User-agent: otherbot\nDisallow: /a", False),
        ("User-agent: *\nDisallow: /", True),
        ("User-agent: *\nDisallow: /\n\nUser-agent: Googlebot\nAllow: /", False),
        # Only a rule ends a group, and a group without one welcomes nobody.
        ("User-agent: *\nDisallow: /\n\nUser-agent: bingbot\nCrawl-delay: 5", True),
        ("User-agent: bingbot\nCrawl-delay: 5\n\nUser-agent: *\nDisallow: /", True),
        ("User-agent: Googlebot\nCrawl-delay: 5\nUser-agent: OtherBot\nDisallow: /a", True),
        ("User-agent: Googlebot\nSitemap: /s.xml\n\nUser-agent: OtherBot\nDisallow: /a", True),
        ("User-agent: Googlebot\nDisallow:\nUser-agent: OtherBot\nDisallow: /a", False),
    ],
)
def test_a_url_must_be_open_to_every_welcome_engine(text, blocked):
    assert RobotsRules(text).blocks("/a") is blocked


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"", OURS + b"\n"),
        (b"# caf\xe9", b"# caf\xe9\n" + OURS + b"\n"),
        (BOM + b"User-agent: *\r\n", BOM + b"User-agent: *\r\n" + OURS + b"\r\n"),
        (THEIRS, THEIRS + OURS + b"\n"),
        (b"#" + OURS + b"\n", b"#" + OURS + b"\n" + OURS + b"\n"),
        (BOM + OUTDATED + b" # ours\n" + THEIRS, BOM + OURS + b" # ours\n" + THEIRS),
        (OURS + b"\n" + THEIRS + OURS + b"\n", OURS + b"\n" + THEIRS),
    ],
)
def test_one_line_is_ours_and_every_other_byte_is_kept(tmp_path, before, after):
    path = tmp_path / "robots.txt"
    path.write_bytes(before)
    for _ in range(2):
        assert write_sitemap_line(path, URL, ["www.example.com"], is_generated=False) is None
        assert path.read_bytes() == after


@posix
@pytest.mark.parametrize("before", [THEIRS, OUTDATED], ids=["appended", "rewritten"])
def test_the_mode_and_the_owner_are_kept(tmp_path, before):
    path = tmp_path / "robots.txt"
    path.write_bytes(before)
    path.chmod(0o664)
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(path, *owner)
    write_sitemap_line(path, URL, ["www.example.com"], is_generated=False)
    status = path.stat()
    assert OURS in path.read_bytes()
    assert (stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid) == (0o664, *owner)


@posix
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_nothing_is_written_through_a_link(tmp_path, link):
    (tmp_path / "target").write_bytes(THEIRS)
    link(tmp_path / "target", tmp_path / "robots.txt")
    assert OURS.decode() in write_sitemap_line(
        tmp_path / "robots.txt", URL, ["www.example.com"], is_generated=False
    )
    assert (tmp_path / "target").read_bytes() == THEIRS


def test_a_missing_file_is_made_unless_a_program_may_generate_it(tmp_path):
    path = tmp_path / "robots.txt"
    assert OURS.decode() in write_sitemap_line(path, URL, ["www.example.com"], is_generated=True)
    assert not path.exists()
    write_sitemap_line(path, URL, ["www.example.com"], is_generated=False)
    assert path.read_bytes() == OURS + b"\n"
