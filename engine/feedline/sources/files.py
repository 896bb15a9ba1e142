"""Finding and reading the files of a source."""

import glob
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from feedline import arguments
from feedline.blocks.block import Block
from feedline.blocks.listed import Listed
from feedline.errors import DataError, summary

T = TypeVar("T")
Patterns = arguments.PathArgument | Sequence[arguments.PathArgument]
Decrypt = Callable[[str], bytes]


def sorted_bytewise(names: Iterable[str]) -> list[str]:
    listed = list(names)
    # Encoding costs more than sorting, and cannot change the order of ASCII.
    return sorted(listed, key=None if "".join(listed).isascii() else os.fsencode)


def match_files(name: str, patterns: Patterns) -> list[str]:
    """The sorted files that some paths or glob patterns name; one named twice is kept twice."""
    listed: Sequence[Any] = patterns if isinstance(patterns, list | tuple) else [patterns]
    if not listed:
        raise ValueError(f"{name} must not be empty")
    found, unmatched = [], []
    for pattern in listed:
        path = arguments.path(name, pattern)
        # The pattern is matched as given, since the working directory's name is no pattern.
        matches = [path] if os.path.isfile(path) else _glob(os.path.expanduser(pattern))
        found += matches
        unmatched += [] if matches else [os.fspath(pattern)]
    if unmatched:
        raise ValueError(f"{name}: {unmatched} did not match any files")
    return sorted_bytewise(found)


def _glob(pattern: str) -> list[str]:
    matches = glob.glob(pattern, recursive=True)
    return [os.path.abspath(match) for match in matches if os.path.isfile(match)]


def read_files(paths: Iterable[str], decrypt: Decrypt | None = None) -> Block:
    """One uint8 column of whole files, up to the first that cannot be read."""
    rows, failure = [], None
    for path in paths:
        try:
            rows.append(np.frombuffer(decrypt(path) if decrypt else _read(path), np.uint8))
        except Exception as error:
            failure = DataError(f"cannot read {path}: {summary(error)}")
            failure.__cause__ = error
            break
    return Block([Listed(rows)] if rows else (), failure)


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


class Loaded(Generic[T]):
    """Keeps what was loaded from some files from one iterator to the next, until they change."""

    def __init__(self) -> None:
        self._kept: tuple[object, T] | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Loaded, ()

    def get(self, paths: Sequence[str], load: Callable[[], T]) -> T:
        stats = zip(paths, map(os.stat, paths), strict=True)
        version = [(path, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats]
        kept = self._kept
        if kept is None or kept[0] != version:
            self._kept = kept = version, load()
        return kept[1]
