"""Run the real emitter through months of a model site's edits and faults, seed by seed.

The exit code is 1 if any seed breaks a promise. Its events are printed.
"""

import argparse
import multiprocessing
import os
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.simulation.scenario import Outcome, shrink, simulate
from tests.simulation.switches import SWITCHES, check_switch, without


def parse_arguments(words):
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmark simulation", description=__doc__
    )
    option = parser.add_argument
    option("--seeds", type=int, default=200, metavar="N", help="how many (%(default)s)")
    option("--first", type=int, default=1, metavar="K", help="the first seed (%(default)s)")
    option("--days", type=int, default=90, help="simulated for each seed (%(default)s)")
    option(
        "--without",
        type=int,
        choices=SWITCHES,
        metavar="PRINCIPLE",
        help=f"turn off 1 to {len(SWITCHES)}",
    )
    option("--check-switches", action="store_true", help="first show that each one is noticed")
    option("--jobs", type=int, default=os.cpu_count(), help="processes (default: all cores)")
    option("--shrink", action="store_true", help="cut a failing seed down to the events it needs")
    option("--verbose", action="store_true", help="print the events of passing seeds too")
    arguments = parser.parse_args(words)
    if min(arguments.seeds, arguments.days, arguments.jobs) < 1:
        parser.error("--seeds, --days and --jobs must be at least 1")
    return arguments


def run_seed(arguments, seed) -> Outcome:
    with without(arguments.without):
        outcome = simulate(seed, arguments.days)
        return shrink(outcome, arguments.days) if outcome.promise and arguments.shrink else outcome


def summary(outcomes, days, took_sec) -> str:
    failed = [outcome for outcome in outcomes if outcome.promise]
    counts = sum((outcome.counts for outcome in outcomes), Counter())
    cpu_sec = sum(outcome.cpu_sec for outcome in outcomes) / len(outcomes)
    lines = [
        f"{len(outcomes) - len(failed)} of {len(outcomes)} seeds of {days} days pass, "
        f"in {took_sec:.0f} s ({cpu_sec:.1f} s of one core each).",
        ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items())),
    ]
    for promise in sorted({outcome.promise for outcome in failed}):
        seeds = (str(outcome.seed) for outcome in failed if outcome.promise == promise)
        lines.append(f"{promise}: seeds {', '.join(seeds)}")
    return "\n".join(lines)


def main(words):
    arguments, started, outcomes = parse_arguments(words), time.monotonic(), []
    seeds = range(arguments.first, arguments.first + arguments.seeds)
    # Processes, since each seed has a clock of its own. A fork would not survive threads.
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        if arguments.check_switches:
            if faults := list(filter(None, pool.map(check_switch, SWITCHES))):
                sys.exit("\n".join(faults))
            print(f"All {len(SWITCHES)} switches are noticed.", flush=True)
        for outcome in pool.map(partial(run_seed, arguments), seeds):
            outcomes.append(outcome)
            if outcome.promise or arguments.verbose:
                heading = f"## Seed {outcome.seed}: {outcome.promise or 'passes'}"
                print(heading, *outcome.log, "", sep="\n", flush=True)
    print(summary(outcomes, arguments.days, time.monotonic() - started))
    if any(outcome.promise for outcome in outcomes):
        sys.exit(1)
