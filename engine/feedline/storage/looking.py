"""The sizes and versions of files, asked for afresh each time."""

import os
import time
from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from stat import S_ISDIR

from feedline.storage.ahead import in_order
from feedline.storage.stores import store_of
from feedline.storage.urls import can_list, is_url
from feedline.storage.version import File, local_file, missing

# Up to this many objects of a folder are asked for one by one, as it may hold millions of others.
_MOST_SINGLE = 4
_MOST_REMEMBERED = 1 << 16
# By URL: the version last seen, when that was, and `File.changed`.
_seen: OrderedDict[str, tuple[str, int, int]] = OrderedDict()


def _noted(file: File) -> File:
    """A store's clock is not ours, so only what was seen can tell when an object changed."""
    version, seen, changed = _seen.pop(file.path, (file.version, 0, 0))
    file.changed = changed if version == file.version else seen
    _seen[file.path] = file.version, time.time_ns(), file.changed
    if len(_seen) > _MOST_REMEMBERED:
        _seen.popitem(last=False)
    return file


def stat(path: str) -> File:
    if not is_url(path):
        return local_file(path, os.stat(path))
    if found := store_of(path).stat(path).result():
        return _noted(found)
    raise missing(path)


def stats(paths: Iterable[str]) -> list[File | None]:
    """None for a file that is not there. Objects are looked up in their folders' listings."""
    listed = list(paths)
    objects = _stat_objects(filter(is_url, listed))
    return [objects[path] if path in objects else _stat_local(path) for path in listed]


def _stat_local(path: str) -> File | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return None if S_ISDIR(status.st_mode) else local_file(path, status)


def _stat_objects(wanted: Iterable[str]) -> dict[str, File | None]:
    found: dict[str, File | None] = {}
    folders: dict[str, list[str]] = defaultdict(list)
    for url in (listed := dict.fromkeys(wanted)):
        folders[url.rpartition("/")[0]].append(url)
    crowded = [
        each for each, urls in folders.items() if len(urls) > _MOST_SINGLE and can_list(each)
    ]
    listings = in_order((store_of(f"{each}/").entries(each, False), 0) for each in crowded)
    for folder, request in zip(crowded, listings, strict=True):
        try:
            files = request.result()
        except FileNotFoundError:
            files = []
        except PermissionError:  # single requests may yet be allowed
            continue
        found.update((file.path, file) for file in files)
        if not files:
            del folders[folder]
    rest = [url for urls in folders.values() for url in urls if url not in found]
    requests: Iterable[Future[File | None]] = in_order((store_of(u).stat(u), 0) for u in rest)
    for url, single in zip(rest, requests, strict=True):
        with suppress(FileNotFoundError):
            found[url] = single.result()
    return {url: (file := found.get(url)) and _noted(file) for url in listed}


def entries(folder: str, deep: bool = True) -> list[File]:
    """As `listing`, but unsorted, and with the folders that the store names, which end in "/"."""
    try:
        return store_of(folder).entries(folder, deep).result()
    except FileNotFoundError:
        return []


def listing(folder: str, deep: bool = True) -> list[File]:
    """The objects below a URL, at any depth or only directly, sorted. There may be none."""
    files = (each for each in entries(folder, deep) if each.path[-1] != "/")
    return sorted(files, key=lambda file: file.path)


def file_names(folder: str) -> list[str]:
    """The names of what lies directly in a folder and is no folder itself."""
    if is_url(folder):
        return [os.path.basename(each.path) for each in listing(folder, deep=False)]
    with os.scandir(folder) as found:
        return [each.name for each in found if not each.is_dir()]
