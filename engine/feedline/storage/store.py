"""One bucket or host, reached through fsspec. Only a URL causes this module to be imported."""

from __future__ import annotations

import asyncio
import errno
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from feedline.errors import summary
from feedline.runtime.threads import SparingThreads
from feedline.storage.version import File, missing, replaced

T = TypeVar("T")
Options = dict[str, Any]
Connect = Callable[[str, Any, Options], "Store"]

MOST_REQUESTS = 64
# A request, with its retries, may take this long, and longer by its bytes at the slowest rate.
PATIENCE_SECONDS = 30.0
_SLOWEST_BYTES_PER_SECOND = 128 << 10
_LISTING_PATIENCE = 20
_MOST_THREADS = 32
_VERSION_KEYS = ("ETag", "etag", "generation", "VersionId", "version_id", "blob_id", "sha")
_TIME_KEYS = ("mtime", "LastModified", "Last-Modified", "last_modified", "modify", "created")
_SECRET_WORDS = ("key", "secret", "token", "password", "credential", "auth", "connection_string")


class Store:
    """Each public method starts a request and returns at once. Nothing is cached."""

    def __init__(self, origin: str, driver: Any, options: Options, connect: Connect) -> None:
        """`connect` finds this store's counterpart in the process that unpickles it."""
        self._connect = connect
        self.origin, self._driver, self._options = origin, driver, options
        self._retired: list[object] = []
        self.reconnect()

    def reconnect(self) -> None:
        """A forked child's parent still uses the old connections, so they are never closed."""
        self._retired.append(vars(self).get("_own"))
        self._turns = asyncio.Semaphore(MOST_REQUESTS)
        self._threads = SparingThreads(_MOST_THREADS, "fsspec")
        self._own = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return self._connect, (self.origin, self._driver, self._options)

    def stat(self, url: str) -> Future[File | None]:
        """None for a folder."""
        return self._start(url, partial(self._stat, url))

    def entries(self, folder: str, deep: bool) -> Future[list[File]]:
        """What is in a folder, or at any depth below it. Folders, if listed, end in a slash."""
        return self._start(folder, partial(self._list, folder.rstrip("/") + "/", deep), None)

    def read(self, url: str, size: int = 0) -> Future[bytes]:
        """A whole object, in one request and so of one version. `size` is what to expect."""
        return self._start(url, partial(self._read, url), size)

    def read_range(self, file: File, start: int, stop: int) -> Future[bytes]:
        """Fails if the object is no longer the version that `file` describes."""
        return self._start(file.path, partial(self._read_range, file, start, stop), stop - start)

    def _start(self, url: str, work: Callable[[], Awaitable[T]], size: int | None = 0) -> Future[T]:
        from fsspec.asyn import get_loop

        return asyncio.run_coroutine_threadsafe(self._attempt(url, work, size), get_loop())

    async def _attempt(self, url: str, work: Callable[[], Awaitable[T]], size: int | None) -> T:
        try:
            async with self._turns, asyncio.timeout(self._patience(size)):
                return await work()
        except FileNotFoundError:
            failure = missing(url)
        except TimeoutError:
            # Not a TimeoutError, which asyncio would make anew without its file name.
            failure = OSError(errno.EIO, "the store did not answer in time", url)
        except Exception as error:
            ours = isinstance(error, OSError) and error.filename == url and error.strerror
            reason = ours or summary(error)
            for secret in _secrets(self._options):
                reason = reason.replace(secret, "***")
            failure = OSError(getattr(error, "errno", None) or errno.EIO, reason, url)
        # Raised out here, so that the driver's exception, which may quote a key, is not chained.
        raise failure

    def _patience(self, size: int | None) -> float | None:
        """None is a listing, which may have any number of pages."""
        if size is None:
            return PATIENCE_SECONDS * _LISTING_PATIENCE
        return PATIENCE_SECONDS + size / _SLOWEST_BYTES_PER_SECOND

    def _tuned(self) -> Options:
        return self._options

    def _filesystem(self) -> Any:
        """One for each thread, since a blocking driver may hold a single connection."""
        if not hasattr(self._own, "filesystem"):
            made = self._driver(**self._tuned(), skip_instance_cache=True)
            made.dircache.use_listings_cache = False
            self._own.filesystem = made
        return self._own.filesystem

    def _on_thread(self, work: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._threads.submit(work))

    async def _call(self, method: str, url: str, **keywords: Any) -> Any:
        path = self._driver._strip_protocol(url)
        if not self._driver.async_impl:
            return await self._on_thread(
                lambda: getattr(self._filesystem(), method)(path, **keywords)
            )
        return await getattr(await self._shared(), f"_{method}")(path, **keywords)

    async def _shared(self) -> Any:
        """The one instance of an asynchronous driver, whose constructor may wait for the loop."""
        if not hasattr(self._own, "made"):
            self._own.made = self._on_thread(self._filesystem)
        try:
            return await asyncio.shield(self._own.made)
        except Exception:
            vars(self._own).pop("made", None)
            raise

    async def _stat(self, url: str) -> File | None:
        info = await self._call("info", url)
        return None if info["type"] == "directory" else self._file(url, info)

    async def _list(self, folder: str, deep: bool) -> list[File]:
        if deep:
            entries = (await self._call("find", folder, withdirs=True, detail=True)).values()
        else:
            entries = await self._call("ls", folder, detail=True)
        prefix = self._driver._strip_protocol(folder).rstrip("/") + "/"
        found = []
        for info in entries:
            if (name := info.get("name", "")).startswith(prefix):
                url, is_folder = folder + name[len(prefix) :], info["type"] == "directory"
                found.append(
                    File(url.rstrip("/") + "/", 0, "") if is_folder else self._file(url, info)
                )
        return found

    def _file(self, url: str, info: Mapping[str, Any]) -> File:
        if info.get("size") is None:
            raise OSError(errno.ENOTSUP, "the store does not tell its size", url)
        version = next((info[key] for key in _VERSION_KEYS + _TIME_KEYS if info.get(key)), "")
        # Some stores quote an ETag in a header and not in a listing.
        return File(url, int(info["size"]), str(version).strip('"'), self)

    async def _read(self, url: str) -> bytes:
        return bytes(await self._call("cat_file", url))

    async def _read_range(self, file: File, start: int, stop: int) -> bytes:
        data = bytes(await self._call("cat_file", file.path, start=start, end=stop))
        if await self._stat(file.path) != file:
            raise replaced(file.path)
        if len(data) != stop - start:
            raise OSError(errno.ENOTSUP, "the store does not serve ranges of bytes", file.path)
        return data


def _secrets(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from _secrets(value)
        elif value and isinstance(value, str) and any(w in name.lower() for w in _SECRET_WORDS):
            yield value
