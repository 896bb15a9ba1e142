"""The worker processes that one iterator uses for one step."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from feedline.blocks.block import Block
from feedline.draws import Draws
from feedline.errors import WorkerError, summary
from feedline.execution.processes.cargo import module_to_copy, pack_functions, pack_rows, pickling
from feedline.execution.processes.child import Work
from feedline.execution.processes.link import Parcel, unpack
from feedline.execution.processes.worker import Worker, WorkerDied, dismiss, surroundings
from feedline.runtime.run import Run
from feedline.transforms.base import StepFailure

_ON_THREADS = "or pass python_multiprocessing=False"
# A trip to a process costs several times what a task does on a thread.
_TASK_STRETCH = 4


def drained(workers: list[Worker]) -> Iterator[Worker]:
    """Take workers from a list that other threads take from too."""
    with suppress(IndexError):
        while True:
            yield workers.pop()


class Crew:
    """Workers start as threads ask for them, and so in parallel and only if they are needed."""

    def __init__(
        self, step: str, works: Sequence[Work], size: int, reserve: list[Worker], run: Run
    ) -> None:
        self._step, self._works, self._reserve, self._run = step, works, reserve, run
        self._turns = threading.Semaphore(size)
        self._idle: list[Worker] = []
        self._packed: tuple[int, Parcel] | None = None
        # Modules that workers cannot import, as when a test runner loaded them by path.
        self._copied_modules: set[str] = set()
        self._token = object()
        run.hints.task_stretch = _TASK_STRETCH
        run.on_close(self._close)

    def run(self, work: Work, block: Block, draws: Draws, epoch: int) -> Block:
        """`work.run(block, draws)`. A failure that is not the work's own is a WorkerError."""
        done, lost = self._attempt(work, block, draws, epoch)
        # The failure has to be some row's, even if the worker died in sending its results.
        lost = min(lost, len(block) - 1)
        if lost <= 0:
            return done
        # The rows that a dead worker had finished are made again, since they must arrive first.
        again, _ = self._attempt(work, block.head(lost), draws.take(slice(lost)), epoch)
        return again.or_failure(done.failure)

    def _attempt(self, work: Work, block: Block, draws: Draws, epoch: int) -> tuple[Block, int]:
        """The result, and how many finished rows were lost if the worker died."""
        rows, unfit = pack_rows(block)
        try:
            with self._borrowed() as worker:
                with self._run.span(self):
                    self._load(worker, epoch)
                note, parcel = worker.ask(("run", self._works.index(work), draws), rows)
        except WorkerDied as death:
            self._run.check_running()
            text = (
                f"a worker process {death}. Look for a crash or an exit in the function, or a "
                "lack of memory"
            )
            return Block(failure=WorkerError(f"{self._step}: {text}")), death.rows_done
        except WorkerError as error:
            return Block(failure=error), 0
        done: Block = unpack(parcel)
        if note:
            transform, raised = note
            if transform:
                return done.or_failure(StepFailure(transform, raised.rebuild())), 0
            unfit = raised.rebuild()
        return done.or_failure(unfit and self._error("a row cannot be pickled", unfit)), 0

    def _error(self, what: str, cause: Exception) -> WorkerError:
        error = WorkerError(f"{self._step}: {what} ({summary(cause)}). Mend that, {_ON_THREADS}")
        error.__cause__ = cause
        return error

    @contextmanager
    def _borrowed(self) -> Iterator[Worker]:
        with self._turns:
            self._run.check_running()
            worker = next(drained(self._idle), None) or self._from_reserve() or Worker()
            withdraw, sound = self._run.on_stop(worker.kill), False
            try:
                yield worker
                sound = True
            finally:
                withdraw()
                if not sound or self._run.stopped:
                    dismiss([worker])
                else:
                    self._idle.append(worker)
                    if self._run.stopped:
                        self._close()

    def _from_reserve(self) -> Worker | None:
        if not self._run.probing:
            for worker in drained(self._reserve):
                if worker.alive and worker.surroundings == surroundings():
                    return worker
                dismiss([worker])
        return None

    def _load(self, worker: Worker, epoch: int) -> None:
        """Each epoch sends the functions as they are by then, which is how threads see them."""
        while worker.loaded != (self._token, epoch):
            copied = set(self._copied_modules)
            raised, _ = worker.ask(("load", sys.argv), self._functions(epoch))
            if not raised:
                worker.loaded = self._token, epoch
                return
            error = raised.rebuild()
            if not (missing := module_to_copy(error, copied)):
                raise self._error("a worker process cannot load the function", error)
            with pickling:
                self._copied_modules.add(missing)
                self._packed = None

    def _functions(self, epoch: int) -> Parcel:
        with pickling:
            if self._packed is None or self._packed[0] != epoch:
                try:
                    self._packed = epoch, pack_functions(self._works, self._copied_modules)
                except Exception as error:
                    what = "the function, or something that it refers to, cannot be pickled"
                    raise self._error(what, error) from error
            return self._packed[1]

    def _close(self) -> None:
        self._packed = None
        if self._run.finished and not self._run.probing:
            self._reserve.extend(drained(self._idle))
        else:
            dismiss(drained(self._idle))


def dismiss_all(reserve: list[Worker]) -> None:
    dismiss(drained(reserve))
