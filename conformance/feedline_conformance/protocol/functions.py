"""The callables that descriptions name. Each function here makes one from plain arguments."""

import importlib.util
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .sparse import Sparse

Made = Callable[..., Any]


def identity() -> Made:
    return lambda value: value


def add(amount: int) -> Made:
    return lambda value: value + np.asarray(amount, value.dtype)


def double() -> Made:
    return lambda value: value + value


def square() -> Made:
    return lambda *columns: tuple(column * column for column in columns)


def square_as_vector() -> Made:
    return lambda value: np.reshape(value * value, [1])


def constant(value: int) -> Made:
    return lambda _: np.int64(value)


def increment_or_square(limit: int) -> Made:
    return lambda value: value + 1 if value < limit else value * value


def increment_in_place() -> Made:
    def increment(value: Any) -> Any:
        value += 1
        return value

    return increment


def noise() -> Made:
    return lambda value: value + np.random.randint(1, 100, value.shape).astype(value.dtype)


def sparse() -> Made:
    return lambda value: Sparse(np.array([[0]]), np.reshape(value, [1]), np.array([1]))


def keep_all() -> Made:
    return lambda *_: True


def split_words() -> Made:
    return lambda line: line.split()


def backwards() -> Made:
    return lambda length: range(length - 1, -1, -1)


def lag(period: int) -> Made:
    def late(value: Any) -> Any:
        if value % period == 0:
            time.sleep(0.03)
        return value

    return late


def fail_at(row: int) -> Made:
    def fail(value: Any) -> Any:
        if value == row:
            raise ValueError("a planned failure")
        return value

    return fail


def stop_at(threshold: int) -> Made:
    def stop(value: Any) -> Any:
        if value == threshold:
            raise StopIteration
        if value > threshold:
            raise RuntimeError("an error from beyond the end of the data")
        return value

    return stop


def generate(values: list[Any], error: str | None = None) -> Made:
    """A generator function that yields one-column rows, then raises `error` if there is one."""

    def rows() -> Iterator[tuple[Any]]:
        for value in values:
            yield (np.asarray(value),)
        if error is not None:
            raise ValueError(error)

    return rows


def counted(log: str, after: int) -> Made:
    """Pass a value on, and append a byte to `log`.

    Beyond `after` calls, raise while `<log>.raise` exists and wait while `<log>.hold` does.
    While `<log>.blank` exists, return zeros in place of the value.
    Files set the trap so that the function, and with it a cache's key, stays the same.
    """

    def count(value: Any) -> Any:
        with open(log, "ab") as calls:
            calls.write(b".")
        if os.path.getsize(log) > after:
            if os.path.exists(f"{log}.raise"):
                raise ValueError("a planned failure")
            while os.path.exists(f"{log}.hold"):
                time.sleep(0.01)
        return np.zeros_like(value) if os.path.exists(f"{log}.blank") else value

    return count


def pause(seconds: float, period: int) -> Made:
    """Pass on a row's number, or a batch of them; first sleep if it starts a period."""

    def wait(numbers: Any) -> Any:
        if numbers.flat[0] % period == 0:
            time.sleep(seconds)
        return numbers

    return wait


def imported(path: str) -> Made:
    """The `transform` of the module at `path`, imported afresh."""
    spec = importlib.util.spec_from_file_location(Path(path).stem, path)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # Python would take a bytecode file of the same second and size for the edited source.
    exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))
    transform: Made = module.transform
    return transform
