"""Caching the output of a step."""

from feedline import arguments
from feedline.caching.cache import DatasetCache
from feedline.caching.node import Cached
from feedline.caching.recipe import selects_rows
from feedline.caching.stamps import input_paths
from feedline.plan.node import Node


def with_cache(node: Node, cache: object, cache_key: object = None, files: object = None) -> Node:
    """A source or map that was just built, with its output stored in `cache` if there is one.

    `cache_key` and `files` describe that step to this cache, or to one further up.
    """
    step = node.input if selects_rows(node) else node
    if cache_key is not None:
        step.cache_key = cache_key
    if files is not None:
        step.input_files = input_paths(files)
    return node if cache is None else Cached(node, arguments.instance("cache", cache, DatasetCache))
