"""The page's bar charts, as data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ..benchmarks.measurement import Measurement
from .matrix import Column

#: What the page can plot of a queue benchmark: its heading in a table, field and caption.
METRICS = (
    ("Rows/s", "rows_per_second", "Rows per second"),
    ("Stall", "stall_share", "Stall share"),
    ("p50", "p50_seconds", "Wait, p50"),
    ("p99", "p99_seconds", "Wait, p99"),
    ("First", "first_batch_seconds", "First batch"),
)


@dataclass(frozen=True)
class Bar:
    column: Column
    label: str
    value: float
    text: str


@dataclass(frozen=True)
class Chart:
    title: str
    bars: list[Bar]
    #: The value of a bar that fills the chart.
    full: float

    @classmethod
    def of(cls, title: str, bars: list[Bar]) -> "Chart":
        return cls(title, bars, max(bar.value for bar in bars) or 1)


@dataclass(frozen=True)
class Situation:
    name: str
    description: str
    rows: list[tuple[Column, Measurement]]

    def charts(self, heading: str, field: str) -> Iterable[Chart]:
        for size in sorted({one.batch_size for _, one in self.rows}):
            bars = [
                Bar(column, _depth(one), getattr(one, field), one.figures()[heading])
                for column, one in self.rows
                if one.batch_size == size
            ]
            title = f"Batches of {size}"
            yield Chart(title, bars, 1) if field == "stall_share" else Chart.of(title, bars)


def _depth(measurement: Measurement) -> str:
    return f"depth {measurement.depth}" if measurement.depth else "own depth"


def rate_charts(columns: Sequence[Column]) -> list[Chart]:
    """The short benchmarks of an ordinary run: a chart for each, or one for a lone engine."""
    bars: dict[str, list[Bar]] = {}
    for column in columns:
        for entry in column.entries.values():
            if rate := entry.rows_per_second:
                bar = Bar(column, column.title, rate, f"{rate:,.0f}")
                bars.setdefault(entry.rule, []).append(bar)
    if bars and len(columns) == 1:
        alone = [replace(bar, label=rule) for rule, (bar, *_) in bars.items()]
        return [Chart.of(columns[0].title, alone)]
    return [Chart.of(rule, found) for rule, found in bars.items()]


def situations(columns: Sequence[Column]) -> list[Situation]:
    found: dict[str, Situation] = {}
    for column in columns:
        for entry in column.entries.values():
            if one := entry.measurement:
                situation = Situation(one.situation, entry.rule, [])
                found.setdefault(one.situation, situation).rows.append((column, one))
    return list(found.values())
