"""Engines whose cache is stale, useless, partial or too permissive."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ..protocol.pipeline import Cache, Function, Pipeline, Step, Transform
from .base import NO_ERROR, WRONG_VALUES, EndsOnError, Mutant, with_options


class StoresNothing(Mutant):
    """The cache counts the rows that pass through it, and keeps none."""

    suspects, symptom = "map.epochs.stopped", "ran again"
    _longest = 0

    def rewrite_step(self, step: Step) -> Step:
        return with_options(step, cache=None)

    def epoch(self, rows: Iterator[Any], number: int) -> Iterable[Any]:
        for count, row in enumerate(rows, 1):
            self._longest = max(self._longest, count)
            yield row

    def cache_stat(self, cache: Cache) -> Mapping[str, int]:
        return {"num_mem_cached": self._longest, "num_disk_cached": 0, "avg_cache_sz": 1}


class _HasAWeakKey(Mutant):
    """Serves the rows of an earlier cached pipeline that had the same key."""

    symptom = WRONG_VALUES

    def __init__(self) -> None:
        super().__init__()
        self._tables: dict[str, list[Any]] = {}

    def key(self, value: Any) -> object:
        """What the key keeps of a description."""
        match value:
            case Step():
                return value.name, self.key(value.args), self.key(list(value.options.items()))
            case list() | tuple():
                return [self.key(item) for item in value]
            case Cache():
                return value.options
        return value

    def epoch(self, rows: Iterator[Any], number: int) -> Iterable[Any]:
        endless = Step.of("repeat", -1) in self.pipeline.steps[1:]
        if endless or not self.option("cache"):
            return rows
        return self._tables.setdefault(repr((number, self.key(self.pipeline.steps))), list(rows))


class KeyIgnoresFiles(_HasAWeakKey):
    """The cache's key holds the input's path, but not its content: an edit goes unnoticed."""

    suspects = "faults.input"


class KeyIgnoresParameters(_HasAWeakKey):
    """The cache's key holds a transform's name, but not its parameters."""

    suspects, symptom = "faults.parameter", f"shape is|dtype is|{WRONG_VALUES}"

    def key(self, value: Any) -> object:
        return value.name if isinstance(value, Transform) else super().key(value)


class KeyIgnoresClosures(_HasAWeakKey):
    """The cache's key holds a function's code, but not the values that it captured."""

    suspects = "faults.function"

    def key(self, value: Any) -> object:
        return value.name if isinstance(value, Function) else super().key(value)


class CachesOneShardForAll(_HasAWeakKey):
    """The cache stands above the sampler, so every rank gets the first rank's shard."""

    suspects, symptom = "nomap.*shards", f"shards overlap|{WRONG_VALUES}"

    def key(self, value: Any) -> object:
        named = isinstance(value, tuple) and value[:1] == ("shard_id",)
        return None if named else super().key(value)


class FreezesAugmentation(Mutant):
    """A random Python function is accepted below a cache, so its first draws last for ever."""

    suspects, symptom = "faults.random", NO_ERROR

    def rewrite_step(self, step: Step) -> Step:
        if step.name != "map":
            return step
        operations, *rest = step.args
        trusted = [replace(o, pure=True) if isinstance(o, Function) else o for o in operations]
        return replace(step, args=(trusted, *rest))


class WarmRowsComeReversed(Mutant):
    """Once the cache is full, an epoch comes in the store's order."""

    suspects, symptom = "map.epochs", WRONG_VALUES

    def epoch(self, rows: Iterator[Any], number: int) -> Iterable[Any]:
        return reversed(list(rows)) if number and self.option("cache") else rows


class _ChangesTheCache(Mutant):
    def change(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        raise NotImplementedError

    def rewrite_step(self, step: Step) -> Step:
        if not isinstance(cache := step.options.get("cache"), Cache):
            return step
        return with_options(step, cache=replace(cache, options=self.change(cache.options)))


class IgnoresTheSizeLimit(_ChangesTheCache):
    """The cache grows in memory past its `size`."""

    suspects, symptom = "map.size", "more than 1 MiB"

    def change(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        return {**options, "size": 0} if options.get("size") == 1 else options


class SpillsUnasked(_ChangesTheCache):
    """Rows go to disk although spilling is off."""

    suspects, symptom = "map.size", "spilling is off"

    def change(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        return {"spilling": True, **options}


class TakesANegativeSize(_ChangesTheCache):
    """A negative `size` silently means no limit."""

    suspects, symptom = "map.arguments", NO_ERROR

    def change(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        return {**options, "size": 0} if options.get("size") == -1 else options


class SkipsACacheItCannotUse(Mutant):
    """A cache above a batch step is left out without a word."""

    suspects, symptom = "map.refused", NO_ERROR

    def rewrite(self, pipeline: Pipeline) -> Pipeline:
        names = [step.name for step in pipeline.steps]
        steps = [
            with_options(step, cache=None) if "batch" in names[:place] else step
            for place, step in enumerate(pipeline.steps)
        ]
        return replace(pipeline, steps=tuple(steps))


class PassesAPartForTheWhole(EndsOnError):
    """A stream that overflows its cache ends where the cache did."""

    suspects, words = "nomap.size", "out of memory"


class HidesALostServer(EndsOnError):
    """When the server goes away, the epoch just ends."""

    suspects, words = "nomap.server-stopped", "unreachable"


class StopDoesNothing(Mutant):
    """A reader that was stopped goes on giving rows."""

    suspects, symptom = "nomap.interrupted", NO_ERROR

    def stop(self, reader: Any) -> None:
        pass
