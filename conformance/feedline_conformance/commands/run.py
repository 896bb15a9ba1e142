"""Check a data-loading engine against the conformance scenarios.

The exit status is 0 if scenarios passed and none failed, else 1.
"""

import argparse
import time

from ..terminal import summary
from ..terminal.console import make_console
from .shared import add_engine, add_selection
from .watched import add_report, run_watched, save_reports


def configure(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    add_engine(parser)
    parser.add_argument(
        "--known-failures",
        metavar="FILE",
        help="the scenarios that the engine is known to fail, or `none` (default: its own list)",
    )
    add_report(parser)
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="show tracebacks, logs and what did not run"
    )


def execute(arguments: argparse.Namespace) -> int:
    console = make_console()
    started = time.monotonic()
    known = f"--feedline-known-failures={arguments.known_failures or ''}"
    recorder = run_watched(console, arguments, arguments.selectors, known)
    results, seconds = recorder.results, time.monotonic() - started
    summary.print_results(console, results, arguments.verbose)
    summary.print_verdict(console, results, recorder.engine_name, seconds)
    if not arguments.verbose and any(result.outcome != "passed" for result in results):
        console.print(" Add -v for tracebacks, logs and what did not run.", style="dim")
    save_reports(console, arguments.report, recorder, seconds)
    return 0 if recorder.succeeded else 1
