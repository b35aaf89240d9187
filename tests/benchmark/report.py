"""Results as Markdown, ready for the docs."""

import os
import platform

import psutil

from tests.benchmark.targets import ratio

COLUMNS = ("Command", "Runs", "Median s", "Range s", "Ratio", "Lines/s", "Peak MiB", "Target")
VERDICTS = {True: "met", False: "MISSED", None: "not run"}


def machine() -> str:
    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Python {platform.python_version()}"
    )


def verdicts(result, results) -> str:
    return "; ".join(
        f"{target.label}: {VERDICTS[target.is_met(result, results)]}"
        for target in result.case.targets
    )


def table(results) -> str:
    yardstick = results[0]
    rows = [COLUMNS]
    own_yardsticks = {result.case.yardstick for result in results} - {""}
    for result in (one for one in results if one.case.name not in own_yardsticks):
        rows.append(
            (
                result.case.name,
                str(len(result.times_sec)),
                f"{result.median_sec:.2f}",
                f"{min(result.times_sec):.2f}-{max(result.times_sec):.2f}",
                f"{ratio(result, results):.2f}",
                f"{result.lines_per_sec:,.0f}" if result.case.rated else "",
                f"{result.peak_mb:.1f}",
                verdicts(result, results),
            )
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    log = yardstick.case.log
    caption = (
        f"{log.lines:,} lines, {log.pages:,} pages visited. "
        f"Ratio is to the time of {yardstick.case.name}.\n"
    )
    if own_yardsticks:
        caption = "Each ratio is to the time of a yardstick on the same input.\n"
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
    figures = [
        f"- {result.case.name}: {value:,.{0 if value >= 100 else 2}f} {name}"
        for result in results
        for name, value in result.figures.items()
    ]
    return "\n".join([caption, *lines, *(["", *figures] if figures else [])])
