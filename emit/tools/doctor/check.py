"""The result of one of `doctor`'s checks, which it prints as one line."""

from dataclasses import dataclass

from emit.core.problem import Problem, Severity, split_message


@dataclass(frozen=True, slots=True)
class Passed:
    subject: str
    text: str


Check = Passed | Problem


def ok(subject: str, text: str) -> Passed:
    return Passed(subject, text)


def warning(subject: str, message: str) -> Problem:
    return Problem(subject, *split_message(message), severity=Severity.WARNING)


def failure(subject: str, message: str) -> Problem:
    return Problem(subject, *split_message(message), severity=Severity.FAILURE)


def as_line(check: Check) -> str:
    label = check.severity if isinstance(check, Problem) else "ok"
    return f"{label:<8} {check.subject}: {check.text}"
