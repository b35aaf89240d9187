"""A site whose SiteUrl has a path."""

import json

import pytest

from logpipe.reasons import Reason
from logpipe.settings.load import load_settings
from logpipe.settings.sources import Options
from tests.support import in_process, sitemaps
from tests.support.clocked import ClockedSite
from tests.support.engines import Engines
from tests.support.farm import Machine, served
from tests.support.in_process import traffic_sitemap
from tests.support.inspected import Inspected
from tests.support.logs import HOST, NOON, SITE, iso, line
from tests.support.origin import Origin, html, page, redirect, reply
from tests.support.project import Project, reasons
from tests.support.sitemaps import INDEX, NAME

BASE = f"{SITE}/project"
SITEMAP_LINE = f"Sitemap: {BASE}/{INDEX}"


@pytest.fixture
def origin():
    with Origin() as server:
        yield server


def write(folder, pages):
    for name, text in pages.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def links(*targets):
    return " ".join(f'<a href="{target}">to {target}</a>' for target in targets)


def say(project, *args):
    return in_process.run(project.config, *args).output


@pytest.mark.parametrize(
    ("written", "path"),
    [
        ("", "/"),
        ("//", "/"),
        ("/project", "/project/"),
        ("/a//b/", "/a/b/"),
        ("/three.js", "/three.js/"),
        ("/%7Eann/café", "/~ann/caf%C3%A9/"),
    ],
)
def test_the_path_is_spelled_as_urls_are(written, path):
    (site,) = load_settings(Options(site=SITE + written)).sites
    assert (site.base_path, str(site.url), site.key) == (path, SITE, HOST)


def test_the_hosts_config_is_not_taken_for_a_site_below_it(tmp_path, monkeypatch):
    Project(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert load_settings(Options(site=SITE)).config_file
    assert not load_settings(Options(site=BASE)).config_file


@pytest.mark.parametrize("path", ["/project", "/caf%C3%A9/a&b--c'"])
def test_a_folder_is_published_below_the_path(tmp_path, path):
    hidden = html("Draft", head='<meta name="robots" content="noindex">')
    write(tmp_path, {"index.html": html("Home"), "a/b.html": html("B"), "draft.html": hidden})
    folders = ("--folder", tmp_path, "--wwwroot", tmp_path)
    done = traffic_sitemap("build", *folders, "--site", SITE + path)
    assert f"{SITE}{path}: 2 URLs listed" in done.stdout, done.stderr
    assert sitemaps.paths(tmp_path) == [f"{path}/", f"{path}/a/b.html"]
    assert sitemaps.index_locs(tmp_path) == [f"{SITE}{path}/{NAME}-pages-0001.xml"]
    assert traffic_sitemap("validate", tmp_path / INDEX).returncode == 0


def test_a_log_of_the_whole_host_gives_only_the_sites_pages(tmp_path):
    project = Project(tmp_path, SiteUrl=BASE)
    inside = ["/project/a", "/project/old", "/project/search", "/project/a/search"]
    outside = ["/", "/other", "/project-two/a", "/project/../up", "/Project/a", "/gone"]
    errors = [line(url, 404, at=NOON + 1) for url in ("/gone", "/project/old")]
    done = project.build([*map(line, inside + outside), *errors])
    assert project.paths() == ["/project/a", "/project/a/search"]
    assert project.paths("404") == ["/project/old"]
    assert (reasons(done)[Reason.OUTSIDE], reasons(done)[Reason.SEARCH]) == (len(outside), 1)
    assert f"SiteUrl={BASE}/" in say(project, "explain", "/other")
    assert "/project/a is listed" in say(project, "explain", "/a")
    assert "paths.toml" in say(project, "explain", "/project/search")
    assert say(project, "explain", f"{BASE}/a").startswith(f"{BASE}/a: listed")


@pytest.mark.parametrize("base", ["/admin", "/search", "/.site", "/a8Xk2pQ9zR4mW7tY1bN5vC3x"])
def test_words_in_the_path_exclude_nothing(tmp_path, base):
    site = ClockedSite(tmp_path, SiteUrl=SITE + base, Extensions="image")
    site.write("/a.html", '<img src="photo.jpg" width="800" height="600">')
    site.visit(f"{base}/a.html", f"{base}/login")
    site.generate()
    assert site.paths() == [f"{base}/a.html"]
    assert f"{SITE}{base}/photo.jpg" in sitemaps.parts(site.www)[0].read_text()


@pytest.mark.parametrize("base", ["/project", "/three.js"])
def test_the_path_without_its_slash_is_a_spelling_of_the_home_page(tmp_path, base):
    project = Project(tmp_path, SiteUrl=SITE + base)
    project.build([line(base), line(f"{base}?utm_source=a"), line(base, 301, at=NOON + 1)])
    assert project.visits() == {f"{base}/": 2}
    assert say(project, "explain", base).startswith(f"{SITE}{base}/: listed")


def test_a_new_path_applies_to_past_traffic_and_holds_no_page_outside_it(tmp_path):
    site = ClockedSite(tmp_path)
    site.visit("/project/a", *(f"/other/{n}" for n in range(150)))
    site.generate()
    site.configure(SiteUrl=BASE)
    say(site, "emit", "--now", iso(site.now + 1))
    assert site.paths() == ["/project/a"]


def test_lists_and_imported_sitemaps_give_only_the_sites_pages(tmp_path):
    xmlns = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
    urls = "".join(f"<url><loc>{loc}</loc></url>" for loc in (f"{BASE}/b", f"{SITE}/c"))
    part = f"<sitemap><loc>{BASE}/maps/part.xml</loc></sitemap>"
    files = {
        "urls.txt": f"/project/a\n{BASE}\n/d\n",
        "old/index.xml": f"<sitemapindex {xmlns}>{part}</sitemapindex>",
        "old/maps/part.xml": f"<urlset {xmlns}>{urls}</urlset>",
    }
    write(tmp_path, files)
    with Origin(
        fallback=lambda asked: page(asked.target) if len(asked.target) < 11 else reply(404)
    ) as origin:
        project = Inspected(tmp_path, origin, SiteUrl=BASE)
        result = project.generate(
            UrlList=tmp_path / "urls.txt", ImportSitemaps=tmp_path / "old/index.xml"
        )
    assert project.paths() == sorted(origin.asked()) == ["/project/", "/project/a", "/project/b"]
    assert result.left_out == {Reason.OUTSIDE: 2}


def test_links_start_at_the_path_and_nothing_outside_it_is_fetched(tmp_path, origin):
    origin.pages = {
        "/robots.txt": reply(200, "User-agent: *\nDisallow: /project/closed\n"),
        "/project/": page(links("a", "/other", "closed", "moved", "copy"), canonical=BASE),
        "/project/a": page(links("/project", "b/c", "../")),
        "/project/b/c": page("The deepest"),
        "/project/moved": redirect("/elsewhere"),
        "/project/copy": page("A copy", canonical="/original"),
    }
    project = Inspected(tmp_path, origin, SiteUrl=BASE, LinkDepth=5)
    write(project.www, {"robots.txt": "User-agent: *\nDisallow: /\n"})
    project.generate(["/visited"])
    assert project.paths() == ["/project/", "/project/a", "/project/b/c"]
    assert [project.column("depth")[url] for url in project.paths()] == [0, 1, 2]
    asked = {request.target for request in origin.requests}
    assert {url for url in asked if not url.startswith("/project/")} == {"/robots.txt"}
    assert "/project/closed" not in asked


def test_a_catch_all_below_the_path_is_noticed(tmp_path, origin):
    origin.pages = {"/project/a": page("A page of its own")}
    origin.fallback = lambda asked: page("App") if "/project/" in asked.target else reply(404)
    project = Inspected(tmp_path, origin, SiteUrl=BASE)
    project.generate(["/project/", "/project/a", "/project/typo"])
    assert project.paths() == ["/project/", "/project/a"]


def test_one_folder_that_fails_is_told_from_the_site(tmp_path, origin):
    urls = [f"/project/{folder}/{n}" for folder in ("shop", "blog") for n in range(12)]
    origin.pages = {url: page(f"All about {url}") for url in urls}
    project = Inspected(tmp_path, origin, SiteUrl=BASE)
    project.generate(urls)
    origin.pages = {url: answer for url, answer in origin.pages.items() if "blog" in url}
    project.generate([line(url, 404, at=NOON + 600) for url in urls[:12]], now=NOON + 600)
    assert project.paths() == sorted(urls[12:])


def test_a_translation_elsewhere_on_the_host_is_named(tmp_path):
    site = ClockedSite(tmp_path, SiteUrl=f"{SITE}/en/", Extensions="hreflang")
    tag = '<link rel="alternate" hreflang="{0}" href="/{0}/a.html">'
    site.write("/a.html", "English", tag.format("en") + tag.format("fr"))
    site.visit("/en/a.html")
    site.generate()
    assert f'href="{SITE}/fr/a.html"' in sitemaps.parts(site.www)[0].read_text()


def test_write_to_robots_gives_the_line_until_the_host_has_it(tmp_path, origin):
    origin.pages = {"/project/": page("Home")}
    project = Inspected(tmp_path, origin, SiteUrl=BASE, WriteToRobots=1)
    project.generate(["/project/"])
    (warning,) = project.warnings
    assert warning.endswith(SITEMAP_LINE)
    origin.pages["/robots.txt"] = reply(200, SITEMAP_LINE)
    project.generate(now=NOON + 1)
    assert not project.warnings
    assert not (project.www / "robots.txt").exists()


def test_an_edit_reaches_the_feed_indexnow_and_the_upload(tmp_path):
    (tmp_path / "host/project").mkdir(parents=True)
    with Engines(tmp_path / "host") as engines:
        site = ClockedSite(
            tmp_path, SiteUrl=BASE, AtomFeed=1, Stylesheet=1, UploadUrl="host/project"
        )
        site.configure(PingSearchEngines=1, IndexNowEndpoint=f"{engines.url}/indexnow")
        site.write("/a.html", "The first text")
        site.visit("/project/a.html")
        site.generate()
        site.write("/a.html", "Quite another text, and a longer one")
        site.visit("/project/new", "/other")
        assert site.recheck("/project/a.html", "/other") == {"/project/a.html"}
        site.deliver(after=3600)
    assert not engines.broken_rules
    assert engines.batches() == [["/project/a.html", "/project/new"]]
    key = site.catalog().manifest.indexnow_key
    assert json.loads(engines.requests[-1].body)["keyLocation"] == f"{BASE}/{key}.txt"
    feed = (tmp_path / f"host/project/{NAME}-delta.atom").read_text()
    assert f"<id>{BASE}/{NAME}-delta.atom</id>" in feed
    assert f"<id>{BASE}/a.html</id>" in feed
    assert (tmp_path / f"host/project/{NAME}.css").exists()


def test_doctor_asks_below_the_path(tmp_path, origin):
    project = Inspected(tmp_path, origin, SiteUrl=BASE)
    origin.pages = {"/project/": page("Home"), "/robots.txt": reply(200, SITEMAP_LINE)}
    project.generate(["/project/"])
    assert "the folder that is served at /project/" in say(project, "doctor", "--now", "latest")
    origin.pages |= {
        f"/project/{f.name}": reply(200, f.read_bytes()) for f in project.www.iterdir()
    }
    write(project.www, {"robots.txt": ""})
    done = project.run("doctor", "--now", "latest").stdout
    for text in ("200 for /project/", f"{BASE}/{INDEX} is served", "names the", "has no effect"):
        assert text in " ".join(done.split())
    origin.pages["/robots.txt"] = reply(200, "User-agent: *\nDisallow: /project\n")
    assert "Allow: /project/" in say(project, "doctor", "--now", "latest")


def test_the_report_starts_at_the_path(tmp_path):
    project = Project(tmp_path, SiteUrl=BASE, LinkDepth=3)
    home = html(links("a/b.html", "missing.html", "/other.html"))
    write(project.www, {"index.html": home, "a/b.html": html("B")})
    project.run("emit")
    project.run("report")
    report = next((project.data / "reports").rglob("*.html")).read_text()
    for text in (f"<h1>{HOST}/project</h1>", "top level", "/project/a/", "/project/missing.html"):
        assert text in report
    assert report.count("no such file</span>") == 1


def test_a_farm_gives_each_node_the_files(tmp_path):
    (store := tmp_path / "store").mkdir()
    node = Machine(tmp_path / "node", store, SiteUrl=BASE, WriteToRobots=1)
    merger = Machine(tmp_path / "merger", store, SiteUrl=BASE, Merger=1)
    node.visit("/project/a", "/other")
    done = [machine.command("emit") for machine in (node, merger, node)][-1]
    assert node.paths() == ["/project/a"]
    assert served(node) == served(merger)
    assert SITEMAP_LINE in done.output
    assert not (node.www / "robots.txt").exists()
