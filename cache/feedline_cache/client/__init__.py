"""Reading and filling tables, in a server or in this process."""

from feedline_cache.client.arrays import Arrays, RowArray
from feedline_cache.client.links import LocalSession, ServerSession, Session, TableSpec
from feedline_cache.client.table import CacheStat, Part, Table, pauses

__all__ = [
    "Arrays",
    "CacheStat",
    "LocalSession",
    "Part",
    "RowArray",
    "ServerSession",
    "Session",
    "Table",
    "TableSpec",
    "pauses",
]
