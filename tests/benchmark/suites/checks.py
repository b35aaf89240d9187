"""Proof that a command did all of its work."""

import re

from tests.benchmark.measure import BenchmarkError
from tests.benchmark.traffic import SITE
from tests.support import in_process, sitemaps


def expect(what, found, expected) -> None:
    if found != expected:
        raise BenchmarkError(f"{found:,} {what}, where the log has {expected:,}")


def write_config(folder, **settings):
    given = {"SiteUrl": SITE, "DataDir": "data", "wwwroot": "www", **settings}
    (folder / "www").mkdir()
    (folder / "config.ini").write_text("".join(f"{k}={v}\n" for k, v in given.items()))
    return folder / "config.ini"


def emit_untimed(config) -> str:
    done = in_process.run(config, "emit")
    if done.exit_code:
        raise BenchmarkError(f"its ring could not be emitted:\n{done.output}")
    return done.stdout


def count_listed(wwwroot) -> int:
    return sum(part.read_bytes().count(b"<loc>") for part in sitemaps.parts(wwwroot))


def check_sitemaps(log, folder) -> None:
    expect("pages listed", count_listed(folder / "www"), log.pages)


def check_inspected(log, folder, site=None) -> None:
    """`site` is the folder that holds www, if that is not the run's own."""
    said = re.search(r"Pages inspected: ([\d,]+)", (folder / "output").read_text())
    expect("pages inspected", int(said[1].replace(",", "")) if said else 0, log.pages)
    expect("pages listed", len(sitemaps.entries((site or folder) / "www")), log.pages)


def check_ring(log, folder) -> None:
    summary = emit_untimed(write_config(folder))
    check_sitemaps(log, folder)
    # Most pages would still be listed if some lines had been dropped.
    counted = re.search(r"lines read.*: ([\d,]+)", summary)
    expect("lines counted", int(counted[1].replace(",", "")) if counted else 0, log.lines)
