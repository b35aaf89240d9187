"""include.txt and priority.txt: lines that begin with a URL or a pattern."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from logpipe.errors import UsageError, printable
from logpipe.rules.query import in_stored_order, join_url, split_pairs
from logpipe.settings.schema import Site
from logpipe.settings.values import split_host
from logpipe.spelling import encode_text, spell_escapes

FREQUENCIES = ("always", "hourly", "daily", "weekly", "monthly", "yearly", "never")
_MAX_PATTERNS = 1000
_PRIORITY = re.compile(r"0|0?\.[0-9]+|1(?:\.0*)?")
_LABEL = re.compile(r"\b(?:priority|changefreq)\s*[=:]", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class PriorityRule:
    pattern: str  # an exact URL, unless it has a *
    priority: int | None  # in hundredths
    changefreq: str | None
    place: str

    @property
    def is_exact(self) -> bool:
        return "*" not in self.pattern


def parse_includes(text: str, path: Path, site: Site) -> str:
    """As robots.txt rules that block what is included."""
    lines = []
    for place, line in _lines(text, path):
        written = re.sub(r"(?i)^(?:allow|include)\s*:\s*", "", line)
        if len(written.split()) != 1 or (pattern := _pattern(written, site)) is None:
            raise UsageError(f"{place} is not a pattern of this site. Write one a line: /blog/")
        if pattern.endswith("$") and "*" not in pattern:
            pattern = _as_stored(pattern.removesuffix("$")) + "$"
        lines.append(f"Disallow: {pattern}")
    return "\n".join(["User-agent: *", *lines]) if lines else ""


def parse_priorities(text: str, path: Path, site: Site) -> tuple[PriorityRule, ...]:
    """The most specific first: an exact URL, the most characters that are not *, the later line."""
    rules = []
    for place, line in _lines(text, path):
        written, *rest = line.split()
        words = _LABEL.sub(" ", " ".join(rest)).lower().split()
        numbers = [round(float(word) * 100) for word in words if _PRIORITY.fullmatch(word)]
        frequencies = [word for word in words if word in FREQUENCIES]
        pattern = _pattern(written.removesuffix("$"), site)
        if not (pattern and words and len(words) == bool(numbers) + bool(frequencies)):
            raise UsageError(
                f"{place} is not a rule. Write a path of this site, then a priority from 0.0 to "
                f"1.0, one of {', '.join(FREQUENCIES)}, or both: /blog/* 0.8 weekly"
            )
        if "*" not in pattern:
            pattern = _as_stored(pattern)
        priority, frequency = next(iter(numbers), None), next(iter(frequencies), None)
        rules.append(PriorityRule(pattern, priority, frequency, place))
    if sum(not rule.is_exact for rule in rules) > _MAX_PATTERNS:
        raise UsageError(f"{path}: has over {_MAX_PATTERNS:,} patterns with a *. Combine some.")
    rules.reverse()
    rules.sort(key=lambda rule: (not rule.is_exact, -len(rule.pattern.replace("*", ""))))
    return tuple(rules)


def _as_stored(url: str) -> str:
    address, _, query = url.partition("?")
    return join_url(address, in_stored_order(split_pairs(query)))


def _lines(text: str, path: Path) -> Iterator[tuple[str, str]]:
    for number, raw in enumerate(text.splitlines(), 1):
        if line := raw.partition("#")[0].strip():
            yield f"{path}:{number}: '{printable(' '.join(line.split()), 200)}'", line


def _pattern(written: str, site: Site) -> str | None:
    if re.match("(?i)https?://", written):
        try:
            parts, host = urlsplit(written), split_host(written)[0]
        except ValueError:
            return None
        if host not in (site.url.host, *dict(site.aliases)):
            return None
        written = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return spell_escapes(encode_text(written)) if written.startswith(("/", "*")) else None
