"""Users' callables as transforms."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from feedline import arguments
from feedline.draws import Cursor, Draws, current
from feedline.plan.describe import name_of
from feedline.transforms.base import RowTransform, StepFailure, Transform, Values

F = TypeVar("F", bound=Callable[..., Any])
Operations = Callable[..., Any] | Sequence[Callable[..., Any]]


def not_random(function: F) -> F:
    """Mark a callable as deterministic, so that its results may be cached."""
    function.random = False  # type: ignore[attr-defined]
    return function


class Function(RowTransform):
    calls_python = True

    def __init__(self, function: Callable[..., Any], name: str | None = None) -> None:
        self.function = function
        self._name = name or name_of(function)
        self.random = getattr(function, "random", True) is not False

    @property
    def name(self) -> str:
        return self._name

    @property
    def kind(self) -> str:
        return "function"

    def identity(self) -> Any:
        return self.name

    def stream(self, rows: Iterator[Values], draws: Draws) -> Iterator[Values]:
        function, cursor = self.function, Cursor(draws)
        for cursor.row, values in enumerate(rows):
            current.cursor = cursor
            try:
                result = function(*values)
            except Exception as error:
                raise StepFailure(self.name, error) from error
            if not isinstance(result, tuple):
                yield (result,)
            else:
                # An empty tuple is no more a row than None is, and is refused in the same way.
                yield result or (None,)


def as_transforms(name: str, operations: Operations) -> list[Transform]:
    """One callable or a non-empty list of them, as transforms."""
    listed = operations if isinstance(operations, list | tuple) else [operations]
    if not listed:
        raise ValueError(f"{name} must not be empty")
    return [
        each if isinstance(each, Transform) else Function(arguments.function(name, each))
        for each in listed
    ]
