"""Finds the problems that all sites share: the processes, the folders, the log and the farm."""

from collections.abc import Iterator
from pathlib import Path

from emit.core.problem import Problem, stored_failure
from emit.run.farm.record import farm_problems, read_record
from emit.run.farm.roles import in_farm
from emit.run.health.permissions import nearest_visible, permission_problems
from emit.run.health.processes import process_problems
from emit.run.health.traffic import log_problems
from emit.traffic.overview import Overview
from logpipe.datadir import DataDir
from logpipe.files import MIB
from logpipe.ring.room import spare_bytes
from logpipe.settings.schema import Settings


def machine_problems(
    settings: Settings, data: DataDir, overview: Overview, now: int
) -> Iterator[Problem]:
    last_line_at = min(now, overview.last_seen() or now)
    yield from process_problems(data, last_line_at, now)
    yield from permission_problems(settings, data, now)
    yield from log_problems(settings, overview, now)
    for folder, spare in spare_by_disk(settings, data).items():
        if spare < MIB:  # Writes stop just above the limit, so it may never be crossed.
            cause = (
                f"The disk of {folder} has no more free space than DiskMinFreeMB, so nothing more "
                "is stored."
            )
            yield Problem(
                "disk",
                cause,
                "Free some space, or lower DiskMinFreeMB in config.ini.",
                last_line_at,
            )
    if in_farm(settings):
        record = read_record(data)
        for text in farm_problems(settings, record, now):
            yield stored_failure("farm", text, record.notices.get(text) or record.round_at or now)


def spare_by_disk(settings: Settings, data: DataDir) -> dict[Path, int]:
    """Return the bytes above DiskMinFreeMB, for one folder on each disk that we write to."""
    places = [data.root, *(s.wwwroot for s in settings.sites if s.publish and s.wwwroot)]
    by_device = {folder.stat().st_dev: folder for folder in map(nearest_visible, reversed(places))}
    return {folder: spare_bytes(folder, settings) for folder in by_device.values()}
