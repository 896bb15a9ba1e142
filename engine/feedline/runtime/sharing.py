"""Lets idle workers help with one task's pieces, such as the rows of a slow batch."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass

from feedline.blocks.block import Block
from feedline.errors import StoppedError
from feedline.runtime.pace import Pace
from feedline.runtime.run import Run


@dataclass(frozen=True)
class Helping:
    """Tells a profiler that a worker is doing part of another's task for `owner`."""

    owner: object


class _Pieces:
    def __init__(self, count: int, pace: Pace, compute: Callable[[slice], Block]) -> None:
        self.claimed: list[Future[Block]] = []
        self.compute: Callable[[slice], Block] | None = compute
        self._count, self._pace = count, pace
        self._start = 0
        self._lock = threading.Lock()

    def work(self) -> None:
        while True:
            with self._lock:
                if self._start >= self._count or not (compute := self.compute):
                    return
                rows = slice(self._start, self._start + self._pace.rows)
                self._start = rows.stop
                self.claimed.append(piece := Future[Block]())
            try:
                piece.set_result(compute(rows))
            except StoppedError as error:
                # Without its traceback, which would tie the rows into a reference cycle.
                piece.set_result(Block(failure=StoppedError(*error.args)))
            except BaseException as error:
                piece.set_exception(error)
            if piece.exception() or piece.result().failure:
                with self._lock:
                    self._start = self._count


def in_pieces(
    run: Run, owner: object, count: int, pace: Pace, compute: Callable[[slice], Block]
) -> list[Block]:
    """`compute` of consecutive slices of `count` rows, in order, up to the first that fails.

    The caller works too, and waits only for pieces that have begun, so this cannot deadlock.
    """
    pieces = _Pieces(count, pace, compute)

    def help_out() -> None:
        with run.span(Helping(owner)):
            pieces.work()

    with suppress(StoppedError):
        for _ in range(min(run.workers, -(-count // pace.rows)) - 1):
            run.submit(help_out)
    pieces.work()
    # A helper that is still queued must not keep the rows alive.
    claimed, pieces.claimed, pieces.compute = pieces.claimed, [], None
    return [piece.result() for piece in claimed]
