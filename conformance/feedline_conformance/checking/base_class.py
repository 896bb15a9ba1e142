"""The rules as pytest tests."""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields
from difflib import get_close_matches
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
        if mistakes := _misspellings(type(self)):
            pytest.fail("\n".join(mistakes), pytrace=False)
        if not hasattr(self, "make"):
            pytest.fail(f"{type(self).__name__} must define make", pytrace=False)
        if feedline_hangs:
            pytest.fail(feedline_hangs[0], pytrace=False)
        settings = Settings(**{each.name: getattr(self, each.name) for each in fields(Settings)})
        trial = Trial(_make_of(self), settings, feedline_stderr)
        if (start := judge("runs", trial)).detail.startswith(f"{trial.call()} hangs"):
            feedline_hangs.append(start.detail)
        verdict = judge(rule, trial)
        if verdict.outcome == "failed":
            pytest.fail(f"{rule}: {verdict.statement}\n{verdict.detail}", pytrace=False)
        if verdict.outcome == "undecided" and self.strict:
            pytest.fail(f"{rule} is undecided: {verdict.detail}", pytrace=False)
        if verdict.outcome != "passed":
            pytest.skip(f"{rule} is {verdict.outcome}: {verdict.detail}")


def _make_of(checks: PipelineChecks) -> Callable[..., Any]:
    """Python binds a plain function that is assigned in the class, though it takes no `self`."""
    make = checks.make
    if inspect.ismethod(make) and make.__self__ is checks:
        first = next(iter(inspect.signature(make.__func__).parameters), None)
        if first not in ("self", "_"):
            return make.__func__
    return make


def _misspellings(checks: type[PipelineChecks]) -> list[str]:
    """Attributes that no method reads, and that are nearly an option which is not set."""
    own = {
        name: value
        for owner in checks.__mro__
        if owner not in PipelineChecks.__mro__
        for name, value in vars(owner).items()
    }
    codes = [inspect.unwrap(value).__code__ for value in own.values() if _is_function(value)]
    for code in codes:  # grows, to reach comprehensions and inner functions
        codes += filter(inspect.iscode, code.co_consts)
    read = {name for code in codes for name in code.co_names}
    options = {each.name for each in fields(Settings)} | {"strict", "skip"}
    return [
        f"{checks.__name__}.{name} is no option. Did you mean {near}? "
        "If it is your own, start its name with an underscore."
        for name, value in own.items()
        if not (name.startswith("_") or name in read | options or callable(value))
        for near in get_close_matches(name.lower(), options - own.keys(), 1, 0.8)
    ]


def _is_function(value: Any) -> bool:
    return callable(value) and inspect.isfunction(inspect.unwrap(value))
