"""Checks what is served: the home page, the sitemaps, robots.txt and the IndexNow key."""

import gzip
import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from protego import Protego

from emit.core.progress import Progress
from emit.inspect.connection import ORIGIN_REMEDY
from emit.inspect.origin import Origin, OriginResponse, Unreachable
from emit.inspect.parse.page import MAX_PAGE_BYTES
from emit.inspect.robots import fetch_robots, read_robots
from emit.publish.folder import PartKind, SitemapFolder
from emit.publish.notify.announce import is_notifying
from emit.publish.site import sitemap_folder
from emit.run.health.permissions import served_folder
from emit.store.catalog import Catalog
from emit.tools.doctor.check import Check, failure, ok, warning
from logpipe.datadir import DataDir
from logpipe.errors import printable
from logpipe.rules.agents import OWN_NAME
from logpipe.rules.robots import RobotsRules
from logpipe.settings.schema import Site

_NOT_ASKED = "not checked, since no Origin answers. See the line about the origin above."


class _WarningCollector(Progress):
    def __init__(self) -> None:
        self.warnings: list[str] = []

    def warn(self, message: str) -> None:
        self.warnings.append(message)


def check_served(
    site: Site, data: DataDir, catalog: Catalog, visited: Sequence[str]
) -> Iterator[Check]:
    """Check what the origin serves. robots.txt is tried on `visited`, a sample of the URLs."""
    subject = f"{site.key} origin"

    def check_files(origin: Origin | None) -> Iterator[Check]:
        folder = sitemap_folder(data, site)
        yield _index(site, folder, origin)
        yield from _robots(site, folder, catalog, origin, visited)
        yield _key(site, catalog, origin)

    if site.origin is None:
        yield warning(
            subject,
            "none is used, so only files are checked. To check what is served, set Origin to the "
            "server's address, or pass it once: --origin http://127.0.0.1",
        )
        yield from check_files(None)
        return
    with closing(Origin(site, site.origin)) as origin:
        try:
            home = origin.get(site.base_path)
        except Unreachable as error:
            yield _unreachable(subject, origin, error)
            yield from check_files(None)
            return
        yield _home(site, origin, home)
        try:
            yield from check_files(origin if home.status else None)
        except Unreachable as error:
            yield _unreachable(subject, origin, error)


def _unreachable(subject: str, origin: Origin, error: Unreachable) -> Check:
    return failure(subject, f"{origin.address} cannot be reached ({error}). {ORIGIN_REMEDY}")


def _home(site: Site, origin: Origin, home: OriginResponse) -> Check:
    subject, status = f"{site.key} origin", home.status
    text = f"{origin.address} {_answer(home)} for {site.base_path}"
    if status == 0 or status >= 500:
        return failure(subject, f"{text}. Check the scheme and port, and the server's error log.")
    if 300 <= status < 400:
        try:
            target = urlsplit(urljoin(f"{site.base_url}/", home.headers.get("location", "")))
        except ValueError:
            return failure(subject, f"{text}, which is not a URL. Correct the redirect.")
        there = f"{target.scheme}://{target.netloc}".lower()
        if there not in (str(site.url), str(origin.address)):
            return failure(subject, f"{text}. If that is where the site is, make it SiteUrl.")
        if (target.path or "/") == site.base_path and not target.query:
            remedy = "Set Origin to the server's final address, such as its HTTPS port."
            return failure(subject, f"{text}. {remedy}")
        if not site.path_within(target.path or "/", ignore_case=True):
            remedy = "Check SiteUrl, or have the server answer there."
            return warning(subject, f"{text}, which is outside the site and not listed. {remedy}")
    elif status != 200:
        remedy = f"Check that it serves {site.key}, and lets in the user agent {OWN_NAME}."
        return warning(subject, f"{text}. {remedy}")
    return ok(subject, text)


def _answer(fetched: OriginResponse) -> str:
    if 300 <= fetched.status < 400:
        return f"redirects to {printable(fetched.headers.get('location', 'nowhere'), 200)}"
    return f"answers {fetched.status}" if fetched.status else "gives no readable answer"


def _index(site: Site, folder: SitemapFolder, origin: Origin | None) -> Check:
    subject = f"{site.key} index"
    if not site.publish:
        return warning(subject, f"kept in {folder.folder}. To publish it, set PublishSitemap=1.")
    if not folder.has_index:  # The health model says why.
        return warning(
            subject, f"not checked, since no sitemap index has been written to {folder.folder}."
        )
    if origin is None:
        return warning(subject, _NOT_ASKED)
    # A rule that spares the index may still hide its parts.
    for path in (folder.index, *(part.path for part in folder.parts(PartKind.PAGES)[:1])):
        if fault := not_served(site, origin, path):
            return failure(subject, fault)
    return ok(subject, f"{site.base_url}/{folder.index.name} is served as written")


def not_served(site: Site, origin: Origin, path: Path) -> str | None:
    """Fetch a file of wwwroot. If it does not arrive as written, return why, and the remedy."""
    before, url = _contents(path), site.base_path + path.name
    fetched = origin.get(url)
    # The emitter may have replaced the file meanwhile.
    if fetched.status == 200 and fetched.body in (*before, *_contents(path)):
        return None
    answer = "answers with other bytes than the file's" if fetched.status == 200 else None
    remedy = _serving_remedy(site, path, fetched.status)
    return f"{origin.address} {answer or _answer(fetched)} for {url}. {remedy}"


def _contents(path: Path) -> list[bytes]:
    """Return the bodies that a fetch of the file may give. A .gz file may arrive unpacked."""
    with path.open("rb") as file:
        forms = [file.read(MAX_PAGE_BYTES)]
    if path.suffix == ".gz":
        with suppress(EOFError), gzip.open(path) as unpacked:
            forms.append(unpacked.read(MAX_PAGE_BYTES))
    return forms


def _robots(
    site: Site,
    folder: SitemapFolder,
    catalog: Catalog,
    origin: Origin | None,
    visited: Sequence[str],
) -> Iterator[Check]:
    subject, collected = f"{site.key} robots.txt", _WarningCollector()
    answer = catalog.robots.served
    if origin:
        answer = fetch_robots(site, origin, answer, collected).text
    texts = read_robots(site, answer).texts
    is_current = origin is not None and not collected.warnings
    served = [answer or ""] if is_current else [*texts.values()]
    for text in collected.warnings:
        yield warning(subject, text)
    yield from _below_a_path(subject, site)

    index, ignore_case = site.base_path + folder.index.name, catalog.log.ignore_case
    faults = (
        _blocking(subject, source, text, site.base_path, index, visited, ignore_case=ignore_case)
        for source, text in texts.items()
    )
    if found := [*filter(None, faults)]:
        yield from found
    elif texts or is_current:
        yield ok(subject, "blocks neither the home page nor the index")
    if not site.publish or not (site.owns_robots or texts or is_current):
        return
    url = f"{site.url}{index}"
    if any(url in Protego.parse(text).sitemaps for text in served):
        yield ok(subject, "names the index")
    else:
        # Without WriteToRobots, the engines may have been told in another way.
        verdict = failure if site.write_to_robots and folder.has_index and is_current else warning
        how = (
            "Add" if site.write_to_robots or not site.owns_robots else "Set WriteToRobots=1, or add"
        )
        yield verdict(subject, f"does not name the index. {how} this line: Sitemap: {url}")


def _below_a_path(subject: str, site: Site) -> Iterator[Check]:
    """For a site below a path, warn if its robots.txt is misplaced or cannot be read."""
    if site.owns_robots:
        return
    hosts = f"{site.url}/robots.txt"
    if site.wwwroot and (stray := site.wwwroot / "robots.txt").is_file():
        remedy = "Move its rules there, or to disallow.txt."
        yield warning(subject, f"{stray} has no effect: crawlers read only {hosts}. {remedy}")
    if site.origin is None:
        yield warning(
            subject,
            f"{hosts} is not read without Origin. Copy its rules to disallow.txt, and check that "
            f"it has this line: Sitemap: {site.base_url}/{site.sitemap_name}.xml",
        )


def _blocking(
    subject: str,
    source: str,
    text: str,
    home: str,
    index: str,
    visited: Sequence[str],
    *,
    ignore_case: bool,
) -> Check | None:
    blocks = RobotsRules(text, ignore_case=ignore_case).blocks
    if all(map(blocks, (home, index, *(url for url in visited if url != "/robots.txt")))):
        remedy = (
            "Remove its line 'Disallow: /'." if home == "/" else f"Add this line: Allow: {home}"
        )
        return failure(subject, f"{source} blocks everything. {remedy}")
    if blocks(index):
        stem = index.removesuffix(".xml")
        return failure(subject, f"{source} blocks the index. Add this line: Allow: {stem}")
    if blocks(home):
        return warning(subject, f"{source} blocks the home page. To list it, add: Allow: {home}$")
    if RobotsRules(text, is_ours=True, ignore_case=ignore_case).blocks(home):
        remedy = "Check the groups for *, Googlebot and Bingbot."
        return warning(subject, f"{source} shuts some crawlers out of the home page. {remedy}")
    return None


def _key(site: Site, catalog: Catalog, origin: Origin | None) -> Check:
    subject, key = f"{site.key} IndexNow key", catalog.manifest.indexnow_key
    if not (is_notifying(site) and site.indexnow_endpoint and site.wwwroot):
        return ok(subject, "not needed, since IndexNow is off")
    path = site.wwwroot / f"{key}.txt"
    if key is None:
        return warning(subject, "none yet. A generation makes it: traffic-sitemap emit")
    if not path.exists():
        return failure(subject, f"{path} is missing. To restore it, run: traffic-sitemap emit")
    if origin is None:
        return warning(subject, _NOT_ASKED)
    fault = not_served(site, origin, path)
    return failure(subject, fault) if fault else ok(subject, "served as written")


def is_on_iis(site: Site) -> bool:
    """Return whether IIS serves the site, going by the alias W3SVC<id> from its installer."""
    return any(host.startswith("w3svc") for host, _ in site.aliases)


def _serving_remedy(site: Site, path: Path, status: int) -> str:
    stem = site.sitemap_name if path.name.startswith(site.sitemap_name) else path.stem
    if status in (401, 403):
        remedy = "Let everyone read it: check the file's mode and the server's access rules."
        if is_on_iis(site):
            return f"{remedy} In IIS, allow anonymous authentication."
        return (
            f"{remedy} In Apache, the folder's <Directory> needs 'Require all granted', and no "
            f"'Deny from all'. With SELinux, see its label: ls -dZ {shlex.quote(str(path.parent))}"
        )
    remedy = (
        _iis_remedy(path.parent, stem)
        if is_on_iis(site)
        else _apache_remedy(site, path.parent, stem)
    )
    if 300 <= status < 400:
        return f"If the site is there, correct SiteUrl or Origin. Otherwise: {remedy}"
    return remedy


def _apache_remedy(site: Site, folder: Path, stem: str) -> str:
    # A rule sees the whole path in the server's configuration, and only the name in an .htaccess.
    above = "" if site.base_path == "/" else "(.*/)?"
    return (
        f"Check that {folder} is {served_folder(site)}, and that no proxy, rewrite rule or cache "
        f"takes the request. In Apache, put 'ProxyPassMatch ^{site.base_path}{stem} !' before any "
        f"ProxyPass, and this before the other rules: RewriteRule ^/?{above}{stem} - [END]"
    )


def _iis_remedy(folder: Path, stem: str) -> str:
    if _runs_asp_net_core(folder):
        return (
            "ASP.NET Core serves nothing from its content root. "
            f"In config.ini, set wwwroot={folder / 'wwwroot'}"
        )
    if _runs_asp_net_core(folder.parent):
        return (
            f"Check that {folder} is the application's web root, and that it calls "
            "app.UseStaticFiles(): MapStaticAssets serves only the files that it was built with."
        )
    return (
        f"Check that {folder} is the site's folder, and that IIS has the feature Static Content. "
        "With ARR or URL Rewrite, put this before the other rules, the server's global ones too: "
        f'<rule name="{stem}" stopProcessing="true"><match url="^({stem}|[0-9a-f]{{32}}\\.txt$)" />'
        '<action type="None" /></rule>'
    )


def _runs_asp_net_core(folder: Path) -> bool:
    with suppress(OSError):
        return b"<aspNetCore" in (folder / "web.config").read_bytes()
    return False
