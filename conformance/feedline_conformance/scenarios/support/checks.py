"""Assertions about rows and errors. They compare names, dtypes, shapes and values."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

import numpy as np

from feedline_golden import golden_path

from ...driver.engine import PROMPT
from ...driver.messages import Raised
from ...driver.process import EngineError
from ...goldens.check import check_golden
from ...goldens.digest import digest, first_difference, sort_key
from ...protocol.adapter import Row


def assert_rows(actual: Sequence[Row], expected: Sequence[Row], what: str = "the output") -> None:
    """The same rows, in the same order."""
    if problem := first_difference(digest(expected), digest(actual)):
        raise AssertionError(f"{what}: {problem}")


def assert_any_order(
    actual: Sequence[Row], expected: Sequence[Row], what: str = "the output"
) -> None:
    """The same rows, each as often."""
    wanted, found = (Counter(map(sort_key, digest(rows))) for rows in (expected, actual))
    lost = [dict(row) for row in (wanted - found).elements()]
    extra = [dict(row) for row in (found - wanted).elements()]
    if problem := first_difference(lost, extra):
        counts = f"lacks {len(lost)} of {len(expected)} rows and has {len(extra)} others"
        raise AssertionError(f"{what} {counts}" + (f": {problem}" if lost and extra else ""))


def assert_some(actual: Sequence[Row], written: Sequence[Row], count: int) -> None:
    """So many different rows, out of those that were written."""
    numbers = row_numbers(actual, written)
    assert len(numbers) == len(set(numbers)) == count, f"expected {count} rows, not {numbers}"


def assert_close(actual: Sequence[Row], expected: Sequence[Row]) -> None:
    """As `assert_rows`, but floats may differ in their last digits."""
    assert len(actual) == len(expected), f"{len(actual)} rows, expected {len(expected)}"

    def nearest(found: np.ndarray, wanted: np.ndarray | None) -> np.ndarray:
        if wanted is None or found.dtype.kind != "f" or found.shape != wanted.shape:
            return found
        return wanted.astype(found.dtype) if np.allclose(found, wanted, 1e-5, 1e-5) else found

    rounded = [
        {name: nearest(value, wanted.get(name)) for name, value in found.items()}
        for found, wanted in zip(actual, expected, strict=True)
    ]
    assert_rows(rounded, expected)


def assert_golden(actual: Sequence[Row], name: str) -> None:
    check_golden(golden_path(name), actual)


def row_numbers(actual: Sequence[Row], written: Sequence[Row]) -> list[int]:
    """Each row's position among those that were written."""
    known, found = digest(written), digest(actual)
    positions = {sort_key(row): number for number, row in enumerate(known)}
    for number, row in enumerate(found):
        if sort_key(row) not in positions:
            problem = first_difference(known[:1], [row]) or ""
            raise AssertionError(f"row {number} was never written; against written {problem}")
    return [positions[sort_key(row)] for row in found]


def assert_passes(
    actual: Sequence[Row], written: Sequence[Row], passes: int = 1
) -> list[list[int]]:
    """Each pass holds every row once, in any order. Returns the orders."""
    numbers, size = row_numbers(actual, written), len(written)
    assert len(numbers) == size * passes, f"{len(numbers)} rows, expected {size * passes}"
    orders = [numbers[start : start + size] for start in range(0, len(numbers), size)]
    for index, order in enumerate(orders):
        lost = sorted(set(range(size)) - set(order))
        assert not lost, f"pass {index} repeats rows and lacks {len(lost)} of {size}: {lost[:10]}"
    return orders


def assert_reshuffled(actual: Sequence[Row], written: Sequence[Row], passes: int) -> None:
    """Each pass is a permutation of its own. Use enough rows to rule out a chance match."""
    orders = {tuple(order) for order in assert_passes(actual, written, passes)}
    assert tuple(range(len(written))) not in orders, "a shuffled pass came in stored order"
    assert len(orders) == passes, f"{passes} shuffled passes had only {len(orders)} order(s)"


def assert_equal_shards(shards: Sequence[Sequence[Row]], written: Sequence[Row]) -> None:
    """The shards are equally long, cover the data and overlap only by padding."""
    length = -(-len(written) // len(shards))
    lengths = [len(shard) for shard in shards]
    assert set(lengths) == {length}, f"the shards have {lengths} rows, expected {length} each"
    seen = Counter(row_numbers(list(chain(*shards)), written))
    lost = sorted(set(range(len(written))) - set(seen))
    assert not lost, f"the shards overlap, and none has rows {lost[:10]}"


@contextmanager
def raises(kind: str, *words: str) -> Iterator[list[Raised]]:
    """Expect an exception of that class from the engine, with each word in its text.

    Letter case is ignored and `a|b` allows either word. The list receives the exception.
    """
    caught: list[Raised] = []
    try:
        yield caught
    except EngineError as error:
        caught.append(error.raised)
        _assert_error(error, kind, words)
    else:
        raise AssertionError(f"expected {_named(kind)}, but the engine raised nothing")


def _named(kind: str) -> str:
    return "an error" if kind == "Exception" else f"a {kind}"


def _assert_error(error: EngineError, kind: str, words: Sequence[str]) -> None:
    assert kind in error.raised.types, f"expected {_named(kind)}, but {error}"
    for word in words:
        said = any(one in error.raised.message.lower() for one in word.lower().split("|"))
        assert said, f"expected an error that mentions {word!r}, but {error}"


def wait_until(condition: Callable[[], object], what: str, deadline: float = PROMPT) -> None:
    end = time.monotonic() + deadline
    while not condition():
        assert time.monotonic() < end, f"waited {deadline:g} s in vain until {what}"
        time.sleep(0.01)
