"""With VerifyCrawlers=1, keeps the files of the crawlers' addresses current."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from logpipe.errors import describe, printable
from logpipe.files import replace_file
from logpipe.ring.rows import DAY_SEC
from logpipe.rules.agents import CRAWLERS
from logpipe.rules.ranges import MAX_FILE_BYTES, parse_ranges
from logpipe.settings.schema import Settings

_RETRY_SEC = 3600
_FETCH_SEC = 10
_RECORD = ".fetched"  # when the next fetch is due, and what went wrong in the last


def update_ranges(settings: Settings, now: int) -> list[str]:
    """Fetch the files if that is due, and return the problems. A bad answer replaces nothing."""
    folder = settings.ranges_folder
    if not (settings.verify_crawlers and folder) or 0 < _read_record(folder)[0] - now <= DAY_SEC:
        return []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _save_record(folder, now + _RETRY_SEC, [])  # First, so that a failure can't make it spin.
        problems = list(_fetch_all(folder))
        _save_record(folder, now + (_RETRY_SEC if problems else DAY_SEC), problems)
    except OSError as error:
        return [f"The crawlers' ranges were not updated. {describe(error)}"]
    return problems


def range_problems(settings: Settings) -> list[str]:
    """Return what went wrong in the last update."""
    folder = settings.ranges_folder
    return _read_record(folder)[1] if settings.verify_crawlers and folder else []


def _read_record(folder: Path) -> tuple[int, list[str]]:
    with suppress(OSError, ValueError, KeyError, TypeError):  # It only spares fetches.
        record = json.loads((folder / _RECORD).read_bytes())
        return int(record["due_at"]), list(map(str, record["problems"]))
    return 0, []


def _save_record(folder: Path, due_at: int, problems: list[str]) -> None:
    replace_file(folder / _RECORD, [json.dumps({"due_at": due_at, "problems": problems}).encode()])


def _fetch_all(folder: Path) -> Iterator[str]:
    from concurrent.futures import ThreadPoolExecutor

    urls = {name: crawler.ranges for name, crawler in CRAWLERS.items() if crawler.ranges}
    # Together, so that a machine with no way out waits for one timeout only.
    with ThreadPoolExecutor(len(urls)) as pool:
        answers = {url: pool.submit(_fetch, url) for url in set(urls.values())}
    failed = {}
    for name, url in urls.items():
        path = folder / f"{name}.json"
        if error := answers[url].exception():
            failed[path.name] = f"{url}: {printable(str(error) or type(error).__name__, 200)}"
        # Consumers read the files again whenever one is replaced.
        elif not (path.exists() and path.read_bytes() == answers[url].result()):
            replace_file(path, [answers[url].result()], mode=0o644)
    if failed:
        yield (
            f"{', '.join(failed)} could not be updated ({next(iter(failed.values()))}). Any older "
            "copy stays in use. Let this machine reach that host, or set VerifyCrawlers=0."
        )


def _fetch(url: str) -> bytes:
    import httpx  # It is slow to import.

    from emit.inspect.origin import USER_AGENT

    data, deadline = b"", time.monotonic() + 2 * _FETCH_SEC
    headers = {"User-Agent": USER_AGENT, "Accept-Encoding": "identity"}
    with httpx.stream(
        "GET", url, headers=headers, timeout=_FETCH_SEC, follow_redirects=True
    ) as got:
        if got.status_code != httpx.codes.OK:
            raise ValueError(f"it answers {got.status_code}")
        for chunk in got.iter_raw():
            data += chunk
            if len(data) > MAX_FILE_BYTES or time.monotonic() > deadline:
                raise ValueError("the answer is too long")
    parse_ranges(data.decode("utf-8-sig"))
    return data
