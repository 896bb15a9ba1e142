"""The content of `report.json`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version

from msgspec import Struct

from ..benchmarks.measurement import Amount, Measurement, Positive
from ..protocol.adapter import PROTOCOL_VERSION
from ..run.recorder import Outcome, Result
from .stored import this_platform

VERSION = 1
_MOST_CHARACTERS = 50_000


class Entry(Struct, frozen=True, omit_defaults=True):
    id: str
    outcome: Outcome
    covers: list[str]
    rule: str
    upstream: bool
    seconds: Amount
    reason: str = ""
    details: str = ""
    rows_per_second: Positive | None = None
    measurement: Measurement | None = None

    @property
    def group(self) -> str:
        return self.id.partition(".")[0]


class Report(Struct, frozen=True):
    version: int
    suite: str
    protocol: int
    #: The engine's name and version, as its adapter gives them.
    engine: str
    platform: str
    finished: datetime
    seconds: Amount
    scenarios: list[Entry]


def report_of(engine: str, results: Sequence[Result], seconds: float) -> Report:
    return Report(
        version=VERSION,
        suite=version("feedline"),
        protocol=PROTOCOL_VERSION,
        engine=engine,
        platform=this_platform(),
        finished=datetime.now(UTC).replace(microsecond=0),
        seconds=round(seconds, 3),
        scenarios=[
            Entry(
                id=result.scenario.id,
                outcome=result.outcome,
                covers=list(result.scenario.covers),
                rule=result.scenario.rule,
                upstream=result.scenario.upstream,
                seconds=round(result.seconds, 3),
                reason=_shortened(result.reason),
                details=_shortened(result.details),
                rows_per_second=result.rows_per_second,
                measurement=result.measurement,
            )
            for result in results
        ],
    )


def _shortened(text: str) -> str:
    if (excess := len(text) - _MOST_CHARACTERS) <= 0:
        return text
    half = _MOST_CHARACTERS // 2
    return f"{text[:half]}\n[{excess:,} characters left out]\n{text[-half:]}"
