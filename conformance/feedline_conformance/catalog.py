"""How a test declares the scenarios that it is, and how scenarios are selected."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import pytest

GROUPS = (
    "determinism",
    "map",
    "nomap",
    "tfrecord",
    "map_and_batch",
    "device_queue",
    "admin",
    "faults",
    "benchmark",
)


@dataclass(frozen=True)
class Scenario:
    #: `<group>.<name>`. An id is never changed or used again.
    id: str
    rule: str
    #: The upstream tests whose behaviour this checks.
    covers: tuple[str, ...]
    #: Whether upstream's tests ask for this rule, or the kit is stricter.
    upstream: bool

    @property
    def group(self) -> str:
        return self.id.partition(".")[0]

    def matches(self, selector: str) -> bool:
        """`selector` is a group, an id, the start of an id up to a dot, or a glob pattern."""
        return fnmatchcase(self.id, selector) or self.id.startswith(f"{selector}.")


class Case:
    """A scenario's id, the upstream tests that it covers, and its test's arguments."""

    def __init__(self, id: str, *covers: str, **arguments: Any) -> None:
        self.id, self.covers, self.arguments = id, covers, arguments


def scenario(
    id: str, rule: str, *covers: str, upstream: bool | None = None
) -> pytest.MarkDecorator:
    """Mark a test as one scenario. Its rule is upstream's if it covers an upstream test."""
    if id.partition(".")[0] not in GROUPS:
        raise ValueError(f"the id {id!r} must start with one of {', '.join(GROUPS)}")
    upstream = bool(covers) if upstream is None else upstream
    return pytest.mark.feedline_scenario(Scenario(id, rule, covers, upstream))


def scenarios(rule: str, *cases: Case, upstream: bool | None = None) -> pytest.MarkDecorator:
    """Run a test once per case, each a scenario of its own."""
    names = list(cases[0].arguments)
    return pytest.mark.parametrize(
        names,
        [
            pytest.param(
                *(case.arguments[name] for name in names),
                id=case.id,
                marks=scenario(case.id, rule, *case.covers, upstream=upstream),
            )
            for case in cases
        ],
    )


def scenario_of(item: pytest.Item) -> Scenario | None:
    marker = item.get_closest_marker("feedline_scenario")
    return None if marker is None else marker.args[0]


def select(items: Sequence[pytest.Item], selectors: Sequence[str]) -> dict[pytest.Item, Scenario]:
    """The scenarios that match any selector (all, without one), in the order of their groups."""
    found = [(item, scenario) for item in items if (scenario := scenario_of(item))]
    for selector in selectors:
        if not any(scenario.matches(selector) for _, scenario in found):
            raise pytest.UsageError(
                f"no group or scenario is called {selector!r}; the groups are {', '.join(GROUPS)}, "
                "and `feedline-conform list` shows the ids"
            )
    found.sort(key=lambda pair: GROUPS.index(pair[1].group))
    return {item: one for item, one in found if not selectors or any(map(one.matches, selectors))}
