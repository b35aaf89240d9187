"""config.ini as sections of entries that remember where they were written."""

import configparser
import re
from dataclasses import dataclass
from pathlib import Path

from logpipe.errors import UsageError, printable
from logpipe.files import read_typed_file
from logpipe.settings.values import without_password

_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*\\?)"(?:\s+[#;].*)?')
# In CSS, #name is an id. So there only a # before a space begins a comment.
_SELECTOR_SETTINGS = ("contentselector", "ignoreselectors")
_COMMENT_AFTER_SELECTOR = re.compile(r"(?:^|\s)(?:;|#(?!\S))")
_ABOVE_ANY_SECTION = "\0"


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    text: str
    place: str  # file:line, or the option
    base: Path  # what a relative path starts from


Section = dict[str, Entry]  # by lower-case name


def read_sections(path: Path) -> tuple[Section, dict[str, Section]]:
    """The defaults, and each site's own entries."""
    # Stripped, since configparser would read an indented setting as part of the one above.
    lines = [line.strip() for line in read_typed_file(path).splitlines()]
    parser = configparser.ConfigParser(
        interpolation=None, inline_comment_prefixes=("#", ";"), default_section=""
    )
    try:
        parser.read_file([f"[{_ABOVE_ANY_SECTION}]", *lines])
    except (configparser.DuplicateOptionError, configparser.DuplicateSectionError) as error:
        number = (error.lineno or 1) - 1
        raise UsageError(
            f"{path}:{number}: '{_shown(lines[number - 1])}' repeats a name. Keep one."
        ) from None
    except configparser.ParsingError as error:
        number = error.errors[0][0] - 1
        raise UsageError(
            f"{path}:{number}: '{_shown(lines[number - 1])}' is not a setting. "
            "Write Name=Value, a [section], or # before a comment."
        ) from None

    defaults: Section = {}
    sites: dict[str, Section] = {}
    section, entries = _ABOVE_ANY_SECTION, defaults
    # configparser keeps no line numbers, so walk the lines that it has accepted.
    for number, line in enumerate(lines, 1):
        if not line or line[0] in "#;":
            continue
        if header := parser.SECTCRE.match(re.split(r"\s[#;]", line)[0]):
            section = header["header"]
            is_default = section.strip().lower() == "default"
            entries = defaults if is_default else sites.setdefault(section, {})
            continue
        name, written = (part.strip() for part in re.split("[=:]", line, maxsplit=1))
        # Within quotes, # and ; begin no comment.
        quoted = _QUOTED.fullmatch(written)
        text = quoted[1] if quoted else parser[section][name]
        if not quoted and name.lower() in _SELECTOR_SETTINGS:
            text = _COMMENT_AFTER_SELECTOR.split(written)[0].strip()
        entries[name.lower()] = Entry(name, text, f"{path}:{number}", path.absolute().parent)
    return defaults, sites


def _shown(line: str) -> str:
    return printable(without_password(line), 80)
