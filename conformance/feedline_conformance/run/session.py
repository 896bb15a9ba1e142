"""Runs pytest on the scenarios, in this process."""

import io
import os
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from .. import plugin
from ..errors import CommandError
from ..interrupts import stop_signals
from .recorder import Recorder

_SCENARIOS = Path(plugin.__file__).with_name("scenarios")


class NothingSelected(CommandError):
    """The keyword expression left no scenario."""


def run_pytest(recorder: Recorder, *options: str, keyword: str = "", module: str = "") -> None:
    """Fill `recorder` from the scenarios, or from one `module` in their folder.

    No configuration file, conftest or plugin of the user's takes part.
    """
    printed, complaints = io.StringIO(), io.StringIO()
    with (
        stop_signals() as received,
        tempfile.TemporaryDirectory(prefix="feedline-conform-") as scratch,
        pytest.MonkeyPatch.context() as patch,
        redirect_stdout(printed),
        redirect_stderr(complaints),
    ):
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        patch.delenv("PYTEST_ADDOPTS", raising=False)
        patch.delenv("PYTEST_PLUGINS", raising=False)
        # Inherited from a caller under xdist, this would turn pytest-benchmark off.
        patch.delenv("PYTEST_XDIST_WORKER", raising=False)
        fixed = [
            *("-c", os.devnull, f"--rootdir={_SCENARIOS}", f"--confcutdir={_SCENARIOS}"),
            *("-p", plugin.__name__, "-p", "pytest_benchmark.plugin"),
            *("-p", "no:cacheprovider", "--import-mode=importlib", "--capture=sys"),
            *("-qq", "--tb=short", "--color=no", "-k", keyword),
            *(f"--basetemp={scratch}/tmp", f"--benchmark-storage=file://{scratch}/benchmarks"),
        ]
        status = pytest.main([*fixed, *options, str(_SCENARIOS / module)], plugins=[recorder])
    if received:
        raise KeyboardInterrupt(f"Interrupted after {len(recorder.results)} scenarios.")
    if status == pytest.ExitCode.NO_TESTS_COLLECTED:
        raise NothingSelected(f"no scenario matches -k {keyword!r}")
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        problem = recorder.abort_reason or complaints.getvalue() or printed.getvalue()
        raise CommandError(problem.removeprefix("ERROR: ").strip())
