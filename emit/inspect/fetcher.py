"""One look at a URL through the origin."""

import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from emit.core.dates import parse_date, retry_after_sec
from emit.inspect.memory import kept_bytes
from emit.inspect.origin import Fetched, Origin
from emit.inspect.parse.content import reading_of
from emit.inspect.parse.fingerprint import comparable_marks
from emit.inspect.parse.page import Page, read_document, read_html
from emit.inspect.parse.similarity import without_echo
from emit.inspect.record import Sighting, with_unsteady
from emit.inspect.static import StaticFiles
from emit.store.inspections import PageRecord
from logpipe.files import MIB
from logpipe.rules.content import INDEX_FILES, Kind, kind_of_type, says_nofollow, says_noindex
from logpipe.rules.query import split_pairs
from logpipe.rules.site import SiteRules

PROBE_NAME = "traffic-sitemap-no-such-page"
_MAX_PROBED_FOLDERS = 100
_PROBES_BYTES = 16 * MIB
# Not 500 or a hang-up, which are some sites' usual answer to an unknown URL.
_BUSY = (429, 502, 503, 504)
_LINK = re.compile(r'<([^<>]*)>((?:[^<"]|"[^"]*")*)')
_REL_CANONICAL = re.compile(r';\s*rel\s*=\s*(?:"[^"]*)?\bcanonical\b', re.IGNORECASE)
_REL_ALTERNATE = re.compile(r';\s*rel\s*=\s*(?:"[^"]*)?\balternate\b', re.IGNORECASE)
_HREFLANG = re.compile(r';\s*hreflang\s*=\s*"?([^\s";,]+)', re.IGNORECASE)
_BLANKS = b"\xef\xbb\xbf \t\r\n"  # with a byte order mark
_SENDABLE = re.compile(r"[ -~]{1,200}")


class PageFetcher:
    def __init__(self, origin: Origin, rules: SiteRules, files: StaticFiles | None) -> None:
        self._origin, self._rules, self._files = origin, rules, files
        self._reading = reading_of(rules.site)._replace(is_served=True)
        self._probes: dict[str, Sighting] = {}
        self._probing = threading.Lock()
        self._probes_bytes = 0
        # One page is parsed at a time, and by one thread: malloc keeps what each thread has freed.
        self._parser = ThreadPoolExecutor(1)

    def look(self, known: PageRecord, *, conditional: bool) -> Sighting:
        url = known.url
        conditional = conditional and {*self._reading.details} <= {*(known.details or "").split()}
        validators = {"If-None-Match": known.etag, "If-Modified-Since": known.last_modified}
        conditions = {name: value for name, value in validators.items() if value and conditional}
        # Apache never matches the tag that it gave to a compressed page, only the plain one.
        if "-gzip" in (etag := conditions.get("If-None-Match", "")):
            conditions["If-None-Match"] = f"{etag}, {etag.replace('-gzip', '')}"
        seen = self._probed(url, self._sight(url, self._origin.get(url, conditions)))
        return seen._replace(page=seen.page._replace(texts=())) if seen.page else seen

    def whole(self, url: str) -> Sighting:
        """Look with no probe, and keep the page's text."""
        return self._sight(url, self._origin.get(url))

    def _probed(self, url: str, seen: Sighting) -> Sighting:
        """Compare the page with what made-up URLs near it get."""
        for made_up, asked in _made_up_urls(url, self._rules) if seen.page else ():
            probe = self._probe(made_up)
            if probe and probe.status in _BUSY:
                return probe  # The page cannot be judged yet.
            if not (probe and probe.page and seen.page and _is_same(probe.page, seen.page, asked)):
                continue
            # A script may show its first page for any value. That makes copies, not errors.
            if "?" not in made_up or probe.page.signature != seen.page.signature:
                return seen._replace(is_catch_all=True)
        return seen

    def _sight(self, url: str, fetched: Fetched) -> Sighting:
        status, headers, body = fetched.status, fetched.headers, fetched.body
        now = int(time.time())
        kind = kind_of_type(headers.get("content-type"))
        page = file_time = None
        if status == 200 and body is None:
            return Sighting(0, now)
        # A blank answer is no page: a script has crashed, or has turned a stranger away.
        if status == 200 and body and not body.isspace():
            if kind is Kind.UNKNOWN:
                kind = Kind.PAGE if body.lstrip(_BLANKS).startswith(b"<") else Kind.OTHER
            if kind is Kind.PAGE:
                page = self._parser.submit(
                    read_html, body, url, fetched.charset, self._reading
                ).result()
            else:
                page = read_document(body)
            # The file's time is evidence only if the file is what was served.
            found = self._files and self._files.find(url)
            file_time = int(found[1].st_mtime) if found and found[1].st_size == len(body) else None
        links = _LINK.findall(headers.get("link", ""))
        robots_tags = headers.get_list("x-robots-tag")  # Each may be for another crawler.
        return Sighting(
            status,
            now,
            kind,
            page,
            location=headers.get("location") if 300 <= status < 400 else None,
            header_canonicals=tuple(href for href, rest in links if _REL_CANONICAL.search(rest)),
            header_alternates=tuple(
                (code, href)
                for href, rest in links
                if _REL_ALTERNATE.search(rest)
                for code in _HREFLANG.findall(rest)
            ),
            header_noindex=any(says_noindex(tag, now) for tag in robots_tags),
            header_nofollow=any(map(says_nofollow, robots_tags)),
            etag=_sendable(headers.get("etag")),
            last_modified=_sendable(headers.get("last-modified")),
            file_time=file_time,
            retry_after_sec=retry_after_sec(headers, now),
            served_at=parse_date(headers.get("date")),
            sizes=(fetched.size, len(body)) if page and body else (),
        )

    def _probe(self, url: str) -> Sighting | None:
        with self._probing:
            if url in self._probes:
                return self._probes[url]
            is_full = len(self._probes) >= _MAX_PROBED_FOLDERS or self._probes_bytes > _PROBES_BYTES
            if is_full or self._rules.exclusion(url):
                return None
            seen = self.whole(url)
            if seen.page:
                seen = with_unsteady(seen, self.whole(url))
            if seen.page:
                seen = seen._replace(page=_as_probe(seen.page))
            if seen.status not in _BUSY:
                self._probes_bytes += kept_bytes(seen.page)
                self._probes[url] = seen
            return seen


def _as_probe(page: Page) -> Page:
    """Return what `_is_same` needs: the text only if it repeats the made-up name."""
    is_echo = any(" * " in text for text in without_echo(page.texts, page.title, PROBE_NAME))
    return Page(page.signature, page.outline, title=page.title, texts=page.texts if is_echo else ())


def _is_same(probe: Page, page: Page, asked: str) -> bool:
    """But for the parts that differ from one fetch to the next, or repeat what was `asked`."""
    steady = comparable_marks(probe.outline)
    shown = comparable_marks(page.outline._replace(unsteady=probe.outline.unsteady))
    # A probe that is different all over says nothing of any page.
    if next(iter(probe.outline.values), None) in probe.outline.unsteady:
        return False
    if steady == shown or steady.keys() - shown.keys() or not probe.texts:
        return steady == shown
    wording = without_echo(probe.texts, probe.title, PROBE_NAME)
    return wording == without_echo(page.texts, page.title, asked)


def _made_up_urls(url: str, rules: SiteRules) -> list[tuple[str, str]]:
    """Return each with the part of `url` that the made-up name stands in for."""
    path, _, query = url.partition("?")
    name = path.rstrip("/").rpartition("/")[2]
    base, folders = rules.site.base_path[:-1], _fallback_folders(rules.own_part(url))
    urls = [(base + folder + PROBE_NAME, name) for folder in folders]
    # A wiki answers any title. An id that is no number only gets an error, or the first page.
    if len(pairs := rules.query.significant(path, split_pairs(query))) == 1:
        key, _, value = pairs[0].partition("=")
        urls += [] if not value or value.isdecimal() else [(f"{path}?{key}={PROBE_NAME}", value)]
    return urls


def _fallback_folders(url: str) -> list[str]:
    """The root and the URL's top folder, unless it is that folder's own page, which is real."""
    path = url.partition("?")[0]
    top, slash, _ = path[1:].partition("/")
    folders = ("/", f"/{top}/") if slash else ("/",)
    return [f for f in folders if path != f and path.removeprefix(f).lower() not in INDEX_FILES]


def _sendable(value: str | None) -> str | None:
    return value if value and _SENDABLE.fullmatch(value) else None
