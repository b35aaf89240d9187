"""Downloads the IP ranges that search engines publish for their crawlers (VerifyCrawlers=1)."""

import json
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
_FETCH_SEC = 20
_MAX_REDIRECTS = 5
_RECORD = ".fetched"  # when the next fetch is due, and what went wrong in the last


def update_ranges(settings: Settings, now: int) -> list[str]:
    """Fetch the files if that is due, and return the problems. A bad answer replaces nothing."""
    folder = settings.ranges_folder
    if not (settings.verify_crawlers and folder) or 0 < _read_record(folder)[0] - now <= DAY_SEC:
        return []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _save_record(folder, now + _RETRY_SEC, [])  # First, so that a crash delays the retry too.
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
    with suppress(OSError, ValueError, KeyError, TypeError):  # Without it, we fetch again.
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
    from emit.http import Deadline, call_service  # httpx is slow to import.

    response = call_service(
        "GET",
        url,
        {},
        deadline=Deadline(_FETCH_SEC),
        max_bytes=MAX_FILE_BYTES + 1,
        max_redirects=_MAX_REDIRECTS,
    )
    if response.status != 200:
        raise ValueError(f"it answers {response.status}")
    if len(data := response.read()) > MAX_FILE_BYTES:
        raise ValueError("the answer is too long")
    parse_ranges(data.decode("utf-8-sig"))
    return data
