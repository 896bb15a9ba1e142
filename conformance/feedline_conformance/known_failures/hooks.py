"""The pytest plugin that applies a list: a listed failure is expected, and a listed pass is not."""

import importlib
import pkgutil
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from .. import scenarios
from ..catalog import Scenario, scenario_of
from ..driver.process import EngineError, EngineLost
from .lists import Entry, ListError, load, shipped_list

#: What a scenario raises when the engine breaks its rule. Anything else is trouble with the set-up.
_VERDICTS = (AssertionError, EngineError, EngineLost)


def install(config: pytest.Config) -> None:
    given = config.getoption("--feedline-known-failures")
    if given == "none":
        return
    path = shipped_list(config.getoption("--feedline-engine"))
    if given:
        path = config.invocation_params.dir / given
    if path is not None:
        try:
            config.pluginmanager.register(KnownFailures(path, load(path, list(whole_catalog()))))
        except ListError as error:
            raise pytest.UsageError(str(error)) from error


def whole_catalog() -> Iterator[Scenario]:
    """Every scenario. What pytest collects will not do, since a run may name a single file."""
    for found in pkgutil.iter_modules(scenarios.__path__, f"{scenarios.__name__}."):
        if found.name.rpartition(".")[2].startswith("test_"):
            for name, test in vars(importlib.import_module(found.name)).items():
                if name.startswith("test_"):
                    yield from _declared(test.pytestmark)


def _declared(marks: list[pytest.Mark]) -> Iterator[Scenario]:
    for mark in marks:
        if mark.name == "feedline_scenario":
            yield mark.args[0]
        elif mark.name == "parametrize":
            for case in mark.args[1]:
                yield from _declared(getattr(case, "marks", []))


@dataclass(eq=False)
class KnownFailures:
    path: Path
    entries: dict[str, Entry]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        scenario = scenario_of(item)
        entry = self.entries.get(scenario.id) if scenario else None
        if entry is None or call.when != "call":
            return report
        reason = " ".join(entry.reason.split())
        error = call.excinfo.value if call.excinfo else None
        if isinstance(error, _VERDICTS) and entry.explains(str(error)):
            report.outcome = "skipped"
            report.wasxfail = f"{reason} (flaky)" if entry.flaky else reason
        elif report.passed and not entry.flaky:
            report.outcome = "failed"
            report.longrepr = f"it passes, so remove it from {self.path}, which says: {reason}"
        return report
