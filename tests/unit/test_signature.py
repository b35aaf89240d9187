"""A page's marks move with what it says. What else they move with is for the site model."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emit.inspect.parse.fingerprint import differing_keys, is_number
from emit.inspect.parse.page import read_html

PAGE = """<!doctype html><html><head><title>Tea</title></head><body class="has-sidebar">
<main><h1>Tea</h1><p>Steep it for 3 minutes.</p>{}<p>Then pour.</p></main></body></html>"""
CLOCKS = (
    *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y %I:%M %p"),
    *("%a, %d %b %Y %H:%M:%S GMT", "%A, %B %d, %Y at %I:%M\u202f%p", "%c", "%b. %d %Y"),
    *("%A %d\xa0%B\xa0%Y", "<b>%d</b> <b>%B</b> <b>%Y</b>", "%H:%M"),
)


def sign(html, url="/tea"):
    return read_html(html.encode(), url).signature


def sign_with(piece):
    return sign(PAGE.format(piece))


@pytest.mark.parametrize(
    "piece",
    [
        '<script>var nonce = "{}"</script>',
        '<form><input type="hidden" name="csrf" value="{}"></form>',
        '<a href="/logout?_wpnonce={}">Leave</a>',
        '<img src="/tea.jpg?v={}">',
        "<!-- cached by {} -->",
        "<noscript>{}</noscript>",
        "<aside>{}</aside>",
        "<nav><aside>{}</aside></nav>",
        "<time>{}</time>",
        "<p hidden>{}</p>",
        '<p role="timer">{}</p>',
    ],
)
def test_what_surrounds_the_content_is_ignored(piece):
    assert sign_with(piece.format("one")) == sign_with(piece.format("two"))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("1 minute ago", "12 hours ago"),
        ("Now: 1741608000", "Now: 1741608001.25"),
        ("Montag, 3. März 2025", "Dienstag, 1. April 2025"),
        ("March 1st, 2025", "April 22nd, 2025"),
        ("Ray 8f3a2b1c9d0e4f56", "Ray abcdefabcdefabc1"),
        ("Ray 1234567890abcdef", "Ray 0f1e2d3c4b5a6978"),
        ("123e4567-e89b-12d3-a456-426614174000", "f47ac10b-58cc-4372-a567-0e02b2c3d479"),
        ('<img src="/s/8f3a2b1c9d0e4f56/a.png">', '<img src="/s/0f1e2d3c4b5a6978/a.png">'),
        ("<p>Warm the pot.</p>", "<p>\r\n\t<em>Warm</em>  the\n pot.</p>"),
    ],
)
def test_clocks_tokens_and_spacing_are_ignored(before, after):
    assert sign_with(before) == sign_with(after)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Warm the pot.", "Warm the cup."),
        ("Costs 12.50 euros", "Costs 13.50 euros"),
        ("Version 3.11.2", "Version 3.11.3"),
        ("Founded in 1998", "Founded in 1989"),
        ("Open at 10:30 on weekdays", "Open at 10:30 on Sundays"),
        ("Closed since March 4, 2024", "Open since March 4, 2024"),
        ("internationalisation", "internationalization"),
        ("お茶", "紅茶"),
        ('<img src="/a.jpg">', '<img src="/b.jpg">'),
        ('<div class="with-sidebar">Hot</div>', '<div class="with-sidebar">Cold</div>'),
    ],
)
def test_an_edit_is_noticed(before, after):
    assert sign_with(before) != sign_with(after)


def test_a_new_title_is_an_edit():
    assert sign(PAGE) != sign(PAGE.replace("<title>Tea", "<title>Chai"))


def test_without_a_main_element_the_body_counts_but_not_its_header_or_footer():
    page = "<body><header>{}</header><main hidden></main><p>{}</p><footer>{}</footer>".format
    assert sign(page("a", "Tea", "a")) == sign(page("b", "Tea", "b")) != sign(page("a", "Pu", "a"))


def test_a_page_that_echoes_its_address_signs_the_same_at_any_address():
    page = "<title>Sorry</title><p>Nothing at {} here.".format
    assert sign(page("/café"), "/caf%C3%A9?x=1") == sign(page("/other"), "/other")


@given(st.sampled_from(CLOCKS), st.randoms())
def test_the_time_of_day_never_shows(notation, chance):
    moments = (datetime.fromtimestamp(chance.randrange(2**31), UTC) for _ in range(2))
    assert len({sign_with(f"<p>It is {at.strftime(notation)} here.</p>") for at in moments}) == 1


@given(st.text("0123456789 :.,-/ab"), st.text("0123456789 :.,-/ab"))
def test_no_numbers_around_a_word_hide_its_edit(before, after):
    assert sign_with(f"{before} is hot now {after}") != sign_with(f"{before} is cold now {after}")


_PIECES = st.sampled_from(
    [
        *("<p>", "</p>", "<div class=price>", "</div>", "<li>", "<br>", "<img src=a.png>"),
        *("<a href=/x>", "</a>", "<b>", "</b>", "<span hidden>", "<span class=price>", "</span>"),
        *("tea", "green tea", " ", "\n", ", ", "12", "3.50", "<!-- note -->"),
    ]
)


@given(st.lists(_PIECES, max_size=30))
def test_text_that_the_parser_joins_is_measured_as_if_each_node_were_visited(pieces):
    # An empty <wbr> shows nothing, but the walk enters every element that holds one.
    visited = [piece if piece.startswith("<") else f"{piece}<wbr>" for piece in pieces]
    one, other = (read_html(PAGE.format("".join(p)).encode(), "/tea") for p in (pieces, visited))
    assert one.fingerprint == other.fingerprint


def test_in_a_huge_block_a_new_number_is_a_change_and_a_new_timestamp_is_not():
    def measure(number, stamp):
        html = PAGE.format(f"<pre>{stamp} {'row 17 ' * 10_000} total {number:,}</pre>")
        return read_html(html.encode(), "/tea").fingerprint

    first = measure(5, "2025-03-01 10:07")
    assert measure(5, "2025-03-02 11:21") == first
    (changed,) = differing_keys(first, measure(1_000, "2025-03-01 10:07"))
    assert is_number(changed)
