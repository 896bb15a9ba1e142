"""Keeps a bounded number of requests in flight, ahead of the one that is needed."""

from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

AHEAD_BYTES = 32 << 20
AHEAD_REQUESTS = 256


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
