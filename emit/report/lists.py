"""Declares the report's lists. The counts, to-do list, table and files derive from them.

A sheet is a set of rows with its columns, and has one CSV file. A list is the rows of a sheet for
which a condition holds.
"""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum, auto
from typing import NamedTuple


class Kind(StrEnum):
    """What a column holds, which says how it is shown, sorted and exported."""

    URL = auto()  # from the host's root
    TEXT = auto()  # our own words, never a request's
    REASON = auto()  # why a URL is left out; null if it is listed
    NUMBER = auto()
    CODE = auto()  # a number that is no amount
    TIME = auto()  # Unix seconds
    FLAG = auto()
    HUNDREDTHS = auto()


class Field(NamedTuple):
    name: str  # in the CSV file
    title: str
    kind: Kind
    sql: str = ""  # if the sheet has no column of that name
    is_exported: bool = True  # otherwise only the page uses it

    @property
    def value(self) -> str:
        return self.sql or self.name


class Group(StrEnum):
    """Where a list belongs on the page."""

    PAGES = "Pages"
    WEEK = "This week"
    CRAWLERS = "Crawlers"
    LINKS = "Links"
    REASONS = "Left out, by reason"
    SECTIONS = "Sections"
    DEPTHS = "Click depth"


@dataclass(frozen=True, slots=True)
class Listing:
    id: str  # letters, digits and hyphens, since it names a file and a place in the page
    title: str
    where: str | None  # SQL over the sheet's rows. None if it could not be checked
    remedy: str  # or what would check it
    _: KW_ONLY
    group: Group
    shows: Sequence[str] = ()  # the table's columns, if not all of the sheet's
    label: str = ""  # in a chart, if shorter than the title
    noun: str = "URL"
    is_task: bool = False  # its rows belong on the to-do list
    is_review: bool = False  # only the owner can tell whether its rows are right
    is_gap: bool = False  # its rows are what was not checked
    caveat: str = ""  # why it may be incomplete
    # How to pick its rows from the sheet's file. Without that, the column `lists` names it.
    in_csv: str = ""


@dataclass(frozen=True, slots=True)
class Sheet:
    file: str
    rows: str  # an SQL table expression
    fields: Sequence[Field]
    lists: Sequence[Listing]
    key: str = "url"  # SQL for what tells rows apart
    weight: str = "visits"  # the page keeps the heaviest rows
    stake: str = ""  # the visits at stake, if summing the weights would count some twice
    size: int | None = None  # how many rows it has, if that is known

    @property
    def exported(self) -> list[Field]:
        return [one for one in self.fields if one.is_exported]

    @property
    def checked(self) -> list[Listing]:
        return [one for one in self.lists if one.where is not None]


def unchecked(list_id: str, group: Group, title: str, remedy: str) -> Sheet:
    """Return a placeholder for lists that could not be made, so that they don't look empty."""
    return Sheet("", "", (), [Listing(list_id, title, None, remedy, group=group)], size=0)


def slug(text: str) -> str:
    """Return what may stand for the text in a list's id."""
    return re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")


def file_for(name: str) -> str:
    return f"{name}.list.csv"
