"""The content of `report.json`."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version

from msgspec import Struct

from ..benchmarks.measurement import Amount, Measurement, Positive
from ..protocol.adapter import PROTOCOL_VERSION
from ..run.recorder import Outcome, Result
from ..run.stored import this_platform

VERSION = 1
_MOST_CHARACTERS = 50_000
# XML and UTF-8 cannot hold these, and an engine's output may have any of them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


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
        engine=_printable(engine),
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
                reason=_printable(result.reason),
                details=_printable(result.details),
                rows_per_second=result.rows_per_second,
                measurement=result.measurement,
            )
            for result in results
        ],
    )


def _printable(text: str) -> str:
    if (excess := len(text) - _MOST_CHARACTERS) > 0:
        half = _MOST_CHARACTERS // 2
        text = f"{text[:half]}\n[{excess:,} characters left out]\n{text[-half:]}"
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
