"""Checks that the store can be read, and reports the problems of the last round."""

import time
from collections.abc import Iterator

from emit.job import Now
from emit.publish.remote.folder import RemoteError, open_remote
from emit.run.farm.health import farm_problems
from emit.run.farm.record import read_record
from emit.run.farm.roles import in_farm
from emit.run.farm.store import Damaged, Store
from emit.tools.doctor.check import Check, failure, ok, warning
from emit.tools.explain.status_text import relative
from logpipe.datadir import DataDir
from logpipe.settings.schema import Settings


def check_farm(settings: Settings, data: DataDir, clock: Now) -> Iterator[Check]:
    if not in_farm(settings):
        return
    record, now = read_record(data), clock if isinstance(clock, int) else int(time.time())
    problems = list(farm_problems(settings, record, now))
    if not problems:
        yield ok("farm", f"the last round with the store was {relative(record.round_at, now)}")
    for problem in problems:
        yield (failure if record.round_at else warning)("farm", problem)
    try:
        with open_remote(str(settings.store)) as remote:
            store = Store(remote)
            beats = [beat for node in store.nodes() if (beat := store.heartbeat(node))]
    except Damaged as error:
        yield warning("store", str(error))
        return
    except RemoteError as error:
        if problems:
            yield failure("store", str(error))
        else:
            yield warning("store", f"{error} (The service may have other credentials.)")
        return
    if any(beat.merges for beat in beats):
        yield ok("store", f"{remote.label} can be read; machines that use it: {len(beats)}")
    else:
        yield warning("store", f"no merger has used {remote.label}. Run one machine with Merger=1.")
