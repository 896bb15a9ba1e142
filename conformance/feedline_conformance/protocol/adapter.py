"""The class that connects an engine to the scenarios."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar

from .pipeline import Cache, Pipeline

PROTOCOL_VERSION = 1

Row = Mapping[str, Any]


class Unsupported(Exception):
    """The engine lacks what a scenario needs. This is reported apart from failures."""


class Adapter(ABC):
    """Translates descriptions into one engine's calls; it never adds what the engine lacks.

    Each scenario gets a new instance, in a child process. Only `build` is required.
    """

    protocol_version: ClassVar[int] = PROTOCOL_VERSION
    #: The engine's name and version, for the summary.
    name: ClassVar[str]
    #: Names that `Pipeline.needs()` may hold; `*` matches any text.
    capabilities: ClassVar[Collection[str]]
    #: The program that takes `dataset-cache`'s flags, if there is one.
    cache_command: ClassVar[Sequence[str]] = ()
    #: Whether that program lacks `--foreground`, so that its server always detaches.
    cache_detaches: ClassVar[bool] = False
    #: Whether its caches are reached by TLS, with `feedline-cache`'s flags for that.
    cache_tls: ClassVar[bool] = False

    @abstractmethod
    def build(self, pipeline: Pipeline) -> Any:
        """Make the engine's dataset, without reading it."""

    def open(self, dataset: Any, epochs: int) -> Iterable[Any]:
        """Return a reader whose every `iter()` is the next epoch. -1 asks for no limit."""
        reader: Iterable[Any] = dataset
        return reader

    def convert(self, row: Any) -> Row:
        """Turn what a reader yields into a mapping from column name to NumPy array."""
        return dict(row)

    def query(self, dataset: Any, question: str) -> Any:
        """Answer `size`, `batch_size`, `repeat_count`, `shapes` or `static_shapes`."""
        raise Unsupported(question)

    def get_next(self, reader: Any) -> Any:
        """Fetch one row or raise `StopIteration`; many threads call this at once."""
        raise Unsupported("get_next")

    def stop(self, reader: Any) -> None:
        """End a reader early, in the engine's own way."""
        raise Unsupported("stop")

    def cache_stat(self, cache: Cache) -> Mapping[str, int]:
        """Give `num_mem_cached`, `num_disk_cached`, `avg_cache_sz` and, if known, `hits`."""
        raise Unsupported("cache_stat")

    def send(self, transfer: Any, epochs: int) -> Callable[[], Sequence[Any]]:
        """Start feeding a device queue; return the call that takes one batch's columns from it."""
        raise Unsupported("send")

    def close(self) -> None:  # noqa: B027
        """Release whatever the scenario left open."""
