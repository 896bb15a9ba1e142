"""`map_and_batch`: a map over every column, then a batch, which StopIteration ends early."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from feedline.execution.stage import held
from feedline.operators.batch import Batch
from feedline.operators.map import Map, Mapped
from feedline.plan.node import Pass
from feedline.plan.rows import Rows
from feedline.runtime.run import Run
from feedline.transforms.base import StepFailure


class _EndOfData(Exception):
    """The function raised StopIteration."""


class EndingMap(Map):
    @property
    def name(self) -> str:
        return "map_and_batch"

    def input_names(self, run: Run) -> Sequence[str]:
        return self.input.column_names(run)

    def size(self, at: Pass) -> int | None:
        return None if self.calls_python else super().size(at)

    def over(self, rows: Rows, at: Pass, position: int = 0) -> Rows:
        return _Ending(rows, self, at, position)


class _Ending(Mapped):
    def explain(self, failure: StepFailure, row: int) -> Exception:
        ended = isinstance(failure.error, StopIteration)
        return _EndOfData() if ended else super().explain(failure, row)


class EndingBatch(Batch):
    """Batches an `EndingMap`."""

    @property
    def random_access(self) -> bool:
        return False

    def keeps_rows_before(self, failure: Exception) -> bool:
        return isinstance(failure, _EndOfData) and not self.drop_remainder

    def parts(self, at: Pass) -> Iterator[Rows]:
        with suppress(_EndOfData):
            yield from held(at.run, self, super().parts(at))
