"""Measure how an engine feeds a consumer, in seven situations, and compare with a baseline.

The exit status is 1 if a benchmark fails, or is slower than the baseline allows.
"""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

from ..benchmarks import baseline
from ..benchmarks.baseline import Baseline
from ..benchmarks.measurement import Measurement
from ..benchmarks.workloads import SITUATIONS
from ..errors import CommandError
from ..reports import stored
from ..run.recorder import Recorder
from ..terminal import summary
from ..terminal.console import make_console
from ..terminal.measurements import print_measurements
from .shared import add_engine, add_keyword
from .watched import add_report, run_watched, save_reports


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("situations", nargs="*", metavar="SITUATION", help=", ".join(SITUATIONS))
    add_keyword(parser, example="batch-256 and not depth-2")
    add_engine(parser)
    parser.add_argument(
        "--rounds", type=_rounds, default=5, metavar="N", help="rounds of each (default: 5)"
    )
    parser.add_argument("--save", type=Path, metavar="FILE", help="write a baseline")
    parser.add_argument("--baseline", type=Path, metavar="FILE", help="compare with a baseline")
    parser.add_argument(
        "--threshold",
        type=percentage,
        default=0.25,
        metavar="PERCENT",
        help="how much longer than the baseline is a regression (default: 25)",
    )
    add_report(parser)
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="show the tracebacks and logs of failures"
    )


def _rounds(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 1000):
        raise argparse.ArgumentTypeError("must be a whole number from 1 to 1000")
    return int(text)


def percentage(text: str) -> float:
    if not 1 <= (percent := float(text.removesuffix("%"))) <= 10_000:
        raise argparse.ArgumentTypeError("must be a percentage from 1 to 10000, such as 25")
    return percent / 100


def execute(arguments: argparse.Namespace) -> int:
    if unknown := [name for name in arguments.situations if name not in SITUATIONS]:
        raise CommandError(f"no situation is called {unknown[0]!r}; use {', '.join(SITUATIONS)}")
    saved = arguments.baseline and stored.load(arguments.baseline, Baseline, baseline.VERSION)
    if arguments.save:
        if arguments.save.is_dir():
            raise CommandError(f"{arguments.save} is a folder; --save takes the name of a file")
        stored.prepare_folder(arguments.save.parent)
    console, started = make_console(), time.monotonic()

    def run(selectors: Sequence[str]) -> Recorder:
        options = (f"--benchmark-min-rounds={arguments.rounds}", "--feedline-known-failures=none")
        return run_watched(console, arguments, selectors, *options, module="bench_queue.py")

    def measure_again(ids: Sequence[str]) -> dict[str, Measurement]:
        console.print(f" Measuring {len(ids)} again, to tell a regression from noise.", style="dim")
        return _measurements(run(ids))

    recorder = run([f"benchmark.{name}" for name in arguments.situations])
    results, measured = recorder.results, _measurements(recorder)
    print_measurements(console, list(measured.values()))
    if saved and measured:
        compared = sum(saved.comparable(*pair) for pair in measured.items())
        if not compared:
            raise CommandError(
                f"{arguments.baseline} has none of these benchmarks, measured in the same way; "
                "write a new baseline with --save"
            )
        source = f"{saved.engine} on {saved.platform}"
        console.print(f" Comparing {compared} of {len(measured)} with {source}.", soft_wrap=True)
        found = baseline.find_regressions(saved, measured, arguments.threshold, measure_again)
        for result in results:
            if regression := found.get(result.scenario.id):
                result.outcome, result.reason = "failed", str(regression)
    summary.print_failures(console, results, arguments.verbose)
    if not measured:
        summary.print_not_run(console, results[:1])
    seconds, good = time.monotonic() - started, recorder.succeeded
    summary.print_verdict(console, results, recorder.engine_name, seconds)
    save_reports(console, arguments.report, recorder, seconds)
    if arguments.save and good:
        new = Baseline(baseline.VERSION, recorder.engine_name, stored.this_platform(), measured)
        stored.write(arguments.save, stored.to_json(new))
        console.print(f" Baseline: {arguments.save}", soft_wrap=True)
    elif arguments.save:
        console.print(" No baseline was saved, since the run did not pass.")
    return 0 if good else 1


def _measurements(recorder: Recorder) -> dict[str, Measurement]:
    return {r.scenario.id: r.measurement for r in recorder.results if r.measurement}
