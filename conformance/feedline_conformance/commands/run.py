"""Check a data-loading engine against the conformance scenarios.

The exit status is 0 if scenarios passed and none failed, else 1.
"""

import argparse
import time

from ..catalog import Scenario
from ..run import summary
from ..run.recorder import Recorder
from ..run.session import run_pytest
from .shared import add_engine, add_selection, make_console, make_progress


def configure(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    add_engine(parser)
    parser.add_argument(
        "--known-failures",
        metavar="FILE",
        help="the scenarios that the engine is known to fail, or `none` (default: its own list)",
    )
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="show tracebacks, logs and what did not run"
    )


def execute(arguments: argparse.Namespace) -> int:
    console = make_console()
    started = time.monotonic()
    options = [
        f"--feedline-engine={arguments.engine}",
        f"--feedline-deadline={arguments.deadline}",
        f"--feedline-known-failures={arguments.known_failures or ''}",
    ]
    with make_progress(console) as progress:
        bar = progress.add_task("starting", total=None)

        def show(scenario: Scenario, total: int) -> None:
            done = len(recorder.results)
            progress.update(bar, description=scenario.id, total=total, completed=done)

        recorder = Recorder(arguments.selectors, show)
        run_pytest(recorder, *options, keyword=arguments.k)
    results = recorder.results
    summary.print_results(console, results, arguments.verbose)
    engine = recorder.engine_name or arguments.engine
    summary.print_verdict(console, results, engine, time.monotonic() - started)
    if not arguments.verbose and any(result.outcome != "passed" for result in results):
        console.print(" Add -v for tracebacks, logs and what did not run.", style="dim")
    return 0 if summary.succeeded(results) else 1
