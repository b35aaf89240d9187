"""Reading a log on several cores."""

import random
from collections import Counter

import pytest

from logpipe.datadir import DataDir
from logpipe.ring.room import Room
from logpipe.settings.load import load_settings
from logpipe.settings.sources import Options
from logpipe.sources import parallel
from logpipe.sources.ingest import Ingest
from tests.support.logs import DAY, NOON, SITE, line, ring_rows, tagged, write_log


def sums(log, data, *, use_cores):
    settings = load_settings(Options(site=SITE, data=data, assignments=["DiskMinFreeMB=0"]))
    ingest = Ingest(Room(DataDir(data), settings), tally_bytes=200_000, use_cores=use_cores)
    ingest.read([log, log])  # The second reading must find nothing new.
    ingest.close()
    hits, last_seen = Counter(), Counter()
    for row in ring_rows(data):
        key = (row.status, row.kind, row.agent, row.url)
        hits[key] += row.hits
        last_seen[key] = max(last_seen[key], row.last_seen if row.status else 0)
    return hits, last_seen


@pytest.mark.parametrize("seed", [1, 2])
def test_parallel_ingest_gives_the_same_sums_as_serial(tmp_path, monkeypatch, seed):
    pick = random.Random(seed)
    lines = [
        pick.choice([line, line, tagged])(
            f"/page-{pick.randrange(200)}{pick.choice(['', '.css', '?id=1', '?gclid=1'])}",
            pick.choice([200, 200, 304, 404]),
            at=NOON + pick.randrange(2 * DAY),
        )
        for _ in range(8000)
    ]
    for bad in ("junk", "x" * 70_000, "x" * 250_000, line("/cut")[:60]):
        lines.insert(pick.randrange(1000, len(lines)), bad)
    log = write_log(tmp_path / "access.log", lines)

    stretches, read_in_parallel = [], parallel.read_in_parallel

    def watched(*args):
        for stretch in read_in_parallel(*args):
            stretches.append(stretch.end)
            yield stretch

    monkeypatch.setattr(parallel, "read_in_parallel", watched)
    monkeypatch.setattr(parallel, "worker_count", lambda settings: 2)
    monkeypatch.setattr(parallel, "MIN_PARALLEL_BYTES", 1)
    monkeypatch.setattr(parallel, "_STRETCH_BYTES", 150_000)
    serial = sums(log, tmp_path / "serial", use_cores=False)
    assert sums(log, tmp_path / "parallel", use_cores=True) == serial
    assert serial[0].total() == len(lines)
    assert len(stretches) > 2
