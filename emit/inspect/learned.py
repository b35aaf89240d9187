"""A site's learned rules. They are kept apart from the owner's, which win."""

from dataclasses import dataclass, field
from typing import ClassVar


@dataclass(frozen=True, slots=True)
class Verdict:
    """Whether a parameter selects content, on one page or below a top folder."""

    scope: str
    name: str
    selects: bool
    because: str
    at: int = 0
    values: int = 0  # how many had been seen on one path
    is_guess: bool = False  # it is not applied, only suggested
    examples: list[str] = field(default_factory=list)

    @property
    def line(self) -> str:
        """As normalization.txt would have it."""
        return f"{self.scope} {self.name}"


@dataclass(frozen=True, slots=True)
class Learned:
    KEY: ClassVar[str] = "learned"

    parameters: list[Verdict] = field(default_factory=list)
    # Folders that act on the pages of another, each with that one.
    actions: dict[str, str] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)  # why the sitemap is probably wrong
    has_numbered_files: bool = False  # at its root, so that /404.html is one more of them
