"""Reading and filling tables: in this process, in this host's server or in a remote one."""

from feedline_cache.client.access import Options, TableSpec
from feedline_cache.client.arrays import Arrays, RowArray
from feedline_cache.client.sessions import LocalSession, RemoteSession, ServerSession, Session
from feedline_cache.client.table import CacheStat, Table

__all__ = [
    "Arrays",
    "CacheStat",
    "LocalSession",
    "Options",
    "RemoteSession",
    "RowArray",
    "ServerSession",
    "Session",
    "Table",
    "TableSpec",
]
