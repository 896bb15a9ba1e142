"""`repeat`."""

import itertools
import time
from collections.abc import Iterator
from typing import Any

from feedline.errors import PipelineError
from feedline.plan.node import ENDLESS, Node, Pass
from feedline.plan.rows import Rows
from feedline.runtime.run import Run

_MOST_EMPTY_PASSES = 1000
_PATIENCE_SECONDS = 30.0


class Repeat(Node):
    def __init__(self, input: Node, count: int | None) -> None:
        super().__init__(input)
        self.count = count

    def arguments(self, run: Run) -> Any:
        return self.count

    @property
    def endless(self) -> bool:
        return self.count is None or self.input.endless

    def _passes(self, at: Pass) -> int | None:
        return self.count or (1 if at.endless_once else None)

    def size(self, at: Pass) -> int | None:
        passes = self._passes(at)
        if passes and any(node.size_varies for node in self.input.walk()):
            return None
        size = self.input.size(at.within("repeat", 0))
        return None if size is None else size * (passes or ENDLESS)

    def parts(self, at: Pass) -> Iterator[Rows]:
        empty_passes, last_row_at = 0, time.monotonic()
        for number in itertools.islice(itertools.count(), self._passes(at)):
            at.run.check_running()
            rows = 0
            for part in self.input.parts(at.within("repeat", number)):
                rows += len(part)
                yield part
            if rows or self.count:
                empty_passes, last_row_at = 0, time.monotonic()
            elif self.input.size(at) == 0:
                return
            else:
                # The next pass may draw other rows, so only a long run of nothing is a fault.
                empty_passes += 1
                waited = time.monotonic() - last_row_at
                if empty_passes >= _MOST_EMPTY_PASSES or (
                    empty_passes > 2 and waited > _PATIENCE_SECONDS
                ):
                    raise PipelineError(
                        f"repeat: {empty_passes} passes in a row gave no rows; "
                        "does a filter drop them all?"
                    )
