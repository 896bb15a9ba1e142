"""The engine under test, as a scenario sees it. Every call has a deadline."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from ..protocol.adapter import Row
from ..protocol.pipeline import Cache, Pipeline
from .process import ChildProcess

#: Seconds in which an engine must react to a fault, or exit.
PROMPT = 10.0

Returned = TypeVar("Returned")


class Engine:
    """The engine in one process."""

    def __init__(self, child: ChildProcess) -> None:
        self._child = child

    def supports(self, pipeline: Pipeline) -> bool:
        return not pipeline.lacks(self._child.wait_ready().capabilities)

    def build(self, pipeline: Pipeline) -> Dataset:
        return Dataset(self._child, self._child.call("build", pipeline))

    def open(self, pipeline: Pipeline, epochs: int = 1) -> Reader:
        return self.build(pipeline).open(epochs)

    def read(self, pipeline: Pipeline) -> list[Row]:
        """The rows of one epoch."""
        return self.open(pipeline).read()

    def epochs(self, pipeline: Pipeline, count: int) -> list[list[Row]]:
        reader = self.open(pipeline, count)
        return [reader.read() for _ in range(count)]

    def cache_stat(self, cache: Cache) -> dict[str, int]:
        return cast(dict[str, int], self._child.call("cache_stat", cache))

    def send(self, pipeline: Pipeline, epochs: int) -> Queue:
        """Start a pipeline whose last step is `device_que` or `to_device`."""
        return Queue(self._child, self._child.call("send", self.build(pipeline).number, epochs))

    def apply(self, function: Callable[..., Returned], *arguments: Any) -> Returned:
        """Call a function of the kit in the engine's process, with the adapter's class first."""
        return cast(Returned, self._child.call("apply", function, arguments))

    def exit(self) -> None:
        """Fail unless the process ends promptly and cleanly, with whatever it has open."""
        self._child.exit(PROMPT)
        self._child.start()

    def kill(self) -> None:
        self._child.kill()
        self._child.start()


@dataclass(frozen=True)
class _Remote:
    child: ChildProcess
    number: int


class Dataset(_Remote):
    def query(self, question: str) -> Any:
        return self.child.call("query", self.number, question)

    def open(self, epochs: int = 1) -> Reader:
        return Reader(self.child, self.child.call("open", self.number, epochs))

    def begin_read(self) -> None:
        """Open and read an epoch, without waiting for either."""
        self.child.request("open_and_read", self.number)


class Reader(_Remote):
    def read(self, limit: int | None = None, deadline: float | None = None) -> list[Row]:
        """The rest of the current epoch, or its next `limit` rows."""
        return cast(list[Row], self.child.call("read", self.number, limit, deadline=deadline))

    def begin_read(self) -> Callable[[], list[Row]]:
        """Start on the rest of the epoch, and return the call that waits for its rows."""
        self.child.request("read", self.number, None)
        return self.child.reply

    def drain(self, deadline: float | None = None) -> int:
        """Count the rest of the epoch, without keeping it."""
        return cast(int, self.child.call("drain", self.number, deadline=deadline))

    def read_at_once(self, threads: int) -> list[Row | None]:
        """One fetch from each of many threads; None where a thread met the end."""
        return cast(list[Row | None], self.child.call("read_at_once", self.number, threads))

    def stop(self) -> None:
        self.child.call("stop", self.number, deadline=PROMPT)

    def drop(self) -> None:
        """Let go of the reader and collect garbage."""
        self.child.call("drop", self.number, deadline=PROMPT)


class Queue(_Remote):
    def get(self, count: int, deadline: float | None = None) -> list[Row]:
        """The next batches, whose columns are named by position."""
        batches = self.child.call("receive", self.number, count, deadline=deadline)
        return cast(list[Row], batches)

    def drain(self, count: int) -> int:
        """Count the rows in the next batches, without keeping them."""
        return cast(int, self.child.call("count_received", self.number, count))
