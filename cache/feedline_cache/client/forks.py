"""Makes it safe to fork a remote client, as a DataLoader does.

gRPC survives a fork only if no thread is inside it. So a fork waits for the requests under way,
and holds back new ones.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import grpc

from feedline_cache.errors import CacheError

_LONGEST_WAIT_SECONDS = 10.0
_SWITCH = "GRPC_ENABLE_FORK_SUPPORT"
# In 1.76, a child goes on writing to its parent's connections.
_FIRST_SAFE_RELEASE = [1, 86]


def _release() -> list[int]:
    return [int(number) for number in grpc.__version__.split(".")[:2]]


class _Gate:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._requests = self._forks = 0
        self._forked = False
        self.inherited: list[object] = []
        """Never collected: closing a parent's channel or call would write to its connection."""
        os.register_at_fork(
            before=self._shut, after_in_parent=self._open, after_in_child=self._renew
        )

    @contextmanager
    def request(self) -> Iterator[None]:
        if self._forked and (_SWITCH in os.environ or _release() < _FIRST_SAFE_RELEASE):
            raise CacheError(
                f"A process forked from a remote cache's client needs grpcio 1.86, with {_SWITCH} "
                'unset. Otherwise, pass the DataLoader multiprocessing_context="spawn".'
            )
        with self._changed:
            self._changed.wait_for(lambda: not self._forks)
            self._requests += 1
        try:
            yield
        finally:
            with self._changed:
                self._requests -= 1
                self._changed.notify_all()

    def _shut(self) -> None:
        with self._changed:
            self._forks += 1
            self._changed.wait_for(lambda: not self._requests, _LONGEST_WAIT_SECONDS)

    def _open(self) -> None:
        with self._changed:
            self._forks -= 1
            self._changed.notify_all()

    def _renew(self) -> None:
        self._changed, self._requests, self._forks = threading.Condition(), 0, 0
        self._forked = True


gate = _Gate()
