"""The pytest plugin that selects scenarios for the command and records how they end."""

import re
from collections.abc import Callable, Collection, Generator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import msgspec
import pytest

from ..benchmarks.measurement import Measurement
from ..catalog import Scenario, select
from ..driver.process import UNSUPPORTED

Outcome = Literal["passed", "failed", "known failure", "unsupported", "skipped"]
_OWN_ERROR = re.compile(r"^[\w.]*(AssertionError|EngineError|EngineLost): ")
# A terminal would obey these, and XML or UTF-8 cannot hold them. An engine's text may have any.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


@dataclass
class Result:
    scenario: Scenario
    outcome: Outcome = "passed"
    seconds: float = 0.0
    #: One line on why it did not pass, then the traceback and logs.
    reason: str = ""
    details: str = ""
    rows_per_second: float | None = None
    measurement: Measurement | None = None


def is_success(outcomes: Collection[Outcome]) -> bool:
    return "failed" not in outcomes and ("passed" in outcomes or "known failure" in outcomes)


@dataclass(eq=False)
class Recorder:
    selectors: Sequence[str]
    on_start: Callable[[Scenario, int], None] = lambda *_: None
    #: Ends the run after the first result for which this is true.
    until: Callable[[Result], bool] = lambda _: False
    engine_name: str = ""
    abort_reason: str = ""
    selected: dict[str, Scenario] = field(default_factory=dict)
    results: list[Result] = field(default_factory=list)

    @property
    def succeeded(self) -> bool:
        return is_success({result.outcome for result in self.results})

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        chosen = select(items, self.selectors)
        items[:] = chosen
        yield  # pytest applies -k
        self.selected = {item.nodeid: chosen[item] for item in items}

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._current = Result(self.selected[nodeid])
        self.on_start(self._current.scenario, len(self.selected))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        result, properties = self._current, dict(report.user_properties)
        result.seconds += report.duration
        self.engine_name = _printable(str(properties.get("engine", self.engine_name)))
        if isinstance(rate := properties.get("rows_per_second"), float):
            result.rows_per_second = rate
        if "measurement" in properties:
            result.measurement = msgspec.convert(properties["measurement"], Measurement)
        if report.failed and result.outcome != "failed":
            crash = getattr(report.longrepr, "reprcrash", None)
            message = crash.message if crash else report.longreprtext
            result.outcome = "failed"
            result.reason = _OWN_ERROR.sub("", message).partition("\n")[0]
            logs = (f"{title}:\n{text}" for title, text in report.sections if text)
            result.details = "\n\n".join([report.longreprtext, *logs])
        elif report.skipped and hasattr(report, "wasxfail"):
            result.outcome, result.reason = "known failure", report.wasxfail
            result.details = report.longreprtext
        elif report.skipped and isinstance(report.longrepr, tuple):
            reason = report.longrepr[2].removeprefix("Skipped: ")
            result.outcome = "unsupported" if reason.startswith(UNSUPPORTED) else "skipped"
            result.reason = reason.removeprefix(UNSUPPORTED)

    def pytest_runtest_logfinish(self) -> None:
        result = self._current
        result.reason, result.details = _printable(result.reason), _printable(result.details)
        self.results.append(result)
        if self.until(result):
            self._session.shouldfail = "found what was sought"

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if isinstance(excinfo.value, pytest.exit.Exception):
            self.abort_reason = excinfo.value.msg
