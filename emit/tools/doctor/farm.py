"""Checks that a farm's store can be read, and that a merger uses it."""

from collections.abc import Iterator

from emit.publish.remote.folder import RemoteError, open_remote
from emit.run.farm.record import read_record
from emit.run.farm.roles import in_farm
from emit.run.farm.store import Damaged, Store
from emit.tools.doctor.check import Check, failure, ok, warning
from logpipe.datadir import DataDir
from logpipe.settings.schema import Settings


def check_store(settings: Settings, data: DataDir) -> Iterator[Check]:
    if not in_farm(settings):
        return
    try:
        with open_remote(str(settings.store)) as remote:
            store = Store(remote)
            beats = [beat for node in store.nodes() if (beat := store.heartbeat(node))]
    except Damaged as error:
        yield warning("store", str(error))
        return
    except RemoteError as error:
        record = read_record(data)
        if record.failures or record.round_at is None:
            yield failure("store", str(error))
        else:  # The last round reached it.
            yield warning("store", f"{error} (The service may have other credentials.)")
        return
    if any(beat.merges for beat in beats):
        yield ok("store", f"{remote.label} can be read; machines that use it: {len(beats)}")
    else:
        yield warning("store", f"no merger has used {remote.label}. Run one machine with Merger=1.")
