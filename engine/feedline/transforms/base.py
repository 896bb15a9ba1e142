"""The transform contract, and the chain that runs transforms on a block."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from typing import Any

from feedline.blocks.block import Block, apply_to_prefix, join
from feedline.blocks.column import Column
from feedline.blocks.convert import as_array, block_of_rows, capture, capture_rows, column_of_values
from feedline.draws import Draws, current
from feedline.errors import TransformError, summary
from feedline.plan.describe import plain

Values = tuple[Any, ...]


class StepFailure(Exception):
    """Which transform failed on a row, and how. The operator above adds which row it was."""

    def __init__(self, step: str, error: Exception | SystemExit) -> None:
        super().__init__(step, error)
        self.step, self.error = step, error

    def explain(self, where: str) -> TransformError:
        explained = TransformError(f"{self.step} failed on {where}: {summary(self.error)}")
        explained.__cause__ = self.error
        return explained


class Transform(ABC):
    """Turns a block's columns into others, treating each row on its own.

    Public attributes are the constructor's arguments: saved states and caches depend on them.
    """

    # Whether the result depends on draws, and so must not be cached.
    random = False
    calls_python = False

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def kind(self) -> str:
        """Draws are keyed by this, and by how many of the same kind come earlier in the plan."""
        return self.name

    def identity(self) -> Any:
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return [self.name, plain(public)]

    def flatten(self) -> Sequence[Transform]:
        return [self]

    @abstractmethod
    def run(self, block: Block, draws: Draws) -> Block:
        """Transform rows, of which there is at least one, up to the first that fails."""

    def __call__(self, *values: Any) -> Any:
        """Transform one row now, by the same code that a pipeline runs."""
        block = Block([column_of_values([capture(value)]) for value in values])
        block = Chain([self]).run(block, Draws.fresh())
        if isinstance(block.failure, StepFailure):
            raise block.failure.explain("its input")
        results = tuple(column.values()[0] for column in block.columns)
        return results[0] if len(results) == 1 else results


def only_column(columns: Sequence[Column]) -> Column:
    if len(columns) != 1:
        raise ValueError(f"expected one input column, got {len(columns)}")
    return columns[0]


class BlockTransform(Transform):
    """A transform that is array arithmetic on many rows at once. It must be pure."""

    @abstractmethod
    def apply(self, columns: Sequence[Column], draws: Draws) -> Sequence[Column]:
        """Within each column, rows share a dtype and a rank. Raise if any row is unfit."""

    def run(self, block: Block, draws: Draws) -> Block:
        changes = {row for column in block.columns for row in column.kind_changes()}
        if changes:
            runs = itertools.starmap(slice, itertools.pairwise([0, *sorted(changes), len(block)]))
            return join([self.run(block.take(rows), draws.take(rows)) for rows in runs])
        return apply_to_prefix(
            lambda head: Block(self.apply(head.columns, draws.take(slice(len(head))))), block
        )


class ColumnTransform(BlockTransform):
    """Treats each column alike, with the same draws, so an image and its mask stay in step."""

    @abstractmethod
    def apply_column(self, column: Column, draws: Draws) -> Column: ...

    def apply(self, columns: Sequence[Column], draws: Draws) -> Sequence[Column]:
        return [self.apply_column(column, draws) for column in columns]


class RowTransform(Transform):
    """A transform that needs a call for each row, as a codec does.

    Adjacent ones run row by row together, so a decoded photo is resized while it is still in
    the CPU's cache and a block of full-size photos never exists.
    """

    @abstractmethod
    def stream(self, rows: Iterator[Values], draws: Draws) -> Iterator[Values]:
        """Transform rows lazily. Wrap only this transform's own exceptions in StepFailure."""

    def changes_nothing(self, columns: Sequence[Column]) -> bool:
        """Whether these rows would come out as they are, so that no call is needed."""
        return False

    def intake(self, column: Column) -> Column:
        """An input column in the form from which this transform would take its rows."""
        return column

    def scope(self) -> AbstractContextManager[None]:
        """Entered while a block's rows are transformed."""
        return nullcontext()

    def run(self, block: Block, draws: Draws) -> Block:
        return _run_rows([(self, draws)], block)


class LibraryTransform(RowTransform):
    """A row transform of our own, which makes a library call."""

    # How many uniform numbers in [0, 1) `apply_row` is given.
    draw_count = 0

    @abstractmethod
    def apply_row(self, values: Values, uniform: Sequence[float]) -> Values:
        """Return new arrays or PIL images, or views of `values`, which must not be changed."""

    def stream(self, rows: Iterator[Values], draws: Draws) -> Iterator[Values]:
        numbers: Iterable[Sequence[float]] = itertools.repeat(())
        if self.draw_count:
            numbers = draws.uniform(self.draw_count).tolist()
        for values, uniform in zip(rows, numbers, strict=False):
            try:
                result = self.apply_row(values, uniform)
            except Exception as error:
                raise StepFailure(self.name, error) from error
            yield result


def _run_rows(steps: Sequence[tuple[RowTransform, Draws]], block: Block) -> Block:
    steps = list(itertools.dropwhile(lambda step: step[0].changes_nothing(block.columns), steps))
    if not steps:
        return block
    block = Block(list(map(steps[0][0].intake, block.columns)), block.failure)
    if any(transform.calls_python for transform, _ in steps):
        # Users' functions may edit their input in place.
        block = block.settle()
    inputs, failure = block.row_values()
    rows: Iterator[Values] = zip(*inputs, strict=True)
    followers = [transform for transform, _ in steps[1:]]
    for (transform, draws), follower in itertools.zip_longest(steps, followers):
        rows = transform.stream(rows, draws)
        # Users' functions hand each other any object; everything else takes arrays.
        if transform.calls_python and follower and not follower.calls_python:
            rows = _as_arrays(rows, transform.name, follower)
    last, outer_cursor = steps[-1][0], current.cursor
    try:
        with ExitStack() as scopes:
            for transform, _ in steps:
                scopes.enter_context(transform.scope())
            done = capture_rows(rows) if last.calls_python else _collected(rows)
    finally:
        current.cursor = outer_cursor
    if done.failure and not isinstance(done.failure, StepFailure):
        return Block(done.columns, StepFailure(last.name, done.failure))
    return done.or_failure(failure)


def _collected(rows: Iterator[Values]) -> Block:
    results: list[Values] = []
    try:
        results.extend(rows)
    except StepFailure as failure:
        return block_of_rows(results).or_failure(failure)
    return block_of_rows(results)


def _as_arrays(rows: Iterator[Values], step: str, follower: RowTransform) -> Iterator[Values]:
    def convert(value: Any) -> Any:
        if isinstance(value, bytes):
            return follower.intake(column_of_values([value])).views()[0]
        return as_array(capture(value))

    for values in rows:
        try:
            result = tuple(map(convert, values))
        except Exception as error:
            raise StepFailure(step, error) from error
        yield result


@dataclass(frozen=True)
class Step:
    """A block transform, or a run of row transforms, with the ordinals that key their draws."""

    members: Sequence[tuple[Transform, int]]

    @property
    def calls_python(self) -> bool:
        return any(transform.calls_python for transform, _ in self.members)

    def run(self, block: Block, draws: Draws) -> Block:
        """The result's failure, if it has one, is a StepFailure."""
        keyed = [(each, draws.named(each.kind, ordinal)) for each, ordinal in self.members]
        first, first_draws = keyed[0]
        by_row = [(each, own) for each, own in keyed if isinstance(each, RowTransform)]
        result = _run_rows(by_row, block) if by_row else first.run(block, first_draws)
        if result.failure and not isinstance(result.failure, StepFailure):
            return Block(result.columns, StepFailure(first.name, result.failure))
        return result


RunStep = Callable[[Step, Block, Draws], Block]


class Chain:
    """Transforms in order. `kinds` counts those earlier in the plan, and is brought up to date."""

    def __init__(self, transforms: Iterable[Transform], kinds: Counter[str] | None = None) -> None:
        kinds = Counter() if kinds is None else kinds
        self.transforms = [each for transform in transforms for each in transform.flatten()]
        members = []
        for transform in self.transforms:
            members.append((transform, kinds[transform.kind]))
            kinds[transform.kind] += 1
        self.steps: list[Step] = []
        for by_row, run in itertools.groupby(members, lambda m: isinstance(m[0], RowTransform)):
            group = list(run)
            self.steps += [Step(group)] if by_row else [Step([member]) for member in group]

    def run(self, block: Block, draws: Draws, run_step: RunStep = Step.run) -> Block:
        for step in self.steps:
            if not len(block):
                break
            done = run_step(step, Block(block.columns), draws.take(slice(len(block))))
            block = done.or_failure(block.failure)
        return block
