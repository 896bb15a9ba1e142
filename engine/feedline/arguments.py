"""Checks of public arguments: a wrong type is TypeError, a wrong value ValueError."""

import numbers
import os
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
PathArgument = str | os.PathLike[str]
Names = str | Sequence[str]


def wrong_type(name: str, expected: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {expected}, not {type(value).__name__} ({value!r:.80})")


def instance(name: str, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise wrong_type(name, f"a {kind.__name__}", value)
    return value


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise wrong_type(name, "True or False", value)
    return bool(value)


def _check_range(name: str, value: float, low: float | None, high: float | None) -> None:
    if low is not None and not value >= low:
        raise ValueError(f"{name} must be at least {low}, not {value}")
    if high is not None and not value <= high:
        raise ValueError(f"{name} must be at most {high}, not {value}")


def integer(name: str, value: object, low: int | None = None, high: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise wrong_type(name, "an int", value)
    _check_range(name, int(value), low, high)
    return int(value)


def integers(name: str, value: object, low: int | None = None) -> list[int]:
    if not isinstance(value, list | tuple):
        raise wrong_type(name, "a list of ints", value)
    return [integer(f"each of {name}", each, low) for each in value]


def number(name: str, value: object, low: float | None = None, high: float | None = None) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise wrong_type(name, "a number", value)
    _check_range(name, float(value), low, high)
    return float(value)


def count_or_endless(name: str, value: object) -> int | None:
    """A positive count, or None for the "no limit" that -1 and None stand for."""
    if value is None or integer(name, value, -1) == -1:
        return None
    return integer(name, value, 1)


def row_limit(value: object) -> int | None:
    """`num_samples`, with None for the "all rows" that 0 and None stand for."""
    return None if value is None else integer("num_samples", value, 0) or None


def workers(value: object, name: str = "num_parallel_workers") -> int | None:
    return None if value is None else integer(name, value, 1)


def function(name: str, value: object) -> Callable[..., Any]:
    if not callable(value):
        raise wrong_type(name, "callable", value)
    return value


def choice(name: str, value: object, allowed: Collection[str]) -> str:
    if (text := instance(name, value, str)) not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(allowed)}, not {text!r}")
    return text


def column_names(name: str, value: object) -> tuple[str, ...]:
    """One column name or a list of distinct ones."""
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(isinstance(each, str) for each in names):
        raise wrong_type(name, "a column name or a list of them", value)
    if not names or not all(names):
        raise ValueError(f"{name} must not be empty or hold an empty name")
    if len(set(names)) < len(names):
        raise ValueError(f"{name} names a column twice: {list(names)}")
    return tuple(names)


def optional_names(name: str, value: object) -> tuple[str, ...] | None:
    return None if value is None else column_names(name, value)


def path(name: str, value: object) -> str:
    """An absolute path, so that a later change of directory cannot change what is read."""
    if not isinstance(value, str | os.PathLike):
        raise wrong_type(name, "a path", value)
    return os.path.abspath(os.path.expanduser(value))


def dtype(name: str, value: Any) -> np.dtype[Any]:
    """A NumPy dtype from a NumPy type, its name, or a MindSpore `mstype`."""
    if type(value).__module__.startswith("mindspore"):
        value = str(value).lower()
    if isinstance(value, str) and value == "string":
        return np.dtype(str)
    try:
        found: np.dtype[Any] = np.dtype(value)
        if value is not None and found.kind in "biufcSU":
            return found
    except TypeError:
        pass
    raise wrong_type(name, "a numeric or string dtype", value)
