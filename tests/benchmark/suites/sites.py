"""The suite of many small sites, where the fixed cost of each is all that counts."""

import subprocess
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from tests.benchmark.logs import Log
from tests.benchmark.measure import Case, run_for_cpu
from tests.benchmark.release import by_release, release_command
from tests.benchmark.suites.checks import count_listed, expect
from tests.benchmark.targets import EMITTER_MEMORY, max_ratio
from tests.benchmark.traffic import distinct_traffic, host_names, tagged_line
from tests.support.commands import TRAFFIC_SITEMAP

_PAGES = 50


@contextmanager
def sites(logs):
    """A first generation of many sites of 50 pages each, in CPU seconds."""
    hosts = host_names(max(2, logs.lines // 20_000))
    urls = _PAGES * len(hosts)
    requests = distinct_traffic(lines=urls, seed=logs.seed, ends_at=logs.ends_at)
    text = "".join(
        tagged_line(one._replace(host=hosts[n % len(hosts)])) for n, one in enumerate(requests)
    )

    def ingest(program, folder):
        sections = "".join(f"[{h}]\nSiteUrl=https://{h}\nwwwroot={h}\n" for h in hosts)
        (folder / "config.ini").write_text(f"DataDir=data\n{sections}")
        (folder / "access.log").write_text(text)
        for host in hosts:
            (folder / host).mkdir()
        command = [*program, "ingest", "access.log", "--config", "config.ini"]
        subprocess.run(command, cwd=folder, capture_output=True, check=True)

    def check(log, folder):
        expect("pages listed", sum(count_listed(folder / host) for host in hosts), log.pages)

    case = Case(
        f"emit, {len(hosts)} sites",
        Log(logs.folder, urls, urls),
        [TRAFFIC_SITEMAP, "emit", "--config", "config.ini"],
        check,
        partial(ingest, [TRAFFIC_SITEMAP]),
        rated=False,
        measure=run_for_cpu,
        targets=(max_ratio(0.33), EMITTER_MEMORY),
    )
    yield [replace(by_release(logs, case), prepare=partial(ingest, release_command(logs))), case]
