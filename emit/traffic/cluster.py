"""Where a generation's visits are merged: on a Dask cluster if one is set and works, or here."""

from emit.core.progress import Progress
from emit.core.workspace import Workspace
from logpipe.errors import Failure, NoRoom, needs_extra, printable


def merged_visits(work: Workspace, query: str, progress: Progress) -> str:
    """A query that merges to the same traffic as `query`, which reads the view `visits`."""
    address = work.settings.dask_scheduler
    if address is None:
        return query
    try:
        from emit.traffic.dispatch import merge_on_cluster

        return merge_on_cluster(address, work, query)
    except ImportError:
        cause = needs_extra("dask")
    except NoRoom:
        raise
    except Failure as error:
        cause = printable(str(error).rstrip("."))
    progress.warn(f"DaskScheduler {address}: {cause}. Merging on this machine instead.")
    return query
