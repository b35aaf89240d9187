"""Time traffic-sitemap beside mawk and GoAccess, on generated logs.

The targets are set for the default size. A missed one is marked in the table; the exit code is 1
only if a command failed or left its work undone.
"""

import argparse
import compileall
import sys
import tempfile
from pathlib import Path

from tests.benchmark import report
from tests.benchmark.logs import Logs
from tests.benchmark.measure import BenchmarkError, compare
from tests.benchmark.suites import PROGRAMS, SUITES
from tests.simulation import command as simulation
from tests.support.needs import CHECKOUT, find_program
from tests.truth import command as truth


def parse_arguments(words):
    listing = "\n".join(f"  {name:10} {suite.__doc__}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmark",
        description=__doc__,
        epilog=f"suites:\n{listing}\n\n`truth --help` describes the scoring on real applications."
        "\n`simulation --help` describes the months of faults on a model site.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    option = parser.add_argument
    option("suites", nargs="*", metavar="SUITE", help="default: all")
    option(
        "--lines",
        type=int,
        default=2_000_000,
        help="size of the Zipf log (%(default)s); its site has a tenth as many pages, "
        "the log of distinct URLs half as many lines, the rings half and five times as many URLs, "
        "and the sites of model, inspection and slots 1/20, 1/100 and 1/400 as many pages",
    )
    option("--repeats", type=int, default=5, help="runs of each command (%(default)s)")
    option("--seed", type=int, default=1, help="seed of the generated traffic (%(default)s)")
    option("--logs", type=Path, metavar="DIR", help="keep logs and rings here for reuse (2 GB)")
    option("--no-goaccess", action="store_true", help="skip GoAccess, the slowest by far")
    option(
        "--release",
        default="2f5f046",
        metavar="COMMIT",
        help="the yardstick of inspection, heavy_pages and sites (%(default)s)",
    )
    arguments = parser.parse_args(words)
    if unknown := sorted(set(arguments.suites) - SUITES.keys()):
        parser.error(f"no suite is named {unknown[0]}; choose from {', '.join(SUITES)}")
    if arguments.lines < 100 or arguments.repeats < 1:
        parser.error("--lines must be at least 100, and --repeats at least 1")
    return arguments


def main(words):
    if words[:1] == ["truth"]:  # It scores and does not time, so it shares no option.
        return truth.main(words[1:])
    if words[:1] == ["simulation"]:
        return simulation.main(words[1:])
    arguments = parse_arguments(words)
    skipped = ["goaccess"] if arguments.no_goaccess else []
    if missing := [name for name in PROGRAMS if name not in skipped and not find_program(name)]:
        sys.exit(f"Programs are missing. On Debian: apt-get install {' '.join(missing)}")
    print(report.machine())
    # As pip does on installing. With PYTHONDONTWRITEBYTECODE, every start would compile again.
    for package in ("logpipe", "emit"):
        compileall.compile_dir(CHECKOUT / package, quiet=1)
    with tempfile.TemporaryDirectory(prefix="benchmark-logs-") as temporary:
        folder = (arguments.logs or Path(temporary)).resolve()
        logs = Logs(folder, lines=arguments.lines, seed=arguments.seed, release=arguments.release)
        for name in arguments.suites or SUITES:
            try:
                with SUITES[name](logs) as cases:
                    chosen = [case for case in cases if case.name not in skipped]
                    results = compare(chosen, repeats=arguments.repeats)
            except BenchmarkError as error:
                sys.exit(f"Suite {name}, {error}")
            print(f"\n## {name}\n\n{SUITES[name].__doc__}\n{report.table(results)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
