"""A dataset's size, for which its pipeline is run no more often than it must be."""

import sys
import weakref
from types import CodeType

from feedline import config
from feedline.iteration import getters
from feedline.iteration.state import digest
from feedline.plan.node import Node


class Size:
    def __init__(self) -> None:
        # With the shard that it is for, since a rank may change until its job has started.
        self._answer: tuple[tuple[int, int], int] | None = None
        # What only a run could tell, and what it depended on.
        self._counted: tuple[object, int] | None = None

    def of(self, plan: Node) -> int:
        if not (answer := self._answer) or answer[0] != plan.shard:
            self._answer = answer = plan.shard, self._find(plan)
        return answer[1]

    def _find(self, plan: Node) -> int:
        with getters.probe(plan) as at:
            if (size := plan.size(at)) is not None:
                return size
            basis = digest(plan.identity(at.run)), plan.shard, config.settings.seed
            if not (counted := self._counted) or counted[0] != basis:
                self._counted = counted = basis, getters.count_rows(plan, at)
            return counted[1]

    def reading_began(self) -> None:
        """A new iterator sees the files afresh, and so does the next answer."""
        self._answer = None

    def epoch_ended(self, rows: int) -> None:
        if (counted := self._counted) and counted[1] != rows:
            self._answer = self._counted = None


class IterCall:
    """A call of `__iter__`, by which `__len__` tells a length hint from a question.

    `list(dataset)` calls both in one instruction. Counting for it would read everything twice,
    and would take rows from a generator that draws on a queue or a socket.
    """

    def __init__(self, iterator: object) -> None:
        self._iterator, self._instruction = weakref.ref(iterator), _users_instruction()

    def asks_for_hint(self) -> bool:
        return self._iterator() is not None and self._instruction == _users_instruction()


def _users_instruction() -> tuple[CodeType, int] | None:
    """What called the dataset's method, which called IterCall's."""
    frame = sys._getframe(2).f_back
    return (frame.f_code, frame.f_lasti) if frame else None
