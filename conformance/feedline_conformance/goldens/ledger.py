"""Reports the goldens that a run wrote, and those that no test uses."""

from pathlib import Path
from typing import Any

import pytest

from .names import folder_of, stem_of

_OUTPUT = "feedline_goldens"


class Ledger:
    """A pytest plugin. Each xdist worker sends its notes to the controller, which alone judges.

    A golden is unused only on proof: its test passed without it, or is gone from a module that was
    collected whole. Skipped, failed, deselected and lost tests keep theirs.
    """

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        # Paths as text, to travel between processes. A test's is its golden's, less the suffix.
        kinds = ("collected", "passed", "used", "written", "partial")
        self._notes: dict[str, set[str]] = {kind: set() for kind in kinds}
        self._tests: dict[str, str] = {}
        self._has_goldens: dict[Path, bool] = {}
        self._unused: list[Path] = []

    def note(self, path: Path, written: bool) -> None:
        self._notes["written" if written else "used"].add(str(path))

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if item.path not in self._has_goldens:
            self._has_goldens[item.path] = folder_of(item.path).parent.is_dir()
        if self._has_goldens[item.path] and isinstance(item, pytest.Function):
            self._tests[item.nodeid] = test = str(folder_of(item.path) / stem_of(item))
            self._notes["collected"].add(test)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed or (report.skipped and "::" in report.nodeid):
            self._notes["partial"].add(report.nodeid)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        finished = report.when == "call" and report.passed and not hasattr(report, "wasxfail")
        if finished and report.nodeid in self._tests:
            self._notes["passed"].add(self._tests[report.nodeid])

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        for kind, paths in getattr(node, "workeroutput", {}).get(_OUTPUT, {}).items():
            self._notes[kind].update(paths)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if (output := getattr(self._config, "workeroutput", None)) is not None:
            output[_OUTPUT] = {kind: sorted(paths) for kind, paths in self._notes.items()}
            return
        if session.exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            return
        self._unused = self._find_unused()
        action = self._config.getoption("--golden-unused")
        if self._unused and action == "fail":
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        for path in self._unused if action == "delete" else ():
            path.unlink()

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        action = self._config.getoption("--golden-unused")
        lines = [f"written: {path}" for path in sorted(self._notes["written"])]
        lines += [f"{'deleted' if action == 'delete' else 'unused'}: {p}" for p in self._unused]
        if self._unused and action != "delete":
            lines.append("Remove unused goldens with --golden-unused=delete.")
        if lines:
            terminalreporter.section("goldens", red=bool(self._unused) and action == "fail")
            terminalreporter.line("\n".join(lines))

    def _find_unused(self) -> list[Path]:
        notes, config = self._notes, self._config
        picks_tests = config.getoption("lf", False) or any("::" in word for word in config.args)
        whole = not (picks_tests or notes["partial"])
        folders = {Path(test).parent for test in notes["collected"]}
        unused = []
        for root in sorted({folder.parent for folder in folders}):
            for path in sorted(root.glob("*/*.npz")):
                if str(path) in notes["used"] or str(path) in notes["written"]:
                    continue
                # A name follows its test's after a hyphen, and either may hold more hyphens.
                ends = [n for n, letter in enumerate(f"{path.stem}-") if letter == "-"]
                owners = {str(path.parent / path.stem[:end]) for end in ends} & notes["collected"]
                if owners:
                    proven = owners <= notes["passed"]
                elif path.parent in folders:
                    proven = whole
                else:
                    proven = not (root.parent / f"{path.parent.name}.py").exists()
                if proven and _is_golden(path):
                    unused.append(path)
        return unused


def _is_golden(path: Path) -> bool:
    """Another tool may keep its own archives in a folder of the same name."""
    from .files import UnreadableGolden, read_golden

    try:
        read_golden(path)
    except (UnreadableGolden, OSError):
        return False
    return True
