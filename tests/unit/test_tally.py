"""Summing in bulk gives what taking each request alone gives."""

from collections import Counter
from datetime import datetime, timedelta, timezone
from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from logpipe.collect.screen import Screen
from logpipe.collect.tally import Tally
from logpipe.formats import times
from logpipe.formats.batch import Batch, Role
from logpipe.reasons import Reason
from logpipe.ring import frames
from logpipe.ring.rows import parse_rows
from logpipe.rules.agents import classify
from logpipe.settings.load import load_settings
from logpipe.settings.sources import Options
from tests.support.logs import DAY, HOST, NOON, SITE

SCREEN = Screen(load_settings(Options(site=SITE)))
TARGETS = ["/a", "/a?gclid=1", "/a?id=1", "/%25d", "/a.css", "/a?token=1"]
VISITS = st.tuples(
    st.sampled_from([NOON - DAY, NOON - 5, NOON, NOON + 1]),
    st.sampled_from(TARGETS).map("GET {} HTTP/1.1".format),
    st.sampled_from(["200", "200", "404"]),
    st.sampled_from(["Mozilla/5.0", "curl/8"]),
)


def summed(entries):
    hits, latest = Counter(), Counter()
    for key, count, at in entries:
        hits[key] += count
        latest[key] = max(latest[key], at)
    return hits, latest


def alone(at, request, status, agent):
    outcome = SCREEN.outcome({Role.STATUS: status, Role.AGENT: classify(agent)}, from_iis=False)
    url = SCREEN.url(request, HOST, outcome)
    if isinstance(url, Reason):
        return (at // DAY, 0, url, "", ""), 1, at // DAY * DAY
    return (at // DAY, outcome.status, outcome.kind, outcome.agent, url), 1, at


@given(st.lists(st.lists(VISITS, min_size=1, max_size=30), max_size=3))
def test_rows_hold_every_hit_and_the_latest_time_in_any_order(batches):
    tally = Tally(SCREEN)
    for visits in batches:
        seconds, requests, statuses, agents = zip(*visits, strict=True)
        tally.add(Batch(seconds, requests, {Role.STATUS: statuses, Role.AGENT: agents}))
    found = [
        ((parcel.day, row.status, row.kind, row.agent, row.url), row.hits, row.last_seen)
        for parcel in tally.drain(NOON)[0]
        for row in parse_rows(frames.decompress(frames.frame_at(parcel.frame, 0).payload))
    ]
    assert summed(found) == summed(alone(*visit) for visits in batches for visit in visits)


def test_many_sites_together_get_the_rows_that_each_gets_alone(tmp_path):
    own = {"c.test": "NormalizationFile=names.txt", "d.test": "DisallowFile=allow.txt"}
    urls = {f"{name}.test": f"https://{name}.test" for name in "abcd"} | {
        "e.test": "https://e.test/a/"
    }
    sections = (f"[{h}]\nSiteUrl={u}\nwwwroot={h}\n{own.get(h, '')}\n" for h, u in urls.items())
    (tmp_path / "config.ini").write_text("".join(sections))
    (tmp_path / "names.txt").write_text("gclid token\n")
    (tmp_path / "allow.txt").write_text("Allow: /a.css\n")
    screen, hosts = Screen(load_settings(Options(tmp_path / "config.ini"))), [*urls, "other.test"]

    def rows(targets, *batches):
        found = Counter()
        for its_hosts in batches:
            tally = Tally(screen)
            lines = product(its_hosts, targets, ("200", "404"), ("Mozilla/5.0", "Googlebot"))
            host, request, status, agent = zip(*lines, strict=True)
            fields = {Role.HOST: host, Role.STATUS: status, Role.AGENT: agent}
            tally.add(Batch([NOON] * len(host), request, fields))
            for parcel in tally.drain(NOON)[0]:
                text = frames.decompress(frames.frame_at(parcel.frame, 0).payload)
                found.update((parcel.lane, row) for row in parse_rows(text))
        return found

    for start in ("GET ", "POST ", "GET https://a.test"):
        targets = [f"{start}{target} HTTP/1.1" for target in TARGETS]
        assert rows(targets, hosts) == rows(targets, *([host] for host in hosts))


@given(
    st.integers(0, 2**32),
    st.lists(st.tuples(st.sampled_from([1, 1, 1, 0, -2, 30]), st.sampled_from([0, 0, 0, -330]))),
)
def test_times_worked_out_ahead_are_the_times_written(at, steps):
    cached = times.Cached(times.clf)
    at += DAY
    for step, zone_minutes in steps:
        at += step
        moment = datetime.fromtimestamp(at, timezone(timedelta(minutes=zone_minutes)))
        assert cached[moment.strftime("%d/%b/%Y:%H:%M:%S %z")] == at
    assert cached == {text: times.clf(text) for text in cached}
