"""What an X-Robots-Tag header or a robots meta tag says to the engines."""

import pytest

from logpipe.rules.content import says_nofollow, says_noindex

NOW = 1_735_776_000  # 2025-01-02


@pytest.mark.parametrize(
    ("header", "noindex"),
    [
        ("otherbot: nofollow, noindex", False),
        ("otherbot: max-snippet: 3, none", False),
        ("otherbot: nofollow, Googlebot: nosnippet, noindex", True),
        ("noindex, otherbot: index", True),
        ("max-image-preview: none", False),
        ("max-image-preview: none, noindex", True),
        ("unheard-of: 3, noindex", True),
        ("nofollow noindex", True),
        ("unavailable_after: 2030-01-01, noindex", True),
        ("otherbot: unavailable_after: 2020-01-01", False),
        ("bingbot: unavailable_after: 2020-01-01", True),
        ("unavailable_after: soon", False),
    ],
)
def test_a_crawlers_name_holds_until_the_next(header, noindex):
    assert says_noindex(header, NOW) is noindex


def test_that_holds_for_nofollow_but_not_in_a_meta_tag():
    assert not says_nofollow("otherbot: noindex, nofollow")
    assert says_noindex("otherbot: nofollow, noindex", in_meta=True)


@pytest.mark.parametrize(
    "date",
    [
        *("2025-01-02", "2025-01-02T01:00:00+01:00", "2025-01-02T00:00:00Z", "2 Jan 2025"),
        *("Thu, 02 Jan 2025 00:00:00 GMT", "Thursday, 02-Jan-25 00:00:00 GMT"),
        "1 Jan 2025 16:00:00 PST",
    ],
)
def test_unavailable_after_is_noindex_from_its_date_on(date):
    header = f"noarchive, unavailable_after: {date}, nosnippet"
    assert not says_noindex(header, NOW - 1)
    assert says_noindex(header, NOW)
