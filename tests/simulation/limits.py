"""The time limits that the emitter is held to. None is read from the product."""

MINUTE, HOUR, DAY = 60, 3600, 86_400
REFRESH_SEC = 20  # between two refreshes under `run`

# Seconds from a fault's end to the step that must put the sitemap right. 0 is the next refresh,
# with the generation that it asks for.
LIMIT_SEC = {
    "deploy": 0,
    "damage": 0,
    "clock": 0,
    "page removed": 0,  # from the first logged refusal of it, or of any page of a closed folder
    "page added": 0,  # from its first visit
    "outage": 5 * MINUTE + REFRESH_SEC,
    "return": 5 * MINUTE + REFRESH_SEC,  # if its folder has no other page that failed lately
    "site closed": 3 * DAY + REFRESH_SEC,  # from the first step that could see it
    "junk": 30 * DAY,  # from its last visit, and then at the next generation
    "delta": DAY,  # how long a change may stay in the delta
}
# A large loss is announced only after a fetch this much later.
CONFIRM_SEC = HOUR
# Withdrawn pages are watched for a week, and an outage may hide the start of it for three days.
WATCHED_SEC = 10 * DAY


def back_off_limit_sec(down_sec: int) -> int:
    """For a page that must take turns with others that have failed."""
    return min(DAY, max(5 * MINUTE, 3 * down_sec)) + REFRESH_SEC


def is_large_loss(lost: int, listed: int) -> bool:
    return lost >= 3 and (lost >= 20 or 20 * lost >= listed)
