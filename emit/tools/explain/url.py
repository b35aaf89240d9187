"""`explain`: what the emitter decided on one URL, and why."""

import time
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from emit.core.columns import KIND, STATUS
from emit.core.progress import Progress
from emit.core.remedies import Finding, remedy
from emit.core.source_kinds import DESCRIPTIONS, source_of
from emit.core.sql import literal, one_of, url_key
from emit.core.workspace import Relation, Workspace
from emit.inspect.learned import Learned
from emit.inspect.parse.extras import Extras
from emit.inspect.rules import decide_differently, rules_in_force
from emit.publish.extras import ChosenExtras
from emit.publish.folder import PartKind
from emit.publish.site import sitemap_folder
from emit.report.findings import with_findings
from emit.store.damage import damaged_tables
from emit.store.inspections import read_inspections
from emit.store.opening import DamagedCatalog, read_catalog
from emit.tools.explain.crawls import describe_crawls
from emit.tools.explain.inspections import (
    NOINDEX_AFTER_EDIT,
    Row,
    last_edit,
    moment,
    next_fetch,
    why_lastmod,
)
from emit.tools.explain.places import action_place, dropped_parameters, parameter_places, rule_place
from emit.tools.explain.proof import describe_proof
from emit.traffic.overview import Overview
from emit.traffic.visits import stage_visits
from logpipe.datadir import DataDir
from logpipe.errors import UsageError, printable
from logpipe.reasons import Reason
from logpipe.ring.frames import END_FRAME
from logpipe.ring.reader import live_segments
from logpipe.rules.content import Kind
from logpipe.rules.secrets import HASHED
from logpipe.settings.hosts import Hosts
from logpipe.settings.schema import Settings, Site
from logpipe.spelling import encode_text

NEVER_SEEN = Finding.NEVER_SEEN
WAITING = "not decided yet"


@dataclass(slots=True)
class Explanation:
    url: str
    is_listed: bool = False
    reason: str | None = None
    listed_as: str | None = None
    facts: dict[str, str] = field(default_factory=dict)

    def note(self, label: str, text: object) -> None:
        if text:
            self.facts[label] = str(text)


def locate(text: str, settings: Settings) -> tuple[Site | None, str]:
    """Return a URL's site, and its path and query. A bare path belongs to the only site."""
    text = text.strip()
    if text.startswith("/"):
        if len(settings.sites) > 1:
            raise UsageError("There are several sites. Give the whole URL, or pass --site URL.")
        return settings.sites[0], encode_text(text)
    try:
        parts = urlsplit(text if "://" in text else f"//{text}")
        site = Hosts(settings).named(parts.netloc)
        if not site and "://" not in text and "." not in parts.netloc:
            raise ValueError(text)
    except ValueError:
        raise UsageError(f"'{printable(text, 200)}' is not a URL. Write it like /page.") from None
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return site, encode_text(target)


def other_host(text: str) -> Explanation:
    return Explanation(
        text, reason=Reason.OTHER_HOST, facts={"To change": remedy(Reason.OTHER_HOST)}
    )


def _is_url(url: str, *, ignore_case: bool) -> str:
    return " = ".join(url_key(side, ignore_case=ignore_case) for side in ("url", literal(url)))


class Explainer:
    def __init__(self, work: Workspace, data: DataDir, site: Site) -> None:
        self._work, self._data, self._site = work, data, site
        self._catalog = catalog = read_catalog(data.catalog(site.key))
        if catalog.is_lost:
            raise DamagedCatalog(catalog.damage[0])
        if damaged := damaged_tables(work, catalog):
            raise DamagedCatalog(str(catalog.file(damaged[0])))
        in_force = rules_in_force(site, catalog)
        self._rules, self._rules_digest = in_force.rules, in_force.digest
        self._folder = sitemap_folder(data, site)
        self._urls, self._inspected = catalog.latest_rows(work), read_inspections(work, catalog)

    def spelling(self, target: str) -> str:
        """Return the URL as the catalog has it, or would have it."""
        return self._look_up(target)[0]

    def _look_up(self, target: str) -> tuple[str, Row | None]:
        # The log may have called it a page, whatever its extension.
        as_page, cleaned = (
            self._rules.clean(target, Kind.PAGE, is_known=True),
            self._rules.clean(target),
        )
        row = None if isinstance(as_page, Reason) else self._row(as_page[0])
        if not (row or isinstance(as_page, Reason)) and (hashed := self._rules.hashed(as_page[0])):
            return as_page[0], self._row(hashed)
        return row["url"] if row else target if isinstance(cleaned, Reason) else cleaned[0], row

    def explain(self, target: str) -> Explanation:
        (url, row), cleaned = self._look_up(target), self._rules.clean(target)
        result = Explanation(f"{self._site.url}{url}")
        result.note("Spelled", url != target and url)
        if row:
            self._decided(result, row)
        elif isinstance(cleaned, Reason):
            result.reason = cleaned
            result.note("Visits", "not stored, since the rule applies as the log is read")
        else:
            self._undecided(result, url)
        if result.reason and result.reason not in (NEVER_SEEN, WAITING):
            config = self._work.settings.config_file
            result.note("Rule", rule_place(result.reason, url, self._rules, config))
            result.facts.setdefault("To change", remedy(result.reason, url))
        result.note("Parameters kept by", ", ".join(parameter_places(url, self._rules)))
        learned = self._catalog.get(Learned)
        if not (row and row["reason"] is None):  # Its canonical or hreflang has kept them.
            result.note("Parameters dropped", dropped_parameters(url, self._rules, learned))
        if result.reason == Reason.ACTION:
            result.note("Rule", action_place(url, learned))
        self._compare_with_files(result, url)
        self._warn(result)
        return result

    def _row(self, url: str) -> Row | None:
        return self._find(url, self._urls, f"*, {KIND} AS kind, {STATUS.at} AS status_at")

    def _find(self, url: str, rows: Relation, columns: str = "*") -> Row | None:
        """Return the URL's row or, on IIS, that of the spelling under which it was counted."""
        for ignore_case in dict.fromkeys((False, self._rules.ignore_case)):
            same = _is_url(url, ignore_case=ignore_case)
            if found := self._work.records(f"SELECT {columns} FROM {rows} WHERE {same}"):
                return found[0]
        return None

    def _decided(self, result: Explanation, row: Row) -> None:
        url, site = row["url"], self._site
        # A rule that was written since the last generation will take a listed page out.
        is_overruled = not row["reason"] and self._rules.is_guess(url, row["kind"])
        is_overruled = is_overruled and bool(site.origin or row["proof"] or row["named_by"])
        if not is_overruled:
            result.reason = row["reason"] or self._rules.exclusion(url, row["kind"])
        result.note("Proof", describe_proof(site, row, is_overruled=is_overruled))
        result.note("To change", row["reason"] and self._remedy(row, result.url))
        status, alive_at = self._work.rows(f"""
            SELECT max({STATUS.number}) FILTER (url = {literal(url)}), max(ok_at)
            FROM (FROM {self._urls} WHERE url = {literal(url)}
                UNION ALL FROM {self._urls}
                WHERE page = {literal(url)} AND reason = '{Reason.DUPLICATE}')
            """)[0]
        visits = f"{row['page_visits']:,} by people, {row['page_crawls']:,} by crawlers"
        own = (row["visits"] or 0) + (row["crawls"] or 0)
        merged = row["page_visits"] + row["page_crawls"] - own
        result.note(
            "Visits", visits + (f", {merged:,} of them to duplicates" if merged > 0 else "")
        )
        result.note("Last status", status and f"{status} at {moment(row['status_at'])}")
        result.note("Crawls", describe_crawls(self._work, self._catalog, url))
        if site.keeps_links:
            depth = row["depth"]
            result.note(
                "Click depth", "no path from the home page" if depth is None else str(depth)
            )
        if row["named_by"]:
            result.note("Named by", DESCRIPTIONS[source_of(row["named_by"])])
        elif alive_at:
            result.note("Expiry", f"{moment(alive_at + site.visit_timeout_sec)}, without a visit")
        if inspection := self._find(url, self._inspected):
            source = f"the origin answered {inspection['status'] or 'nothing'}"
            source = source if inspection["by_origin"] else "its file was read"
            result.note("Inspected", f"{moment(inspection['checked_at'])}: {source}")
            result.note("Canonical", inspection["canonical"])
            result.note("Same content as", inspection["duplicate_of"])
            result.note("Redirects to", inspection["location"])
            if result.reason == Reason.NOINDEX and inspection["noindex_with_edit"]:
                result.note("To change", NOINDEX_AFTER_EDIT)
        if row["held_as"]:
            result.note("Held", "it would expire with many others, so it stays for now. See status")
        if row["confirm_at"]:
            result.note("Announced", f"not before {moment(row['confirm_at'])}: many went at once")
        # The label is also a key in the output of --json, so it must stay.
        result.note("Next look", next_fetch(site, row, inspection, int(time.time())))
        if row["page"]:
            self._stands_for(result, row["page"])
        if result.reason is None:
            none = "none: there is no evidence of when it changed"
            result.note(
                "lastmod",
                f"{moment(row['lastmod'])} ({row['evidence']})" if row["lastmod"] else none,
            )
            result.note("Because", why_lastmod(site, row, inspection))
            result.note("Last edit", last_edit(row, inspection))
            if row["priority"] is not None:
                cause = row["priority_rule"] or f"PriorityMethod={site.priority_method}"
                result.note("Priority", f"{row['priority'] / 100:.2f} ({cause})")
            if row["changefreq"]:
                cause = row["changefreq_rule"] or "from the changes observed"
                result.note("changefreq", f"{row['changefreq']} ({cause})")
            if site.extensions:
                result.note("Extensions", self._extensions(url))
            result.note(
                "To change", f"To leave it out, add this line to disallow.txt: Disallow: {url}$"
            )

    def _remedy(self, row: Row, asked: str) -> str:
        own = f"FROM {self._urls} WHERE url = {literal(row['url'])}"
        explained = with_findings(self._work, self._catalog, self._urls, own)
        ((finding, target),) = self._work.rows(f"SELECT finding, leads_to FROM ({explained})")
        again = " Then visit the page again." if HASHED in row["url"] else ""
        return remedy(finding, asked.removeprefix(str(self._site.url)), target) + again

    def _extensions(self, url: str) -> str:
        wanted = self._site.extensions
        where = f"url = {literal(url)}"
        chosen = ChosenExtras(self._work, self._rules, self._urls, self._inspected, where, wanted)
        extras = chosen.between(url, url).get(url, Extras())
        found = {
            "image": len(extras.images),
            "video": len(extras.videos),
            "news": f"of {extras.news.date}" if extras.news else 0,
            "hreflang": len(extras.alternates),
        }
        return ", ".join(f"{name} {count}" for name, count in found.items() if name in wanted)

    def _stands_for(self, result: Explanation, page: str) -> None:
        row = self._row(page)
        if row and row["reason"] == Reason.DUPLICATE and row["page"]:
            row = self._row(page := row["page"])
        reason = row["reason"] if row else NEVER_SEEN
        result.note(
            "Stands for", f"{page}, which is {f'left out: {reason}' if reason else 'listed'}"
        )
        if reason is None:
            result.listed_as = f"{self._site.url}{page}"

    def _undecided(self, result: Explanation, url: str) -> None:
        path, mark, query = url.partition("?")
        near = (path.removesuffix("/") if path.endswith("/") else f"{path}/") + mark + query
        if (page := self._rules.page_of(url)) != url:
            self._stands_for(result, page)
        elif (row := self._row(near)) and row["reason"] is None:
            result.note("Similar", f"{near} is listed")
        elif not self._site.path_within(url):
            inside = self._site.base_path + url[1:]
            if (row := self._row(inside)) and row["reason"] is None:
                result.note("Similar", f"{inside} is listed")
        result.reason = self._rules.exclusion(url)
        if hits := self._unread_hits(url):
            result.reason = result.reason or WAITING
            result.note("Visits", f"{hits:,} since the emitter last ran")
            if result.reason == WAITING:
                result.note("To change", "Run traffic-sitemap emit, or wait for the service.")
        else:
            result.reason = result.reason or NEVER_SEEN
            result.note("Visits", "none counted")
            if result.reason == NEVER_SEEN:
                result.note(
                    "To change",
                    remedy(NEVER_SEEN if page == url else Finding.UNSEEN_VARIANT, url, page),
                )

    def _unread_hits(self, url: str) -> int | None:
        """Count the URL's visits that the emitter has not read yet."""
        segments, offsets = live_segments(self._data.ring), self._catalog.last.ring_offsets
        if all(segment.size <= offsets.get(segment.id, 0) + len(END_FRAME) for segment in segments):
            return None
        work = self._work
        visits = stage_visits(work, segments, Progress(), offsets).rows
        of_site = one_of("site", Overview(work, visits).stored_names(self._site))
        same = _is_url(url, ignore_case=self._rules.ignore_case)
        query = f"SELECT sum(hits) FROM {visits} WHERE {of_site} AND {same}"
        return int(work.value(query) or 0)

    def _compare_with_files(self, result: Explanation, url: str) -> None:
        parts = {kind: self._folder.part_with(kind, str(self._site.url), url) for kind in PartKind}
        result.is_listed = bool(parts[PartKind.PAGES] or parts[PartKind.DELTA])
        result.note("Part", ", ".join(str(path) for path in parts.values() if path))
        if result.reason is None and not result.is_listed:
            result.reason = "not published yet"
            if not self._site.wwwroot and self._site.publish:
                result.reason = "wwwroot is not given"
                result.note("To change", "Pass --wwwroot DIR, so that the sitemaps can be read.")
            else:
                result.note("To change", f"No sitemap in {self._folder.folder} has it. Run emit.")
        elif result.reason and result.is_listed:
            result.note("Due to go", f"{result.reason}, at the next generation")
            result.reason = None

    def _warn(self, result: Explanation) -> None:
        state, problem = self._catalog.last, self._catalog.troubles.problem
        result.note("Last generation", state.generated_at and moment(state.generated_at))
        if problem:
            result.note("Warning", f"The last generation published nothing. {problem}")
        elif self._catalog.origin.open_outage:
            result.note("Warning", "The whole site fails, so what was known stands. See status.")
        elif state.generated_at and decide_differently(state.rules_digest, self._rules_digest):
            result.note(
                "Warning", "Settings or rules differ from that generation's. See emit --dry-run."
            )
