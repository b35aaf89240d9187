"""Checks a new installation: a request must reach the ring, and the index must be served.

The requests carry our own user agent. The ring counts them for their site and stores no URL, so
the check never adds a page to a sitemap. The IIS installer runs this module as a program:

    python -m emit.tools.doctor.end_to_end CONFIG BRIDGE_LOG
"""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from emit.inspect.origin import Origin, Unreachable
from emit.publish.folder import PartKind
from emit.publish.site import sitemap_folder
from emit.tools.doctor.served import is_on_iis, not_served
from logpipe.datadir import DataDir
from logpipe.errors import Failure, describe, printable
from logpipe.reasons import Reason
from logpipe.ring import frames
from logpipe.ring.reader import live_segments, read_frames, replaced_ids
from logpipe.ring.rows import Row, parse_rows
from logpipe.settings.load import load_settings, require_data_dir
from logpipe.settings.schema import Site
from logpipe.settings.sources import Options

_RESEND_SEC = 3
_TAIL_BYTES = 16 * 1024
_QUOTED_LINES = 3
# Where log files are followed, IIS may hold a line back for a minute.
_IIS_WAIT_SEC = 90
_IIS_REMEDY = (
    "IIS's log did not reach the task traffic-sitemap-logpipe. Check that its trace has started "
    "(logman query -ets), that the site logs to ETW, and that IIS has the feature HTTP Logging."
)


@dataclass(frozen=True, slots=True)
class LogRoute:
    """How the server's log gets to the ring."""

    wait_sec: float
    remedy: str
    messages: Path | None  # the file that the consumer's warnings go to
    mark: str = ""  # what its lines there contain


def check_end_to_end(
    sites: Sequence[Site], data: DataDir, route: LogRoute, say: Callable[[str], None]
) -> None:
    """Raise a Failure that gives the cause and remedy for every site that does not work."""
    reachable = [site for site in sites if site.origin]
    for site in sites:
        if not site.origin:
            say(f"Note: {site.base_url} was not checked, since it has no Origin.")
    faults = list(_ring_faults(reachable, data, route))
    for site in reachable:
        if fault := _serving_fault(site, data, say):
            faults.append(f"{site.base_url}: {fault}")
    if faults:
        raise Failure(" ".join(faults))


@contextmanager
def _origin_of(site: Site) -> Iterator[Origin]:
    assert site.origin
    with closing(Origin(site, site.origin)) as origin:
        try:
            yield origin
        except Unreachable as error:
            raise Failure(
                f"{site.base_url}: {site.origin} cannot be reached ({error}). Start the site, "
                "or set Origin in config.ini to an address that this machine serves it on."
            ) from error


def _ring_faults(sites: Sequence[Site], data: DataDir, route: LogRoute) -> Iterator[str]:
    read_to = {segment.id: segment.size for segment in live_segments(data.ring)}
    waiting, other_hosts = {site.key: site for site in sites}, set[str]()
    deadline, send_at = None, 0.0
    while waiting and (deadline is None or time.monotonic() < deadline):
        # More than once: just after a reload or a trace's start, a request may go unlogged.
        if time.monotonic() >= send_at:
            for site in waiting.values():
                with _origin_of(site) as origin:
                    origin.get(f"{site.base_path}{site.sitemap_name}.xml")
            send_at = time.monotonic() + _RESEND_SEC
            deadline = deadline or time.monotonic() + route.wait_sec
        time.sleep(0.1)
        for row in _new_rows(data, read_to):
            if row.kind == Reason.OWN_FETCH:
                waiting.pop(row.site, None)
            elif row.kind == Reason.OTHER_HOST and row.url:
                other_hosts.add(row.url)
    if not waiting:
        return
    names = ", ".join(site.base_url for site in waiting.values())
    yield (
        f"A test request for {names} was not counted from the log within {route.wait_sec:g} "
        "seconds."
    )
    if other_hosts:
        logged = ", ".join(sorted(other_hosts)[:5])
        yield f"Requests were logged for {logged}. If that is the site, add it to Aliases."
    yield route.remedy
    if said := _last_messages(route):
        yield f"{route.messages} says: {said}"


def _new_rows(data: DataDir, read_to: dict[str, int]) -> Iterator[Row]:
    """Yield the rows past the offsets in `read_to`, and advance those."""
    for segment in live_segments(data.ring):
        start = read_to.get(segment.id, 0)
        # A compacted segment is new, but its rows are not.
        if segment.size > start and not replaced_ids(segment):
            for frame in read_frames(segment, lambda _: None, start=start):
                read_to[segment.id] = frame.end
                yield from parse_rows(frames.decompress(frame.payload))


def _last_messages(route: LogRoute) -> str:
    """Return the consumer's last messages, since undoing the installation may delete its log."""
    lines = []
    if route.messages and route.messages.is_file():
        with suppress(OSError), route.messages.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = file.read().decode(errors="replace").splitlines()
    ours = [printable(line, 400) for line in lines if line and route.mark in line]
    return " | ".join(ours[-_QUOTED_LINES:])


def _serving_fault(site: Site, data: DataDir, say: Callable[[str], None]) -> str | None:
    if not (site.publish and site.wwwroot) or site.upload_url:
        say(f"Note: {site.base_url}'s index was not fetched, since it is not published here.")
        return None
    if not site.wwwroot.is_dir():
        return f"{site.wwwroot} is not a folder. Correct wwwroot in config.ini."
    folder = sitemap_folder(data, site)
    try:
        folder.require_own_index()
    except Failure as error:
        return str(error)
    with _origin_of(site) as origin:
        if not folder.has_index:
            with _test_file(site.wwwroot, site.sitemap_name) as path:
                if fault := not_served(site, origin, path):
                    return fault
            say(
                f"Note: {site.base_url} gets its first sitemap after its first visits. A test "
                "file was served correctly in its place."
            )
            return None
        # A rule that spares the index may still hide its parts.
        for path in (folder.index, *(part.path for part in folder.parts(PartKind.PAGES)[:1])):
            if fault := not_served(site, origin, path):
                return fault
        url = f"{site.base_url}/{folder.index.name}"
        wants_line = site.write_to_robots and site.owns_robots
        if wants_line and url.encode() not in (origin.get("/robots.txt").body or b""):
            say(f"Note: the robots.txt that is served lacks this line. Add it: Sitemap: {url}")
    return None


@contextmanager
def _test_file(folder: Path, sitemap_name: str) -> Iterator[Path]:
    """Write a temporary file, named so that the server's rules treat it like the index."""
    token = os.urandom(4).hex()
    path = folder / f"{sitemap_name}-check-{token}.xml"
    try:
        with path.open("x", encoding="ascii") as file:
            file.write(f"<check>{token}</check>\n")
        yield path
    finally:
        path.unlink(missing_ok=True)


def main(config: str, bridge_log: str, wait_sec: float = _IIS_WAIT_SEC) -> int:
    def say(text: str) -> None:
        print(text.encode("ascii", "backslashreplace").decode())  # Any code page has ASCII.

    try:
        settings = load_settings(Options(Path(config)))
        route = LogRoute(wait_sec, _IIS_REMEDY, Path(bridge_log))
        check_end_to_end(
            [*filter(is_on_iis, settings.sites)], require_data_dir(settings), route, say
        )
    except (Failure, OSError) as error:
        say(describe(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2]))
