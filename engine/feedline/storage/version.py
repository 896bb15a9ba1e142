"""A file as it stood at one moment."""

from __future__ import annotations

import errno
import os
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Protocol

from feedline.storage.urls import is_url


class Home(Protocol):
    """What a file needs of the store that holds it."""

    def read(self, url: str, size: int = 0) -> Future[bytes]: ...

    def read_range(self, file: File, start: int, stop: int) -> Future[bytes]: ...


# Not frozen, which would double the time to make a million of them.
@dataclass(slots=True, unsafe_hash=True)
class File:
    """It holds nothing open. When pickled, it takes its store's address and credentials along."""

    path: str
    size: int
    # Changes with the content: an ETag or version, else times.
    version: str
    # None for a local file.
    store: Home | None = field(default=None, compare=False, repr=False)
    # When it last changed, in nanoseconds. For an object: when another version was last seen.
    changed: int = field(default=0, compare=False)
    # Apart from `version`, as hosts that share a file may number it differently.
    inode: int = 0


def local_file(path: str, status: os.stat_result) -> File:
    # Unlike the modification time, the change time cannot be set back.
    version = f"{status.st_mtime_ns} {status.st_ctime_ns}"
    return File(path, status.st_size, version, None, status.st_ctime_ns, status.st_ino)


def missing(path: str) -> OSError:
    return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)


def is_outage(error: OSError) -> bool:
    """Whether a store failed, as opposed to one file being gone or changed."""
    return is_url(str(error.filename)) and error.errno not in (errno.ENOENT, errno.ESTALE)


def replaced(path: str) -> OSError:
    return OSError(errno.ESTALE, "it changed while it was being read", path)
