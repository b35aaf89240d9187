"""What is read from a page for the extensions, and that any page gives valid XML."""

import html
import json
import random

import pytest
from lxml import etree

from emit.inspect.addresses import Addresses
from emit.inspect.locate import Locator
from emit.inspect.parse.content import ParseOptions
from emit.inspect.parse.extras import News, Video, load_extras
from emit.inspect.parse.page import read_html
from emit.publish.formats import xml
from emit.publish.formats.extensions import with_extensions
from logpipe.rules.site import SiteRules
from logpipe.settings.hosts import Hosts
from logpipe.settings.load import load_settings
from logpipe.settings.sources import Options
from tests.support import sitemaps
from tests.support.logs import SITE
from tests.support.project import Project

ALL = ("image", "video", "news", "hreflang")
HASH = "9f86d081884c7d659a2feaa0c55ad015"
FILM = {"@type": "VideoObject", "name": "N", "description": "D", "thumbnailUrl": ["/t.jpg"]}
STORY = {"@type": "NewsArticle", "headline": "H", "datePublished": "2025-01-31T12:00:00+02:00"}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("extras"), Extensions=" ".join(ALL))
    settings = load_settings(Options(config=project.config))
    (site,) = settings.sites
    addresses = Addresses(SiteRules(site), Locator(site, Hosts(settings)), "/dir/page")

    def read(text):
        page = read_html(text.encode(errors="replace"), "/dir/page", "utf-8", ParseOptions(ALL))
        return load_extras(addresses.extras(page, ()).stored() or "{}")

    return read


def json_ld(thing):
    text = json.dumps(thing).replace("</", "<\\/")
    return f'<script type="application/ld+json">{text}</script>'


def meta(**named):
    return "".join(
        f'<meta property="{name.replace("__", ":")}" content="{html.escape(text)}">'
        for name, text in named.items()
    )


@pytest.mark.parametrize(
    ("text", "images"),
    [
        ('<img src="a b.jpg"><img src="/dir/a%20b.jpg#x">', ["/dir/a%20b.jpg"]),
        ('<base href="//cdn.example.net/x/"><img src=a.jpg>', ["https://cdn.example.net/x/a.jpg"]),
        ('<img src="/wait.gif" data-src="/a.jpg">', ["/a.jpg"]),
        (
            '<img src="data:image/gif;base64,R0" srcset="/s.jpg 9w, /w_1,h_2/l.jpg 80w">',
            ["/w_1,h_2/l.jpg"],
        ),
        ('<picture><source srcset="/a.webp, /b.webp 2x"><img></picture>', ["/b.webp"]),
        (meta(og__image="/a.jpg"), ["/a.jpg"]),
        (
            "<nav><img src=/n.jpg></nav><img src=/a.jpg><footer><img src=/f.jpg></footer>",
            ["/a.jpg"],
        ),
        ("<img src=/t.gif width=1><img src=/i.png width=32 height=32><img src=/icons/a.png>", []),
        (
            "<img class='x emoji' src=/a.png><img src=/pixel.gif><img src=/pixel-8.jpg>",
            ["/pixel-8.jpg"],
        ),
        (f"<img src=/media/{HASH}.jpg><img src=/a@2x.png>", [f"/media/{HASH}.jpg", "/a@2x.png"]),
        ("<img src='/a.jpg?w=2&amp;sid=7&amp;h=1'>", ["/a.jpg?w=2&h=1"]),
        ("<img src=http://localhost:8080/a.jpg>", ["/a.jpg"]),
    ],
)
def test_images(read, text, images):
    assert list(read(text).images) == images


@pytest.mark.parametrize(
    "address",
    [
        "https://user:word@cdn.example.net/a.jpg",
        "https://cdn.example.net/a.jpg?X-Amz-Signature=1",
        "/a.jpg?token=1",
        "/resize?url=%2Fa.jpg%3Ftoken%3D1",
        f"/private/{HASH}.jpg",
        f"/{HASH}/a.jpg",
        "/people/ann@example.com.jpg",
        "http://10.0.0.5/a.jpg",
        "http://files.internal/a.jpg",
        "http://backend/a.jpg",
        "ftp://cdn.example.net/a.jpg",
        "javascript:alert(1)",
    ],
)
def test_a_private_address_is_published_nowhere(read, address):
    # A version on the site itself is published only if it is listed.
    elsewhere = f"https://example.de{address}" if address.startswith("/") else address
    link = f'<link rel=alternate hreflang=de href="{elsewhere}">'
    extras = read(f'{link}{json_ld(FILM | {"contentUrl": address})}<img src="{address}">')
    assert not any(extras)


def test_videos_come_from_three_places_and_only_once(read):
    described = FILM | {"embedUrl": "/play/1", "contentUrl": "/a.mp4", "duration": "PT1H2M3S"}
    head = meta(og__title="T" * 200, og__description="About", og__image="/o.jpg", og__video="/p")
    body = "<video poster=/a.jpg src=/a.mp4></video>"
    body += "<video poster=/b.jpg title=B><source src=/b.webm></video><video src=/c.mp4></video>"
    assert read(head + json_ld({"@graph": [{"video": described}]}) + body).videos == (
        Video("/t.jpg", "N", "D", "/a.mp4", "/play/1", 3723),
        Video("/b.jpg", "B", "About", "/b.webm", ""),
    )
    assert read(head).videos == (Video("/o.jpg", "T" * 99 + "…", "About", "", "/p"),)


@pytest.mark.parametrize(
    "fields", [{}, {"embedUrl": "page"}, {"contentUrl": "/a.mp4", "description": " "}]
)
def test_a_video_that_lacks_a_required_field_is_left_out(read, fields):
    assert read(json_ld(FILM | fields)).videos == ()


def test_news(read):
    story = STORY | {"@type": ["OpinionNewsArticle"], "publisher": {"@id": "#us"}}
    graph = {"@graph": [story, {"@id": "#us", "name": "Q &amp; A"}]}
    assert read(f"<html lang=zh-Hant>{json_ld(graph)}").news == News(
        1738317600, "2025-01-31T10:00:00+00:00", "Q & A", "zh-tw", "H"
    )
    head = "<html lang=de-AT>" + meta(og__site_name="Post")
    zoneless = STORY | {"datePublished": "2025-01-31T12:00"}
    assert read(head + json_ld(zoneless)).news[1:] == ("2025-01-31", "Post", "de", "H")
    for other in ([STORY, STORY | {"headline": "I"}], {"itemListElement": [STORY]}):
        assert read(head + json_ld(other)).news is None
    assert read(json_ld(STORY)).news is None


def test_only_valid_codes_in_the_head_count(read):
    codes = ("de", "DE", "en_US", "english", "en-UK", "jp", "uk-UA", "zh-Hant-TW", "x-default")
    links = "".join(f"<link rel=alternate hreflang={code} href=/{code}>" for code in codes)
    found = read(f"{links}<p><link rel=alternate hreflang=fr href=/fr>").alternates
    assert [code for code, _ in found] == ["de", "uk-UA", "zh-Hant-TW", "x-default"]


def test_what_is_stored_is_bounded(read):
    assert len(read("".join(f"<img src=/{n}.jpg>" for n in range(1200))).images) == 1000
    films = [FILM | {"description": "🎬" * 3000, "contentUrl": f"/{n}.mp4"} for n in range(100)]
    extras = read(json_ld(films) + "".join(f"<img src=/{'a' * 900}/{n}.jpg>" for n in range(900)))
    assert extras.videos
    assert extras.images
    assert len(extras.stored()) <= 300_000
    assert not any(read(f'<script type="application/ld+json">{"[" * 100_000}</script>'))


def test_any_page_gives_valid_xml_on_one_line(read):
    rng = random.Random(1)
    bits = [*"<>&'\"%#?/\\[]{}|^`@:;= \t\r\n\0\x0b\x1f\x7f\x85é語🎬\u2028\ud800\udc80\ufffe\uffff"]
    bits += ["]]>", "&#1;", "&#xD800;", "</url>", "<image:", "%zz", "http://", "word", "a" * 90]

    def text():
        return "".join(rng.choices(bits, k=rng.randrange(6)))

    def address():
        return rng.choice(["/", "/a?", "//cdn.example.net/", "https://a.b", ""]) + text()

    def value(usual):
        odd = [None, 7, [], {}, [[usual]], {"@id": [], "name": {}}, {"url": usual}, text()]
        return rng.choice(odd) if rng.random() < 0.1 else usual

    entries = []
    for _ in range(500):
        film = {"name": text(), "description": text(), "duration": f"PT{rng.randrange(600)}M"}
        film |= {key: address() for key in ("thumbnailUrl", "contentUrl", "embedUrl")}
        story = STORY | {"headline": text(), "publisher": text(), "inLanguage": "en"}
        things = [{key: value(v) for key, v in thing.items()} for thing in (FILM | film, story)]
        first, second, third = (html.escape(address()) for _ in range(3))
        extras = read(
            meta(og__title=text(), description=text(), og__video=address(), og__image=address())
            + f'<link rel=alternate hreflang="{rng.choice(["de", text()])}" href="{first}">'
            + json_ld(things)
            + f'<img srcset="{second}"><video poster="{third}" src="{first}"></video>{text()}'
        )
        entry = f"<url><loc>{SITE}/</loc></url>\n".encode()
        entries.append(with_extensions(entry, extras, SITE, 1 << 20))
    assert all(len(entry.decode().splitlines()) == 1 for entry in entries)
    for tag in (b"<image:image>", b"<video:video>", b"<news:news>", b"<xhtml:link"):
        assert sum(tag in entry for entry in entries) > 50
    part = etree.fromstring(xml.part(entries, ALL, debug=False, compress=False))
    sitemaps.schema("urlset-all.xsd").assertValid(part)
