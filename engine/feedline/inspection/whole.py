"""The rows that a cache stores: all of a source's, whichever of them the pipeline selects."""

import copy

from feedline.caching.recipe import selects_rows
from feedline.operators.source import IndexedSource, StreamedSource, StreamSelection
from feedline.plan.node import Node
from feedline.samplers.base import Sampler
from feedline.samplers.builtin import SequentialSampler


def whole(top: Node, sampler: Sampler | None = None) -> Node:
    """A cacheable plan without its sampler, shards, limit, shuffle and repeats."""
    source, *steps = reversed(list(top.walk()))
    node: Node
    if isinstance(source, IndexedSource):
        node = IndexedSource(source.reader, sampler or SequentialSampler(), source.workers)
    else:
        assert isinstance(source, StreamedSource)
        node = StreamedSource(source.reader, StreamSelection(), source.workers)
    node.cache_key, node.input_files = source.cache_key, source.input_files
    for step in map(copy.copy, steps):
        if not selects_rows(step):
            step.inputs, node = (node,), step
    return node
