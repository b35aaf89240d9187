"""A real WordPress, from browsing to sitemaps, with no setting but its address and folders."""

import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pytest
from lxml import etree

from logpipe.reasons import Reason
from tests.support import sitemaps
from tests.support.apache import Apache
from tests.support.in_process import emit
from tests.support.mariadb import MariaDB
from tests.support.project import Project
from tests.support.wordpress import ADMIN, MODULES, PLAIN, PRETTY, Post, WordPress

CONFIG = """\
SiteUrl = {blog.url}
Origin = {blog.url}
wwwroot = {blog.wwwroot}
DataDir = data
DiskMinFreeMB = 0
InspectionsPerSecond = 0
"""
# More posts than the query variants that are sampled, so that the rest must be inferred.
PUBLIC = {
    **{tea: {"post_title": f"On {tea}"} for tea in ("assam", "ceylon", "oolong")},
    "accented": {"post_title": "Café 日本語"},
    "about logins": {"post_title": "Login forms done right"},
    "page": {"post_title": "About us", "post_type": "page"},
}
HIDDEN = {
    "draft": {"post_title": "Merger plans", "post_status": "draft"},
    "draft page": {"post_title": "New prices", "post_status": "draft", "post_type": "page"},
    "pending": {"post_title": "Awaiting review", "post_status": "pending"},
    "scheduled": {
        "post_title": "Launch",
        "post_status": "future",
        "post_date": "2099-01-01 00:00:00",
    },
    "private": {"post_title": "Salaries", "post_status": "private"},
    "private page": {"post_title": "Door codes", "post_status": "private", "post_type": "page"},
}
OTHERS = {
    "unvisited": {"post_title": "Nobody reads this"},
    "protected": {"post_title": "For the family", "post_password": "rosebud"},
}


@dataclass
class Site:
    blog: WordPress
    config: Path
    posts: dict[str, Post]
    archives: list[str]

    def emit(self):
        emit(self.config)

    def fetches(self) -> int:
        return self.blog.apache.access_log(self.blog.host).read_text().count("traffic-sitemap/")

    def paths(self, kind="pages") -> list[str]:
        return sitemaps.paths(self.blog.wwwroot, kind)

    def lastmods(self) -> dict[str, str | None]:
        entries = sitemaps.entries(self.blog.wwwroot).items()
        return {loc.removeprefix(self.blog.url): entry["lastmod"] for loc, entry in entries}

    def target(self, name) -> str:
        return spelled(self.posts[name].target)


def spelled(target) -> str:
    """WordPress writes escapes in lower case, and a sitemap has them in upper case."""
    first, *rest = target.split("%")
    return "%".join([first, *(piece[:2].upper() + piece[2:] for piece in rest)])


def browse_anonymously(site):
    blog, assam = site.blog, site.posts["assam"]
    joiner = "&" if "?" in assam.target else "?"
    for target in (
        *("/", *site.archives, *(site.posts[name].target for name in [*PUBLIC, "protected"])),
        *(f"/?p={assam.id}", f"/index.php?p={assam.id}", f"{assam.target}{joiner}utm_source=mail"),
        *(f"{assam.target}{joiner}replytocom=1", "/?s=tea", "/?s=salaries", blog.feed_target),
        *("/?rest_route=/wp/v2/posts", "/wp-admin/", "/wp-login.php?action=lostpassword"),
    ):
        assert blog.browse(target).status == 200, target
    if blog.permalinks:
        assert blog.browse("/search/tea/").status == 200


def browse_as_administrator(site):
    blog, cookies = site.blog, site.blog.log_in()
    hidden = [site.posts[name] for name in HIDDEN]
    for target in (
        *("/", site.posts["assam"].target, "/wp-admin/edit.php", "/wp-admin/profile.php"),
        *(post.target for post in hidden),
        *(f"/?p={site.posts[name].id}&preview=true" for name in ("draft", "ceylon")),
    ):
        # In the log these look like anybody's visits: a 200, and no user name.
        assert blog.browse(target, cookies=cookies).status == 200, target
    for name in ("draft", "private"):  # The same address again, after logging out.
        assert blog.get(site.posts[name].target).status == 404


@pytest.fixture(scope="module")
def database():
    with MariaDB() as server:
        yield server


@pytest.fixture(scope="module", params=[PLAIN, PRETTY], ids=["plain", "pretty"])
def site(request, database):
    """After its first generation. The tests that change the site come last."""
    with Apache(mpm="prefork", modules=MODULES) as apache:
        blog = WordPress(apache, database, permalinks=request.param)
        config = apache.root / "config.ini"
        config.write_text(CONFIG.format(blog=blog))
        apache.pipe_logs(config)
        apache.start()
        posts = PUBLIC | HIDDEN | OTHERS
        # No two dates are equal: WordPress lists such posts in an order that varies.
        added = blog.add_posts(
            *(
                {"post_content": f"Of {name}.", "post_date": f"2024-03-{day:02} 05:06:07", **fields}
                for day, (name, fields) in enumerate(posts.items(), start=1)
            )
        )
        archives = ["/category/uncategorized/", f"/author/{ADMIN}/"]
        if not blog.permalinks:
            archives = ["/?cat=1", "/?author=1"]
        site = Site(blog, config, dict(zip(posts, added, strict=True)), archives)
        browse_anonymously(site)
        browse_as_administrator(site)
        apache.stop()  # Then all that the consumer read is on disk.
        apache.start()
        site.emit()
        yield site


def test_every_visited_post_and_page_of_its_own_sitemap_is_listed(site):
    own = set(map(spelled, site.blog.own_sitemap()))
    visited = {"/", *map(site.target, PUBLIC)}
    assert visited <= own
    assert visited <= set(site.paths())
    assert site.target("unvisited") in own - set(site.paths())


def test_no_draft_private_post_preview_search_or_admin_url_is_in_any_file(site):
    public = {"/", *site.archives, *map(site.target, PUBLIC)}
    assert set(site.paths()) - public == set()
    assert site.paths("404") == []
    assert site.paths("delta") == []


@pytest.mark.parametrize("kind", ["sitemap", "feed"])
def test_importing_its_own_sitemap_or_feed_loses_no_url(site, kind, tmp_path):
    blog = site.blog
    if kind == "sitemap":
        source, named = blog.sitemap_target, blog.own_sitemap()
    else:
        items = etree.fromstring(blog.get(blog.feed_target).body).iterfind("channel/item/link")
        source, named = blog.feed_target, [link.text.removeprefix(blog.url) for link in items]
    project = Project(tmp_path, SiteUrl=blog.url, Origin=blog.url, InspectionsPerSecond=0)
    project.run("build", "--sitemap", blog.url + source)
    assert {site.target("unvisited"), site.target("accented")} <= set(map(spelled, named))
    assert set(project.paths()) == set(map(spelled, named)) - {site.target("protected")}
    explained = project.run("explain", site.target("protected"), ImportSitemaps=blog.url + source)
    assert "ImportSitemaps" in explained.stdout
    assert Reason.LOGIN_WALL in explained.stdout


def test_five_generations_without_an_edit_move_no_lastmod(site):
    before = site.lastmods()
    requests_before = site.fetches()
    for _ in range(5):
        site.emit()
        assert site.lastmods() == before
        assert site.paths("delta") == []
    requests = site.fetches()
    assert requests - requests_before >= 5 * len(before), "the pages were not looked at again"


def test_an_edited_post_enters_the_delta_and_no_other_post_does(site):
    before, edited = site.lastmods(), site.target("oolong")
    started = int(time.time())
    site.blog.edit(site.posts["oolong"], post_content="Steep it three times.")
    site.emit()
    after = site.lastmods()
    # The home page and the archives show the post's text, so they have changed too.
    assert set(site.paths("delta")) - {"/", *site.archives} == {edited}
    assert {path for path in after if after[path] != before[path]} == set(site.paths("delta"))
    assert started <= datetime.fromisoformat(after[edited]).timestamp() <= time.time()
