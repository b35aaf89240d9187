"""ParseOptions a page: what it declares is found, however it is written, and nothing ends a run."""

import codecs
from encodings.aliases import aliases

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emit.core.dates import parse_date
from emit.inspect.parse.content import ParseOptions
from emit.inspect.parse.page import MAX_PAGE_BYTES, read_html

CANONICAL = '<link rel="canonical" href="/café">'
WRITTEN_AT = 1_735_787_045  # 2025-01-02 03:04:05 UTC
LOGIN_FORM = '<form>Name <input name="user"> Secret <input type="PASSWORD"></form>'
SCRAPS = (
    *("<html>", "</html>", "<head>", "</head>", "<body>", "<main>", "</main>", "<title>", "<nav>"),
    *("<svg>", "<table>", "<template>", "<frameset>", "<select>", "<!--", "<script type>", "<"),
    *("<link rel>", "<link rel=canonical href>", "<base href>", "<meta name content>", "<img src>"),
    *(
        "<div class id>",
        "<aside role=main>",
        "<html role=main>",
        "<meta charset=utf-16>",
        "&#xD800;",
    ),
    *("<meta itemprop=dateModified content=0001-01-01>", "<input type=password>", "\0", "12:30"),
)


def read(html):
    return read_html(html.encode(), "/a")


@pytest.mark.parametrize(
    "html",
    [
        CANONICAL,
        "<LINK HREF=/caf&eacute; REL='alternate Canonical'>",
        f'<head><noscript><img src="/pixel.gif"></noscript>{CANONICAL}</head>',
        f"<head></head>{CANONICAL}<body><div><table><b></div></i><p",
    ],
)
def test_the_canonical_is_found_in_any_head(html):
    assert read(html).canonicals == ("/café",)


@pytest.mark.parametrize("html", ["<p>A comment: {}", "<!-- {} -->", "<script>'{}'</script>"])
def test_a_canonical_in_the_body_a_comment_or_a_script_is_none(html):
    assert read(html.format(CANONICAL)).canonicals == ()


@pytest.mark.parametrize(
    ("html", "noindex"),
    [
        ('<meta name="ROBOTS" content="NoIndex, follow">', True),
        ("<p>Text<meta name=googlebot content=none>", True),
        ('<meta name="robots" content="max-image-preview:none">', False),
        ('<meta name="description" content="noindex">', False),
    ],
)
def test_noindex_is_what_a_robots_tag_says(html, noindex):
    assert read(html).noindex is noindex


def test_only_an_instant_refresh_that_browsers_obey_is_a_redirect():
    refresh = '<meta http-equiv="Refresh" content="{}">'.format
    assert read(refresh("0; URL=/b")).refreshes_to
    assert not read(refresh("300; url=/b")).refreshes_to
    assert not read(f"<head><noscript>{refresh('0; url=/no-script')}</noscript>").refreshes_to


def test_a_login_form_is_a_wall_only_where_there_is_little_else():
    assert read(f"<title>Club</title>{' ' * 500}{LOGIN_FORM}").is_login_wall
    assert read(f"<title>Sign in</title>{'Our terms. ' * 50}{LOGIN_FORM}").is_login_wall
    assert not read(f"<title>Tea</title>{'On tea. ' * 50}{LOGIN_FORM}").is_login_wall
    assert not read(f"<title>Tea</title>On tea.<aside>{LOGIN_FORM}</aside>").is_login_wall


@pytest.mark.parametrize(
    ("body", "is_wall"),
    [
        ('<p>For the board only.</p><a href="/login?next=/terms/">Continue</a>', True),
        ('<p>Please <a href="/account/sign-in">sign in</a> to read this.</p>', True),
        ('<p>Nur für Mitglieder. <a href="/auth?return_to=%2Fa">Anmelden</a></p>', True),
        ('<p>Rain today.</p><p><a href="/login?next=/a">Log in</a> to leave a comment.</p>', False),
        ('<img src="/a.jpg"><p>Dawn.</p><a href="/login?next=/a">Log in</a>', False),
        (f'<p>{"On tea. " * 50}</p><a href="/login?next=/a">Log in</a>', False),
        ('<p>By <a href="/author/ann">Ann</a>.</p>', False),
        ("<p>We open at nine.</p>", False),
    ],
)
def test_a_sentence_with_a_link_to_log_in_is_a_wall_but_a_menu_is_not(body, is_wall):
    html = f'<title>A</title><div><a href="/login?next=/a">Log in</a></div><h1>Terms</h1>{body}'
    assert (
        read_html(html.encode(), "/a", "utf-8", ParseOptions(is_served=True)).is_login_wall
        is is_wall
    )


@pytest.mark.parametrize(
    "html",
    [
        '<meta property="article:modified_time" content="2025-01-02T04:04:05+01:00">',
        '<meta http-equiv="Last-Modified" content="Thu, 02 Jan 2025 03:04:05 GMT">',
        '<p><time itemprop="dateModified" datetime="2025-01-02T03:04:05Z">January</time>',
        '<meta name="dcterms.modified" content="soon">'
        '<script type="application/ld+json">{"dateModified": "2025-01-02T03:04:05Z"}</script>',
    ],
)
def test_the_declared_date_is_read(html):
    assert read(html).declared_at == WRITTEN_AT


@pytest.mark.parametrize("text", ["", "soon", "0000-00-00", "2025-02-30", "1 Jan 99999999999 0:0"])
def test_what_is_no_date_gives_none(text):
    assert parse_date(text) is None


@pytest.mark.parametrize(
    ("mark", "meta", "encoding", "header"),
    [
        (b"", "", "utf-8", None),
        (b"", "", "utf-8", "no-such-charset"),
        (b"", "", "utf-8", "base64"),
        (b"", "", "cp1252", "ISO-8859-1"),
        (b"", '<meta charset="windows-1252">', "cp1252", None),
        (b"", '<meta charset="windows-1252">', "utf-8", "UTF-8"),
        (codecs.BOM_UTF8, "", "utf-8", "UTF-8"),
        (codecs.BOM_UTF8, "", "utf-8", "ISO-8859-1"),
        (codecs.BOM_UTF16_LE, "", "utf-16-le", "UTF-8"),
    ],
)
def test_a_page_reads_the_same_in_any_encoding(mark, meta, encoding, header):
    html = f"{meta}{CANONICAL}<p>Thé"
    assert read_html(mark + html.encode(encoding), "/a", header) == read(f"{CANONICAL}<p>Thé")


def test_under_a_wrong_charset_noindex_still_counts():
    data = '<title>Thé</title><meta name="robots" content="noindex">'.encode("cp1252")
    assert read_html(data, "/a", "utf-8").noindex


def test_a_page_of_tags_that_never_close_is_read_as_far_as_is_sensible():
    endless = "<ul><li>" * (MAX_PAGE_BYTES // 8)
    assert read(CANONICAL + endless).canonicals == ("/café",)


def test_a_long_page_is_read_to_its_end():
    rows = "<li><a href=/b>Tea</a><br><img src=/b.png><svg><path d=M0 /></svg>" * 3000
    assert read(f"<ul>{rows}</ul>Hot").signature != read(f"<ul>{rows}</ul>Cold").signature


@given(
    st.lists(st.sampled_from(SCRAPS).map(str.encode) | st.binary(max_size=8)).map(b"".join),
    st.none() | st.sampled_from(sorted(aliases.values())) | st.text(max_size=8),
)
def test_any_bytes_in_any_charset_give_the_same_page_twice(data, charset):
    assert read_html(data, "/a", charset) == read_html(data, "/a", charset)
