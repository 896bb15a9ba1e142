"""A store of numbered rows in shared memory, its server and its clients. It knows no datasets."""

from feedline_cache.errors import (
    AccessDeniedError,
    CacheError,
    CacheFullError,
    CacheGoneError,
    RequestError,
    ServerRunningError,
    ServerUnreachableError,
)

__all__ = [
    "AccessDeniedError",
    "CacheError",
    "CacheFullError",
    "CacheGoneError",
    "RequestError",
    "ServerRunningError",
    "ServerUnreachableError",
]
