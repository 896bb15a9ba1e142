"""The one place where the engine touches input files, be they local paths or fsspec URLs.

A path is a string: absolute, or a URL. `os.path.join`, `dirname` and `basename` suit both.
Whatever goes wrong in reading is an OSError whose `filename` is the path.
"""

from feedline.storage.finding import directory, file, kind, locate, match, sorted_bytewise
from feedline.storage.looking import listing, stat, stats
from feedline.storage.reading import (
    open_random,
    open_stream,
    read,
    read_each,
    read_ranges,
)
from feedline.storage.urls import is_url
from feedline.storage.version import File

__all__ = [
    "File",
    "directory",
    "file",
    "is_url",
    "kind",
    "listing",
    "locate",
    "match",
    "open_random",
    "open_stream",
    "read",
    "read_each",
    "read_ranges",
    "sorted_bytewise",
    "stat",
    "stats",
]
