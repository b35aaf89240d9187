"""A URL that the site publishes and a fetch confirms is no secret, whatever it looks like."""

import pytest

from tests.support import in_process
from tests.support.articles import article, framed, links
from tests.support.in_process import QuickProject
from tests.support.logs import GOOGLEBOT, NOON, SITE, line
from tests.support.origin import reply

UUID = "3f2b8c1e-9d4a-4b7e-8c55-0a1b2c3d4e5f"
NAMED = [f"/w/{name}" for name in ("Feed", "API", "Login", "Account", "Checkout", "Node.js")]
NAMED += ["/messages/march", "/l/Zk3Jd8sLq0PwX7vBn2RtY5uA"]
UNNAMED = ["/w/Admin", "/messages/inbox", "/l/Qw7Hd2kZp9LmXc4RbT6yNv1S"]


@pytest.mark.parametrize("by", ["link", "sitemap"])
def test_what_the_site_names_is_listed_and_the_rest_is_not_fetched(serve, tmp_path, by):
    named = [*NAMED, "/wp-admin/", "/u/ann@example.com", "/w/Register"]
    pages = {url: article(url) for url in (*named, *UNNAMED, "/api/")}
    pages |= {"/w/Register": reply(403), "/cart": framed("Cart", "<p>Your cart is empty.</p>")}
    pages["/w/Index"] = article("index", links(*named) * (by == "link"))
    (tmp_path / "theirs.txt").write_text("\n".join(SITE + url for url in named))
    site = serve(pages, **({"ImportSitemaps": "theirs.txt"} if by == "sitemap" else {}))
    for later in (0, 60):
        site.generate(pages, now=NOON + later)
        assert site.paths() == sorted(["/api/", "/w/Index", *NAMED])
        assert {*UNNAMED, "/wp-admin/", "/u/ann@example.com"}.isdisjoint(site.origin.asked())
    said = in_process.run(site.config, "explain", NAMED[-1]).stdout
    assert ": listed" in said and "Vouched for" in said


def test_a_visitors_link_or_one_on_a_page_that_is_not_public_vouches_for_nothing(serve):
    hidden = article("x", links(*NAMED), '<meta name="robots" content="noindex">')
    home = article("home", links(*NAMED).replace("<a ", '<a rel="ugc" '))
    site = serve({url: article(url) for url in NAMED} | {"/": home, "/w/Draft": hidden})
    site.generate(["/", "/w/Draft", *NAMED])
    assert site.paths() == ["/"]


def test_from_the_log_alone_slugs_with_ids_are_pages_and_machinery_is_not(tmp_path):
    pages = ["/docs/section-75/article-c0f9a74e-on-topic-999854.html", "/health/"]
    pages += ["/downloads/PhotoTool_13004567.html", f"/news/2024/05/05/{UUID}_story.html"]
    others = ["/health", "/up", "/undefined/", "/icons/back.xbm", "/invite/join-a8x2k9q7"]
    project = QuickProject(tmp_path)
    project.build(map(line, pages + others))
    assert project.paths() == sorted(pages)


def test_a_scanners_404s_stay_out_whatever_its_user_agent(tmp_path):
    scan = [line(url, 404) for url in ("/.env", "/.git/config", "/backup", "/old/")]
    missed = [line("/typo", 404, at=NOON + 900), line("/crawled", 404, agent=GOOGLEBOT)]
    burst = [line(f"/guess-{n}", 404, at=NOON + 3600) for n in range(12)]
    project = QuickProject(tmp_path)
    project.build([line("/"), *scan, *missed, *burst])
    assert project.paths("404") == ["/crawled", "/typo"]
