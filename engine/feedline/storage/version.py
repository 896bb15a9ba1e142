"""A file as it stood at one moment."""

from __future__ import annotations

import errno
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from feedline.storage.store import Store


@dataclass(frozen=True, slots=True)
class File:
    """It holds nothing open. When pickled, it takes its store's address and credentials along."""

    path: str
    size: int
    # Changes with the content: an ETag or version, else times.
    version: str
    # None for a local file.
    store: Store | None = field(default=None, compare=False, repr=False)


def local_file(path: str, status: os.stat_result) -> File:
    # Unlike the modification time, the change time cannot be set back.
    return File(path, status.st_size, f"{status.st_ino} {status.st_mtime_ns} {status.st_ctime_ns}")


def missing(path: str) -> OSError:
    return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)


def replaced(path: str) -> OSError:
    return OSError(errno.ESTALE, "it changed while it was being read", path)
