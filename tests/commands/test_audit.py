"""`audit`: every kind of finding, none for an accurate sitemap, and nothing touched."""

import csv
import gzip
import io
import re
from xml.sax.saxutils import escape

import pytest

from emit.tools.audit.faults import Fault
from tests.support.in_process import traffic_sitemap
from tests.support.logs import DAY, NOON, SITE, iso, line, tagged, write_log
from tests.support.needs import CHECKOUT
from tests.support.origin import Origin, page, redirect, reply
from tests.support.project import Project

XMLNS = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
TEAS = ["assam", "ceylon", "oolong", "sencha", "matcha", "keemun"]


def urlset(*entries, site=SITE):
    """An entry is a path or a URL, or one with its lastmod."""
    urls = ""
    for entry in entries:
        loc, lastmod = (entry, "") if isinstance(entry, str) else entry
        loc = escape(site + loc if loc.startswith("/") else loc)
        urls += f"<url><loc>{loc}</loc>{lastmod and f'<lastmod>{lastmod}</lastmod>'}</url>"
    return f"<urlset {XMLNS}>{urls}</urlset>"


def index(*urls):
    parts = "".join(f"<sitemap><loc>{url}</loc></sitemap>" for url in urls)
    return f"<sitemapindex {XMLNS}>{parts}</sitemapindex>"


def article(name, **more):
    return page(f"<h1>On {name}</h1><p>All that there is to say of {name}, at length.</p>", **more)


def declaring(name, at):
    return article(name, head=f'<meta property="article:modified_time" content="{iso(at)}">')


def findings(done) -> dict[tuple[str, str], str]:
    """The details by kind and URL, from the CSV."""
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert done.stdout.startswith("kind,url,detail,remedy,visits\n"), done.stderr
    assert done.returncode == (1 if rows else 0)
    assert all(row["remedy"] and row["detail"] for row in rows)
    found = {(row["kind"], row["url"].removeprefix(SITE)): row["detail"] for row in rows}
    assert len(found) == len(rows)
    return found


@pytest.fixture
def audit(tmp_path):
    """Audit a sitemap's text with no config file."""

    def run(sitemap, lines=(), *options, origin=None, as_csv=True):
        (file := tmp_path / "sitemap.xml").write_text(sitemap, "utf-8")
        logs = [write_log(tmp_path / "access.log", lines)] if lines else []
        options += ("--origin", origin.url) if origin else ()
        options += ("--set=InspectionsPerSecond=0", "--set=DiskMinFreeMB=0", *["--csv"] * as_csv)
        return traffic_sitemap("audit", file, *logs, "--now", iso(NOON + 600), *options)

    return run


def test_the_origin_shows_every_kind_of_bad_entry(audit):
    pages = {
        **{f"/{name}": article(name) for name in ("good", "new", "unlisted", "twice", "odd")},
        "/robots.txt": reply(200, "User-agent: *\nDisallow: /inner/\n"),
        "/removed": reply(410),
        "/old": redirect("/new"),
        "/hidden": article("hiding", head='<meta name="robots" content="noindex">'),
        "/secretive": article("secrets", x_robots_tag="noindex"),
        "/print": article("good", canonical="/good"),
        "/staff": reply(403),
        "/club": redirect("/login?next=/club", 302),
        "/soon": article("tomorrow"),
        "/dated": declaring("dates", NOON - 30 * DAY),
        "/revived": article("revivals"),
    }
    sitemap = urlset(
        *("/good", "/gone", "/removed", "/old", "/hidden", "/secretive", "/print", "/staff"),
        *("/club", "/inner/plan", "/twice", "/tw%69ce", "/revived", "/good?utm_source=map"),
        *("https://shop.example.net/", "http://www.example.com/good"),
        *(("/odd", "2025-02-30"), ("/soon", "2031-01-01"), ("/dated", "2025-03-09")),
    )
    lines = [*map(line, ["/good", "/new", "/unlisted", "/hidden"]), line("/revived", 404)]
    with Origin(pages) as origin:
        done = audit(sitemap, lines, "--site", SITE, origin=origin)
    assert findings(done) == {
        ("dead", "/gone"): "answers 404",
        ("dead", "/removed"): "answers 410",
        ("redirected", "/old"): f"answers 301, to {SITE}/new",
        ("noindex", "/hidden"): "says noindex",
        ("noindex", "/secretive"): "says noindex",
        ("non-canonical", "/print"): f"its canonical is {SITE}/good",
        ("non-canonical", "/good?utm_source=map"): f"another spelling of {SITE}/good",
        ("blocked", "/staff"): "answers 403",
        ("blocked", "/club"): "a login wall",
        ("blocked", "/inner/plan"): f"disallowed by {SITE}/robots.txt:2: Disallow: /inner/",
        ("other-host", "https://shop.example.net/"): f"not on {SITE}",
        ("other-host", "http://www.example.com/good"): f"the site is at {SITE}",
        ("duplicate", "/tw%69ce"): "listed 2 times",
        ("lastmod-invalid", "/odd"): "lastmod is 2025-02-30",
        ("lastmod-future", "/soon"): "lastmod is 2031-01-01T00:00:00+00:00",
        ("lastmod-contradicted", "/dated"): (
            f"lastmod is 2025-03-09T00:00:00+00:00, but the page says {iso(NOON - 30 * DAY)}"
        ),
        ("missing", "/unlisted"): "visits: 1 by people, 0 by crawlers",
    }
    assert ", 0 unchecked" in done.stderr
    assert "/inner/plan" not in origin.asked()


@pytest.mark.parametrize("flaw", ["", "&"], ids=["well-formed", "not well-formed"])
def test_a_url_without_its_scheme_or_host_is_a_finding_and_its_page_is_not_missing(audit, flaw):
    odd = ["/rel", "www.example.com/x", "//www.example.com/y", "page.html", "/whole"]
    entries = "".join(f"<url><loc>{loc}</loc></url>" for loc in [f"{SITE}/whole", *odd])
    lines = list(map(line, ["/rel", "/x", "/y", "/page.html", "/whole"]))
    done = audit(f"<urlset {XMLNS}>{flaw}{entries}</urlset>", lines)
    assert set(findings(done)) == {("not-absolute", loc) for loc in odd}
    assert f"not-absolute,{SITE}" not in done.stdout


def test_a_list_and_an_index_need_whole_urls_but_an_atom_feed_does_not(audit, tmp_path):
    assert set(findings(audit(f"{SITE}/a\n/b\n"))) == {("not-absolute", "/b")}
    (tmp_path / "part.xml").write_text(urlset("/a"))
    found = findings(audit(index("part.xml"), (), "--site", SITE))
    assert found == {("not-absolute", "part.xml"): "a part of the index"}
    assert not findings(audit(f'<feed xml:base="{SITE}/"><entry><link href="a"/></entry></feed>'))


def test_audit_and_validate_refuse_the_same_lastmods(audit, tmp_path):
    valid = ["2025-03-04", "2025-03-05T12:00:00+00:00", "2025-03-06T12:00:00.5Z"]
    invalid = ["2025-03-10T12:00+00:00", "2025-03-01T10:00:00", "2025-03-01T10:00:00+15:00"]
    invalid += ["2025", "2025-03", "2025-02-30", "Sat, 01 Mar 2025 10:00:00 GMT"]
    sitemap = urlset(*((f"/{n}", date) for n, date in enumerate(invalid + valid)))
    assert findings(audit(sitemap)) == {
        ("lastmod-invalid", f"/{n}"): f"lastmod is {date}" for n, date in enumerate(invalid)
    }
    (tmp_path / "dates.xml").write_text(sitemap)
    done = traffic_sitemap("validate", tmp_path / "dates.xml")
    assert re.findall("<lastmod> is '(.*?)'", done.stdout + done.stderr) == invalid


def test_a_soft_404_is_dead(audit):
    with Origin({"/": article("home")}, fallback=page("<p>Nothing here, sorry.</p>")) as origin:
        assert set(findings(audit(urlset("/", "/gone"), origin=origin))) == {("dead", "/gone")}


def test_an_error_message_or_a_blank_page_under_200_is_empty(audit):
    pages = {f"/{tea}": article(tea) for tea in TEAS}
    pages |= {"/error": page("<h1>500 Internal Server Error</h1><p>Oops.</p>"), "/blank": page("")}
    with Origin(pages) as origin:
        found = findings(audit(urlset(*pages), origin=origin))
    assert set(found) == {("empty", "/error"), ("empty", "/blank")}


def test_letter_case_tells_urls_apart_except_on_iis(audit):
    sitemap = urlset("/about", "/old", "/team", "/TEAM")
    answers = {"/About": 200, "/OLD": 404, "/team": 200, "/Extra": 200}
    iis = ["#Software: Microsoft IIS", "#Fields: date time cs-uri-stem sc-status"]
    iis += [f"2025-03-10 12:00:00 {path} {status}" for path, status in answers.items()]
    done = audit(sitemap, iis)
    assert set(findings(done)) == {("dead", "/old"), ("duplicate", "/TEAM"), ("missing", "/Extra")}
    assert ", 0 unchecked" in done.stderr
    done = audit(sitemap, [line(path, status) for path, status in answers.items()])
    assert set(findings(done)) == {("missing", "/About"), ("missing", "/Extra")}
    assert ", 3 unchecked" in done.stderr


def test_an_accurate_sitemap_has_no_findings_however_it_spells_its_urls(audit):
    paths = ["/", "/caf%C3%A9", "/a,b", "/list?tea=1&cup=2", "/api/"]
    dates = {f"/{tea}": NOON - (9 + number) * DAY for number, tea in enumerate(TEAS)}
    deployed = {path: declaring(path[1:], at) for path, at in dates.items()}
    pages = {path: article(f"page {path}") for path in paths} | deployed
    pages[paths[3]] = pages["/list?cup=2&tea=1"] = article("lists", canonical=paths[3])
    sitemap = urlset(
        *(
            "HTTPS://WWW.example.com:443",
            "/café",
            "/a,b",
            "/list?tea=1&cup=2",
            ("/api/", "2025-01-01"),
        ),
        *((path, iso(at)) for path, at in dates.items()),
    )
    visited = ["/index.html", "/caf%c3%a9?utm_source=x", "/a%2Cb", "/list?cup=2&tea=1", "/cart/"]
    with Origin(pages | {"/index.html": pages["/"], "/a%2Cb": pages["/a,b"]}) as origin:
        done = audit(sitemap, list(map(line, visited)), origin=origin)
    assert findings(done) == {}
    assert "11 entries in 1 file, 0 findings, 0 unchecked" in done.stderr


def test_without_origin_the_log_judges_and_the_rest_is_unchecked(audit):
    lines = [
        *(tagged(path) for path in ("/ok", "/moved", "/secure", "/unlisted", "/docs/", "/cart/")),
        *(tagged("/gone", 404), tagged("/staff", 403), tagged("/hidden", robots="noindex")),
        *(tagged("/moved", 301, at=NOON + 60), tagged("/secure", 301), tagged("/broken", 500)),
    ]
    listed = ["/ok", "/moved", "/secure", "/gone", "/staff", "/hidden", "/broken", "/docs"]
    done = audit(urlset(*listed), lines)
    assert set(findings(done)) == {
        *(("dead", "/gone"), ("redirected", "/moved"), ("blocked", "/staff")),
        *(("noindex", "/hidden"), ("missing", "/unlisted")),
    }
    assert "5 findings, 2 unchecked" in done.stderr


@pytest.mark.parametrize(
    ("trouble", "said"),
    [("down", "origin is down"), ("busy", "origin answers 503"), ("slow", "MaxInspectionSec=0")],
)
def test_what_the_origin_did_not_answer_is_unchecked(audit, trouble, said):
    with Origin({"/robots.txt": reply(404)}, fallback=reply(503)) as origin:
        if trouble == "down":
            origin.stop()
        budget = f"--set=MaxInspectionSec={0 if trouble == 'slow' else 600}"
        done = audit(urlset("/a", "/b"), [line("/a"), line("/c")], budget, origin=origin)
    assert findings(done) == {}
    assert "0 findings, 2 unchecked" in done.stderr
    assert said in done.stderr
    assert "1 visited URL outside the sitemap could not be confirmed" in done.stderr


def test_one_time_on_nearly_all_entries_is_doubtful(audit):
    dated = [(f"/{number}", iso(NOON + number)) for number in range(19)]
    found = findings(audit(urlset(*dated, ("/own", "2024-05-05"))))
    assert set(found) == {("lastmod-shared", path) for path, _ in dated}
    assert findings(audit(urlset(*((f"/{n}", iso(NOON - n * DAY)) for n in range(20))))) == {}


def everything_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def test_our_own_sitemap_has_no_findings_and_nothing_is_touched(tmp_path):
    pages = {f"/{tea}": article(tea, last_modified="Sat, 01 Mar 2025 10:00:00 GMT") for tea in TEAS}
    with Origin(pages | {"/new": article("news"), "/old": article("age")}) as origin:
        project = Project(tmp_path, Origin=origin.url, InspectionsPerSecond=0)
        project.build(map(line, [*pages, "/old"]))
        del origin.pages["/old"]
        project.build([line("/new", at=NOON + 60), line("/old", 404, at=NOON + 60)])
        assert (project.paths("delta"), project.paths("404")) == (["/new"], ["/old"])
        before, own = everything_in(tmp_path), project.www / "trafficbasedsspsitemap.xml"
        done = project.run("audit", own, "--csv", "--now", "latest")
        assert findings(done) == {}
        assert ", 0 unchecked" in done.stderr

        # A generation would sit this out, and these pages are not due.
        origin.pages = {}
        done = project.run("audit", own, "--csv", "--now", "latest", exit_code=1)
        assert set(findings(done)) == {("dead", path) for path in [*pages, "/new"]}
        origin.stop()
        assert ", 7 unchecked" in project.run("audit", own, "--now", "latest").stdout
    assert everything_in(tmp_path) == before


def test_the_catalog_contradicts_a_lastmod_by_an_edit_or_by_stillness(tmp_path):
    with Origin({f"/{tea}": article(tea) for tea in TEAS}) as origin:
        project = Project(tmp_path, Origin=origin.url, InspectionsPerSecond=0)
        project.build(map(line, origin.pages))
        for tea in ("assam", "oolong"):
            text = f"<h1>On {tea}</h1><p>All that there is to say of {tea}, at length.</p>"
            origin.pages[f"/{tea}"] = page(f"{text}<p>This year's {tea} harvest was late.</p>")
        old, recent = iso(NOON - 20 * DAY), iso(NOON + 5 * DAY)
        dated = zip(origin.pages, [old, recent, recent, old, "", ""], strict=True)
        (file := tmp_path / "other.xml").write_text(urlset(*dated))
        done = project.run("audit", file, "--csv", "--now", iso(NOON + 9 * DAY), exit_code=1)
    kind = "lastmod-contradicted"
    assert findings(done) == {
        (kind, "/assam"): f"lastmod is {old}, but the page was edited after {iso(NOON)}",
        (kind, "/ceylon"): f"lastmod is {recent}, but the page has not changed since {iso(NOON)}",
    }


def test_an_index_at_a_url_names_its_site_and_a_failed_part_hides_no_page(tmp_path):
    with Origin() as server:
        site = server.url
        parts = {
            "/posts.xml.gz": gzip.compress(urlset("/a", site=site).encode()),
            "/pages.txt": f"{site}/b\n{site}/a\n",
            "/news.xml": urlset("/b", site=site),
            "/feed": f"<rss><channel><item><link>{site}/c</link></item></channel></rss>",
        }
        parts["/index.xml"] = index(*(site + name for name in parts))
        server.pages = {name: reply(200, body) for name, body in parts.items()}
        log = write_log(tmp_path / "log", map(line, ["/a", "/b", "/c", "/d"]))
        command = ("audit", f"{site}/index.xml", log, "--csv", "--now", "latest")
        twice = ("duplicate", f"{site}/a")
        assert set(findings(traffic_sitemap(*command))) == {twice, ("missing", f"{site}/d")}
        del server.pages["/feed"]
        found = findings(traffic_sitemap(*command))
        assert set(found) == {twice, ("unreadable-part", f"{site}/index.xml")}
    assert set(server.asked()) == set(parts)  # Pages come only from an Origin.


def test_people_get_counts_and_the_most_visited_examples(audit):
    lines = [line(f"/page-{n}") for n in range(1, 8) for _ in range(n)]
    done = audit(urlset("/"), lines, as_csv=False)
    assert "7  missing." in done.stdout
    assert re.findall(r"/page-(\d)", done.stdout) == list("76543")
    assert "and 2 more" in done.stdout


def test_no_cell_starts_a_formula_and_no_password_is_shown(audit):
    entries = ["/a;=1+1?utm_source=x", "https://me:hunter2@x.example/\t;@SUM(1)", ("/", "x;-2")]
    done = audit(urlset(*entries), (), "--site", SITE)
    assert len(findings(done)) == 3
    assert not re.search(r'(?m)(^|[,;\t])"?[=+@-]', done.stdout)
    assert "hunter2" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("sitemap", "options", "code", "said"),
    [
        (urlset("/", "https://other.example/"), (), 2, "several sites"),
        ("/only/a/path\n", (), 2, "name no site"),
        (urlset("/"), ("--site", "https://other.example"), 2, "none of its URLs is on"),
        (urlset("/"), ("no-such.log",), 2, "no-such.log"),
        (urlset(), ("--site", SITE), 1, "names no URL"),
        ("<html>Log in</html>", (), 1, "an HTML page"),
    ],
)
def test_bad_input_gets_a_message_and_no_csv(audit, sitemap, options, code, said):
    done = audit(sitemap, (), *options)
    assert (done.returncode, done.stdout) == (code, "")
    assert said in done.stderr


@pytest.mark.parametrize("place", ["no-such.xml", "ftp://127.0.0.1/sitemap.xml"])
def test_a_sitemap_that_is_no_file_or_http_url_is_bad_usage(place):
    assert traffic_sitemap("audit", place).returncode == 2


def test_the_docs_name_every_kind():
    text = (CHECKOUT / "docs" / "fix" / "audit.md").read_text("utf-8")
    assert [kind for kind in Fault if f"| `{kind}` |" not in text] == []
