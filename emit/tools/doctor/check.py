"""One line of `doctor`. The text of a warning or a failure ends with its remedy."""

from enum import StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAIL = "FAIL"


class Check(NamedTuple):
    verdict: Verdict
    subject: str
    text: str


def ok(subject: str, text: str) -> Check:
    return Check(Verdict.OK, subject, text)


def warning(subject: str, text: str) -> Check:
    return Check(Verdict.WARNING, subject, text)


def failure(subject: str, text: str) -> Check:
    return Check(Verdict.FAIL, subject, text)
