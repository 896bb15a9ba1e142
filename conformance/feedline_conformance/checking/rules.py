"""The rules by name, and their verdicts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from . import random_rules, row_rules, run_rules
from .settings import NotApplicable, Undecided, Violation
from .trial import Trial

Outcome = Literal["passed", "failed", "undecided", "not applicable"]

#: Each returns what it saw, or raises. Its docstring states the rule.
RULES: dict[str, Callable[[Trial], str]] = {
    "runs": run_rules.runs,
    "seed": run_rules.seed,
    "epochs": row_rules.epochs,
    "shuffle": row_rules.shuffle,
    "workers": row_rules.workers,
    "shards": row_rules.shards,
    "random-workers": random_rules.across_workers,
    "random-ranks": random_rules.across_ranks,
    "random-epochs": random_rules.across_epochs,
    "cache": run_rules.cache,
    "resume": run_rules.resume,
    "buffers": run_rules.buffers,
    "leaks": run_rules.leaks,
}


@dataclass(frozen=True)
class Verdict:
    rule: str
    outcome: Outcome
    detail: str

    @property
    def statement(self) -> str:
        return RULES[self.rule].__doc__ or self.rule


def skipped_rules(names: Iterable[str]) -> set[str]:
    """The rules that these names cover: `random` stands for all three of its rules."""
    skipped = set()
    for name in names:
        if not (found := {rule for rule in RULES if name in (rule, rule.partition("-")[0])}):
            raise ValueError(f"there is no rule {name!r} to skip; the rules are {', '.join(RULES)}")
        skipped |= found
    return skipped


def judge(rule: str, trial: Trial) -> Verdict:
    try:
        run_rules.runs(trial)
        return Verdict(rule, "passed", RULES[rule](trial))
    except Violation as proof:
        return Verdict(rule, "failed", str(proof))
    except Undecided as remedy:
        return Verdict(rule, "undecided", str(remedy))
    except NotApplicable as reason:
        return Verdict(rule, "not applicable", str(reason))
