"""Reading JSON a block at a time gives what reading each line alone gives."""

import json
import sys
from math import nan
from pathlib import Path
from random import Random

import pytest

from logpipe.formats import jsonblocks, reader
from logpipe.formats.batch import Batch
from logpipe.formats.jsonblocks import JsonBlocks
from logpipe.formats.jsonkeys import parse_json_keys
from tests.benchmark import cdn_lines
from tests.benchmark.traffic import zipf_traffic
from tests.support.logs import NOON

SAMPLES = Path(__file__).parents[1] / "samples" / "formats"
SPELLINGS = (cdn_lines.caddy_line, cdn_lines.cloudflare_line, cdn_lines.nginx_json_line)
KEYS = """
user remoteUser Authorization AUTHORIZATION user-agent User-Agent User.Agent X-Robots-Tag args query
uri url path request method status upstream_status size bytes_sent host vhost time ts date headers
logger log stream ClientRequestSource fastly_is_edge request.host client_ip x a"b
""".split()  # noqa: SIM905
VALUES = [
    *("", "-", "REDACTED", "x", "é", "\udcff", "\ud800", "a\\b", "a\tb", "\x7f", "a\nb", "GET"),
    *("/a?b", "?c=d", "GET /a HTTP/1.1", "200", "502, 200", "200.0", "eyeball", "9" * 21),
    *("2025-03-10T12:00:00", "2025-03-10T12:00:00.9+01:00", "1969-12-31T23:59:59.5Z", "1741608000"),
    *(0, 1, -1, 200, 1000, 200.0, 1.5, NOON, NOON + 0.5, NOON * 10**3, NOON * 1e9, 10**30, nan),
    *(None, True, False, [], [""], ["a"], ["a", "b"], ["REDACTED"], [1], [1.5, "a"], [["a"]]),
    *({}, {"a": ""}, {"token": "1"}, {"Agent": "x"}, {"a": {"b": {"c": {"d": {"e": 1}}}}}),
]


def traffic(spell, lines):
    return list(map(spell, zipf_traffic(lines=lines, pages=50, seed=1, ends_at=NOON)))


def originals():
    logs = [path.read_text("latin-1").splitlines() for path in sorted(SAMPLES.glob("*.log"))]
    logs += [traffic(spell, 30) for spell in SPELLINGS]
    return [log for log in logs if log[0].startswith("{")]


def change(entry, rng):
    while (objects := [v for v in entry.values() if type(v) is dict]) and rng.random() < 0.5:
        entry = rng.choice(objects)
    key = rng.choice(list(entry) if entry and rng.random() < 0.6 else KEYS)
    if rng.random() < 0.2:
        entry.pop(key, None)
    else:
        entry[key] = json.loads(json.dumps(rng.choice(VALUES)))


def damaged(line, rng):
    cut = rng.randrange(len(line))
    wrapped = json.dumps({"log": f"{line}\n", "stream": "stdout"})
    return rng.choice(
        [
            *(line[:cut], line[:cut] + rng.choice('\n\xff\x01"\\') + line[cut:], line + line),
            *(f"{line}\r", f" {line}", f"\t{line}", "", wrapped, f'{line[:-1]},"status":404}}'),
        ]
    )


def odd_log(rng, log):
    """Some changes recur, so that they are learned, and others come once."""
    habits, rate = [rng.random() for _ in range(3)], rng.choice((0.02, 0.3, 1))
    for _ in range(150):
        entry = json.loads(rng.choice(log))
        for habit in habits:
            if rng.random() < rate:
                change(entry, Random(habit))
        if rng.random() < 0.1:
            change(entry, rng)
        line = json.dumps(entry, ensure_ascii=rng.random() < 0.5)
        line = line.encode("utf-8", "surrogatepass").decode("latin-1")
        yield (damaged(line, rng) if rng.random() < 0.03 else line) + "\n"


def read(blocks, keys=""):
    log = reader.LogReader(None, json_keys=parse_json_keys(keys))
    requests, others = [], []
    for item in (item for block in blocks for item in log.read(block)):
        if isinstance(item, Batch):
            columns = zip(item.times, item.requests, *item.fields.values(), strict=True)
            requests.append((item.sources, list(item.fields), list(columns)))
        else:
            others.append((type(item), item))
    return requests, others, log.gaps.take()


@pytest.fixture(autouse=True)
def nothing_learned(monkeypatch):
    monkeypatch.setattr(reader, "_json_format", JsonBlocks)


@pytest.mark.parametrize("seed", range(10))
def test_blocks_agree_with_single_lines_however_odd(seed, monkeypatch):
    rng = Random(seed)
    monkeypatch.setattr(jsonblocks, "_MISFITS_PER_SCHEMA", 1)
    for log in originals() * 3:
        lines, size = list(odd_log(rng, log)), rng.choice((1, 5, 15))
        blocks = ["".join(lines[start : start + size]) for start in range(0, len(lines), size)]
        keys = rng.choice(("", "", "user=x query=headers", "time=date+time agent=x"))
        with monkeypatch.context() as singly:
            singly.setattr(JsonBlocks, "read_block", lambda _, text: (None, text))
            expected = read(blocks, keys)
        assert read(blocks, keys) == expected


@pytest.mark.parametrize("spell", SPELLINGS)
def test_the_usual_logs_need_no_python_for_each_line(spell, monkeypatch):
    block, log = "".join(traffic(spell, 100)), JsonBlocks()
    for _ in range(10):
        log.read_block(block)
    monkeypatch.setattr(log, "read_line", None)
    batch, rest = log.read_block(block)
    assert (len(batch.requests), rest) == (100, "")


def test_lines_are_still_read_if_the_decoder_cannot_be_imported(monkeypatch):
    monkeypatch.setitem(sys.modules, "msgspec", None)
    requests, others, _ = read(["".join(traffic(cdn_lines.caddy_line, 100))] * 5)
    assert (sum(len(rows) for *_, rows in requests), others) == (500, [])
