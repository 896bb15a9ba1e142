"""The sizes and versions of files, asked for afresh each time."""

import os
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress

from feedline.storage.ahead import in_order
from feedline.storage.stores import store_of
from feedline.storage.urls import is_url
from feedline.storage.version import File, local_file, missing

# Up to this many objects of a folder are asked for one by one, as it may hold millions of others.
_MOST_SINGLE = 4


def stat(path: str) -> File:
    if not is_url(path):
        return local_file(path, os.stat(path))
    if found := store_of(path).stat(path).result():
        return found
    raise missing(path)


def stats(paths: Iterable[str]) -> list[File | None]:
    """None for a file that is not there. Objects are looked up in their folders' listings."""
    listed = list(paths)
    found: dict[str, File | None] = {}
    folders: dict[str, list[str]] = defaultdict(list)
    for path in dict.fromkeys(listed):
        if is_url(path):
            folders[path.rpartition("/")[0]].append(path)
        else:
            with suppress(OSError):
                found[path] = stat(path)
    crowded = [folder for folder, urls in folders.items() if len(urls) > _MOST_SINGLE]
    for request in in_order((store_of(f"{each}/").list(each, False), 0) for each in crowded):
        # Where listing is not allowed or, as over HTTP, not possible, single requests will tell.
        with suppress(FileNotFoundError, PermissionError):
            found.update((file.path, file) for file in request.result())
    rest = [url for urls in folders.values() for url in urls if url not in found]
    requests: Iterable[Future[File | None]] = in_order((store_of(u).stat(u), 0) for u in rest)
    for url, single in zip(rest, requests, strict=True):
        with suppress(FileNotFoundError):
            found[url] = single.result()
    return [found.get(path) for path in listed]


def listing(folder: str, deep: bool = True) -> list[File]:
    """The objects below a URL, at any depth or only directly, sorted. There may be none."""
    try:
        files = store_of(folder).list(folder, deep).result()
    except FileNotFoundError:
        return []
    return sorted(files, key=lambda file: file.path)
