"""Tries a parameter on the origin, to see whether it selects a page or only arranges one.

Pages are fetched with visited values, without the parameter, and with a made-up value.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from emit.inspect.fetcher import PROBE_NAME
from emit.inspect.learning.uses import Use
from emit.inspect.parse.measure import Text
from emit.inspect.parse.page import Page
from emit.inspect.parse.similarity import repeats, without_timings
from logpipe.rules.applications import NOT_SELECTING, SELECTING
from logpipe.rules.query import join_url, name_of, split_pairs

_SAMPLES = 4
_MIN_SHARED_ITEMS = 2
_MIN_ARTICLE_CHARS = 200


class Seen(NamedTuple):
    page: Page
    canonical: str | None


Fetch = Callable[
    [str, bool], Seen | None
]  # by URL, and whether to fetch it anew; None if not public


class _Pair(NamedTuple):
    url: str
    shown: Seen
    without: Seen | None


def try_parameter(use: Use, fetch: Fetch, home: str) -> tuple[bool, str]:
    """Return whether it selects content, and why that is thought."""
    pairs: list[_Pair] = []
    for url in use.examples:
        if len(pairs) < _SAMPLES and (shown := fetch(url, False)):
            pairs.append(_Pair(url, shown, fetch(_with_value(url, use.name, None), False)))
    if not pairs:
        return False, "no URL with it is a public page"
    if all(one.shown.canonical and not _has(one.shown.canonical, use.name) for one in pairs):
        return False, "the canonicals leave it out"
    if all(p.without and p.without.page.signature == p.shown.page.signature for p in pairs):
        return False, "pages that differ in it are alike"
    first, again = pairs[0], fetch(pairs[0].url, True)
    restless = {one.slot for one in _texts(first.shown) ^ _texts(again)}
    items = _Items(pairs, fetch(home, False), restless)
    own = [items.only_in(pair) for pair in pairs]
    if 2 * sum(map(bool, own)) < len(pairs):
        if restless:
            return False, "the page changes with every request"
        return False, "it only sorts or filters the same items"
    if objection := _objection(use, pairs, own, items, fetch):
        return False, objection
    return True, "pages that differ in it differ in content"


def _objection(
    use: Use, pairs: Sequence[_Pair], own: list[set[Text]], items: "_Items", fetch: Fetch
) -> str | None:
    pages = [seen.page for pair in pairs for seen in pair[1:] if seen]
    is_retitled = any(not p.without or _names(p.without) != _names(p.shown) for p in pairs)
    is_field = any(use.name in page.fields for page in pages)
    if _takes_any_text(use, pairs[0].url, own, fetch, is_field=is_field):
        return "it shows whatever a visitor types"
    if 2 * sum(items.shared_with_bare(pair) >= _MIN_SHARED_ITEMS for pair in pairs) > len(pairs):
        return "it only sorts or filters the same items"
    if use.name in SELECTING:
        return None
    if is_field:
        return "it is a field of a search or filter form"
    is_listing = any(one.is_link for texts in own for one in texts)
    if use.name in NOT_SELECTING and (is_listing or not is_retitled or use.values == 1):
        return "it changes how a page is shown, and is named so"
    is_numbered = all(_value(pair.url, use.name).isdecimal() for pair in pairs)
    if is_listing and not (is_retitled or is_numbered):
        return "it changes a list, under the same heading"
    if not is_retitled and use.values < (2 if is_numbered else 3):
        return "it is a switch, under the same heading"
    return None


def _takes_any_text(
    use: Use, url: str, own: list[set[Text]], fetch: Fetch, *, is_field: bool
) -> bool:
    """A search finds the same for a word said twice. A wiki shows any title, but no article."""
    value = _value(url, use.name)
    twice = fetch(_with_value(url, use.name, f"{value}+{value}"), False)
    if twice and _repeats(twice.page, f"{value}+{value}"):
        if _texts(twice) & {one for one in own[0] if not one.is_heading}:
            return True
    elif not (
        (made_up := fetch(_with_value(url, use.name, PROBE_NAME), False))
        and _repeats(made_up.page, PROBE_NAME)
    ):
        return False
    prose = max(sum(len(one.text) for one in texts if not one.is_link) for texts in own)
    has_results = all(sum(one.is_link for one in texts) > 1 for texts in own)
    is_doubtful = use.name in NOT_SELECTING or (has_results and use.name not in SELECTING)
    return is_field or is_doubtful or prose < _MIN_ARTICLE_CHARS


class _Items:
    """The blocks of the pages that were fetched, without those of the site's template."""

    def __init__(self, pairs: Sequence[_Pair], home: Seen | None, restless: set[int]) -> None:
        self._pairs, self._restless = pairs, restless
        seen = [home, *(one for pair in pairs for one in pair[1:])]
        pages = {one.page.signature: one for one in seen if one}.values()
        counts = Counter(text for one in pages for text in {t.text for t in _texts(one)})
        # One page may be of another layout, such as the home page.
        least = max(2, len(pages) - (len(pages) > 3))
        self._common = {text for text, count in counts.items() if count >= least}

    def _of(self, seen: Seen | None) -> set[Text]:
        return {
            t for t in _texts(seen) if t.slot not in self._restless and t.text not in self._common
        }

    def only_in(self, pair: _Pair) -> set[Text]:
        others = [pair.without, *(one.shown for one in self._pairs if one is not pair)]
        known = {one.text for seen in others for one in self._of(seen)}
        # A list's link to a page is no copy of its heading.
        mine = self._of(pair.shown)
        return {one for one in mine if one.text not in known or _is_new_heading(one, pair)}

    def shared_with_bare(self, pair: _Pair) -> int:
        """Count the items that it shares in a list, which is a slot with several."""
        shared = self._of(pair.shown) & self._of(pair.without)
        slots = Counter(one.slot for one in shared if len(one.text) > 3 and not one.is_minor)
        return max(slots.values(), default=0)


def _is_new_heading(text: Text, pair: _Pair) -> bool:
    return text.is_heading and text not in _texts(pair.without)


def _texts(seen: Seen | None) -> set[Text]:
    texts = seen.page.texts if seen else ()
    return {one._replace(text=without_timings(one.text)) for one in texts}


def _names(seen: Seen) -> list[str]:
    return [seen.page.title, *(one.text for one in seen.page.texts if one.is_heading)]


def _repeats(page: Page, asked: str) -> bool:
    return any(repeats(text, asked) for text in (page.title, *(one.text for one in page.texts)))


def _pairs_of(url: str) -> list[str]:
    return split_pairs(url.partition("?")[2])


def _has(url: str, name: str) -> bool:
    return name in map(name_of, _pairs_of(url))


def _value(url: str, name: str) -> str:
    return next(pair.partition("=")[2] for pair in _pairs_of(url) if name_of(pair) == name)


def _with_value(url: str, name: str, value: str | None) -> str:
    pairs = [
        f"{pair.partition('=')[0]}={value}" if name_of(pair) == name else pair
        for pair in _pairs_of(url)
        if value or name_of(pair) != name
    ]
    return join_url(url.partition("?")[0], pairs)
