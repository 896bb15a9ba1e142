"""Reports side by side: a column for each engine, a row for each scenario."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import get_args

from ..catalog import GROUPS
from ..run.recorder import Outcome, is_success
from .model import Entry, Report

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)


@dataclass
class Column:
    """One engine on one platform. Runs of different scenarios, such as `bench`, share a column."""

    number: int
    title: str
    reports: list[Report] = field(default_factory=list)
    entries: dict[str, Entry] = field(default_factory=dict)

    def takes(self, report: Report) -> bool:
        same = (self.reports[0].engine, self.reports[0].platform, self.reports[0].suite)
        overlap = any(entry.id in self.entries for entry in report.scenarios)
        return same == (report.engine, report.platform, report.suite) and not overlap

    def tally(self, group: str | None = None) -> dict[Outcome, int]:
        counts = Counter(e.outcome for e in self.entries.values() if group in (None, e.group))
        return {outcome: counts[outcome] for outcome in OUTCOMES if counts[outcome]}

    @property
    def succeeded(self) -> bool:
        return is_success(self.tally())


def columns_of(reports: Iterable[tuple[str, Report]]) -> list[Column]:
    """Each report comes with a label, which tells two runs of one engine apart."""
    columns: list[Column] = []
    for label, report in reports:
        column = next((column for column in columns if column.takes(report)), None)
        if column is None:
            columns.append(column := Column(len(columns), label))
        column.reports.append(report)
        column.entries |= {entry.id: entry for entry in report.scenarios}
    engines = Counter(column.reports[0].engine for column in columns)
    for column in columns:
        engine = column.reports[0].engine
        column.title = engine if engines[engine] == 1 else f"{engine} ({column.title})"
    return columns


def rows_by_group(columns: Sequence[Column]) -> dict[str, list[Entry]]:
    """One entry for each scenario that any engine has, to give its id and rule."""
    groups: dict[str, list[Entry]] = {group: [] for group in GROUPS}
    first: dict[str, Entry] = {}
    for column in columns:
        first |= {id: entry for id, entry in column.entries.items() if id not in first}
    for entry in first.values():
        groups.setdefault(entry.group, []).append(entry)
    return {group: entries for group, entries in groups.items() if entries}
