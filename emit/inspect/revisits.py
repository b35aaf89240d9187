"""When a page is looked at again: by its schedule, or on something new in the log. Pure."""

from emit.decide.large_losses import CONFIRM_SEC
from emit.inspect.record import HINTS, Sighting, Task
from emit.store.inspections import PageRecord
from logpipe.ring.rows import DAY_SEC

_MIN_INTERVAL_SEC = 900
_MAX_INTERVAL_SEC = 14 * DAY_SEC
_RETRY_SEC = 300
# A page that was public is asked daily for this long after it has turned bad.
_HOPE_SEC = 30 * DAY_SEC
_NEVER_PUBLIC_SEC = 3600
# A noindex that came with an edit is often lifted after a review.
_MAX_REVIEW_INTERVAL_SEC = DAY_SEC // 4
# In this time without a look, one of a page's false alarms is forgotten.
_FORGIVEN_SEC = 600
_MAX_SIZES = 8


def retry_interval(known: PageRecord, now: int) -> int:
    """After a look that got no answer."""
    return min(DAY_SEC, max(_RETRY_SEC, now - (known.checked_at or now)))


def next_interval(known: PageRecord, new: PageRecord, now: int) -> int:
    if new.bad_since:
        lasted = now - new.bad_since
        longest = DAY_SEC if new.signature and lasted < _HOPE_SEC else _MAX_INTERVAL_SEC
        longest = _MAX_REVIEW_INTERVAL_SEC if new.noindex_with_edit else longest
        if new.signature and lasted < CONFIRM_SEC:
            return min(CONFIRM_SEC - lasted, max(_RETRY_SEC, 2 * lasted))
        return max(_RETRY_SEC if new.signature else _NEVER_PUBLIC_SEC, min(longest, 2 * lasted))
    if known.interval_sec and not known.bad_since:
        changed = new.changed_at != known.changed_at
        interval = known.interval_sec // 3 if changed else known.interval_sec * 3 // 2
    else:
        interval = min(DAY_SEC, (now - new.lastmod) // 4) if new.lastmod else DAY_SEC // 4
    return max(_MIN_INTERVAL_SEC, min(_MAX_INTERVAL_SEC, interval))


def with_log(
    known: PageRecord, task: Task, seen: Sighting, now: int, *, found_news: bool
) -> PageRecord:
    """Note what the log said at this look, so that only something else is a hint."""
    sizes = [*(() if found_news else (known.sizes or "").split()), *seen.sizes, task.logged_size]
    latest_first = dict.fromkeys(str(size) for size in reversed(sizes) if size)
    forgiven = max(0, now - known.checked_at) // _FORGIVEN_SEC
    false_alarms = max(0, known.false_alarms - forgiven) + (task.sign in HINTS)
    return known._replace(
        file_stamp=task.file_stamp,
        logged_validator=task.logged_validator or known.logged_validator,
        logged_until=task.logged_until or known.logged_until,
        logged_error_at=max(task.logged_error_at or 0, known.logged_error_at or 0),
        sizes=" ".join(reversed([*latest_first][:_MAX_SIZES])) or None,
        false_alarms=0 if found_news else false_alarms,
    )
