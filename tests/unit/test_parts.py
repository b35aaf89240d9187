"""Dividing sorted URLs into parts."""

from itertools import count

from hypothesis import given
from hypothesis import strategies as st

from emit.publish.formats.parts import Limits, Ranges, divide

URLS = st.sets(st.text("abc", min_size=1, max_size=5), min_size=1, max_size=30)
LIMITS = st.builds(Limits, st.integers(1, 8), st.integers(5, 30))


def divided(urls, limits, earlier=None):
    """Parts by number. Each URL is its own entry."""
    ranges = Ranges({number: part[0] for number, part in (earlier or {}).items()})
    unused = count(max(earlier or [0]) + 1)
    parts = divide(((url, url) for url in sorted(urls)), ranges, limits)
    return {number or next(unused): part for number, part in parts}


@given(URLS, URLS, LIMITS)
def test_parts_keep_the_limits_and_hold_every_url_in_order(before, after, limits):
    first = divided(before, limits)
    for urls, parts in ((before, first), (after, divided(after, limits, first))):
        assert [url for part in parts.values() for url in part] == sorted(urls)
        assert all(0 < len(part) <= limits.entries for part in parts.values())
        assert all(len("".join(part)) <= limits.bytes for part in parts.values())


@given(URLS, URLS, LIMITS)
def test_removing_urls_moves_no_other(urls, removed, limits):
    first = divided(urls, limits)
    kept = {number: [url for url in part if url not in removed] for number, part in first.items()}
    assert divided(urls - removed, limits, first) == {n: part for n, part in kept.items() if part}


@given(URLS, st.text("abcd", min_size=1, max_size=5), LIMITS)
def test_a_new_url_changes_one_old_part_at_most(urls, new, limits):
    first = divided(urls, limits)
    second = divided(urls | {new}, limits, first)
    assert sum(second.get(number) != part for number, part in first.items()) <= 1
