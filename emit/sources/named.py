"""A URL that a source names, as a reader yields it and as the column `named_by` records it."""

from collections.abc import Callable, Iterable
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from logpipe.errors import Failure, printable
from logpipe.settings.values import without_password


class SourceKind(IntEnum):
    """The values are stored. Of several that name one URL, the highest is recorded."""

    LINK = 1
    FOLDER = 2
    SOLR = 3
    SITEMAP = 4
    LIST = 5


DESCRIPTIONS = {
    SourceKind.LINK: "a link on another page (LinkDepth)",
    SourceKind.FOLDER: "a file in SourceFolder",
    SourceKind.SOLR: "a facet value of SolrQuery",
    SourceKind.SITEMAP: "ImportSitemaps",
    SourceKind.LIST: "UrlList",
}


class Named(NamedTuple):
    loc: str  # an absolute URL, or a path from the site's root
    lastmod: int | None = None


class PartsFailed(Failure):
    """Ends a reading in which some parts failed. What the others have yielded is good."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__(problems[0])
        self.problems = problems


class Source(NamedTuple):
    kind: SourceKind
    place: str  # the file or URL, which also identifies its last good list
    read: Callable[[], Iterable[Named]]  # raises Failure or OSError


def shown(place: Path | str) -> str:
    return printable(without_password(str(place)))


def named_by(kind: SourceKind, is_new: str) -> str:
    """Pack the source and whether the URL is new: absent when the source was first read."""
    return f"({2 * kind} + coalesce({is_new}, false)::INTEGER)::BIGINT"


def source_of(packed: int) -> SourceKind:
    return SourceKind(packed // 2)


def is_newly_named(column: str) -> str:
    return f"{column} % 2 = 1"


# Whoever lists a URL means its parameters. A link can lead into an endless space of them.
IS_MEANT_WHOLE = f"named_by >= {2 * SourceKind.FOLDER}"
# The site's own sitemap or feed names it, or the owner's list does.
IS_PUBLISHED = f"named_by >= {2 * SourceKind.SITEMAP}"


def is_owners_choice(column: str) -> str:
    return f"coalesce({column} >= {2 * SourceKind.LIST}, false)"
