"""Lazy rows: known in number, computed only when fetched."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum, auto

import numpy as np

from feedline.blocks.block import Block, interleave
from feedline.blocks.column import Index
from feedline.errors import StoppedError

# Given an input and the rows that will be asked of it, returns what is to stand in its place.
Swap = Callable[["Rows", Index], "Rows"]


class Site(Enum):
    """Where a fetch belongs when tasks run on a cluster."""

    # It depends on the iterating process, and so keeps all below it there too.
    DRIVER = auto()
    WORKER = auto()
    # It only rearranges its inputs, which is not worth a journey of its own.
    WITH_INPUTS = auto()


class Rows(ABC):
    """A finite run of rows that can be fetched in any order, from any thread."""

    def __init__(self, count: int) -> None:
        self.count = count

    def __len__(self) -> int:
        return self.count

    @abstractmethod
    def fetch(self, picks: Index) -> Block:
        """The rows numbered `picks` (never empty), or those before the first that fails."""

    def describe(self, row: int) -> str | None:
        """Where a row came from, such as its file, for error messages."""
        return None

    def expect(self, picks: Index) -> None:
        """These rows will soon be fetched. Rows that must be downloaded start on that."""
        return None

    def site(self, picks: Index) -> Site:
        return Site.WORKER

    def with_inputs(self, picks: Index, swap: Swap) -> Rows:
        """A copy that serves `picks` from swapped inputs. Rows with no inputs return themselves."""
        return self

    def window(self, start: int, stop: int) -> Rows:
        return self if (start, stop) == (0, len(self)) else Window(self, start, stop)


class Held(Rows):
    """Rows that are in memory already."""

    def __init__(self, block: Block, describe: Callable[[int], str] | None = None) -> None:
        super().__init__(len(block))
        self.block = block
        self._describe = describe

    def fetch(self, picks: Index) -> Block:
        first, stop = int(picks[0]), int(picks[-1]) + 1
        if stop - first == len(picks) and (picks[1:] > picks[:-1]).all():
            return self.block.take(slice(first, stop))
        return self.block.take(picks)

    def describe(self, row: int) -> str | None:
        return self._describe(row) if self._describe else None

    def site(self, picks: Index) -> Site:
        return Site.DRIVER


class Arranged(Rows):
    """Rows that are made of other rows."""

    def site(self, picks: Index) -> Site:
        return Site.WITH_INPUTS

    @abstractmethod
    def with_inputs(self, picks: Index, swap: Swap) -> Rows: ...

    def expect(self, picks: Index) -> None:
        def tell(inner: Rows, own: Index) -> Rows:
            inner.expect(own)
            return inner

        self.with_inputs(picks, tell)

    def replaced(self, **attributes: object) -> Rows:
        twin = copy.copy(self)
        vars(twin).update(attributes)
        return twin


class Derived(Arranged):
    """Rows that correspond one to one to those of `inner`."""

    def __init__(self, inner: Rows) -> None:
        super().__init__(len(inner))
        self.inner = inner

    def describe(self, row: int) -> str | None:
        return self.inner.describe(row)

    def with_inputs(self, picks: Index, swap: Swap) -> Rows:
        return self.replaced(inner=swap(self.inner, picks))


class Window(Arranged):
    def __init__(self, inner: Rows, start: int, stop: int) -> None:
        super().__init__(stop - start)
        self._inner, self._start = inner, start

    def fetch(self, picks: Index) -> Block:
        return self._inner.fetch(picks + self._start)

    def describe(self, row: int) -> str | None:
        return self._inner.describe(row + self._start)

    def with_inputs(self, picks: Index, swap: Swap) -> Rows:
        return self.replaced(_inner=swap(self._inner, picks + self._start))

    def window(self, start: int, stop: int) -> Rows:
        return self._inner.window(self._start + start, self._start + stop)


class Picked(Arranged):
    """Row i is row `order[i]` of `inner`."""

    def __init__(self, inner: Rows, order: Index) -> None:
        super().__init__(len(order))
        self._inner, self._order = inner, order

    def fetch(self, picks: Index) -> Block:
        return self._inner.fetch(self._order[picks])

    def describe(self, row: int) -> str | None:
        return self._inner.describe(int(self._order[row]))

    def with_inputs(self, picks: Index, swap: Swap) -> Rows:
        return self.replaced(_inner=swap(self._inner, self._order[picks]))


class Joined(Arranged):
    """Several runs of rows, end to end."""

    def __init__(self, parts: Sequence[Rows]) -> None:
        self.parts = tuple(parts)
        self.bounds = np.cumsum([0, *map(len, parts)])
        super().__init__(int(self.bounds[-1]))

    def owners(self, picks: Index) -> Index:
        """The part that each row lies in."""
        return self.bounds.searchsorted(picks, "right") - 1

    def _dealt(self, picks: Index) -> Iterator[tuple[int, Index, Index]]:
        """Each part that holds some picks, with their places and their numbers within it."""
        first, last = self.owners(np.array([picks.min(), picks.max()])).tolist()
        if first == last:
            yield first, np.arange(len(picks)), picks - self.bounds[first]
            return
        owners = self.owners(picks)
        by_owner = np.argsort(owners, kind="stable")
        for places in np.split(by_owner, np.flatnonzero(np.diff(owners[by_owner])) + 1):
            owner = owners[places[0]]
            yield owner, places, picks[places] - self.bounds[owner]

    def fetch(self, picks: Index) -> Block:
        dealt = self._dealt(picks)
        return interleave([(places, fetch(self.parts[owner], own)) for owner, places, own in dealt])

    def with_inputs(self, picks: Index, swap: Swap) -> Rows:
        needed = {owner: swap(self.parts[owner], own) for owner, _, own in self._dealt(picks)}
        return self.replaced(parts=needed)

    def describe(self, row: int) -> str | None:
        owner = int(self.owners(np.array([row]))[0])
        return self.parts[owner].describe(row - int(self.bounds[owner]))


def fetch(rows: Rows, picks: Index) -> Block:
    """Fetch, taking a raised exception as the failure of the first row."""
    try:
        return rows.fetch(picks)
    except StoppedError:
        raise
    except Exception as error:
        return Block(failure=error)


def joined(parts: Sequence[Rows]) -> Rows:
    return parts[0] if len(parts) == 1 else Joined(parts)


def numbered(parts: Iterable[Rows]) -> Iterator[tuple[int, Rows]]:
    """Each part with the position of its first row."""
    position = 0
    for part in parts:
        yield position, part
        position += len(part)


def between(parts: Iterable[Rows], start: int, stop: int | None = None) -> Iterator[Rows]:
    """The rows at positions [start, stop). No part after them is asked for."""
    if stop is not None and stop <= start:
        return
    for position, part in numbered(parts):
        end = len(part) if stop is None else min(len(part), stop - position)
        if (first := max(start - position, 0)) < end:
            yield part.window(first, end)
        if position + end == stop:
            return
