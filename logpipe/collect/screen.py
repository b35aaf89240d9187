"""Whether a request is stored, and as what. Pure decisions."""

import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress, count, groupby
from operator import not_
from typing import NamedTuple

from logpipe.collect import writes
from logpipe.formats.batch import Column, Role, is_absent
from logpipe.reasons import Reason
from logpipe.rules.agents import Agent, Proof, identify
from logpipe.rules.content import Kind, is_data_type, is_document, kind_of_type, says_noindex
from logpipe.rules.page_data import page_behind
from logpipe.rules.ranges import CrawlerRanges
from logpipe.rules.shortcut import recognise
from logpipe.rules.site import SiteRules, load_cleaning_rules
from logpipe.settings.hosts import Hosts
from logpipe.settings.schema import Settings, Site
from logpipe.spelling import undo_log_escapes

OK_STATUSES = (200, 206, 304)
GONE_STATUSES = (404, 410)
# The fields that a site and an outcome depend on. Few combinations occur, so each is decided once.
SITE_ROLES = (Role.HOST, Role.PORT, Role.IIS_SITE)
OUTCOME_ROLES = (
    Role.STATUS,
    Role.USER,
    Role.AUTHORIZATION,
    Role.AGENT,
    Role.CONTENT_TYPE,
    Role.ROBOTS,
    Role.ADDRESS,
)
_METHOD = re.compile(r"[A-Z_-]{3,20} ")
_ABSOLUTE = re.compile(r"https?://([^/?]*)/?", re.IGNORECASE)
_ABSOLUTE_GET = re.compile(r"GET https?://[\w.:-]+/", re.ASCII)
_NOT_HOST_CHARS = re.compile(r"[^a-z0-9.:_-]")


class Outcome(NamedTuple):
    status: int
    kind: Kind
    agent: str
    from_iis: bool
    crawler: str = ""
    proof: str = ""
    network: str = ""

    @property
    def is_crawl(self) -> bool:
        return bool(self.crawler) and self.proof != Proof.IMPOSTOR

    @property
    def may_be_page(self) -> bool:
        return self.status in OK_STATUSES and self.kind not in (Kind.OTHER, Kind.DATA)


class Discard(NamedTuple):
    reason: Reason
    detail: str = ""
    may_be_write: bool = False  # if the method is one. Its path is not to be stored


class PageData(NamedTuple):
    """The page whose data a request asked for."""

    url: str


class Screen:
    def __init__(self, settings: Settings) -> None:
        self.ranges = CrawlerRanges(settings)
        self._hosts = Hosts(settings)
        self._rules: dict[str, SiteRules] = {
            s.key: load_cleaning_rules(s) for s in settings.all_sites
        }
        kinds: dict[object, str] = {}
        # For each site, the first of those whose requests can be sorted out together with its own.
        self.representative = {
            key: kinds.setdefault(_grouping_key(rules), key) for key, rules in self._rules.items()
        }
        self._max_chars = min((rules.max_chars for rules in self._rules.values()), default=0)

    def site(self, fields: Mapping[Role, str]) -> str | Discard:
        """Return the key of the site that a request is for."""
        host = fields.get(Role.HOST, "")
        if is_absent(host):
            if not (site := self._hosts.unnamed(fields.get(Role.IIS_SITE))):
                return Discard(Reason.NO_HOST)
        elif not (site := self._hosts.named(host, fields.get(Role.PORT))):
            return Discard(Reason.OTHER_HOST, _NOT_HOST_CHARS.sub("?", host[:80].lower()))
        return site.key

    def outcome(self, fields: Mapping[Role, str], *, from_iis: bool) -> Outcome | Discard:
        """All that can be told without the request line and the site.

        AGENT holds what `identify` takes, and ADDRESS a Network.
        """
        agent, crawler, proof = identify(fields.get(Role.AGENT, Agent.PERSON))
        if agent == Agent.OURS:
            return Discard(Reason.OWN_FETCH)
        status = int(fields[Role.STATUS])
        if not is_absent(fields.get(Role.AUTHORIZATION)) or _names_a_user(fields.get(Role.USER)):
            return Discard(Reason.AUTHENTICATED, may_be_write=status in writes.STATUSES)
        if status < 100:
            return Discard(Reason.NO_REQUEST)
        # An error's headers describe the error page, not the URL.
        kind = (
            kind_of_type(fields.get(Role.CONTENT_TYPE)) if status in OK_STATUSES else Kind.UNKNOWN
        )
        if status == 304 and kind is Kind.PAGE:
            kind = Kind.UNKNOWN  # It may lack the page's X-Robots-Tag, so it must not lift one.
        if status in OK_STATUSES and kind != Kind.OTHER and says_noindex(fields.get(Role.ROBOTS)):
            kind = Kind.NOINDEX
        if kind is Kind.OTHER and is_data_type(fields.get(Role.CONTENT_TYPE)):
            kind = Kind.DATA
        network = fields.get(Role.ADDRESS, "")
        return Outcome(status, kind, agent, from_iis, crawler, proof, network)

    def sort_out(
        self, requests: Sequence[str], sites: Sequence[str], outcome: Outcome
    ) -> tuple[list[str], list[bool], list[bool], list[tuple[int, str | PageData | Reason]]]:
        """Like `url`, for many requests, whose sites have the same `representative`.

        Return their URLs, which of those are obviously to be stored, which are obviously assets,
        and the verdicts on the rest by index.
        """
        rules = self._rules[self.representative[sites[0]]]
        marks = []
        # /project needs its slash, which `clean` adds.
        if bare := rules.site.base_path[:-1]:
            marks += [f" {bare} ", f" {bare}?"]
        if outcome.crawler:
            marks.append(f"{bare}/{rules.site.sitemap_name}")
        urls, assets, rest = recognise(
            self._without_origins(requests, sites),
            rules.query,
            max_chars=0 if outcome.status == 206 else self._max_chars,
            may_trim=_speaks_for_page(outcome),
            marks=marks,
        )
        if _kind_for_cleaning(outcome) not in (Kind.UNKNOWN, Kind.OTHER) or rules.has_allowances:
            rest.update(compress(count(), assets))
        is_stored = list(map(not_, assets))
        for index in rest:
            is_stored[index] = assets[index] = False
        verdicts = [(index, self.url(requests[index], sites[index], outcome)) for index in rest]
        return urls, is_stored, assets, verdicts

    def _without_origins(self, requests: Sequence[str], sites: Sequence[str]) -> Sequence[str]:
        """A load balancer may log whole URLs. A site's first request shows how its own begin."""
        if not _ABSOLUTE_GET.match(requests[0]):
            return requests
        shortened: list[str] = []
        for site, run in groupby(sites):
            own = requests[len(shortened) : len(shortened) + len(list(run))]
            if (found := _ABSOLUTE_GET.match(own[0])) and self._target(found[0], 4, site) == "/":
                start, size = found[0], found.end()
                own = [f"GET /{one[size:]}" if one.startswith(start) else one for one in own]
            shortened += own
        return shortened

    def url(self, request: str, site: str, outcome: Outcome) -> str | PageData | Reason:
        if not request.startswith("GET "):
            return Reason.NOT_GET if _METHOD.match(request) else Reason.NO_REQUEST
        target = self._target(request, 4, site)
        if isinstance(target, Reason):
            return target
        rules = self._rules[site]
        if outcome.crawler and outcome.status in OK_STATUSES and _is_sitemap(target, rules.site):
            return Reason.SITEMAP
        if page := page_behind(target):
            # An error may only mean that the script is of an older build.
            cleaned = (
                rules.clean_visit(page) if outcome.status in OK_STATUSES else Reason.VARIANT_ERROR
            )
            return cleaned if isinstance(cleaned, Reason) else PageData(cleaned[0])
        cleaned = rules.clean_visit(target, _kind_for_cleaning(outcome))
        if isinstance(cleaned, Reason):
            return cleaned
        url, trimmed = cleaned
        if outcome.status == 206 and not is_document(url.partition("?")[0], outcome.kind):
            return Reason.PARTIAL
        return Reason.VARIANT_ERROR if trimmed and not _speaks_for_page(outcome) else url

    def written_path(self, request: str, site: str, outcome: Outcome | Discard) -> str | None:
        """For a write: its path, "" if that may not be stored, or None if it is another site's."""
        target = self._target(request, request.index(" ") + 1, site)
        if target is Reason.OTHER_HOST:
            return None
        if isinstance(target, Reason) or isinstance(outcome, Discard):
            return ""
        cleaned = self._rules[site].clean(target.partition("?")[0], outcome.kind)
        return "" if isinstance(cleaned, Reason) else cleaned[0]

    def _target(self, request: str, start: int, site_key: str) -> str | Reason:
        """The path and query as they were sent. `start` is where the method ends."""
        target = request[start : end if (end := request.rfind(" HTTP/")) > 0 else None]
        if "\\" in target:
            target = undo_log_escapes(target)
        if target.startswith("/"):
            return target
        if not (absolute := _ABSOLUTE.match(target)):
            return Reason.MALFORMED
        # A probe for open proxies gets this site's page for another site's URL.
        site = self._hosts.named(absolute[1])
        if site is None or site.key != site_key:
            return Reason.OTHER_HOST
        return f"/{target[absolute.end() :]}"


def _grouping_key(rules: SiteRules) -> object:
    """All that `sort_out` reads of a site's rules."""
    parameters = tuple((rule.prefix, rule.names, rule.is_exact) for rule in rules.query.rules)
    return parameters, rules.has_allowances, rules.site.base_path, rules.site.sitemap_name


def _is_sitemap(target: str, site: Site) -> bool:
    path = target.partition("?")[0].removesuffix(".gz")
    return path.startswith(site.base_path + site.sitemap_name) and path.endswith(".xml")


def _kind_for_cleaning(outcome: Outcome) -> Kind:
    # /wiki/Node.js may be listed for its content type, so its 404 must be kept too.
    if outcome.status in GONE_STATUSES:
        return Kind.PAGE
    return Kind.OTHER if outcome.kind is Kind.DATA else outcome.kind


def _speaks_for_page(outcome: Outcome) -> bool:
    """Whether the answer still applies once tracking parameters and the like are removed."""
    return outcome.status in OK_STATUSES and outcome.kind != Kind.NOINDEX


def _names_a_user(user: str | None) -> bool:
    # Apache writes "" for an empty name, which comes with a failed login.
    return not is_absent(user) and user != '""'


def chosen_validators(fields: Mapping[Role, Column]) -> Column | None:
    """Each response's ETag, or failing that its Last-Modified."""
    etags, dates = fields.get(Role.ETAG), fields.get(Role.LAST_MODIFIED)
    if etags and dates and dates.count("-") < len(dates):
        return [date if etag == "-" else etag for etag, date in zip(etags, dates, strict=True)]
    return etags or dates


def hashed_validators(validators: Iterable[str]) -> list[int]:
    """31 bits that change when the validator does; 0 for none."""
    text = "\n".join(validators).encode()
    # The marks of a compressed variant of the same page, and "-" for none.
    for noise in (b"W/", b"-gzip", b"-br", b"-"):
        text = text.replace(noise, b"")
    return [crc >> 1 for crc in map(zlib.crc32, text.split(b"\n"))]
