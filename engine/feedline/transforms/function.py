"""Users' callables as transforms."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from feedline import arguments
from feedline.draws import Cursor, Draws, current
from feedline.plan.describe import name_of
from feedline.runtime.seeding import seeded
from feedline.transforms.base import RowTransform, StepFailure, Transform, Values

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
Operations = Callable[..., Any] | Sequence[Callable[..., Any]]


def not_random(func: F) -> F:
    """Mark a callable as deterministic, so that its results may be cached.

    One that takes no attributes, such as a built-in or a bound method, is returned wrapped.
    """
    marked: Any = arguments.function("func", func)
    try:
        marked.random = False
    except (AttributeError, TypeError):
        marked = functools.partial(func)
        marked.random = False
    return cast(F, marked)


def _is_torchvision(function: Callable[..., Any]) -> bool:
    if isinstance(function, functools.partial):
        return _is_torchvision(function.func)
    modules = (getattr(each, "__module__", None) for each in (function, *type(function).__mro__))
    return any(str(module).startswith("torchvision.transforms") for module in modules)


def _without_arrays(rows: Iterator[Values], step: str) -> Iterator[Values]:
    """torchvision's v2 transforms would hand arrays back untouched, and say nothing."""
    for values in rows:
        masks = [each for each in values[1:] if isinstance(each, np.ndarray) and each.ndim > 1]
        if masks or isinstance(values[0], np.ndarray):
            advice = "wrap it in vision.from_torchvision(...), or give it PIL images"
            raise StepFailure(step, TypeError(f"torchvision does not take NumPy images; {advice}"))
        yield values


class Function(RowTransform):
    calls_python = True

    def __init__(self, function: Callable[..., Any], name: str | None = None) -> None:
        self.function = function
        self._name = name or name_of(function)
        self.random = getattr(function, "random", True) is not False
        self._refuses_arrays = _is_torchvision(function)

    @property
    def name(self) -> str:
        return self._name

    @property
    def kind(self) -> str:
        return "function"

    def identity(self) -> Any:
        return self.name

    def stream(self, rows: Iterator[Values], draws: Draws) -> Iterator[Values]:
        function, cursor, run = self.function, Cursor(draws), current.run
        if self._refuses_arrays:
            rows = _without_arrays(rows, self.name)
        for cursor.row, values in enumerate(seeded(rows, draws)):
            current.cursor = cursor
            if run.stopped:
                return
            try:
                result = function(*values)
            except (Exception, SystemExit) as error:
                raise StepFailure(self.name, error) from error
            if not isinstance(result, tuple):
                yield (result,)
            else:
                # An empty tuple is no more a row than None is, and is refused in the same way.
                yield result or (None,)


def call_once(call: Callable[[], T], step: str, draws: Draws, where: str) -> T:
    """Make a single call of a user's function: give it `ds.rng()`, and explain its failure."""
    current.cursor = Cursor(draws)
    try:
        return call()
    except Exception as error:
        raise StepFailure(step, error).explain(where) from error
    finally:
        current.cursor = None


def as_transforms(name: str, operations: Operations) -> list[Transform]:
    """One callable or a non-empty list of them, as transforms."""
    listed = operations if isinstance(operations, list | tuple) else [operations]
    if not listed:
        raise ValueError(f"{name} must not be empty")
    return [
        each if isinstance(each, Transform) else Function(arguments.function(name, each))
        for each in listed
    ]
