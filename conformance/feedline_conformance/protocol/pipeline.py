"""Pipelines as plain data. Steps, arguments and transforms carry `mindspore.dataset`'s names."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, Self


@dataclass(frozen=True)
class _Call:
    name: str
    args: tuple[Any, ...]
    options: Mapping[str, Any]

    @classmethod
    def of(cls, name: str, /, *args: Any, **options: Any) -> Self:
        """Describe a call. An option that is None is left to the engine's default."""
        return cls(name, args, {key: value for key, value in options.items() if value is not None})


class Step(_Call):
    """A source (`ImageFolder`) or an operator (`map`)."""


class Transform(_Call):
    """One of the engine's built-in transforms, such as `Decode`."""


@dataclass(frozen=True)
class Function:
    """A Python callable of the kit. `pure` asks the adapter to mark it as not random."""

    name: str
    args: tuple[Any, ...] = ()
    pure: bool = True

    def load(self) -> Callable[..., Any]:
        """Make the callable. It takes one array per input column."""
        from . import functions

        function: Callable[..., Any] = getattr(functions, self.name)(*self.args)
        return function


@dataclass(frozen=True)
class Cache:
    """One cache object. Steps that hold equal descriptions share one object in the engine.

    Without options, it is a cache in the engine's own process.
    """

    options: Mapping[str, Any] = field(compare=False, default_factory=dict)
    serial: int = field(default_factory=itertools.count().__next__)


@dataclass(frozen=True)
class Schema:
    """A schema built in code: each column's dtype name and shape."""

    columns: Mapping[str, tuple[str, list[int]]]


@dataclass(frozen=True)
class Sampler:
    """A sampler written in Python, whose `order` maps the source's length to row numbers."""

    order: Function


@dataclass(frozen=True)
class Pipeline:
    """A source, then operators. `settings` are the engine's global options."""

    steps: tuple[Step, ...]
    seed: int = 1
    settings: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def source(cls, name: str, /, *args: Any, **options: Any) -> Pipeline:
        return cls((Step.of(name, *args, **options),))

    def then(self, name: str, /, *args: Any, **options: Any) -> Pipeline:
        return replace(self, steps=(*self.steps, Step.of(name, *args, **options)))

    def map(self, column: str, *operations: Transform | Function, **options: Any) -> Pipeline:
        return self.then("map", list(operations), column, **options)

    def batch(self, size: int, **options: Any) -> Pipeline:
        return self.then("batch", size, **options)

    def repeat(self, count: int) -> Pipeline:
        return self if count == 1 else self.then("repeat", count)

    def seeded(self, seed: int) -> Pipeline:
        return replace(self, seed=seed)

    def configured(self, **settings: Any) -> Pipeline:
        return replace(self, settings={**self.settings, **settings})

    def needs(self) -> set[str]:
        """The capabilities that an engine must have to run this."""
        return set(_needs(self))

    def lacks(self, capabilities: Collection[str]) -> list[str]:
        """The needs that `capabilities` do not meet, less the options of a missing step."""
        missing = {
            need
            for need in self.needs()
            if not any(fnmatchcase(need, pattern) for pattern in capabilities)
        }
        return sorted(need for need in missing if need.rpartition(".")[0] not in missing)


def _needs(value: object) -> Iterator[str]:
    match value:
        case Pipeline():
            yield from (f"settings.{name}" for name in value.settings)
            yield from _needs(value.steps)
        case _Call():
            yield value.name
            yield from (f"{value.name}.{option}" for option in value.options)
            yield from _needs([*value.args, *value.options.values()])
        case Cache(options=options) if not options:
            yield "local_cache"
        case Cache():
            yield from (f"cache.{option}" for option in value.options)
        case Function(name="sparse"):
            yield "sparse"
        case list() | tuple():
            for item in value:
                yield from _needs(item)
