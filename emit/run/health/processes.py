"""Finds the problems of the consumers and the service, from their heartbeats."""

import time
from collections.abc import Iterator

from emit.core.problem import Problem, stored_failure
from logpipe.datadir import DataDir
from logpipe.presence import Heartbeat, consumer_locks, read_heartbeat

_SILENT = "{} is running, but does not report on its work. It is stuck, or of an older release. {}"


def process_problems(data: DataDir, last_line_at: int, now: int) -> Iterator[Problem]:
    """A lock file shows that a process has run here. Without one, cron may do its job."""
    locks = consumer_locks(data)
    consumers = list(map(read_heartbeat, locks))
    if consumers and not any(one.is_running for one in consumers):
        remedy = (
            "Start the web server if it pipes its log to sitemap-logpipe, or else the service "
            "that follows the log. If you stopped it for good, delete "
            f"{', '.join(map(str, locks))} to clear this alert."
        )
        stopped_at = max(one.at or last_line_at for one in consumers)
        yield Problem(
            "consumer",
            "No consumer is running, so new visits are not being counted.",
            remedy,
            min(now, stopped_at),
        )
    for one in consumers:
        silent = _SILENT.format(
            "The consumer that reads your access log",
            "Reload the web server, or restart the service that follows the log.",
        )
        yield from _reported("consumer", one, silent, now)
    if (lock := data.lock("service")).exists():
        service = read_heartbeat(lock)
        if not service.is_running:
            remedy = (
                "The sitemaps are not updated without it. Start it again (with systemd: `sudo "
                f"systemctl start traffic-sitemap`). If you now use cron instead, delete {lock} "
                "to clear this alert."
            )
            yield Problem(
                "service", "The service has stopped.", remedy, min(now, service.at or now)
            )
        yield from _reported("service", service, _SILENT.format("The service", "Restart it."), now)


def _reported(subject: str, process: Heartbeat, if_silent: str, now: int) -> Iterator[Problem]:
    if not process.is_running:
        return
    if process.is_silent(time.time()):
        yield stored_failure(subject, if_silent, min(now, process.at or now))
    for message, since in process.errors.values():
        yield stored_failure(subject, message, min(now, since))
