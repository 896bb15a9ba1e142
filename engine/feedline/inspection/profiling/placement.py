"""Where a cache may go, by the cache's own rules, and how large it would be."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from feedline.blocks.block import Block
from feedline.caching.columns import decode, encode
from feedline.caching.recipe import refusal
from feedline.inspection.tracing.steps import Line
from feedline.inspection.whole import whole
from feedline.iteration.getters import probe
from feedline.operators.map import Map
from feedline.operators.source import IndexedSource, Source, StreamedSource
from feedline.plan.node import Node, Pass
from feedline.plan.readers import StreamReader
from feedline.plan.rows import fetch
from feedline.runtime.pace import Pace
from feedline.runtime.run import Run
from feedline.samplers.base import Sampler
from feedline.samplers.builtin import SubsetSampler
from feedline_cache.client.arrays import leading_bytes

_SAMPLE_ROWS, _FEWEST_ROWS = 20_000, 32
_SAMPLE_SECONDS, _MOST_SECONDS = 1.0, 5.0


@dataclass(frozen=True)
class Place:
    """A cache could store the output of `plan`, which is that of the last of `lines`."""

    plan: Node
    lines: list[Line]
    # Whether later transforms of the same map must move to a map of their own.
    splits_map: bool = False


@dataclass(frozen=True)
class Size:
    # None for a stream that does not say how long it is.
    rows: int | None
    bytes_per_row: float
    sampled_rows: int
    read_seconds_per_row: float

    @property
    def total_bytes(self) -> int | None:
        return None if self.rows is None else round(self.rows * self.bytes_per_row)


def places_above(source: Line, lines: list[Line]) -> tuple[list[Place], str | None]:
    """The places on one source's branch, lowest first, and why there is none higher."""
    places: list[Place] = []
    below: list[Line] = []
    top = source.node
    for line in lines[lines.index(source) :]:
        node = line.node
        if line.transform:
            continue
        if node is None or (line is not source and node.inputs[:1] != (top,)):
            break
        below, top = [*below, line], node
        for count in range(1, len(line.members) + 1):
            assert isinstance(node, Map)
            splits = count < len(line.members)
            if splits and (type(node) is not Map or node.output_columns):
                continue
            head = _first_transforms(node, count) if splits else node
            if reason := refusal(head):
                return places, reason
            places.append(Place(head, [*below, *line.members[:count]], splits))
        below = [*below, *line.members]
        if reason := refusal(node):
            return places, reason
        if isinstance(node, Source):
            places.append(Place(node, below))
    return places, None


def _first_transforms(node: Map, count: int) -> Map:
    in_processes = node.processes is not None
    transforms = node.chain.transforms[:count]
    return Map(node.input, transforms, node.input_columns, None, node.workers, in_processes)


def measure_size(plan: Node) -> Size:
    """From a sample of rows, laid out as a cache does: random ones, or a stream's first."""
    *_, source = plan.walk()
    rows = nbytes = 0
    reading, began, exhausted = 0.0, perf_counter(), True
    with probe(plan) as at:
        total = len(source.table(at.run)) if isinstance(source, IndexedSource) else None
        for block in _blocks(whole(plan, _sampler(total)), at):
            arrays = encode(block)
            rows += len(block)
            nbytes += int(leading_bytes(arrays, len(block))[-1])
            before = perf_counter()
            Block([column.frozen() for column in decode(arrays).columns]).settle()
            now = perf_counter()
            # The quickest block counts, as the first ones load kernels and are mostly overhead.
            reading = min(reading or np.inf, (now - before) / len(block))
            limit = _SAMPLE_SECONDS if rows >= _FEWEST_ROWS else _MOST_SECONDS
            if rows >= _SAMPLE_ROWS or now - began > limit:
                exhausted = False
                break
        if isinstance(source, StreamedSource):
            total = rows if exhausted else _stream_rows(source.reader, at.run)
    return Size(total, nbytes / max(rows, 1), rows, reading)


def _sampler(total: int | None) -> Sampler | None:
    if not total:
        return None
    rows = np.random.default_rng(0).choice(total, min(total, _SAMPLE_ROWS), replace=False)
    return SubsetSampler(rows.tolist())


def _blocks(plan: Node, at: Pass) -> Iterator[Block]:
    pace = Pace()
    for part in plan.parts(at):
        start = 0
        while start < len(part):
            picks = np.arange(start, min(start + pace.rows, len(part)))
            began, block = perf_counter(), fetch(part, picks)
            if block.failure:
                raise block.failure
            pace.record(len(picks), perf_counter() - began, block.nbytes)
            start += len(picks)
            yield block


def _stream_rows(reader: StreamReader, run: Run) -> int | None:
    if not reader.countable:
        return None
    if len(reader.files) == 1:
        return reader.count(0, run)
    # Counting every file would read the whole dataset.
    sizes = reader.sizes()
    largest = sizes.index(max(sizes))
    return round(reader.count(largest, run) * sum(sizes) / sizes[largest])
