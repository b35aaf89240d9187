"""Holds the rules that were learned for a site. The owner's rules override them."""

from dataclasses import dataclass, field
from typing import ClassVar


@dataclass(frozen=True, slots=True)
class LearnedParameter:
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
        """The rule as a line of normalization.txt."""
        return f"{self.scope} {self.name}"


@dataclass(frozen=True, slots=True)
class Learned:
    """The learned rules of one site, as stored in its catalog."""

    KEY: ClassVar[str] = "learned"

    parameters: list[LearnedParameter] = field(default_factory=list)
    # From a folder of actions, such as /bin/diff/, to the folder of its pages, /bin/view/.
    actions: dict[str, str] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)  # warnings that the sitemap is probably wrong
    has_numbered_files: bool = False  # at its root, so /404.html may be an ordinary page
