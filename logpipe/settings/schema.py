"""Every setting: its name in config.ini, its parser and its default."""

from collections.abc import Callable
from dataclasses import MISSING, dataclass, field
from pathlib import Path
from typing import Any

from logpipe.formats.jsonkeys import JsonKeys, parse_json_keys
from logpipe.formats.template import checked_template
from logpipe.settings import values
from logpipe.settings.values import Address, Selector

_SECONDS = values.whole(1, hint="Write seconds: 86400 is a day, 2592000 is 30 days")
_METHODS = ("visits", "log", "depth", "none")
_EXTENSIONS = ("image", "video", "news", "hreflang")


def _setting(name: str, parse: Callable[[str], object], default: object = MISSING) -> Any:
    return field(default=default, metadata={"name": name, "parse": parse})


@dataclass(frozen=True, slots=True, kw_only=True)
class Site:
    url: Address = _setting("SiteUrl", values.site_address)
    aliases: tuple[tuple[str, int | None], ...] = _setting("Aliases", values.hosts, ())
    wwwroot: Path | None = _setting("wwwroot", Path, None)
    wwwhost: Path | None = _setting("wwwhost", Path, None)
    normalization_file: Path | None = _setting("NormalizationFile", Path, None)
    disallow_file: Path | None = _setting("DisallowFile", Path, None)
    include_file: Path | None = _setting("IncludeFile", Path, None)
    priority_file: Path | None = _setting("PriorityFile", Path, None)

    source_folder: Path | None = _setting("SourceFolder", Path, None)
    url_list: Path | str | None = _setting("UrlList", values.file_or_stdin, None)
    imports: tuple[Path | str, ...] = _setting("ImportSitemaps", values.files_or_urls, ())
    solr_query: str | None = _setting("SolrQuery", values.query_url, None)
    solr_template: str | None = _setting("SolrTemplate", values.url_template, None)
    link_depth: int = _setting("LinkDepth", values.whole(0, 100), 0)
    max_linked_urls: int = _setting("MaxLinkedUrls", values.whole(1), 50_000)
    link_graph: bool = _setting("LinkGraph", values.switch, False)

    visit_timeout_sec: int = _setting("VisitTimeoutSec", _SECONDS, 2_592_000)
    min_visits: int = _setting("MinVisits", values.whole(1), 1)
    include_pdf: bool = _setting("IncludePdf", values.switch, True)
    count_crawlers: bool = _setting("CountCrawlers", values.switch, False)
    priority_method: str = _setting("PriorityMethod", values.one_of(*_METHODS), "visits")
    observe_changefreq: bool = _setting("ObserveChangefreq", values.switch, False)

    origin: Address | None = _setting("Origin", values.address_or_none, None)
    is_origin_given: bool = False  # if not, `origin` is SiteUrl's server, or None
    inspections_per_second: float = _setting("InspectionsPerSecond", values.number(0), 10)
    max_inspection_sec: int = _setting("MaxInspectionSec", values.whole(0), 600)
    gzip: bool = _setting("gzip", values.switch, True)
    decompress: bool = _setting("Decompress", values.switch, True)
    content_selector: Selector | None = _setting("ContentSelector", Selector, None)
    ignore_selectors: Selector | None = _setting("IgnoreSelectors", Selector, None)

    publish: bool = _setting("PublishSitemap", values.switch, True)
    write_to_robots: bool = _setting("WriteToRobots", values.switch, False)
    help_ssp: bool = _setting("HelpSSP", values.switch, False)
    sitemap_name: str = _setting("SitemapName", values.sitemap_name, "trafficbasedsspsitemap")
    compress: bool = _setting("CompressSitemaps", values.switch, False)
    max_urls: int = _setting("MaxUrlsPerSitemap", values.whole(1, 50_000), 50_000)
    max_sitemap_mb: float = _setting("MaxSitemapMB", values.number(0.001, 50), 50)
    sections: tuple[str, ...] = _setting("Sections", values.words, ())
    period_hours: float = _setting("SitemapGenerationPeriodHours", values.number(0.0001), 24)
    delta_window_sec: int = _setting("DeltaWindowSec", _SECONDS, 86_400)
    max_loss_percent: int = _setting("MaxLossPercent", values.whole(0, 100), 50)
    incident_hold_sec: int = _setting("IncidentHoldSec", values.whole(0), 259_200)
    extensions: tuple[str, ...] = _setting("Extensions", values.some_of(*_EXTENSIONS), ())
    text_sitemap: bool = _setting("TextSitemap", values.switch, False)
    atom_feed: bool = _setting("AtomFeed", values.switch, False)
    stylesheet: bool = _setting("Stylesheet", values.switch, False)
    upload_url: str | Path | None = _setting("UploadUrl", values.remote_folder, None)

    ping: bool = _setting("PingSearchEngines", values.switch, False)
    indexnow_endpoint: str | None = _setting(
        "IndexNowEndpoint", values.endpoint_or_none, "https://api.indexnow.org/indexnow"
    )
    ping_urls: tuple[str, ...] = _setting("PingUrls", values.endpoints, ())
    search_console_key_file: Path | None = _setting("SearchConsoleKeyFile", Path, None)
    search_console_property: str | None = _setting("SearchConsoleProperty", str, None)

    @property
    def key(self) -> str:
        """The site's name in the ring. It outlives a move to HTTPS or a renamed section."""
        return self.url.authority

    @property
    def base_path(self) -> str:
        """The folder that the site is in: "/", or like "/project/". Its URLs begin with this."""
        return values.path_of(self.url)

    @property
    def base_url(self) -> str:
        """SiteUrl without its last slash. A stored URL has the path already, and follows `url`."""
        return values.with_path(self.url)

    @property
    def owns_robots(self) -> bool:
        """Crawlers read only the robots.txt at the host's root."""
        return self.base_path == "/"

    def path_within(self, url: str, *, ignore_case: bool = False) -> str | None:
        """/project/page as /page. None for a URL that is outside the site."""
        base = self.base_path
        if url.startswith(base) or (ignore_case and url.lower().startswith(base.lower())):
            return url[len(base) - 1 :]
        return None

    def with_home_slash(self, url: str) -> str:
        """/project as /project/, since a sitemap in that folder may not name the former."""
        path, mark, query = url.partition("?")
        return f"{path}/{mark}{query}" if path and f"{path}/" == self.base_path else url

    @property
    def stylesheet_name(self) -> str:
        """Empty if there is none."""
        return f"{self.sitemap_name}.css" if self.stylesheet else ""

    @property
    def has_sources(self) -> bool:
        """Other than traffic."""
        return any(
            (self.source_folder, self.url_list, self.imports, self.solr_query, self.link_depth)
        )

    @property
    def keeps_links(self) -> bool:
        return bool(self.link_depth) or self.link_graph or self.priority_method == "depth"

    @property
    def wanted_details(self) -> tuple[str, ...]:
        """What is read from each page besides what every site needs."""
        return (*self.extensions, "links") if self.keeps_links else self.extensions


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """The sites, and the settings that all of them share."""

    sites: tuple[Site, ...]
    # Sites that --site left out: their lines must not be taken for the chosen site's.
    other_sites: tuple[Site, ...] = ()
    config_file: Path | None = None
    warnings: tuple[str, ...] = ()

    data_dir: Path | None = _setting("DataDir", Path, None)
    user: str | None = _setting("User", str, None)
    log_format: str | None = _setting("LogFormat", checked_template, None)
    json_keys: JsonKeys = _setting("JsonKeys", parse_json_keys, ())
    max_snapshot_mb: float = _setting("MaxSnapshotFileMB", values.number(0.1), 4096)
    max_memory_mb: int = _setting("MaxMemoryCacheMB", values.whole(28), 32)
    merge_memory_mb: int = _setting("MergeCacheMemoryMB", values.whole(256), 512)
    dask_scheduler: str | None = _setting("DaskScheduler", values.scheduler, None)
    crawler_ranges: Path | None = _setting("CrawlerRanges", Path, None)
    verify_crawlers: bool = _setting("VerifyCrawlers", values.switch, False)
    disk_min_free_mb: float = _setting("DiskMinFreeMB", values.number(0), 512)

    store: str | Path | None = _setting("Store", values.remote_folder, None)
    merger: bool = _setting("Merger", values.switch, False)
    ship_every_sec: int = _setting("ShipEverySec", values.whole(1, 3600), 120)

    @property
    def all_sites(self) -> tuple[Site, ...]:
        return self.sites + self.other_sites

    @property
    def ranges_folder(self) -> Path | None:
        """Where the crawlers' addresses are, if crawls are checked."""
        own = self.data_dir / "crawlers" if self.verify_crawlers and self.data_dir else None
        return self.crawler_ranges or own

    @property
    def longest_timeout_sec(self) -> int:
        return max(site.visit_timeout_sec for site in self.all_sites)
