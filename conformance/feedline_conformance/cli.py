"""The `feedline-conform` command."""

import argparse
import io
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import pytest
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from .catalog import GROUPS, Scenario
from .run import summary
from .run.recorder import Recorder

_SCENARIOS = Path(__file__).with_name("scenarios")
_COMMANDS = ("run", "list")
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(list(sys.argv[1:] if argv is None else argv))
    # pytest's own output is redirected, so these hold on to the real streams.
    console = Console(file=sys.stdout, highlight=False, markup=False)
    errors = Console(file=sys.stderr, highlight=False, markup=False, soft_wrap=True)
    started = time.monotonic()
    with _progress(console) as progress:
        bar = progress.add_task("starting", total=None)

        def show(scenario: Scenario, total: int) -> None:
            done = len(recorder.results)
            progress.update(bar, description=scenario.id, total=total, completed=done)

        recorder = Recorder(arguments.selectors, show)
        status, output = _run_pytest(arguments, recorder)
    if status is None:
        errors.print(f"Interrupted after {len(recorder.results)} scenarios.")
        return _INTERRUPTED
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        nothing = status == pytest.ExitCode.NO_TESTS_COLLECTED
        problem = f"no scenario matches -k {arguments.k!r}" if nothing else output
        errors.print(f"feedline-conform: {problem}")
        return 1
    if arguments.command == "list":
        summary.print_catalog(console, recorder.selected.values(), arguments.verbose)
        return 0
    results = recorder.results
    summary.print_results(console, results, arguments.verbose)
    engine = recorder.engine_name or arguments.engine
    summary.print_verdict(console, results, engine, time.monotonic() - started)
    if not arguments.verbose and any(result.outcome != "passed" for result in results):
        console.print(" Add -v for tracebacks, logs and what did not run.", style="dim")
    return 0 if summary.succeeded(results) else 1


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="feedline-conform",
        usage="%(prog)s [run | list] [SELECTOR ...] [options]",
        description="Check a data-loading engine against the conformance scenarios (`run`, the "
        "default), or show their ids and rules (`list`).",
        epilog="Exit status: 0 if scenarios passed and none failed, else 1.",
    )
    parser.add_argument(
        "selectors",
        nargs="*",
        metavar="SELECTOR",
        help=f"a scenario's id, a glob pattern, or a group: {', '.join(GROUPS)}",
    )
    parser.add_argument(
        "--engine", default="feedline", help="feedline (the default), torch or pkg.module:Adapter"
    )
    parser.add_argument(
        "-k",
        default="",
        metavar="EXPRESSION",
        help="select by words in ids and upstream test names, as in pytest: 'shard and not csv'",
    )
    parser.add_argument(
        "--deadline",
        type=float,
        default=60.0,
        metavar="SECONDS",
        help="how long to wait for one call to the engine (default: 60)",
    )
    parser.add_argument(
        "-v",
        "--verbose",
        action="store_true",
        help="show tracebacks, logs and what did not run; with `list`, the upstream tests covered",
    )
    arguments = parser.parse_intermixed_args(argv)
    if not 0 < arguments.deadline <= 86400:
        parser.error("--deadline must be above 0 seconds and at most a day")
    named = arguments.selectors and arguments.selectors[0] in _COMMANDS
    arguments.command = arguments.selectors.pop(0) if named else "run"
    return arguments


def _progress(console: Console) -> Progress:
    return Progress(
        BarColumn(24),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        "{task.description}",
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not console.is_terminal,
    )


def _run_pytest(arguments: argparse.Namespace, recorder: Recorder) -> tuple[int | None, str]:
    """Return pytest's status (None if interrupted) and its complaints.

    No configuration file, conftest or plugin of the user's takes part.
    """
    printed, complaints = io.StringIO(), io.StringIO()
    with (
        _stop_signals() as received,
        tempfile.TemporaryDirectory(prefix="feedline-conform-") as scratch,
        pytest.MonkeyPatch.context() as patch,
        redirect_stdout(printed),
        redirect_stderr(complaints),
    ):
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        patch.delenv("PYTEST_ADDOPTS", raising=False)
        patch.delenv("PYTEST_PLUGINS", raising=False)
        options = [
            *("-c", os.devnull, f"--rootdir={_SCENARIOS}", f"--confcutdir={_SCENARIOS}"),
            *("-p", f"{__package__}.plugin", "-p", "pytest_benchmark.plugin"),
            *("-p", "no:cacheprovider", "--import-mode=importlib", "--capture=sys"),
            *("-qq", "--tb=short", "--color=no", "-k", arguments.k),
            *(f"--basetemp={scratch}/tmp", f"--benchmark-storage=file://{scratch}/benchmarks"),
            f"--feedline-engine={arguments.engine}",
            f"--feedline-deadline={arguments.deadline}",
            *(["--collect-only"] if arguments.command == "list" else []),
        ]
        try:
            status = pytest.main([*options, str(_SCENARIOS)], plugins=[recorder])
        except KeyboardInterrupt:
            status = pytest.ExitCode.INTERRUPTED
    problem = recorder.abort_reason or complaints.getvalue() or printed.getvalue()
    return None if received else status, problem.removeprefix("ERROR: ").strip()


@contextmanager
def _stop_signals() -> Iterator[list[int]]:
    """Turn the first signal into `KeyboardInterrupt`; later ones must not cut the cleanup short."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    previous = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
