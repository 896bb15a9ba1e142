"""What input files contribute to a cache's version."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, filterfalse

import xxhash

from feedline import storage

_SECOND = 10**9
_CLOCK_TICK = _SECOND // 50


def _objects(urls: Sequence[str]) -> Iterator[storage.File]:
    """Each URL's object or, failing that, those below it."""
    for url, file in zip(urls, storage.stats(urls), strict=True):
        yield from [file] if file else storage.listing(url)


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
    paths = tuple(storage.locate("files", each) for each in listed)
    for path in paths:
        if not (storage.kind("files", path) or os.path.exists(path)):
            raise ValueError(f"files: {path} does not exist")
    return paths


def edited_since(path: str, moment: int) -> bool:
    (file,) = storage.stats([path])
    return file is not None and moment < file.changed <= time.time_ns()


def stamp_files(
    files: Iterable[str], trees: Sequence[str] = (), unchanged_since: int | None = None
) -> str:
    """A digest of the names, sizes and versions of `files` and of everything under `trees`.

    If one changed after the time `unchanged_since`, its old contents may have been read already,
    and the digest is one that nothing will match.
    """
    digest, newest = xxhash.xxh3_128(), 0
    paths = [*files, *_listing(filterfalse(storage.is_url, trees))]
    objects = _objects(list(filter(storage.is_url, trees)))
    found = zip(paths, storage.stats(paths), strict=True)
    for path, file in chain(found, ((each.path, each) for each in objects)):
        # Reading the row will report a file that is missing.
        digest.update(f"{path!r}{file and (file.size, file.version)}".encode())
        if file and not file.version:  # nothing would tell of an edit
            digest.update(os.urandom(16))
        if file and file.changed > newest:
            newest = file.changed
    if unchanged_since and unchanged_since < newest <= time.time_ns():
        digest.update(os.urandom(16))
    # An edit within the clock tick of the last one would get the same times, so let that tick pass.
    tick = _CLOCK_TICK if newest % _SECOND else _SECOND
    if 0 <= (age := time.time_ns() - newest) < tick:
        time.sleep((tick - age) / _SECOND)
    return digest.hexdigest()
