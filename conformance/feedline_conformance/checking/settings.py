"""What the user says about a pipeline, and how a rule answers."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """The command's options, which are also the attributes of `PipelineChecks`."""

    row_id: str | int | None = None
    random: str | int | None = None
    batched: bool = False
    drop_last: bool = False
    replacement: bool = False
    workers: Sequence[int] = (2, 3)
    shards: Sequence[int] = (2, 3)
    max_items: int = 10_000
    deadline: float = 60.0

    def __post_init__(self) -> None:
        for name, counts in (("workers", self.workers), ("shards", self.shards)):
            if not isinstance(counts, Sequence) or min(counts, default=0) < 2:
                raise ValueError(f"{name} must list counts of 2 or more, not {counts!r}")
        if self.max_items < 1:
            raise ValueError(f"max_items must be at least 1, not {self.max_items}")
        if not 0 < self.deadline <= 86400:
            raise ValueError("deadline must be above 0 seconds and at most a day")


class Violation(Exception):
    """The pipeline breaks the rule. The message holds the proof."""


class Undecided(Exception):
    """The evidence is missing. The message says what to add."""


class NotApplicable(Exception):
    """The pipeline lacks what the rule is about."""
