"""Finding and reading the files of a source."""

from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np

from feedline import arguments, storage
from feedline.blocks.block import Block
from feedline.blocks.listed import Listed
from feedline.errors import DataError, summary

T = TypeVar("T")
Patterns = arguments.PathArgument | Sequence[arguments.PathArgument]
Decrypt = Callable[[str], bytes]
OBJECTS_AT_ONCE = 8


def as_column(paths: Sequence[str], contents: Iterator[bytes]) -> Block:
    """One uint8 column of whole files, up to the first that cannot be read."""
    rows, failure = [], None
    for path in paths:
        try:
            rows.append(np.frombuffer(next(contents), np.uint8))
        except Exception as error:
            failure = unreadable(path, error)
            failure.__cause__ = error
            break
    return Block([Listed(rows)] if rows else (), failure)


def unreadable(path: str, error: Exception) -> DataError:
    named = isinstance(error, OSError) and error.filename == path and error.strerror
    return DataError(f"cannot read {path}: {named or summary(error)}")


class Loaded(Generic[T]):
    """Keeps what was loaded from some files from one iterator to the next, until they change."""

    def __init__(self) -> None:
        self._kept: tuple[object, T] | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Loaded, ()

    def get(self, paths: Sequence[str], load: Callable[[], T]) -> T:
        # Asking again for a file that was not found raises the reason.
        found = zip(storage.stats(paths), paths, strict=True)
        return self.of([file or storage.stat(path) for file, path in found], load)

    def of(self, version: Sequence[storage.File | None], load: Callable[[], T]) -> T:
        """`get`, for files that were just looked at."""
        kept = self._kept
        if kept is None or kept[0] != version:
            self._kept = kept = version, load()
        return kept[1]
