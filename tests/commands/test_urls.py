"""Spelling, queries and the rule files, from log line to `loc`."""

import pytest

from tests.support import sitemaps
from tests.support.logs import NOON, SITE, line
from tests.support.project import Project, reasons

# Each group of requests is one page.
SPELLINGS = {
    "/caf%C3%A9": ["/caf%C3%A9", "/caf%c3%a9", r"/caf\xc3\xa9", "/café"],
    "/a%2Fb": ["/a%2Fb", "/a%2fb"],
    "/a/b": ["/a/b", "//a//b", "/a/./x/../b", "/%61/b", "/a/b;jsessionid=0A1B", f"{SITE}/a/b"],
    "/latin%E9": [r"/latin\xe9"],
    "/100%25": ["/100%", "/100%25"],
    "/terms&policies": ["/terms&policies"],
    "/what's-new": ["/what's-new"],
    "/say%22%3Chi%3E": [r"/say\"<hi>"],
    "/slash": ["/slash"],
    "/slash/": ["/slash/", "/slash/index.html"],
    "/alone/index.html": ["/alone/index.html"],
    "/Case": ["/Case"],
    "/case": ["/case"],
    "/p?id=1&lang=en": ["/p?id=1&lang=en", "/p?lang=en&amp;id=1", "/p?sort=up&lang=en&id=1"],
    "/tracked": ["/tracked?utm_source=x&gclid=y", "/tracked?PHPSESSID=abc", "/tracked?"],
    "/shop/list?page=2": ["/shop/list?page=2&view=grid"],
    "/news": ["/news?page=2"],
    "/wiki.pl?PageName": ["/wiki.pl?PageName"],
    "/wiki.pl?OtherPage": ["/wiki.pl?OtherPage&utm_medium=x"],
    "/lookup?code=FR": ["/lookup?code=FR"],
    "/Item.aspx?ID=7": [f"/Item.aspx?ID=7&tab={n}&from={n}&sort=a&view=b" for n in range(4)],
}


@pytest.fixture(scope="module")
def spelled(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("urls"))
    (project.folder / "normalization.txt").write_text(
        "id  # everywhere\nlang\n/shop/ page\n/wiki.pl *\n/lookup code\n"
    )
    unpublishable = ["/nul%00", "/lost%EF%BF%BD", "/" + "x" * 2048, "http://other.example/x"]
    targets = [target for group in SPELLINGS.values() for target in group]
    project.build(map(line, targets + unpublishable))
    return project


def test_each_page_is_listed_once_in_one_spelling(spelled):
    assert spelled.paths() == sorted(SPELLINGS)


def test_spellings_of_one_page_add_up(spelled):
    assert spelled.visits()["/caf%C3%A9"] == 4


def test_urls_that_cannot_be_a_loc_are_counted(spelled):
    assert spelled.discarded() == {"malformed URL": 2, "URL too long": 1, "other host": 1}


def test_awkward_characters_leave_the_xml_valid(spelled):
    sitemaps.assert_schema_valid(spelled.www)


def test_an_edit_of_normalization_txt_applies_to_past_traffic(tmp_path):
    project = Project(tmp_path)
    project.build([line("/p?id=1&x=1"), line("/p?id=2")])
    assert project.paths() == ["/p"]
    (tmp_path / "normalization.txt").write_text("id\n")
    project.emit()
    assert project.paths() == ["/p?id=1", "/p?id=2"]


def test_private_pages_are_not_listed_and_each_has_its_reason(tmp_path):
    project = Project(tmp_path)
    private = ["/cart/", "/my-account/", "/wp-admin/", "/?p=7&preview=true", "/reset?token=abc"]
    private += ["/options/list/someone--at--example.com"]
    done = project.build([line("/public"), *map(line, private), line("/staff", user="ann")])
    assert project.paths() == ["/public"]
    assert reasons(done) == {
        "cart": 1,
        "account": 1,
        "admin": 1,
        "secret parameter": 2,
        "e-mail address in URL": 1,
        "authenticated": 1,
    }


def test_robots_txt_and_disallow_txt_keep_urls_out_of_every_file(tmp_path):
    project = Project(tmp_path)
    (project.www / "robots.txt").write_text(
        "User-agent: *\nDisallow: /docs/\nAllow: /docs/public/\nDisallow: /*/print.html$\n",
        encoding="utf-8-sig",
    )
    (tmp_path / "disallow.txt").write_text(
        "Disallow: /drafts/\nAllow: /api/reference/\nAllow: /docs/b\nAllow: /\n",
        encoding="utf-8-sig",
    )
    listed = ["/api/reference/a", "/docs/public/a", "/x/print.html/more"]
    blocked = ["/docs/b", "/x/print.html", "/drafts/a", "/api/users", "/wp-admin/"]
    gone = ["/docs/gone", "/drafts/gone", "/gone"]
    done = project.build(
        [*map(line, listed + blocked + gone), *(line(url, 404, at=NOON + 1) for url in gone)]
    )
    assert project.paths() == listed
    assert project.paths("404") == ["/gone"]
    assert (reasons(done)["robots.txt"], reasons(done)["disallow.txt"]) == (3, 2)
