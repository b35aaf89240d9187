"""Seeded traffic for a made-up site, and its spelling as log lines."""

import functools
import itertools
import random
import time
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from tests.benchmark.shapes import SHAPES, slugs

HOST = "www.example.com"
SITE = f"https://{HOST}"
SPAN_SEC = 3 * 86400

ASSET_KINDS = (
    ("/static/css/{}.css?ver=6.4.2", "text/css"),
    ("/static/js/{}.min.js", "text/javascript"),
    ("/static/fonts/{}.woff2", "font/woff2"),
    ("/media/icons/{}.png", "image/png"),
    ("/media/photos/{}-1024x768.jpg", "image/jpeg"),
    ("/media/photos/{}-300x200.jpg", "image/jpeg"),
    ("/media/photos/{}.webp", "image/webp"),
)
PROBES = ("/.env", "/.git/config", "/wp-login.php", "/xmlrpc.php", "/phpmyadmin/index.php")
TRACKING = (
    "?utm_source=newsletter&utm_medium=email&utm_campaign=week-{week}",
    "?utm_source=social&utm_medium=post",
    "?fbclid=IwAR{click:032x}",
    "?gclid=Cj0K{click:032x}",
)
WEBKIT = "AppleWebKit/537.36 (KHTML, like Gecko)"
# Weight, then text. Each browser comes in many versions, as in a real log.
AGENTS = (
    (30, f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) {WEBKIT} Chrome/{{v}}.0.0.0 Safari/537.36"),
    (22, f"Mozilla/5.0 (Linux; Android 10; K) {WEBKIT} Chrome/{{v}}.0.0.0 Mobile Safari/537.36"),
    (
        20,
        "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 "
        "(KHTML, like Gecko) Version/17.5 Mobile/15E{v} Safari/604.1",
    ),
    (8, "Mozilla/5.0 (X11; Linux x86_64; rv:{v}.0) Gecko/20100101 Firefox/{v}.0"),
    (8, "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"),
    (5, "Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)"),
    (4, "Mozilla/5.0 (compatible; AhrefsBot/7.0; +http://ahrefs.com/robot/)"),
    (2, "facebookexternalhit/1.1 (+http://www.facebook.com/externalhit_uatext.php)"),
    (1, "curl/7.88.1"),
)
VERSIONS = range(100, 140)
NETWORKS = ("192.0.2", "198.51.100", "203.0.113")  # Reserved for documentation.


class Request(NamedTuple):
    at: int
    client: str
    agent: str
    referrer: str
    target: str
    status: int
    content_type: str
    page: str | None  # The path that this request earns a place in the sitemap, if any.
    host: str = HOST


class Visitors:
    """Draws the parts of a request that do not depend on what was asked for."""

    def __init__(self, rng, *, lines, ends_at):
        self.rng = rng
        self.step_sec = SPAN_SEC / lines
        self.starts_at = ends_at - SPAN_SEC
        self.agents = [
            text.format(v=version)
            for weight, text in AGENTS
            for version in VERSIONS
            for _ in range(weight)
        ]
        self.clients = [f"{network}.{host}" for network in NETWORKS for host in range(1, 255)]

    def draw(self, line_number):
        # A line is written when the response ends, but bears the time that the request began.
        delay_sec = self.rng.expovariate(1.0)
        at = int(self.starts_at + line_number * self.step_sec - delay_sec)
        return at, self.rng.choice(self.clients), self.rng.choice(self.agents)


def zipf(rng, ranked) -> Iterator:
    """Endless draws, the item of rank n with a chance proportional to 1/n."""
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(ranked) + 1)))
    while True:
        yield from rng.choices(ranked, cum_weights=weights, k=4096)


def host_names(count) -> list[str]:
    return [HOST, *(f"site-{number}.example.com" for number in range(1, count))]


def zipf_traffic(*, lines, pages, seed, ends_at, shape="plain", hosts=1) -> Iterator[Request]:
    """Half assets, 45% pages (a tenth with tracking parameters), 3% 404s and 2% redirects."""
    rng = random.Random(seed)
    visitors = Visitors(rng, lines=lines, ends_at=ends_at)
    popular_pages = zipf(rng, list(itertools.islice(SHAPES[shape](rng), pages)))
    names = slugs(rng)
    kinds = rng.choices(ASSET_KINDS, k=pages // 10 + 1)
    popular_assets = zipf(rng, [(path.format(next(names)), kind) for path, kind in kinds])
    dead_links = zipf(rng, [f"/archive/{next(names)}/" for _ in range(pages // 40 + 1)])
    referrer, names_of_hosts = "-", host_names(hosts)
    for number in range(lines):
        roll, page, content_type = rng.random(), None, "text/html"
        status = 304 if rng.random() < 0.08 else 200
        if roll < 0.50:
            target, content_type = next(popular_assets)
        elif roll < 0.95:
            target = page = next(popular_pages)
            referrer = rng.choice(("-", "https://www.google.com/", referrer))
            if rng.random() < 0.1:
                tracking = rng.choice(TRACKING)
                tracking = tracking.replace("?", "&") if "?" in target else tracking
                target += tracking.format(week=rng.randint(1, 52), click=rng.getrandbits(128))
        elif roll < 0.98:
            target, status = rng.choice(PROBES) if roll < 0.97 else next(dead_links), 404
        else:
            target, status = f"/old{next(popular_pages)}", 301
        host = names_of_hosts[zlib.crc32((page or target).encode()) % hosts]
        yield Request(*visitors.draw(number), referrer, target, status, content_type, page, host)
        if page:
            referrer = SITE + page


def distinct_traffic(*, lines, seed, ends_at, shape="plain") -> Iterator[Request]:
    """Every line a new page: nothing can be summed, which is the worst case for memory."""
    rng = random.Random(seed)
    visitors = Visitors(rng, lines=lines, ends_at=ends_at)
    for number, page in enumerate(itertools.islice(SHAPES[shape](rng), lines)):
        yield Request(*visitors.draw(number), "-", page, 200, "text/html", page)


def body_bytes(path) -> int:
    return 500 + zlib.crc32(path.encode()) % 60_000


@functools.lru_cache(maxsize=64)
def log_time(at) -> str:
    return time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(at))


def combined_line(request) -> str:
    size = 0 if request.status == 304 else body_bytes(request.target.partition("?")[0])
    return (
        f'{request.client} - - [{log_time(request.at)}] "GET {request.target} HTTP/1.1" '
        f'{request.status} {size} "{request.referrer}" "{request.agent}"\n'
    )


def tagged_line(request) -> str:
    """The LogFormat of conf/apache.conf, as Apache fills it for static files."""
    path = request.target.partition("?")[0]
    etag = last_modified = "-"
    if request.status in (200, 304):
        etag = f'\\"{body_bytes(path):x}-62ab0c8f3e1c0\\"'
        last_modified = "Thu, 02 Jan 2025 03:04:05 GMT"
    content_type = "-" if request.status == 304 else request.content_type
    file = f"/var/www/html{path}{'index.html' if request.page else ''}"
    size = 0 if request.status == 304 else body_bytes(path)
    return (
        f"v2\t{request.host}\thttps\t443\t{request.at}\tGET {request.target} HTTP/1.1\t"
        f"{request.status}\t{content_type}\t{etag}\t{last_modified}\t-\t-\t-\t{request.agent}\t{file}\t"
        f"{size}\t{request.client}\n"
    )
