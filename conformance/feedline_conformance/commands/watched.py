"""What `run` and `bench` share: a run under a progress bar, and its reports."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from ..catalog import Scenario
from ..reports.stored import prepare_folder
from ..run.recorder import Recorder
from ..run.session import run_pytest
from ..terminal.console import make_progress


def add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--report",
        type=Path,
        metavar="DIR",
        help="write junit.xml, report.json and report.html into this folder",
    )


def run_watched(
    console: Console,
    arguments: argparse.Namespace,
    selectors: Sequence[str],
    *options: str,
    module: str = "",
) -> Recorder:
    if arguments.report:
        prepare_folder(arguments.report)
    engine = [f"--feedline-engine={arguments.engine}", f"--feedline-deadline={arguments.deadline}"]
    with make_progress(console) as progress:
        bar = progress.add_task("starting", total=None)

        def show(scenario: Scenario, total: int) -> None:
            failed = sum(result.outcome == "failed" for result in recorder.results)
            text = f"[red]{failed} failed[/] {scenario.id}" if failed else scenario.id
            progress.update(bar, description=text, total=total, completed=len(recorder.results))

        recorder = Recorder(selectors, show, engine_name=arguments.engine)
        run_pytest(recorder, *engine, *options, keyword=arguments.k, module=module)
    return recorder


def save_reports(console: Console, folder: Path | None, recorder: Recorder, seconds: float) -> None:
    if folder is None:
        return
    from ..reports.folder import write_reports
    from ..reports.model import report_of

    page = write_reports(folder, report_of(recorder.engine_name, recorder.results, seconds))
    console.print(f" Report: {page}", soft_wrap=True)
