"""What the pipe costs the web server."""

import json
import re
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil

from logpipe.reasons import Reason
from tests.benchmark.logs import Log
from tests.benchmark.measure import BenchmarkError, Case
from tests.benchmark.suites.checks import write_config
from tests.benchmark.targets import CONSUMER_MEMORY, min_speed
from tests.benchmark.traffic import HOST, zipf_traffic
from tests.support.apache import Apache, piped_directive
from tests.support.logs import ring_rows

# A turn lasts a fixed time. Its result is the time that this many requests would take.
REQUESTS = 100_000
MAX_TURN_SEC = 5
CAT = "pipe to cat"

# The requests are spelled beforehand: wrk shares the cores with what is measured.
_SCRIPT = """
local requests, last = {{}}, 0
function init()
  for line in io.lines({path}) do
    local target, agent = line:match("(%S+) (.+)")
    requests[#requests + 1] = wrk.format(nil, target, {{Host = "{host}", ["User-Agent"] = agent}})
  end
end
function request()
  last = last % #requests + 1
  return requests[last]
end
"""


def write_script(folder, logs) -> Log:
    traffic = zipf_traffic(
        lines=logs.lines // 20, pages=logs.lines // 10, seed=logs.seed, ends_at=logs.ends_at
    )
    served = [request for request in traffic if request.status in (200, 304)]
    requests, script = folder / "requests.txt", folder / "requests.lua"
    requests.write_text("".join(f"{request.target} {request.agent}\n" for request in served))
    script.write_text(_SCRIPT.format(path=json.dumps(str(requests)), host=HOST))
    return Log(script, REQUESTS, len({request.page for request in served} - {None}))


def peak_mb(process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


def under_load(case, folder) -> tuple[float, float]:
    """Seconds for REQUESTS requests, and the peak memory of the pipe's reader."""
    with Apache(directives="MaxKeepAliveRequests 0") as server:
        page = server.root / "www" / HOST / "page.html"
        server.add_host(HOST, directives=f'AliasMatch ^/ "{page}"')
        page.write_text("<p>Hello")
        config = write_config(folder)
        if case.name == CAT:
            directive = re.sub(r'"\|[^"]+"', '"|$exec cat >/dev/null"', piped_directive(config))
            server.directives.append(directive)
        else:
            server.pipe_logs(config)
        server.start()
        done = subprocess.run([*case.command, server.url()], capture_output=True, text=True)
        children = psutil.Process(server.process.pid).children()
        (reader,) = (child for child in children if child.name() != "apache2")
        reader_mb = peak_mb(reader)
        server.stop()
    (folder / "output").write_text(done.stdout)
    if done.returncode or "Non-2xx" in done.stdout or not answered(folder):
        raise BenchmarkError(f"requests failed:\n{done.stdout}{done.stderr}")
    return REQUESTS / float(re.search(r"Requests/sec:\s+([\d.]+)", done.stdout)[1]), reader_mb


def answered(folder) -> int:
    return int(re.search(r"(\d+) requests in", (folder / "output").read_text())[1])


def check_kept(_log, folder) -> None:
    # At least, since wrk leaves without its last answers.
    kept = sum(row.hits for row in ring_rows(folder / "data") if row.kind != Reason.SHED)
    if kept < answered(folder):
        raise BenchmarkError(f"{kept:,} lines kept, of {answered(folder):,} requests")


@contextmanager
def apache(logs):
    """wrk asks Apache for a tiny file under many URLs. Lines/s is its requests a second."""
    with tempfile.TemporaryDirectory(prefix="benchmark-wrk-") as folder:
        script = write_script(Path(folder), logs)
        seconds = max(1, min(MAX_TURN_SEC, logs.lines // 100_000))
        wrk = ["wrk", "--threads=1", "--connections=16", f"-d{seconds}", "--script", script.path]
        targets = (min_speed(0.95, CAT), CONSUMER_MEMORY)
        yield [
            Case(CAT, script, wrk, None, measure=under_load),
            Case("sitemap-logpipe", script, wrk, check_kept, measure=under_load, targets=targets),
        ]
