"""Counter-based random draws: a pure function of a key and a row's position.

Saved iterator states depend on these formulas, so they use no library's sequence.
"""

from __future__ import annotations

import threading
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Protocol

import numpy as np
import xxhash
from numpy.typing import NDArray

from feedline.blocks.column import Index, Picks
from feedline.config import settings

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


def derive(key: int, *labels: str | int) -> int:
    """An independent 64-bit key for each list of labels."""
    return xxhash.xxh3_64_intdigest("/".join(map(str, labels)).encode(), seed=key)


def _scramble(keys: NDArray[np.uint64] | np.uint64, counters: Index) -> NDArray[np.uint64]:
    """SplitMix64's output function, a bijection of the counter under each key."""
    bits: NDArray[np.uint64] = keys + counters.astype(np.uint64) * _GOLDEN_GAMMA
    bits ^= bits >> np.uint64(30)
    bits *= np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> np.uint64(27)
    bits *= np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return bits


def permutation(key: int, count: int) -> Index:
    return np.argsort(_scramble(np.uint64(key), np.arange(count)))


@dataclass(frozen=True)
class Draws:
    """The random numbers of some rows. A row's numbers do not depend on the other rows."""

    key: int
    positions: Index

    @classmethod
    def fresh(cls) -> Draws:
        """Draws for one row that is transformed by a direct call."""
        return cls(int(rng().integers(2**63)), np.zeros(1, np.int64))

    def named(self, *labels: str | int) -> Draws:
        return Draws(derive(self.key, *labels), self.positions)

    def take(self, picks: Picks) -> Draws:
        return Draws(self.key, self.positions[picks])

    def bits(self, count: int) -> NDArray[np.uint64]:
        """Shape (rows, count)."""
        row_keys = _scramble(np.uint64(self.key), self.positions)
        return _scramble(row_keys[:, None], np.arange(1, count + 1))

    def uniform(self, count: int) -> NDArray[np.float64]:
        """Shape (rows, count), in [0, 1)."""
        return (self.bits(count) >> np.uint64(11)).astype(np.float64) * 2.0**-53

    def below(self, bound: int) -> Index:
        """One integer in [0, bound) for each row."""
        return (self.uniform(1)[:, 0] * bound).astype(np.int64)

    def generator(self, row: int) -> np.random.Generator:
        key = np.array([self.key, self.positions[row]], np.uint64)
        return np.random.Generator(np.random.Philox(key=key))


class Cursor:
    """The row that a user's function is working on. Its generator is made only if asked for."""

    __slots__ = ("_generator", "_generator_row", "draws", "row")

    def __init__(self, draws: Draws) -> None:
        self.draws = draws
        self.row = 0
        self._generator_row = -1

    def generator(self) -> np.random.Generator:
        if self._generator_row != self.row:
            self._generator = self.draws.generator(self.row)
            self._generator_row = self.row
        return self._generator


class _Stoppable(Protocol):
    stopped: bool


class _Current(threading.local):
    cursor: Cursor | None = None
    # The run that this thread works for, so that a loop over users' calls can give up early.
    run: _Stoppable = SimpleNamespace(stopped=False)


current = _Current()


def rng() -> np.random.Generator:
    """The current row's random generator, for use inside a function that a pipeline calls.

    Under a seed its draws are the same for any worker count and after a resume, and differ
    between rows, epochs and shards. Outside a pipeline it is an ordinary generator.
    """
    if current.cursor is not None:
        return current.cursor.generator()
    return settings.generator or np.random.default_rng()
