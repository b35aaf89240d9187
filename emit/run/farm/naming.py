"""Keeps two machines from sharing one name, as the clones of a machine do at first."""

from emit.run.farm.store import Damaged, Heartbeat, Store
from emit.traffic.farm_ledger import FarmLedger
from logpipe.errors import Failure


def is_anothers(beat: Heartbeat, *, serial: int, token: str | None) -> bool:
    """Whether a heartbeat was written by another machine than the one with this serial and token.

    A lower serial may be our own, after a failed write. If it is a clone's, the clone sees ours.
    """
    return beat.serial > serial or (beat.serial == serial and beat.token != token)


def claim_name(ledger: FarmLedger, store: Store, now: int) -> str | None:
    """Take a new name if another machine uses ours, and then return the old one.

    Nothing is shipped again: the merger finds segments in any folder, and knows them by their ids.
    """
    name = ledger.node
    try:
        beat = store.heartbeat(name)
    except Damaged:
        store.set_aside_heartbeat(name, now)
        return None
    except Failure:
        return None  # Writing the heartbeat mends it, or reports it.
    if beat and is_anothers(beat, serial=ledger.serial, token=ledger.token):
        ledger.rename()
        return name
    return None
