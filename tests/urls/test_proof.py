"""A URL with an id is fetched and listed only with proof that it is public."""

import json

import pytest

from tests.support import in_process
from tests.support.articles import article, links
from tests.support.clocked import ClockedSite
from tests.support.logs import DAY, GOOGLEBOT, NOON, SITE, line
from tests.support.origin import Origin, page, redirect, reply
from tests.support.tokens import UUID, tokens, uuids

TOKEN = "Zk3Jd8sLq0PwX7vBn2RtY5"
NOINDEX = '<meta name="robots" content="noindex">'
SECRETS = [f"/cancel/{UUID}", f"/rechnung/{UUID}.pdf", f"/track/{TOKEN}", f"/blog/draft/{TOKEN}"]
SECRETS += [f"/event/{TOKEN}/cancel", "/optout?u=6rsOhK7F", "/order-status?id=jSOi27n7"]
SECRETS += ["/order/10432", "/order/10433?print=yes", "/invoice-10432.pdf", "/receipt.php?no=7"]


def anything(request):
    is_made_up = "no-such-page" in request.target or request.target.endswith((".txt", ".xml"))
    return reply(404) if is_made_up else article(request.target)


def home_with(*urls):
    return {"/": article("home", links(*urls))}


def said(site, *words) -> str:
    return " ".join(in_process.run(site.config, *words).stdout.split())


@pytest.mark.with_report
def test_a_200_proves_nothing_and_the_report_masks_what_waits(serve):
    site = serve(home_with(), anything)
    site.generate(["/", "/guides/rye", *SECRETS, *(line(url, agent="Slackbot") for url in SECRETS)])
    guessable = ["/", "/guides/rye", "/receipt.php"]
    assert site.paths() == sorted(set(site.origin.asked())) == guessable
    assert "It sent" in said(site, "emit", "--dry-run", "--now", "latest")
    site.generate([line(url, 404, at=NOON + 9, agent=GOOGLEBOT) for url in SECRETS], now=NOON + 9)
    assert site.paths("404") == []
    assert set(site.origin.asked()) <= set(guessable)
    files = [path for path in site.data.rglob("*") if path.suffix in (".html", ".csv")]
    shown = "".join(path.read_text() for path in files)
    assert "/rechnung/{random}.pdf" in shown
    assert not [secret for secret in (UUID, TOKEN, "6rsOhK7F") if secret in shown]


@pytest.mark.with_report
def test_a_random_url_needs_a_visit_and_its_own_link_and_a_counted_id_its_familys(serve):
    products, videos = uuids("/products/{}", 4), tokens("/watch?v={}", 5, 11)
    public = [*products[:2], *videos[:4], "/stories/how-to-cancel-3fa9c1d2e4b7", f"/l/{TOKEN}"]
    site = serve(home_with(*public, products[2], "/thread/1/first-words"), anything)
    site.generate(
        ["/", *public, products[3], videos[4], "/thread/52/other-words", "/thread/5/edit"]
    )
    assert site.paths() == sorted(["/", *public, "/thread/52/other-words"])
    assert {*products[2:], videos[4]}.isdisjoint(site.origin.asked())
    assert not [row for row in site.visits() if TOKEN in row]
    assert "Proof: / links to it" in said(site, "explain", f"/l/{TOKEN}")
    assert "links to a URL like /thread/{id}/" in said(site, "explain", "/thread/52/other-words")
    assert f"disallow.txt: Allow: {products[3]}$" in said(site, "explain", products[3])
    rows = next(site.data.rglob("urls.csv")).read_text().splitlines()
    assert [row.split('"')[1] for row in rows if "unlinked" in row] == [
        f"{SITE}/thread/52/other-words"
    ]
    assert sum("needs-proof" in row for row in rows) == 2


def test_only_a_page_with_proof_passes_it_on_and_never_to_an_action(serve):
    first, second, leaked, behind = uuids("/docs/{}", 4)
    actions = [f"/reset-password/{UUID}", f"/invite/{TOKEN}", f"/e/{UUID}?do=decline", "/vote/7"]
    pages = home_with(first, *actions) | {first: article("a", links(second))}
    pages |= {second: article("b", links(first)), leaked: article("c", links(behind))}
    site = serve(pages, anything)
    site.generate([*pages, behind, *actions])
    assert site.paths() == sorted(site.origin.asked()) == sorted(["/", first, second])
    site.origin.pages |= home_with()
    site.generate(now=NOON + 60)
    assert site.paths() == ["/"]


@pytest.mark.parametrize("how", ["noindex", "ugc", "disallowed", "refused"])
def test_a_link_that_the_public_cannot_follow_proves_nothing(serve, how):
    (secret,) = uuids("/d/{}", 1)
    head = NOINDEX * (how == "noindex")
    text = links(secret).replace("<a ", '<a rel="ugc" ' if how == "ugc" else "<a ")
    site = serve({"/list": article("list", text, head)}, anything)
    site.generate(["/", "/list"])
    if how == "disallowed":
        (site.folder / "disallow.txt").write_text("Disallow: /list\n")
    refusals = [line("/list", 403, at=NOON + 5, agent=a) for a in ("Mozilla/5.0", GOOGLEBOT)]
    site.generate([secret, *refusals * (how == "refused")], now=NOON + 9)
    assert secret not in site.paths() + site.origin.asked()


@pytest.mark.parametrize("word", ["allow", "list", "sitemap.xml", "robots.txt"])
def test_the_owners_word_is_proof_and_the_own_sitemap_adds_no_url(serve, tmp_path, word):
    named, (other, unvisited) = [f"/share/{UUID}", "/order/7", "/w/Login"], uuids("/d/{}", 2)
    listing = "".join(f"{SITE}{url}\n" for url in (*named, *[unvisited] * ("." in word)))
    pages, settings = home_with(), {}
    if word == "allow":
        (tmp_path / "disallow.txt").write_text("".join(f"Allow: {url}$\n" for url in named))
    elif word == "list":
        (tmp_path / "urls.txt").write_text(listing)
        settings["UrlList"] = "urls.txt"
    elif word == "sitemap.xml":
        pages["/sitemap.xml"] = reply(200, listing)
    else:
        robots = f"Sitemap: {SITE}/map.txt\nSitemap: https://elsewhere.test/sitemap.xml\n"
        pages |= {"/robots.txt": reply(200, robots), "/map.txt": reply(200, listing)}
    site = serve(pages, anything, **settings)
    site.generate(["/", *named, other])
    assert site.paths() == sorted(["/", *named])
    site.origin.pages |= {url: reply(503) for url in ("/sitemap.xml", "/map.txt")}
    site.generate(now=NOON + DAY)
    assert site.paths() == sorted(["/", *named])


def test_a_value_that_passes_for_a_word_is_judged_with_its_family(serve):
    others, linked, unlinked = tokens("/go/{}", 4, 8), "/go/TheBakes", "/go/Sandwich"
    site = serve(home_with(linked), anything)
    site.generate(["/", *others, linked, unlinked, "/go/home"])
    assert site.paths() == sorted(site.origin.asked()) == ["/", linked, "/go/home"]


def test_a_counted_id_is_proven_by_crawls_but_one_leak_opens_no_family(serve):
    items, orders = ([f"/{kind}/{n}" for n in range(8)] for kind in ("item", "order"))
    site = serve(home_with(), anything)
    site.generate([*items, *orders, *(line(u, agent=GOOGLEBOT) for u in (*items[:3], orders[0]))])
    assert site.paths() == [*items, orders[0]]


def test_where_no_link_can_be_read_a_counted_id_needs_none_but_a_random_one_does(serve):
    site = serve({url: page(f"All about {url}") for url in ("/", "/item/7", f"/d/{UUID}")})
    site.generate(site.origin.pages)
    assert site.paths() == ["/", "/item/7"]


@pytest.mark.parametrize("home", [redirect("/login", 302), reply(403), page("Hi", head=NOINDEX)])
def test_a_home_page_that_hides_its_links_opens_no_series(serve, home):
    site = serve({"/": home}, anything)
    site.generate(["/", "/about", "/order/10432"])
    assert site.paths() == ["/about"]
    assert "/order/10432" not in site.origin.asked()


def test_a_page_that_nobody_visits_any_more_still_proves_what_it_links_to(serve):
    site = serve(home_with("/about") | {"/list": article("all", links("/item/1"))}, anything)
    site.generate(["/", "/list", "/item/2"])
    later = NOON + 30 * DAY + 60
    site.generate([line(url, at=later) for url in ("/", "/item/2")], now=later)
    assert site.paths() == ["/", "/item/2"]


def test_an_allow_line_proves_an_action_only_by_naming_it(serve, tmp_path):
    (tmp_path / "disallow.txt").write_text("Allow: /item/\nAllow: /vote/\n")
    site = serve(home_with("/about"), anything)
    site.generate(["/item/7", "/item/7/delete", "/vote/7"])
    assert site.paths() == ["/item/7", "/vote/7"]
    assert "/item/7/delete" not in site.origin.asked()


def test_without_an_origin_an_allow_line_proves_its_folder_but_not_an_action(tmp_path):
    (tmp_path / "disallow.txt").write_text("Allow: /clip/\nDisallow: /clip/old/\n")
    site = ClockedSite(tmp_path)
    site.visit(f"/clip/{UUID}", f"/clip/{UUID}/delete", f"/clip/old/{UUID}", f"/note/{UUID}")
    site.generate()
    assert site.paths() == [f"/clip/{UUID}"]
    assert "Proof: an Allow line" in said(site, "explain", f"/clip/{UUID}")


def test_a_page_goes_at_once_with_its_allow_line_though_no_link_can_be_read_yet(tmp_path):
    (tmp_path / "disallow.txt").write_text("Allow: /clip/\n")
    site = ClockedSite(tmp_path)
    site.visit("/", f"/clip/{UUID}")
    site.generate()
    assert site.paths() == ["/", f"/clip/{UUID}"]
    (tmp_path / "disallow.txt").unlink()
    with Origin({"/": page("Home")}) as origin:
        site.configure(Origin=origin.url, MaxInspectionSec=0)
        site.generate()
    assert site.paths() == ["/"]


def test_without_an_origin_a_counted_id_needs_proof_only_to_act(tmp_path):
    site = ClockedSite(tmp_path)
    site.visit("/event/7", "/event/7/cancel", "/drafts/12", "/authors/12")
    site.generate()
    assert site.paths() == ["/authors/12", "/event/7"]


def test_a_refresh_looks_for_a_new_link_with_few_fetches_and_drops_a_lost_one(tmp_path):
    old, new, later = uuids("/shop/{}", 3)
    hub = {"/catalogue": article("all", links(old))}
    with Origin(hub, fallback=anything) as origin:
        site = ClockedSite(tmp_path, Origin=origin.url, InspectionsPerSecond=0)
        site.visit("/", "/catalogue", old, later, *(f"/note-{n}" for n in range(40)))
        site.generate()
        origin.pages["/catalogue"] = article("all", links(new, later))
        origin.requests.clear()
        site.now += 7200
        site.visit(new, *uuids("/ticket-of/{}", 50))
        assert not site.refresh().needs_generation
        assert [url for url in site.paths() if "/shop/" in url] == sorted([new, later])
        assert len(set(origin.asked())) <= 8 + 2 + 3  # the search, the pages, and control pages
        assert old not in origin.asked()


def test_what_only_insiders_get_is_not_public(serve):
    def inside(url, at=NOON):
        return line(url, at=at).replace("192.0.2.1", "10.1.2.3")

    site = serve(home_with("/admin/", "/staff/salaries", "/team/"), anything)
    refused = [line("/staff/salaries", 403, at=NOON + 1), inside("/staff/salaries", NOON + 2)]
    insiders = map(inside, ["/admin/", "/staff/salaries", "/intern/", "/team/"])
    site.generate(["/", "/team/", *insiders, *refused])
    assert site.paths() == sorted(site.origin.asked()) == ["/", "/team/"]
    found = json.loads(in_process.run(site.config, "explain", "/intern/", "--json").stdout)
    assert found["reason"] == "visited only from inside"

    # It is now restricted by address, and the emitter is still let in.
    site.generate([line("/team/", 403, at=NOON + 50), inside("/team/", NOON + 60)], now=NOON + 60)
    assert site.paths() == ["/"]
    site.generate(["/team/"], now=NOON + 120)
    assert site.paths() == ["/", "/team/"]


@pytest.mark.parametrize("scanner", [[], [line("/")]])
def test_behind_a_proxy_private_addresses_are_the_public(serve, scanner):
    visits = [line("/"), line("/a"), line("/b", agent=GOOGLEBOT)]
    site = serve({}, anything)
    site.generate([*(one.replace("192.0.2.1", "172.18.0.2") for one in visits), *scanner])
    assert site.paths() == ["/", "/a", "/b"]
