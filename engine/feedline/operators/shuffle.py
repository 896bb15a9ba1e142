"""`shuffle`: a buffer of row numbers, over lazy rows or over the rows that a stream holds."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from feedline.blocks.block import join
from feedline.blocks.column import Index
from feedline.draws import Draws, derive, permutation
from feedline.execution.stage import held
from feedline.plan.node import Node, Pass
from feedline.plan.rows import Held, Joined, Picked, Rows
from feedline.runtime.pace import TARGET_BYTES
from feedline.runtime.run import Run

# A buffer that takes in more than this at once would delay its first row.
_MOST_INTAKE = 1 << 20
_SMALL_COLUMN_BYTES = 128 << 10


class Shuffle(Node):
    """Emits a random slot of a full buffer and refills it; the last rows leave in random order."""

    reshuffles = True

    def __init__(self, input: Node, buffer_size: int, of_source: bool = False) -> None:
        super().__init__(input)
        self.buffer_size = buffer_size
        # True for the shuffle that `Shuffle.GLOBAL` adds, which is part of the source's selection.
        self.of_source = of_source
        self._ordinal = self.next_ordinal("shuffle")

    def arguments(self, run: Run) -> Any:
        return self.buffer_size

    def parts(self, at: Pass) -> Iterator[Rows]:
        key = derive(at.order_key, "shuffle", self._ordinal, *self.shard)
        parts = self.input.parts(at)
        if self.random_access:
            return _shuffled(parts, self.buffer_size, key, holds_data=False)
        return _shuffled(held(at.run, self, parts), self.buffer_size, key, holds_data=True)


def _shuffled(parts: Iterable[Rows], capacity: int, key: int, holds_data: bool) -> Iterator[Rows]:
    kept: list[Rows] = []
    kept_rows = emitted = 0
    slots = np.empty(0, np.int64)
    for part in parts if holds_data else _in_pieces(parts):
        kept.append(part)
        if holds_data:
            _merge_small(kept)
        kept_rows += len(part)
        if not len(slots) and kept_rows <= capacity:
            continue
        from feedline.operators.shuffle_kernel import exchange

        first = kept_rows - len(part) if len(slots) else capacity
        slots = slots if len(slots) else np.arange(capacity)
        chosen = Draws(key, np.arange(emitted, emitted + kept_rows - first)).below(capacity)
        emitted += len(chosen)
        rows = Joined(kept)
        yield Picked(rows, exchange(slots, chosen, first))
        if kept_rows > 2 * capacity:
            kept, slots = _compacted(rows, slots) if holds_data else _without_spent(rows, slots)
            kept_rows = sum(map(len, kept))
    if kept_rows:
        slots = slots if len(slots) else np.arange(kept_rows)
        yield Picked(Joined(kept), slots[permutation(derive(key, "drain"), len(slots))])


def _in_pieces(parts: Iterable[Rows]) -> Iterator[Rows]:
    for part in parts:
        for start in range(0, len(part), _MOST_INTAKE):
            yield part.window(start, min(start + _MOST_INTAKE, len(part)))


def _merge_small(kept: list[Rows]) -> None:
    """Join the last blocks while they are small: a fetch pays for each column of each block.

    Only blocks of like size are joined, so a row is copied a logarithmic number of times.
    """
    while len(kept) > 1 and len(kept[-2]) <= 2 * len(kept[-1]):
        blocks = [part.block for part in kept[-2:] if isinstance(part, Held)]
        most = min(_SMALL_COLUMN_BYTES * len(blocks[0].columns), 4 * TARGET_BYTES)
        if sum(block.nbytes for block in blocks) > most:
            return
        kept[-2:] = [Held(join(blocks))]


def _without_spent(rows: Joined, slots: Index) -> tuple[list[Rows], Index]:
    """Forget the parts that have no row left in the buffer."""
    owners = rows.owners(slots)
    live = np.bincount(owners, minlength=len(rows.parts)) > 0
    dropped_before = np.cumsum(np.diff(rows.bounds) * ~live)
    return [rows.parts[at] for at in np.flatnonzero(live)], slots - dropped_before[owners]


def _compacted(rows: Joined, slots: Index) -> tuple[list[Rows], Index]:
    """Copy the rows still in the buffer, so that the memory of the others is freed."""
    nbytes = sum(part.block.nbytes for part in rows.parts if isinstance(part, Held))
    order = np.argsort(slots)
    pieces = min(len(slots), 1 + nbytes * len(slots) // len(rows) // TARGET_BYTES)
    blocks = [rows.fetch(picks).settle() for picks in np.array_split(slots[order], pieces)]
    slots[order] = np.arange(len(slots))
    return list(map(Held, blocks)), slots
