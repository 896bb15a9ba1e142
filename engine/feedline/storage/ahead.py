"""Keeps a bounded number of requests in flight, ahead of the one that is needed."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future
from typing import TypeVar

from feedline.runtime.threads import on_threads
from feedline.storage.urls import is_url

T = TypeVar("T")

AHEAD_BYTES = 32 << 20
AHEAD_REQUESTS = 256
_MOST_THREADS = 32


def for_each(work: Callable[[str], T], paths: Sequence[str]) -> list[T]:
    """`work` of each path, on threads if it waits for a store. The first failure is raised."""
    if len(paths) < 2 or not any(map(is_url, paths)):
        return list(map(work, paths))
    return on_threads(work, paths, _MOST_THREADS)


def in_order(started: Iterable[tuple[Future[T], int]]) -> Generator[Future[T], None, None]:
    """`started` starts a request for each item drawn, and gives its bytes. Closing cancels."""
    pending: deque[tuple[Future[T], int]] = deque()
    held = 0
    try:
        for request, size in started:
            pending.append((request, size))
            held += size
            while held >= AHEAD_BYTES or len(pending) >= AHEAD_REQUESTS:
                held -= pending[0][1]
                yield pending.popleft()[0]
        while pending:
            yield pending.popleft()[0]
    finally:
        for request, _ in pending:
            request.cancel()
