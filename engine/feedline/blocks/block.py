"""A block: consecutive rows, and the failure that ended them early, if any."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from feedline.blocks.column import Column, Dense, Index, Picks
from feedline.blocks.listed import Listed
from feedline.blocks.strided import Strided

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Block:
    """Columns of equal length, whose names the plan knows. A block of no rows has no columns.

    With a `failure`, the block holds only the rows before the one that failed. Failures travel
    this way, instead of being raised, so that earlier rows still arrive and nothing runs twice.
    """

    columns: Sequence[Column] = ()
    failure: Exception | None = None

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self.columns)

    def take(self, picks: Picks) -> Block:
        """Some of the rows, without the failure."""
        count = len(range(len(self))[picks] if isinstance(picks, slice) else picks)
        return Block([column.take(picks) for column in self.columns] if count else ())

    def head(self, count: int) -> Block:
        return self if count == len(self) and not self.failure else self.take(slice(count))

    def select(self, columns: Sequence[int]) -> Block:
        return Block([self.columns[at] for at in columns], self.failure) if self.columns else self

    def settle(self) -> Block:
        return Block([column.settle() for column in self.columns], self.failure)

    def row_values(self) -> tuple[list[list[Any]], Exception | None]:
        """Each column's `views()`, up to the first row that has none, and why it has none."""
        values, failure = longest_prefix(
            lambda count: [column.views() for column in self.head(count).columns], len(self)
        )
        return values or [], failure or self.failure

    def or_failure(self, failure: Exception | None) -> Block:
        """Add a failure that follows these rows, unless an earlier one is already here."""
        return self if self.failure or not failure else Block(self.columns, failure)


def join_columns(columns: Sequence[Column]) -> Column:
    if len(columns) == 1:
        return columns[0]
    kinds = set(map(type, columns))
    joined = None
    if len(kinds) == 1:
        joined = type(columns[0]).join(columns)
    if joined is None and kinds <= {Dense, Strided}:
        joined = Strided.join([Strided.of(column) for column in columns])
    return Listed.join(columns) if joined is None else joined


def join(blocks: Sequence[Block]) -> Block:
    """The blocks' rows in order, up to the first failure."""
    kept: list[Block] = []
    for block in blocks:
        kept.append(block)
        if block.failure:
            break
    filled = [block.columns for block in kept if block.columns]
    columns = [join_columns(pieces) for pieces in zip(*filled, strict=True)]
    return Block(columns, kept[-1].failure if kept else None)


def interleave(pieces: Sequence[tuple[Index, Block]]) -> Block:
    """Put each piece's rows at its (ascending) places, which together cover 0..n-1."""
    if len(pieces) == 1:
        return pieces[0][1]
    end, failure = sum(len(places) for places, _ in pieces), None
    for places, block in pieces:
        if block.failure and places[len(block)] < end:
            end, failure = int(places[len(block)]), block.failure
    kept = [places[places < end] for places, _ in pieces]
    joined = join([block.head(len(at)) for at, (_, block) in zip(kept, pieces, strict=True)])
    order = np.concatenate(kept)
    if (order[1:] < order[:-1]).any():
        joined = joined.take(np.argsort(order))
    return joined.or_failure(failure)


def longest_prefix(attempt: Callable[[int], T], count: int) -> tuple[T | None, Exception | None]:
    """Find how far a pure, vectorised step gets, by bisection if it fails on all `count` rows.

    Returns `attempt(n)` for the largest n that succeeds (None if none does), and the exception
    that one more row brings.
    """
    best, failure = None, None
    good, bad, trial = 0, count + 1, count
    while good + 1 < bad:
        try:
            best, good = attempt(trial), trial
        except Exception as error:
            failure, bad = error, trial
        trial = (good + bad) // 2
    return best, failure


def apply_to_prefix(step: Callable[[Block], Block], block: Block) -> Block:
    """Apply a pure, vectorised step to the rows before the first on which it raises."""
    result, failure = longest_prefix(lambda count: step(block.head(count)), len(block))
    return (result or Block()).or_failure(failure or block.failure)
