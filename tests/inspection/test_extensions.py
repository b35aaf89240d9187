"""Image, video, news and hreflang entries, from pages to published files."""

import json
from datetime import UTC, datetime

import pytest

from emit.core.progress import Progress
from emit.job import Run
from emit.run.refresh import refresh
from emit.tools.validate import validate
from logpipe.settings.load import load_settings, require_data_dir
from logpipe.settings.sources import Options
from tests.support import sitemaps
from tests.support.in_process import run
from tests.support.inspected import Inspected
from tests.support.logs import NOON, SITE
from tests.support.origin import Origin, page, redirect, reply

DAY = 86_400
ALL = "image video news hreflang"


def json_ld(**thing):
    return f'<script type="application/ld+json">{json.dumps(thing)}</script>'


def article(headline, at=NOON - 60):
    date = datetime.fromtimestamp(at, UTC).isoformat()
    fields = {"publisher": {"name": "The Post"}, "inLanguage": "en-GB", "datePublished": date}
    return page(headline, head=json_ld(**{"@type": "NewsArticle"}, headline=headline, **fields))


def versions(name, **hrefs):
    links = (f'<link rel=alternate hreflang={c} href="{href}">' for c, href in hrefs.items())
    return page(name, head="".join(links).replace("x_default", "x-default"))


def published(site, tag, kind="pages"):
    """By path: the text of each such element, or its code and address."""
    found = {}
    for part in sitemaps.parts(site.www, kind):
        for url in sitemaps.parse(part):
            values = [
                (e.text or f"{e.get('hreflang')} {e.get('href')}").replace(SITE, "")
                for e in url.iterfind(".//" + "/".join(f"{{*}}{step}" for step in tag.split("/")))
            ]
            if values:
                found[url[0].text.removeprefix(SITE)] = values
    return found


def assert_valid(site):
    assert [p for file in validate(site.www / sitemaps.INDEX) for p in file.problems] == []
    sitemaps.assert_schema_valid(site.www)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    film = {"name": "Rise & fall", "description": "<b>Dough</b>", "thumbnailUrl": "/t.jpg"}
    pages = {
        "/film": page(
            "Film", head=json_ld(**{"@type": "VideoObject"}, **film, contentUrl="/film.mp4")
        ),
        "/shut-film": page(
            "Shut", head=json_ld(**{"@type": "VideoObject"}, **film, contentUrl="/shut/film.mp4")
        ),
        "/today": article("Today"),
        "/last-week": article("Last week", NOON - 7 * DAY),
        "/next-week": article("Next week", NOON + 7 * DAY),
        "/en": versions(
            "English",
            en="/en",
            de="/deutsch",
            fr="/fr",
            it="/it",
            nl="/en?lang=nl",
            es="https://example.es/",
            x_default="/en",
        ),
        "/en?lang=nl": page("Dutch", canonical="/en"),
        "/deutsch": redirect("/de"),
        "/de": page("German", link='</en>; rel="alternate"; hreflang="en"'),
        "/fr": page("French, which does not link back"),
        "/it": versions("Italian", en="/en")._replace(status=410),
        "/alone": versions("Alone", en="/alone", de="/de"),
    }
    with Origin(pages) as origin:
        sources = ["a.jpg", f"{origin.url}/b.jpg", "//cdn.example.net/c.jpg?w=1&h=2"]
        sources += ["/shut/d.jpg", "/wp-admin/e.jpg"]
        origin.pages["/photos"] = page("".join(f'<img src="{src}">' for src in sources))
        site = Inspected(tmp_path_factory.mktemp("site"), origin, Extensions=ALL)
        (site.www / "robots.txt").write_text("User-agent: *\nDisallow: /shut/\n")
        site.generate(list(origin.pages))
        yield site


def test_the_files_are_valid(site):
    assert_valid(site)


def test_images_are_public_addresses_that_the_rules_allow(site):
    images = ["/a.jpg", "/b.jpg", "https://cdn.example.net/c.jpg?w=1&h=2"]
    assert published(site, "image/loc") == {"/photos": images}


def test_a_video_needs_a_file_that_may_be_fetched(site):
    assert published(site, "video/*") == {
        "/film": ["/t.jpg", "Rise & fall", "<b>Dough</b>", "/film.mp4"]
    }


def test_versions_are_listed_and_mutual_and_include_the_page(site):
    assert published(site, "link") == {
        "/de": ["de /de", "en /en"],
        "/en": ["de /de", "en /en", "es https://example.es/", "x-default /en"],
    }


def test_recent_articles_have_a_part_of_their_own(site):
    assert published(site, "news/title", "news") == {"/today": ["Today"]}
    assert published(site, "news/title") == {}
    (part,) = sitemaps.parts(site.www, "news")
    assert set(sitemaps.parse(part).nsmap) == {None, "news"}
    assert f"{SITE}/{part.name}" in sitemaps.index_locs(site.www)


def test_explain_gives_the_counts(site):
    said = run(site.config, "explain", "/photos").stdout
    assert "image 3, video 0, news 0, hreflang 0" in said


def test_a_refresh_keeps_the_news_current(tmp_path):
    with Origin({"/a": article("First"), "/b": page("To come")}) as origin:
        site = Inspected(tmp_path, origin, Extensions="news")
        site.generate(["/a", "/b"])
        settings = load_settings(Options(config=site.config))

        def news_at(now):
            run = Run(settings, require_data_dir(settings), Progress(), now)
            assert not refresh(run, settings.sites[0], ["/b"]).needs_generation
            return site.paths("news")

        origin.pages["/b"] = article("Second", NOON + DAY)
        assert news_at(NOON + DAY) == ["/a", "/b"]
        assert news_at(NOON + 2 * DAY) == ["/b"]
        assert news_at(NOON + 4 * DAY) == []
        assert not any("-news-" in loc for loc in sitemaps.index_locs(site.www))


def test_static_articles_fill_parts_of_a_thousand(tmp_path):
    with Origin() as origin:
        site = Inspected(tmp_path, origin, Extensions="news", Origin="", wwwhost=tmp_path / "www")
    for number in range(1001):
        (site.www / f"{number}.html").write_bytes(article(f"Story {number}").body)
    site.generate([f"/{number}.html" for number in range(1001)])
    assert [len(sitemaps.parse(part)) for part in sitemaps.parts(site.www, "news")] == [1000, 1]


def test_extensions_come_and_go_with_the_setting_and_fit_a_small_part(tmp_path):
    gallery = "".join(f'<img src="/photo-{number}.jpg">' for number in range(200))
    with Origin({"/": page("Home"), "/gallery": page(gallery, etag='"1"')}) as origin:
        site = Inspected(tmp_path, origin)
        site.generate(["/", "/gallery"])
        site.generate(Extensions=ALL, MaxSitemapMB=0.004)
        assert 20 < len(published(site, "image/loc")["/gallery"]) < 200
        assert all(part.stat().st_size <= 0.004 * 2**20 for part in sitemaps.parts(site.www))
        assert_valid(site)
        site.generate(Extensions="video")
        assert all(len(sitemaps.parse(part).nsmap) == 1 for part in sitemaps.parts(site.www))
        origin.pages["/gallery"] = reply(404)
        site.generate(Extensions=ALL)
        assert site.paths("404") == ["/gallery"]
        assert published(site, "image/loc", "404") == {}


def test_on_iis_a_version_is_named_in_the_case_that_is_listed(tmp_path):
    pages = {"/En": versions("English", de="/DE"), "/De": versions("German", en="/en")}
    with Origin(pages) as origin:
        site = Inspected(tmp_path, origin, Extensions="hreflang")
        fields = "#Fields: date time cs-method cs-uri-stem cs-uri-query cs-username sc-status"
        moment = datetime.fromtimestamp(NOON, UTC).strftime("%Y-%m-%d %H:%M:%S")
        visits = [f"{moment} GET {url} - - 200" for url in pages]
        site.generate(["#Software: Microsoft Internet Information Services 10.0", fields, *visits])
    assert published(site, "link") == {url: ["de /De", "en /En"] for url in pages}


def test_long_records_are_sorted_in_pieces_and_each_is_read_again_once(tmp_path, monkeypatch):
    monkeypatch.setattr("emit.store.inspections._MAX_SORTED_DETAIL_BYTES", 50)
    pages = {f"/{n}": page(f"<img src=/{n}.jpg>Photo {n}") for n in range(7)}
    with Origin(pages) as origin:
        site = Inspected(tmp_path, origin, Extensions="image")
        site.generate([f"/{n}" for n in range(7) for _ in range(n + 1)])
        site.generate(Extensions="image video")
        assert sorted(origin.asked()) == sorted(pages)
    assert published(site, "image/loc") == {url: [f"{url}.jpg"] for url in pages}
