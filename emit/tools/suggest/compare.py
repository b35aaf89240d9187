"""Which parameters select content, going by what the variants of a page were found to hold."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from emit.pages.record import PageRecord
from emit.tools.suggest.looks import Looks
from logpipe.rules.query import name_of, split_pairs

_PAIRS_PER_NAME = 3


class Finding(NamedTuple):
    selects: bool
    because: str
    examples: Sequence[str] = ()


class _Pair(NamedTuple):
    one: str
    other: str
    differing: frozenset[str]  # the parameters' names


def compare(
    names: Sequence[str], urls: Sequence[str], stored: Mapping[str, PageRecord], looks: Looks
) -> dict[str, Finding]:
    """`urls` were all visited. A name on which nothing is known gets no finding."""
    pairs = sorted(_pairs(urls), key=lambda pair: len(pair.differing))
    found: dict[str, PageRecord | None] = dict(stored)
    for name in names:
        for pair in [pair for pair in pairs if name in pair.differing][:_PAIRS_PER_NAME]:
            found |= {url: looks.look(url) for url in pair[:2] if url not in found}
    pages = {url: record for url, record in found.items() if record}
    pairs = [pair for pair in pairs if pair.one in pages and pair.other in pages]
    alike = [p for p in pairs if pages[p.one].signature == pages[p.other].signature]
    unlike = [p for p in pairs if pages[p.one].signature != pages[p.other].signature]
    # One pair alike clears a name only if no pair speaks against it: page=1 is like no page.
    idle = {name for pair in alike for name in pair.differing}
    idle -= {name for pair in unlike if len(pair.differing) == 1 for name in pair.differing}

    findings = {}
    for name in names:
        kept, dropped = _by_canonical(name, pages.values())
        telling = [pair for pair in unlike if pair.differing - idle == {name}]
        if dropped and not kept:
            findings[name] = Finding(False, "the canonicals leave it out")
        elif name in idle:
            findings[name] = Finding(False, "pages that differ in it are alike")
        elif telling and _is_steady(pages[telling[0].one], looks):
            because = "pages that differ in it differ in content"
            findings[name] = Finding(True, because, telling[0][:2])
        elif kept:
            findings[name] = Finding(True, "the canonicals keep it", kept)
        elif telling:
            findings[name] = Finding(False, "unknown, as the page changes with every request")
    return findings


def _pairs_of(url: str) -> frozenset[str]:
    return frozenset(split_pairs(url.partition("?")[2]))


def _pairs(urls: Iterable[str]) -> Iterator[_Pair]:
    by_path = defaultdict(list)
    for url in urls:
        by_path[url.partition("?")[0]].append((url, _pairs_of(url)))
    for variants in by_path.values():
        for (one, ones), (other, others) in combinations(variants, 2):
            yield _Pair(one, other, frozenset(map(name_of, ones ^ others)))


def _by_canonical(name: str, pages: Iterable[PageRecord]) -> tuple[list[str], list[str]]:
    """The URLs whose canonical keeps the parameter, and those whose canonical drops it."""
    kept: list[str] = []
    dropped: list[str] = []
    for page in pages:
        if page.canonical and name in map(name_of, _pairs_of(page.url)):
            (kept if name in map(name_of, _pairs_of(page.canonical)) else dropped).append(page.url)
    return kept, dropped


def _is_steady(page: PageRecord, looks: Looks) -> bool:
    """A page that differs from itself would make every parameter seem to matter."""
    again = looks.look(page.url) if looks.can_look else page
    return not page.doubt and again is not None and again.signature == page.signature
