"""Log lines to feed the product, and the rows that it made of them."""

from datetime import UTC, datetime
from pathlib import Path

from logpipe.ring.reader import read_rows
from logpipe.ring.rows import Row

SITE = "https://www.example.com"
HOST = "www.example.com"
NOON = 1_741_608_000  # 2025-03-10 12:00:00 UTC
DAY = 86_400
BROWSER = "Mozilla/5.0"
GOOGLEBOT = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"


def iso(at) -> str:
    """A value for --now."""
    return datetime.fromtimestamp(at, UTC).isoformat()


def line(target, status=200, *, at=NOON, agent=BROWSER, user="-", method="GET", size=5000) -> str:
    """One line of the combined format, without its newline."""
    stamp = datetime.fromtimestamp(at, UTC).strftime("%d/%b/%Y:%H:%M:%S +0000")
    request = f"{method} {target} HTTP/1.1"
    return f'192.0.2.1 - {user} [{stamp}] "{request}" {status} {size} "-" "{agent}"'


def tagged(
    target,
    status=200,
    *,
    at=NOON,
    agent=BROWSER,
    user="-",
    method="GET",
    host=HOST,
    scheme="https",
    port=443,
    content_type="text/html",
    etag="-",
    last_modified="-",
    robots="-",
    authorization="-",
    file="-",
    size=None,
    client="192.0.2.1",
) -> str:
    """One line of our own format, without its newline: version 2 if it has a size, else 1."""
    tag, added = ("v1", ()) if size is None else ("v2", (size, client))
    request = (tag, host, scheme, port, at, f"{method} {target} HTTP/1.1")
    response = (status, content_type, etag, last_modified, robots)
    return "\t".join(map(str, (*request, *response, user, authorization, agent, file, *added)))


def log_bytes(lines) -> bytes:
    """Text is written as UTF-8; give bytes for anything else."""
    return b"".join((one if isinstance(one, bytes) else one.encode()) + b"\n" for one in lines)


def write_log(path, lines) -> Path:
    Path(path).write_bytes(log_bytes(lines))
    return Path(path)


def ring_rows(data_dir) -> list[Row]:
    """Every row in the ring, which must be undamaged."""
    warnings = []
    rows = list(read_rows(Path(data_dir) / "ring", warnings.append))
    assert not warnings
    return rows
