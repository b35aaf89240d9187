"""Parses Apache's dump of its configuration, with includes and conditions resolved. Pure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_WORD = re.compile(r""""((?:[^"\\]|\\.)*)"|'([^']*)'|(\S+)""")


@dataclass(slots=True)
class Directive:
    name: str  # in lower case; a section's begins with <
    words: list[str]
    children: list["Directive"] = field(default_factory=list)

    def all(self, name: str) -> list["Directive"]:
        return [child for child in self.children if child.name == name and child.words]

    def value(self, name: str) -> str | None:
        """Return a directive's first argument. Of repeated directives, Apache uses the last."""
        return next((child.words[0] for child in reversed(self.all(name))), None)

    def descendants(self) -> Iterator["Directive"]:
        for child in self.children:
            yield child
            yield from child.descendants()


def parse_dump(text: str) -> Directive:
    """Parse a dump into a tree. Lines of DUMP_RUN_CFG get names that end in a colon."""
    open_sections = [Directive("", [])]
    for raw in text.splitlines():
        line = re.sub("^Main ", "", raw.strip())
        if line.startswith("</"):
            open_sections = open_sections[:-1] or open_sections
        elif line and not line.startswith("#"):
            is_section = line.startswith("<")
            name, *words = map("".join, _WORD.findall(line.removesuffix(">" * is_section)))
            open_sections[-1].children.append(directive := Directive(name.lower(), words))
            if is_section:
                open_sections.append(directive)
    return open_sections[0]
