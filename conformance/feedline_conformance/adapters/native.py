"""The adapter for feedline's own engine and cache."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib.metadata import version
from typing import Any, ClassVar

import feedline as ds
import feedline.text
import feedline.transforms
import feedline.vision

from ..fixtures.server import FEEDLINE_CACHE
from ..protocol.adapter import Row
from ..protocol.pipeline import Function
from ..protocol.sparse import Sparse
from .mirrored import MirroredAdapter


class FeedlineAdapter(MirroredAdapter):
    name = f"feedline {version('feedline')}"
    capabilities = ("*",)
    cache_command: ClassVar[Sequence[str]] = FEEDLINE_CACHE
    api: ClassVar[Any] = ds
    statistics = (*MirroredAdapter.statistics, "hits")

    def __init__(self) -> None:
        super().__init__()
        self._transfers = ExitStack()

    def convert(self, row: Any) -> Row:
        return {
            name: Sparse(value.indices, value.values, value.dense_shape)
            if isinstance(value, ds.SparseTensor)
            else value
            for name, value in row.items()
        }

    def get_next(self, reader: Any) -> Any:
        return reader.get_next()

    def send(self, transfer: Any, epochs: int) -> Callable[[], Sequence[Any]]:
        self._transfers.callback(transfer.release)
        transfer.send(epochs)
        return ds.DeviceQueue.attach(transfer.queue_name).get

    def close(self) -> None:
        self._transfers.close()

    def _translate(self, value: Any) -> Any:
        if isinstance(value, Function) and value.name == "sparse":
            function = value.load()
            return lambda column: ds.SparseTensor(*function(column))
        return super()._translate(value)


class RayAdapter(FeedlineAdapter):
    """The same engine, with its tasks on the cluster that RAY_ADDRESS names."""

    name = f"{FeedlineAdapter.name} on Ray"

    def __init__(self) -> None:
        super().__init__()
        ds.config.set_executor("ray")


class TlsAdapter(FeedlineAdapter):
    """The same engine, which reaches its caches as it would from another host."""

    name = f"{FeedlineAdapter.name} over TLS"
    cache_tls = True
