"""Cached pipelines over sample data, with the means to prove that the cache did its work."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ...catalog import Case
from ...driver.engine import Engine, Reader
from ...fixtures.server import CacheSession
from ...protocol.adapter import Row
from ...protocol.pipeline import Cache, Function, Pipeline, Transform
from ...samples import Sample, SampleData
from .checks import assert_any_order, assert_rows, raises, wait_until

#: Which step takes the cache.
Place = Literal["source", "map"]
#: A mappable source, or a stream.
Group = Literal["map", "nomap"]

DECODE = Transform.of("Decode")
_STREAMS = ("TFRecord", "TextFile", "CSV", "CLUE")


def both(name: str, map_test: str, nomap_test: str | None = None, **arguments: Any) -> list[Case]:
    """One case per kind of source. Upstream mostly gives the two tests the same name."""
    tests = {"map": map_test, "nomap": nomap_test or map_test}
    return [
        Case(f"{group}.{name}", f"test_cache_{group}_{test}", group=group, **arguments)
        for group, test in tests.items()
    ]


def assert_refused(
    engine: Engine, pipeline: Pipeline, *words: str, kind: str = "RuntimeError"
) -> None:
    with raises(kind, *words) as caught:
        engine.read(pipeline)
    assert not caught[0].rows_before, "rows came before the refusal"


@dataclass(frozen=True)
class CallCounter:
    """Counts the calls of `function` in every process, and can trap those beyond the first few."""

    log: Path
    trap_after: int = 3

    @property
    def function(self) -> Function:
        return Function("counted", (str(self.log), self.trap_after))

    @property
    def count(self) -> int:
        return self.log.stat().st_size if self.log.exists() else 0

    def trap(self, action: Literal["hold", "raise", "blank"]) -> Path:
        """Set a trap, which lasts until the returned file is removed."""
        switch = Path(f"{self.log}.{action}")
        switch.touch()
        return switch


@dataclass(frozen=True)
class Cached:
    """A source, then a map that decodes and counts its calls; one of the two takes the cache."""

    sample: Sample
    cache: Cache
    place: Place
    calls: CallCounter

    @property
    def rows(self) -> list[Row]:
        return self.sample.decoded

    @property
    def column(self) -> str:
        return next(iter(self.sample.rows[0]))

    def assert_rows(
        self, actual: Sequence[Row], expected: Sequence[Row], what: str = "the output"
    ) -> None:
        """Upstream asks for no order of a cached stream, so `faults.stream-order` checks that."""
        check = assert_any_order if self.sample.kind in _STREAMS else assert_rows
        check(actual, expected, what)

    def pipeline(
        self,
        *,
        repeat_below: int = 1,
        workers: int | None = None,
        cached: bool = True,
        **options: Any,
    ) -> Pipeline:
        """`options` go to the source."""
        cache = {self.place: self.cache} if cached else {}
        source = self.sample.source(
            cache=cache.get("source"), num_parallel_workers=workers, **options
        )
        decode = [DECODE] if self.sample.pixels else []
        return source.repeat(repeat_below).map(
            self.column,
            *decode,
            self.calls.function,
            cache=cache.get("map"),
            num_parallel_workers=workers,
        )

    def assert_stored(self, engine: Engine) -> None:
        assert_stored(engine, self.cache, len(self.rows))

    def read_warm(self, engine: Engine, pipeline: Pipeline) -> list[Row]:
        """Read an epoch that the cache must serve in full."""
        return self.warm(engine, lambda: engine.read(pipeline))

    def warm(self, engine: Engine, read: Callable[[], list[Row]]) -> list[Row]:
        if self.place == "map":
            assert self.calls.count, "the map was never called"
            rows, again = self._count_recomputed(read)
            assert not again, f"the cached map ran again for {again} rows"
            return rows
        # No function runs below a cached source, so only the engine's own count can tell.
        hits, rows = engine.cache_stat(self.cache).get("hits"), read()
        if hits is not None:
            assert engine.cache_stat(self.cache)["hits"] > hits, "the warm run counted no hit"
        return rows

    def assert_cold_then_warm(
        self, engine: Engine, pipeline: Pipeline, expected: list[Row]
    ) -> None:
        # That one epoch is enough to fill a cache is the rule of `faults.full`.
        for epoch in engine.epochs(pipeline, 2):
            self.assert_rows(epoch, expected, "the cold run")
        self.assert_rows(self.read_warm(engine, pipeline), expected, "the warm run")

    def _count_recomputed(self, read: Callable[[], list[Row]]) -> tuple[list[Row], int]:
        if self.sample.kind not in _STREAMS:
            before = self.calls.count
            return read(), self.calls.count - before
        # An engine may start a stream before it finds the cache full; `faults.warm-idle` forbids
        # that. Here it is enough that no row so computed is delivered.
        trap = self.calls.trap("blank")
        rows = read()
        trap.unlink()
        values = [row[self.column] for row in rows]
        return rows, sum(np.array_equal(value, np.zeros_like(value)) for value in values)


def assert_stored(engine: Engine, cache: Cache, rows: int) -> None:
    def stored() -> int:
        stat = engine.cache_stat(cache)
        return stat["num_mem_cached"] + stat["num_disk_cached"]

    wait_until(lambda: stored() >= rows, f"the cache holds {rows} rows")
    assert stored() == rows, f"the cache holds {stored()} rows, expected {rows}"


@dataclass(frozen=True)
class Caching:
    """Makes cached pipelines in one session."""

    session: CacheSession
    data: SampleData

    def cache(self, **options: Any) -> Cache:
        if "hostname" not in options:  # the server's credentials are for no other host
            options = {**self.session.server.credentials, **options}
        return Cache({"session_id": self.session.id, "port": self.session.port, **options})

    def of(self, sample: Sample, place: Place = "map", **cache_options: Any) -> Cached:
        calls = CallCounter(self.data.folder() / "calls")
        return Cached(sample, self.cache(**cache_options), place, calls)

    def images(self, group: Group, **options: Any) -> Sample:
        return (self.data.image_folder if group == "map" else self.data.tfrecord_images)(**options)

    def start_endless_read(self, engine: Engine) -> Reader:
        """A reader that is some passes into an endless repeat of a cached stream."""
        sample = self.data.text()
        reader = engine.open(sample.source(cache=self.cache()).repeat(-1))
        assert_any_order(reader.read(3 * len(sample.rows)), sample.rows * 3)
        return reader
