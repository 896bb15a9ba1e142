"""The steps below a cache: whether they may be cached, and what names the rows that they make."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, get_args

from feedline.blocks.block import Block
from feedline.caching.allowance import Allowance
from feedline.caching.cache import DatasetCache, logger
from feedline.caching.errors import NotCacheableError
from feedline.caching.fingerprint import fingerprint
from feedline.caching.libraries import edited_modules, own_modules, stamp_built_ins
from feedline.caching.repeatable import require_repeatable
from feedline.caching.stamps import stamp_files
from feedline.caching.watch import Watch
from feedline.iteration.state import digest
from feedline.operators.columns import Project, Rename
from feedline.operators.map import Map
from feedline.operators.prefetch import Prefetch
from feedline.operators.repeat import Repeat
from feedline.operators.shuffle import Shuffle
from feedline.operators.source import IndexedSource, Source, StreamedSource
from feedline.plan.describe import plain
from feedline.plan.node import Node, Pass
from feedline.plan.rows import Rows
from feedline.runtime.run import Run

RowWise = Map | Project | Rename

_CHANGED_WHILE_FILLING = (
    "The cache will be refilled, because this changed while it was filling: %s. "
    "If that was only the code's own working state, pass cache_key="
)


def selects_rows(node: Node) -> bool:
    """Whether a step acts on row numbers alone, and so can act above the stored rows instead."""
    return isinstance(node, Repeat | Prefetch) or (isinstance(node, Shuffle) and node.of_source)


def refusal(top: Node) -> str | None:
    """Why the output of `top` cannot be cached, if it cannot."""
    nodes = list(top.walk())
    # By exact type: filter, for one, is a kind of map that drops rows.
    allowed = (*get_args(RowWise), IndexedSource, StreamedSource)
    if unsupported := [n.name for n in nodes if type(n) not in allowed and not selects_rows(n)]:
        return (
            f"{' and '.join(dict.fromkeys(unsupported))} is not supported below a cache, which "
            "stores the source's rows one for one. Cache an earlier step instead"
        )
    source = nodes[-1]
    # MindSpore counts RandomDataset among the streams.
    mappable = isinstance(source, IndexedSource) and source.name != "RandomDataset"
    if mappable and any(isinstance(node, Repeat) for node in nodes):
        return (
            f"repeat is not supported below a cache over a mappable source ({source.name}). "
            "Repeat after the cache instead"
        )
    if isinstance(source, Source) and source.reader.skips_errors:
        return f"{source.name} with on_error='skip' is not supported below a cache"
    if source.calls_python and source.cache_key is None:
        return (
            f"{source.name} is not supported below a cache without cache_key=, as nothing else "
            "tells when its rows change. Pass a cache_key, and files= for the files that it reads"
        )
    maps = (node for node in nodes if isinstance(node, Map))
    for transform in (each for node in maps for each in node.chain.transforms if each.random):
        return (
            f"map with a random operation ({transform.name}) is not supported below a cache, "
            "which would freeze its draws. Move it to a map after the cache"
            + (", or mark it with not_random if it is deterministic" * transform.calls_python)
        )
    return None


@dataclass(frozen=True, eq=False)
class Recipe:
    """A source and the row-wise steps on it, in the order in which they run."""

    source: Source[Any]
    steps: Sequence[RowWise]
    cache: DatasetCache

    def column_names(self, run: Run) -> tuple[str, ...]:
        return [self.source, *self.steps][-1].column_names(run)

    def apply(self, rows: Rows, at: Pass, position: int = 0) -> Rows:
        for step in self.steps:
            rows = step.over(rows, at, position) if isinstance(step, Map) else step.over(rows, at)
        return rows

    def open(self, run: Run, inputs: Sequence[str], rows: int | None, files: int = 0) -> Watch:
        """The table of these rows as they are now, given the files that the source reads."""
        source = [self.source.name, plain(self.source.reader.arguments())]
        steps = [[step.name, step.arguments(run)] for step in self.steps]
        nodes = [self.source, *self.steps]
        named = [path for node in nodes for path in node.input_files]
        # Worker processes import the user's modules as they are now, not as they were here.
        imported = edited_modules if any(map(_uses_processes, nodes)) else list
        # By the clock on the wall, since an object store's answers take no CPU.
        allowance, settled = Allowance(time.perf_counter), self._settled(run)
        with allowance.spending():
            stamp = stamp_files([*inputs, *imported()], named, unchanged_since=run.began)
        code = _code_version(nodes)
        if run.executor == "ray":
            # The version names the code as it is here. A worker's may be older or newer.
            versioned = [step for step in self.steps if step.calls_python and not step.cache_key]
            run.exact_modules.update(dict.fromkeys(versioned, own_modules()))
        version = {
            "the input files": stamp,
            "the installed libraries": stamp_built_ins(),
            "the number of rows": str(rows),
        }
        table = self.cache.open(digest([source, steps, named]), version | code, rows, files)

        def changed() -> bool:
            if stamp_files([*inputs, *imported()], named) != stamp:
                return True
            now = _code_version(nodes, lenient=True) if settled else {}
            if parts := [part for part in now if now[part] not in (code[part], settled.get(part))]:
                logger.warning(_CHANGED_WHILE_FILLING, ", ".join(parts))
            return bool(parts)

        watch = Watch(table, changed, allowance)
        run.on_close(watch.settle)
        return watch

    def _settled(self, run: Run) -> dict[str, str]:
        return run.once((self, "settled"), dict)

    def check(self, run: Run, watch: Watch) -> bool:
        """Called with rows that were just computed. Returns whether their inputs were checked."""
        # Whatever the user's code has loaded by the end of its first rows is no change to it.
        if not (settled := self._settled(run)) and any(step.calls_python for step in self.steps):
            with suppress(NotCacheableError):  # another thread was changing it; try again later
                settled.update(_code_version([self.source, *self.steps], lenient=True))
        return watch.check_if_cheap()

    def check_repeatable(self, sample: Callable[[Pass], Block]) -> None:
        """Refuse a Python source whose first rows, which `sample` computes, vary."""

        def values(trial: int) -> object:
            # Like a getter, this must not use up an iterator or advance the source's epoch.
            with Run(1, probing=True) as run:
                return [column.views() for column in sample(Pass.of_epoch(run, trial)).columns]

        if self.source.calls_python:
            require_repeatable(self.source.name, values, "put it in a map that follows")


def _uses_processes(node: Node) -> bool:
    """A Python source needs no such care: its `cache_key` stands in for its code."""
    return isinstance(node, Map) and node.processes is not None and node.cache_key is None


def _code_version(nodes: Sequence[Node], lenient: bool = False) -> dict[str, str]:
    version: dict[str, str] = {}
    for number, node in enumerate(nodes, 1):
        for name, value in _ingredients(node):
            part = f"{name} in step {number}"
            version[part] = version.get(part, "") + fingerprint(value, name, lenient)
    return version


def _ingredients(node: Node) -> Iterable[tuple[str, object]]:
    """The code and values that a step's rows depend on, each with a name for messages."""
    if node.cache_key is not None:
        yield "cache_key", node.cache_key
    elif isinstance(node, Source):
        yield node.name, node.reader.arguments()
    elif isinstance(node, Map):
        yield from ((transform.name, transform) for transform in node.chain.transforms)
