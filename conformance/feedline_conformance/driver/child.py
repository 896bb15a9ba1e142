"""The child process: it loads one adapter and serves the kit's requests until told to exit."""

import faulthandler
import gc
import itertools
import os
import pickle
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..adapters import load_adapter
from ..protocol.adapter import Adapter, Row, Unsupported
from ..protocol.pipeline import Cache, Pipeline
from .messages import EngineInfo, Raised, send


class Requests:
    """One method per request. The engine's objects stay here; the kit holds their numbers."""

    def __init__(self, adapter: type[Adapter]) -> None:
        self._adapter = adapter()
        self._numbers = itertools.count()
        self._objects: dict[int, Any] = {}
        self._open_epochs: dict[int, Iterator[Any]] = {}
        self.rows_so_far: list[Row] = []

    def build(self, pipeline: Pipeline) -> int:
        if missing := pipeline.lacks(self._adapter.capabilities):
            raise Unsupported(", ".join(missing))
        return self._keep(self._adapter.build(pipeline))

    def query(self, dataset: int, question: str) -> Any:
        return self._adapter.query(self._objects[dataset], question)

    def open(self, dataset: int, epochs: int) -> int:
        return self._keep(self._adapter.open(self._objects[dataset], epochs))

    def read(self, reader: int, limit: int | None) -> list[Row]:
        # Rows are not copied, so that an engine that reuses its buffers is found out.
        for row in itertools.islice(self._rest_of_epoch(reader), limit):
            self.rows_so_far.append(self._adapter.convert(row))
        return self.rows_so_far

    def open_and_read(self, dataset: int) -> list[Row]:
        return self.read(self.open(dataset, 1), None)

    def drain(self, reader: int) -> int:
        return sum(1 for _ in self._rest_of_epoch(reader))

    def read_at_once(self, reader: int, threads: int) -> list[Row | None]:
        together = threading.Barrier(threads)

        def fetch(_: int) -> Row | None:
            together.wait()
            try:
                return self._adapter.convert(self._adapter.get_next(self._objects[reader]))
            except StopIteration:
                return None

        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(fetch, range(threads)))

    def stop(self, reader: int) -> None:
        self._adapter.stop(self._objects[reader])

    def drop(self, number: int) -> None:
        self._open_epochs.pop(number, None)
        del self._objects[number]
        gc.collect()

    def cache_stat(self, cache: Cache) -> dict[str, int]:
        return dict(self._adapter.cache_stat(cache))

    def send(self, transfer: int, epochs: int) -> int:
        return self._keep(self._adapter.send(self._objects[transfer], epochs))

    def receive(self, queue: int, count: int) -> list[Row]:
        for _ in range(count):
            batch = self._objects[queue]()
            self.rows_so_far.append({str(i): v for i, v in enumerate(batch)})
        return self.rows_so_far

    def count_received(self, queue: int, count: int) -> int:
        return sum(len(self._objects[queue]()[0]) for _ in range(count))

    def apply(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        return function(type(self._adapter), *arguments)

    def reset(self) -> None:
        self._adapter.close()
        self._open_epochs.clear()
        self._objects.clear()
        self._adapter = type(self._adapter)()

    def _keep(self, value: Any) -> int:
        number = next(self._numbers)
        self._objects[number] = value
        return number

    def _rest_of_epoch(self, reader: int) -> Iterator[Any]:
        if reader not in self._open_epochs:
            self._open_epochs[reader] = iter(self._objects[reader])
        # Neither `yield from`, which closes a generator on a partial read, nor a second `iter()`.
        end = object()
        while (row := next(self._open_epochs[reader], end)) is not end:
            yield row
        del self._open_epochs[reader]


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGKILL)


def serve(descriptor: int, engine: str, folder: str) -> Requests | None:
    os.set_inheritable(descriptor, False)
    with socket.socket(fileno=descriptor) as channel, channel.makefile("rwb") as stream:
        try:
            adapter = load_adapter(engine, folder)
            requests = Requests(adapter)
        except Exception as error:
            send(stream, Raised.of(error, []))
            return None
        send(stream, EngineInfo.of(adapter))
        while (request := pickle.load(stream)) is not None:
            name, arguments = request
            requests.rows_so_far = []
            try:
                send(stream, getattr(requests, name)(*arguments))
            except Exception as error:
                send(stream, Raised.of(error, requests.rows_so_far))
                # A reader caught in the traceback's cycles would end during a later scenario.
                traceback.clear_frames(error.__traceback__)
        return requests


if __name__ == "__main__":
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1, chain=True)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # Held to the end, as a script's global variables are: exiting must cope with open readers.
    still_open = serve(int(sys.argv[1]), sys.argv[2], sys.argv[3])
