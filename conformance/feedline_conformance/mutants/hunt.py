"""Finds, for each mutant, a scenario that catches it and that the unmutated engine passes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..run.recorder import Result
from .base import Mutant

ORIGINAL = "feedline"


class Runner(Protocol):
    def __call__(
        self, engine: str, selectors: Sequence[str], until: Callable[[Result], bool]
    ) -> Sequence[Result]:
        """Run the selected scenarios, or all, up to the first that `until` takes."""


@dataclass
class Verdict:
    mutant: type[Mutant]
    catch: Result | None = None
    #: Why each of the other scenarios that failed does not count, by id.
    dismissed: dict[str, str] = field(default_factory=dict)


def hunt(
    mutants: Sequence[type[Mutant]], run: Runner, on_start: Callable[[type[Mutant]], None]
) -> list[Verdict]:
    verdicts = [Verdict(mutant) for mutant in mutants]
    sound: dict[str, bool] = {}
    unsettled = verdicts
    while unsettled:
        for verdict in unsettled:
            on_start(verdict.mutant)
            _search(verdict, run, sound)
        catches = [(v, v.catch.scenario.id) for v in unsettled if v.catch]
        # One run of the unmutated engine vouches for all of the new catches.
        if unknown := sorted({id for _, id in catches} - sound.keys()):
            results = run(ORIGINAL, unknown, lambda _: False)
            sound |= {result.scenario.id: result.outcome == "passed" for result in results}
        unsettled = [verdict for verdict, id in catches if not sound[id]]
    return verdicts


def _search(verdict: Verdict, run: Runner, sound: dict[str, bool]) -> None:
    mutant, verdict.catch = verdict.mutant, None

    def catches(result: Result) -> bool:
        if result.outcome != "failed":
            return False
        if not sound.get(result.scenario.id, True):
            verdict.dismissed[result.scenario.id] = "the unmutated engine does not pass it either"
        elif not re.search(mutant.symptom, result.reason):
            verdict.dismissed[result.scenario.id] = f"not this fault's symptom: {result.reason}"
        else:
            verdict.catch = result
        return verdict.catch is not None

    for selectors in ([mutant.suspects], []):
        if verdict.catch is None:
            run(f"{mutant.__module__}:{mutant.__qualname__}", selectors, catches)
