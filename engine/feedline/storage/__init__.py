"""The one place where the engine touches input files, be they local paths or fsspec URLs.

A path is a string: absolute, or a URL. `os.path.join`, `dirname` and `basename` suit both.
Whatever goes wrong in reading is an OSError whose `filename` is the path.
"""

from feedline.storage.ahead import for_each
from feedline.storage.finding import directory, file, kind, locate, match, sorted_bytewise
from feedline.storage.looking import entries, file_names, listing, stat, stats
from feedline.storage.reading import (
    open_random,
    open_stream,
    read,
    read_each,
    read_heads,
    read_object_ranges,
    read_ranges,
)
from feedline.storage.stores import environment
from feedline.storage.urls import is_url, join
from feedline.storage.version import File, is_outage

__all__ = [
    "File",
    "directory",
    "entries",
    "environment",
    "file",
    "file_names",
    "for_each",
    "is_outage",
    "is_url",
    "join",
    "kind",
    "listing",
    "locate",
    "match",
    "open_random",
    "open_stream",
    "read",
    "read_each",
    "read_heads",
    "read_object_ranges",
    "read_ranges",
    "sorted_bytewise",
    "stat",
    "stats",
]
