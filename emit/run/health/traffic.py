"""Finds the problems with the traffic in the ring: the log's as a whole, and each site's. Pure."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from emit.core.problem import Problem, Severity
from emit.core.remedies import REMEDIES
from emit.report.summary import why_no_visits
from emit.run.farm.roles import only_ships
from emit.traffic.overview import Overview
from logpipe.reasons import Reason
from logpipe.ring.rows import DAY_SEC
from logpipe.settings.schema import Settings, Site

_SILENCE_SEC = 2 * DAY_SEC
# On a quiet site, a stray line may well be the last for a while.
_UNREADABLE_LINES = 10
_UNREADABLE_SEC = 600
_SHOWN_HOSTS = 5
_PIPE_REMEDY = (
    "Check that the web server writes to the log that you follow, or pipes its log to "
    "sitemap-logpipe with this config.ini (in Apache, with GlobalLog). The server's error log "
    "may say what is wrong. To repair the setup, run the installer again. To read a log by hand, "
    "run `traffic-sitemap ingest LOG`."
)


def log_problems(settings: Settings, overview: Overview, now: int) -> Iterator[Problem]:
    if problem := _no_requests(settings, overview, now):
        yield problem
    if (shed_at := overview.last_seen(Reason.SHED) or 0) >= now - now % DAY_SEC - DAY_SEC:
        cause = (
            "Some log lines were dropped today or yesterday, because their visits could not be "
            "stored."
        )
        yield Problem(
            "consumer",
            cause,
            "Check that DataDir is writable and its disk has room. The consumer's messages, "
            "usually in the web server's error log, give the cause.",
            shed_at,
        )
    # Scanners send any Host. If one is a site's real name, that site fails for lack of visits.
    if others := overview.lines().other_hosts.most_common(_SHOWN_HOSTS):
        hosts = ", ".join(f"{host} ({count:,})" for host, count in others)
        remedy = (
            "You can ignore names that are not yours. If one is yours, correct SiteUrl in "
            "config.ini, add the name to Aliases, or give it a section of its own."
        )
        cause = f"The log has requests for hosts that are not configured: {hosts}."
        yield Problem("hosts", cause, remedy, severity=Severity.WARNING)


def visit_problems(
    settings: Settings, overview: Overview, now: int, site: Site
) -> Iterator[Problem]:
    # If no request arrives at all, that is said once, and not again for each site.
    if not _no_requests(settings, overview, now):
        yield from _no_visits(settings, overview, now, site)
    if overview.lacks_sizes(site):
        cause = "The log has no response sizes, so edits may be noticed later."
        remedy = (
            "If you used the installer for Apache or IIS, run the installer again to add them. "
            "If you wrote the log format yourself, add %B (Apache) or $body_bytes_sent (nginx)."
        )
        yield Problem("sizes", cause, remedy, severity=Severity.WARNING)


def _no_requests(settings: Settings, overview: Overview, now: int) -> Problem | None:
    """Return why no request reaches the ring, if none does."""
    line_at = overview.last_seen()
    if line_at is None:
        if all(site.has_sources for site in settings.sites):
            return None
        return Problem("traffic", "No log line has arrived yet.", _PIPE_REMEDY, now)
    if line_at < now - _SILENCE_SEC:
        return Problem("traffic", "No log line has arrived for two days.", _PIPE_REMEDY, line_at)
    read_at, unreadable_at = overview.last_understood(), overview.last_seen(Reason.UNREADABLE)
    since = min(now, read_at or now)
    is_many = overview.lines().discarded[Reason.UNREADABLE] >= _UNREADABLE_LINES
    if unreadable_at and (not read_at or (is_many and unreadable_at > read_at + _UNREADABLE_SEC)):
        remedy = (
            "Set LogFormat in config.ini to your server's log format, or JsonKeys for a JSON "
            "log. The consumer quotes one such line in its messages, usually in the server's "
            "error log."
        )
        return Problem("traffic", "Log lines arrive, but none fits a known format.", remedy, since)
    if (read_at or 0) < now - _SILENCE_SEC:
        cause = "Log lines arrive, but none is a request."
        return Problem("traffic", cause, REMEDIES[Reason.SERVER_MESSAGE].step, since)
    return None


def _no_visits(settings: Settings, overview: Overview, now: int, site: Site) -> Iterator[Problem]:
    newest, newest_of_all = overview.newest_visit(site), overview.newest_visit(*settings.sites)
    # A site with sources can do without visits, and a farm's node need not serve every site.
    is_excused = site.has_sources or (only_ships(settings) and newest != newest_of_all)
    severity = Severity.WARNING if is_excused else Severity.FAILURE
    if newest is None:
        remedy = (None if newest_of_all else _why_all_discarded(overview)) or _PIPE_REMEDY
        yield Problem("traffic", "No visit has arrived.", remedy, now, severity)
    elif now - newest > site.visit_timeout_sec:
        cause = "No visit has arrived within VisitTimeoutSec."
        yield Problem("traffic", cause, _PIPE_REMEDY, newest, severity)
    elif now - newest > DAY_SEC:
        cause = "No visit has arrived for over a day."
        yield Problem("traffic", cause, _PIPE_REMEDY, newest, Severity.WARNING)


def _why_all_discarded(overview: Overview) -> str | None:
    lines = overview.lines()
    # Our own requests, such as those of an earlier `doctor`, explain nothing.
    discarded = Counter({r: n for r, n in lines.discarded.items() if r != Reason.OWN_FETCH})
    return why_no_visits(replace(lines, discarded=discarded), None)
