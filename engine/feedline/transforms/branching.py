"""Transforms that send each row through transforms chosen at random."""

from collections.abc import Sequence

import numpy as np

from feedline import arguments
from feedline.blocks.block import Block, interleave
from feedline.blocks.column import Column, Dense, Index
from feedline.blocks.strided import Strided
from feedline.draws import Draws
from feedline.transforms.base import Chain, Transform
from feedline.transforms.function import Operations, as_transforms

# From this size on, copying a row costs more than keeping track of a window on it.
_LARGE_ROW_BYTES = 2048


def _as_windows(column: Column) -> Column:
    large = isinstance(column, Dense) and column.nbytes >= _LARGE_ROW_BYTES * len(column)
    return Strided.of(column) if large else column


def _dispatch(block: Block, draws: Draws, branches: Sequence[Chain], choices: Index) -> Block:
    """Run each row through the branch chosen for it. A branch's draws are its own."""
    pieces = []
    block = Block(list(map(_as_windows, block.columns)))
    for number, branch in enumerate(branches):
        if (rows := np.flatnonzero(choices == number)).size:
            some = block if len(rows) == len(block) else block.take(rows)
            pieces.append((rows, branch.run(some, draws.named("branch", number).take(rows))))
    width = next(len(done.columns) for rows, done in pieces if rows[0] == 0)
    for at, (rows, done) in enumerate(pieces):
        if done.columns and len(done.columns) != width:
            misfit = ValueError(f"got {len(done.columns)} columns, after {width} in earlier rows")
            pieces[at] = rows, Block(failure=misfit)
    return interleave(pieces)


class _Branching(Transform):
    random = True

    def __init__(self, transforms: Operations) -> None:
        self.transforms = as_transforms("transforms", transforms)
        self._branches = [Chain([each]) for each in self.transforms]

    @property
    def calls_python(self) -> bool:  # type: ignore[override]
        return any(each.calls_python for each in self.transforms)


class RandomApply(_Branching):
    """Apply all the transforms in order, with probability `prob`."""

    def __init__(self, transforms: Operations, prob: float = 0.5) -> None:
        super().__init__(transforms)
        self.prob = arguments.number("prob", prob, 0, 1)
        self._branches = [Chain([]), Chain(self.transforms)]

    def run(self, block: Block, draws: Draws) -> Block:
        applied = draws.uniform(1)[:, 0] < self.prob
        return _dispatch(block, draws, self._branches, applied.astype(np.int64))


class RandomChoice(_Branching):
    """Apply one of the transforms."""

    def run(self, block: Block, draws: Draws) -> Block:
        return _dispatch(block, draws, self._branches, draws.below(len(self._branches)))


class RandomOrder(_Branching):
    """Apply all the transforms, in an order drawn for each row."""

    def run(self, block: Block, draws: Draws) -> Block:
        for choices in draws.bits(len(self._branches)).argsort(axis=1).T:
            if not len(block):
                break
            done = _dispatch(block, draws, self._branches, choices[: len(block)])
            block = done.or_failure(block.failure)
        return block
