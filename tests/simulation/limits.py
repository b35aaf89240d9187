"""The time limits that the emitter is held to. None is read from the product."""

MINUTE, HOUR, DAY = 60, 3600, 86_400
REFRESH_SEC = 20  # between two refreshes under `run`

# Seconds from a fault's end to the step that must put the sitemap right. 0 is the next refresh,
# with the generation that it asks for.
LIMIT_SEC = {
    "deploy": 0,
    "damage": 0,
    "clock": 0,
    "page removed": 0,  # from the first logged refusal
    "page added": 0,  # from its first visit
    "outage": 15 * MINUTE + REFRESH_SEC,
    "mass removal": 3 * DAY + 15 * MINUTE + REFRESH_SEC,  # from the first step that could see it
    "junk": 30 * DAY,  # from its last visit, and then at the next generation
    "delta": DAY,  # how long a change may stay in the delta
}


def page_down_limit_sec(down_sec: int) -> int:
    """The limit for a single page grows with the time for which it was down."""
    return min(DAY, max(5 * MINUTE, 3 * down_sec))
