"""What input files contribute to a cache's version."""

import os
import time
from collections.abc import Iterable, Iterator

import xxhash

from feedline import arguments

_SECOND = 10**9
_CLOCK_TICK = _SECOND // 50


def _listing(paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        if not os.path.isdir(path):
            yield path
            continue
        seen = set()
        for folder, subfolders, names in os.walk(path, followlinks=True):
            if (real := os.path.realpath(folder)) in seen:
                subfolders.clear()
                continue
            seen.add(real)
            subfolders.sort()
            yield from (os.path.join(folder, name) for name in sorted(names))


def input_paths(files: object) -> tuple[str, ...]:
    """The argument `files=`: one file or folder, or a list of them."""
    listed = files if isinstance(files, list | tuple) else [files]
    paths = tuple(arguments.path("files", each) for each in listed)
    for path in paths:
        if not os.path.exists(path):
            raise ValueError(f"files: {path} does not exist")
    return paths


def edited_since(path: str, moment: int) -> bool:
    return os.path.exists(path) and moment < os.stat(path).st_ctime_ns <= time.time_ns()


def stamp_files(
    files: Iterable[str], trees: Iterable[str] = (), unchanged_since: int | None = None
) -> str:
    """A digest of the names, sizes and times of `files` and of everything under `trees`.

    If one changed after the time `unchanged_since`, its old contents may have been read already,
    and the digest is one that nothing will match.
    """
    digest, newest = xxhash.xxh3_128(), 0
    for path in (*files, *_listing(trees)):
        try:
            status = os.stat(path)
        except OSError:  # reading the row will report it
            facts = None
        else:
            # Unlike the modification time, the change time cannot be set back.
            facts = status.st_size, status.st_mtime_ns, status.st_ctime_ns
            newest = max(newest, status.st_ctime_ns)
        digest.update(f"{path!r}{facts}".encode())
    if unchanged_since and unchanged_since < newest <= time.time_ns():
        digest.update(os.urandom(16))
    # An edit within the clock tick of the last one would get the same times, so let that tick pass.
    tick = _CLOCK_TICK if newest % _SECOND else _SECOND
    if 0 <= (age := time.time_ns() - newest) < tick:
        time.sleep((tick - age) / _SECOND)
    return digest.hexdigest()
