"""Caching the output of a step."""

from feedline import arguments
from feedline.plan.node import Node


def with_cache(node: Node, cache: object, cache_key: object = None, files: object = None) -> Node:
    """`node`, with its output stored in `cache` if there is one."""
    if cache is not None:
        raise arguments.wrong_type("cache", "a DatasetCache", cache)
    return node
