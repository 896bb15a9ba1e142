"""The rules as pytest tests."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields
from typing import Any, ClassVar

import pytest

from .rules import RULES, judge, skipped_rules
from .settings import Settings
from .trial import Trial


class PipelineChecks:
    """Subclass it as `Test...` and define `make`. Each rule becomes a test.

    The other attributes are the options of `feedline-conform check`.
    """

    make: ClassVar[Callable[..., Iterable[Any]]]
    row_id = Settings.row_id
    random = Settings.random
    batched = Settings.batched
    drop_last = Settings.drop_last
    replacement = Settings.replacement
    workers = Settings.workers
    shards = Settings.shards
    max_items = Settings.max_items
    deadline = Settings.deadline
    strict = False
    skip: Sequence[str] = ()

    @pytest.fixture(scope="class")
    @staticmethod
    def feedline_hangs() -> list[str]:
        """A pipeline that hangs from the start costs one deadline, not one for each rule."""
        return []

    @pytest.fixture
    def feedline_stderr(self, capfd: pytest.CaptureFixture[str]) -> Iterator[int]:
        """Captured output would be lost if a hang in native code ended the process."""
        with capfd.disabled():
            descriptor = os.dup(2)
        yield descriptor
        os.close(descriptor)

    @pytest.mark.parametrize("rule", RULES)
    def test_rule(self, rule: str, feedline_hangs: list[str], feedline_stderr: int) -> None:
        if rule in skipped_rules([self.skip] if isinstance(self.skip, str) else self.skip):
            pytest.skip("listed in `skip`")
        if not hasattr(self, "make"):
            pytest.fail(f"{type(self).__name__} must define make", pytrace=False)
        if feedline_hangs:
            pytest.fail(feedline_hangs[0], pytrace=False)
        settings = Settings(**{each.name: getattr(self, each.name) for each in fields(Settings)})
        trial = Trial(self.make, settings, feedline_stderr)
        if (start := judge("runs", trial)).detail.startswith(f"{trial.call()} hangs"):
            feedline_hangs.append(start.detail)
        verdict = judge(rule, trial)
        if verdict.outcome == "failed":
            pytest.fail(f"{rule}: {verdict.statement}\n{verdict.detail}", pytrace=False)
        if verdict.outcome == "undecided" and self.strict:
            pytest.fail(f"{rule} is undecided: {verdict.detail}", pytrace=False)
        if verdict.outcome != "passed":
            pytest.skip(f"{rule} is {verdict.outcome}: {verdict.detail}")
